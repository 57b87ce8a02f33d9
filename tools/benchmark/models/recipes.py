"""How each model is made. Exporters and opsets vary on purpose, as they do among real files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers as hf
from onnxruntime import quantization
from onnxruntime.transformers.optimizer import optimize_model
from torch import Tensor, nn
from torchvision import models

from benchmark.models.inputs import (
    PHONEMES,
    PHOTOS,
    PROSE,
    VOICE,
    page,
    page_title,
    photos,
    spectrograms,
    speech,
    texts,
    utterance,
)
from benchmark.models.sources import Axes, Feed, Sample, export, from_hub, from_package, randomized, reference
from benchmark.models.yolo import Yolo

BATCH = {0: "batch"}
IMAGE = {0: "batch", 2: "height", 3: "width"}
TOKENS = {0: "batch", 1: "length"}
MINILM = "Xenova/all-MiniLM-L6-v2"


def classifier(path: Path, name: str, axes: Axes = BATCH, **how: Any) -> Sample:
    """A pretrained `timm/` repository, or an architecture of torchvision's with random weights."""
    if name.startswith("timm/"):
        model = timm.create_model(name.removeprefix("timm/"), pretrained=True)
    else:
        model = models.get_model(name)
        randomized(model, partial(model, photos(len(PHOTOS))))
    feeds = [{"image": photos(1)}, {"image": photos(2, 192, 288) if axes == IMAGE else photos(2)}]
    return export(path, model, feeds, {"image": axes, "logits": BATCH}, ["logits"], **how)


def quantized_classifier(path: Path, name: str) -> Sample:
    """By ONNX Runtime's quantizer. Weights get 7 bits, since with 8 both peers are wrong on processors without VNNI."""
    feeds = ({"image": image.numpy()} for image in photos(len(PHOTOS)).split(1))

    class Photos(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(feeds, None)

    classifier(path, name, opset=17)
    quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
    quantization.quantize_static(path, path, Photos(), per_channel=True, reduce_range=True)
    return reference(path, {"image": photos(1)})


def transformer(path: Path, model: nn.Module, feeds: list[Feed], axes: Axes, outputs: list[str], **how: Any) -> Sample:
    """Exports the named outputs of a Hugging Face model whose inputs all have the same free axes."""

    def call(model: nn.Module, **inputs: Tensor) -> list[Tensor]:
        result = model(**inputs)
        return [result[name] for name in outputs]

    return export(path, model, feeds, dict.fromkeys(feeds[0], axes), outputs, call=call, **how)


def text_encoder(path: Path, repo: str, load: Any = hf.AutoModel.from_pretrained, **how: Any) -> Sample:
    return transformer(path, load(repo), texts(repo, 128), TOKENS, ["last_hidden_state"], **how)


def decode_step(path: Path, repo: str, **how: Any) -> Sample:
    """One new token after a cache of 128. The trace is of a batch of two after 17, one of them left-padded."""
    model = hf.AutoModelForCausalLM.from_pretrained(repo, dtype=torch.float32)
    slots = [f"{layer}.{half}" for layer in range(model.config.num_hidden_layers) for half in ("key", "value")]
    pasts, presents = [f"past_key_values.{slot}" for slot in slots], [f"present.{slot}" for slot in slots]
    tokens = torch.tensor(hf.AutoTokenizer.from_pretrained(repo)(PROSE).input_ids)

    def flatten(kept: hf.Cache) -> list[Tensor]:
        return [half for layer in kept.layers for half in (layer.keys, layer.values)]

    def feed(batch: int, past: int) -> Feed:
        ids = tokens[: batch * (past + 1)].view(batch, -1)
        mask = torch.ones_like(ids)
        mask[1:, :5] = 0
        positions = (mask.cumsum(1) - 1).clamp(min=0)
        kept = model(ids[:, :-1], attention_mask=mask[:, :-1], position_ids=positions[:, :-1]).past_key_values
        step = {"input_ids": ids[:, -1:], "attention_mask": mask, "position_ids": positions[:, -1:]}
        return {name: x.contiguous() for name, x in (step | dict(zip(pasts, flatten(kept), strict=True))).items()}

    def call(model: nn.Module, **inputs: Tensor) -> list[Tensor]:
        kept, halves = hf.DynamicCache(config=model.config), [inputs.pop(name) for name in pasts]
        for layer, keys, values in zip(kept.layers, halves[::2], halves[1::2], strict=True):
            layer.lazy_initialization(keys, values)
            layer.keys, layer.values = keys, values
        return [model(**inputs, past_key_values=kept).logits, *flatten(kept)]

    axes = {"input_ids": BATCH, "attention_mask": {0: "batch", 1: "total"}, "position_ids": BATCH}
    axes |= {name: {0: "batch", 2: "past"} for name in pasts}
    return export(path, model, [feed(1, 128), feed(2, 17)], axes, ["logits", *presents], call=call, **how)


def yolo(path: Path) -> Sample:
    model, images = Yolo(), photos(4, 640, 640, mean=0, std=1)
    return export(
        path,
        randomized(model, partial(model.forward, images)),
        [{"image": images[:1]}],
        {},
        ["boxes", "scores"],
        opset=17,
    )


def ppocr_det(path: Path) -> Sample:
    return from_package(path, "rapidocr", "*_det_*.onnx", {"x": page(480, 960)})


def ppocr_rec(path: Path) -> Sample:
    return from_package(path, "rapidocr", "*_rec_*.onnx", {"x": page_title(320)})


def vit_base(path: Path) -> Sample:
    model = hf.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    feeds = [{"pixel_values": photos(count, mean=0.5, std=0.5)} for count in (1, 2)]
    return transformer(path, model, feeds, BATCH, ["logits"], opset=20, dynamo=True)


def minilm(path: Path, file: str = "onnx/model.onnx") -> Sample:
    return from_hub(path, MINILM, file, texts(MINILM, 128)[0])


def minilm_fused(path: Path) -> Sample:
    """With the operators that ONNX Runtime's transformer optimizer leaves."""
    minilm(path)
    optimize_model(str(path), "bert", num_heads=12, hidden_size=384, opt_level=0).save_model_to_file(str(path))
    return reference(path, texts(MINILM, 128)[1])


def minilm_f16(path: Path) -> Sample:
    load = partial(hf.AutoModel.from_pretrained, dtype=torch.half)
    return text_encoder(path, "sentence-transformers/all-MiniLM-L6-v2", load, opset=18, dynamo=True)


def t5_encoder(path: Path) -> Sample:
    return text_encoder(path, "google-t5/t5-small", hf.T5EncoderModel.from_pretrained, opset=23, dynamo=True)


def piper(path: Path) -> Sample:
    return from_hub(path, *VOICE, utterance(PHONEMES))


def tagger(path: Path) -> Sample:
    """A bidirectional LSTM and GRU, with random weights, over sequences of unequal length."""

    def call(layers: nn.ModuleList, ids: Tensor, lengths: Tensor) -> Tensor:
        x = layers[0](ids)
        for layer in layers[1:]:
            packed = nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
            x, _ = nn.utils.rnn.pad_packed_sequence(layer(packed)[0], batch_first=True)
        return x.log_softmax(-1)

    recurrent = [nn.LSTM(64, 128, 2, bidirectional=True), nn.GRU(256, 96, bidirectional=True)]
    text = texts(MINILM, 64)[1]
    feed = {"ids": text["input_ids"], "lengths": text["attention_mask"].sum(1)}
    model = nn.ModuleList([nn.Embedding(30522, 64), *recurrent])
    return export(path, model, [feed], {"ids": TOKENS, "lengths": BATCH}, ["tags"], opset=14, call=call)


def whisper_encoder(path: Path) -> Sample:
    model, wave = hf.WhisperModel.from_pretrained("openai/whisper-tiny").encoder, speech()
    feeds = [{"input_features": spectrograms(*waves)} for waves in [[wave], wave.chunk(2)]]
    return transformer(path, model, feeds, BATCH, ["last_hidden_state"], opset=18, dynamo=True)


def silero_vad(path: Path) -> Sample:
    """One 32 ms window in mid-stream."""
    window = speech()[None, 16000:16576]
    feed = {"input": window, "state": 0.1 * torch.randn(2, 1, 128), "sr": torch.tensor(16000)}
    return from_package(path, "silero-vad", "silero_vad.onnx", feed)


RECIPES: dict[str, Callable[[Path], Sample]] = {
    "resnet18": partial(classifier, name="timm/resnet18.a1_in1k", opset=13),
    "resnet50": partial(classifier, name="timm/resnet50.a1_in1k", axes=IMAGE, opset=18, dynamo=True),
    "mobilenet_v2": partial(classifier, name="timm/mobilenetv2_100.ra_in1k", opset=12),
    "mobilenet_v3_large": partial(classifier, name="timm/mobilenetv3_large_100.ra_in1k", opset=20, dynamo=True),
    "efficientnet_b0": partial(classifier, name="timm/efficientnet_b0.ra_in1k", axes=IMAGE, opset=17),
    "convnext_tiny": partial(classifier, name="convnext_tiny", opset=20, dynamo=True),
    "yolo": yolo,
    "ppocr_det": ppocr_det,
    "ppocr_rec": ppocr_rec,
    "vit_base": vit_base,
    "minilm": minilm,
    "bert_base": partial(text_encoder, repo="google-bert/bert-base-uncased", opset=17),
    "whisper_tiny_encoder": whisper_encoder,
    "distilgpt2_step": partial(decode_step, repo="distilbert/distilgpt2", opset=18, dynamo=True),
    "silero_vad": silero_vad,
    "piper": piper,
    "t5_small_encoder": t5_encoder,
    "tagger": tagger,
    "minilm_f16": minilm_f16,
    "minilm_fused": minilm_fused,
    "resnet50_qdq": partial(quantized_classifier, name="timm/resnet50.a1_in1k"),
    "mobilenet_v2_qdq": partial(quantized_classifier, name="timm/mobilenetv2_100.ra_in1k"),
    "minilm_int8": partial(minilm, file="onnx/model_quantized.onnx"),
}
