"""Execution providers, which are sprat's devices."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import sprat

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"

Settings = Mapping[str, Any]
Providers = Sequence[str | tuple[str, Settings]]


@cache
def has_gpu() -> bool:
    builder = sprat.Builder()
    builder.output("y", builder.input("x", "float32", [1]))
    try:
        builder.compile(device="cuda", threads=1)
    except sprat.DeviceError:
        return False
    return True


def get_available_providers() -> list[str]:
    return [CUDA, CPU] if has_gpu() else [CPU]


def get_device() -> str:
    return "GPU" if has_gpu() else "CPU"


def chosen_gpu(providers: Providers | None, settings: Sequence[Settings] | None) -> int | None:
    """The first provider that sprat knows decides. None is the CPU."""
    if isinstance(providers, str):
        raise ValueError(f"providers must be a list, such as [{providers!r}]")
    providers = providers or []
    if settings and len(settings) != len(providers):
        raise ValueError(f"there are {len(providers)} providers, but {len(settings)} provider_options")
    for index, provider in enumerate(providers):
        name, own = (provider, settings[index] if settings else {}) if isinstance(provider, str) else provider
        if name == CUDA:
            return int(own.get("device_id", 0))
        if name == CPU:
            break
        warnings.warn(f"sprat has no {name}, and skips it", stacklevel=3)
    return None
