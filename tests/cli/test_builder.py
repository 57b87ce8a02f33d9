"""The builder's examples, and what ONNX's own tools make of the files that it saves."""

import subprocess

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator


@pytest.fixture
def program(sprat):
    """The lines that a program beside the command prints."""

    def run(name, *arguments):
        done = subprocess.run([sprat.path.with_name(name), *arguments], capture_output=True, text=True, timeout=300)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
        return done.stdout.splitlines()

    return run


def test_the_cnn_is_a_standard_model_with_the_same_answer(program):
    features, printed = program("cnn", "cnn.onnx")
    assert features == "features: float32[batch, 16, 8, 8]"
    onnx.checker.check_model("cnn.onnx", full_check=True)
    image = (np.arange(2 * 3 * 32 * 32) % 251 / 250).astype(np.float32).reshape(2, 3, 32, 32)
    [expected] = ReferenceEvaluator("cnn.onnx").run(None, {"image": image})
    np.testing.assert_allclose(np.array(printed.split()[1:], float).reshape(2, 10), expected, rtol=1e-3)


def test_the_detector_finds_both_objects(program):
    assert program("detector") == ["class 1 at 44 36 59 51", "class 0 at 20 12 35 27"]


def test_the_gradient_is_right_and_lowers_the_loss(program):
    difference, before, after = (float(line.split(": ")[1]) for line in program("gradient_step"))
    assert difference < 1e-7
    assert 0 < after < 0.99 * before


def test_the_custom_operator_runs_as_built_and_as_loaded(program):
    assert program("custom_operator", "custom.onnx") == ["built: 50@1 70@3", "loaded: 50@1 70@3"]
    onnx.checker.check_model("custom.onnx", full_check=True)


def test_every_typed_call_saves_a_valid_node(typed_calls):
    assert len(typed_calls) == 7
    for file in typed_calls:
        onnx.checker.check_model(file, full_check=True)
