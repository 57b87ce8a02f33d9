"""Real photos, text and speech as inputs, since an engine's speed can depend on the data."""

import json
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
import transformers as hf
from huggingface_hub import hf_hub_download
from scipy.signal import resample_poly
from skimage import data
from torch import Tensor
from torch.nn import functional as F

from benchmark.models.sources import Feed, reference

PHOTOS = [data.chelsea, data.coffee, data.astronaut, data.rocket, data.immunohistochemistry, data.retina]
SENTENCES = [  # From Melville's Moby-Dick.
    "Call me Ishmael.",
    "Some years ago, never mind how long precisely, having little or no money in my purse, and nothing particular to "
    "interest me on shore, I thought I would sail about a little and see the watery part of the world.",
    "It is a way I have of driving off the spleen and regulating the circulation.",
    "Whenever I find myself growing grim about the mouth; whenever it is a damp, drizzly November in my soul; "
    "whenever I find myself involuntarily pausing before coffin warehouses, and bringing up the rear of every funeral "
    "I meet; and especially whenever my hypos get such an upper hand of me, that it requires a strong moral principle "
    "to prevent me from deliberately stepping into the street, and methodically knocking people's hats off, then, I "
    "account it high time to get to sea as soon as I can.",
    "This is my substitute for pistol and ball.",
    "With a philosophical flourish Cato throws himself upon his sword; I quietly take to the ship.",
    "There is nothing surprising in this.",
]
PROSE = " ".join(SENTENCES)
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ, ænd ðˈɛn ɹˈʌnz ˌɪntʊ ðə fˈɔːɹɪst."  # noqa: RUF001
VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


def resized(pictures: Sequence[np.ndarray], height: int, width: int) -> Tensor:
    """Grey or RGB pictures as one [N, 3, height, width] batch in 0..1."""
    planes = [torch.tensor(np.atleast_3d(p) / 255).float().permute(2, 0, 1).expand(1, 3, -1, -1) for p in pictures]
    return torch.cat([F.interpolate(p, (height, width), mode="bilinear", antialias=True) for p in planes]).contiguous()


def photos(count: int, height: int = 224, width: int = 224, mean: float = 0.45, std: float = 0.225) -> Tensor:
    """After the last photo, they come again, turned."""
    pictures = [np.rot90(PHOTOS[index % len(PHOTOS)](), index // len(PHOTOS)) for index in range(count)]
    return (resized(pictures, height, width) - mean) / std


def page(height: int, width: int) -> Tensor:
    """A scanned page, as PP-OCR wants it."""
    return 2 * resized([data.page()], height, width) - 1


def page_title(width: int) -> Tensor:
    return 2 * resized([data.page()[8:38, :300]], 48, width) - 1


def texts(repo: str, length: int) -> list[Feed]:
    """One text of exactly `length` tokens, then a padded batch of three."""
    encode = partial(hf.AutoTokenizer.from_pretrained(repo), return_tensors="pt")
    return [dict(encode(PROSE, truncation=True, max_length=length)), dict(encode(SENTENCES[:3], padding=True))]


def utterance(phonemes: str) -> Feed:
    """Piper's inputs. Both noise scales are 0, so the voice is deterministic."""
    table = json.loads(Path(hf_hub_download(VOICE[0], VOICE[1] + ".json")).read_bytes())["phoneme_id_map"]
    ids = [table[symbol][0] for symbol in "_".join(f"^{phonemes}$")]
    return {
        "input": torch.tensor([ids]),
        "input_lengths": torch.tensor([len(ids)]),
        "scales": torch.tensor([0.0, 1, 0]),
    }


@cache
def speech() -> Tensor:
    """About five seconds of synthesized English, at 16 kHz."""
    _, [wave] = reference(hf_hub_download(*VOICE), utterance(PHONEMES))
    return torch.tensor(resample_poly(wave.ravel(), 16000, 22050)).float()


def spectrograms(*waves: Tensor) -> Tensor:
    extract = hf.WhisperFeatureExtractor()
    return extract([wave.numpy() for wave in waves], sampling_rate=16000, return_tensors="pt").input_features
