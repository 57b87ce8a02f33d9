"""The flags that choose a device, a precision and the ways to run."""

import contextlib
import ctypes
import json

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from models import identity, model, node, npy, port

VERBS = ["run", "bench", "profile"]


@pytest.mark.parametrize("verb", VERBS)
def test_a_missing_module_is_named(sprat, monkeypatch, verb):
    monkeypatch.setenv("SPRAT_CUDA_MODULE", "/nowhere/libsprat_cuda.so")
    assert "/nowhere/libsprat_cuda.so" in sprat.fails(1, verb, identity([1]), "--device", "cuda")


def test_a_missing_driver_is_named(sprat):
    if not (sprat.path.parents[1] / "lib/libsprat_cuda.so").exists():
        pytest.skip("the CUDA module was not built")
    with contextlib.suppress(OSError):
        ctypes.CDLL("libcuda.so.1")
        pytest.skip("this machine has a driver")
    assert "driver" in sprat.fails(1, "run", identity([1]), "--device", "cuda:0")


def test_a_missing_gpu_is_named(sprat, simulated_gpu):
    assert "GPU 7" in sprat.fails(1, "run", identity([1]), "--device", "cuda:7")


@pytest.mark.parametrize(
    ("flag", "known"), [("--disable", ["graphs", "cudnn"]), ("--enable", ["branches", "early-launch"])]
)
def test_an_unknown_name_lists_the_known_ones(sprat, flag, known):
    message = sprat.fails(1, "run", identity([1]), flag, f"{known[0]},fins", flag, known[1])
    assert "'fins'" in message
    assert set(known) <= set(message.rpartition("there are: ")[2].split(", "))


def test_reports_name_the_gpu_and_where_each_step_ran(sprat, simulated_gpu):
    nodes = [node("Softmax", ["x"], ["odds"], name="soft"), node("Neg", ["odds"], ["y"], name="minus")]
    flags = [model(nodes, [port("x", [2, 8])], ["y"]), "--device=cuda", "--disable=softmax"]
    report = json.loads(sprat("profile", *flags, "--json", "--runs=1"))
    places = {name: step["device"] for step in report["steps"] for name in step["nodes"]}
    assert places == {"soft": "cpu", "minus": "cuda"}
    assert report["launches"] == 1

    device = json.loads(sprat("bench", *flags, "--json", "--seconds=0"))["device"]
    assert "cuDNN" in device
    assert sprat("profile", *flags, "--runs=1").splitlines()[-1] == f"Launches: {report['launches']}, on {device}"


def test_bfloat16_goes_through_pb_files_only(sprat, tmp_path):
    values = np.array([1.5, -(2.0**100)], ml_dtypes.bfloat16)
    onnx.save_tensor(numpy_helper.from_array(values), "x.pb")
    file = model([node("Add", ["x", "x"], ["y"])], [port("x", [2], ml_dtypes.bfloat16)], ["y"])
    assert sprat("run", file, "-i", "x.pb", "-o", "out", "--format=pb") == "y  bfloat16[2]  3, -2.5353e+30\n"
    np.testing.assert_array_equal(numpy_helper.to_array(onnx.load_tensor("out/0_y.pb")), values + values)

    assert ".npy has no bfloat16" in sprat.fails(1, "run", file, "-i", "x.pb", "-o", "none")
    assert list((tmp_path / "none").iterdir()) == []
    assert ".npy has no bfloat16" in sprat.fails(1, "run", file, "-i", npy("x.npy", values, ml_dtypes.bfloat16))
    assert json.loads(sprat("bench", file, "--json", "--seconds=0"))["runs"] == 1
