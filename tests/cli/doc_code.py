"""Makes the C and C++ blocks of Markdown pages into source files.

A page's blocks are the statements of one function, and each sees the names of those before it. A block that defines
functions stands before that one. What a block takes for granted goes in a comment before it, which readers do not see:

    <!-- context: extern const float* pixels; -->
"""

import re
from typing import NamedTuple

BLOCK = re.compile(r"(?:^ *<!-- context:((?:(?!-->).)*)-->\s*)?^( *)```(c|cpp|c\+\+)\n(.*?)^ *```", re.M | re.S)
INCLUDE = re.compile(r"^#include .*", re.M)
FUNCTION = re.compile(r"^(?!(?:for|if|while|switch|do|try|else)\b)\w[^=;{}()]*\([^;{}]*\) \{", re.M)


class Block(NamedTuple):
    language: str
    includes: list[str]
    code: str


def blocks_of(page):
    """Each tells the compiler its place, so that an error names the page and the line."""
    text = page.read_text()
    for match in BLOCK.finditer(text):
        context, indent, language, code = match.groups("")
        code = re.sub(f"(?m)^{indent}", "", code)
        context_line, code_line = (text.count("\n", 0, start) + 1 for start in (match.start(), match.start(4)))
        code = f'#line {context_line} "{page}"\n{context.strip()}\n#line {code_line}\n{code}'
        yield Block("c" if language == "c" else "cpp", INCLUDE.findall(code), INCLUDE.sub("", code))


def source_of(pages, headers):
    """One translation unit, from lists of blocks. Several pages each get a namespace, so C takes only one."""
    includes = [f"#include <{header}>" for header in headers]
    parts = []
    for number, blocks in enumerate(pages):
        includes += [line for block in blocks for line in block.includes]
        definitions = [block.code for block in blocks if FUNCTION.search(block.code)]
        statements = [f"{{\n{block.code}" for block in blocks if block.code not in definitions]
        page = "\n".join([*definitions, "void page(void) {", *statements, "}" * (len(statements) + 1)])
        parts.append(f"namespace page_{number} {{\n{page}\n}}" if len(pages) > 1 else page)
    return "\n".join([*includes, *parts])
