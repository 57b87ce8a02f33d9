"""The library's log."""

import logging

from sprat import _core

LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING)  # As sprat.h numbers them.

_logger: logging.Logger | None = None


def log_to(logger: logging.Logger | None) -> None:
    """Sends the log to this logger, at the level that it has now. None, as at the start, turns it off."""
    global _logger
    _logger = logger
    wanted = (number for number, level in enumerate(LEVELS) if logger and logger.isEnabledFor(level))
    _core.set_log_level(next(wanted, None))


def write(level: int, message: str) -> None:
    """The extension calls it for each message."""
    if _logger:
        _logger.log(LEVELS[level], message)
