"""Writes an ONNX graph as formulas: `g.Relu(x + 1.0)` adds two nodes and a constant."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Feed = dict[str, np.ndarray]
Sizes = dict[str, int]  # Of the free dimensions.
Draw = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]


def normal(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return random.standard_normal(shape, np.float32)


def below(limit: int) -> Draw:
    return lambda random, shape: random.integers(limit, size=shape)


def padding_mask(_: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Each row has two more padded positions than the one before, in a cycle of four rows."""
    rows, length = shape
    return (np.arange(length) < length - 2 * (np.arange(rows)[:, None] % 4)).astype(np.int64)


@dataclass(frozen=True)
class Value:
    graph: Builder
    name: str
    channels: int  # What a layer needs to size its weights. A node takes it from its first input that has any.

    def having(self, channels: int) -> Value:
        return replace(self, channels=channels)

    def __add__(self, other: object) -> Value:
        return self.graph.Add(self, other)

    def __sub__(self, other: object) -> Value:
        return self.graph.Sub(self, other)

    def __mul__(self, other: object) -> Value:
        return self.graph.Mul(self, other)

    def __truediv__(self, other: object) -> Value:
        return self.graph.Div(self, other)

    def __matmul__(self, other: object) -> Value:
        return self.graph.MatMul(self, other)


class Builder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.sizes: list[Sizes] = [{"batch": 1}, {"batch": 3}]  # At which the model is tested.
        self._random = np.random.default_rng(0)
        self._names = (f"v{number}" for number in itertools.count())
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: dict[str, tuple[Sequence[int | str], Draw]] = {}
        self._outputs: list[str] = []

    def input(self, name: str, shape: Sequence[int | str], draw: Draw = normal, channels: int = 0) -> Value:
        self._inputs[name] = shape, draw
        return Value(self, name, channels)

    def output(self, name: str, value: Value) -> None:
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(name)

    def constant(self, contents: object) -> Value:
        array = np.asarray(contents)
        stored = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._constants.append(numpy_helper.from_array(stored, next(self._names)))
        return Value(self, self._constants[-1].name, 0)

    def weight(self, *shape: int, scale: float = 1, mean: float = 0) -> Value:
        return self.constant(self._random.normal(mean, scale, shape))

    def node(self, operator: str, inputs: Sequence[object], results: int, **attributes: Any) -> list[Value]:
        """None leaves an input out, and anything else that is not a Value becomes a constant."""
        values = [x if isinstance(x, Value) else Value(self, "", 0) if x is None else self.constant(x) for x in inputs]
        names = [next(self._names) for _ in range(results)]
        self._nodes.append(helper.make_node(operator, [x.name for x in values], names, names[0], **attributes))
        channels = next((x.channels for x in values if x.channels), 0)
        return [Value(self, name, channels) for name in names]

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        if not operator[0].isupper():
            raise AttributeError(operator)
        return lambda *inputs, **attributes: self.node(operator, inputs, 1, **attributes)[0]

    def branch(self, body: Callable[[], Sequence[Value]]) -> onnx.GraphProto:
        outer, self._nodes = self._nodes, []
        results = [onnx.ValueInfoProto(name=value.name) for value in body()]
        inner, self._nodes = self._nodes, outer
        return helper.make_graph(inner, next(self._names), [], results)

    def feeds(self, random: np.random.Generator) -> list[Feed]:
        """Fresh inputs at each of the sizes."""
        return [
            {
                name: draw(random, tuple(sizes[dim] if isinstance(dim, str) else dim for dim in shape))
                for name, (shape, draw) in self._inputs.items()
            }
            for sizes in self.sizes
        ]

    def model(self) -> onnx.ModelProto:
        sample = self.feeds(np.random.default_rng(0))[0]
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(sample[name].dtype), shape)
            for name, (shape, _) in self._inputs.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in self._outputs]
        graph = helper.make_graph(self._nodes, self.name, inputs, outputs, self._constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
