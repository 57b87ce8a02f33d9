"""Collects the licences of all that sprat's binaries hold or carry, from the packages that they came from."""

import argparse
import importlib.metadata
import json
import re
import shutil
import sys
from pathlib import Path

CONDA_PACKAGES = [
    "cli11",
    "flatbuffers",
    "fmt",
    "indicators",
    "libabseil",
    "libboost-headers",
    "libgcc",
    "libhwy",
    "libjpeg-turbo",
    "libpng",
    "libprotobuf-static",
    "libstdcxx",
    "nanobind",
    "nlohmann_json",
    "onednn",
    "re2",
    "spdlog",
    "xxhash",
    "zlib",
]
# GCC's packages install their terms, and libjpeg-turbo's licence refers to the IJG's.
INSTALLED_LICENSE = re.compile(r"^share/licenses/|/README\.ijg$")
# As NVIDIA's installer, its archives and its wheels lay a toolkit out.
TOOLKIT_LICENSES = ["EULA.txt", "LICENSE", "*/nvidia_cuda_runtime-*/licenses/*"]


def of_conda_package(environment: Path, name: str) -> list[Path]:
    for file in environment.glob(f"conda-meta/{name}-*.json"):
        record = json.loads(file.read_text())
        if record["name"] == name:
            unpacked = Path(record["extracted_package_dir"], "info/licenses").rglob("*")
            installed = (environment / path for path in record["files"] if INSTALLED_LICENSE.search(path))
            return [path for path in [*unpacked, *installed] if path.is_file()]
    return []


def of_cuda_module(toolkit: Path) -> dict[str, list[Path]]:
    frontend = importlib.metadata.files("nvidia-cudnn-frontend") or []
    return {
        "cuda-runtime": [file for pattern in TOOLKIT_LICENSES for file in toolkit.glob(pattern)],
        "cudnn-frontend": [Path(file.locate()) for file in frontend if "licenses" in file.parts],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", type=Path)
    parser.add_argument("output", type=Path, help="the folder that gets a folder for each package")
    parser.add_argument("--cuda", type=Path, metavar="TOOLKIT", help="add those of the CUDA module")
    args = parser.parse_args()

    licenses = {name: of_conda_package(args.environment, name) for name in CONDA_PACKAGES}
    if missing := [name for name, files in licenses.items() if not files]:
        sys.exit(
            f"found no licence of {', '.join(missing)}. Licences are read from conda's package cache: "
            f"if that was cleaned, remove {args.environment} and make it again."
        )
    if args.cuda:
        licenses |= of_cuda_module(args.cuda)
        if missing := [name for name, files in licenses.items() if not files]:
            sys.exit(f"found no licence of {', '.join(missing)}, in {args.cuda} or pip's packages.")
    for name, files in licenses.items():
        (args.output / name).mkdir(parents=True, exist_ok=True)
        for file in files:
            # A package may hold the licence of another's code under the same name as its own.
            is_unique = sum(other.name == file.name for other in files) == 1
            shutil.copyfile(file, args.output / name / (file.name if is_unique else f"{file.parent.name}-{file.name}"))


if __name__ == "__main__":
    main()
