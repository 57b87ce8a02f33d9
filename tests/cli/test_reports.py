"""`sprat inspect`, `bench` and `profile`."""

import json
from pathlib import Path

import numpy as np
import pytest

from models import difference, identity, model, node, npy, port

QUICK = ["--seconds", 0]


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def dense(name="dense"):
    weights = {"w": np.random.default_rng(0).random((500, 500), "float32")}
    nodes = [node("MatMul", ["x", "w"], ["y"], name=name)]
    return model(nodes, [port("x", ["batch", 500])], ["y"], weights, {"colour": "silver"})


def test_inspect(sprat):
    assert set(lines_of(sprat("inspect", dense()))) >= {
        "Producer cli_tests",
        "Opsets ai.onnx 17",
        "Weights 250000 values, 1.0 MB",
        "x float32[batch, 500]",
        "colour silver",
        "1 MatMul",
        "All operators are supported.",
    }


def test_inspect_lists_every_unsupported_operator(sprat):
    nodes = [node("Gut", ["x"], ["t"], domain="fish"), node("Smoke", ["t"], ["y"], domain="fish")]
    last = sprat("inspect", model(nodes, [port("x", [1])], ["y"])).splitlines()[-1]
    assert last.startswith("Unsupported operators: ")
    assert "Gut" in last
    assert "Smoke" in last


def test_bench_json(sprat):
    report = json.loads(sprat("bench", dense(), "--json", "--threads", 2, "--callers", 3, "--dim=batch=1,2", *QUICK))
    assert (report["threads"], report["callers"], report["runs"]) == (2, 3, 6)
    assert 0 < report["median_ms"] <= report["p90_ms"]
    assert min(report["load_ms"], report["first_run_ms"], report["runs_per_second"]) > 0
    assert 1 <= report["weights_mb"] < report["peak_rss_mb"]
    assert report["live_mb"] <= report["arena_mb"]
    assert report["instruction_set"]
    assert report["device"] == "cpu"


@pytest.mark.parametrize(
    ("shape", "flags", "invented"),
    [
        (["batch", 3, "height", "width"], [], ["[1, 3, 224, 224]"]),
        (["batch", "length"], [], ["[1, 128]"]),
        (["batch", "length"], ["--dim", "batch=8", "--dim", "length=5,6"], ["[8, 5]", "[8, 6]"]),
        ([2, None], ["--dim", "x:1=7"], ["[2, 7]"]),
    ],
)
def test_bench_invents_shapes(sprat, shape, flags, invented):
    lines = lines_of(sprat("bench", identity(shape), *flags, *QUICK))
    assert [line.removeprefix("Inputs x float32") for line in lines if line.startswith("Inputs")] == invented


def test_bench_completes_the_given_inputs(sprat):
    lines = lines_of(sprat("bench", difference(), "-i", "b=" + npy("b.npy", [1, 2, 3]), *QUICK))
    assert "Inputs a float32[3], b float32[3]" in lines


def test_invented_indices_and_masks_are_valid(sprat):
    # Each Gather is out of range unless the ids are 0 and the mask is 1.
    nodes = [node("Gather", ["table", "ids"], ["x"]), node("Sub", ["attention_mask", "one"], ["zero"])]
    nodes.append(node("Gather", ["table", "zero"], ["y"]))
    nodes += [node("Neg", ["zero"], ["also_zero"]), node("Gather", ["table", "also_zero"], ["z"])]
    inputs = [port("ids", [9], "int64"), port("attention_mask", [9], "int64")]
    file = model(nodes, inputs, ["x", "y", "z"], {"table": np.float32([1]), "one": np.int64([1])})
    assert json.loads(sprat("bench", file, "--json", *QUICK))["runs"] == 1


@pytest.mark.parametrize(
    ("flags", "length"), [([], 256), (["--dim=past=40", "--dim=tokens=1"], 41), (["--dim=total=7"], 7)]
)
def test_an_invented_mask_covers_the_cache_and_the_new_tokens(sprat, flags, length):
    inputs = [port("ids", ["batch", "tokens"]), port("mask", ["batch", "total"]), port("keys", ["batch", "past", 4])]
    nodes = [node("Neg", [name], [f"minus_{name}"]) for name in ("ids", "mask", "keys")]
    file = model(nodes, inputs, ["minus_ids", "minus_mask", "minus_keys"])
    assert f"mask float32[1, {length}]" in sprat("bench", file, *flags, *QUICK)


def test_dims_that_cannot_be_used(sprat):
    file = identity(["batch", "length"])
    assert "the model has batch, length" in sprat.fails(2, "bench", file, "--dim", "bach=8")
    assert "equally long" in sprat.fails(2, "bench", file, "--dim", "batch=1,2", "--dim", "length=1,2,3")
    assert "already" in sprat.fails(2, "bench", file, "--dim", "batch=8", "-i", npy("x.npy", [[1]]))
    assert "one size" in sprat.fails(2, "profile", file, "--dim", "batch=1,2")
    assert "too large" in sprat.fails(1, "bench", file, "--dim", f"batch={2**62}")
    assert "cannot be invented" in sprat.fails(1, "bench", identity(None))


def test_a_failure_shows_the_invented_inputs(sprat):
    file = model([node("Add", ["a", "b"], ["y"])], [port("a", ["m"]), port("b", ["n"])], ["y"])
    assert "the inputs were a float32[2], b float32[3]" in sprat.fails(1, "bench", file, "--dim=m=2", "--dim=n=3")


def test_profile_table(sprat):
    lines = lines_of(sprat("profile", dense(), "--dim", "batch=4"))
    assert lines[0] == "ms Share GFLOP/s Device Precision Kernel Operation Output Nodes"
    assert any(line.endswith("float32[4, 500] dense") for line in lines)
    assert lines[-1].split()[1::2] == ["100.0%", "total"]


def test_profile_json_and_trace_keep_a_name_as_text(sprat):
    name = '"}]\\\x1b<b>größe'
    steps = json.loads(sprat("profile", dense(name), "--dim=batch=4", "--json", "--trace", "trace.json"))["steps"]
    [step] = [step for step in steps if step["gflops"] > 0]
    assert (step["nodes"], step["device"], step["precision"]) == ([name], "cpu", "f32")
    assert step["gflops"] * step["ms"] * 1e6 == pytest.approx(2 * 4 * 500 * 500)

    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [(event["ph"], event["args"]["nodes"]) for event in events] == [("X", step["nodes"]) for step in steps]
    assert sorted(file.name for file in Path().iterdir()) == ["model.onnx", "trace.json"]
    assert "\x1b" not in sprat("profile", "model.onnx")


def test_a_trace_that_cannot_be_written(sprat):
    assert "model.onnx" in sprat.fails(1, "profile", dense(), "--trace", "model.onnx/trace.json")
