"""Inputs and outputs, in ONNX Runtime's words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import sprat

ONNX_NAMES = {"float32": "float", "float64": "double"}
NUMPY_NAMES = {onnx: numpy for numpy, onnx in ONNX_NAMES.items()}


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


def describe(port: sprat.Port, sizes: Mapping[str, int]) -> NodeArg:
    """`sizes` replace the names of free dimensions."""
    declared = port.item.shape if port.item and port.element == "optional" else port.shape
    shape = [sizes.get(size, size) if isinstance(size, str) else size for size in declared or ()]
    return NodeArg(port.name, type_name(port), shape)


def type_name(port: sprat.Port) -> str:
    if port.item is None:
        return f"tensor({ONNX_NAMES.get(port.element, port.element)})"
    if port.element == "map":
        return f"map({port.key},{type_name(port.item)})"
    return f"{'seq' if port.element == 'sequence' else 'optional'}({type_name(port.item)})"


def element_name(ort_type: str) -> str:
    element = ort_type.removeprefix("tensor(").removesuffix(")")
    if ort_type != f"tensor({element})":
        raise ValueError(f"{ort_type} is not the type of a tensor")
    return NUMPY_NAMES.get(element, element)


class TypeHelper:
    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        element = element_name(ort_type)
        if element not in np.sctypeDict:
            raise ValueError(f"NumPy has no type for {ort_type}")
        return np.sctypeDict[element]

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        import torch  # sprat does not depend on it.

        found = getattr(torch, element_name(ort_type), None)
        if not isinstance(found, torch.dtype):
            raise ValueError(f"PyTorch has no type for {ort_type}")
        return found
