"""Resident memory over a long series of random shapes from several threads, and after one huge request and a trim."""

import argparse
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import sprat

Shape = tuple[int, ...]
random = np.random.default_rng(0)


def weights(*shape: int) -> np.ndarray:
    return random.standard_normal(shape, np.float32) / np.float32(10)


def convolutional(builder: sprat.Builder) -> sprat.Value:
    x = builder.input("x", np.float32, ["batch", 3, "height", "width"])
    x = builder.node("Relu", builder.node("Conv", x, weights(32, 3, 3, 3), strides=[2, 2], pads=[1] * 4))
    for groups in (1, 32, 1):
        x += builder.node("Relu", builder.node("Conv", x, weights(32, 32 // groups, 3, 3), group=groups, pads=[1] * 4))
    return builder.node("ConvTranspose", x, weights(32, 1, 2, 2), strides=[2, 2])


def volumetric(builder: sprat.Builder) -> sprat.Value:
    """It runs on oneDNN, which has caches of its own."""
    x = builder.input("x", np.float32, [1, 16, "depth", "height", "width"])
    return builder.node("Conv", x, weights(16, 1, 3, 3, 3), group=16, pads=[1] * 6)


def transformer(builder: sprat.Builder) -> sprat.Value:
    x = builder.input("x", np.float32, ["batch", "length", 64])
    for _ in range(2):
        normal = builder.node("LayerNormalization", x, weights(64))
        queries, keys, values = (normal @ weights(64, 64) for _ in range(3))
        x += builder.node("Softmax", queries @ builder.node("Transpose", keys, perm=[0, 2, 1])) @ values
        x += builder.node("Gelu", x @ weights(64, 128)) @ weights(128, 64)
    return x


@dataclass
class Workload:
    build: Callable[[sprat.Builder], sprat.Value]
    least: Shape
    most: Shape
    huge: Shape


WORKLOADS = [
    Workload(convolutional, (1, 3, 8, 8), (3, 3, 96, 96), (8, 3, 1024, 1024)),
    Workload(transformer, (1, 1, 64), (6, 160, 64), (512, 512, 64)),
    Workload(volumetric, (1, 16, 1, 4, 4), (1, 16, 16, 32, 32), (1, 16, 128, 128, 128)),
]


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def measure(workload: Workload, shapes: int, callers: int) -> dict[str, float]:
    """Resident MiB at each point."""
    builder = sprat.Builder()
    builder.output("y", workload.build(builder))
    model = builder.compile()
    numbers = weights(int(np.prod(workload.most)))

    def run(shape: Shape) -> None:
        model(numbers[: np.prod(shape)].reshape(shape))

    points = {"Loaded": resident_mib()}
    with ThreadPoolExecutor(callers) as pool:
        for done in range(100, shapes + 1, 100):
            list(
                pool.map(run, random.integers(workload.least, workload.most, (100, len(workload.most)), endpoint=True))
            )
            if done % (shapes // 5) == 0:
                points[f"{done} shapes"] = resident_mib()
        model(np.ones(workload.huge, np.float32))
        points["Huge request"] = resident_mib()
        model.trim()
        points["Trimmed"] = resident_mib()
    return points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", default=[workload.build.__name__ for workload in WORKLOADS])
    parser.add_argument("--shapes", type=int, default=10_000, help="a multiple of 500 [10000]")
    parser.add_argument("--callers", type=int, default=4, help="threads that call at once [4]")
    args = parser.parse_args()

    for workload in WORKLOADS:
        if workload.build.__name__ not in args.only:
            continue
        with ProcessPoolExecutor(1) as fresh:
            points = fresh.submit(measure, workload, args.shapes, args.callers).result()
        figures = "; ".join(f"{point}: {mib:.1f}" for point, mib in points.items())
        print(f"{workload.build.__name__:15} MiB {figures}", flush=True)


if __name__ == "__main__":
    main()
