"""The code in docs/python.md, and the extension's stub."""

import re
from pathlib import Path

import numpy as np

import sprat
from small_models import run_script

PAGE = Path(__file__).parents[2] / "docs/python.md"


def test_the_code_in_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    builder = sprat.Builder()
    pooled = builder.node("ReduceMean", builder.input("image", np.float32, ["batch", 3, 224, 224]), [2, 3], keepdims=0)
    builder.output("logits", pooled @ np.ones((3, 1000), np.float32))
    builder.save("resnet50.onnx")
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.M | re.S)
    assert len(blocks) > 5
    exec("\n".join(blocks), {})


def test_the_stub_has_all_that_the_extension_has():
    stub = Path(sprat.__file__).with_name("_core.pyi").read_text()
    members = {name: each for name, each in vars(sprat._core).items() if not name.startswith("__")}
    classes = [each for each in members.values() if isinstance(each, type)]
    names = {*members, *(name for each in classes for name in vars(each) if not name.startswith("__"))}
    assert set(re.findall(r"(?:def|class) (?!__|_Runner)(\w+)", stub)) == names


def test_the_package_needs_only_numpy():
    script = """
        code = "import sys; before = set(sys.modules); import sprat; print(*set(sys.modules) - before)"
        modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
        print(*sorted({name.partition(".")[0] for name in modules} & {"numpy", "onnx", "ml_dtypes", "sprat"}))
    """
    assert run_script(script) == "numpy sprat"
