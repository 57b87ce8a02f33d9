"""The models that are timed or checked. Naming them here needs no PyTorch; `recipes` makes them."""

import subprocess
import sys
from pathlib import Path

from benchmark.case import TOLERANCE, Case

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

# Of `breadth`: those whose profiles have guided changes, and those that have only been timed.
STUDIED = """
    vgg11 squeezenet googlenet mnasnet efficientnet_v2 regnet_x ghostnet hrnet res2net resnest nfnet levit deit
    swin_v2 maxvit poolformer gmlp edgenext efficientvit ssdlite fcos rt_detr deeplab_v3 segformer swin2sr albert
    deberta_v2 mobilebert electra llama wav2vec2 conformer hifigan fcn dla resnet_v2_gn mixnet xcit pvt_v2 yolos
    modernbert squeezebert sew repvgg cspdarknet rexnet mobilevit_v2 tiny_vit retinanet lraspp mpnet gpt_neox ast
""".split()  # noqa: SIM905
FRESH = """
    fbnet_v3 se_resnext xception fastvit pit ssd glpn roformer opt wavlm
""".split()  # noqa: SIM905

SUITES = {"speed": NAMES, "studied": STUDIED, "fresh": FRESH}

# Each with its original.
QUANTIZED = {
    "resnet50_qdq": "resnet50",
    "mobilenet_v2_qdq": "mobilenet_v2",
    "minilm_int8": "minilm",
}

# Only `make test-models` runs these.
UNTIMED = ["piper", "t5_small_encoder", "tagger", "minilm_f16", "minilm_fused"]

# Of the models that magnify rounding. In a quantized one, a value that rounds the other way spreads through all layers.
TOLERANCES = {"piper": 1e-3, "minilm_f16": 1e-2, "resnet50_qdq": 0.05, "mobilenet_v2_qdq": 0.08, "minilm_int8": 0.2}


def find_or_build(root: Path, name: str) -> Case:
    """Builds in another process, so that PyTorch's threads and memory are gone before any timing."""
    if not (root / name).exists():
        print(f"building {name}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "benchmark.models.build", root / name], check=True)
    return Case.at(root / name, TOLERANCES.get(name, TOLERANCE))
