"""ONNX Runtime's Python interface, on sprat.

Your own code can `import sprat.ort as onnxruntime`. Libraries import that name themselves: call `install()` first.
"""

import sys
from pathlib import Path

from sprat.ort.binding import IOBinding
from sprat.ort.options import ExecutionMode, GraphOptimizationLevel, RunOptions, SessionOptions
from sprat.ort.ports import NodeArg
from sprat.ort.providers import get_available_providers, get_device
from sprat.ort.session import InferenceSession, ModelMetadata

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "disable_telemetry_events",
    "get_available_providers",
    "get_device",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
]

# The release of ONNX Runtime that this stands for. Libraries check it, here or in the alias's metadata.
__version__ = "1.23.0"

ALIAS = Path(__file__).with_name("alias")


def install() -> None:
    """Makes `import onnxruntime` give this interface, in this process and those that `multiprocessing` starts."""
    imported = sys.modules.get("onnxruntime")
    if imported and getattr(imported, "InferenceSession", None) is not InferenceSession:
        raise ImportError("onnxruntime is already imported: call sprat.ort.install() before whatever imports it")
    if str(ALIAS) not in sys.path:
        sys.path.insert(0, str(ALIAS))


def disable_telemetry_events() -> None:
    """sprat has none."""


def preload_dlls(cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None) -> None:
    """sprat loads CUDA's libraries when a model needs them."""


def set_default_logger_severity(severity: int) -> None:
    """sprat prints nothing."""
