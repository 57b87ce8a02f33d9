"""The situations that are measured. Each gives one row of figures for a model, or None if it does not apply."""

import math
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmark.case import Case
from benchmark.engines import PEERS, Engine, EngineError, Report

Row = dict[str, float]  # By column. The last is a ratio.

RATIO = "Faster peer / sprat"
SHAPE_STEP = 32  # The stride of most convolutional networks, so that any such size is valid.


@dataclass(frozen=True)
class Rig:
    sprat: Engine
    seconds: float
    rounds: int

    def compare(self, case: Case, figure: Callable[[Report], float], *flags: str) -> Row:
        """The engines take turns, and each one's best round counts. A peer that fails the case has no time."""
        engines = [*(peer for peer in PEERS if is_right(peer, case)), self.sprat]
        self.sprat.check(case)
        times = {engine.name: math.inf for engine in [*PEERS, self.sprat]}
        for engine in engines * self.rounds:
            report = engine.bench(case, self.seconds, *case.input_flags(), *flags)
            times[engine.name] = min(times[engine.name], figure(report))
        return times | {RATIO: min(times[peer.name] for peer in PEERS) / times[self.sprat.name]}


def is_right(peer: Engine, case: Case) -> bool:
    try:
        peer.check(case)
    except EngineError as error:
        print(error, file=sys.stderr)
        return False
    return True


def median_ms(report: Report) -> float:
    return float(report["median_ms"])


def ms_per_run(report: Report) -> float:
    return 1e3 / float(report["runs_per_second"])


def steady(rig: Rig, case: Case) -> Row:
    """Median ms of a run, on every core"""
    return rig.compare(case, median_ms)


def one_thread(rig: Rig, case: Case) -> Row:
    """Median ms of a run, on one thread"""
    return rig.compare(case, median_ms, "--threads", "1")


def start(rig: Rig, case: Case) -> Row:
    """Ms to load the model and run it once"""
    return rig.compare(case, lambda report: report["load_ms"] + report["first_run_ms"])


def batch_8(rig: Rig, case: Case) -> Row | None:
    """Median ms of a batch of 8"""
    with tempfile.TemporaryDirectory() as folder:
        batched = case.batched(8, Path(folder))
        return rig.compare(batched, median_ms) if batched else None


def two_callers(rig: Rig, case: Case) -> Row:
    """Ms between finished runs, when two threads call one model"""
    return rig.compare(case, ms_per_run, "--callers", "2")


def new_shape(rig: Rig, case: Case) -> Row | None:
    """Mean ms of sprat's runs at three shapes: each in a steady series, and a new one on every call"""
    sizes = {
        axis: size
        for name, array in case.inputs().items()
        for axis, size in zip(case.axes[name][1:], array.shape[1:], strict=True)
        if axis
    }
    if not sizes:
        return None

    def time(*turns: int) -> float:
        dims = [f"--dim={axis}=" + ",".join(str(n + SHAPE_STEP * turn) for turn in turns) for axis, n in sizes.items()]
        return ms_per_run(rig.sprat.bench(case, rig.seconds, *dims))

    rounds = [(time(0), time(1), time(2), time(0, 1, 2)) for _ in range(rig.rounds)]
    *each, changing = map(min, zip(*rounds, strict=True))
    unchanging = statistics.mean(each)
    return {"Steady": unchanging, "Changing": changing, "Changing / steady": changing / unchanging}


def memory(rig: Rig, case: Case) -> Row:
    """Megabytes that sprat uses"""
    report = rig.sprat.bench(case, 0, *case.input_flags())
    peak, weights, arena, live = (report[f"{part}_mb"] for part in ("peak_rss", "weights", "arena", "live"))
    return {
        "Weights": weights,
        "Arena": arena,
        "Live": live,
        "Peak resident": peak,
        "Arena / live": arena / live if live else math.nan,
        "Peak / (weights + arena)": peak / (weights + arena),
    }


SCENARIOS: dict[str, Callable[[Rig, Case], Row | None]] = {
    scenario.__name__.replace("_", "-"): scenario
    for scenario in (steady, one_thread, start, batch_8, two_callers, new_shape, memory)
}
