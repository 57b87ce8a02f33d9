"""Times each operator of ONNX alone, at a small and a large size, on sprat and on ONNX Runtime."""

import argparse
import re
import sys
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as errors

import sprat
from benchmark.scenarios import Row
from benchmark.single.cases import FAMILIES, SIZES, random_numbers
from benchmark.single.node import Node
from benchmark.table import describe_machine, geometric_mean, markdown


@dataclass
class Timing:
    outputs: list[Any]
    microseconds: float  # Of the fastest run.


def time_runs(run: Callable[[], list[Any]], seconds: float) -> Timing:
    outputs, times = run(), list[float]()
    while sum(times) < seconds or len(times) < 3:
        times += timeit.repeat(run, number=1, repeat=1 + len(times) // 2)
    return Timing(outputs, 1e6 * min(times))


def time_both(node: Node, threads: int, seconds: float) -> tuple[Timing, Timing] | None:
    """sprat and ONNX Runtime, in the latest opset in which that has the node."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    feed = {name: list(fed) if isinstance(fed, tuple) else fed for name, fed in node.feed.items()}
    for model in map(node.model, node.opsets()):
        try:
            session = onnxruntime.InferenceSession(model, options)
        except (errors.Fail, errors.NotImplemented, errors.InvalidGraph):
            continue
        theirs = time_runs(partial(session.run, node.outputs, feed), seconds)
        del session  # Its idle threads would spin on the cores.
        return time_runs(partial(sprat.load(model, threads=threads).run_list, feed), seconds), theirs
    return None


def agree(ours: Any, theirs: Any, random: bool) -> bool:
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(agree(a, b, random) for a, b in zip(ours, theirs, strict=True))
    if random or ours.shape != theirs.shape:
        return bool(ours.shape == theirs.shape)
    if theirs.dtype.kind == "f":
        return bool(np.allclose(ours, theirs, rtol=1e-3, atol=1e-4 * np.median(abs(theirs)) + 1e-5))
    if theirs.dtype == np.uint8:  # Levels, which the engines may round differently.
        return bool(np.allclose(ours.astype(int), theirs, rtol=0, atol=1))
    return np.array_equal(ours, theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", metavar="RE", help="the cases whose names match, such as '^Resize.*large'"
    )
    parser.add_argument("--threads", type=int, default=1, help="of each engine [1]")
    parser.add_argument("--seconds", type=float, default=0.02, help="how long each engine runs each case [0.02]")
    parser.add_argument("--below", type=float, default=1, help="lists the cases whose speed-up is less [1]")
    args = parser.parse_args()

    rows: dict[str, Row] = {}
    wrong = []
    cases = ((f"{node} ({size.name})", family, node) for size in SIZES for family in FAMILIES for node in family(size))
    for name, family, node in cases:
        if not re.search(args.only, name):
            continue
        if not (timings := time_both(node, args.threads, args.seconds)):
            print(f"ONNX Runtime does not run {name}", file=sys.stderr)
            continue
        if not agree(timings[0].outputs, timings[1].outputs, random=family is random_numbers):
            wrong.append(name)
        ours, theirs = (timing.microseconds for timing in timings)
        rows[name] = {"sprat, µs": ours, "ONNX Runtime, µs": theirs, "Speed-up": theirs / ours}

    speed_ups = {name: row["Speed-up"] for name, row in rows.items()}
    if slow := sorted((name for name in rows if speed_ups[name] < args.below), key=speed_ups.__getitem__):
        print(markdown(f"Speed-ups below {args.below}", {name: rows[name] for name in slow}, "Case"))
    print(f"{describe_machine()}; threads: {args.threads}; operators: {len({name.split()[0] for name in rows})}")
    for size in SIZES:
        own = [speed_up for name, speed_up in speed_ups.items() if name.endswith(f"({size.name})")]
        slower = f"{sum(s < 1 for s in own)} are slower, {sum(s < 1 / 1.5 for s in own)} by more than 1.5 times"
        if own:
            print(f"{len(own)} {size.name} cases: the geometric mean is {geometric_mean(own):.2f}; {slower}")
    if wrong:
        sys.exit("The answers differ on\n  " + "\n  ".join(wrong))


if __name__ == "__main__":
    main()
