"""Each verb that writes a file, on a disk that has no room for it."""

import resource
import subprocess
from pathlib import Path

import pytest

from quantizing import perceptron

WRITERS = {
    "out.sprat": ["compile", "-o", "out/out.sprat"],
    "out.onnx": ["optimize", "-o", "out/out.onnx"],
    "small.onnx": ["quantize", "--data", "data", "-o", "out/small.onnx"],
    "plan.svg": ["explain", "--svg", "out/plan.svg"],
    "trace.json": ["profile", "--trace", "out/trace.json"],
    "0_y.npy": ["run", "-i", "data/1.npy", "-o", "out"],
}


def leave_no_room():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.parametrize("name", WRITERS)
def test_the_file_is_named_and_its_older_self_is_all_that_is_left(sprat, name):
    perceptron()
    file = Path("out", name)
    file.parent.mkdir()
    file.write_text("old")
    verb, *flags = WRITERS[name]
    command = [sprat.path, verb, "model.onnx", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, preexec_fn=leave_no_room)
    assert done.returncode == 1
    assert f"{file}: " in done.stderr
    assert "File too large" in done.stderr
    assert (list(file.parent.iterdir()), file.read_text()) == ([file], "old")
