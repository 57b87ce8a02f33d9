"""Rewrites the tables of operators in docs/operators.md from `sprat ops`: operator_table.py SPRAT"""

import subprocess
import sys
from collections import defaultdict
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).parents[1] / "docs/operators.md"
START, END = "<!-- `make operators` writes these tables. -->\n", "<!-- End of the tables. -->\n"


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


def heading(domain: str, newest: int) -> str:
    """sprat's own domains each have a page that defines their operators."""
    page = f"operators/{domain.rpartition('.')[2]}.md"
    name = f"[`{domain}`]({page})" if (PAGE.parent / page).exists() else f"`{domain}`"
    return f"### {name}, up to opset {newest}"


def section(listed: list[Operator]) -> str:
    """Of one domain. An operator's oldest opset is left out if the domain has only one."""
    groups = defaultdict(list)
    for each in listed:
        groups[each.backends].append(each.name if each.newest == 1 else f"{each.name} ({each.oldest})")
    rows = [f"| {backends} | {', '.join(names)} |\n" for backends, names in sorted(groups.items(), reverse=True)]
    return f"{heading(listed[0].domain, listed[0].newest)}\n\n| Backends | Operators |\n|---|---|\n{''.join(rows)}"


def tables(listed: list[Operator]) -> str:
    return "\n".join(section(list(group)) for _, group in groupby(listed, lambda each: (each.domain, each.newest)))


def current_page(sprat: Path) -> str:
    before, rest = PAGE.read_text().split(START)
    return f"{before}{START}\n{tables(operators(sprat))}\n{END}{rest.split(END)[1]}"


if __name__ == "__main__":
    PAGE.write_text(current_page(Path(sys.argv[1])))
