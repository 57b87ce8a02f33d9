"""Running files whose activations are 8-bit."""

import json

import numpy as np
import pytest

from quantizing import Quantized, output_of, perceptron, residual_network

FILES = [(residual_network, "static"), (perceptron, "static"), (perceptron, "dynamic")]


def steps(sprat, model, *flags):
    return json.loads(sprat("profile", model, "-i", "all.npy", "--runs=1", "--json", *flags))["steps"]


@pytest.fixture(params=FILES, ids=lambda file: f"{file[0].__name__}-{file[1]}")
def wanted(sprat, request):
    """Writes out.onnx and out.sprat, and gives the output of the file's own arithmetic in float32."""
    network, mode = request.param
    network()
    Quantized(sprat, "--mode", mode)
    sprat("compile", "out.onnx", "-o", "out.sprat")
    sprat("run", "out.onnx", "-i", "all.npy", "-o", "plain", "--no-optimize")
    return np.load("plain/0_y.npy")


def error(got, wanted):
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def test_all_products_are_of_bytes(sprat, wanted):
    assert error(output_of(sprat, "out.onnx", "all.npy"), wanted) < 1e-3
    assert {step["precision"] for step in steps(sprat, "out.onnx") if step["gflops"]} == {"int8"}


@pytest.mark.parametrize("isa", ["baseline", "avx2"])
@pytest.mark.usefixtures("wanted")
def test_a_compiled_file_runs_alike_on_a_lesser_processor(sprat, monkeypatch, isa):
    best = output_of(sprat, "out.onnx", "all.npy")
    monkeypatch.setenv("SPRAT_ISA", isa)
    assert error(output_of(sprat, "out.sprat", "all.npy"), best) < 1e-6


@pytest.mark.parametrize("file", ["out.onnx", "out.sprat"])
@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-3), ("f16", 1e-2)])
def test_a_gpu_runs_all_of_it(sprat, simulated_gpu, wanted, file, precision, tolerance):
    flags = ["--device=cuda", f"--precision={precision}"]
    sprat("run", file, "-i", "all.npy", "-o", "gpu", *flags)
    assert error(np.load("gpu/0_y.npy"), wanted) < tolerance
    assert {step["device"] for step in steps(sprat, file, *flags)} == {"cuda"}
