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
    assert "needs 16000000000 bytes, but the memory limit" in sprat.fails(
        1, "run", stretch, *files, "--memory-limit", 5
    )


def test_a_run_within_its_limits_is_right(sprat):
    sprat("run", *counting(4), "--timeout", 1e30, "--memory-limit", 1, "-o", "out")
    assert np.load("out/0_y.npy") == 5


@pytest.mark.parametrize("flag", ["--timeout=0", "--timeout=nan", "--memory-limit=0", "--memory-limit=1G"])
def test_a_bad_limit_is_bad_usage(sprat, flag):
    assert flag.split("=")[0] in sprat.fails(2, "run", "model.onnx", flag)
