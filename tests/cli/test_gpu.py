"""A small model of each architecture, on the simulated GPU and on the CPU, against onnx's reference evaluator."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from gpu_check import small_models
from gpu_check.subjects import TOLERANCES, distance

each_architecture = pytest.mark.parametrize("name", small_models.ARCHITECTURES)


@dataclass
class Sample:
    model: onnx.ModelProto
    feed: dict
    answers: list

    def arguments(self):
        onnx.save(self.model, "model.onnx")
        for name, values in self.feed.items():
            np.save(f"{name}.npy", values)
        return ["model.onnx", *(f"--input={name}={name}.npy" for name in self.feed)]

    def error(self, sprat, *flags):
        sprat("run", *self.arguments(), "-o", "out", *flags)
        return distance([np.load(file) for file in sorted(Path("out").iterdir())], self.answers)

    def steps(self, sprat, *flags):
        return json.loads(sprat("profile", *self.arguments(), *flags, "--runs=1", "--json"))["steps"]


@cache
def samples(name):
    builder = small_models.build(name)
    model = builder.model()
    evaluator = ReferenceEvaluator(model)
    return [Sample(model, feed, evaluator.run(None, feed)) for feed in builder.feeds(np.random.default_rng(0))]


@each_architecture
@pytest.mark.parametrize("flags", [[], ["--tune"]], ids=["plain", "tuned"])
def test_on_the_cpu(sprat, name, flags):
    assert max(sample.error(sprat, *flags) for sample in samples(name)) < TOLERANCES["f32"]


@each_architecture
@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_on_the_gpu(sprat, simulated_gpu, name, precision):
    flags = ["--device=cuda", f"--precision={precision}"]
    assert max(sample.error(sprat, *flags) for sample in samples(name)) < TOLERANCES[precision]
    steps = samples(name)[0].steps(sprat, *flags)
    assert {(step["operation"], step["output"]) for step in steps if step["device"] != "cuda"} == set()
    assert {step["precision"] for step in steps if step["gflops"] > 0} == {precision}


@pytest.mark.parametrize(
    ("name", "precision", "flag", "kernels"),
    [
        ("resnet", "bf16", "--enable=early-launch,branches", ["mma conv"]),
        ("resnet", "f16", "--disable=tensor-cores", ["cudnn conv", "cublas conv"]),
        ("resnet", "f16", "--disable=tensor-cores,library-epilogues", ["cudnn conv", "epilogue"]),
        ("resnet", "f16", "--disable=tensor-cores,cudnn,cublas", ["plain conv"]),
        ("resnet", "f32", "--workspace=0", ["conv"]),
        ("yolo", "f16", "--disable=tensor-cores", ["cudnn conv"]),
        ("bert", "bf16", "--enable=separate-buffers", ["mma gemm", "mma attention"]),
        ("bert", "f16", "--disable=tensor-cores", ["cublas gemm"]),
        ("bert", "f16", "--disable=normalize,gather", ["mma gemm"]),
        ("gpt2_step", "f16", "--tune", ["gemm"]),
    ],
)
def test_other_ways_on_the_gpu(sprat, simulated_gpu, name, precision, flag, kernels):
    sample, flags = samples(name)[0], ["--device=cuda", f"--precision={precision}", flag]
    assert sample.error(sprat, *flags) < TOLERANCES[precision]
    used = ", ".join(step["kernel"] for step in sample.steps(sprat, *flags))
    assert [kernel for kernel in kernels if kernel not in used] == []
