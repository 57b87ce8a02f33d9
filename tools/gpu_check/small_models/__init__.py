"""A small model of each architecture of the benchmark, with the real file's idioms, made by the onnx package alone."""

from collections.abc import Callable

from gpu_check.small_models import convolutional, sequential
from gpu_check.small_models.builder import Builder

ARCHITECTURES: dict[str, Callable[[Builder], None]] = {
    architecture.__name__: architecture
    for architecture in (
        convolutional.resnet,
        convolutional.mobilenet_v2,
        convolutional.mobilenet_v3,
        convolutional.efficientnet,
        convolutional.convnext,
        convolutional.yolo,
        convolutional.ocr_detector,
        convolutional.ocr_recogniser,
        sequential.vit,
        sequential.minilm,
        sequential.bert,
        sequential.whisper_encoder,
        sequential.gpt2_step,
        sequential.silero,
    )
}


def build(name: str) -> Builder:
    builder = Builder(name)
    ARCHITECTURES[name](builder)
    return builder
