"""Quantizing a file."""

import numpy as np
import pytest

import sprat
from small_models import layer

X = np.random.default_rng(0).normal(size=(8, 256)).astype(np.float32)


@pytest.fixture(autouse=True)
def float_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layer()[0].save("float.onnx")


@pytest.mark.parametrize("mode", ["static", "dynamic", "int4"])
@pytest.mark.parametrize("sample", [X, [X], {"x": np.asfortranarray(X)}])
def test_the_report_has_the_error_of_the_file(mode, sample):
    report = sprat.quantize("float.onnx", "quantized.onnx", [sample], mode=mode)
    exact, rounded = (sprat.load(file)(X) for file in ("float.onnx", "quantized.onnx"))
    assert 0 < report.error < 0.2
    assert report.error == pytest.approx(np.linalg.norm(rounded - exact) / np.linalg.norm(exact), rel=0.01)
    assert report.layers == (sprat.QuantizedLayer("layer", "MatMul", True, None),)


def test_the_extension_knows_all_the_options():
    defaults = dict.fromkeys(sprat.QuantizeOptions.__annotations__)
    assert sprat.quantize("float.onnx", "quantized.onnx", **defaults | {"mode": "int4"}).error is None


def test_a_bad_sample_leaves_no_file(tmp_path):
    class Unreadable(list):
        def __getitem__(self, index):
            raise LookupError

    with pytest.raises(sprat.InvalidError, match="input 'x' must be float32"):
        sprat.quantize("float.onnx", "quantized.onnx", [X, X.astype(float)])
    with pytest.raises(LookupError):
        sprat.quantize("float.onnx", "quantized.onnx", Unreadable([X]))
    assert [file.name for file in tmp_path.iterdir()] == ["float.onnx"]
