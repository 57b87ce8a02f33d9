"""The convolutional networks. Heights and widths differ, so that swapping them shows."""

from functools import partial

import numpy as np

from gpu_check.small_models.builder import Builder, Value
from gpu_check.small_models.layers import (
    Activation,
    conv,
    depthwise,
    feed_forward,
    gain_and_bias,
    gelu_formula,
    gemm,
    join_channels,
    layer_norm,
    layer_norm_formula,
    linear,
    permute,
    relu,
    reshape,
    silu,
    size_of,
    squeeze_excite,
)

CLASSES = 40


def fixed_image(g: Builder) -> Value:
    return g.input("image", ["batch", 3, 24, 32], channels=3)


def free_image(g: Builder) -> Value:
    g.sizes = [{"batch": 1, "height": 32, "width": 48}, {"batch": 2, "height": 32, "width": 16}]
    return g.input("image", ["batch", 3, "height", "width"], channels=3)


def resnet(g: Builder) -> None:
    """A basic block, as in ResNet-18, then a bottleneck, as in ResNet-50."""
    x = g.MaxPool(relu(conv(free_image(g), 32, 7, 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = relu(conv(relu(conv(x, 32, 3)), 32, 3) + x)
    x = relu(conv(relu(conv(relu(conv(x, 16)), 16, 3, 2)), 64) + conv(x, 64, 1, 2))
    g.output("logits", gemm(g.Reshape(g.ReduceMean(x, [-1, -2]), [-1, 64]), CLASSES))


def mobilenet_v2(g: Builder) -> None:
    def relu6(x: Value) -> Value:
        return g.Clip(x, 0.0, 6.0)

    def block(x: Value, stride: int) -> Value:
        return conv(relu6(depthwise(relu6(conv(x, 4 * x.channels)), 3, stride)), 24)

    # Inputs this large reach the upper bound too.
    x = conv(relu6(depthwise(relu6(conv(fixed_image(g) * 4.0, 32, 3, 2)), 3)), 16)
    x = block(x, 2)
    x = relu6(conv(block(x, 1) + x, 128))
    g.output("logits", gemm(g.Flatten(g.GlobalAveragePool(x)), CLASSES))


def mobilenet_v3(g: Builder) -> None:
    x = g.HardSwish(conv(fixed_image(g), 16, 3, 2))
    x = conv(relu(depthwise(x, 3)), 16) + x
    x = g.HardSwish(depthwise(g.HardSwish(conv(x, 72)), 5, 2))
    x = conv(squeeze_excite(x, 24, relu, partial(g.HardSigmoid, alpha=1 / 6)), 40)
    x = g.HardSwish(conv(g.ReduceMean(g.HardSwish(conv(x, 96)), [-1, -2]), 128))
    g.output("logits", gemm(g.Reshape(x, [-1, 128]), CLASSES))


def efficientnet(g: Builder) -> None:
    x = silu(conv(free_image(g), 32, 3, 2))
    x = conv(squeeze_excite(silu(depthwise(x, 3, 2)), 8, silu, g.Sigmoid), 16)
    x = conv(squeeze_excite(silu(depthwise(silu(conv(x, 96)), 5)), 4, silu, g.Sigmoid), 16) + x
    g.output("logits", gemm(g.Flatten(g.GlobalAveragePool(silu(conv(x, 64)))), CLASSES))


def convnext(g: Builder) -> None:
    def along_channels(x: Value, layer: Activation) -> Value:
        return permute(layer(permute(x, 0, 2, 3, 1)), 0, 3, 1, 2)

    image = fixed_image(g)
    x = along_channels(conv(image, 32, 4, 4, pads=[0] * 4), layer_norm)
    mixed = along_channels(depthwise(x, 7), lambda row: feed_forward(layer_norm(row), g.Gelu))
    x = g.weight(32, 1, 1, scale=0.5) * mixed + x
    x = conv(along_channels(x, layer_norm), 64, 2, 2, pads=[0] * 4)
    # The exporter spells a change of strides as a Gather.
    starts = g.Unsqueeze(g.Range(0, g.Squeeze(size_of(image, 0)), 1) * 64, [1, 2, 3])
    pooled = g.Gather(g.Reshape(g.ReduceMean(x, [-1, -2]), [-1]), starts + np.arange(64).reshape(1, 64, 1, 1))
    g.output("logits", gemm(g.Reshape(along_channels(pooled, layer_norm), [-1, 64]), CLASSES))


def halves(x: Value) -> list[Value]:
    half = (size_of(x, 1) + np.array([1])) / [2]
    bounds = [([0], half), (half, half * [2])]
    return [x.graph.Slice(x, start, end, [1]).having(x.channels // 2) for start, end in bounds]


def doubled(x: Value) -> Value:
    how = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return x.graph.Resize(x, None, [1.0, 1.0, 2.0, 2.0], **how)


def yolo(g: Builder) -> None:
    def cross_stage(x: Value) -> Value:
        kept, worked = halves(silu(conv(x, 32)))
        return silu(conv(join_channels(kept, worked, worked + silu(conv(worked, 16, 3))), 32))

    def pyramid(x: Value) -> Value:
        parts = [silu(conv(x, 16))]
        for _ in range(3):
            parts.append(g.MaxPool(parts[-1], kernel_shape=[5, 5], pads=[2] * 4))
        return silu(conv(join_channels(*parts), 32))

    def head(x: Value) -> Value:
        both = join_channels(conv(silu(conv(x, 16, 3)), 64), conv(silu(conv(x, 24, 3)), 24))
        return reshape(both, g.Slice(g.Shape(both), [0], [2]), [-1])

    g.sizes = [{}]
    fine = cross_stage(silu(conv(silu(conv(g.input("image", [1, 3, 24, 32], channels=3), 16, 3, 2)), 32, 3, 2)))
    coarse = pyramid(silu(conv(fine, 32, 3, 2)))
    fine = silu(conv(join_channels(doubled(coarse), fine), 32))
    cells = 6 * 8 + 3 * 4
    bins, scores = g.node("Split", [g.Concat(head(fine), head(coarse), axis=2), [64, 24]], 2, axis=1)
    odds = g.Softmax(permute(g.Reshape(bins, [-1, 4, 16, cells]), 0, 2, 1, 3), axis=1)
    before, after = halves(g.Reshape(g.Conv(odds, np.arange(16.0).reshape(1, 16, 1, 1)), [-1, 4, cells]))
    centres = g.weight(2, cells, scale=4)
    g.output("boxes", g.Concat(centres - before, centres + after, axis=1) * g.weight(1, cells, mean=16))
    g.output("scores", g.Sigmoid(scores))


def plus_bias(x: Value) -> Value:
    return x.graph.Identity(x + x.graph.weight(1, x.channels, 1, 1, scale=0.2))


def ocr_backbone(image: Value) -> Value:
    """The stem and a block of both OCR models, which shrink the image four times."""
    g = image.graph
    x = relu(plus_bias(conv(image, 24, 3, 2, bias=False)))
    narrow = relu(plus_bias(conv(x, 12, 2, bias=False, auto_pad="SAME_UPPER")))
    wide = relu(plus_bias(conv(narrow, 24, 2, bias=False, auto_pad="SAME_UPPER")))
    x = relu(conv(join_channels(g.MaxPool(x, kernel_shape=[2, 2], auto_pad="SAME_UPPER"), wide), 24, 3, 2))
    x = squeeze_excite(depthwise(x, 3), 12, relu, partial(g.HardSigmoid, alpha=1 / 6))
    return x + conv(gelu_formula(conv(x, 48)), 24)


def ocr_detector(g: Builder) -> None:
    def enlarged(x: Value, filters: int) -> Value:
        weights = g.weight(x.channels, filters, 2, 2, scale=x.channels**-0.5)
        return plus_bias(g.ConvTranspose(x, weights, strides=[2, 2]).having(filters))

    fine = ocr_backbone(free_image(g))
    coarse = conv(depthwise(fine, 3, 2), 24)
    fine = conv(depthwise(fine + doubled(coarse), 7), 24, bias=False)
    fine = fine + fine * g.HardSigmoid(conv(relu(conv(g.GlobalAveragePool(fine), 6)), 24))
    x = relu(conv(join_channels(doubled(coarse), fine), 24, 3))
    g.output("text", g.Sigmoid(enlarged(relu(enlarged(x, 24)), 1)))


def ocr_recogniser(g: Builder) -> None:
    heads, depth = 2, 15  # No library takes heads of this depth.

    def normalized(x: Value) -> Value:
        statistics = g.weight(x.channels, scale=0.2), g.weight(x.channels, scale=0.1, mean=1)
        return silu(g.BatchNormalization(x, *gain_and_bias(x), *statistics))

    def attend(x: Value) -> Value:
        packed = permute(g.Reshape(linear(x, 3 * x.channels), [0, -1, 3, heads, depth]), 2, 0, 3, 1, 4)
        query, key, value = (g.Squeeze(g.Slice(packed, [i], [i + 1], [0]), [0]) for i in range(3))
        mixed = g.Softmax((query * [depth**-0.5] + 0.0) @ permute(key, 0, 1, 3, 2), axis=3) @ value
        return linear(g.Reshape(permute(mixed, 0, 2, 1, 3), [0, -1, x.channels]).having(x.channels), x.channels)

    g.sizes = [{"batch": 1, "width": 72}, {"batch": 2, "width": 40}]
    x = ocr_backbone(g.input("image", ["batch", 3, 12, "width"], channels=3))
    x = g.AveragePool(x, kernel_shape=[3, 2], strides=[3, 2])
    skipped, x = (normalized(conv(x, heads * depth, bias=False)) for _ in range(2))
    x = x + normalized(depthwise(x, [1, 7]))
    rows = permute(reshape(x, g.Slice(g.Shape(x), [0], [2]), [-1]), 0, 2, 1)
    rows = rows + attend(layer_norm_formula(rows))
    rows = layer_norm_formula(rows + feed_forward(layer_norm_formula(rows), silu))
    x = permute(reshape(rows, [0, 1], size_of(x, 3), [x.channels]), 0, 3, 1, 2) + skipped
    g.output("characters", g.Softmax(linear(permute(g.Squeeze(x, [2]), 0, 2, 1), 310), axis=2))
