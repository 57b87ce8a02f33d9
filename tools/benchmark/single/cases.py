"""The nodes that are timed. Each family is made at both sizes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper, parser

from benchmark.single.node import Array, Node, Weights

Nodes = Iterator[Node]
random = np.random.default_rng(0)


def floats(*shape: int, low: float = -3, high: float = 3) -> Array:
    return random.random(shape, np.float32) * np.float32(high - low) + np.float32(low)


def integers(*shape: int, low: int = 0, high: int = 100, dtype: Any = np.int64) -> Array:
    return np.asarray(random.integers(low, high, shape, dtype))


def weights(*shape: int) -> Weights:
    return Weights(floats(*shape, low=-0.1, high=0.1))


@dataclass
class Size:
    name: str
    tokens: int
    width: int
    channels: int
    side: int

    def __post_init__(self) -> None:
        self.rows, self.others = floats(self.tokens, self.width), floats(self.tokens, self.width)
        self.mask = self.rows > 0
        self.counts = integers(self.tokens, self.width, low=1)
        self.signal = floats(1, self.channels, self.side**2)
        self.image = floats(1, self.channels, self.side, self.side)
        self.volume = floats(1, self.channels // 4, self.side // 2, self.side // 2, self.side // 2)
        self.photo = floats(1, 3, 4 * self.side, 4 * self.side)
        self.channels_last = floats(1, self.side, self.side, self.channels)


SIZES = [Size("small", 32, 256, 16, 20), Size("large", 512, 1024, 64, 80)]


def each(operators: str, *inputs: Any, **attributes: Any) -> Nodes:
    return (Node(operator, *inputs, **attributes) for operator in operators.split())


def elementwise(s: Size) -> Nodes:
    x, y, positive = s.rows, s.others, abs(s.rows) + 1
    yield from each("Abs Neg Ceil Floor Round Sign Reciprocal Exp Erf Sin Cos Tan Atan Sinh Cosh Tanh Asinh", x)
    yield from each("Relu LeakyRelu ThresholdedRelu Elu Celu Selu Gelu Mish Swish Shrink IsNaN IsInf", x)
    yield from each("Sigmoid HardSigmoid HardSwish Softplus Softsign Dropout Identity", x)
    yield from each("Acos Asin Atanh", x / 4)
    yield from each("Acosh Log Sqrt", positive)
    yield from each("Add Sub Mul Div Max Min Sum Mean Equal Less LessOrEqual Greater GreaterOrEqual", x, y)
    for other in (y[0], y[:, :1].copy(), 0.5):
        yield from each("Add Div Less", x, other)
    yield from each("Mul Less", x[:, :1].copy(), y[0])
    yield from each("Mul PRelu", s.image, weights(s.channels, 1, 1))
    yield from (Node("Pow", positive, exponent) for exponent in (2.0, 0.5, 1.7, y))
    yield Node("Gelu", x, approximate="tanh")
    yield Node("Clip", x, 0.0, 1.0)
    yield Node("Mod", x, y, fmod=1)
    yield from (Node("Where", s.mask, *pair) for pair in ((x, y), (x, 0.0), (s.counts, s.counts)))
    yield Node("Where", s.mask[0], x, y)


def other_types(s: Size) -> Nodes:
    for dtype in (np.float64, np.int64, np.int32):
        a, b = s.counts.astype(dtype), s.counts[::-1].astype(dtype)
        yield from each("Add Mul Div Max Equal Less", a, b)
        yield from each("Abs Neg", a)
        yield Node("Sub", a, dtype(1))
        yield Node("Pow", a, dtype(2))
        yield Node("Clip", a, dtype(10), dtype(50))
    yield from each("Sqrt Exp Log Tanh Sigmoid Sin Floor Relu Softmax", abs(s.rows).astype(float))
    yield from each("Add Mul", s.rows.astype(np.float16), s.others.astype(np.float16))
    yield from each("Mod Div", s.counts, 7)
    yield from each("BitwiseAnd BitwiseOr BitwiseXor", s.counts, s.counts)
    yield Node("BitwiseNot", s.counts)
    yield Node("BitShift", s.counts.astype(np.uint32), np.uint32(3), direction="RIGHT")
    yield from each("And Or Xor", s.mask, s.others > 0)
    yield Node("Not", s.mask)
    for pair in ("f4 f2", "f4 f8", "f4 i8", "f4 i4", "f4 u1", "f4 ?", "i8 i4", "i8 ?", "i8 f8", "i4 ?"):
        for source, target in (pair.split(), reversed(pair.split())):
            yield Node("Cast", s.counts.astype(source), to=helper.np_dtype_to_tensor_dtype(np.dtype(target)))
    yield Node("CastLike", s.counts, 0.0)
    yield Node("BitCast", s.rows, to=TensorProto.INT32)


def reductions(s: Size) -> Nodes:
    for axes in ([1], [0]):
        yield from each("ReduceSum ReduceMean ReduceMax ReduceMin ReduceL1 ReduceL2 ReduceSumSquare", s.rows, axes)
        yield from each("ReduceProd ReduceLogSum ReduceLogSumExp", 1 + s.rows / 100, axes)
        for other in (s.counts, s.counts.astype(np.int32), s.rows.astype(float)):
            yield from each("ReduceSum ReduceMean ReduceMax", other, axes)
        yield from each("ArgMax ArgMin Softmax LogSoftmax Hardmax LpNormalization", s.rows, axis=axes[0])
        yield Node("ArgMax", s.counts.astype(np.int32), axis=axes[0])
        yield from each("CumSum CumProd", 1 + s.rows / 100, axes[0])
        yield Node("CumSum", s.counts, axes[0])
        yield Node("TopK", s.rows, [5], axis=axes[0], outputs=2)
    yield from each("ReduceSum ReduceMax", s.rows)
    yield from each("ReduceSum ReduceMax", s.rows.reshape(-1, 4), [1])
    yield from each("ArgMax Softmax LogSoftmax", s.rows.reshape(-1, 4), axis=1)
    yield from each("ArgMax Softmax", s.image, axis=1)
    yield from (Node("ReduceMean", s.image, axes) for axes in ([1], [2, 3], [0, 2]))
    yield Node("ReduceMax", s.mask, [1])
    yield Node("ArgMax", s.rows, axis=1, select_last_index=1)
    yield from (Node("TopK", s.rows, [k], outputs=2) for k in (1, s.width))
    yield from (Node("TopK", x.ravel(), [300], outputs=2) for x in (s.rows, s.rows.astype(float), s.counts))


def normalizations(s: Size) -> Nodes:
    gain = Weights(floats(s.channels, low=0.5))
    yield from each("LayerNormalization RMSNormalization", s.rows, weights(s.width))
    yield Node("BatchNormalization", s.image, gain, gain, gain, gain)
    yield from (Node("InstanceNormalization", x, gain, gain) for x in (s.signal, s.image))
    yield Node("GroupNormalization", s.image, gain, gain, num_groups=8)
    yield Node("MeanVarianceNormalization", s.image)
    yield Node("LRN", s.image, size=5)
    yield from each("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", s.rows, integers(s.tokens))


def pools(s: Size) -> Nodes:
    for x in (s.signal, s.image, s.volume, s.photo):
        axes = x.ndim - 2
        for kernel, stride, pad in ((2, 2, 0), (3, 2, 1), (3, 1, 1)):
            window = {"kernel_shape": [kernel] * axes, "strides": [stride] * axes, "pads": [pad] * 2 * axes}
            yield from each("MaxPool AveragePool", x, **window)
    halves: dict[str, Any] = {"kernel_shape": [2, 2], "strides": [2, 2]}
    yield Node("MaxPool", s.image, kernel_shape=[5, 5], pads=[2] * 4)
    yield Node("MaxPool", s.image, outputs=2, **halves)
    yield Node("MaxPool", abs(s.image).astype(np.uint8), **halves)
    yield Node("LpPool", s.image, **halves)
    yield Node("MaxUnpool", s.image, 4 * np.arange(s.image.size).reshape(s.image.shape), **halves)
    yield from each("GlobalAveragePool GlobalMaxPool GlobalLpPool", s.image)


def sampling(s: Size) -> Nodes:
    for mode, x, scale in product(("nearest", "linear", "cubic"), (s.image, s.photo), (2.0, 0.6)):
        yield Node("Resize", x, None, [1, 1, scale, scale], mode=mode)
    for mode in ("nearest", "linear"):
        yield Node("Resize", s.signal, None, [1, 1, 2.0], mode=mode)
        yield Node("Resize", s.volume, None, [1, 1, 2.0, 2, 2], mode=mode)
        for x in (s.channels_last, s.photo.reshape(1, 4 * s.side, -1, 3)):
            yield Node("Resize", x, None, [1, 2.0, 2, 1], mode=mode)
        yield Node("Resize", s.rows, None, [2.0, 2], mode=mode)
        yield Node("Resize", (40 * abs(s.photo)).astype(np.uint8), None, [1, 1, 2.0, 2], mode=mode)
    yield Node("Resize", s.photo, None, [1, 1, 0.4, 0.4], mode="linear", antialias=1)
    yield Node("Upsample", s.image, [1, 1, 2.0, 2])
    for x, mode in product((s.image, s.photo), ("nearest", "linear", "cubic")):
        yield Node("GridSample", x, floats(1, *x.shape[2:], 2, low=-1.05, high=1.05), mode=mode)
    yield Node("GridSample", s.photo, floats(1, *s.photo.shape[2:], 2) / 2.9, padding_mode="border", align_corners=1)
    yield Node("GridSample", s.volume, floats(1, *s.volume.shape[2:], 3) / 3)
    yield Node("AffineGrid", floats(1, 2, 3), list(s.photo.shape))
    corners = floats(s.side, 2, low=0, high=s.side / 2)
    boxes = np.hstack([corners, corners + floats(s.side, 2, low=2, high=s.side / 2 - 1)])
    yield Node("RoiAlign", s.image, boxes, np.zeros(s.side, int), output_height=7, output_width=7, sampling_ratio=2)
    yield Node("MaxRoiPool", s.image, np.pad(boxes, ((0, 0), (1, 0))), pooled_shape=[7, 7])
    anchors = floats(1, s.side**2, 4, low=1, high=20) * np.array([10, 10, 1, 1], np.float32)
    yield Node("NonMaxSuppression", anchors, s.signal[:, :4].copy(), [100], [0.5], [0.0], center_point_box=1)


def movement(s: Size) -> Nodes:
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield Node("Pad", s.image, [0, 0, 1, 1] * 2, mode=mode)
    yield Node("Pad", s.channels_last, [0, 1, 1, 0] * 2)
    yield Node("Pad", s.signal, [0, 0, 8] * 2, mode="reflect")
    for axis in (0, 1):
        yield Node("Concat", s.rows, s.others, axis=axis)
        yield Node("Split", s.rows, axis=axis, num_outputs=2, outputs=2)
        yield from (Node("Slice", s.rows, [1], [-1], [axis], [step]) for step in (1, 2))
        yield Node("Slice", s.rows, [-1], [-(2**31)], [axis], [-1])
    yield Node("Concat", s.rows.reshape(-1, 2), s.others.reshape(-1, 2), axis=1)
    yield from (Node("Transpose", x) for x in (s.rows, s.counts, s.mask))
    yield from (Node("Transpose", x, perm=[0, 2, 3, 1]) for x in (s.image, s.photo))
    yield from (Node("Transpose", s.channels_last, perm=perm) for perm in ([0, 3, 1, 2], [0, 2, 1, 3]))
    yield from (Node("Expand", x, [s.tokens, s.width]) for x in (s.rows[0], s.rows[:, :1].copy()))
    yield from (Node("Tile", s.rows, repeats) for repeats in ([2, 1], [1, 2]))
    yield from (Node("DepthToSpace", s.image, blocksize=2, mode=mode) for mode in ("DCR", "CRD"))
    yield Node("SpaceToDepth", s.image, blocksize=2)
    yield Node("CenterCropPad", s.image, [s.side - 4, s.side + 4], axes=[2, 3])
    yield Node("Col2Im", floats(1, 9 * 8, s.side**2), [s.side, s.side], [3, 3], pads=[1] * 4)
    yield Node("Reshape", s.image, [1, -1])
    yield from each("Flatten Squeeze Shape Size", s.image)
    yield Node("Unsqueeze", s.rows, [0])
    yield from each("Trilu EyeLike", s.rows)
    yield Node("Trilu", s.mask)
    yield Node("ConstantOfShape", np.array(s.rows.shape))
    yield Node("Constant", value=numpy_helper.from_array(s.rows))
    yield Node("Range", 0, np.array(s.rows.size), 1)


def indexing(s: Size) -> Nodes:
    for axis, size in enumerate(s.rows.shape):
        yield Node("Gather", s.rows, integers(size, high=size), axis=axis)
        yield Node("Gather", s.rows, 3, axis=axis)
        places = np.argsort(s.others, axis)
        yield Node("GatherElements", s.rows, places, axis=axis)
        yield Node("ScatterElements", s.rows, places, s.others, axis=axis)
        yield Node("Compress", s.rows, floats(size) > 0, axis=axis)
    yield from (Node("ScatterElements", x, places, x, axis=1, reduction="add") for x in (s.rows, s.counts))
    yield Node("Scatter", s.rows, places, s.others, axis=1)
    yield Node("Gather", s.counts.ravel(), places)
    points, lines = np.argwhere(s.mask), random.permutation(s.tokens)[:, None]
    for tuples, updates in ((points, s.others[s.mask]), (lines, s.others)):
        yield Node("GatherND", s.rows, tuples)
        yield Node("ScatterND", s.rows, tuples, updates)
    cache = s.rows.reshape(1, 4, s.tokens, -1)
    yield Node("TensorScatter", cache, cache[:, :, :1].copy(), np.array([5]))
    yield Node("Compress", s.rows, s.mask.ravel())
    yield from (Node("NonZero", x) for x in (s.mask, s.rows * s.mask))
    yield Node("OneHot", integers(s.tokens), s.width, [0.0, 1.0])
    yield Node("ReverseSequence", s.rows.reshape(s.tokens, 4, -1), integers(4, low=1, high=s.tokens))
    yield Node("Unique", s.counts[:32].ravel(), outputs=4)


def products(s: Size) -> Nodes:
    c, width = s.channels, s.width // 4
    x, heads = floats(s.tokens, width), floats(1, 4, s.tokens, 64)
    yield from each("MatMul Gemm", x, weights(width, width))
    yield from (Node("MatMul", x.astype(t), x.T.astype(t, order="C")) for t in (np.float32, np.float64, np.int32))
    yield Node("Einsum", heads, heads, equation="bhid,bhjd->bhij")
    yield Node("Einsum", s.image, floats(1, 8, c), equation="bchw,bqc->bqhw")
    yield Node("Einsum", s.rows, s.others, equation="ij,ij->i")
    yield Node("Einsum", s.rows[:, 0].copy(), s.rows[0], equation="i,j->ij")
    yield Node("Attention", heads, heads, heads, is_causal=1)
    yield Node("LinearAttention", *[x[None] / 8] * 3, q_num_heads=4, kv_num_heads=4, update_rule="linear", outputs=2)
    yield Node("CausalConvWithState", s.signal, weights(c, 1, 4), outputs=2)
    yield Node("RotaryEmbedding", heads, floats(1, s.tokens, 32), floats(1, s.tokens, 32))
    yield Node("Det", floats(s.tokens, 4, 4))
    yield from (Node("Conv", x, weights(x.shape[1], x.shape[1], *[3] * (x.ndim - 2))) for x in (s.signal, s.volume))
    yield from (Node("Conv", s.image, weights(c, c, k, k)) for k in (1, 3))
    yield Node("Conv", s.image, weights(c, 1, 3, 3), group=c)
    yield Node("ConvTranspose", s.image, weights(c, c, 2, 2), strides=[2, 2])
    yield Node("DeformConv", s.image, weights(c, c, 3, 3), floats(1, 18, s.side, s.side), pads=[1] * 4)
    for operator, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        matrix = weights(1, gates * width, width)
        yield Node(operator, x[: s.side, None], matrix, matrix, hidden_size=width)


def quantized(s: Size) -> Nodes:
    zero, scale = np.uint8(64), 0.05
    rows, image = s.counts.astype(np.uint8), integers(*s.image.shape, dtype=np.uint8)
    for given in ((scale, zero), (Weights(abs(s.rows[0]) + 0.01), Weights(rows[0]))):
        yield Node("QuantizeLinear", s.rows, *given)
        yield Node("DequantizeLinear", rows, *given)
    yield Node("DynamicQuantizeLinear", s.rows, outputs=3)
    for x, shape, on_integers, on_levels in (
        (rows, (s.width, 256), "MatMulInteger", "QLinearMatMul"),
        (image, (s.channels, s.channels, 3, 3), "ConvInteger", "QLinearConv"),
    ):
        w = Weights(integers(*shape, low=-50, high=50, dtype=np.int8))
        yield Node(on_integers, x, w, zero)
        yield Node(on_levels, x, scale, zero, w, scale, np.int8(0), 2.0, zero)


def signals(s: Size) -> Nodes:
    yield from (Node("DFT", s.rows[..., None], onesided=onesided) for onesided in (0, 1))
    yield Node("STFT", floats(1, 160 * s.tokens, 1), 160, weights(512), 512)
    yield from each("HannWindow HammingWindow BlackmanWindow", np.array(s.width))
    yield Node("MelWeightMatrix", np.array(s.side), s.width, 16000, 0.0, 8000.0)


def random_numbers(s: Size) -> Nodes:
    yield from each("RandomNormal RandomUniform", shape=s.rows.shape)
    yield from each("RandomNormalLike RandomUniformLike Bernoulli Multinomial", abs(s.rows) / 3)


def control(s: Size) -> Nodes:
    row, items = s.rows[0], tuple(s.rows[:32])
    branch = parser.parse_graph("g () => (float[?, ?] y) { y = Identity(k) }")
    branch.initializer.append(numpy_helper.from_array(s.rows, "k"))
    yield Node("If", np.array(True), then_branch=branch, else_branch=branch)
    trip = "g (int64 i, bool c, float[?] a) => (bool d, float[?] b) { d = Identity(c) b = Neg(a) }"
    yield Node("Loop", np.array(s.tokens), np.True_, row, body=parser.parse_graph(trip))
    step = parser.parse_graph("g (float[?] a, float[?] x) => (float[?] b) { b = Add(a, x) }")
    yield Node("Scan", row, s.rows, body=step, num_scan_inputs=1)
    yield Node("SequenceMap", items, body=parser.parse_graph("g (float[?] a) => (float[?] b) { b = Neg(a) }"))
    yield from each("SequenceConstruct SplitToSequence Optional OptionalHasElement OptionalGetElement", s.rows)
    yield from each("SequenceAt SequenceErase", items, 3)
    yield Node("SequenceInsert", items, row)
    yield Node("SequenceLength", items)
    yield Node("SequenceEmpty")
    yield Node("ConcatFromSequence", items, axis=0)


def text(s: Size) -> Nodes:
    lines = np.array([f"Line {i} of some Text" for i in range(s.width)], object)
    yield Node("StringConcat", lines, lines)
    yield Node("StringSplit", lines, outputs=2)
    yield Node("StringNormalizer", lines, case_change_action="LOWER", locale="C.UTF-8")
    yield Node("RegexFullMatch", lines, pattern=r"\w+ \d*7 .*")
    grams: Sequence[int] = range(100)
    lengths = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0, "ngram_counts": [0]}
    yield from each("TfIdfVectorizer", s.counts, mode="TF", pool_int64s=grams, ngram_indexes=grams, **lengths)


FAMILIES = [elementwise, other_types, reductions, normalizations, pools, sampling, movement, indexing, products]
FAMILIES += [quantized, signals, random_numbers, control, text]
