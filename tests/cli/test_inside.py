"""Taps, switches, `verify`, `explain` and `optimize`."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

from models import model, node, npy, pb, port


def random(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape).astype("float32")


def convolutions(first="first", outputs=("y",)):
    nodes = [
        node("Conv", ["x", "w"], ["a"], name=first, pads=[1, 1, 1, 1]),
        node("Sigmoid", ["a"], ["gate"], name="gate_node"),
        node("Mul", ["a", "gate"], ["b"], name="swish"),
        node("Conv", ["b", "v"], ["c"], name="second", strides=[2, 2]),
        node("Transpose", ["c"], ["y"], name="turn", perm=[0, 2, 3, 1]),
    ]
    return model(nodes, [port("x", ["n", 3, 8, 8])], outputs, {"w": random(4, 3, 3, 3), "v": random(5, 4, 1, 1)})


def cancelling_biases():
    """The file rounds the product away by adding 1e9. With the biases merged, it survives."""
    nodes = [
        node("Tanh", ["x"], ["t"], name="before"),
        node("MatMul", ["t", "w"], ["p"], name="product"),
        node("Add", ["p", "up"], ["q"], name="raise"),
        node("Add", ["q", "down"], ["r"], name="lower"),
        node("Sigmoid", ["r"], ["s"], name="after"),
        node("Softmax", ["s"], ["y"], name="last"),
    ]
    return model(
        nodes, [port("x", [2, 4])], ["y"], {"w": random(4, 4), "up": np.float32(1e9), "down": np.float32(-1e9)}
    )


def differs(sprat, *arguments):
    done = sprat.start("verify", *arguments)
    assert done.returncode == 1 and "differs from" in done.stderr, done.stdout + done.stderr
    return done.stdout


def line_with(text, words):
    return next(line for line in text.splitlines() if words in line)


def test_a_tap_gives_a_tensor_that_fusion_would_hide(sprat):
    file, x = convolutions(), random(1, 3, 8, 8)
    sprat("run", file, "-i", npy("x.npy", x), "--tap", "gate", "--tap", "y", "--tap", "gate", "-o", "out")
    assert sorted(path.name for path in Path("out").iterdir()) == ["0_y.npy", "1_gate.npy"]
    y, gate = ReferenceEvaluator(file).run(["y", "gate"], {"x": x})
    np.testing.assert_allclose(np.load("out/0_y.npy"), y, atol=1e-4)
    np.testing.assert_allclose(np.load("out/1_gate.npy"), gate, atol=1e-5)


@pytest.mark.parametrize(("tap", "hint"), [("gates", "closest names are 'gate'"), ("swish", "a node, which gives 'b'")])
def test_an_unknown_tap_gets_a_hint(sprat, tap, hint):
    assert hint in sprat.fails(1, "run", convolutions(), "--tap", tap)


def branching():
    def branch(operator):
        return helper.make_graph([node(operator, ["x"], [operator])], operator, [], [port(operator, [2])])

    nodes = [node("If", ["c"], ["y"], name="choose", then_branch=branch("Neg"), else_branch=branch("Abs"))]
    return model(nodes, [port("c", [], "bool"), port("x", [2])], ["y"])


def test_a_tap_does_not_reach_into_a_branch(sprat):
    assert "inside If node 'choose'" in sprat.fails(1, "run", branching(), "--tap", "Neg")


def test_rules_and_kernels_go_off_by_name(sprat):
    file = convolutions()
    assert "silu: 1" in sprat("explain", file)
    assert "Conv+Sigmoid+Mul" in sprat("explain", file, "--disable", "silu")
    assert "cpu-conv" not in sprat("explain", file, "--disable", "cpu-conv")
    assert "reference" in line_with(sprat("explain", file, "--disable", "cpu-kernels"), "second")
    message = sprat.fails(1, "explain", file, "--disable", "nothing")
    assert all(name in message for name in ["scale-into-weights", "cpu-matmul", "fusion"])


@pytest.mark.parametrize("flags", [[], ["--reference"], ["--tap=b", "--dim=n=2"]])
def test_verify_passes_a_sound_model(sprat, flags):
    assert "agrees" in line_with(sprat("verify", convolutions(), *flags), "y ")


def test_verify_names_the_node_and_the_rule(sprat):
    file = cancelling_biases()
    report = differs(sprat, file)
    assert "First at Add node 'lower', in 'r'" in report
    assert "the rule 'merge-biases'" in report
    sprat("verify", file, "--disable", "merge-biases")


def test_verify_names_the_kernel(sprat):
    nodes = [node("Neg", ["x"], ["n"]), node("MatMul", ["n", "w"], ["p"], name="product"), node("Neg", ["p"], ["y"])]
    file = model(nodes, [port("x", [8, 300])], ["y"], {"w": random(300, 8)})
    report = differs(sprat, file, "--reference", "--tolerance=0")
    assert "node 'product'" in report
    assert "the kernel 'cpu-matmul'" in report


def test_verify_names_the_precision(sprat, simulated_gpu):
    report = differs(sprat, convolutions(), "--device=cuda", "--precision=f16", "--tolerance=1e-5")
    assert "The cause is the precision" in report


def test_verify_compares_with_files(sprat):
    nodes = [node("Neg", ["x"], ["n"], name="negate"), node("Abs", ["n"], ["y"])]
    flags = [model(nodes, [port("x", [2])], ["y"]), "-i", npy("x.npy", [1, -2])]
    sprat("verify", *flags, "--expect", npy("y.npy", [1, 2]), "--expect", pb("n.pb", [-1, 2], "n"))
    report = differs(sprat, *flags, "--expect", npy("y.npy", [1, 3]), "--expect", "n=" + npy("n.npy", [-1, 3]))
    assert "Among the files, first at Neg node 'negate'" in report
    assert "element 1 is 2, not 3" in report
    assert "no pass is behind it" in report
    assert "is 2, not nan" in differs(sprat, *flags, "--expect", npy("y.npy", [1, np.nan]))
    assert "not float32[3]" in differs(sprat, *flags, "--expect", npy("y.npy", [1, 2, 3]))
    assert "no output is left" in sprat.fails(1, "verify", *flags, "--expect=y.npy", "--expect=y.npy")


def test_explain_shows_steps_and_memory(sprat):
    report = sprat("explain", convolutions(), "--dim", "n=2")
    step = line_with(report, "first")
    for words in ["cpu-conv", "float32[2, 4, 8, 8]", "channels last", "first, gate_node, swish"]:
        assert words in step
    assert "Stage 0 on cpu: an arena of" in report


def test_explain_says_why_a_kernel_declined(sprat):
    nodes = [node("Conv", ["x", "w"], ["y"], name="grouped", group=2)]
    report = sprat(
        "explain", model(nodes, [port("x", [1, 4, 3, 3])], ["y"], {"w": random(4, 2, 1, 1)}), "--layout=nhwc"
    )
    assert "cpu-depthwise: a group has several channels, at grouped" in report


def test_explain_says_why_a_fusion_declined(sprat):
    report = sprat("explain", convolutions(outputs=["y", "a"]))
    assert "also read elsewhere" in line_with(report, "fusion:")


def test_explain_shows_the_branch_that_ran(sprat):
    report = sprat("explain", branching())
    assert "Neg" in report and "Abs" not in report


def test_names_stay_text_in_the_picture(sprat):
    name = '</text><script>alert("&")</script>\x01' + "é" * 40
    sprat("explain", convolutions(first=name), "--svg", "plan.svg")
    picture = ElementTree.parse("plan.svg").getroot()
    assert {element.tag.split("}")[1] for element in picture.iter()} == {"svg", "style", "rect", "text", "title"}
    assert name.replace("\x01", "\\x01") in "".join(picture.itertext())
    assert any(element.get("class") == "buffer" for element in picture)


def test_optimize_writes_fused_nodes_with_attributes_and_weights(sprat):
    sprat("optimize", convolutions(), "-o", "out.onnx")
    written = onnx.load("out.onnx")
    onnx.checker.check_model(written)
    fused, conv, transpose = written.graph.node
    assert [(n.domain, n.op_type) for n in (fused, conv)] == [("ai.sprat", "FusedConv"), ("", "Conv")]
    assert helper.get_node_attr_value(fused, "pads") == [1, 1, 1, 1]
    assert helper.get_node_attr_value(fused, "program")[0].lower() == b"r1 = silu(r0)"
    assert helper.get_node_attr_value(transpose, "perm") == [0, 2, 3, 1]
    assert fused.doc_string == "first, gate_node, swish"
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(written.graph.initializer[0]), random(4, 3, 3, 3))
    assert "ai.sprat.FusedConv" in sprat.fails(1, "run", "out.onnx")


def test_a_file_with_only_onnx_operators_means_the_same(sprat):
    file, feed = convolutions(outputs=["y", "x", "w"]), {"x": random(2, 3, 8, 8)}
    sprat("optimize", file, "-o", "out.onnx", "--disable=fusion,silu")
    for got, want in zip(*(ReferenceEvaluator(each).run(None, feed) for each in ("out.onnx", file)), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5)


def test_optimize_writes_branches_and_leaves_no_half_file(sprat):
    sprat("optimize", branching(), "-o", "out.onnx")
    [choice] = onnx.load("out.onnx").graph.node
    assert [n.op_type for n in helper.get_node_attr_value(choice, "then_branch").node] == ["Neg"]
    Path("folder").mkdir()
    assert "folder" in sprat.fails(1, "optimize", "model.onnx", "-o", "folder")
    assert sorted(path.name for path in Path().iterdir()) == ["folder", "model.onnx", "out.onnx"]
