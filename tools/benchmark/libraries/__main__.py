"""Runs libraries unchanged on ONNX Runtime and on sprat.ort, and times them. Fails if their results differ."""

import argparse
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmark import table
from benchmark.libraries.workloads import WORKLOADS, Results

# Each engine's way to start Python, and the package that must then stand behind `onnxruntime`.
ENGINES = {"ONNX Runtime": ([], "onnxruntime"), "sprat": (["-m", "sprat.ort"], "sprat")}
TITLES = {"first": "Loading the models and doing the job, in ms", "again": "Doing the job again, in ms"}
# In relative L2 distance. A vocoder magnifies rounding.
TOLERANCE, PIPER_TOLERANCE = 1e-4, 1e-3


def write_inputs(folder: Path) -> None:
    from huggingface_hub import hf_hub_download, snapshot_download
    from PIL import Image
    from skimage import data

    from benchmark.models.inputs import SENTENCES, VOICE, speech

    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(data.page()).save(folder / "page.png")
    Image.fromarray(data.page()[:110]).resize((960, 275)).save(folder / "top.png")
    np.save(folder / "speech.npy", np.tile(np.pad(speech().numpy(), (0, 16000)), 10))
    for suffix in "", ".json":
        shutil.copyfile(hf_hub_download(VOICE[0], VOICE[1] + suffix), folder / f"voice.onnx{suffix}")
    snapshot_download(
        "Xenova/all-MiniLM-L6-v2", allow_patterns=["*.json", "onnx/model.onnx"], local_dir=folder / "minilm"
    )
    (folder / "sentences.json").write_text(json.dumps(SENTENCES))  # Last, as it says that all is there.


def run(engine: str, name: str, inputs: Path) -> tuple[dict[str, float], Results]:
    options, package = ENGINES[engine]
    with tempfile.NamedTemporaryFile() as report:
        command = [sys.executable, *options, "-m", "benchmark.libraries.workloads", name, str(inputs), report.name]
        subprocess.run(command, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"}, check=True)
        module, seconds, results = pickle.load(report)
    if module.partition(".")[0] != package:
        sys.exit(f"{name} was to run on {engine}, but ran on {module}")
    return seconds, results


def check(name: str, found: Results, expected: Results) -> None:
    for key, right in expected.items():
        if isinstance(right, np.ndarray) and right.shape == found[key].shape:
            distance = np.linalg.norm(found[key] - right) / np.linalg.norm(right)
            print(f"{name}: {key} within {distance:.1e}", file=sys.stderr)
            same = bool(distance <= (PIPER_TOLERANCE if name == "piper" else TOLERANCE))
        else:
            same = not isinstance(right, np.ndarray) and bool(right) and found[key] == right
        if not same:
            sys.exit(f"{name} gives other {key} on sprat:\n{found[key]}\nthan on ONNX Runtime:\n{right}")


def main() -> None:
    parser = argparse.ArgumentParser("benchmark.libraries", description=__doc__)
    parser.add_argument("--inputs", required=True, type=Path, help="the folder in which inputs are made and kept")
    parser.add_argument("--only", type=re.compile, default="", help="regular expression on a library's name")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each engine gets; its best counts [3]")
    args = parser.parse_args()
    names = list(filter(args.only.search, WORKLOADS))
    if not names or args.rounds < 1:
        parser.error(f"there must be a round, and --only must match one of {', '.join(WORKLOADS)}")
    if not (args.inputs / "sentences.json").exists():
        write_inputs(args.inputs)

    tables: dict[str, dict[str, dict[str, float]]] = {phase: {} for phase in TITLES}
    for name in names:
        rounds = [{engine: run(engine, name, args.inputs) for engine in ENGINES} for _ in range(args.rounds)]
        check(name, rounds[0]["sprat"][1], rounds[0]["ONNX Runtime"][1])
        for phase, rows in tables.items():
            best = {engine: 1e3 * min(turns[engine][0][phase] for turns in rounds) for engine in ENGINES}
            rows[name] = best | {"ONNX Runtime / sprat": best["ONNX Runtime"] / best["sprat"]}
    print(f"{table.describe_machine()}.\n")
    print("\n".join(table.markdown(TITLES[phase], rows, "Library") for phase, rows in tables.items()))


if __name__ == "__main__":
    main()
