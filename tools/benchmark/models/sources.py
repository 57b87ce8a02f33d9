"""Ways to get a model file and its answers: from PyTorch for an export, else from ONNX Runtime, unoptimized."""

import shutil
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

from benchmark.case import Arrays

Feed = dict[str, Tensor]
Axes = dict[int, str]
Sample = tuple[Arrays, list[np.ndarray]]  # Inputs, and the right outputs.


def arrays(feed: Feed) -> Arrays:
    return {name: tensor.numpy() for name, tensor in feed.items()}


def reference(model: Path | str, feed: Feed) -> Sample:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return arrays(feed), ort.InferenceSession(model, options, ["CPUExecutionProvider"]).run(None, arrays(feed))


def from_hub(path: Path, repository: str, file: str, feed: Feed) -> Sample:
    shutil.copyfile(hf_hub_download(repository, file), path)
    return reference(path, feed)


def from_package(path: Path, package: str, pattern: str, feed: Feed) -> Sample:
    """Takes a file from an installed package without importing it."""
    [file] = [file for file in distribution(package).files or [] if file.match(pattern)]
    shutil.copyfile(str(file.locate()), path)
    return reference(path, feed)


class Positional(nn.Module):
    """Gives `call(model, **inputs)` the flat signature that the exporters want."""

    def __init__(self, model: nn.Module, call: Callable[..., Any], names: list[str]) -> None:
        super().__init__()
        self.model, self.call, self.names = model, call, names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        result = self.call(self.model, **dict(zip(self.names, inputs, strict=True)))
        return (result,) if isinstance(result, Tensor) else tuple(result)


def export(
    path: Path,
    model: nn.Module,
    feeds: list[Feed],
    axes: dict[str, Axes],
    outputs: list[str],
    *,
    opset: int,
    dynamo: bool = False,
    call: Callable[..., Any] = lambda model, **inputs: model(*inputs.values()),
) -> Sample:
    """The first feed is the timed one. The last is traced, since an exporter fixes any axis of size 1."""
    names = list(feeds[0])
    flat = Positional(model, call, names).eval()
    answers = [output.numpy() for output in flat(*feeds[0].values())]
    free = {"dynamic_shapes": (tuple(axes.get(name) for name in names),)} if dynamo else {"dynamic_axes": axes}
    example = tuple(feeds[-1].values())
    torch.onnx.export(
        flat, example, path, input_names=names, output_names=outputs, opset_version=opset, dynamo=dynamo, **free
    )
    return arrays(feeds[0]), answers


def randomized(model: nn.Module, run: Callable[[], object]) -> nn.Module:
    """Draws weights under which every layer matters, then fits BatchNorm's statistics to what `run` gives the model."""
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(0, 0.2)
        elif parameter.squeeze().dim() <= 1:  # Gains and layer scales, which often start at 0.
            parameter.uniform_(0.3, 1)
        else:
            nn.init.kaiming_normal_(parameter, nonlinearity="linear")
    model.eval()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.train()
    run()
    return model.eval()
