"""Times sprat beside ONNX Runtime and OpenVINO. Fails if sprat is wrong, or leaves a large tensor to a reference."""

import argparse
import re
import sys
from pathlib import Path

from benchmark import chart, table
from benchmark.case import Case
from benchmark.engines import Engine, EngineError, check_kernels
from benchmark.models import NAMES, find_or_build
from benchmark.scenarios import SCENARIOS, Rig, Row


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:12} {scenario.__doc__}" for name, scenario in SCENARIOS.items())
    parser = argparse.ArgumentParser(
        "benchmark", description=__doc__, epilog=f"scenarios:\n{listing}", formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("--sprat", required=True, help="the command")
    add("--models", required=True, type=Path, help="the folder in which the models are built and kept")
    add(
        "--scenario", nargs="+", choices=[*SCENARIOS, "all"], default=["steady"], metavar="NAME", help="or all [steady]"
    )
    add("--only", type=re.compile, default="", help="regular expression on a model's name")
    add("--seconds", type=float, default=1, help="how long each timing lasts [1]")
    add("--rounds", type=int, choices=range(1, 100), default=3, metavar="N", help="turns that each engine gets [3]")
    add("--table", type=Path, default="build/benchmark.md", help="[build/benchmark.md]")
    add("--chart", type=Path, help="of the steady scenario [docs/benchmark.svg, if all models are timed]")
    args = parser.parse_args()
    args.names = list(filter(args.only.search, NAMES))
    if not args.names:
        parser.error(f"--only matches none of {', '.join(NAMES)}")
    if not args.chart and args.names == NAMES:
        args.chart = Path("docs/benchmark.svg")
    return args


def measure(scenario: str, rig: Rig, cases: list[Case]) -> dict[str, Row]:
    rows = {}
    for case in cases:
        if row := SCENARIOS[scenario](rig, case):
            rows[case.name] = row
            print(f"{scenario} {case.name}:", *map(table.number, row.values()), file=sys.stderr)
    return rows


def write(file: Path, contents: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(contents)


def main() -> None:
    args = parse_arguments()
    cases = [find_or_build(args.models, name) for name in args.names]
    rig = Rig(Engine("sprat", [args.sprat]), args.seconds, args.rounds)
    for case in cases:
        rig.sprat.check(case)
        check_kernels(rig.sprat, case)

    machine = table.describe_machine()
    sections = [f"{machine}.\n"]
    for scenario in SCENARIOS if "all" in args.scenario else args.scenario:
        if rows := measure(scenario, rig, cases):
            sections.append(table.markdown(SCENARIOS[scenario].__doc__ or scenario, rows))
            write(args.table, "\n".join(sections))
        if scenario == "steady" and args.chart:
            write(args.chart, chart.svg(rows, machine))
    print("\n".join(sections))


if __name__ == "__main__":
    try:
        main()
    except EngineError as error:
        sys.exit(str(error))
