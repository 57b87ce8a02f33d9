"""Runs an engine, each time in a process of its own."""

import json
import math
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark.case import Case, read_arrays

Report = dict[str, Any]  # What `sprat bench --json` prints.

LARGE_TENSOR = 10_000  # Elements.


class EngineError(Exception):
    pass


@dataclass(frozen=True)
class Engine:
    name: str
    command: list[str]

    def call(self, verb: str, case: Case, *flags: str) -> str:
        done = subprocess.run([*self.command, verb, case.model, *flags], capture_output=True, text=True)
        if done.returncode != 0:
            reason = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
            raise EngineError(f"{self.name} fails on {case.name}: {reason}")
        return done.stdout

    def check(self, case: Case) -> None:
        with tempfile.TemporaryDirectory() as folder:
            self.call("run", case, *case.input_flags(), "-o", folder, "--format", "pb")
            if mistake := case.mistake_in(read_arrays(Path(folder), "*.pb")):
                raise EngineError(f"{self.name} is wrong on {case.name}: {mistake}")

    def bench(self, case: Case, seconds: float, *flags: str) -> Report:
        report: Report = json.loads(self.call("bench", case, "--seconds", str(seconds), "--json", *flags))
        return report


PEERS = [
    Engine(name, [sys.executable, "-m", "benchmark.peer", package])
    for name, package in [("ONNX Runtime", "onnxruntime"), ("OpenVINO", "openvino")]
]


def check_kernels(sprat: Engine, case: Case) -> None:
    """A reference kernel is right but slow: a real model may use one only for small tensors."""
    for step in json.loads(sprat.call("profile", case, *case.input_flags(), "--runs", "1", "--json"))["steps"]:
        if step["kernel"] == "reference" and count_elements(step["output"]) >= LARGE_TENSOR:
            raise EngineError(f"{case.name} runs {step['operation']} to {step['output']} on the reference kernel")


def count_elements(output: str) -> int:
    """Of a step's output, written as "float32[1, 64, 56, 56]"."""
    return math.prod(json.loads(output[output.index("[") :]))
