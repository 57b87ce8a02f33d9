"""Packs what the GPU check needs from a build into one archive that runs wherever it is unpacked."""

import argparse
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from gpu_check.tree import REAL_MODULE, SIMULATED_MODULE

TOOLS = Path(__file__).resolve().parents[1]
NAME = "sprat-gpu-check"
PROGRAMS = ["sprat", "backends_tests", "cuda_tests"]
MOST_BYTES = 48 << 20
# The machine that has the GPU has these too.
CUDA_LIBRARY = re.compile(r"lib(cu|nv)")


def needed_libraries(binary: Path, homes: list[Path]) -> dict[str, Path]:
    """All that it loads from these folders, by the name under which it asks."""
    listing = subprocess.run(["ldd", binary], stdout=subprocess.PIPE, text=True, check=True).stdout
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/.*) \(0x", listing)}
    return {
        name: path
        for name, path in found.items()
        if any(map(path.is_relative_to, homes)) and not CUDA_LIBRARY.match(name)
    }


def install(source: Path, target: Path, relocate: bool) -> None:
    """Stripped. To relocate it is to have it look for libraries in the tree, as conda's own already do."""
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["strip", "--strip-unneeded", "-o", target, source], check=True)
    if relocate:
        subprocess.check_output(["cmake", f"-DBINARY={target}", "-P", TOOLS / "gpu_check/relocate.cmake"])


def assemble(build: Path, root: Path, simulated: bool) -> None:
    modules = [REAL_MODULE.name, SIMULATED_MODULE.name] if simulated else [REAL_MODULE.name]
    files = {name: build / name for name in [*(f"bin/{p}" for p in PROGRAMS), *(f"lib/{m}" for m in modules)]}
    if missing := [str(file) for file in files.values() if not file.exists()]:
        sys.exit(f"{', '.join(missing)}: not built. The CUDA modules are built only if the toolkit is found.")
    for binary in list(files.values()):
        libraries = needed_libraries(binary, [build, Path(sys.prefix).resolve()])
        files |= {f"lib/{name}": path for name, path in libraries.items()}
    for name, source in files.items():
        install(source, root / name, relocate=source.is_relative_to(build))
    for package in "gpu_check", "benchmark":
        shutil.copytree(TOOLS / package, root / package, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(TOOLS / "gpu_check/__main__.py", root)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds bin/ and lib/")
    parser.add_argument("archive", type=Path, help="the .tar.xz file to write")
    parser.add_argument("--simulated", action="store_true", help="add the simulated device")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix=".packing-", dir=args.archive.parent) as scratch:
        root, draft = Path(scratch, NAME), Path(scratch, "draft")
        assemble(args.build.resolve(), root, args.simulated)
        with tarfile.open(draft, "w:xz", preset=0) as archive:
            archive.add(root, NAME)
        size = draft.stat().st_size
        if size > MOST_BYTES:
            sys.exit(f"the archive has {size} bytes, but at most {MOST_BYTES} are allowed")
        draft.replace(args.archive)
    print(f"{args.archive}: {size / 2**20:.1f} MiB")


if __name__ == "__main__":
    main()
