"""Measures how sprat's loads grow from 10,000 to 100,000 nodes, and runs models of over 2 GB."""

import argparse
import re
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import onnx

from benchmark import table
from benchmark.case import Case
from benchmark.engines import Engine, EngineError
from benchmark.scale.giants import GIANTS
from benchmark.scale.graphs import GRAPHS
from benchmark.scenarios import Row, start_ms

FEW, MANY = 10_000, 100_000

Recipe = TypeVar("Recipe")


def measure(sprat: Engine, case: Case, *flags: str) -> Row:
    """A start is a load and the first run."""
    first = sprat.bench(case, 0, *flags)
    compiled = replace(case, model=case.model.with_suffix(".sprat"))
    began = time.perf_counter()
    sprat.call("compile", case, "-o", str(compiled.model), *flags)
    compile_seconds = time.perf_counter() - began
    return {
        "Start, s": start_ms(first) / 1e3,
        "Compile, s": compile_seconds,
        "Compiled start, s": start_ms(sprat.bench(compiled, 0, *flags)) / 1e3,
        "Peak resident, MB": first["peak_rss_mb"],
    }


def growth(sprat: Engine, make: Callable[[int], onnx.ModelProto], case: Case) -> Row:
    rows = []
    for count in FEW, MANY:
        onnx.save(make(count), case.model)
        rows.append(measure(sprat, case))
    few, many = rows
    return many | {"Steepest growth": max(many[column] / few[column] for column in many)}


def giant(sprat: Engine, write: Callable[[Case], None], case: Case) -> Row:
    write(case)
    gigabytes = sum(file.stat().st_size for file in case.model.parent.glob("*.data")) / 1e9
    row = measure(sprat, case, *case.input_flags())
    for file in case.model, case.model.with_suffix(".sprat"):
        sprat.check(replace(case, model=file))
    return {"Weights, GB": gigabytes} | row | {"Peak / weights": row["Peak resident, MB"] / 1e3 / gigabytes}


def main() -> None:
    parser = argparse.ArgumentParser("benchmark.scale", description=__doc__)
    parser.add_argument("--sprat", required=True, help="the command")
    parser.add_argument("--only", type=re.compile, default="", help="regular expression on a model's name")
    parser.add_argument("--folder", type=Path, help="in which up to 7 GB are written, and deleted again")
    args = parser.parse_args()
    sprat = Engine("sprat", [args.sprat])

    def report(title: str, recipes: dict[str, Recipe], row_of: Callable[[Engine, Recipe, Case], Row]) -> None:
        rows = {}
        for name in filter(args.only.search, recipes):
            with tempfile.TemporaryDirectory(dir=args.folder) as folder:
                rows[name] = row_of(sprat, recipes[name], replace(Case.at(Path(folder)), name=name))
            print(f"{name}:", *map(table.number, rows[name].values()), file=sys.stderr)
        if rows:
            print(table.markdown(title, rows))

    report(f"At {MANY:,} nodes, and the steepest growth of these figures from {FEW:,}", GRAPHS, growth)
    report("Models with external data, whose answers are checked", GIANTS, giant)


if __name__ == "__main__":
    try:
        main()
    except EngineError as error:
        sys.exit(str(error))
