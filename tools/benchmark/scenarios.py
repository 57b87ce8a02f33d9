"""The situations that are measured. Each gives one row of figures for a model, or None if it does not apply."""

import math
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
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

    def compare(self, case: Case, figure: Callable[[Report], float], *flags: str, own: Case | None = None) -> Row:
        """The engines take turns, and each one's best round counts. A peer that fails the case has no time.

        `own` is the same case as sprat is to have it.
        """
        cases = {peer.name: case for peer in PEERS} | {self.sprat.name: own or case}
        engines = [*(peer for peer in PEERS if is_right(peer, case)), self.sprat]
        self.sprat.check(own or case)
        times = {engine.name: math.inf for engine in [*PEERS, self.sprat]}
        for engine in engines * self.rounds:
            report = engine.bench(cases[engine.name], self.seconds, *case.input_flags(), *flags)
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


def start_ms(report: Report) -> float:
    return float(report["load_ms"] + report["first_run_ms"])


def steady(rig: Rig, case: Case) -> Row:
    """Median ms of a run, on every core"""
    return rig.compare(case, median_ms)


def one_thread(rig: Rig, case: Case) -> Row:
    """Median ms of a run, on one thread"""
    return rig.compare(case, median_ms, "--threads", "1")


def start(rig: Rig, case: Case) -> Row:
    """Ms to load the model and run it once"""
    return rig.compare(case, start_ms)


def compiled_start(rig: Rig, case: Case) -> Row:
    """Ms to load the model and run it once, with sprat reading its compiled file"""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.sprat")
        rig.sprat.call("compile", case, "-o", str(file))
        compiled = replace(case, model=file)
        load_ms = min(rig.sprat.bench(compiled, 0, *case.input_flags())["load_ms"] for _ in range(rig.rounds))
        own = {"File, MB": file.stat().st_size / 1e6, "sprat's load": load_ms}
        return own | rig.compare(case, start_ms, own=compiled)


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


def layouts(rig: Rig, case: Case) -> Row:
    """Median ms of sprat's runs in each layout"""
    times = dict.fromkeys(["auto", "nhwc", "nchw", "nchw4", "nc1hwc0"], math.inf)
    for layout in [*times] * rig.rounds:
        report = rig.sprat.bench(case, rig.seconds, *case.input_flags(), "--layout", layout)
        times[layout] = min(times[layout], median_ms(report))
    return times | {"Slowest / auto": max(times.values()) / times["auto"]}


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


def beside_original(rig: Rig, case: Case, original: Case) -> Row:
    reports = [rig.sprat.bench(original, rig.seconds, *original.input_flags()) for _ in range(rig.rounds)]
    return {"sprat at f32": min(map(median_ms, reports))} | steady(rig, case)


SCENARIOS: dict[str, Callable[[Rig, Case], Row | None]] = {
    scenario.__name__.replace("_", "-"): scenario
    for scenario in (steady, one_thread, start, compiled_start, batch_8, two_callers, new_shape, layouts, memory)
}
