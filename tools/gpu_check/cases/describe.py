"""Loads a model on the device, and notes which of CUDA's libraries the process then holds."""

import re
import sys
from pathlib import Path

from gpu_check.library import Model
from gpu_check.subjects import subject


def main(models: str) -> None:
    resnet = subject(Path(models), "resnet")
    model = Model(resnet.file, "cuda", "f16")
    print(model.device)
    libraries = set(re.findall(r"/\S*/lib(?:cu|nv)\S*", Path("/proc/self/maps").read_text()))
    Path("libraries.txt").write_text("".join(f"{library}\n" for library in sorted(libraries)))


if __name__ == "__main__":
    main(*sys.argv[1:])
