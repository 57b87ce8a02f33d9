"""ONNX's backend interface."""

import numpy as np
import onnx
from numpy.testing import assert_array_equal

import sprat.backend
from small_models import onnx_text


def test_a_list_feeds_the_inputs_that_are_no_weights():
    model = onnx.load_from_string(onnx_text("(float[1] k, float[1] x) => (y) <float[1] k = {3}> { y = Mul(k, x) }"))
    prepared, x = sprat.backend.prepare(model, threads=3, rtol=0.1), np.float32([2])
    assert prepared.model.threads == 3
    assert prepared.run([x])[0] == prepared.run(x)["y"] == prepared.run({"x": x}).y == 6
    assert sprat.backend.run_model(model, [x, x]).y == 4


def test_a_lone_node_runs():
    node = onnx.helper.make_node("Clip", ["x", "", "most"], ["y"])
    assert_array_equal(sprat.backend.run_node(node, [np.float32([1, 5]), np.float32(2)]).y, [1, 2])


def test_a_missing_gpu_is_not_supported(monkeypatch):
    monkeypatch.setenv("SPRAT_CUDA_MODULE", "/nonexistent.so")
    assert sprat.backend.supports_device("CPU")
    assert not sprat.backend.supports_device("CUDA:99")
