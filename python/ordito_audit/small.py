"""A short way to the library for plain arrays of NumPy, whose sums may take less time than checking them would.

Each function gives None for anything else, and for a call that fails. The long way then finds the words for that.
"""

import sys
from ctypes import c_char, c_void_p
from functools import lru_cache
from typing import Any

from . import native

_POINTER = c_char * 8
_DATA = object.__basicsize__  # NumPy's binary interface has an array's address follow the header of the object.


def _address(array: object) -> Any:
    return c_void_p.from_address(id(array) + _DATA)


@lru_cache(256)
def _layout(dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...], row_axes: int) -> bytes | None:
    """What follows the address in an `ordito_array`."""
    if not dtype.isnative or dtype.name not in native.TYPES or row_axes > len(shape):
        return None
    if any(stride % dtype.itemsize for stride in strides):
        return None
    sizes = native.merged(shape, tuple(stride // dtype.itemsize for stride in strides), row_axes)
    return sizes and bytes(native.Array(None, native.TYPES[dtype.name], *sizes))[8:]


def _matrix(array: Any, row_axes: int) -> Any:
    if type(array) is not getattr(sys.modules.get("numpy"), "ndarray", None):
        return None
    layout = _layout(array.dtype, array.shape, array.strides, row_axes)
    return layout and _POINTER.from_address(id(array) + _DATA).raw + layout


def sum(values: Any) -> Any:
    if terms := _matrix(values, native.ANY_ORDER):
        out = type(values)((), values.dtype)
        return None if native.loaded().ordito_sum(terms, _address(out), None) else out
    return None


def cumsum(values: Any) -> Any:
    if terms := _matrix(values, 0):
        out = type(values)(values.size, values.dtype)
        return None if native.loaded().ordito_cumsum(terms, _address(out), None) else out
    return None


def scatter(values: Any, index: Any, groups: object) -> Any:
    terms, places = _matrix(values, 1), _matrix(index, 1)
    if terms and places and index.ndim == 1 and type(groups) is int and 0 <= groups <= 1 << 20:
        out = type(values)((groups, *values.shape[1:]), values.dtype)
        return None if native.loaded().ordito_scatter(terms, places, _matrix(out, 1), None) else out
    return None
