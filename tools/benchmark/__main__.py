"""Times sprat beside its peers. Fails if sprat is wrong, or leaves a large tensor to a reference."""

import argparse
import re
import sys
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from benchmark import chart, table
from benchmark.engines import Engine, EngineError, check_kernels
from benchmark.models import NAMES, QUANTIZED, SUITES, find_or_build
from benchmark.operators.problems import PROBLEMS
from benchmark.scenarios import SCENARIOS, Rig, Row, beside_original

OPERATORS = "operators"
INT8 = "int8"
TITLES = {name: scenario.__doc__ or name for name, scenario in SCENARIOS.items()}
TITLES[INT8] = "Median ms of a quantized model, on every core"
TITLES[OPERATORS] = "Median ms of one operator, on every core"


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:12} {title}" for name, title in TITLES.items())
    parser = argparse.ArgumentParser(
        "benchmark", description=__doc__, epilog=f"scenarios:\n{listing}", formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("--sprat", required=True, help="the command")
    add("--models", required=True, type=Path, help="the folder in which the models are built and kept")
    add(
        "--scenario",
        nargs="+",
        choices=[*TITLES, "all"],
        default=["steady", OPERATORS],
        metavar="NAME",
        help=f"or all [steady {OPERATORS}]",
    )
    add("--suite", choices=SUITES, default="speed", help="the models of the scenarios at f32 [speed]")
    add("--only", type=re.compile, default="", help="regular expression on a model's or an operator's name")
    add("--seconds", type=float, default=1, help="how long each timing lasts [1]")
    add("--rounds", type=int, choices=range(1, 100), default=3, metavar="N", help="turns that each engine gets [3]")
    add("--table", type=Path, default="build/benchmark.md", help="[build/benchmark.md]")
    add("--chart", type=Path, help="of the steady scenario [docs/benchmark.svg, if all models are timed]")
    args = parser.parse_args()
    chosen = [*TITLES] if "all" in args.scenario else args.scenario
    args.scenario = [name for name in chosen if name in SCENARIOS]
    models, operators = SUITES[args.suite] if args.scenario else [], [*PROBLEMS] if OPERATORS in chosen else []
    quantized = [*QUANTIZED] if INT8 in chosen else []
    args.names, args.quantized, args.operators = (
        list(filter(args.only.search, names)) for names in (models, quantized, operators)
    )
    if not (args.names or args.quantized or args.operators):
        parser.error(f"--only matches none of {', '.join(models + quantized + operators)}")
    if not args.chart and args.names == NAMES:
        args.chart = Path("docs/benchmark.svg")
    return args


def collect(scenario: str, measurements: Iterable[tuple[str, Row | None]]) -> dict[str, Row]:
    rows = {}
    for name, row in measurements:
        if row:
            rows[name] = row
            print(f"{scenario} {name}:", *map(table.number, row.values()), file=sys.stderr)
    return rows


def write(file: Path, contents: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(contents)


def model_tables(args: argparse.Namespace, rig: Rig) -> Iterator[str]:
    cases = [find_or_build(args.models, name) for name in args.names]
    for case in cases:
        rig.sprat.check(case)
        check_kernels(rig.sprat, case)
    for scenario in args.scenario:
        if rows := collect(scenario, ((case.name, SCENARIOS[scenario](rig, case)) for case in cases)):
            if scenario == "steady" and args.chart:
                write(args.chart, chart.svg(rows, table.describe_machine()))
            yield table.markdown(TITLES[scenario], rows)


def int8_tables(args: argparse.Namespace, rig: Rig) -> Iterator[str]:
    pairs = [[find_or_build(args.models, each) for each in (name, QUANTIZED[name])] for name in args.quantized]
    for case, _ in pairs:
        check_kernels(rig.sprat, case)
    if rows := collect(INT8, ((case.name, beside_original(rig, case, original)) for case, original in pairs)):
        yield table.markdown(TITLES[INT8], rows)


def operator_tables(names: list[str], rig: Rig) -> Iterator[str]:
    if not names:
        return
    from benchmark.operators.suite import compare  # Only now, so that PyTorch is absent while models are timed.

    rows = collect(OPERATORS, ((name, compare(rig, name)) for name in names))
    peers = f"PyTorch {version('torch')}, torchvision {version('torchvision')}"
    yield table.markdown(f"{TITLES[OPERATORS]} ({peers})", rows, "Operator")


def main() -> None:
    args = parse_arguments()
    rig = Rig(Engine("sprat", [args.sprat]), args.seconds, args.rounds)
    sections = [f"{table.describe_machine()}.\n"]
    for section in chain(model_tables(args, rig), int8_tables(args, rig), operator_tables(args.operators, rig)):
        sections.append(section)
        write(args.table, "\n".join(sections))
    print("\n".join(sections))


if __name__ == "__main__":
    try:
        main()
    except EngineError as error:
        sys.exit(str(error))
