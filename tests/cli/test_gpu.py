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
    steps = json.loads(sprat("profile", *samples(name)[0].arguments(), *flags, "--runs=1", "--json"))["steps"]
    assert {(step["operation"], step["output"]) for step in steps if step["device"] != "cuda"} == set()


@pytest.mark.parametrize("name", ["resnet", "bert"])
@pytest.mark.parametrize(
    ("precision", "flag"),
    [
        ("bf16", "--threads=1"),
        ("f16", "--tune"),
        ("f16", "--workspace=0"),
        ("f16", "--disable=cudnn,cublas"),
        ("f16", "--disable=conv,normalize"),
        ("f16", "--enable=separate-buffers"),
    ],
)
def test_other_ways_on_the_gpu(sprat, simulated_gpu, name, precision, flag):
    assert samples(name)[0].error(sprat, "--device=cuda", f"--precision={precision}", flag) < TOLERANCES[precision]
