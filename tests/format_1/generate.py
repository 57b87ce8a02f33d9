"""Made the files of this folder: a model with much of what format 1 can hold, and its answers from ONNX's reference.

They stand for what users have on disk, so they are never made again. A new format gets a folder of its own.

usage: generate.py SPRAT FOLDER
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx.parser
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

# Each value whose name starts with "y_" is an output.
MODEL = """
<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3, "ai.sprat": 1], producer_name: "format 1">
g (float[n, 4, 4, 4] x, int64 at, bool flag, string[m] words, float[2] shift = {0.5, -0.0}) => ()
<float half = {0.5}, float step = {0.03}, uint8 middle = {128}, float[4] twice = {1, 1, 2, 2}, int64 zero = {0},
 int64 one = {1}, int64 three = {3}, int64[1] first = {0}, int64[1] second = {1}, int64[1] two = {2},
 int64[2] pixels = {2, 3}, int64[3] as_rows = {0, 4, 16}, int64[6] pads = {0, 0, 1, 0, 0, 0},
 int64[2] wider = {3, 2}, int64[1, 2] place = {0, 1}, float[1, 4] box = {0, 0, 2, 3},
 string[1] endings = {"s"}, bool yes = {1}>
{
    c = Conv<pads = [1, 1, 1, 1]>(x, w_conv, w_bias)
    r = Relu(c)
    p = MaxPool<kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_UPPER">(r)
    big = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(p, "", twice)
    joined = Concat<axis = 1>(big, r)
    y_mean = ReduceMean<keepdims = 0>(joined, pixels)
    y_transposed = ConvTranspose<strides = [2, 1], output_padding = [1, 0]>(p, w_transposed)
    offsets = Slice(x, first, two, second)
    y_deformed = DeformConv(x, w_deformed, offsets)
    y_local = ai.sprat.LocalConv(x, w_local)
    pooled, y_indices = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
    y_region = RoiAlign<sampling_ratio = 2>(x, box, first)
    grid = Transpose<perm = [0, 2, 3, 1]>(offsets)
    y_sampled = GridSample<padding_mode = "border">(x, grid)

    rows = Reshape(x, as_rows)
    normal = LayerNormalization(rows, w_gain)
    keys = Transpose<perm = [0, 2, 1]>(normal)
    scores = MatMul(rows, keys)
    shares = Softmax(scores)
    attended = MatMul(shares, rows)
    projected = MatMul(attended, w_matrix)
    y_gelu = Gelu(projected)
    y_states = LSTM<hidden_size = 2, direction = "reverse">(rows, w_input, w_recurrent)

    flat = Flatten(pooled)
    small = Slice(flat, first, two, second)
    y_softmax = Softmax(small)
    y_shifted = Add(small, shift)
    y_half = Cast<to = 10>(small)
    y_padded = Pad<mode = "edge">(y_gelu, pads)
    y_tiled = Tile(small, pixels)
    raised = Unsqueeze(small, second)
    y_expanded = Expand(raised, wider)
    y_picked = Gather<axis = 1>(flat, at)
    y_squeezed = Squeeze(raised, second)
    top, y_top = TopK(flat, two)
    y_elements = GatherElements<axis = 1>(flat, y_top)
    y_scattered = ScatterElements<axis = 1, reduction = "add">(flat, y_top, small)
    y_placed = GatherND(flat, place)
    y_argmax = ArgMax<axis = 1>(flat)
    y_sums = CumSum(small, one)
    y_diagonal = Einsum<equation = "ncii->nci">(pooled)
    y_det = Det(pooled)
    y_spectrum = DFT(raised, "", zero)

    codes = QuantizeLinear(flat, step, middle)
    y_levels = DequantizeLinear(codes, step, middle)
    y_integers = MatMulInteger(codes, w_bytes, middle)

    positive = Greater(small, half)
    found = NonZero(positive)
    found_shape = Shape(found)
    y_sizes = Mul(found_shape, three)
    batch = Size(y_picked)
    y_range = Range(zero, batch, one)
    y_unique = Unique(y_top)
    y_dropped, y_mask = Dropout<seed = 1>(small, half, flag)

    y_words = StringConcat(words, endings)
    y_labels = ai.onnx.ml.LabelEncoder<keys_strings = ["cat"], values_int64s = [7]>(words)
    y_trees = ai.onnx.ml.TreeEnsembleRegressor<
        n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [1, 0, 0],
        nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [0.5, 0.0, 0.0], nodes_truenodeids = [1, 0, 0],
        nodes_falsenodeids = [2, 0, 0], target_treeids = [0, 0], target_nodeids = [1, 2], target_ids = [0, 0],
        target_weights = [-1.0, 2.0]>(small)

    y_branch = If(flag) <
        then_branch = t () => (a) { a = LeakyRelu<alpha = 0.25>(small) },
        else_branch = e () => (b) { b = Transpose<perm = [1, 0]>(small) }>
    none = SequenceEmpty()
    y_last, all, y_trips = Loop(three, yes, small, none) <body = l (i, go, v, s) => (go, next, longer, each) {
        count = Cast<to = 1>(i)
        each = Mul(shift, count)
        next = Add(v, small)
        longer = SequenceInsert(s, next)
    }>
    y_total, y_scanned = Scan<num_scan_inputs = 3, body = s (sum, u, v, unread) => (more, product) {
        product = Mul(u, v)
        more = Add(sum, product)
    }>(shift, small, top, y_labels)
    mapped = SequenceMap<body = m (item) => (negated) { negated = Neg(item) }>(all)
    item = SequenceAt(mapped, at)
    y_deferred = Tanh(item)
}
"""

WEIGHTS = {
    "w_conv": (4, 4, 3, 3),
    "w_bias": (4,),
    "w_transposed": (4, 1, 2, 2),
    "w_deformed": (1, 4, 1, 1),
    "w_local": (1, 1, 1, 4, 1, 1, 2),
    "w_gain": (16,),
    "w_matrix": (16, 3),
    "w_input": (1, 8, 16),
    "w_recurrent": (1, 8, 2),
}


class LocalConv(OpRun):
    """Of one group, one tile and one tap."""

    op_domain = "ai.sprat"

    def _run(self, x, w):
        return (np.einsum("nchw,cm->nmhw", x, w.reshape(w.shape[3], -1)),)


def main(command, folder):
    random = np.random.default_rng(1)
    model = onnx.parser.parse_model(MODEL)
    weights = {name: random.uniform(-1, 1, shape).astype("float32") for name, shape in WEIGHTS.items()}
    weights["w_bytes"] = random.integers(0, 256, (16, 2), "uint8")
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    names = [name for node in model.graph.node for name in node.output if name.startswith("y_")]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)

    inputs = {
        "x": random.uniform(-1, 1, (2, 4, 4, 4)).astype("float32"),
        "at": np.array(1),
        "flag": np.array(False),
        "words": np.array(["cat", "dog"]),
    }
    results = ReferenceEvaluator(model, new_ops=[LocalConv]).run(None, inputs)
    answers = [result.astype(str) if result.dtype == object else result for result in results]
    np.savez_compressed(folder / "inputs.npz", **inputs)
    np.savez_compressed(folder / "answers.npz", **dict(zip(names, answers, strict=True)))
    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(model, source := Path(scratch, "model.onnx"))
        options = ["--disable=quantization"]  # So that Quantize and Dequantize stay.
        subprocess.run([command, "compile", source, "-o", folder / "model.sprat", *options], check=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
