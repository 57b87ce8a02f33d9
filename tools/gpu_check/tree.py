"""Where things are in the packed tree, and where CUDA is on the machine that runs it."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / "bin"
LIBRARIES = ROOT / "lib"
REAL_MODULE = LIBRARIES / "libsprat_cuda.so"
SIMULATED_MODULE = LIBRARIES / "libsprat_simulated_gpu.so"

TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))


def cuda_folders() -> list[Path]:
    """Pip's come first: PyTorch loads those, and a process can hold only one library of a name."""
    wheels = [folder for entry in sys.path for folder in sorted(Path(entry).glob("nvidia/*/lib"))]
    return [*wheels, TOOLKIT / "lib64", TOOLKIT / "lib"]


def set_environment(simulated: bool) -> None:
    """For the child processes."""
    folders = [LIBRARIES, *cuda_folders(), os.environ.get("LD_LIBRARY_PATH")]
    os.environ.update(
        LD_LIBRARY_PATH=os.pathsep.join(str(folder) for folder in folders if folder),
        SPRAT_CUDA_MODULE=str(SIMULATED_MODULE if simulated else REAL_MODULE),
        PYTHONPATH=os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
        PYTHONUNBUFFERED="1",
        PYTHONFAULTHANDLER="1",
    )
