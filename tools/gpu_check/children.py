"""Runs each case in a process of its own, because a CUDA error is sticky and a kernel can hang."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gpu_check.results import Result, Verdict

MOST_AT_ONCE = 12
ALL_SKIPPED = 4  # Catch2's exit status.


@dataclass(frozen=True)
class Case:
    name: str
    command: Sequence[object]
    environment: Mapping[str, str] = field(default_factory=dict)
    notable: bool = False


def script(name: str, *arguments: object) -> list[object]:
    """The command for a module of `cases`. It writes files where it runs, and its last line is the result's detail."""
    return [sys.executable, "-m", f"gpu_check.cases.{name}", *arguments]


class Child:
    """A case under way, in a folder that also gets its output."""

    def __init__(self, case: Case, parent_folder: Path) -> None:
        self.folder = parent_folder / re.sub(r"[^\w.]+", "-", case.name)[:200]
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "output.txt").open("w") as output:
            self._process = subprocess.Popen(
                [str(word) for word in case.command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=self.folder,
                env=os.environ | dict(case.environment),
                process_group=0,
            )

    def is_running(self) -> bool:
        return self._process.poll() is None

    def output(self) -> str:
        return (self.folder / "output.txt").read_text(errors="replace")

    def last_line(self) -> str:
        return self.output().strip().rpartition("\n")[2]

    def finish(self, deadline: float) -> int | None:
        """Closes its input and waits. The exit status, or None if it had to be stopped."""
        try:
            self._process.communicate(timeout=max(deadline - time.monotonic(), 0))
            return self._process.returncode
        except subprocess.TimeoutExpired:
            return None
        finally:
            self.stop()

    def stop(self) -> None:
        if not self.is_running():
            return
        # A process that is stuck in the driver may outlast even this signal.
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait(2)


def run_case(stage: str, case: Case, folder: Path, deadline: float, patience: float) -> Result:
    start = time.monotonic()
    if start >= deadline:
        return Result(stage, case.name, Verdict.UNFINISHED, "not begun")
    child = Child(case, folder)
    status = child.finish(min(deadline, start + patience))
    detail = child.last_line()
    if status is None and start + patience < deadline:
        verdict, detail = Verdict.FAILED, f"no end after {patience:.0f} s"
    elif status is None:
        verdict = Verdict.UNFINISHED
    elif status < 0:
        verdict, detail = Verdict.FAILED, f"crashed: {signal.strsignal(-status)}"
    else:
        verdict = {0: Verdict.PASSED, ALL_SKIPPED: Verdict.SKIPPED}.get(status, Verdict.FAILED)
    return Result(stage, case.name, verdict, detail, round(time.monotonic() - start, 2), case.notable)


def run_cases(stage: str, cases: Sequence[Case], folder: Path, deadline: float, together: bool) -> Iterator[Result]:
    at_once = min(len(os.sched_getaffinity(0)), MOST_AT_ONCE) if together else 1
    # One hang must leave time for the cases that wait behind it.
    patience = (deadline - time.monotonic()) * (1 if len(cases) <= at_once else 0.6)
    pool = ThreadPoolExecutor(at_once)
    try:
        for done in as_completed([pool.submit(run_case, stage, case, folder, deadline, patience) for case in cases]):
            yield done.result()
    finally:
        pool.shutdown(cancel_futures=True)
