"""Quantizing an ONNX file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict, Unpack

from sprat import _core
from sprat.model import File


class QuantizeOptions(TypedDict, total=False):
    """The keywords of `quantize`."""

    mode: Literal["static", "dynamic", "int4"]  # The first, the default, needs samples.
    range_method: Literal["percentile", "minmax", "mse"]  # How the static mode chooses an activation's range.
    percentile: float
    seven_bit_weights: bool  # For runtimes whose sums saturate on processors without VNNI.
    lean: bool  # Leaves out the roundings that only other runtimes need to be fast.
    block_size: int  # How many 4-bit weights share a scale.
    max_error: float  # The most sensitive layers stay in float until the report's error is no more than this.
    keep: Sequence[str]  # Layers that stay in float, by the names of their nodes.
    threads: int
    registry: _core.Registry


@dataclass(frozen=True)
class QuantizedLayer:
    name: str
    operation: str
    is_quantized: bool
    sensitivity: float | None  # The error with this layer alone quantized, if `max_error` called for a search.


@dataclass(frozen=True)
class QuantizeReport:
    error: float | None  # Of the worst output over all samples, as a share of its norm. None without samples.
    worst_output: str
    layers: tuple[QuantizedLayer, ...]


def quantize(
    file: File, output: File, samples: Sequence[object] = (), **options: Unpack[QuantizeOptions]
) -> QuantizeReport:
    """Writes a quantized ONNX file. A sample, which may be read several times, is a run's inputs or one array."""
    error, worst_output, layers = _core.quantize(file, output, samples, options)
    return QuantizeReport(error, worst_output, tuple(QuantizedLayer(*layer) for layer in layers))
