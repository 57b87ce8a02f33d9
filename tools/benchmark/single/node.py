"""One node with its inputs, and the model that holds only it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
Fed = Array | tuple[Array, ...]  # A tuple is a sequence.


@dataclass
class Weights:
    values: Array


# All but what is fed becomes an initializer: ints are int64, and floats float32. None leaves an input out.
Input = Fed | Weights | np.generic | list[int] | list[float] | float | None


def as_array(constant: Input) -> Array:
    if isinstance(constant, Weights):
        return constant.values
    array = np.array(constant)
    return array.astype(np.float32) if array.dtype == float and not isinstance(constant, np.generic) else array


def describe(given: Any) -> str:
    if isinstance(given, np.ndarray):
        return f"{given.dtype}{list(given.shape)}".replace("float32", "").replace(" ", "")
    if isinstance(given, Weights):
        return describe(given.values)
    if isinstance(given, tuple):
        return f"{len(given)} of {describe(given[0])}"
    words = "_" if given is None else str(given).replace(" ", "")
    return words if len(words) < 24 else "..."


def declare(name: str, fed: Fed) -> onnx.ValueInfoProto:
    if isinstance(fed, tuple):
        return helper.make_tensor_sequence_value_info(name, helper.np_dtype_to_tensor_dtype(fed[0].dtype), None)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(fed.dtype), fed.shape)


class Node:
    def __init__(self, operator: str, *inputs: Input, outputs: int = 1, **attributes: Any) -> None:
        self.operator, self.attributes = operator, attributes
        self.inputs = {f"x{i}": given for i, given in enumerate(inputs)}
        self.feed = {name: given for name, given in self.inputs.items() if isinstance(given, np.ndarray | tuple)}
        self.outputs = [f"y{i}" for i in range(outputs)]

    def __str__(self) -> str:
        attributes = (f"{name}={describe(value)}" for name, value in self.attributes.items())
        return " ".join([self.operator, *map(describe, self.inputs.values()), *attributes])

    def model(self, opset: int) -> bytes:
        names = ["" if given is None else name for name, given in self.inputs.items()]
        graph = helper.make_graph(
            [helper.make_node(self.operator, names, self.outputs, **self.attributes)],
            self.operator,
            [declare(name, fed) for name, fed in self.feed.items()],
            [helper.make_empty_tensor_value_info(name) for name in self.outputs],
            [numpy_helper.from_array(as_array(self.inputs[n]), n) for n in names if n and n not in self.feed],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=11)
        return bytes(model.SerializeToString())

    def opsets(self) -> Iterator[int]:
        """Those that define the operator anew, the latest first."""
        opset = onnx.defs.onnx_opset_version()
        while opset >= 7 and onnx.defs.has(self.operator, opset):
            schema = onnx.defs.get_schema(self.operator, opset)
            opset = max(schema.since_version, 7)
            yield opset
            opset -= 1
