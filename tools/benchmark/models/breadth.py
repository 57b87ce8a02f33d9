"""Architectures beyond the suite, with random weights. The exporters, opsets and sizes vary on purpose."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
import transformers as hf
from torch import Tensor, nn
from torchvision import models

from benchmark.models.inputs import photos, speech
from benchmark.models.sources import Feed, Sample, export, randomized

Recipe = Callable[[Path], Sample]
Call = Callable[..., list[Tensor]]

SCRIPT = {"opset": 17}
DYNAMO = {"opset": 20, "dynamo": True}
FEWEST_SAMPLES = 4  # From which BatchNorm's statistics are taken.


def outputs_of(model: nn.Module, **inputs: Tensor) -> list[Tensor]:
    """The first result, or a detector's scores and boxes."""
    result = model(**inputs) if isinstance(model, hf.PreTrainedModel) else model(*inputs.values())
    if isinstance(result, Tensor):
        return [result]
    return [result["logits"], result["pred_boxes"]] if "pred_boxes" in result else [next(iter(result.values()))]


def head_outputs_of(detector: nn.Module, image: Tensor) -> list[Tensor]:
    """A torchvision detector before its boxes are decoded, which OpenVINO could not run with fixed shapes."""
    return list(detector.head(list(detector.backbone(image).values())).values())


def recipe(
    make: Callable[[], nn.Module], feed: Callable[[int], Feed], batch: int, how: dict[str, Any], call: Call = outputs_of
) -> Recipe:
    """The batch stays free, unless `how` says "fixed"."""

    def build(path: Path) -> Sample:
        options = dict(how)
        model, timed = make(), feed(batch)
        randomized(model, partial(call, model, **feed(FEWEST_SAMPLES)))
        outputs = [f"output_{index}" for index in range(len(call(model, **timed)))]
        feeds, axes = (
            ([timed], {}) if options.pop("fixed", False) else ([timed, feed(2)], {name: {0: "batch"} for name in timed})
        )
        return export(path, model, feeds, axes, outputs, call=call, **options)

    return build


def images(size: int, name: str = "image") -> Callable[[int], Feed]:
    return lambda count: {name: photos(count, size, size)}


def pixels(size: int) -> Callable[[int], Feed]:
    return images(size, "pixel_values")


def tokens(length: int) -> Callable[[int], Feed]:
    """Each text of a batch is a little shorter than the one before, and padded."""

    def feed(count: int) -> Feed:
        mask = torch.arange(length) < length - torch.arange(count)[:, None]
        return {"input_ids": torch.randint(5, 1000, (count, length)), "attention_mask": mask.long()}

    return feed


def sound(seconds: float) -> Callable[[int], Feed]:
    return lambda count: {"input_values": speech().unfold(0, int(16000 * seconds), 500)[:count].contiguous()}


def noise(name: str, *shape: int) -> Callable[[int], Feed]:
    """For features that are normalized before a model gets them."""
    return lambda count: {name: torch.randn(count, *shape)}


def from_timm(name: str, size: int, batch: int, how: dict[str, Any]) -> Recipe:
    return recipe(partial(timm.create_model, name, exportable=True), images(size), batch, how)


def from_torchvision(name: str, size: int, batch: int, how: dict[str, Any], **settings: Any) -> Recipe:
    return recipe(partial(models.get_model, name, **settings), images(size), batch, how)


def detector(name: str, size: int, batch: int, how: dict[str, Any]) -> Recipe:
    return recipe(partial(models.get_model, name, weights_backbone=None), images(size), batch, how, head_outputs_of)


def from_transformers(name: str, feed: Callable[[int], Feed], batch: int, how: dict[str, Any], **config: Any) -> Recipe:
    def make() -> nn.Module:
        kind = getattr(hf, name)
        return kind(kind.config_class(**config))

    return recipe(make, feed, batch, how)


def widths(hidden: int, layers: int, heads: int, inner: int) -> dict[str, Any]:
    return {
        "hidden_size": hidden,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "intermediate_size": inner,
    }


FIXED_SCRIPT = SCRIPT | {"fixed": True}
FIXED_DYNAMO = DYNAMO | {"fixed": True}
DECODER = {"use_cache": False, "vocab_size": 8000}

RECIPES: dict[str, Recipe] = {
    "vgg11": from_torchvision("vgg11_bn", 224, 1, SCRIPT),
    "squeezenet": from_torchvision("squeezenet1_1", 224, 16, DYNAMO),
    "googlenet": from_torchvision("googlenet", 224, 1, SCRIPT, aux_logits=False, init_weights=False),
    "mnasnet": from_torchvision("mnasnet1_0", 128, 16, SCRIPT),
    "efficientnet_v2": from_torchvision("efficientnet_v2_s", 384, 1, SCRIPT),
    "regnet_x": from_torchvision("regnet_x_800mf", 224, 1, DYNAMO),
    "ghostnet": from_timm("ghostnet_100", 224, 1, SCRIPT),
    "hrnet": from_timm("hrnet_w18_small_v2", 224, 1, SCRIPT),
    "res2net": from_timm("res2net50_26w_4s", 224, 1, SCRIPT),
    "resnest": from_timm("resnest14d", 224, 1, DYNAMO),
    "nfnet": from_timm("eca_nfnet_l0", 224, 1, FIXED_SCRIPT),
    "levit": from_timm("levit_128s", 224, 1, SCRIPT),
    "deit": from_timm("deit_tiny_patch16_224", 224, 16, SCRIPT),
    "swin_v2": from_timm("swinv2_tiny_window8_256", 256, 1, SCRIPT),
    "maxvit": from_timm("maxvit_rmlp_pico_rw_256", 256, 1, SCRIPT),
    "poolformer": from_timm("poolformer_s12", 224, 1, DYNAMO),
    "gmlp": from_timm("gmlp_ti16_224", 224, 1, SCRIPT),
    "edgenext": from_timm("edgenext_xx_small", 256, 1, SCRIPT),
    "efficientvit": from_timm("efficientvit_b1", 224, 1, SCRIPT),
    "ssdlite": detector("ssdlite320_mobilenet_v3_large", 320, 1, SCRIPT),
    "fcos": detector("fcos_resnet50_fpn", 320, 1, SCRIPT),
    "rt_detr": from_transformers("RTDetrForObjectDetection", pixels(320), 1, FIXED_SCRIPT, decoder_layers=3),
    "deeplab_v3": from_torchvision("deeplabv3_mobilenet_v3_large", 512, 1, SCRIPT, weights_backbone=None),
    "segformer": from_transformers("SegformerForSemanticSegmentation", pixels(512), 1, DYNAMO, num_labels=19),
    "swin2sr": from_transformers(
        "Swin2SRForImageSuperResolution", pixels(64), 1, FIXED_SCRIPT, embed_dim=60, depths=[4, 4], num_heads=[6, 6]
    ),
    "albert": from_transformers("AlbertModel", tokens(16), 1, SCRIPT, **widths(768, 12, 12, 3072)),
    "deberta_v2": from_transformers(
        "DebertaV2Model",
        tokens(256),
        1,
        SCRIPT,
        **widths(384, 6, 6, 1536),
        vocab_size=8000,
        relative_attention=True,
        pos_att_type=["p2c", "c2p"],
        position_buckets=256,
    ),
    "mobilebert": from_transformers("MobileBertModel", tokens(128), 1, SCRIPT, num_hidden_layers=8),
    "electra": from_transformers("ElectraModel", tokens(64), 16, DYNAMO, num_hidden_layers=6),
    "llama": from_transformers(
        "LlamaForCausalLM", tokens(512), 1, DYNAMO, **widths(576, 4, 9, 1536), num_key_value_heads=3, **DECODER
    ),
    "wav2vec2": from_transformers("Wav2Vec2ForCTC", sound(3), 1, SCRIPT, num_hidden_layers=4),
    "conformer": from_transformers(
        "Wav2Vec2BertModel", noise("input_features", 200, 160), 1, DYNAMO, **widths(256, 6, 4, 1024)
    ),
    "hifigan": from_transformers("SpeechT5HifiGan", noise("spectrogram", 40, 80), 1, SCRIPT),
    "fcn": from_torchvision("fcn_resnet50", 256, 1, SCRIPT, weights_backbone=None),
    "dla": from_timm("dla34", 224, 1, SCRIPT),
    "resnet_v2_gn": from_timm("resnetv2_50d_gn", 224, 1, SCRIPT),
    "mixnet": from_timm("mixnet_m", 224, 1, SCRIPT),
    "xcit": from_timm("xcit_nano_12_p16_224", 224, 16, SCRIPT),
    "pvt_v2": from_timm("pvt_v2_b0", 224, 1, DYNAMO),
    "yolos": from_transformers(
        "YolosForObjectDetection", pixels(416), 1, FIXED_SCRIPT, image_size=[416, 416], **widths(192, 6, 3, 768)
    ),
    "modernbert": from_transformers("ModernBertModel", tokens(384), 1, DYNAMO, **widths(384, 4, 6, 576)),
    "squeezebert": from_transformers("SqueezeBertModel", tokens(32), 16, SCRIPT, num_hidden_layers=4),
    "sew": from_transformers("SEWModel", sound(2), 1, SCRIPT, **widths(256, 4, 4, 1024)),
    "repvgg": from_timm("repvgg_a0", 224, 1, DYNAMO),
    "cspdarknet": from_timm("cspdarknet53", 256, 1, SCRIPT),
    "rexnet": from_timm("rexnet_100", 160, 16, SCRIPT),
    "mobilevit_v2": from_timm("mobilevitv2_050", 256, 1, SCRIPT),
    "tiny_vit": from_timm("tiny_vit_5m_224", 224, 1, DYNAMO),
    "retinanet": detector("retinanet_resnet50_fpn", 384, 1, SCRIPT),
    "lraspp": from_torchvision("lraspp_mobilenet_v3_large", 512, 1, DYNAMO, weights_backbone=None),
    "mpnet": from_transformers("MPNetModel", tokens(32), 16, SCRIPT, **widths(384, 6, 12, 1536)),
    "gpt_neox": from_transformers("GPTNeoXForCausalLM", tokens(256), 1, DYNAMO, **widths(512, 6, 8, 2048), **DECODER),
    "ast": from_transformers(
        "ASTModel", noise("input_values", 512, 128), 1, SCRIPT, max_length=512, **widths(384, 6, 6, 1536)
    ),
    "fbnet_v3": from_timm("fbnetv3_b", 256, 1, DYNAMO),
    "se_resnext": from_timm("seresnext26d_32x4d", 224, 1, SCRIPT),
    "xception": from_timm("xception41", 299, 1, SCRIPT),
    "fastvit": from_timm("fastvit_t8", 256, 1, SCRIPT),
    "pit": from_timm("pit_ti_224", 224, 16, DYNAMO),
    "ssd": detector("ssd300_vgg16", 300, 1, SCRIPT),
    "glpn": from_transformers("GLPNForDepthEstimation", pixels(320), 1, FIXED_SCRIPT),
    "roformer": from_transformers(
        "RoFormerModel", tokens(48), 16, SCRIPT, **widths(384, 6, 6, 1536), embedding_size=384
    ),
    "opt": from_transformers("OPTForCausalLM", tokens(128), 1, DYNAMO, hidden_size=768, num_hidden_layers=4, **DECODER),
    "wavlm": from_transformers("WavLMModel", sound(2), 1, SCRIPT, num_hidden_layers=4),
}
