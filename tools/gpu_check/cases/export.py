"""Exports a full-size model with a free batch size. Its folder appears only when complete."""

import sys
from pathlib import Path

import torch

from benchmark.models.sources import export
from gpu_check.networks import example, network


def main(name: str, path: str) -> None:
    file = Path(path)
    draft = file.parent.with_suffix(".draft")
    draft.mkdir(parents=True)
    feed = example(name, 2)
    axes = {port: {0: "batch"} for port in feed}
    dynamo = name == "vit_b_16"  # As in the benchmark. The older exporter is much quicker for the rest.
    with torch.no_grad():
        export(draft / file.name, network(name), [feed], axes, ["output"], opset=20 if dynamo else 17, dynamo=dynamo)
    draft.rename(file.parent)


if __name__ == "__main__":
    main(*sys.argv[1:])
