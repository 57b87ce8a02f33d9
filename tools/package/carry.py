"""Frees a binary of the conda environment that it was linked in, by giving it private copies of its libraries.

A copy has a name of its own, and so has each of its symbols. Otherwise a host with another oneDNN, abseil or RE2
would get ours, or we would get the host's.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import lief

PREFIX = "sprat_private_"
BACKPORTS = "libsprat_backports.so"
# A process can hold only one of each, so these are always the host's.
RUNTIME = ["libstdc++.so.6", "libgcc_s.so.1"]
CUDA_LIBRARY = re.compile(r"lib(cu|nv)")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def symbols(binary: Path, *options: str) -> set[str]:
    return set(output_of("nm", "--dynamic", "--without-symbol-versions", "--just-symbols", *options, binary).split())


@cache
def exports(library: Path) -> set[str]:
    return symbols(library, "--defined-only")


def private_name(soname: str) -> str:
    return f"libsprat_{soname.removeprefix('lib').partition('.so')[0]}.so"


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """The file may be running, or wanted by several links at once."""
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder, file.name)
        yield draft
        draft.replace(file)


def drop_versions(library: Path, names: set[str]) -> None:
    """Of these imports. The loader insists on every version that is listed, even one that no symbol uses."""
    elf = lief.ELF.parse(library)
    assert elf is not None
    used = set()
    for symbol in elf.imported_symbols:
        version = symbol.symbol_version
        if version and symbol.name in names:
            version.as_global()
        elif version and version.symbol_version_auxiliary:
            used.add(version.symbol_version_auxiliary.name)
    for requirement in elf.symbols_version_requirement:
        for unused in {entry.name for entry in requirement.get_auxiliary_symbols()} - used:
            requirement.remove_aux_requirement(str(unused))
    elf.write(library)


@dataclass(frozen=True)
class Carrier:
    """Copies libraries from the folder `source` into `root`/lib/sprat, where the backports already are."""

    source: Path
    root: Path

    @property
    def folder(self) -> Path:
        return self.root / "lib/sprat"

    def free(self, binary: Path) -> None:
        """It must lie under `root`."""
        ways = (os.path.relpath(folder, binary.parent) for folder in (self.folder.parent, self.folder))
        rpath = ":".join(f"$ORIGIN/{way}".removesuffix("/.") for way in ways)
        with replacing(binary) as draft:
            shutil.copy(binary, draft)
            self.redirect(draft, set(), "--set-rpath", rpath)
            shutil.copystat(binary, draft)  # With a later time than the linker's, Ninja would link it on every build.

    def redirect(self, binary: Path, renamed: set[str], *options: str) -> None:
        """Has it use the copies. Its symbols in `renamed` become private too."""
        for name in output_of("patchelf", "--print-needed", binary).split():
            if (self.source / name).exists() and name not in RUNTIME and not CUDA_LIBRARY.match(name):
                self.copy(name)
                renamed = renamed | self.own_symbols(name)
                options += "--replace-needed", name, private_name(name)
        with tempfile.NamedTemporaryFile("w") as names:
            names.write("".join(f"{name} {PREFIX}{name}\n" for name in sorted(renamed & symbols(binary))))
            names.flush()
            output_of("patchelf", "--rename-dynamic-symbols", names.name, binary)
        output_of("patchelf", *options, binary)

    def own_symbols(self, name: str) -> set[str]:
        """A library also defines some of the runtime's, such as a facet's id, which the process must agree on."""
        return exports(self.source / name).difference(*(exports(self.source / library) for library in RUNTIME))

    def copy(self, name: str) -> None:
        original, copy, backports = self.source / name, self.folder / private_name(name), self.folder / BACKPORTS
        # An installed file keeps the modification time that it has in its package.
        changed = max(file.stat().st_ctime for file in (original, backports, Path(__file__)))
        if copy.exists() and copy.stat().st_mtime > changed:
            return
        with replacing(copy) as draft:
            output_of("strip", "--strip-unneeded", "-o", draft, original)
            options = ["--set-soname", copy.name, "--set-rpath", "$ORIGIN"]
            ported = {symbol.removeprefix(PREFIX) for symbol in exports(backports)} & symbols(draft, "--undefined-only")
            if ported:
                drop_versions(draft, ported)
                options += "--add-needed", BACKPORTS
            self.redirect(draft, self.own_symbols(name) | ported, *options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", type=Path)
    parser.add_argument("root", type=Path, help="the folder that holds bin/ and lib/")
    parser.add_argument("binary", type=Path, help="the program or library to change, under the root")
    args = parser.parse_args()
    Carrier(args.environment / "lib", args.root).free(args.binary)


if __name__ == "__main__":
    main()
