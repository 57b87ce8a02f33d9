"""Writes small models and tensors into the current folder."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def port(name, shape, dtype="float32"):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def node(operator, inputs, outputs, **attributes):
    return helper.make_node(operator, inputs, outputs, **attributes)


def model(nodes, inputs, outputs, weights=None, metadata=None):
    constants = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", inputs, [onnx.ValueInfoProto(name=name) for name in outputs], constants)
    opsets = [helper.make_opsetid(domain, 1 if domain else 17) for domain in sorted({n.domain for n in nodes} | {""})]
    proto = helper.make_model(graph, opset_imports=opsets, ir_version=8, producer_name="cli_tests")
    helper.set_model_props(proto, metadata or {})
    onnx.save(proto, "model.onnx")
    return "model.onnx"


def identity(shape, dtype="float32", output="y"):
    return model([node("Identity", ["x"], [output])], [port("x", shape, dtype)], [output])


def difference():
    return model([node("Sub", ["a", "b"], ["y"], name="minus")], [port("a", ["n"]), port("b", ["n"])], ["y"])


def npy(file, values, dtype="float32"):
    np.save(file, np.array(values, dtype))
    return file


def pb(file, values, name=""):
    onnx.save_tensor(numpy_helper.from_array(np.array(values, "float32"), name), file)
    return file
