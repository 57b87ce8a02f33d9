"""A model's names can hold anything, and must stay text wherever they are shown."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from models import model, node, npy, port

AWKWARD = b'/../\x1b[2J\r\n\x07\xc2\x9b\xff"*/\\<b>&$(x)%n{}'


def awkward_model():
    """Each of its names begins with those bytes, which Python's ONNX would refuse as they are."""
    stand_in = "@" * len(AWKWARD)
    x, inner, y = (stand_in + end for end in "xty")
    nodes = [node("Softmax", [x], [inner], name=stand_in + "a"), node("Tanh", [inner], [y], name=stand_in + "b")]
    file = Path(model(nodes, [port(x, [stand_in + "n", 4])], [y], metadata={stand_in: stand_in}))
    file.write_bytes(file.read_bytes().replace(stand_in.encode(), AWKWARD))
    return file


@pytest.mark.parametrize(
    "call", ["inspect", "run -i x.npy", "run -i wrong.npy", "run", "bench --seconds 0", "profile", "explain", "verify"]
)
def test_a_terminal_gets_no_control_characters(sprat, call):
    npy("x.npy", [[1, 2, 3, 4]])
    npy("wrong.npy", [1])
    verb, *flags = call.split()
    done = sprat.start(verb, awkward_model(), *flags, "--verbose")
    shown = done.stdout + done.stderr
    assert r"\x1b[2J\x0d\x0a\x07\xc2\x9b\xff" in shown
    assert shown.replace("\n", "").isprintable()


def test_files_stay_in_their_folder_and_parse(sprat):
    file = awkward_model()
    [output] = json.loads(sprat("run", file, "-i", npy("x.npy", [[1, 2, 3, 4]]), "-o", "out", "--json"))["outputs"]
    assert output["name"] == AWKWARD.decode(errors="replace") + "y"
    assert list(Path("out").iterdir()) == [Path(output["file"])]

    sprat("profile", file, "--runs", 1, "--trace", "trace.json")
    first = json.loads(Path("trace.json").read_text())["traceEvents"][0]
    assert first["args"]["nodes"][0] == AWKWARD.decode(errors="replace") + "a"

    sprat("explain", file, "--svg", "plan.svg")
    assert "<b>&" in "".join(ElementTree.parse("plan.svg").getroot().itertext())


def test_a_gpus_kernels_still_compile(sprat, simulated_gpu):
    steps = json.loads(sprat("profile", awkward_model(), "--runs", 1, "--device", "cuda", "--json"))["steps"]
    assert {step["device"] for step in steps} == {"cuda"}
