"""Float models for `sprat quantize`, and checks on what it makes of them."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from models import node, port

IMAGE = (2, 4, 8, 8)
ROWS = (5, 40)
MODES = {"static": 0.03, "dynamic": 0.03, "int4": 0.15}  # With the error that each may make.


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, "float32")


def save(nodes, weights, shape, rank, opset=17, ir_version=8, more_inputs=()):
    """Writes model.onnx, from `x` of this shape with a free batch to `y` of this rank, and samples in data/."""
    constants = [numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()]
    inputs = [port("x", ["batch", *shape[1:]]), *more_inputs]
    graph = helper.make_graph(nodes, "test", inputs, [port("y", [f"y{axis}" for axis in range(rank)])], constants)
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=ir_version)
    onnx.save(proto, "model.onnx")
    Path("data").mkdir(exist_ok=True)
    for seed in range(1, 9):
        np.save(f"data/{seed}.npy", noise(*shape, seed=seed))
    return proto


def conv(x, weights, y, **attributes):
    return node("Conv", [x, *weights.split()], [y], name=f"to_{y}", **attributes)


def residual_network():
    nodes = [
        conv("x", "w1 b1", "a", pads=[1] * 4),
        node("Relu", ["a"], ["b"]),
        node("MaxPool", ["b"], ["c"], kernel_shape=[2, 2], strides=[2, 2]),
        conv("c", "w2", "d", pads=[1] * 4, group=8),
        node("Add", ["d", "c"], ["e"]),
        node("Relu", ["e"], ["f"]),
        node("Concat", ["c", "f"], ["g"], axis=1),
        conv("g", "w3", "y"),
    ]
    weights = {"w1": noise(8, 4, 3, 3), "b1": noise(8), "w2": noise(8, 1, 3, 3) / 3, "w3": noise(6, 16, 1, 1)}
    return save(nodes, weights, IMAGE, 4)


def perceptron(**options):
    nodes = [
        node("MatMul", ["x", "w1"], ["a"], name="first"),
        node("Add", ["b1", "a"], ["b"]),
        node("Relu", ["b"], ["c"]),
        node("Gemm", ["c", "w2", "b2"], ["y"], name="second", transB=1, alpha=0.5, beta=2.0),
    ]
    weights = {"w1": noise(40, 70), "b1": noise(70), "w2": noise(9, 70), "b2": noise(1, 9) * 10}
    return save(nodes, weights, ROWS, 2, **options)


def output_of(sprat, model, sample):
    sprat("run", model, "-i", sample, "-o", "outputs")
    return np.load("outputs/0_y.npy")


class Quantized:
    """Quantizes model.onnx, and measures the result apart from the quantizer."""

    def __init__(self, sprat, *flags):
        self.report = sprat("quantize", "model.onnx", "--data", "data", "-o", "out.onnx", *flags)
        onnx.checker.check_model("out.onnx", full_check=True)
        self.proto = onnx.load("out.onnx")
        self.nodes = self.proto.graph.node
        self.operators = Counter(each.op_type for each in self.nodes)
        self.constants = {each.name: numpy_helper.to_array(each) for each in self.proto.graph.initializer}
        np.save("all.npy", np.concatenate([np.load(file) for file in sorted(Path("data").glob("*.npy"))]))
        wanted, got = (output_of(sprat, model, "all.npy") for model in ("model.onnx", "out.onnx"))
        self.difference = got - wanted
        self.error = np.linalg.norm(self.difference) / np.linalg.norm(wanted)
        self.reported_error = float(re.search(r"float32: (\S+) of", self.report)[1])

    def scales(self):
        """Of each activation that is rounded."""
        return {n.input[0]: float(self.constants[n.input[1]]) for n in self.nodes if n.op_type == "QuantizeLinear"}

    def weights(self):
        return [array for array in self.constants.values() if array.dtype == "int8" and array.ndim > 1]
