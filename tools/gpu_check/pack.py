"""Packs what the GPU check needs from a build into one archive that runs wherever it is unpacked."""

import argparse
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from gpu_check.tree import REAL_MODULE, SIMULATED_MODULE
from package.carry import RUNTIME, Carrier, output_of

TOOLS = Path(__file__).resolve().parents[1]
NAME = "sprat-gpu-check"
TESTS = ["bin/backends_tests", "bin/cuda_tests"]
MOST_BYTES = 48 << 20


def assemble(build: Path, root: Path, simulated: bool) -> None:
    tests = [*TESTS, f"lib/{SIMULATED_MODULE.name}"] if simulated else TESTS
    if missing := [str(build / name) for name in [f"lib/{REAL_MODULE.name}", *tests] if not (build / name).exists()]:
        sys.exit(f"{', '.join(missing)}: not built. The CUDA modules are built only if the toolkit is found.")
    output_of("cmake", "--install", build, "--prefix", root, "--component", "runtime")
    carrier = Carrier(Path(sys.prefix, "lib"), root)
    for name in tests:
        output_of("strip", "--strip-unneeded", "-o", root / name, build / name)
        carrier.free(root / name)
    # Unlike sprat itself, the test programs need a C++ library as new as their compiler.
    for name in RUNTIME:
        output_of("strip", "--strip-unneeded", "-o", root / "lib" / name, carrier.source / name)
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
