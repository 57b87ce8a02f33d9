"""Layers with random weights that keep the scale of their input, spelled as the exporters spell them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from gpu_check.small_models.builder import Value

Activation = Callable[[Value], Value]
END = 2**63 - 1


def conv(
    x: Value, filters: int, size: int | Sequence[int] = 1, stride: int = 1, bias: bool = True, **more: Any
) -> Value:
    g, kernel = x.graph, [size, size] if isinstance(size, int) else size
    taps = [x.channels // more.get("group", 1), *kernel]
    weights = [g.weight(filters, *taps, scale=math.prod(taps) ** -0.5), g.weight(filters, scale=0.2) if bias else None]
    if "auto_pad" not in more:
        more.setdefault("pads", [side // 2 for side in kernel] * 2)
    return g.Conv(x, *filter(None, weights), strides=[stride] * len(kernel), **more).having(filters)


def depthwise(x: Value, size: int | Sequence[int], stride: int = 1) -> Value:
    return conv(x, x.channels, size, stride, group=x.channels)


def linear(x: Value, width: int, bias: bool = True) -> Value:
    product = (x @ x.graph.weight(x.channels, width, scale=x.channels**-0.5)).having(width)
    return product + x.graph.weight(width, scale=0.2) if bias else product


def gemm(x: Value, width: int, transposed: bool = True) -> Value:
    g, shape = x.graph, (width, x.channels) if transposed else (x.channels, width)
    weights = g.weight(*shape, scale=x.channels**-0.5), g.weight(width, scale=0.2)
    return g.Gemm(x, *weights, transB=int(transposed)).having(width)


def join_channels(*parts: Value) -> Value:
    return parts[0].graph.Concat(*parts, axis=1).having(sum(part.channels for part in parts))


def permute(x: Value, *order: int) -> Value:
    return x.graph.Transpose(x, perm=order)


def reshape(x: Value, *sizes: object) -> Value:
    """To a shape that is put together at run time, from lists and from the sizes of other values."""
    return x.graph.Reshape(x, x.graph.Concat(*sizes, axis=0))


def size_of(x: Value, axis: int) -> Value:
    return x.graph.Gather(x.graph.Shape(x), [axis]).having(0)


def relu(x: Value) -> Value:
    return x.graph.Relu(x)


def silu(x: Value) -> Value:
    return x * x.graph.Sigmoid(x)


def gelu_formula(x: Value) -> Value:
    return x * (x.graph.Erf(x / math.sqrt(2)) + 1.0) * 0.5


def gain_and_bias(x: Value) -> tuple[Value, Value]:
    return x.graph.weight(x.channels, scale=0.2, mean=1), x.graph.weight(x.channels, scale=0.2)


def layer_norm(x: Value) -> Value:
    return x.graph.LayerNormalization(x, *gain_and_bias(x))


def layer_norm_formula(x: Value) -> Value:
    g, (gain, bias) = x.graph, gain_and_bias(x)
    centred = x - g.ReduceMean(x, [-1])
    return centred / g.Sqrt(g.ReduceMean(g.Pow(centred, 2.0), [-1]) + 1e-5) * gain + bias


def feed_forward(x: Value, activation: Activation) -> Value:
    return linear(activation(linear(x, 2 * x.channels)), x.channels)


def squeeze_excite(x: Value, narrow: int, activation: Activation, gate: Activation) -> Value:
    return x * gate(conv(activation(conv(x.graph.ReduceMean(x, [2, 3]), narrow)), x.channels))
