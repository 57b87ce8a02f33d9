"""`sprat quantize` on files as exporters really write them."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from models import model, node, npy, port
from quantizing import IMAGE, MODES, ROWS, Quantized, conv, noise, output_of, perceptron, residual_network, save


def test_ports_and_metadata_stay(sprat):
    proto = residual_network()
    helper.set_model_props(proto, {"labels": "cat,dog"})
    proto.doc_string, proto.model_version, proto.producer_name = "About it", 7, "exporter"
    onnx.save(onnx.shape_inference.infer_shapes(proto), "model.onnx")
    before, after = onnx.load("model.onnx"), Quantized(sprat).proto
    for each in (before, after):
        for field in ("node", "initializer", "value_info"):
            each.graph.ClearField(field)
    assert before == after


@pytest.mark.parametrize("way", ["external", "inputs", "ir3", "constants", "transposed", "sparse"])
def test_however_weights_are_stored_the_result_is_the_same(sprat, way):
    proto = perceptron()
    plain = Quantized(sprat, "--keep", "second")
    graph = proto.graph
    if way in ("inputs", "ir3"):
        graph.input.extend(port(each.name, each.dims) for each in graph.initializer)
        proto.ir_version = 3 if way == "ir3" else 8
    elif way == "constants":
        graph.node.extend(node("Constant", [], [each.name], value=each) for each in graph.initializer)
        graph.ClearField("initializer")
    elif way == "transposed":
        graph.initializer[0].CopyFrom(numpy_helper.from_array(noise(40, 70).T, "stored"))
        graph.node.insert(0, node("Transpose", ["stored"], ["w1"]))
    elif way == "sparse":
        values = numpy_helper.from_array(numpy_helper.to_array(graph.initializer.pop(0)).ravel(), "w1")
        indices = numpy_helper.from_array(np.arange(40 * 70))
        graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [40, 70]))
    onnx.save(proto, "model.onnx", save_as_external_data=way == "external", location="weights", size_threshold=0)
    result = Quantized(sprat, "--keep", "second")
    np.testing.assert_array_equal(result.difference, plain.difference)
    assert [each.name for each in result.proto.graph.input] == ["x"]
    assert Path("out.onnx").stat().st_size < noise(40, 70).nbytes
    if way == "external":
        assert "the model is read from" in sprat.fails(1, "quantize", "model.onnx", "--mode", "int4", "-o", "weights")
        Path("weights").unlink()
        output_of(sprat, "out.onnx", "all.npy")


def test_normalization_and_channel_arithmetic_are_folded(sprat):
    nodes = [
        conv("x", "w b", "a"),
        node("BatchNormalization", ["a", "gain", "offset", "mean", "variance"], ["b2"], epsilon=0.1),
        node("Mul", ["factor", "b2"], ["c"]),
        node("Add", ["c", "by_channel"], ["d"]),
        node("Add", ["d", "by_column"], ["y"]),
    ]
    weights = {name: noise(8, seed=i) for i, name in enumerate(["b", "gain", "offset", "mean", "by_column"])}
    weights |= {"w": noise(8, 4, 1, 1), "variance": noise(8) ** 2, "factor": np.float32(-2)}
    save(nodes, weights | {"by_channel": noise(8, 1, 1)}, IMAGE, 4)
    result = Quantized(sprat)
    assert result.error < 0.02
    assert result.operators == {"QuantizeLinear": 1, "DequantizeLinear": 3, "Conv": 1, "Add": 1}


def test_a_dead_channel_keeps_its_bias(sprat):
    weights = noise(8, 4, 1, 1) * np.float32([0, 1e-30, 1e-9, 1, 1, 1, 1, 1]).reshape(8, 1, 1, 1)
    save([conv("x", "w b", "y")], {"w": weights, "b": np.full(8, 5, "float32")}, IMAGE, 4)
    assert np.abs(Quantized(sprat).difference[:, :3]).max() < 1e-5


@pytest.mark.parametrize("mode", MODES)
def test_an_input_that_is_always_zero(sprat, mode):
    nodes = [node("Sub", ["x", "x"], ["zero"]), node("Gemm", ["zero", "w", "b"], ["y"])]
    save(nodes, {"w": noise(40, 4), "b": noise(4)}, ROWS, 2)
    assert Quantized(sprat, "--mode", mode).error < 1e-5


@pytest.mark.parametrize("mode", MODES)
def test_shared_weights_are_stored_once_and_stay_float_for_other_readers(sprat, mode):
    nodes = [
        node("MatMul", ["x", "w"], ["a"]),
        node("MatMul", ["a", "w"], ["b"]),
        node("Gemm", ["w", "b"], ["c"], transB=1),
        node("Transpose", ["c"], ["y"]),
    ]
    save(nodes, {"w": noise(40, 40)}, ROWS, 2)
    result = Quantized(sprat, "--mode", mode)
    assert result.error < MODES[mode]
    assert sorted(name for name, array in result.constants.items() if array.size > 1000) == ["w", "w_codes"]


@pytest.mark.parametrize("mode", MODES)
def test_subgraphs_are_left_alone(sprat, mode):
    def branch(operator):
        return helper.make_graph([node(operator, ["a", "w"], ["a_codes"])], operator, [], [port("a_codes", None)])

    choice = node("If", ["flag"], ["y"], then_branch=branch("MatMul"), else_branch=branch("Gemm"))
    nodes = [
        node("MatMul", ["x", "w"], ["a"]),
        node("MatMul", ["a", "w"], ["b"]),
        node("ReduceMax", ["b"], ["most"], keepdims=0),
        node("Cast", ["most"], ["flag"], to=onnx.TensorProto.BOOL),
        choice,
    ]
    save(nodes, {"w": noise(40, 40)}, ROWS, 2)
    result = Quantized(sprat, "--mode", mode)
    assert result.error < MODES[mode]
    assert result.nodes[-1] == choice


def test_a_large_table_gets_a_scale_for_each_row(sprat):
    table = noise(1024, 64) * np.exp(noise(1024, 1) * 3)
    model([node("Gather", ["table", "x"], ["y"])], [port("x", [1, "n"], "int64")], ["y"], {"table": table})
    sprat("quantize", "model.onnx", "--mode", "dynamic", "-o", "out.onnx")
    assert Path("out.onnx").stat().st_size < table.nbytes / 3.5
    [got], wanted = output_of(sprat, "out.onnx", npy("x.npy", [[0, 7, -1]], "int64")), table[[0, 7, -1]]
    assert (np.abs(got - wanted).max(axis=1) <= np.abs(wanted).max(axis=1) / 254).all()


def test_weights_that_are_not_finite_are_refused(sprat):
    save([node("MatMul", ["x", "w"], ["y"], name="n")], {"w": np.full((40, 2), np.inf, "float32")}, ROWS, 2)
    message = sprat.fails(1, "quantize", "model.onnx", "--mode", "int4", "-o", "out.onnx")
    assert "MatMul node 'n': its weights are not all finite" in message


def old(operator, *more_inputs, outputs=("y",), **attributes):
    return node(operator, ["a", *more_inputs], outputs, **attributes)


OLD_NODES = [
    (7, 4, old("Upsample", scales=[1.0, 1.0, 2.0, 1.5])),
    (7, 4, old("BatchNormalization", "ones", "ones", "ones", "ones", spatial=1)),
    (9, 4, old("Upsample", "grow", mode="linear")),
    (9, 4, old("Slice", starts=[1, 2], ends=[3, 99], axes=[1, 3])),
    (9, 4, old("TopK", outputs=["y", "indices"], k=3)),
    (10, 4, old("Resize", "shrink")),
    (10, 4, old("Clip", max=1.5)),
    (10, 4, old("Pad", pads=[0, 0, 1, 2, 0, 0, 3, 0], value=4.0)),
    (11, 4, old("Dropout", ratio=0.3)),
    (11, 4, old("Softmax", axis=2)),
    (11, 4, old("LogSoftmax", axis=3)),
    (11, 4, old("LogSoftmax")),
    (12, 3, old("ReduceSum", axes=[2], keepdims=0)),
    (12, 4, old("Split", outputs=["rest", "y"], axis=1, split=[1, 3])),
    (12, 5, old("Unsqueeze", axes=[2])),
]


@pytest.mark.parametrize(("opset", "rank", "last"), OLD_NODES, ids=[each[2].op_type for each in OLD_NODES])
def test_an_old_operator_means_the_same_in_opset_13(sprat, opset, rank, last):
    weights = {"w": noise(4, 4, 1, 1) / 2, "ones": np.ones(4, "float32")}
    weights |= {"grow": np.float32([1, 1, 2, 3]), "shrink": np.float32([1, 1, 0.6, 0.75])}
    save([conv("x", "w", "a"), last], weights, IMAGE, rank, opset)
    result = Quantized(sprat)
    assert result.error < 0.03
    assert [each.version for each in result.proto.opset_import] == [13]


def test_an_old_squeeze_of_no_axes_still_takes_all(sprat):
    squeeze = node("Squeeze", ["a"], ["y"])
    squeeze.attribute.append(helper.make_attribute("axes", [], attr_type=onnx.AttributeProto.INTS))
    save([conv("x", "w", "a"), squeeze], {"w": noise(1, 4, 1, 1)}, IMAGE, 3, 11)
    assert Quantized(sprat).difference.shape == (16, 8, 8)


def test_old_operators_in_subgraphs_are_raised_too(sprat):
    nodes = [node("Softmax", ["a"], ["b"]), node("ReduceSum", ["b"], ["c"], axes=[1])]
    branch = helper.make_graph(nodes, "branch", [], [port("c", None)])
    choice = node("If", ["flag"], ["y"], then_branch=branch, else_branch=branch)
    save([conv("x", "w", "a"), choice], {"w": noise(4, 4, 1, 1) / 2, "flag": np.array(True)}, IMAGE, 4, 11)
    assert Quantized(sprat).error < 0.03
