"""Compares a model's answers on the GPU with the CPU's, in ever bolder ways of launching, and hunts down a mismatch."""

import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gpu_check.library import Model, SpratError
from gpu_check.small_models.builder import Feed
from gpu_check.subjects import TOLERANCES, distance, subject

# Each mode's names to disable and to enable.
MODES = {"direct": ("graphs", ""), "captured": ("", ""), "overlapped": ("", "early-launch,branches")}
ROUNDS = 3  # So that a graph is replayed on other inputs than it was captured with.
MOST_SAVED_BYTES = 2 << 20


@dataclass(frozen=True)
class Trial:
    file: Path
    precision: str
    samples: list[tuple[Feed, list[np.ndarray]]]  # Inputs, and the CPU's answers.
    disabled: str = ""
    enabled: str = ""

    def error(self) -> float:
        model = Model(self.file, "cuda", self.precision, self.disabled, self.enabled)
        return max(distance(model.run(feed), answers) for feed, answers in self.samples)

    def save(self) -> None:
        """As files for `sprat run`, on this device or the simulated one. A large case is made again from its seed."""
        flags = f"--device cuda --precision {self.precision} --disable '{self.disabled}' --enable '{self.enabled}'"
        Path("flags.txt").write_text(flags + "\n")
        if sum(file.stat().st_size for file in self.file.parent.glob("model.*")) > MOST_SAVED_BYTES:
            return
        shutil.copy(self.file, ".")
        for run, (feed, answers) in enumerate(self.samples):
            for name, values in [*feed.items(), *((f"answer{i}", answer) for i, answer in enumerate(answers))]:
                np.save(f"run{run}.{name}.npy", values)


def names_to_disable(file: Path) -> list[str]:
    """The library lists them when it refuses one."""
    try:
        Model(file, "cuda", disabled="?")
    except SpratError as refusal:
        return str(refusal).rpartition("there are: ")[2].split(", ")
    raise AssertionError("an unknown name was accepted")


def cures(trial: Trial, tolerance: float) -> list[str]:
    """The single switches that make the answers right."""
    changes = {f"--disable {n}": replace(trial, disabled=f"{trial.disabled},{n}") for n in names_to_disable(trial.file)}
    changes = {f"only --enable {n}": replace(trial, enabled=n) for n in trial.enabled.split(",") if n} | changes
    found = []
    for change, changed in changes.items():
        error = changed.error()
        print(f"with {change}, the error is {error:.1e}")
        if error <= tolerance:
            found.append(change)
    return found


def main(models: str, name: str, precision: str) -> None:
    checked = subject(Path(models), name)
    tolerance = TOLERANCES[precision] * checked.leeway
    cpu, random = Model(checked.file, "cpu"), np.random.default_rng(0)
    samples = [(feed, cpu.run(feed)) for _ in range(ROUNDS) for feed in checked.feeds(random)]
    errors = []
    for mode, (disabled, enabled) in MODES.items():
        trial = Trial(checked.file, precision, samples, disabled, enabled)
        print(f"trying {mode} launches")
        try:
            error = trial.error()
        except SpratError as failure:
            trial.save()
            sys.exit(f"{mode}: {failure}")
        if error > tolerance:
            trial.save()
            print(mismatch := f"{mode}: the error is {error:.1e}, above {tolerance:.0e}")
            sys.exit(f"{mismatch}; right with {' or '.join(cures(trial, tolerance)) or 'no single switch'}")
        errors.append(f"{mode} {error:.1e}")
    print(f"errors: {', '.join(errors)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
