"""Loading and compiling models, and state. The calls that run them are the extension's."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Literal, TypedDict, Unpack

from sprat import _core
from sprat.summary import Port, Summary

File = str | PathLike[str]
Contents = bytes | bytearray | memoryview


class Options(TypedDict, total=False):
    """The keywords of `load` and `compile`."""

    threads: int  # 0, the default, takes every core that the process may use.
    thread_pool: _core.ThreadPool  # Without one, the model has its own.
    device: Literal["cpu", "cuda"]
    gpu: int  # As CUDA numbers them.
    precision: Literal["float32", "float16", "bfloat16", "f32", "f16", "bf16"]
    optimize: bool
    plain_arithmetic: bool  # Forbids the algorithms that round otherwise than a plain sum of products.
    layout: Literal["auto", "nchw", "nhwc", "nchw4", "nc1hwc0"]
    tune: bool  # The first run at each size times the ways to do each step, and keeps the fastest.
    workspace_bytes: int  # The most that one library call on a GPU may use.
    memory_limit: int  # The most bytes that all runs may hold together, with their outputs.
    disabled: str  # Passes, rules, kernels and features, with commas between them.
    enabled: str
    taps: Sequence[str]  # Tensors of the file's main graph that become outputs.
    registry: _core.Registry
    copy_file: bool  # A compiled file is copied and wholly checked, not mapped.
    saveable: bool  # For `Model.save`.


class Model(_core.Model):
    """Call it with its inputs by position, by name or in one mapping. Any number of threads may do so at once."""

    def __init__(self, source: File | Contents | _core.Builder, **options: Unpack[Options]) -> None:
        if isinstance(source, Contents):
            source = memoryview(source)
        elif not isinstance(source, _core.Builder):
            source = Path(source)
        super().__init__(source, options)
        self._file = source.absolute() if isinstance(source, Path) else None
        self._options = options

    @cached_property
    def summary(self) -> Summary:
        return self._summary()

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self.summary.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self.summary.outputs

    @property
    def metadata(self) -> dict[str, str]:
        return self.summary.metadata

    def __reduce__(self) -> tuple[Callable[[], "Model"], tuple[()]]:
        """Another process loads the same file, with the same options."""
        if self._file is None:
            raise TypeError("only a model that was loaded from a path can be pickled")
        return partial(load, self._file, **self._options), ()

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(port.name for port in ports) for ports in (self.inputs, self.outputs))
        return f"<sprat.Model ({inputs}) -> ({outputs})>"


class State(_core.State):
    """Runs like its model, but feeds some outputs back to inputs, with no copy. It serves one thread at a time."""

    def __init__(self, model: Model, feedback: Mapping[str, str], capacity: int = 0) -> None:
        """`feedback` names the output that feeds each input. A KV cache grows in place up to `capacity`."""
        super().__init__(model, feedback, capacity)
        self.inputs = tuple(port for port in model.inputs if port.name not in feedback)
        self.outputs = tuple(port for port in model.outputs if port.name not in feedback.values())


def load(source: File | Contents, **options: Unpack[Options]) -> Model:
    """Loads an ONNX or a compiled file, from its path or its contents."""
    return Model(source, **options)


def compile(file: File, output: File, **options: Unpack[Options]) -> None:
    """Writes a compiled file, which loads faster and whose weights processes share."""
    _core.compile(file, output, options)
