"""The full-size models in PyTorch, and the clock that times both it and sprat."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from benchmark.models.sources import Positional, randomized
from gpu_check.subjects import full_size_feed


def example(name: str, batch: int) -> dict[str, torch.Tensor]:
    feed = full_size_feed(name, batch, np.random.default_rng(0))
    return {port: torch.from_numpy(values) for port, values in feed.items()}


def network(name: str) -> torch.nn.Module:
    """With random weights. It takes the inputs of `example` in order, and gives a tuple of one tensor."""
    torch.manual_seed(0)
    sample = example(name, 4)
    if name in {"vit_b_16", "bert_base"}:
        import transformers as hf  # Each of the two packages takes seconds to import.

        if name == "bert_base":
            bert = hf.BertModel(hf.BertConfig(), add_pooling_layer=False)
            return Positional(bert, lambda model, **inputs: model(**inputs).last_hidden_state, list(sample)).eval()
        vit = hf.ViTForImageClassification(hf.ViTConfig(num_labels=1000))
        return Positional(vit, lambda model, image: model(image).logits, list(sample)).eval()
    from torchvision import models

    convolutional = randomized(models.get_model(name.removesuffix("_full")), sample["image"])
    return Positional(convolutional, lambda model, image: model(image), list(sample)).eval()


def median_ms(run: Callable[[], Any], device: str) -> float:
    """Of one call among many that are enqueued back to back."""

    def mean_seconds(calls: int) -> float:
        torch.get_device_module(device).synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            run()
        torch.get_device_module(device).synchronize()
        return (time.perf_counter() - start) / calls

    mean_seconds(3)
    calls = 1 + int(0.04 / mean_seconds(3))
    return 1e3 * statistics.median(mean_seconds(calls) for _ in range(7))
