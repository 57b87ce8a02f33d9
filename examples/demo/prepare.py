"""Writes what `make demo` needs into a folder: ResNet-50 as an ONNX file, its labels, and a photo of a cat."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from PIL import Image
from safetensors.numpy import load_file
from skimage import data

REPOSITORY = "microsoft/resnet-50"  # It has weights and labels, but no ONNX file.


class ResNet:
    """Lays out the graph of the transformers library's ResNetForImageClassification around its weights."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def node(self, name: str, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def conv(self, name: str, x: str, stride: int = 1, relu: bool = True) -> str:
        filters = f"{name}.convolution.weight"
        pads = [self.weights[filters].shape[-1] // 2] * 4
        x = self.node(f"{name}.conv", "Conv", x, filters, strides=[stride] * 2, pads=pads)
        statistics = [f"{name}.normalization.{part}" for part in ("weight", "bias", "running_mean", "running_var")]
        x = self.node(f"{name}.norm", "BatchNormalization", x, *statistics)
        return self.node(f"{name}.relu", "Relu", x) if relu else x

    def bottleneck(self, name: str, x: str, stride: int) -> str:
        y = self.conv(f"{name}.layer.0", x)
        y = self.conv(f"{name}.layer.1", y, stride)
        y = self.conv(f"{name}.layer.2", y, relu=False)
        if f"{name}.shortcut.convolution.weight" in self.weights:
            x = self.conv(f"{name}.shortcut", x, stride, relu=False)
        return self.node(f"{name}.relu", "Relu", self.node(f"{name}.add", "Add", y, x))

    def build(self, depths: list[int], classes: int) -> onnx.ModelProto:
        x = self.conv("resnet.embedder.embedder", "image", stride=2)
        x = self.node("max_pool", "MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, depth in enumerate(depths):
            for layer in range(depth):
                stride = 2 if stage > 0 and layer == 0 else 1
                x = self.bottleneck(f"resnet.encoder.stages.{stage}.layers.{layer}", x, stride)
        x = self.node("flatten", "Flatten", self.node("mean", "GlobalAveragePool", x))
        self.node("logits", "Gemm", x, "classifier.1.weight", "classifier.1.bias", transB=1)

        image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 3, 224, 224])
        logits = helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["batch", classes])
        used = {name for node in self.nodes for name in node.input}
        constants = [numpy_helper.from_array(array, name) for name, array in self.weights.items() if name in used]
        graph = helper.make_graph(self.nodes, "resnet50", [image], [logits], constants)
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder: Path = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_bytes())
    labels = [config["id2label"][str(index)] for index in range(len(config["id2label"]))]
    (folder / "labels.txt").write_text("\n".join(labels) + "\n", encoding="utf-8")
    Image.fromarray(data.chelsea()).save(folder / "cat.png")

    # The model comes last, and appears whole: make takes it to mean that all is there.
    weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    draft = folder / "resnet50.partial"
    draft.write_bytes(ResNet(weights).build(config["depths"], len(labels)).SerializeToString())
    draft.replace(folder / "resnet50.onnx")


if __name__ == "__main__":
    main()
