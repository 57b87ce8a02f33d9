"""What a failure raises. The message names the file, node or input, and what was expected."""


class Error(Exception):
    """The base of sprat's errors."""


class InvalidError(Error, ValueError):
    """A model, input or argument breaks a rule."""


class UnsupportedError(Error, NotImplementedError):
    """It is valid, but sprat cannot run it."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class TooLargeError(Error, MemoryError):
    """A stated limit or the machine's memory is exceeded."""


class InternalError(Error):
    """A fault in sprat or in a library under it."""


class DeviceError(Error):
    """The GPU that was asked for is missing, or has failed."""


class DeadlineError(Error, TimeoutError):
    """A run's timeout has passed."""


class CancelledError(Error):
    """A run's token was cancelled."""


# As sprat.h numbers them.
BY_CODE = {
    1: InvalidError,
    2: UnsupportedError,
    3: FileError,
    4: TooLargeError,
    5: InternalError,
    6: DeviceError,
    7: DeadlineError,
    8: CancelledError,
}
