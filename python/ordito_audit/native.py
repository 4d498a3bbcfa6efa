"""Calls to libordito, with the structures of <ordito/ordito.h>. ctypes releases the GIL."""

import ctypes
from collections.abc import Callable
from ctypes import c_int32, c_int64, c_uint32, c_void_p
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

TYPES = {"float16": 0, "bfloat16": 1, "float32": 2, "float64": 3, "int32": 4, "int64": 5}
ON_CUDA, ACCUMULATE, UNCHECKED, ASSERT, ORDINARY, INT64_FACES, TOPOLOGY, KEEP_ZEROS = (1 << bit for bit in range(8))
ANY_ORDER = -1


class Array(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_int32),
        ("rows", c_int64),
        ("columns", c_int64),
        ("row_stride", c_int64),
        ("column_stride", c_int64),
    )


class Mesh(ctypes.Structure):
    _fields_ = (
        ("vertices", c_void_p),
        ("faces", c_void_p),
        ("vertex_count", c_int64),
        ("face_count", c_int64),
        ("type", c_int32),
    )


class Topology(ctypes.Structure):
    _fields_ = (("words", c_void_p), ("vertex_count", c_int64), ("face_count", c_int64), ("most_faces", c_int64))


class Call(ctypes.Structure):
    _fields_ = (("flags", c_uint32), ("stream", c_void_p), ("allocate", c_void_p), ("user", c_void_p))


_Allocate = ctypes.CFUNCTYPE(c_void_p, ctypes.c_size_t, ctypes.py_object)


class PastLimit(ValueError):
    """The input is valid, but too large."""


_ERRORS = {1: ValueError, 2: ValueError, 3: MemoryError, 5: PastLimit}


class Installed(NamedTuple):
    command: Path
    library: Path


@cache
def installed() -> Installed:
    here = Path(__file__).resolve().parent
    return Installed(*(here / line for line in (here / "paths.txt").read_text().splitlines()))


@cache
def loaded() -> ctypes.CDLL:
    library = ctypes.CDLL(str(installed().library))
    library.ordito_last_error.restype = ctypes.c_char_p
    return library


@lru_cache(256)
def merged(shape: tuple[int, ...], strides: tuple[int, ...], row_axes: int) -> tuple[int, int, int, int] | None:
    """The rows, the columns and their strides, unless the elements must be copied first."""
    axes, out = c_int64 * len(shape), Array()
    fits = loaded().ordito_merge_axes(len(shape), axes(*shape), axes(*strides), row_axes, ctypes.byref(out))
    return (out.rows, out.columns, out.row_stride, out.column_stride) if fits else None


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"the CUDA driver failed with error {status}")


@cache
def _primary_context(device: int) -> c_void_p:
    context = c_void_p()
    _check(_driver().cuDevicePrimaryCtxRetain(ctypes.byref(context), device))
    return context


class Gpu(NamedTuple):
    """Where a call is queued. `allocate` takes a size and the stream, and `free` the address that it gave."""

    device: int
    stream: int
    allocate: Callable[[int, int], int] | None = None
    free: Callable[[int], object] = id
    waits: bool = False


class _Loan:
    def __init__(self, gpu: Gpu) -> None:
        self.gpu: Any = gpu
        self.addresses: list[int] = []
        self.error: BaseException | None = None


def _lend(size: int, loan: _Loan) -> int:
    try:
        loan.addresses.append(loan.gpu.allocate(size, loan.gpu.stream))
    except BaseException as error:  # It cannot pass through C, and is raised again afterwards.
        loan.error = error
        return 0
    return loan.addresses[-1]


_LENDER = _Allocate(_lend)
_LEND = ctypes.cast(_LENDER, c_void_p).value


def call(name: str, gpu: Gpu | None, flags: int, *arguments: object) -> None:
    """Structures are passed by their addresses."""
    function = getattr(loaded(), name)
    passed = [ctypes.byref(each) if isinstance(each, ctypes.Structure) else each for each in arguments]
    if gpu is None:
        status = function(*passed, ctypes.byref(Call(flags)))
    else:
        loan, driver = _Loan(gpu), _driver()
        _check(driver.cuCtxPushCurrent_v2(_primary_context(gpu.device)))
        try:
            how = Call(flags | ON_CUDA, gpu.stream, _LEND if gpu.allocate else None, id(loan))
            status = function(*passed, ctypes.byref(how))
            if gpu.waits:
                _check(driver.cuStreamSynchronize(c_void_p(gpu.stream)))
        finally:
            for address in loan.addresses:
                gpu.free(address)
            driver.cuCtxPopCurrent_v2(ctypes.byref(c_void_p()))
        if loan.error is not None:
            raise loan.error
    if status != 0:
        raise _ERRORS.get(status, RuntimeError)(loaded().ordito_last_error().decode())


def release_scratch() -> None:
    """Frees the GPU memory that the library keeps from call to call. It waits for the calls that use that."""
    if loaded().ordito_release_scratch() != 0:
        raise RuntimeError(loaded().ordito_last_error().decode())
