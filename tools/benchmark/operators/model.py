"""A problem as a case for sprat."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmark.case import Arrays, Case
from benchmark.operators.problems import Problem

TO_CHANNELS_LAST, TO_CHANNELS_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


def ports(arrays: Arrays) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in arrays.items()
    ]


def stored_channels_last(arrays: Arrays) -> Arrays:
    return {f"{name}_last": array.transpose(TO_CHANNELS_LAST) for name, array in arrays.items()}


def write_case(folder: Path, problem: Problem, answer: np.ndarray, channels_last: bool) -> Case:
    """With `channels_last`, the inputs and the output lie in memory as PyTorch's do in its format of that name."""
    inputs, answers = problem.inputs, {"y": answer}
    operands = [*inputs, *problem.constants]
    nodes = [helper.make_node(problem.op_type, operands, ["y"], domain=problem.domain, **problem.attributes)]
    if channels_last:
        before = [helper.make_node("Transpose", [f"{name}_last"], [name], perm=TO_CHANNELS_FIRST) for name in inputs]
        nodes = [*before, *nodes, helper.make_node("Transpose", ["y"], ["y_last"], perm=TO_CHANNELS_LAST)]
        inputs, answers = stored_channels_last(inputs), stored_channels_last(answers)
    constants = [numpy_helper.from_array(array, name) for name, array in problem.constants.items()]
    graph = helper.make_graph(nodes, folder.name, ports(inputs), ports(answers), constants)
    opsets = [helper.make_opsetid("", 22), helper.make_opsetid("ai.sprat", 1)]

    case = Case.at(folder)
    case.write(inputs, answers)
    onnx.save(helper.make_model(graph, opset_imports=opsets), case.model)
    return case
