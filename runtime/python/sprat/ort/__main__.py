"""Runs a Python program with sprat in the place of onnxruntime."""

import argparse
import runpy
import sys
from pathlib import Path

from sprat.ort import install


def main() -> None:
    parser = argparse.ArgumentParser("python -m sprat.ort", description=__doc__)
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module's name")
    parser.add_argument("command", nargs=argparse.PARSER, metavar="PROGRAM", help="a script, and its arguments")
    args = parser.parse_args()
    sys.argv = args.command
    program = args.command[0]
    if args.is_module:
        install()
        runpy.run_module(program, run_name="__main__", alter_sys=True)
        return
    if not Path(program).exists():
        parser.error(f"there is no file {program}")
    if not sys.flags.safe_path:  # A script imports from its own folder, not from the working one.
        sys.path[0] = str(Path(program).resolve().parent)
    install()
    runpy.run_path(program, run_name="__main__")


if __name__ == "__main__":
    main()
