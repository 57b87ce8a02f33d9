"""ONNX's standard backend interface, through which its test runner drives sprat. It needs the package onnx.

onnx.backend.test.BackendTest(sprat.backend)
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import sprat


class Prepared(base.BackendRep):
    def __init__(self, model: sprat.Model, fed: Sequence[str]) -> None:
        """`fed` names the inputs that a list feeds."""
        self.model = model
        self._fed = fed
        self._outputs = base.namedtupledict("Outputs", [port.name for port in model.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The inputs are a mapping, a list, or one array. The outputs can be read by position or by name."""
        values = [inputs] if isinstance(inputs, np.ndarray) else inputs
        if not isinstance(values, Mapping) and len(values) == len(self._fed):
            values = dict(zip(self._fed, values, strict=True))
        return self._outputs(*self.model.run_list(values))


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> Prepared:
        """Keywords that are options of `sprat.load` count. The test runner passes others too, such as tolerances."""
        place = base.Device(device)
        options: dict[str, Any] = {key: kwargs[key] for key in kwargs.keys() & sprat.Options.__optional_keys__}
        if place.type == base.DeviceType.CUDA:
            options |= {"device": "cuda", "gpu": place.device_id}
        weights = {tensor.name for tensor in model.graph.initializer}
        fed = [port.name for port in model.graph.input if port.name not in weights]
        return Prepared(sprat.load(model.SerializeToString(), **options), fed)

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """The inputs are arrays, one for each that the node does not omit."""
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        version = kwargs.get("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        graph = helper.make_graph([node], node.op_type, declared, outputs)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device, **kwargs).run(arrays)

    @classmethod
    @cache
    def supports_device(cls, device: str) -> bool:
        """A GPU is supported if a model loads on it."""
        try:
            cls.run_node(helper.make_node("Identity", ["x"], ["y"]), [np.float32(0)], device, threads=1)
        except sprat.DeviceError:
            return False
        return True


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
