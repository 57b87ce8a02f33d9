"""What a model says of itself, and of a run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from sprat.values import dtype_of

# A size, the name of a free size, or None for a free size without a name.
Dim = int | str | None


@dataclass(frozen=True)
class Port:
    """An input or output, as declared."""

    name: str
    element: str  # "float32", "string", "sequence", "optional", "map" and so on; "unknown" if not declared.
    shape: tuple[Dim, ...] | None  # None if not declared.
    has_default: bool  # Such an input need not be fed.
    item: Port | None  # A container's items, or a map's values.
    key: str | None  # The element type of a map's keys.

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """None for a container, or if not declared."""
        return dtype_of(self.element)


@dataclass(frozen=True)
class Summary:
    producer: str
    ir_version: int
    weight_count: int  # Elements.
    weight_bytes: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    metadata: dict[str, str]
    opsets: dict[str, int]  # The version of each domain.
    operators: dict[str, int]  # How many nodes use each.
    unsupported_operators: tuple[str, ...]


@dataclass(frozen=True)
class Step:
    """One step of a profiled run."""

    operation: str  # "Conv+Add+Clamp"
    kernel: str  # "winograd"
    output: str  # "float32[1, 64, 56, 56]"
    origins: tuple[str, ...]  # The names of the file's nodes that it stands for.
    start_seconds: float  # From the start of the run.
    seconds: float
    flops: float  # As plain arithmetic would take; 0 for a step that only moves data.
    device: str
    precision: str  # What it computes in: "f32", "bf16", "int8".


@dataclass(frozen=True)
class MemoryUse:
    weight_bytes: int
    arena_bytes: int  # Of the largest run so far.
    live_bytes: int  # The most that was alive at once in that run: no arena can be smaller.
    held_bytes: int  # What counts against the memory limit now; 0 if there is none.
