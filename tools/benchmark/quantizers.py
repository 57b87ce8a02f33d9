"""Compares sprat's quantizer with ONNX Runtime's. Fails if a model from sprat lies further from float32."""

import argparse
import inspect
import logging
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from PIL import Image
from skimage import data
from tokenizers import Tokenizer

from benchmark import table
from benchmark.case import Arrays, write_arrays
from benchmark.models import find_or_build

# No photo is in both.
CALIBRATION_PHOTOS = [data.astronaut, data.coffee, data.rocket, data.camera, data.immunohistochemistry, data.brick]
TEST_PHOTOS = [data.chelsea, data.coins, data.hubble_deep_field, data.retina, data.clock, data.grass]
SAMPLES = 36


def crops(photos: list[Callable[[], np.ndarray]]) -> list[Arrays]:
    """Random squares of each photo in turn, as ImageNet's classifiers take them."""
    random = np.random.default_rng(0)
    pictures = [Image.fromarray(photo()).convert("RGB") for photo in photos]
    samples = []
    for index in range(SAMPLES):
        picture = pictures[index % len(pictures)]
        side = random.uniform(0.5, 1) * min(picture.size)
        left, top = (random.uniform(0, size - side) for size in picture.size)
        pixels = np.array(picture.resize((224, 224), Image.Resampling.BILINEAR, (left, top, left + side, top + side)))
        image = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        samples.append({"image": image.transpose(2, 0, 1)[None].astype(np.float32, order="C")})
    return samples


def paragraphs() -> list[Arrays]:
    """English prose from the help texts that come with Python."""
    from pydoc_data.topics import topics

    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.no_padding()
    prose = [each for topic in topics.values() for each in inspect.cleandoc(topic).split("\n\n") if len(each) > 200]
    ids = [np.array([tokenizer.encode(each).ids]) for each in prose[:: len(prose) // SAMPLES][:SAMPLES]]
    return [{"input_ids": x, "attention_mask": np.ones_like(x), "token_type_ids": np.zeros_like(x)} for x in ids]


def outputs(model: Path, samples: list[Arrays]) -> np.ndarray:
    """From ONNX Runtime, so that neither quantizer is judged by other arithmetic."""
    session = ort.InferenceSession(model)
    return np.concatenate([session.run(None, sample)[0].ravel() for sample in samples]).astype(np.float64)


class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: list[Arrays]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Arrays | None:
        return next(self.samples, None)


@dataclass
class Contest:
    """Each quantizer writes a file in `folder`, and returns its path."""

    command: str
    model: Path
    calibration: list[Arrays]  # Empty for dynamic quantization.
    folder: Path

    def by_sprat(self, seven_bits: bool) -> Path:
        for index, sample in enumerate(self.calibration):
            write_arrays(self.folder / "data" / str(index), "input", sample)
        flags = ["--data", str(self.folder / "data")] if self.calibration else ["--mode", "dynamic"]
        flags += ["--seven-bit"] * seven_bits
        file = self.folder / "sprat.onnx"
        subprocess.run([self.command, "quantize", self.model, "-o", file, *flags], check=True, stdout=sys.stderr)
        return file

    def by_onnx_runtime(self, seven_bits: bool) -> Path:
        model = onnx.load(self.model)
        if self.calibration and model.opset_import[0].version < 13:  # Else it writes an invalid file.
            model = onnx.version_converter.convert_version(model, 13)
        source, file = self.folder / "float.onnx", self.folder / "ort.onnx"
        onnx.save(model, source)
        quantize = quantization.quantize_dynamic
        if self.calibration:
            settings = {
                "calibration_data_reader": Reader(self.calibration),
                "activation_type": quantization.QuantType.QUInt8,
            }
            quantize = partial(quantization.quantize_static, **settings)
        quantize(source, file, per_channel=True, reduce_range=seven_bits)
        return file


def compare(
    command: str, model: Path, calibration: list[Arrays], tests: list[Arrays]
) -> Iterator[tuple[int, float, float]]:
    """The bits of a weight, and the relative L2 errors of sprat's file and ONNX Runtime's."""
    wanted = outputs(model, tests)

    def error(file: Path) -> float:
        return float(np.linalg.norm(outputs(file, tests) - wanted) / np.linalg.norm(wanted))

    with tempfile.TemporaryDirectory() as folder:
        contest = Contest(command, model, calibration, Path(folder))
        for bits in (8, 7):
            yield bits, error(contest.by_sprat(bits == 7)), error(contest.by_onnx_runtime(bits == 7))


def main() -> None:
    parser = argparse.ArgumentParser("benchmark.quantizers", description=__doc__)
    parser.add_argument("--sprat", required=True, help="the command")
    parser.add_argument("--models", required=True, type=Path, help="the folder in which the models are built and kept")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    ort.set_default_logger_severity(3)  # Errors only.

    images = crops(CALIBRATION_PHOTOS), crops(TEST_PHOTOS)
    rows = {}
    for name, samples in {"resnet50": images, "mobilenet_v2": images, "minilm": ([], paragraphs())}.items():
        for bits, ours, theirs in compare(args.sprat, find_or_build(args.models, name).model, *samples):
            rows[f"{name}, {bits}-bit weights"] = {"sprat": ours, "ONNX Runtime": theirs, "Ratio": theirs / ours}
    print(f"{table.describe_machine()}.\n\n{table.markdown('Error against float32', rows)}")
    if not all(row["Ratio"] >= 1 for row in rows.values()):
        sys.exit("a model from sprat lies further from float32 than ONNX Runtime's")


if __name__ == "__main__":
    main()
