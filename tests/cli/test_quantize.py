"""`sprat quantize`: its modes, flags, data and report."""

import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from models import identity, model, node, npy, port
from quantizing import IMAGE, MODES, ROWS, Quantized, conv, noise, output_of, perceptron, residual_network, save

QUANTIZE = ["quantize", "model.onnx", "-o", "out.onnx"]


def test_images_pass_as_bytes_and_the_output_stays_float(sprat):
    residual_network()
    result = Quantized(sprat)
    assert 0.001 < result.error < 0.03
    assert result.reported_error == pytest.approx(result.error, rel=0.01)
    assert "Quantized 3 of 3 layers" in result.report
    scales = result.scales()
    assert scales.keys() == {"x", "b", "c", "d", "f", "g"}
    assert scales["b"] == scales["c"] == scales["f"] == scales["g"]
    assert [np.abs(each).max(axis=(1, 2, 3)).min() for each in result.weights()] == [127] * 3
    assert not {"w1", "b1", "w2", "w3"} & result.constants.keys()


def test_lean_rounds_no_product_before_its_sum(sprat):
    residual_network()
    result = Quantized(sprat, "--lean")
    assert result.scales().keys() == {"x", "b", "c", "f", "g"}
    assert result.error < 0.03


@pytest.mark.parametrize(
    ("mode", "operator"), [("static", "QuantizeLinear"), ("dynamic", "MatMulInteger"), ("int4", "MatMulNBits")]
)
def test_each_mode_quantizes_matmul_and_gemm(sprat, mode, operator):
    perceptron()
    result = Quantized(sprat, "--mode", mode)
    assert result.operators[operator] == 2
    assert 0.001 < result.error < MODES[mode]
    sprat("compile", "out.onnx", "-o", "out.sprat")
    np.testing.assert_array_equal(output_of(sprat, "out.sprat", "all.npy"), output_of(sprat, "out.onnx", "all.npy"))


@pytest.mark.parametrize("mode", MODES)
def test_a_matmul_of_sequences_keeps_its_shape_and_bias(sprat, mode):
    nodes = [node("MatMul", ["x", "w"], ["a"]), node("Add", ["a", "b"], ["y"])]
    save(nodes, {"w": noise(40, 8), "b": noise(8) * 10}, (2, *ROWS), 3)
    assert Quantized(sprat, "--mode", mode).error < MODES[mode]


@pytest.mark.parametrize("mode", ["dynamic", "int4"])
def test_two_modes_need_no_data(sprat, mode):
    perceptron()
    assert "not measured without --data" in sprat(*QUANTIZE, "--mode", mode)
    without = Path("out.onnx").read_bytes()
    sprat(*QUANTIZE, "--mode", mode, "--data", "data")
    assert Path("out.onnx").read_bytes() == without


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_seven_bit_weights(sprat, mode):
    perceptron()
    result = Quantized(sprat, "--mode", mode, "--seven-bit")
    assert [np.abs(each).max() for each in result.weights()] == [63, 63]
    assert result.error < 0.04


def test_smaller_blocks_are_closer(sprat):
    perceptron()
    small, large = (Quantized(sprat, "--mode", "int4", "--block-size", size).error for size in (16, 128))
    assert small < large < 0.2


def test_range_methods_treat_an_outlier_differently(sprat):
    save([node("MatMul", ["x", "w"], ["y"])], {"w": noise(40, 4)}, ROWS, 2)
    values = np.random.default_rng(0).uniform(0, 1, (50_000, 40)).astype("float32")
    values[0, 0] = 3.9
    np.save("values.npy", values)
    for file in Path("data").iterdir():
        file.unlink()
    Path("values.npy").rename("data/values.npy")

    def top(*flags):
        return Quantized(sprat, "--range", *flags).scales()["x"] * 255

    assert top("minmax") == top("percentile", "--percentile", 100) == pytest.approx(3.9)
    assert top("percentile") == pytest.approx(1, rel=0.03)
    assert top("percentile", "--percentile", 75) == pytest.approx(0.75, rel=0.03)
    # The squared error is (3.9 - top)^2 + count * (top / 255)^2 / 12.
    assert top("mse") == pytest.approx(3.9 / (1 + values.size / 255**2 / 12), rel=0.05)


def test_the_bias_takes_back_the_mean_error_of_rounded_weights(sprat):
    weights = np.full((8, 2, 3, 3), 0.4 / 127, "float32") * np.arange(1, 9, dtype="float32").reshape(8, 1, 1, 1)
    weights[:, 0, 0, 0] = np.arange(1, 9)  # All the others are rounded to zero.
    save([conv("x", "w", "y", group=2)], {"w": weights}, IMAGE, 4)
    for file in Path("data").iterdir():
        np.save(file, np.load(file) + np.float32([1, 2, 3, 4]).reshape(4, 1, 1))
    assert np.abs(Quantized(sprat).difference.mean(axis=(0, 2, 3))).max() < 0.05  # Else up to 1.5.


def test_a_huge_channel_is_damped(sprat):
    gains = np.float32([100] + [1] * 39)
    nodes = [
        node("Mul", ["x", "gains"], ["a"]),
        node("MatMul", ["a", "w"], ["b"]),
        node("Gemm", ["a", "w", "b"], ["y"]),
    ]
    save(nodes, {"gains": gains, "w": noise(40, 8) / gains[:, None]}, ROWS, 2)
    result = Quantized(sprat)
    assert result.scales().keys() == {"a_damped"}
    assert result.error < 0.05  # Else 0.25.


def fragile_chain():
    """The input of 'to_c' has one channel that dwarfs the others, and that nothing reads."""
    nodes = [node("MatMul", [x, f"w{y}"], [y], name=f"to_{y}") for x, y in ["xa", "ab", "bc", "cy"]]
    weights = {f"w{y}": noise(40, 40, seed=ord(y)) for y in "abcy"}
    weights["wb"][:, 0] *= 10_000
    weights["wc"][0] = 0
    save(nodes, weights, ROWS, 2)


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_a_bound_keeps_the_most_sensitive_layer_in_float(sprat, mode):
    fragile_chain()
    assert Quantized(sprat, "--mode", mode).error > 0.3
    result = Quantized(sprat, "--mode", mode, "--max-error", 0.05)
    assert result.error <= 0.05
    assert re.search(r"Quantized 3 of 4 layers. These stay in float:\n  to_c +MatMul +[\d.]+ alone\n", result.report)
    assert "Quantized 4 of 4" in Quantized(sprat, "--mode", mode, "--max-error", 5).report


def test_a_bound_that_cannot_hold_writes_nothing(sprat):
    fragile_chain()
    assert "no layer can be quantized within" in sprat.fails(1, *QUANTIZE, "--data", "data", "--max-error", 1e-6)
    assert not Path("out.onnx").exists()


def test_layers_can_be_kept_by_name(sprat):
    fragile_chain()
    result = Quantized(sprat, "--keep", "to_c")
    assert result.error < 0.05
    assert re.search(r"to_c +MatMul +as asked", result.report)
    assert "no layer 'c' to keep" in sprat.fails(1, *QUANTIZE, "--data", "data", "--keep", "c")


def test_images_are_prepared_as_for_run(sprat):
    model([conv("x", "w", "y")], [port("x", [1, 3, "h", "w"])], ["y"], {"w": noise(4, 3, 1, 1)})
    Path("photos").mkdir()
    for shade in (0, 50, 100, 150):
        Image.new("RGB", (9, 7), (shade,) * 3).save(f"photos/{shade}.png")
    flags = ["--data", "photos", "--size", 4, "--white", 255, "--std", 2, "--range", "minmax", "--samples", 2]
    assert "on 2 samples" in sprat(*QUANTIZE, *flags)
    sprat("run", "out.onnx", "-i", npy("x.npy", np.full((1, 3, 1, 1), 1000)), "--tap", "x_rounded", "-o", "out")
    np.testing.assert_allclose(np.load("out/1_x_rounded.npy"), 100 / 2, rtol=1e-5)


def test_several_inputs_come_from_folders_and_shared_files(sprat):
    nodes = [node("Add", ["x", "more"], ["a"]), node("MatMul", ["a", "w"], ["y"])]
    save(nodes, {"w": noise(40, 4)}, ROWS, 2, more_inputs=[port("more", [40])])
    assert "on 8 samples" in sprat(*QUANTIZE, "--data", "x=data", "--data", "more=" + npy("more.npy", noise(40)))
    assert "no file is named after an input" in sprat.fails(1, *QUANTIZE, "--data", "data")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.zeros((5, 3)), "bad.npy: .*'x'"),
        (np.full(ROWS, np.nan), "bad.npy: the tensor 'x' holds NaN or infinity"),
        (np.full(ROWS, 3e38), "bad.npy: the tensor 'c' holds NaN or infinity"),
        (None, "bad.npy: the file is empty"),
    ],
)
def test_a_bad_sample_is_named_and_the_old_output_stays(sprat, values, message):
    perceptron()
    Path("data/bad.npy").touch() if values is None else npy("data/bad.npy", values)
    Path("out.onnx").write_text("old")
    assert re.search(message, sprat.fails(1, *QUANTIZE, "--data", "data"))
    assert Path("out.onnx").read_text() == "old"


def test_refusals(sprat):
    perceptron()
    Path("empty").mkdir()
    assert "empty: no .npy, .pb, JPEG or PNG files" in sprat.fails(1, *QUANTIZE, "--data", "empty")
    assert "missing" in sprat.fails(1, *QUANTIZE, "--data", "missing")
    dynamic = ["quantize", "--mode", "dynamic"]
    assert "which the model is read from" in sprat.fails(1, *dynamic, "model.onnx", "-o", "./model.onnx")
    assert "there is no folder nowhere" in sprat.fails(1, *dynamic, "model.onnx", "-o", "nowhere/out.onnx")
    sprat("compile", "model.onnx", "-o", "model.sprat")
    assert "a compiled model cannot be quantized" in sprat.fails(1, *dynamic, "model.sprat", "-o", "out.onnx")
    for mode in MODES:
        sprat(*QUANTIZE, "--data", "data", "--mode", mode)
        assert "already quantized" in sprat.fails(1, *dynamic, "out.onnx", "-o", "again.onnx")
    assert "nothing to quantize" in sprat.fails(1, *dynamic, identity([1]), "-o", "again.onnx")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "give --data to calibrate on"),
        ("--mode int4 --max-error 0.1", "--max-error needs --data"),
        ("--mode int4 --seven-bit", "--seven-bit needs --mode static or dynamic"),
        ("--mode dynamic --range mse", "--range needs --mode static"),
        ("--data d --range mse --percentile 99", "--percentile needs --range percentile"),
        ("--data d --block-size 32", "--block-size needs --mode int4"),
        ("--mode int4 --block-size 24", "--block-size"),
    ],
)
def test_a_flag_that_would_be_ignored_is_refused(sprat, flags, message):
    assert message in sprat.fails(2, *QUANTIZE, *flags.split())


def test_a_terminal_shows_each_stage(sprat):
    perceptron()
    screen, terminal = pty.openpty()
    arguments = [sprat.path, *QUANTIZE, "--data", "data"]
    subprocess.run(arguments, stdout=subprocess.DEVNULL, stderr=terminal, check=True, timeout=300)
    os.write(terminal, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(screen, 1 << 16)
    os.close(screen), os.close(terminal)
    assert re.search(rb"Calibrating \[=+> +\].* 7/8.*Measuring \[.*\r\x1b\[K\$", shown)
