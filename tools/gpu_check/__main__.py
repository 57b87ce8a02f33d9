"""Checks and times the CUDA backend. Exit status: 1 if a case failed, else 3 if time ran out, else 0."""

import argparse
import re
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from gpu_check import tree
from gpu_check.children import run_cases
from gpu_check.results import Result, Results, Verdict
from gpu_check.stages import STAGES, CannotRun, Check, Stage


def parse_arguments() -> argparse.Namespace:
    listing = "; ".join(f"{stage.number} {stage.name}" for stage in STAGES)
    parser = argparse.ArgumentParser("sprat-gpu-check", description=__doc__, epilog=f"Stages: {listing}.")
    numbers = [stage.number for stage in STAGES]
    parser.add_argument("--stages", type=int, nargs="+", choices=numbers, default=numbers, metavar="N", help="[all]")
    parser.add_argument("--cases", type=re.compile, default="", metavar="REGEX", help="only cases whose name has this")
    parser.add_argument("--most", type=int, metavar="N", help="at most so many cases of each stage, evenly spread")
    parser.add_argument("--seconds", type=float, default=560, help="the limit that the stages share [%(default)s]")
    parser.add_argument("--results", type=Path, default=Path("gpu-results"), metavar="DIR", help="[%(default)s]")
    parser.add_argument("--simulated", action="store_true", help="use the simulated device")
    arguments = parser.parse_args()
    if arguments.most is not None and arguments.most < 1:
        parser.error("--most must be at least 1")
    if not (tree.SIMULATED_MODULE if arguments.simulated else tree.REAL_MODULE).exists():
        parser.error("this tree lacks the device's module: pack it with `make gpu-pack`, and SIMULATED=1 if need be")
    return arguments


def run_stage(stage: Stage, check: Check, results: Results, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    print(f"Stage {stage.number}, {stage.name}: at most {seconds:.0f} s", flush=True)
    try:
        if results.has_failed(STAGES[0].name):
            raise CannotRun("the device does not work")
        cases = stage.cases(check, deadline)
        if not cases:
            raise CannotRun("no case was chosen")
        for result in run_cases(stage.name, cases, results.folder / stage.name, deadline, stage.shares_gpu):
            results.add(result)
    except CannotRun as reason:
        results.add(Result(stage.name, "all", Verdict.SKIPPED, str(reason)))
    except Exception as error:  # The later stages may still tell something.
        results.add(Result(stage.name, "all", Verdict.FAILED, repr(error)))
    results.archive()


def main() -> int:
    arguments = parse_arguments()
    end = time.monotonic() + arguments.seconds
    tree.set_environment(arguments.simulated)
    stages = [stage for stage in STAGES if stage.number in arguments.stages]
    results = Results(arguments.results.resolve())
    with (
        tempfile.TemporaryDirectory(prefix="sprat-gpu-check-") as scratch,
        closing(
            Check(stages, arguments.simulated, arguments.cases, arguments.most, Path(scratch), results.folder)
        ) as check,
    ):
        for index, stage in enumerate(stages):  # Time that a stage leaves over goes to the later ones.
            share = stage.share / sum(later.share for later in stages[index:])
            run_stage(stage, check, results, share * (end - time.monotonic()))
    print(f"\n{results.table()}\n\nAll results are in {results.archive()}")
    return results.exit_status()


if __name__ == "__main__":
    sys.exit(main())
