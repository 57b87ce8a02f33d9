"""`--precision` on the CPU."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from models import identity, model, node, npy, port

needs_bf16 = pytest.mark.skipif(
    "avx512_bf16" not in Path("/proc/cpuinfo").read_text() or os.environ.get("SPRAT_ISA", "avx512") != "avx512",
    reason="this processor has no AVX512-BF16",
)


@pytest.fixture
def product(sprat):
    """Writes a model and its input, and gives the answer."""
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(24, 96)), random.normal(size=(96, 80)).astype("float32")
    model([node("MatMul", ["x", "w"], ["y"])], [port("x", x.shape)], ["y"], {"w": weights})
    npy("x.npy", x)
    return x @ weights


def output(sprat, file, *flags):
    sprat("run", file, "-i", "x.npy", "-o", "out", *flags)
    return np.load("out/0_y.npy")


def precisions(sprat, *flags):
    steps = json.loads(sprat("profile", "model.onnx", "--runs=1", "--json", *flags))["steps"]
    return {step["precision"] for step in steps}


@needs_bf16
def test_bf16_is_used_only_when_asked_for(sprat, product):
    def error(*flags):
        return np.abs(output(sprat, "model.onnx", *flags) - product).max() / np.abs(product).max()

    assert error() < 1e-5 < error("--precision=bf16") < 1e-2
    assert precisions(sprat) == {"f32"}
    assert precisions(sprat, "--precision=bf16") == {"bf16"}
    assert precisions(sprat, "--precision=bf16", "--disable=cpu-amx") == {"bf16"}
    assert precisions(sprat, "--precision=bf16", "--plain-arithmetic") == {"f32"}


@needs_bf16
@pytest.mark.parametrize("compiled_in", ["f32", "bf16"])
@pytest.mark.parametrize("run_in", ["f32", "bf16"])
def test_a_compiled_file_runs_in_either_precision(sprat, product, compiled_in, run_in):
    sprat("compile", "model.onnx", "-o", "model.sprat", "--precision", compiled_in)
    flag = f"--precision={run_in}"
    np.testing.assert_array_equal(output(sprat, "model.sprat", flag), output(sprat, "model.onnx", flag))
    log = sprat.start("run", "model.sprat", "-i", "x.npy", flag, "--verbose").stderr
    assert ("packing" in log) == (compiled_in != run_in)


def test_a_cpu_without_bf16_says_so_and_runs_in_f32(sprat, product, monkeypatch):
    monkeypatch.setenv("SPRAT_ISA", "baseline")
    done = sprat.start("run", "model.onnx", "-i", "x.npy", "-o", "asked", "--precision=bf16")
    [warning] = done.stderr.splitlines()
    assert done.returncode == 0
    assert "runs in float32: bfloat16 needs AVX512-BF16" in warning
    np.testing.assert_array_equal(np.load("asked/0_y.npy"), output(sprat, "model.onnx"))


def test_the_cpu_refuses_f16(sprat):
    assert "float16 needs a GPU" in sprat.fails(1, "run", identity([1]), "--precision", "f16")
