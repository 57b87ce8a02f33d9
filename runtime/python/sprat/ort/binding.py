"""Inputs and outputs in memory that the caller names by its address."""

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import sprat
from sprat import _core


@dataclass(frozen=True)
class Place:
    """Of a dense tensor."""

    name: str
    device: str
    dtype: np.dtype[Any]
    shape: list[int]
    address: int
    owner: object = None  # Keeps the memory alive.

    def __post_init__(self) -> None:
        if self.device not in ("cpu", "cuda"):
            raise sprat.UnsupportedError(f"'{self.name}' is on '{self.device}', which is neither 'cpu' nor 'cuda'")
        if self.dtype.kind not in "biuf":
            raise sprat.UnsupportedError(f"'{self.name}' is bound as {self.dtype}, but only numbers can be")
        if self.size < 0 or self.address < 0 or (self.size and not self.address):
            raise sprat.InvalidError(f"'{self.name}' cannot lie at address {self.address} with shape {self.shape}")

    @property
    def is_on_gpu(self) -> bool:
        return self.device == "cuda"

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def array(self) -> np.ndarray:
        if self.is_on_gpu:
            raise sprat.UnsupportedError(
                f"'{self.name}' is in a GPU's memory, so every output must be bound to an address, and be read there"
            )
        return np.ndarray(self.shape, self.dtype, (ctypes.c_byte * self.size).from_address(self.address))

    def check(self, element: str, shape: list[int]) -> None:
        if (element, shape) != (self.dtype.name, self.shape):
            raise sprat.InvalidError(f"'{self.name}' is {element}{shape}, but was bound as {self.dtype}{self.shape}")


def place_of(name: str, array: np.ndarray) -> Place:
    array = np.require(array, requirements=["C", "A"])
    return Place(name, "cpu", array.dtype, list(array.shape), array.ctypes.data, array)


class IOBinding:
    def __init__(self, session: object) -> None:
        self._inputs: dict[str, Place] = {}
        self._outputs: dict[str, Place | None] = {}  # None leaves the memory to the run.
        self._results: list[Place] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: np.ndarray) -> None:
        self._inputs[name] = place_of(name, arr_on_cpu)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self._inputs[name] = Place(name, device_type, np.dtype(element_type), list(map(int, shape)), int(buffer_ptr))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is None:
            self._outputs[name] = None
        elif element_type is None or shape is None:
            raise ValueError(f"'{name}' has an address, so needs an element_type and a shape")
        else:
            dtype = np.dtype(element_type)
            self._outputs[name] = Place(name, device_type, dtype, list(map(int, shape)), int(buffer_ptr))

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results = []

    def copy_outputs_to_cpu(self) -> list[np.ndarray]:
        return [place.array().copy() for place in self._results]

    def synchronize_inputs(self) -> None:
        """A run follows all earlier work on CUDA's default stream."""

    def synchronize_outputs(self) -> None:
        """Later work on CUDA's default stream follows the run."""

    def _run(self, model: sprat.Model) -> None:
        if not self._outputs:
            raise sprat.InvalidError("no output is bound")
        bound = {name: place for name, place in self._outputs.items() if place}
        names = [port.name for port in model.outputs]
        if self._outputs.keys() == bound.keys() == set(names):
            targets = [bound[name] for name in names]
            for place, written in zip(targets, _core.run_in_place(model, self._inputs, targets), strict=True):
                place.check(*written)
            self._results = list(bound.values())
            return
        results = model.run({name: place.array() for name, place in self._inputs.items()}, list(self._outputs))
        for name, place in bound.items():
            place.check(results[name].dtype.name, list(results[name].shape))
            place.array()[...] = results[name]
        self._results = [place_of(name, result) for name, result in results.items()]
