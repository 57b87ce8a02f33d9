"""The models that are checked, their inputs, and how close an answer must be."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from gpu_check import small_models
from gpu_check.small_models.builder import Feed, normal

FULL_SIZE = ["resnet50", "mobilenet_v2_full", "efficientnet_b0", "vit_b_16", "bert_base"]
BATCHES = [1, 32]
# Of a small model's error, as a share of the right answer's norm.
TOLERANCES = {"f32": 1e-4, "f16": 5e-3, "bf16": 4e-2}


@dataclass(frozen=True)
class Subject:
    file: Path
    feeds: Callable[[np.random.Generator], list[Feed]]  # Fresh inputs at each size that is checked.
    leeway: float = 1  # Rounding errors grow with depth.


def model_file(folder: Path, name: str) -> Path:
    return folder / name / "model.onnx"


def full_size_feed(name: str, batch: int, random: np.random.Generator) -> Feed:
    if name == "bert_base":
        ids = random.integers(30000, size=(batch, 128))
        return {"input_ids": ids, "token_type_ids": np.zeros_like(ids), "attention_mask": np.ones_like(ids)}
    return {"image": normal(random, (batch, 3, 224, 224))}


def subject(folder: Path, name: str) -> Subject:
    """A full-size model must have been exported into the folder. A small one is written there."""
    file = model_file(folder, name)
    if name in FULL_SIZE:
        return Subject(file, lambda random: [full_size_feed(name, batch, random) for batch in BATCHES], leeway=10)
    builder = small_models.build(name)
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f"{os.getpid()}.onnx")  # Another process may be reading the file.
    onnx.save(builder.model(), draft)
    draft.replace(file)
    return Subject(file, builder.feeds)


def distance(outputs: Sequence[np.ndarray], answers: Sequence[np.ndarray]) -> float:
    """The worst output's error, as a share of its answer's norm. Infinite for a wrong shape or a NaN."""
    if [output.shape for output in outputs] != [answer.shape for answer in answers]:
        return np.inf
    errors = [np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(outputs, answers, strict=True)]
    return float(np.nan_to_num(errors, nan=np.inf, posinf=np.inf).max())
