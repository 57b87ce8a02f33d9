"""Builds real models, and checks sprat's answers on each. Fails if any is wrong."""

import argparse
import re
import sys
from pathlib import Path

from benchmark.engines import Engine, EngineError
from benchmark.models import NAMES, QUANTIZED, UNTIMED, find_or_build


def main() -> None:
    parser = argparse.ArgumentParser("benchmark.check", description=__doc__)
    parser.add_argument("--sprat", required=True, help="the command")
    parser.add_argument("--models", required=True, type=Path, help="the folder in which the models are built and kept")
    parser.add_argument("--only", type=re.compile, default="", help="regular expression on a model's name")
    args = parser.parse_args()
    names, failures = list(filter(args.only.search, [*NAMES, *QUANTIZED, *UNTIMED])), 0
    for name in names:
        try:
            Engine("sprat", [args.sprat]).check(find_or_build(args.models, name))
            print(f"sprat is right on {name}", flush=True)
        except EngineError as error:
            print(error, flush=True)
            failures += 1
    print(f"{len(names) - failures} of {len(names)} pass")
    sys.exit(1 if failures or not names else 0)


if __name__ == "__main__":
    main()
