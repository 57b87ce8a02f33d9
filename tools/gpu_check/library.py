"""The parts of sprat.h that the check needs, through ctypes."""

import ctypes
import weakref
from collections.abc import Callable, Mapping, Sequence
from ctypes import POINTER, byref, c_char_p, c_double, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from gpu_check import tree
from gpu_check.small_models.builder import Feed

DEVICES = {"cpu": 0, "cuda": 1}
PRECISIONS = {"f32": 1, "f16": 10, "bf16": 16}
ELEMENTS = {"float32": 1, "int64": 7}
TUNE = 1 << 2


def struct(**fields: Any) -> Any:
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


View = struct(data=c_void_p, element=c_int32, rank=c_int32, shape=c_int64 * 32, device=c_int32)
Input = struct(name=c_char_p, view=View)
Output = struct(data=c_void_p, capacity=c_size_t, device=c_int32, result=View)
Options = struct(
    size=c_size_t,
    threads=c_int32,
    flags=c_uint32,
    device=c_int32,
    gpu=c_int32,
    precision=c_int32,
    workspace_bytes=c_size_t,
    disabled=c_char_p,
    enabled=c_char_p,
)
# Only as far as it is read.
Summary = struct(
    producer=c_char_p,
    numbers=c_int64 * 3,
    inputs=c_void_p,
    input_count=c_size_t,
    outputs=c_void_p,
    output_count=c_size_t,
)
Step = struct(
    operation=c_char_p,
    kernel=c_char_p,
    output=c_char_p,
    origins=c_void_p,
    origin_count=c_size_t,
    start_seconds=c_double,
    seconds=c_double,
    flops=c_double,
    device=c_int32,
    precision=c_char_p,
)
Profile = struct(steps=POINTER(POINTER(Step)), step_count=c_size_t)
LogWriter = ctypes.CFUNCTYPE(None, c_void_p, c_int32, c_char_p)
LogSink = struct(size=c_size_t, least=c_int32, write=LogWriter, release=c_void_p, context=c_void_p)


class SpratError(Exception):
    pass


@cache
def function(name: str, result: Any = c_void_p) -> Any:
    found = ctypes.CDLL(str(tree.LIBRARIES / "libsprat.so.0"))[f"sprat_{name}"]
    found.restype = result
    return found


def call(name: str, *arguments: object) -> None:
    """A function that can fail."""
    if error := function(name)(*arguments):
        message = function("error_message", c_char_p)(c_void_p(error)).decode(errors="replace")
        function("error_destroy")(c_void_p(error))
        raise SpratError(message)


_log_writers = []  # They must outlive the library's use of them.


def set_log_sink(write: Callable[[str], object]) -> None:
    """It hears all levels."""
    _log_writers.append(LogWriter(lambda _context, _level, message: write(message.decode(errors="replace"))))
    call("set_log_sink", byref(LogSink(ctypes.sizeof(LogSink), 0, _log_writers[-1])))


def view_at(address: int, like: np.ndarray, device: str) -> Any:
    return View(address, ELEMENTS[like.dtype.name], like.ndim, like.shape, DEVICES[device])


def inputs_of(views: Mapping[str, Any]) -> tuple[Any, c_size_t]:
    return (Input * len(views))(*(Input(name.encode(), view) for name, view in views.items())), c_size_t(len(views))


def inputs_in(feed: Feed) -> tuple[Any, c_size_t]:
    return inputs_of({name: view_at(array.ctypes.data, array, "cpu") for name, array in feed.items()})


def take_floats(tensor: c_void_p) -> np.ndarray:
    view = function("tensor_view", View)(tensor)
    assert view.element == ELEMENTS["float32"]
    shape = view.shape[: view.rank]
    copy = np.frombuffer(ctypes.string_at(view.data, 4 * int(np.prod(shape))), np.float32).reshape(shape)
    function("tensor_destroy")(tensor)
    return copy


class Model:
    """One whose outputs are all float32."""

    def __init__(
        self, file: Path, device: str, precision: str = "f32", disabled: str = "", enabled: str = "", tune: bool = False
    ) -> None:
        options = Options(ctypes.sizeof(Options), flags=TUNE * tune, device=DEVICES[device])
        options.precision, options.disabled, options.enabled = (
            PRECISIONS[precision],
            disabled.encode(),
            enabled.encode(),
        )
        self._handle = c_void_p()
        call("model_load", bytes(file), byref(options), byref(self._handle))
        weakref.finalize(self, function("model_destroy"), self._handle)
        self._output_count = function("model_summary", POINTER(Summary))(self._handle).contents.output_count
        self.device: str = function("model_device", c_char_p)(self._handle).decode()

    def run(self, feed: Feed) -> list[np.ndarray]:
        tensors = (c_void_p * self._output_count)()
        call("model_run", self._handle, *inputs_in(feed), tensors, c_size_t(len(tensors)))
        return [take_floats(c_void_p(tensor)) for tensor in tensors]

    def bound(self, views: Mapping[str, Any], outputs: Sequence[Any], stream: int) -> Callable[[], None]:
        """A run into the caller's memory, with its arguments made once. The model must outlive it."""
        places = (Output * len(outputs))(*outputs), c_size_t(len(outputs))
        return partial(call, "model_run_into", self._handle, *inputs_of(views), *places, c_void_p(stream))

    def profile(self, feed: Feed) -> list[dict[str, Any]]:
        profile = POINTER(Profile)()
        call("model_profile", self._handle, *inputs_in(feed), byref(profile))
        steps = [
            {text: getattr(step, text).decode() for text in ("operation", "kernel", "output")}
            | {"ms": 1e3 * step.seconds, "flops": step.flops, "device": list(DEVICES)[step.device]}
            for step in (pointer.contents for pointer in profile.contents.steps[: profile.contents.step_count])
        ]
        function("profile_destroy")(profile)
        return steps
