"""Rewrites the table of operators in docs/operators.md from `sprat ops`: operator_table.py SPRAT"""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).parents[1] / "docs/operators.md"
START, END = "<!-- `make operators` writes this table. -->\n", "<!-- End of the table. -->\n"


class Operator(NamedTuple):
    domain: str
    name: str
    oldest: int
    newest: int
    backends: str


def operators(sprat: Path) -> list[Operator]:
    lines = subprocess.run([sprat, "ops"], capture_output=True, text=True, check=True).stdout.splitlines()
    rows = [line.split(maxsplit=3) for line in lines[1:]]
    return [Operator(d, name, int(v.split("-")[0]), int(v.split("-")[1]), backends) for d, name, v, backends in rows]


def table(listed: list[Operator]) -> str:
    groups = defaultdict(list)
    for each in listed:
        groups[each.domain, each.newest, each.backends].append(f"{each.name} ({each.oldest})")
    rows = [
        f"| `{d}` | {newest} | {backends} | {', '.join(names)} |\n"
        for (d, newest, backends), names in sorted(groups.items())
    ]
    return "| Domain | Newest opset | Backends | Operators (oldest opset) |\n|---|---|---|---|\n" + "".join(rows)


def current_page(sprat: Path) -> str:
    before, rest = PAGE.read_text().split(START)
    return f"{before}{START}\n{table(operators(sprat))}\n{END}{rest.split(END)[1]}"


if __name__ == "__main__":
    PAGE.write_text(current_page(Path(sys.argv[1])))
