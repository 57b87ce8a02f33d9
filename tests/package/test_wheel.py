"""Installs the wheel of `make wheel` into a new virtual environment of the user's own Python, and uses it there."""

import os
import sys
from pathlib import Path

import onnx
import pytest

from outside import BUILD, CHECKOUT, MODEL, check_that_an_old_system_will_do, check_that_rpaths_are_relative, shell
from package.carry import output_of

RUN = """
feed = {"x": numpy.float32([1, 2, 3, 4]).reshape(1, 2, 1, 1, 2), "word": numpy.array(["sprat"])}
print(*(output.ravel().tolist() for output in run(feed)))
"""
ANSWER = "[21.0, 43.0] [True]\n"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """It holds a model, and the environment in `env`."""
    folder = tmp_path_factory.mktemp("wheel")
    onnx.save(onnx.parser.parse_model(MODEL), folder / "model.onnx")
    output_of(os.environ.get("WHEEL_PYTHON", sys.executable), "-m", "venv", "--without-pip", folder / "env")
    install = [sys.executable, "-m", "pip", "--python", folder / "env", "install", "--no-compile"]
    output_of(*install, "numpy")
    output_of(*install, "--no-index", "--find-links", BUILD, "sprat")
    return folder


@pytest.fixture(scope="module")
def package(home):
    [folder] = home.glob("env/lib/python*/site-packages/sprat")
    return folder


@pytest.mark.parametrize("imports", ["numpy, sprat", "sprat, numpy"])
def test_it_runs_a_model_whatever_was_imported_first(home, imports):
    (home / "use.py").write_text(f"import {imports}\nrun = sprat.load('model.onnx'){RUN}")
    assert shell("env/bin/python use.py", home) == ANSWER


def test_it_stands_in_for_onnx_runtime(home):
    run = "lambda feed: onnxruntime.InferenceSession('model.onnx').run(None, feed)"
    imports = "import importlib.metadata, numpy, onnxruntime\nimportlib.metadata.version('onnxruntime')"
    (home / "unchanged.py").write_text(f"{imports}\nrun = {run}{RUN}")
    assert shell("env/bin/python -m sprat.ort unchanged.py", home) == ANSWER


def test_it_installs_the_command(home):
    version = shell("env/bin/python -c 'import importlib.metadata as m; print(m.version(\"sprat\"))'", home)
    assert shell("env/bin/sprat --version", home).split()[:2] == ["sprat", version.strip()]
    assert "matched" in shell("env/bin/sprat compile model.onnx -o m.sprat && env/bin/sprat inspect m.sprat", home)
    assert shell("env/bin/sprat inspect missing.onnx || echo failed", home) == "failed\n"


def test_it_holds_every_module_the_stubs_and_the_licences(package):
    sources = CHECKOUT / "runtime/python/sprat"
    files = [file for file in sources.rglob("*") if file.is_file() and "__pycache__" not in file.parts]
    assert Path(sources, "py.typed") in files
    assert [file for file in files if not (package / file.relative_to(sources)).exists()] == []
    assert {"onednn", "nanobind"} <= {folder.name for folder in package.glob("share/doc/sprat/licenses/*")}


def test_its_binaries_need_only_an_old_system(package):
    binaries = [package / "bin/sprat", *package.rglob("*.so*")]
    assert [binary.name for binary in binaries if binary.name.startswith("libsprat.so")] == ["libsprat.so.0"]
    check_that_an_old_system_will_do(binaries)
    check_that_rpaths_are_relative(binaries)
