"""Runs clang-tidy on each source file of a build, in parallel, except those that have passed as they now are."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

Entry = dict[str, str]  # Of compile_commands.json.


def output_of(command: list[str], folder: Path | str = ROOT) -> str:
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


@cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@cache
def tidy_command(compiler: str) -> list[str]:
    """Clang has to be told where GCC's system headers are, and may not know all of its warnings."""
    sysroot = output_of([compiler, "-print-sysroot"]).strip() or "/"
    return ["clang-tidy", "--quiet", f"--extra-arg=--sysroot={sysroot}", "--extra-arg=-w"]


@cache
def settings(folder: Path) -> str:
    return output_of(["clang-tidy", "--version"]) + output_of(["clang-tidy", "--dump-config"], folder)


def fingerprint(entry: Entry, command: list[str]) -> str:
    """Covers the settings, the flags and every file that the preprocessor reads, but not where the checkout lies."""
    at = command.index("-o")
    rule = output_of([*command[:at], *command[at + 2 :], "-M"], entry["directory"])
    _target, *files = shlex.split(rule.replace("\\\n", " "))
    parts = [settings(Path(entry["file"]).parent), *command, digest(Path(__file__))]
    parts += (digest(Path(entry["directory"], file)) for file in files)
    return hashlib.sha256("\n".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def check(entry: Entry, build: Path, passed: Path) -> bool:
    command = shlex.split(entry["command"])
    mark = passed / fingerprint(entry, command)
    if mark.exists():
        return True
    done = subprocess.run([*tidy_command(command[0]), "-p", build, entry["file"]], capture_output=True, text=True)
    if done.returncode == 0:
        mark.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds compile_commands.json")
    parser.add_argument("passed", type=Path, help="the folder that remembers what has passed")
    parser.add_argument("--only", default="", help="regular expression on a file's path")
    args = parser.parse_args()

    args.passed.mkdir(parents=True, exist_ok=True)
    entries = [
        entry
        for entry in json.loads((args.build / "compile_commands.json").read_text())
        if re.search(args.only, entry["file"])
        and Path(entry["file"]).is_relative_to(ROOT)  # nanobind is built from its sources.
        and not Path(entry["file"]).is_relative_to(args.build.resolve())
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(partial(check, build=args.build, passed=args.passed), entries))
    print(f"clang-tidy: {sum(results)} of {len(results)} files pass")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
