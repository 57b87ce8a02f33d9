"""Builds the model that a folder is named after, with its inputs and answers. The folder appears only when complete."""

import argparse
import tempfile
from pathlib import Path

import onnx
import torch

from benchmark.case import Case
from benchmark.models import breadth, recipes

RECIPES = recipes.RECIPES | breadth.RECIPES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder: Path = parser.parse_args().folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory(prefix=".building-", dir=folder.parent) as scratch, torch.no_grad():
        draft = Path(scratch, folder.name)
        draft.mkdir()
        case = Case.at(draft)
        inputs, answers = RECIPES[folder.name](case.model)
        graph = onnx.load(case.model, load_external_data=False).graph
        outputs = [port.name for port in graph.output]
        case.write({port.name: inputs[port.name] for port in graph.input}, dict(zip(outputs, answers, strict=True)))
        draft.rename(folder)


if __name__ == "__main__":
    main()
