"""Building a model in code, node by node, from the operators that an ONNX file can name."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Unpack

import numpy as np
from numpy.typing import DTypeLike

from sprat import _core
from sprat.model import File, Model, Options
from sprat.summary import Dim, Port
from sprat.values import element_of


def binary(operator: str, *, reflected: bool = False) -> Callable[[Value, object], Value]:
    def apply(value: Value, other: object) -> Value:
        """The node goes to the innermost builder of its operands."""
        operands = (other, value) if reflected else (value, other)
        builders = (each.builder for each in operands if isinstance(each, Value))
        return max(builders, key=lambda builder: builder._core.depth()).node(operator, *operands)

    return apply


class Value:
    """A tensor that the model will compute."""

    def __init__(self, builder: Builder, core: _core.Value) -> None:
        self.builder = builder
        self._core = core

    @property
    def port(self) -> Port:
        """Its name and inferred type. A free size is named by its formula, such as "2*batch", if it has one."""
        return self._core.port()

    __array_ufunc__ = None  # So that `array + value` comes here.
    __add__, __radd__ = binary("Add"), binary("Add", reflected=True)
    __sub__, __rsub__ = binary("Sub"), binary("Sub", reflected=True)
    __mul__, __rmul__ = binary("Mul"), binary("Mul", reflected=True)
    __truediv__, __rtruediv__ = binary("Div"), binary("Div", reflected=True)
    __matmul__, __rmatmul__ = binary("MatMul"), binary("MatMul", reflected=True)

    def __neg__(self) -> Value:
        return self.builder.node("Neg", self)


class Builder:
    """A mistake raises at the call that made it, and the builder stays usable."""

    def __init__(self, *, opsets: Mapping[str, int] | None = None, registry: _core.Registry | None = None) -> None:
        """The opset of "", ONNX's own domain, is 21 unless listed. Any other's is 1."""
        self._core = _core.Builder(opsets or {}, registry)

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[Dim]) -> Value:
        return Value(self, self._core.input(name, element_of(dtype), shape))

    def constant(self, value: object, name: str = "") -> Value:
        """Copies an array. Python's floats become float32, and its integers int64."""
        return Value(self, self._core.constant(value, name))

    def node(self, operator: str, /, *inputs: object, name: str = "", **attributes: object) -> Value:
        """Adds any operator: "Conv", or "com.microsoft.Gelu" with a domain.

        An input is a value, a constant or None. A number takes the type of the first value that is not bool.
        """
        return self.node_with_outputs(1, operator, *inputs, name=name, **attributes)[0]

    def node_with_outputs(
        self, count: int, operator: str, /, *inputs: object, name: str = "", **attributes: object
    ) -> list[Value]:
        given = {key: to_attribute(value) for key, value in attributes.items() if value is not None}
        operands = [each._core if isinstance(each, Value) else each for each in inputs]
        return [Value(self, output) for output in self._core.add(operator, operands, given, count, name)]

    def output(self, name: str, value: Value) -> None:
        self._core.output(name, value._core)

    def body(self) -> Builder:
        """A graph for an attribute, such as a branch of If. It may read the values around it."""
        body = copy(self)
        body._core = self._core.body()
        return body

    def compile(self, **options: Unpack[Options]) -> Model:
        return Model(self._core, **options)

    def save(self, file: File) -> None:
        """Writes an ONNX file."""
        self._core.save(file)


def to_attribute(value: object) -> object:
    """With exactly Python's types, from which the extension tells the attribute's kind."""
    if isinstance(value, Builder):
        return value._core
    if isinstance(value, np.dtype | type):
        return _core.element_number(element_of(value))
    if isinstance(value, list | tuple | range):
        return np.array(value).tolist()
    if isinstance(value, bool | np.bool_):
        return int(value)
    return value.item() if isinstance(value, np.generic) else value
