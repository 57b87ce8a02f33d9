"""--timeout and --memory-limit."""

import numpy as np
import onnx.parser
import pytest

from models import model, node, npy, port

VERBS = ["run", "bench", "profile", "verify", "explain"]


def counting(trips):
    graph = """<ir_version: 8, opset_import: ["": 18]> g (int64 n, float x) => (y) {
        y = Loop(n, "", x) <body = b (i, go, v) => (go, w) { w = Add(v, x) }>
    }"""
    onnx.save(onnx.parser.parse_model(graph), "model.onnx")
    return ["model.onnx", "-i", npy("n.npy", trips, "int64"), "-i", npy("x.npy", 1)]


@pytest.mark.parametrize("verb", VERBS)
def test_a_timeout_ends_an_endless_loop(sprat, verb):
    assert "did not finish by its deadline" in sprat.fails(1, verb, *counting(2**62), "--timeout", 0.02)


@pytest.mark.parametrize("verb", VERBS)
def test_a_memory_limit_refuses_a_large_run(sprat, verb):
    zeros = model([node("ConstantOfShape", ["n"], ["y"])], [port("n", [1], "int64")], ["y"])
    message = sprat.fails(1, verb, zeros, "-i", npy("n.npy", [10**7], "int64"), "--memory-limit", 5)
    assert "needs 40000000 bytes, but the memory limit is 5000000" in message


def test_a_memory_limit_refuses_a_vast_resize_before_its_tables_are_made(sprat):
    inputs = [port("x", [1, 1, 2]), port("n", [3], "int64")]
    stretch = model([node("Resize", ["x", "", "", "n"], ["y"])], inputs, ["y"])
    files = ["-i", npy("x.npy", [[[1, 2]]]), "-i", npy("n.npy", [1, 1, 10**9], "int64")]
    assert "needs 8000000016 bytes, but the memory limit" in sprat.fails(1, "run", stretch, *files, "--memory-limit", 5)


@pytest.mark.parametrize(
    ("shape", "dtype", "formula"),
    [
        ([10**6], "int8", "v, y = TopK(x, one)"),
        ([1, 2, 120_000, 1], "float32", "y = ai.sprat.ConvGradWeight <strides = [1, 2]> (x, x, filters)"),
        ([4000], "int8", "t = Cast <to = 8> (x) y = StringConcat(t, long)"),
    ],
)
def test_an_operators_working_lists_count_against_the_memory_limit(sprat, shape, dtype, formula):
    """The tensors of numbers fit."""
    constants = f'<int64[1] one = {{1}}, int64[4] filters = {{2, 2, 1, 1}}, string long = {{"{"." * 10**6}"}}>'
    header = '<ir_version: 9, opset_import: ["": 20, "ai.sprat": 1]>'
    parsed = onnx.parser.parse_model(f"{header} g () => (y) {constants} {{{formula}}}")
    parsed.graph.input.append(port("x", shape, dtype))
    onnx.save(parsed, "model.onnx")
    flags = "-i", npy("x.npy", np.zeros(shape), dtype), "--memory-limit", 5, "--threads", 1
    assert "the memory limit is 5000000" in sprat.fails(1, "run", "model.onnx", *flags)


def test_a_run_within_its_limits_is_right(sprat):
    sprat("run", *counting(4), "--timeout", 1e30, "--memory-limit", 1, "-o", "out")
    assert np.load("out/0_y.npy") == 5


@pytest.mark.parametrize("flag", ["--timeout=0", "--timeout=nan", "--memory-limit=0", "--memory-limit=1G"])
def test_a_bad_limit_is_bad_usage(sprat, flag):
    assert flag.split("=")[0] in sprat.fails(2, "run", "model.onnx", flag)
