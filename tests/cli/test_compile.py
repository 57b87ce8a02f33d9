"""`sprat compile`, and the other verbs on the files that it writes."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from models import model, node, npy, port

RANDOM = np.random.default_rng(0)


def weights(*shape):
    return (RANDOM.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype("float32")


def branch(name):
    constant = numpy_helper.from_array(weights(192, 16), f"{name}_weights")
    product = node("MatMul", ["rows", constant.name], [name])
    return helper.make_graph([product], name, [], [port(name, None)], [constant])


@pytest.fixture
def network(sprat):
    """With every kind of packing: panels, pairs, Winograd's, depthwise, rearranged weights, and those of branches."""
    nodes = [
        node("Conv", ["x", "wide", "bias"], ["mixed"], pads=[1] * 4),
        node("Conv", ["mixed", "depthwise"], ["spread"], group=64, strides=[2, 2]),
        node("ConvTranspose", ["spread", "phases"], ["larger"], strides=[2, 2]),
        node("ConvTranspose", ["larger", "flipped"], ["wider"]),
        node("ConvTranspose", ["wider", "patches"], ["largest"], strides=[2, 2]),
        node("Transpose", ["largest"], ["pixels"], perm=[0, 2, 3, 1]),
        node("MatMul", ["pixels", "narrow"], ["middle"]),
        node("MatMul", ["middle", "paired"], ["rows"]),
        node("If", ["which"], ["y"], then_branch=branch("left"), else_branch=branch("right")),
    ]
    shapes = {
        "wide": (64, 64, 3, 3),
        "bias": (64,),
        "depthwise": (64, 1, 3, 3),
        "phases": (64, 16, 3, 3),
        "flipped": (16, 16, 2, 2),
        "patches": (16, 8, 2, 2),
        "narrow": (8, 64),
        "paired": (64, 192),
    }
    npy("x.npy", RANDOM.standard_normal((2, 64, 24, 24)))
    npy("which.npy", False, "bool")
    inputs = [port("x", ["batch", 64, 24, 24]), port("which", [], "bool")]
    return model(nodes, inputs, ["y"], {name: weights(*shape) for name, shape in shapes.items()}, {"colour": "silver"})


INPUTS = ["-i", "x.npy", "-i", "which.npy"]


def answer(sprat, file, *flags):
    sprat("run", file, *INPUTS, "-o", "out", *flags)
    return np.load("out/0_y.npy")


def logged(sprat, opening, *arguments):
    done = sprat.start(*arguments, "-v")
    assert done.returncode == 0, done.stderr
    return [line for line in done.stderr.splitlines() if f" {opening} " in f" {line}"]


def packed_afresh(sprat, file, *flags):
    return logged(sprat, "packing", "run", file, *INPUTS, *flags)


@pytest.mark.parametrize("flags", ["", "--no-optimize", "--plain-arithmetic", "--layout nchw4", "--disable fusion"])
def test_a_compiled_model_remembers_its_options_and_gives_the_same_bits(sprat, network, flags):
    assert sprat("compile", network, "-o", "model.sprat", *flags.split()).startswith("Wrote model.sprat")
    assert answer(sprat, "model.sprat").tobytes() == answer(sprat, network, *flags.split()).tobytes()
    assert packed_afresh(sprat, "model.sprat") == []


@pytest.mark.parametrize("flags", ["--plain-arithmetic", "--layout nc1hwc0", "--disable saved-packings"])
def test_other_options_pack_afresh(sprat, network, flags):
    sprat("compile", network, "-o", "model.sprat")
    flags = flags.split()
    assert answer(sprat, "model.sprat", *flags).tobytes() == answer(sprat, network, *flags).tobytes()


def test_another_instruction_set_packs_afresh(sprat, network, monkeypatch):
    sprat("compile", network, "-o", "model.sprat")
    if "baseline" in sprat("inspect", "model.sprat"):
        pytest.skip("this machine has only one")
    monkeypatch.setenv("SPRAT_ISA", "baseline")
    assert "this machine packs afresh" in sprat("inspect", "model.sprat")
    assert answer(sprat, "model.sprat").tobytes() == answer(sprat, network).tobytes()
    assert len(packed_afresh(sprat, "model.sprat")) > 8
    sprat("compile", "model.sprat", "-o", "again.sprat")
    assert packed_afresh(sprat, "again.sprat") == []
    assert answer(sprat, "again.sprat").tobytes() == answer(sprat, network).tobytes()


def test_a_file_for_either_device_runs_on_both(sprat, simulated_gpu):
    products = [node("MatMul", ["x", name], [f"x{name}"]) for name in "qk"]
    nodes = [*products, node("Concat", ["xq", "xk"], ["y"], axis=1)]
    file = model(nodes, [port("x", ["n", 32])], ["y"], {name: weights(32, 16) for name in "qk"})
    x = npy("x.npy", weights(3, 32))
    sprat("run", file, "-i", x, "-o", "wanted")
    for made_for in ("cpu", "cuda"):
        sprat("compile", file, "-o", "model.sprat", "--device", made_for)
        assert f"for {made_for}" in sprat("inspect", "model.sprat")
        for device in ("cpu", "cuda"):
            sprat("run", "model.sprat", "-i", x, "-o", "got", "--device", device)
            np.testing.assert_allclose(np.load("got/0_y.npy"), np.load("wanted/0_y.npy"), atol=1e-5)
    tuning = ["-i", x, "--device", "cuda", "--tune"]
    assert logged(sprat, "tuning:", "compile", file, "-o", "model.sprat", *tuning) != []
    assert logged(sprat, "tuning:", "run", "model.sprat", *tuning) == []


def test_picks_are_saved_for_their_sizes(sprat, network):
    sprat("compile", network, "-o", "model.sprat", "--tune", *INPUTS)
    assert "sets of sizes" in sprat("inspect", "model.sprat")
    assert logged(sprat, "tuning:", "run", "model.sprat", "--tune", *INPUTS) == []
    assert answer(sprat, "model.sprat").tobytes() == answer(sprat, "model.sprat", "--tune").tobytes()
    assert logged(sprat, "tuning:", "explain", "model.sprat", "--tune", "--dim", "batch=1") != []


def test_the_same_model_gives_the_same_file(sprat, network):
    sprat("compile", network, "-o", "first", "--threads", "1")
    sprat("compile", network, "-o", "second", "--threads", "3")
    assert Path("first").read_bytes() == Path("second").read_bytes()


def test_every_verb_takes_a_compiled_file(sprat, network):
    sprat("compile", network, "-o", "compiled.onnx", "--tap", "mixed")
    report = sprat("inspect", "compiled.onnx")
    assert all(words in report for words in ("Format", "packings", "float32[batch, 64, 24, 24]", "silver", "mixed"))
    assert "Median" in sprat("bench", "compiled.onnx", "--seconds", "0")
    assert "Conv" in sprat("profile", "compiled.onnx", "--runs", "1")
    assert "cpu-depthwise" in sprat("explain", "compiled.onnx", "--tap", "mixed")
    assert "checksums" in sprat("verify", "compiled.onnx")
    sprat("optimize", "compiled.onnx", "-o", "optimized.onnx")
    assert "ConvTranspose" in sprat("inspect", "optimized.onnx")


def test_verify_finds_damaged_weights_and_wrong_answers(sprat, network):
    sprat("compile", network, "-o", "model.sprat")
    npy("wrong.npy", answer(sprat, network) + 1)
    assert "differs" in sprat.fails(1, "verify", "model.sprat", *INPUTS, "--expect", "wrong.npy")
    damaged = bytearray(Path("model.sprat").read_bytes())
    damaged[len(damaged) // 2] ^= 1
    Path("model.sprat").write_bytes(damaged)
    assert "weights have the wrong checksum" in sprat.fails(1, "verify", "model.sprat")
    assert "weights have the wrong checksum" in sprat.fails(1, "run", "model.sprat", *INPUTS, "--copy-file")


def test_no_input_is_overwritten(sprat, network):
    onnx.save(onnx.load(network), network, save_as_external_data=True, location="weights")
    for file in (network, "weights"):
        original = Path(file).read_bytes()
        assert "read from" in sprat.fails(1, "compile", network, "-o", f"./{file}")
        assert Path(file).read_bytes() == original


def test_a_pipe_is_not_replaced(sprat, network):
    os.mkfifo("pipe")
    assert "pipe: this is a pipe or a device" in sprat.fails(1, "compile", network, "-o", "pipe")
    assert Path("pipe").is_fifo()


def test_what_cannot_be_done_is_refused(sprat, network):
    assert "cannot create" in sprat.fails(1, "compile", network, "-o", "no/folder")
    sprat("compile", network, "-o", "model.sprat")
    assert "cannot be undone" in sprat.fails(1, "run", "model.sprat", *INPUTS, "--disable", "fusion")
    assert "tap 'mixed' when compiling" in sprat.fails(1, "run", "model.sprat", *INPUTS, "--tap", "mixed")


def test_a_trial_run_may_fail_unless_it_was_asked_for(sprat):
    pairs = {"shape": np.array([-1, 7919])}
    file = model([node("Reshape", ["x", "shape"], ["y"])], [port("x", ["n"])], ["y"], pairs)
    assert "trial run failed" in sprat("compile", file, "-o", "model.sprat")
    assert "float32[1, 7919]" in sprat("run", "model.sprat", "-i", npy("x.npy", np.zeros(7919)))
    assert "Reshape" in sprat.fails(1, "compile", file, "-o", "other.sprat", "--dim", "n=5")
    assert not Path("other.sprat").exists()
