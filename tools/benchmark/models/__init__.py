"""The models that are timed or checked. Naming them here needs no PyTorch; `recipes` makes them."""

import subprocess
import sys
from pathlib import Path

from benchmark.case import Case

NAMES = [
    "resnet18",
    "resnet50",
    "mobilenet_v2",
    "mobilenet_v3_large",
    "efficientnet_b0",
    "convnext_tiny",
    "yolo",
    "ppocr_det",
    "ppocr_rec",
    "vit_base",
    "minilm",
    "bert_base",
    "whisper_tiny_encoder",
    "distilgpt2_step",
    "silero_vad",
]

# Only `make test-models` runs these. Each has a tolerance, which is wide where the model magnifies rounding.
UNTIMED = {
    "piper": 1e-3,
    "t5_small_encoder": 1e-4,
    "tagger": 1e-4,
    "minilm_f16": 1e-2,
    "minilm_fused": 1e-4,
    "minilm_int8": 0.2,
}


def find_or_build(root: Path, name: str) -> Case:
    """Builds in another process, so that PyTorch's threads and memory are gone before any timing."""
    if not (root / name).exists():
        print(f"building {name}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "benchmark.models.build", root / name], check=True)
    return Case.at(root / name)
