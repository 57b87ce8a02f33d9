"""Results as Markdown."""

import math
import os
import re
import statistics
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from benchmark.scenarios import Row


def describe_machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    hardware = f"{processor[1] if processor else 'Unknown processor'}, {len(os.sched_getaffinity(0))} cores"
    return f"{hardware}; ONNX Runtime {version('onnxruntime')}, OpenVINO {version('openvino')}"


def geometric_mean(ratios: Iterable[float]) -> float:
    """Of those that were measured."""
    finite = list(filter(math.isfinite, ratios))
    return statistics.geometric_mean(finite) if finite else math.nan


def number(value: float) -> str:
    if not math.isfinite(value):
        return "-"
    return f"{value:#.3g}" if value < 99.95 else f"{value:.0f}"


def markdown(title: str, rows: dict[str, Row], subject: str = "Model") -> str:
    columns = list(next(iter(rows.values())))
    mean = geometric_mean(row[columns[-1]] for row in rows.values())
    lines = [
        [subject, *columns],
        ["---", *["---:"] * len(columns)],
        *([model, *map(number, row.values())] for model, row in rows.items()),
        ["**Geometric mean**", *[""] * (len(columns) - 1), f"**{number(mean)}**"],
    ]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
