"""What pip calls to build the wheel: `make`, and then scikit-build-core with the Makefile's toolchain."""

import os
import subprocess

from scikit_build_core import build
from scikit_build_core.build import build_sdist

__all__ = ["build_sdist", "build_wheel"]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, list[str] | str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    # pip's isolation would reach the toolchain's own Python through this, and hide its packages.
    os.environ.pop("PYTHONPATH", None)
    if subprocess.run(["make", "all"]).returncode != 0:
        raise SystemExit("sprat could not be built: see make's output above")
    variables = subprocess.check_output(["make", "--silent", "--no-print-directory", "variables"])
    os.environb.update(variable.partition(b"=")[::2] for variable in variables.split(b"\0")[:-1])
    settings = {"build-dir": f"{os.environ['SPRAT_BUILD']}/wheel/{{wheel_tag}}", **(config_settings or {})}
    # The metadata is not made ahead, so there is none to agree with.
    return str(build.build_wheel(wheel_directory, settings))
