"""The docs, against the command's help, the library's exports and the compiler."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from doc_code import blocks_of, source_of

ROOT = Path(__file__).parents[2]
INCLUDE = ROOT / "runtime/include"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# Its code is that of the source tree, where the other pages' is on the public headers.
CONTRIBUTING = ROOT / "docs/contributing.md"
FLAG = r"(?<![\w-])--?[a-z][a-z-]*"


def verbs_and_flags(sprat):
    """Each verb's flags, each as the tuple of its names."""
    verbs = re.findall(r"^  (\w+)  ", sprat("--help").partition("SUBCOMMANDS:")[2].partition("\n\n")[0], re.M)
    assert {"run", "completion"} <= set(verbs)
    listed = {verb: re.findall(r"^  (?:(-\w),)? {5,8}(--[a-z-]+)", sprat(verb, "--help"), re.M) for verb in verbs}
    return {verb: {tuple(filter(None, names)) for names in flags} for verb, flags in listed.items()}


def flags_in(markdown):
    return {flag for code in re.findall(r"`([^`]*)`", markdown) for flag in re.findall(FLAG, code)}


def test_the_command_reference_has_every_verb_and_flag(sprat):
    """A flag is in a section that is named after its verb, or in one that is named after no verb."""
    verbs = verbs_and_flags(sprat)
    page = (ROOT / "docs/command.md").read_text()
    assert set(re.findall(r"^\| `sprat (\w+)", page, re.M)) == verbs.keys()
    sections = [(re.findall(r"`(\w+)`", each.partition("\n")[0]), each) for each in page.split("\n## ")[1:]]
    for verb, flags in verbs.items():
        described = flags_in("".join(text for owners, text in sections if verb in owners or not owners))
        assert [names for names in flags if not described & set(names)] == [], verb
    assert flags_in(page) - {name for flags in verbs.values() for names in flags for name in names} == {"--version"}


def test_commands_in_the_docs_use_real_verbs_and_flags(sprat):
    verbs = verbs_and_flags(sprat)
    text = "\n".join(page.read_text() for page in PAGES)
    commands = re.findall(r"(?:^    |^    \S*/|`)sprat ([a-z]+)\b([^`|#\n]*)", text, re.M)
    assert commands
    for verb, arguments in commands:
        assert set(re.findall(FLAG, arguments)) <= {name for names in verbs[verb] for name in names}, (verb, arguments)


def test_the_api_reference_has_every_exported_function(sprat):
    library = sprat.path.parents[1] / "lib/libsprat.so"
    exported = re.findall(
        r"^sprat_\w+", subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True), re.M
    )
    assert "sprat_model_run" in exported
    assert set(exported) - set(re.findall(r"`(sprat_\w+)", (ROOT / "docs/api.md").read_text())) == set()


def test_the_api_reference_has_every_class():
    """The structs of the typed calls, in ops/, are the parameters of operators, and are described with those."""
    headers = "".join(header.read_text() for header in INCLUDE.glob("sprat/*.hpp"))
    public = re.sub(r"namespace detail \{.*?\}  // namespace detail", "", headers, flags=re.S)
    classes = re.findall(r"^(?:class|struct|enum class) (\w+)[^;\n]*\{", public, re.M)
    assert "Model" in classes
    assert set(classes) - set(re.findall(r"`(\w+)", (ROOT / "docs/api.md").read_text())) == set()


def test_the_docs_name_only_what_the_c_headers_have():
    pattern = r"\b(?:sprat_[a-z_]+|SPRAT_[A-Z0-9_]+)\b"
    declared = re.findall(pattern, "".join(header.read_text() for header in INCLUDE.glob("sprat/*.h")))
    assert set(re.findall(pattern, (ROOT / "docs/api.md").read_text())) - set(declared) == set()


def check_syntax(source, language, standard, *more):
    warnings = ["-Wall", "-Werror", "-Wno-unused", *(["-pedantic"] if language == "c" else [])]
    flags = ["-fsyntax-only", f"-x{language}", f"-std={standard}", f"-I{INCLUDE}", *warnings, *more]
    return subprocess.run(
        [os.environ.get("CXX", "c++"), *flags, "-"], input=source, capture_output=True, text=True
    ).stderr


def blocks_by_page(pages, language):
    return list(filter(None, ([block for block in blocks_of(page) if block.language == language] for page in pages)))


def public_headers(suffix):
    return sorted(header.relative_to(INCLUDE) for header in INCLUDE.glob(f"sprat/*{suffix}"))


@pytest.mark.parametrize("standard", ["c++17", "c++20"])
def test_the_cpp_in_the_docs_compiles(standard):
    """A page is taken for C++17, unless it speaks of C++20 and not of C++17."""
    later = [page for page in PAGES if "C++20" in page.read_text() and "C++17" not in page.read_text()]
    chosen = [page for page in PAGES if page != CONTRIBUTING and (page in later) == (standard == "c++20")]
    pages = blocks_by_page(chosen, "cpp")
    assert pages
    source = source_of(pages, [*public_headers(".hpp"), "array", "cstdio", "iostream"])
    assert check_syntax(source, "c++", standard) == ""


def test_the_examples_for_contributors_compile():
    """Each is a file of its own."""
    blocks = list(blocks_of(CONTRIBUTING))
    assert blocks
    libraries = f"-isystem{os.environ.get('CMAKE_PREFIX_PATH', '/usr')}/include"
    for block in blocks:
        source = "\n".join([*block.includes, block.code])
        assert check_syntax(source, "c++", "c++20", f"-I{ROOT}", libraries, "-Wno-sign-compare") == ""


def test_the_c_in_the_docs_compiles():
    pages = blocks_by_page(PAGES, "c")
    assert pages
    for blocks in pages:
        assert check_syntax(source_of([blocks], [*public_headers(".h"), "stdio.h"]), "c", "c99") == ""


def test_a_mistake_in_a_block_is_found_at_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- context: int a = 1; -->\n```c\nint b = a;\n```\n\n```c\nint c = b;\nint d = e;\n```\n")
    errors = check_syntax(source_of([list(blocks_of(page))], []), "c", "c99")
    assert re.findall(r"page\.md:(\d+):\d+: error", errors) == ["8"]
