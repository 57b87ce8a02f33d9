"""Compiles a model with torch.compile, frozen and at f16, then times it in a CUDA graph once standard input closes."""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from gpu_check.background import READY
from gpu_check.networks import example, median_ms, network


def captured(run: Callable[[], Any]) -> Any:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    return graph.replay


def main(name: str, batch: str, device: str) -> None:
    torch.backends.cudnn.benchmark = True
    images = {"dtype": torch.float16, "memory_format": torch.channels_last}
    inputs = [
        x.to(device, **images) if x.is_floating_point() else x.to(device) for x in example(name, int(batch)).values()
    ]
    with torch.no_grad():
        run = partial(torch.compile(network(name).to(device, **images)), *inputs)
        for _ in range(3):
            run()
        timed = captured(run) if device == "cuda" else run
        print(READY)
        sys.stdin.read()
        print(f"{median_ms(timed, device):.3f} ms")
    os._exit(0)  # Winding down takes seconds, during which the next peer would wait.


if __name__ == "__main__":
    main(*sys.argv[1:])
