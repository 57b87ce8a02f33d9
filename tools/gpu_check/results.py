"""What became of each case: written down as it comes, and summed up at the end."""

import json
import shutil
import sys
from collections import Counter
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path

JOURNAL = "results.jsonl"


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"  # A wrong answer, an error, a crash or a hang.
    SKIPPED = "skipped"  # It cannot run on this machine.
    UNFINISHED = "unfinished"  # The stage's time ran out.


@dataclass(frozen=True)
class Result:
    stage: str
    case: str
    verdict: Verdict
    detail: str = ""
    seconds: float = 0
    notable: bool = False  # The detail matters even if the case passed.

    def __str__(self) -> str:
        return f"{self.stage}, {self.case}: {self.verdict}" + (f": {self.detail[:300]}" if self.detail else "")


class Results:
    def __init__(self, folder: Path) -> None:
        """Replaces the results of an earlier check, but nothing else."""
        if (folder / JOURNAL).exists():
            shutil.rmtree(folder)
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            sys.exit(f"{folder} holds other files; give --results a new or empty folder")
        (folder / JOURNAL).touch()
        self.folder = folder
        self._all: list[Result] = []

    def add(self, result: Result) -> None:
        self._all.append(result)
        with (self.folder / JOURNAL).open("a") as journal:
            print(json.dumps(asdict(result)), file=journal)
        if result.verdict != Verdict.UNFINISHED:
            print(f"  {result}", flush=True)

    def has_failed(self, stage: str) -> bool:
        return any(result.stage == stage and result.verdict == Verdict.FAILED for result in self._all)

    def archive(self) -> str:
        """Packs the folder as it now is into one file beside it."""
        (self.folder / "summary.txt").write_text(self.table() + "\n")
        return shutil.make_archive(str(self.folder), "gztar", self.folder.parent, self.folder.name)

    def table(self) -> str:
        counts = Counter((result.stage, result.verdict) for result in self._all)
        stages = dict.fromkeys(result.stage for result in self._all)
        rows = [["stage", *Verdict], *([stage, *(str(counts[stage, v]) for v in Verdict)] for stage in stages)]
        lines = [f"{first:<12}" + "".join(f"{cell:>12}" for cell in rest) for first, *rest in rows]
        notable = [r for r in self._all if r.notable and r.verdict == Verdict.PASSED]
        skipped_stages = [r for r in self._all if r.verdict == Verdict.SKIPPED and r.case == "all"]
        first_failures = [r for r in self._all if r.verdict == Verdict.FAILED][:10]
        return "\n".join([*lines, "", *map(str, notable + skipped_stages + first_failures)])

    def exit_status(self) -> int:
        verdicts = {result.verdict for result in self._all}
        return 1 if Verdict.FAILED in verdicts else 3 if Verdict.UNFINISHED in verdicts else 0
