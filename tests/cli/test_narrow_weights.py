"""Files whose weights stay in 4, 8 or 16 bits, against NumPy in float64."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from models import model, node, npy, port

DEPTH, COLUMNS = 200, 100


@pytest.fixture
def random():
    return np.random.default_rng(0)


def of_type(values, element):
    return values.astype(helper.tensor_dtype_to_np_dtype(element))


def save(nodes, inputs, weights, outputs=("y",)):
    proto = onnx.load(model(nodes, inputs, outputs, weights))
    proto.opset_import[0].version, proto.ir_version = 21, 10
    onnx.save(proto, "model.onnx")


def error(sprat, file, wanted, *flags):
    sprat("run", file, "-i", "x.npy", "-o", "out", *flags)
    return np.abs(np.load(min(Path("out").iterdir())) - wanted).max() / np.abs(wanted).max()


def steps(sprat):
    return json.loads(sprat("profile", "model.onnx", "-i", "x.npy", "--runs=1", "--json"))["steps"]


def precisions(sprat):
    return [step["precision"] for step in steps(sprat)]


def packed(codes, bits):
    """Along the last axis, the first code lowest."""
    count = 8 // bits
    padded = np.pad(codes, [(0, 0), (0, -codes.shape[1] % count)]).reshape(len(codes), -1, count)
    return (padded << np.arange(0, 8, bits)).sum(axis=2).astype("uint8")


def matmul_nbits(random, bits=4, block=32, zero_points="packed", depth=DEPTH, rows=1):
    """Saves the model and its input, and returns the answer."""
    blocks = -(-depth // block)
    codes = random.integers(2**bits, size=(COLUMNS, blocks * block))
    weights = {"b": packed(codes, bits).reshape(COLUMNS, blocks, -1), "bias": random.random(COLUMNS, "float32")}
    weights["scales"] = random.random((COLUMNS, blocks), "float32")
    zeros = np.full((COLUMNS, blocks), 2 ** (bits - 1))
    if zero_points == "packed":
        zeros = random.integers(2**bits, size=zeros.shape)
        weights["zeros"] = packed(zeros, bits)
    elif zero_points == "fractional":
        zeros = weights["zeros"] = random.random(zeros.shape, "float32") * 2**bits
    inputs = ["x", "b", "scales", "zeros" if zero_points else "", "", "bias"]
    sizes = {"K": depth, "N": COLUMNS, "bits": bits, "block_size": block, "accuracy_level": 4}
    product = node("MatMulNBits", inputs, ["sums"], domain="com.microsoft", **sizes)
    save([product, node("Relu", ["sums"], ["y"])], [port("x", ["rows", depth])], weights)
    x = np.load(npy("x.npy", random.standard_normal((rows, depth)))).astype("float64")
    matrix = (codes - zeros.repeat(block, 1)) * weights["scales"].repeat(block, 1)
    return np.maximum(x @ matrix[:, :depth].T + weights["bias"], 0)


@pytest.mark.parametrize("zero_points", [None, "packed", "fractional"])
@pytest.mark.parametrize(
    ("bits", "block", "depth", "rows", "kept"),
    [(4, 32, 200, 1, 4), (4, 256, 512, 40, 4), (4, 16, 201, 3, 8), (8, 64, 200, 1, 8), (2, 32, 200, 20, 8)],
)
def test_matmul_nbits(sprat, random, zero_points, bits, block, depth, rows, kept):
    wanted = matmul_nbits(random, bits, block, zero_points, depth, rows)
    assert error(sprat, "model.onnx", wanted) < 2e-6
    assert precisions(sprat) == [f"f32, {kept}-bit weights"]


def dequantized(random, element, axis, block):
    """The node that gives `w`, its constants, and the matrix."""
    half = 8 if element in (TensorProto.INT4, TensorProto.UINT4) else 128
    low = -half if element in (TensorProto.INT4, TensorProto.INT8) else 0
    codes = random.integers(low, low + 2 * half, (DEPTH, COLUMNS))
    shape = [size if i == axis else 1 for i, size in enumerate(codes.shape)]
    if block:
        shape = [-(-size // block) if i == axis else size for i, size in enumerate(codes.shape)]
    scales, zeros = random.random(shape, "float32"), random.integers(low, low + 2 * half, shape)
    weights = {"codes": of_type(codes, element), "scales": scales, "zeros": of_type(zeros, element)}
    if block:
        scales, zeros = (numbers.repeat(block, axis)[:DEPTH, :COLUMNS] for numbers in (scales, zeros))
    else:
        weights |= {name: weights[name].ravel() for name in ("scales", "zeros")}
    return node("DequantizeLinear", [*weights], ["w"], axis=axis, block_size=block), weights, (codes - zeros) * scales


@pytest.mark.parametrize("element", [TensorProto.INT4, TensorProto.UINT4, TensorProto.INT8, TensorProto.UINT8])
@pytest.mark.parametrize(
    ("axis", "block", "transposed", "stays_narrow"),
    [(0, 24, False, True), (1, 0, False, True), (1, 32, True, True), (0, 0, True, True), (1, 32, False, False)],
)
def test_dequantize_linear(sprat, random, element, axis, block, transposed, stays_narrow):
    dequantize, weights, matrix = dequantized(random, element, axis, block)
    matrix = matrix.T if transposed else matrix
    turn = node("Transpose" if transposed else "Identity", ["w"], ["b"])
    save([dequantize, turn, node("Gemm", ["x", "b"], ["y"])], [port("x", [2, len(matrix)])], weights)
    x = np.load(npy("x.npy", random.standard_normal((2, len(matrix)))))
    assert error(sprat, "model.onnx", x @ matrix) < 2e-6
    assert precisions(sprat)[0].endswith("weights") == stays_narrow


@pytest.mark.parametrize(("axis", "block"), [(1, 32), (0, 0), (1, 0)])
def test_a_gather_dequantizes_only_what_it_picks(sprat, random, axis, block):
    dequantize, weights, matrix = dequantized(random, TensorProto.INT4, axis, block)
    save([dequantize, node("Gather", ["w", "x"], ["y"])], [port("x", ["batch", "length"], "int64")], weights)
    picks = np.load(npy("x.npy", [[3, -1, 0], [7, 7, 150]], "int64"))
    assert error(sprat, "model.onnx", matrix[picks]) < 1e-7
    sprat("optimize", "model.onnx", "-o", "optimized.onnx")
    tables = [numpy_helper.to_array(table) for table in onnx.load("optimized.onnx").graph.initializer]
    assert max(table.size for table in tables if table.dtype == "float32") < matrix.size / 20


@pytest.mark.parametrize(
    ("rounded_to", "rows", "kernel"),
    [
        (TensorProto.BFLOAT16, 1, "f32, bf16 weights"),
        (TensorProto.FLOAT16, 8, "f32, f16 weights"),
        (TensorProto.FLOAT, 1, "f32"),
        (TensorProto.FLOAT16, 64, "f32"),
    ],
)
def test_float32_weights_that_fit_16_bits(sprat, random, rounded_to, rows, kernel):
    sizes = 10.0 ** random.integers(-8, 1, (DEPTH, COLUMNS))  # Some are subnormal in f16.
    matrix = of_type(random.standard_normal(sizes.shape) * sizes, rounded_to).astype("float32")
    save([node("MatMul", ["x", "w"], ["y"])], [port("x", [rows, DEPTH])], {"w": matrix})
    x = np.load(npy("x.npy", random.standard_normal((rows, DEPTH)))).astype("float64")
    assert error(sprat, "model.onnx", x @ matrix) < 2e-6
    assert precisions(sprat) == [kernel]


@pytest.mark.parametrize("odd", [1 + 2.0**-11, 65504.0 * 2, 2.0**-24 * 1.5])
def test_one_weight_that_does_not_fit_keeps_all_in_float32(sprat, random, odd):
    matrix = random.standard_normal((DEPTH, COLUMNS)).astype("float16").astype("float32")
    matrix[-1, -1] = odd
    save([node("MatMul", ["x", "w"], ["y"])], [port("x", [1, DEPTH])], {"w": matrix})
    npy("x.npy", np.ones((1, DEPTH)))
    assert precisions(sprat) == ["f32"]


@pytest.mark.parametrize(("shape", "is_narrow"), [(["batch", 1], True), (["batch", 3, 3], False), ([1, "n"], False)])
def test_f16_weights_stay_narrow_on_few_rows(sprat, random, shape, is_narrow):
    matrix = random.standard_normal((DEPTH, COLUMNS)).astype("float16")
    save([node("MatMul", ["x", "w"], ["y"])], [port("x", [*shape, DEPTH], "float16")], {"w": matrix})
    npy("x.npy", np.ones([size if isinstance(size, int) else 1 for size in [*shape, DEPTH]]), "float16")
    assert any("f16 weights" in precision for precision in precisions(sprat)) == is_narrow


def test_only_the_rows_that_are_read_are_multiplied(sprat, random):
    dequantize, weights, matrix = dequantized(random, TensorProto.INT4, 0, 32)
    nodes = [dequantize, node("MatMul", ["x", "w"], ["all"]), node("Gather", ["all", "last"], ["y"])]
    save(nodes, [port("x", [20, DEPTH])], weights | {"last": np.array([-1])})
    x = np.load(npy("x.npy", random.standard_normal((20, DEPTH))))
    assert error(sprat, "model.onnx", x[-1:] @ matrix) < 2e-6
    assert [step["output"] for step in steps(sprat) if "weights" in step["precision"]] == [f"float32[1, {COLUMNS}]"]


def test_a_decoder_keeps_f16_weights_for_any_number_of_rows(sprat, random):
    matrix = random.standard_normal((DEPTH, DEPTH)).astype("float16")
    nodes = [node("MatMul", ["x", "w"], ["new"]), node("Concat", ["x", "new"], ["y"], axis=0)]
    save(nodes, [port("x", ["rows", DEPTH], "float16")], {"w": matrix})
    x = np.load(npy("x.npy", random.standard_normal((30, DEPTH)), "float16")).astype("float64")
    assert error(sprat, "model.onnx", np.concatenate([x, x @ matrix])) < 1e-3
    assert any("f16 weights" in precision for precision in precisions(sprat))


def test_a_compiled_file_packs_nothing(sprat, random, monkeypatch):
    wanted = matmul_nbits(random, zero_points="fractional")
    sprat("compile", "model.onnx", "-o", "model.sprat")
    assert "packing" not in sprat.start("run", "model.sprat", "-i", "x.npy", "-v").stderr
    assert error(sprat, "model.sprat", wanted) < 2e-6
    monkeypatch.setenv("SPRAT_ISA", "baseline")
    assert error(sprat, "model.sprat", wanted) < 2e-6


@pytest.mark.parametrize("file", ["model.onnx", "model.sprat"])
def test_a_gpu_gets_float32_weights(sprat, simulated_gpu, random, file):
    wanted = matmul_nbits(random)
    sprat("compile", "model.onnx", "-o", "model.sprat")
    assert error(sprat, file, wanted, "--device=cuda") < 2e-6
    profile = json.loads(sprat("profile", file, "-i", "x.npy", "--device=cuda", "--runs=1", "--json"))
    assert {step["device"] for step in profile["steps"]} == {"cuda"}
