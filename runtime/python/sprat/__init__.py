"""sprat runs neural networks.

model = sprat.load("resnet50.onnx")
logits = model(image)
"""

from sprat._core import CancelToken, Registry, ThreadPool, summarize, version
from sprat.builder import Builder, Value
from sprat.errors import (
    CancelledError,
    DeadlineError,
    DeviceError,
    Error,
    FileError,
    InternalError,
    InvalidError,
    TooLargeError,
    UnsupportedError,
)
from sprat.log import log_to
from sprat.model import Model, Options, State, compile, load
from sprat.quantization import QuantizedLayer, QuantizeOptions, QuantizeReport, quantize
from sprat.summary import MemoryUse, Port, Step, Summary

__version__ = version()

__all__ = [
    "Builder",
    "CancelToken",
    "CancelledError",
    "DeadlineError",
    "DeviceError",
    "Error",
    "FileError",
    "InternalError",
    "InvalidError",
    "MemoryUse",
    "Model",
    "Options",
    "Port",
    "QuantizeOptions",
    "QuantizeReport",
    "QuantizedLayer",
    "Registry",
    "State",
    "Step",
    "Summary",
    "ThreadPool",
    "TooLargeError",
    "UnsupportedError",
    "Value",
    "compile",
    "load",
    "log_to",
    "quantize",
    "summarize",
]
