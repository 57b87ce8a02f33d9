"""Times one operator in sprat and in PyTorch, in each layout that PyTorch has a kernel for."""

import ctypes
import math
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from benchmark import peer
from benchmark.case import Case
from benchmark.engines import check_kernels
from benchmark.operators import pytorch
from benchmark.operators.model import write_case
from benchmark.operators.problems import PROBLEMS
from benchmark.scenarios import Rig, Row, median_ms

PYTORCH, SPRAT = ["PyTorch", "PyTorch, channels last"], ["sprat", "sprat, channels last"]
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # From malloc.h.


def configure_pytorch() -> None:
    """It gets every core, and keeps the memory that it frees: fresh pages can cost several times a kernel's time."""
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_MMAP_MAX, 0)
    mallopt(M_TRIM_THRESHOLD, -1)


def time_pytorch(rig: Rig, call: pytorch.Call) -> float:
    return median_ms(peer.measure([call], rig.seconds))


def time_sprat(rig: Rig, case: Case) -> float:
    return median_ms(rig.sprat.bench(case, rig.seconds, *case.input_flags()))


def compare(rig: Rig, name: str) -> Row:
    """The two take turns. Each one's best round counts, and for the ratio its better layout."""
    configure_pytorch()
    problem = PROBLEMS[name]()
    timers: dict[str, Callable[[], float]] = {}
    times = dict.fromkeys([*PYTORCH, *SPRAT], math.inf)
    with tempfile.TemporaryDirectory() as folder, torch.inference_mode():
        for channels_last in [False, True] if problem.has_channels_last else [False]:
            call = pytorch.prepare(problem, channels_last)
            case = write_case(Path(folder, name + "_last" * channels_last), problem, call().numpy(), channels_last)
            rig.sprat.check(case)
            check_kernels(rig.sprat, case)
            timers[PYTORCH[channels_last]] = partial(time_pytorch, rig, call)
            timers[SPRAT[channels_last]] = partial(time_sprat, rig, case)
        for column in [*timers] * rig.rounds:
            times[column] = min(times[column], timers[column]())
    theirs, ours = (min(times[column] for column in columns) for columns in (PYTORCH, SPRAT))
    return times | {"PyTorch / sprat": theirs / ours}
