"""Classifies every photo under a folder with Ray Data, and writes a CSV row for each.

Each actor has a share of the cores. All map one compiled model, so its weights are in memory once for each machine.
Ray restarts an actor that dies and gives its batch out again. With RAY_ADDRESS set, the work goes to that cluster,
whose machines must see the same paths.
"""

import argparse
import csv
import math
import os
import site
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

import sprat

SUFFIXES = {".jpg", ".jpeg", ".png"}
COLUMNS = ["path", "label", "score", "error"]
# As ImageNet's classifiers are trained.
SIZE, RESIZED = 224, 256
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)

Row = dict[str, Any]


def read_photo(path: str) -> np.ndarray:
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image).convert("RGB")
    square = ImageOps.fit(upright, (RESIZED, RESIZED), Image.Resampling.BILINEAR)
    pixels = np.asarray(ImageOps.crop(square, (RESIZED - SIZE) // 2), np.float32) / 255
    return np.transpose((pixels - MEAN) / DEVIATION, (2, 0, 1))


class Classifier:
    """An actor. It decodes the photos too, so only paths and answers pass between processes."""

    def __init__(self, model: Path, threads: int) -> None:
        self.model = sprat.load(model, threads=threads)

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, list[Any]]:
        rows = {path: {"path": path, "label": -1, "score": 0.0, "error": ""} for path in batch["path"]}
        photos = {}
        for path, row in rows.items():
            try:
                photos[path] = read_photo(path)
            except (OSError, ValueError, Image.DecompressionBombError) as error:
                row["error"] = str(error)
        if photos:
            for path, scores in zip(photos, self.model(np.stack(list(photos.values()))), strict=True):
                rows[path].update(label=int(scores.argmax()), score=float(scores.max()))
        return {column: [row[column] for row in rows.values()] for column in COLUMNS}


@contextmanager
def local_ray_kept_private() -> Iterator[None]:
    """Settings that Ray reads as it is imported and started."""
    with tempfile.TemporaryDirectory() as home:
        # Even with usage statistics off, Ray asks cloud metadata servers where it is, unless this file says so.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        os.environ.update(HOME=home, PYTHONUSERBASE=site.getuserbase(), RAY_USAGE_STATS_ENABLED="0")
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Listens only on loopback, on Linux too.
        yield


@contextmanager
def started_ray() -> Iterator[Any]:
    address = os.environ.get("RAY_ADDRESS")
    with nullcontext() if address else local_ray_kept_private():
        import ray

        with ray.init(address or "local", include_dashboard=False):
            yield ray


def classify(ray: Any, model: Path, paths: list[str], threads: int, batch: int) -> Iterable[Row]:
    cores = int(ray.cluster_resources()["CPU"])
    threads, batches = min(threads, cores), math.ceil(len(paths) / batch)
    photos = ray.data.from_items([{"path": path} for path in paths], override_num_blocks=batches)
    actors = ray.data.ActorPoolStrategy(size=min(cores // threads, batches))
    answers = photos.map_batches(
        Classifier, fn_constructor_args=(model, threads), compute=actors, num_cpus=threads, batch_size=None
    )
    yield from answers.iter_rows()


def write_csv(rows: Iterable[Row], output: Path) -> None:
    """The file appears whole or not at all."""
    with tempfile.TemporaryDirectory(dir=output.parent) as folder:
        draft = Path(folder, output.name)
        with draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, COLUMNS)
            writer.writeheader()
            writer.writerows(rows)
        draft.replace(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a .sprat file that takes float32[batch, 3, 224, 224]")
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path, help="the CSV file")
    parser.add_argument("--threads", type=int, default=1, help="the cores of each actor [1]")
    parser.add_argument("--batch", type=int, default=8, help="the photos in each run [8]")
    args = parser.parse_args()
    if min(args.threads, args.batch) < 1:
        parser.error("--threads and --batch must be at least 1")
    paths = sorted(str(path) for path in args.folder.resolve().rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        parser.error(f"there is no JPEG or PNG file under {args.folder}")
    try:
        sprat.load(args.model, threads=1)  # Here a bad model gives one line, and not a stack trace for each actor.
    except sprat.Error as error:
        sys.exit(str(error))

    with started_ray() as ray:
        write_csv(classify(ray, args.model.resolve(), paths, args.threads, args.batch), args.output)


if __name__ == "__main__":
    main()
