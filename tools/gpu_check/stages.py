"""The stages, and the cases of each."""

import importlib.util
import itertools
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpu_check import tree
from gpu_check.background import Background
from gpu_check.children import Case, Child, script
from gpu_check.small_models import ARCHITECTURES
from gpu_check.subjects import BATCHES, FULL_SIZE, TOLERANCES, subject


class CannotRun(Exception):
    """Why a stage is skipped."""


@dataclass(frozen=True)
class Stage:
    number: int
    name: str
    share: int  # Of the time.
    cases: Callable[["Check", float], list[Case]]  # May wait for what it needs, but not beyond the deadline.
    shares_gpu: bool = True  # Whether its cases may run at once.


def why_no_full_size(simulated: bool) -> str:
    if simulated:
        return "the simulated device is too slow for full-size models, and its times mean nothing"
    packages = ["torch", "torchvision", "transformers", "onnxscript", "onnxruntime"]
    missing = [package for package in packages if not importlib.util.find_spec(package)]
    return f"this Python lacks {', '.join(missing)}" if missing else ""


class Check:
    """What the stages of one check share."""

    def __init__(
        self,
        stages: Sequence[Stage],
        simulated: bool,
        pattern: re.Pattern[str],
        most: int | None,
        models: Path,
        results: Path,
    ) -> None:
        self.simulated, self.models, self.results = simulated, models, results
        self._pattern, self._most = pattern, most
        self.no_full_size = why_no_full_size(simulated)
        planned = {stage.cases for stage in stages}
        wanted = not self.no_full_size and planned & {model_cases, timing_cases, tuning_cases}
        variants = [*TOLERANCES, *(f"batch {batch}" for batch in BATCHES)]
        self.full_size = [n for n in FULL_SIZE if wanted and any(pattern.search(f"{n} {v}") for v in variants)]
        self.background = Background(self.full_size, models, results / "pytorch", "cuda", timing_cases in planned)

    def chosen(self, cases: list[Case]) -> list[Case]:
        matching = [case for case in cases if self._pattern.search(case.name)]
        count = min(self._most or len(matching), len(matching))
        return [matching[index * len(matching) // count] for index in range(count)]

    def close(self) -> None:
        self.background.stop()


def catch2_cases(program: str, tags: str, suffix: str = "", **environment: str) -> list[Case]:
    path = tree.PROGRAMS / program
    listing = [str(path), tags, "--list-tests", "--verbosity", "quiet", "--order", "decl"]
    names = subprocess.run(listing, stdout=subprocess.PIPE, text=True, check=True, timeout=20).stdout.splitlines()
    return [Case(name + suffix, [path, re.sub(r'[][\\,*~"]', r"\\\g<0>", name)], environment) for name in names]


def device_cases(check: Check, _: float) -> list[Case]:
    return [Case("description", script("describe", check.models), {"SPRAT_CUDA_DESCRIBE": "cudnn.json"}, notable=True)]


def primitive_cases(check: Check, _: float) -> list[Case]:
    return check.chosen(catch2_cases("cuda_tests", "[primitives]"))


def operator_cases(check: Check, _: float) -> list[Case]:
    on_gpu = {"SPRAT_TEST_DEVICE": "gpu"} | ({} if check.simulated else {"SPRAT_TEST_SEEDS": "all"})
    runnable = "" if check.simulated else "~[simulated]"
    return check.chosen(
        catch2_cases("backends_tests", "~[.]" + runnable, **on_gpu)
        + catch2_cases("cuda_tests", "~[.]~[primitives]" + runnable, **on_gpu)
    )


def model_cases(check: Check, deadline: float) -> list[Case]:
    check.background.await_exports((time.monotonic() + deadline) / 2)
    pairs = [*itertools.product(ARCHITECTURES, TOLERANCES), *itertools.product(check.full_size, ["f16", "f32"])]
    pairs.sort(key=lambda pair: pair[1] != "f16")  # What matters most comes first, in case time runs out.
    return check.chosen([Case(f"{name} {p}", script("compare", check.models, name, p)) for name, p in pairs])


def timing_cases(check: Check, deadline: float) -> list[Case]:
    if check.no_full_size:
        raise CannotRun(check.no_full_size)
    compiled_by = (time.monotonic() + deadline) / 2
    check.background.await_exports(compiled_by)
    peers = check.background.peer_times(compiled_by, deadline)
    return check.chosen(
        [
            Case(f"{name} batch {batch}", script("timing", check.models, name, batch, "cuda", peer), notable=True)
            for (name, batch), peer in peers.items()
        ]
    )


def tuning_cases(check: Check, deadline: float) -> list[Case]:
    check.background.await_exports(deadline)
    return check.chosen(
        [
            Case(f"{name} batch {batch}", script("tune", check.models, name, batch))
            for batch in ([1] if check.no_full_size else BATCHES)
            for name in (ARCHITECTURES if check.no_full_size else check.full_size)
        ]
    )


def one_run(check: Check, name: str) -> list[object]:
    """The command that runs a small model at its last size, with one allocation for each buffer."""
    model = subject(check.models, name)
    command: list[object] = [tree.PROGRAMS / "sprat", "run", model.file, "--device=cuda", "--precision=f16"]
    for port, values in model.feeds(np.random.default_rng(0))[-1].items():
        np.save(file := check.models / f"{name}.{port}.npy", values)
        command += ["-i", f"{port}={file}"]
    return [*command, "--disable=graphs", "--enable=separate-buffers"]


def sanitizer_cases(check: Check, deadline: float) -> list[Case]:
    if check.simulated:
        raise CannotRun("compute-sanitizer needs a real GPU")
    program = shutil.which("compute-sanitizer", path=os.pathsep.join([*os.get_exec_path(), str(tree.TOOLKIT / "bin")]))
    if not program:
        raise CannotRun("compute-sanitizer is not installed")
    sanitizer = [program, "--error-exitcode", 1, "--report-api-errors", "no"]
    runs = {name: one_run(check, name) for name in ARCHITECTURES}
    probe = Child(Case("probe", [*sanitizer, *runs["silero"]]), check.results / "sanitizer")
    probe.finish((time.monotonic() + deadline) / 2)
    if "Device not supported" in probe.output():
        raise CannotRun("compute-sanitizer does not support this machine")
    # Each kernel of ours is named `run`. The libraries' races are not ours to find, and take long to look for.
    tools = {"memcheck": [], "racecheck": ["--kernel-name", "kne=run"]}
    return check.chosen(
        [
            Case(f"{name} {tool}", [*sanitizer, "--tool", tool, *flags, *run])
            for tool, flags in tools.items()
            for name, run in runs.items()
        ]
    )


STAGES = [
    Stage(1, "device", 8, device_cases),
    Stage(2, "primitives", 5, primitive_cases),
    Stage(3, "operators", 23, operator_cases),
    Stage(4, "models", 19, model_cases),
    Stage(5, "timing", 23, timing_cases, shares_gpu=False),
    Stage(6, "tuning", 12, tuning_cases, shares_gpu=False),
    Stage(7, "sanitizer", 10, sanitizer_cases),
]
