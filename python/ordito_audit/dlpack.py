"""Reads where an array lies from its DLPack capsule."""

import ctypes
import math
from struct import Struct
from typing import NamedTuple

_TENSOR = Struct("PiiiBBHPPQ")
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_HOST, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class View(NamedTuple):
    address: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In elements.
    device: int | None  # None for the host.
    owner: object


def _dense(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def view_of(capsule: object) -> View:
    """The capsule is only borrowed, so its own destructor releases the array."""
    fields = _TENSOR.unpack(ctypes.string_at(_pointer_in(capsule, b"dltensor"), _TENSOR.size))
    data, place, device, axes, kind, bits, _, shape_at, strides_at, offset = fields
    if place not in (_HOST, _CUDA, _PINNED, _MANAGED):
        raise TypeError(f"the array is on DLPack's device type {place}, which is neither the host nor a CUDA GPU")
    shape = tuple((ctypes.c_int64 * axes).from_address(shape_at)) if axes else ()
    strides = tuple((ctypes.c_int64 * axes).from_address(strides_at)) if axes and strides_at else _dense(shape)
    dtype = f"{_KINDS.get(kind, 'float')}{bits}"
    return View(data + offset, dtype, shape, strides, device if place in (_CUDA, _MANAGED) else None, capsule)
