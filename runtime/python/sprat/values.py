"""Converts the values that are not plain arrays of numbers, for the extension."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sprat.errors import InvalidError, UnsupportedError

if TYPE_CHECKING:
    from sprat.summary import Port

# The element types that NumPy lacks, and their names in the package ml_dtypes.
NARROW = {
    "bfloat16": "bfloat16",
    "float8e4m3fn": "float8_e4m3fn",
    "float8e4m3fnuz": "float8_e4m3fnuz",
    "float8e5m2": "float8_e5m2",
    "float8e5m2fnuz": "float8_e5m2fnuz",
    "float8e8m0": "float8_e8m0fnu",
    "float6e2m3": "float6_e2m3fn",
    "float6e3m2": "float6_e3m2fn",
    "float4e2m1": "float4_e2m1fn",
    "int4": "int4",
    "int2": "int2",
    "uint4": "uint4",
    "uint2": "uint2",
}
NARROW_BY_DTYPE = {dtype: element for element, dtype in NARROW.items()}
# sprat extends a narrow integer to a whole byte, and ml_dtypes does not.
WIDENED = {"int4": np.int8, "int2": np.int8, "uint4": np.uint8, "uint2": np.uint8}


def dtype_of(element: str) -> np.dtype[Any] | None:
    if element in ("unknown", "sequence", "optional", "map"):
        return None
    return narrow_dtype(element) if element in NARROW else np.dtype(object if element == "string" else element)


def narrow_dtype(element: str) -> np.dtype[Any]:
    try:
        dtype: np.dtype[Any] = np.dtype(getattr(import_module("ml_dtypes"), NARROW[element]))
    except ImportError as error:
        raise UnsupportedError(f"an array of {element} needs the package ml_dtypes") from error
    return dtype


def element_of(dtype: DTypeLike) -> str:
    """A string is taken to be the name of an element type already."""
    if isinstance(dtype, str):
        return dtype
    dtype = np.dtype(dtype)
    return "string" if dtype.kind in "OSTU" else NARROW_BY_DTYPE.get(dtype.name, dtype.name)


def from_bits(bits: NDArray[Any], element: str) -> NDArray[Any]:
    """An array of a narrow type, from unsigned integers that hold its elements."""
    dtype = narrow_dtype(element)
    return bits.view(WIDENED[element]).astype(dtype) if element in WIDENED else bits.view(dtype)


def to_plain(value: object, declared: Port) -> tuple[str, object]:
    """The element type, and a list of a container's items, or else an array of elements as sprat stores them."""
    if declared.element == "optional":
        return "optional", [] if value is None else [value]
    if declared.element == "sequence" and isinstance(value, list | tuple):
        return "sequence", value
    if declared.element == "map" and isinstance(value, Mapping):
        return "map", [list(value.keys()), list(value.values())]
    array = to_array(value, declared.element)
    element = element_of(array.dtype)
    if element == "string":
        return element, np.array([to_bytes(each) for each in array.flat], object).reshape(array.shape)
    if element in NARROW:
        return element, array.astype(WIDENED[element]) if element in WIDENED else array.view(f"u{array.itemsize}")
    return element, array


def to_array(value: object, element: str) -> NDArray[Any]:
    """Python's numbers take the declared type, if that loses no more than precision. Arrays keep their own."""
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        return np.asarray(value)
    if element == "string":
        return np.array(value, object)  # NumPy's own strings would lose their trailing zeros.
    array, dtype = np.asarray(value), dtype_of(element)
    if dtype is None:
        return array.astype(np.float32) if array.dtype == float and not isinstance(value, np.generic) else array
    if array.dtype.kind in "OSTUc":
        raise InvalidError(f"{value!r:.60} is not made of real numbers")
    with np.errstate(invalid="ignore"):
        converted = array.astype(dtype)
    if "float" not in element and not np.array_equal(converted, array):
        raise InvalidError(f"{element} cannot hold {value!r:.60}")
    return converted


def to_bytes(string: object) -> bytes:
    if isinstance(string, str):
        return string.encode(errors="surrogateescape")
    if isinstance(string, bytes):
        return bytes(string)
    raise InvalidError(f"{string!r:.60} is not a string")
