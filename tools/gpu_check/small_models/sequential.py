"""The transformers, and the voice detector."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import onnx

from gpu_check.small_models.builder import Builder, Value, below, padding_mask
from gpu_check.small_models.layers import (
    END,
    Activation,
    conv,
    feed_forward,
    gelu_formula,
    gemm,
    layer_norm,
    layer_norm_formula,
    linear,
    permute,
    relu,
    reshape,
    size_of,
)

HEADS, DEPTH = 2, 32
WIDTH = HEADS * DEPTH
WORDS, POSITIONS = 101, 200
LOWEST = float(np.finfo(np.float32).min)


def split_heads(x: Value) -> Value:
    return permute(reshape(x, size_of(x, 0), size_of(x, 1), [HEADS, DEPTH]), 0, 2, 1, 3)


def join_heads(x: Value) -> Value:
    return reshape(permute(x, 0, 2, 1, 3), size_of(x, 0), size_of(x, 2), [WIDTH])


def projections(x: Value) -> list[Value]:
    return [split_heads(linear(x, WIDTH)) for _ in range(3)]


def swap_last_axes(x: Value) -> Value:
    """As the dynamo exporter spells it, through three axes."""
    g, shape = x.graph, x.graph.Shape(x)
    leading, rows, columns = g.Slice(shape, [0], [-2]), g.Slice(shape, [-2], [-1]), g.Slice(shape, [-1], [END])
    return reshape(permute(reshape(x, [-1], rows, columns), 0, 2, 1), leading, columns, rows)


def masked_attention(query: Value, key: Value, value: Value, allowed: Value, floor: float = LOWEST) -> Value:
    """PyTorch's scaled_dot_product_attention, with a mask of bools."""
    g, root = query.graph, DEPTH**-0.25
    odds = g.Softmax((query * root) @ (swap_last_axes(key) * root) + g.Where(allowed, 0.0, floor))
    return join_heads(g.Where(g.IsNaN(odds), 0.0, odds) @ value)


def counting_along(x: Value, axis: int, new_axes: Sequence[int]) -> Value:
    return x.graph.Unsqueeze(x.graph.Range(0, x.graph.Squeeze(size_of(x, axis)), 1), new_axes)


def embedding(ids: Value, rows: int) -> Value:
    return ids.graph.Gather(ids.graph.weight(rows, WIDTH), ids).having(WIDTH)


def vit(g: Builder) -> None:
    image, tokens = g.input("pixel_values", ["batch", 3, 56, 80], channels=3), 7 * 10 + 1
    batch = g.Shape(image, end=1).having(0)
    patches = permute(g.Reshape(conv(image, WIDTH, 8, 8, pads=[0] * 4), [-1, WIDTH, tokens - 1]), 0, 2, 1)
    x = g.Concat(g.Expand(g.weight(1, 1, WIDTH), g.Concat(batch, [1, 1], axis=0)), patches, axis=1)
    x = x + g.weight(1, tokens, WIDTH)
    allowed = g.Expand(np.ones((1, 1, tokens, 1), bool), g.Concat(batch, [1, tokens, tokens], axis=0))
    for _ in range(2):
        query, key, value = projections(layer_norm(x))
        x = linear(masked_attention(query, key, value, allowed), WIDTH) + x
        x = feed_forward(layer_norm(x), g.Gelu) + x
    g.output("logits", gemm(g.Gather(layer_norm(x), 0, axis=1), 40))


def text_inputs(g: Builder) -> tuple[Value, Value]:
    """The embedded tokens, and their mask."""
    g.sizes = [{"batch": 1, "length": 128}, {"batch": 3, "length": 11}]
    ids = g.input("input_ids", ["batch", "length"], below(WORDS))
    types = g.input("token_type_ids", ["batch", "length"], below(2))
    positions = g.Slice(np.arange(POSITIONS)[None], [0], size_of(ids, 1), [1])
    x = embedding(ids, WORDS) + embedding(types, 2) + embedding(positions, POSITIONS)
    return x, g.input("attention_mask", ["batch", "length"], padding_mask)


def finish_encoder_layer(x: Value, attended: Value, norm: Activation) -> Value:
    x = norm(linear(attended, WIDTH) + x)
    return norm(feed_forward(x, gelu_formula) + x)


def minilm(g: Builder) -> None:
    """An old export: its norms are formulas, and its mask is arithmetic."""
    x, mask = text_inputs(g)
    x = layer_norm_formula(x)
    penalty = g.Sub(1.0, g.Cast(g.Unsqueeze(mask, [1, 2]), to=onnx.TensorProto.FLOAT)) * LOWEST
    query, key, value = projections(x)
    odds = g.Softmax(query @ permute(key, 0, 1, 3, 2) / math.sqrt(DEPTH) + penalty, axis=3)
    g.output("last_hidden_state", finish_encoder_layer(x, join_heads(odds @ value), layer_norm_formula))


def bert(g: Builder) -> None:
    x, mask = text_inputs(g)
    x = layer_norm(x)
    places = counting_along(mask, 1, [0, 1, 2]) + counting_along(mask, 0, [1, 2, 3]) * size_of(mask, 1)
    gathered = g.Gather(g.Flatten(g.Cast(mask, to=onnx.TensorProto.BOOL), axis=2), places)
    allowed = g.And(g.GreaterOrEqual(counting_along(mask, 1, [0, 1, 3]), 0), g.Reshape(gathered, g.Shape(places)))
    allowed = g.Expand(allowed, g.Concat(size_of(mask, 0), [1], size_of(mask, 1), size_of(mask, 1), axis=0))
    query, key, value = projections(x)
    attended = masked_attention(query, key, value, allowed, -math.inf)
    g.output("last_hidden_state", finish_encoder_layer(x, attended, layer_norm))


def whisper_encoder(g: Builder) -> None:
    frames = 300
    x = gelu_formula(conv(g.input("input_features", ["batch", 16, frames], channels=16), WIDTH, [3]))
    x = permute(gelu_formula(conv(x, WIDTH, [3], 2)), 0, 2, 1) + embedding(g.constant(range(frames // 2)), POSITIONS)
    normed = layer_norm(x)
    query, key = split_heads(linear(normed, WIDTH) * DEPTH**-0.5), split_heads(linear(normed, WIDTH, bias=False))
    x = x + linear(join_heads(g.Softmax(query @ swap_last_axes(key)) @ split_heads(linear(normed, WIDTH))), WIDTH)
    g.output("last_hidden_state", layer_norm(x + feed_forward(layer_norm(x), gelu_formula)))


def causal_mask(mask: Value, past: Value) -> Value:
    """Which positions the one new token may look at."""
    g = mask.graph
    rows, columns = counting_along(mask, 0, [1, 2, 3]), g.Unsqueeze(g.Range(0, g.Squeeze(past) + 1, 1), [0, 1, 2])
    shape = g.Shape(g.Max(rows, columns))
    places = g.Concat(*(g.Unsqueeze(g.Expand(index, shape), [-1]) for index in (rows, columns)), axis=-1)
    unpadded = g.GatherND(g.Cast(mask, to=onnx.TensorProto.BOOL), places)
    return g.And(g.And(True, g.LessOrEqual(columns, g.Unsqueeze(past, [0, 1, 3]))), unpadded)


def gpt2_step(g: Builder) -> None:
    def dense(x: Value, width: int) -> Value:
        return g.Reshape(gemm(g.Reshape(x, [-1, x.channels]), width, transposed=False), [-1, 1, width])

    def tanh_gelu(x: Value) -> Value:
        return x * 0.5 * (g.Tanh((x + g.Pow(x, 3.0) * 0.044715) * math.sqrt(2 / math.pi)) + 1.0)

    g.sizes = [{"batch": 1, "past": 31, "total": 32}, {"batch": 2, "past": 8, "total": 9}]
    words = g.weight(WORDS, WIDTH)
    x = g.Gather(words, g.input("input_ids", ["batch", 1], below(WORDS))).having(WIDTH)
    x = x + embedding(g.input("position_ids", ["batch", 1], below(POSITIONS)), POSITIONS)
    mask = g.input("attention_mask", ["batch", "total"], padding_mask)
    pasts = [g.input(f"past_{half}", ["batch", HEADS, "past", DEPTH]) for half in ("keys", "values")]

    packed = g.node("Split", [dense(layer_norm(x), 3 * WIDTH)], 3, axis=2, num_outputs=3)
    query, *newest = (split_heads(part.having(WIDTH)) for part in packed)
    keys, values = (g.Concat(past, new, axis=-2) for past, new in zip(pasts, newest, strict=True))
    x = dense(masked_attention(query, keys, values, causal_mask(mask, size_of(pasts[0], 2))), WIDTH) + x
    x = x + dense(tanh_gelu(dense(layer_norm(x), 2 * WIDTH)), WIDTH)
    g.output("logits", layer_norm(x) @ permute(words, 1, 0))
    g.output("present_keys", keys)
    g.output("present_values", values)


def lstm_cell(x: Value, state: Value) -> tuple[Value, Value]:
    g = x.graph
    hidden, cell = (g.Gather(state, half) for half in range(2))
    gates = gemm(hidden, 4 * x.channels) + gemm(x, 4 * x.channels)
    admit, keep, update, show = g.node("Split", [gates, [x.channels] * 4], 4, axis=1)
    cell = g.Sigmoid(keep) * cell + g.Sigmoid(admit) * g.Tanh(update)
    return (g.Sigmoid(show) * g.Tanh(cell)).having(x.channels), cell


def voice_odds(audio: Value, state: Value, window: int) -> list[Value]:
    g, bins = audio.graph, window // 2 + 1
    padded = g.Unsqueeze(g.Pad(audio, [0, 0, 0, window // 4], mode="reflect"), [1]).having(1)
    spectrum = conv(padded, 2 * bins, [window], window // 2, bias=False, pads=[0, 0])
    real, imaginary = g.Slice(spectrum, [0], [bins], [1]), g.Slice(spectrum, [bins], [END], [1])
    x = g.Sqrt(g.Pow(real, 2.0) + g.Pow(imaginary, 2.0)).having(bins)
    for filters, stride in (32, 1), (16, 2), (32, 2):
        x = relu(conv(x, filters, [3], stride))
    hidden, cell = lstm_cell(g.Gather(x, 0, axis=2), state)
    odds = g.Squeeze(g.Sigmoid(conv(relu(g.Unsqueeze(hidden, [-1])), 1, [1])), [1])
    return [g.ReduceMean(odds, [1]), g.Concat(g.Unsqueeze(hidden, [0]), g.Unsqueeze(cell, [0]), axis=0)]


def silero(g: Builder) -> None:
    """The sampling rate picks one of two networks."""
    g.sizes = [{"batch": 1, "samples": 144}, {"batch": 3, "samples": 72}]
    audio, state = g.input("input", ["batch", "samples"]), g.input("state", [2, "batch", 32], channels=32)
    rates = itertools.cycle([16000, 8000])  # One for each of the sizes.
    rate = g.input("sr", [], lambda *_: np.array(next(rates)))
    wide, narrow = g.branch(lambda: voice_odds(audio, state, 64)), g.branch(lambda: voice_odds(audio, state, 32))
    odds, state = g.node("If", [g.Equal(rate, 16000)], 2, then_branch=wide, else_branch=narrow)
    g.output("output", odds)
    g.output("stateN", state)
