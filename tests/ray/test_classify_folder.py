"""examples/ray on a real Ray, which the example starts on this machine."""

import csv
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import onnx
import pytest
from PIL import Image

import sprat

EXAMPLE = Path(__file__).parents[2] / "examples/ray/classify_folder.py"
# The label is the strongest of red, green and blue.
MODEL = """<ir_version: 9, opset_import: ["": 17]>
strongest (float[batch, 3, 224, 224] image) => (float[batch, 3] scores) <float[3, 3] w = {1, 0, 0, 0, 1, 0, 0, 0, 1}> {
  means = ReduceMean<axes = [2, 3], keepdims = 0>(image)
  scores = MatMul(means, w)
}"""
PHOTOS = 60


@pytest.fixture
def model(tmp_path):
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "model.onnx")
    sprat.compile(tmp_path / "model.onnx", tmp_path / "model.sprat")
    return tmp_path / "model.sprat"


@pytest.fixture
def labels(tmp_path):
    """Of each file in a new folder of photos."""
    (tmp_path / "photos/more").mkdir(parents=True)
    labels = {tmp_path / "photos" / [f"{n}.png", f"more/{n}, b.JPG"][n % 2]: n % 3 for n in range(PHOTOS)}
    for path, label in labels.items():
        Image.new("RGB", (40, 30), ["red", "lime", "blue"][label]).save(path)
    return labels


@contextmanager
def example(*arguments):
    environment = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    with subprocess.Popen([sys.executable, EXAMPLE, *arguments], env=environment, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()


def eventually(attempt):
    deadline = time.monotonic() + 180
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := attempt():
                return found
        time.sleep(0.05)
    pytest.fail("it did not happen")


def descendants(pid):
    for file in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, file.read_text().split()):
            yield child
            yield from descendants(child)


def has_open(pid, file):
    return any(link.readlink() == file for link in Path(f"/proc/{pid}/fd").iterdir())


def test_no_row_is_lost_when_a_worker_is_killed(model, labels, tmp_path):
    (tmp_path / "photos/broken.png").write_text("not a photo")
    # A pipe in a photo's place holds a worker in the middle of its batch.
    stalled = sorted(labels)[PHOTOS // 2]
    photo = stalled.rename(tmp_path / "photo")
    os.mkfifo(stalled)

    with example(model, tmp_path / "photos", tmp_path / "rows.csv", "--batch", "4") as process:
        pipe = eventually(lambda: os.open(stalled, os.O_WRONLY | os.O_NONBLOCK))
        [worker] = eventually(lambda: [pid for pid in descendants(process.pid) if has_open(pid, stalled)])
        assert str(model) in Path(f"/proc/{worker}/maps").read_text()
        photo.replace(stalled)
        os.kill(worker, signal.SIGKILL)
        os.close(pipe)
        _, log = process.communicate(timeout=300)
        assert process.returncode == 0, log.decode()

    with (tmp_path / "rows.csv").open(newline="") as file:
        rows = [(Path(row["path"]), int(row["label"]), bool(row["error"])) for row in csv.DictReader(file)]
    expected = [(tmp_path / "photos/broken.png", -1, True), *((path, label, False) for path, label in labels.items())]
    assert sorted(rows) == sorted(expected)


@pytest.mark.parametrize(("wrong", "message"), [(0, b"missing"), (1, b"no JPEG or PNG file")])
def test_a_wrong_path_is_named_before_ray_starts(model, labels, tmp_path, wrong, message):
    arguments = [model, tmp_path / "photos", tmp_path / "rows.csv"]
    arguments[wrong] = tmp_path / "missing"
    with example(*arguments) as process:
        _, log = process.communicate(timeout=60)
    assert process.returncode != 0 and message in log and b"Traceback" not in log
    assert not (tmp_path / "rows.csv").exists()
