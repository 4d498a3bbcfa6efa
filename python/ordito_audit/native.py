"""Calls to libordito, with the structures of <ordito/ordito.h> and <ordito/layers.h>. ctypes releases the GIL."""

import ctypes
from collections.abc import Callable
from functools import cache
from pathlib import Path
from struct import Struct
from typing import Any, NamedTuple

TYPES = {"float16": 0, "bfloat16": 1, "float32": 2, "float64": 3, "int32": 4, "int64": 5}
ON_CUDA, ACCUMULATE, UNCHECKED, ASSERT = 1, 2, 4, 8

ARRAY = Struct("Pi4q")
MESH = Struct("PPqqi0q")
IMAGE = Struct("P10qi0q")
AXIS = Struct("d5i0q")
SAMPLING = Struct("3i")

_Allocate = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.py_object)
_CALL = Struct("IPPP")


class PastLimit(ValueError):
    """The input is valid, but too large."""


_ERRORS = {1: ValueError, 2: ValueError, 3: MemoryError}


class Installed(NamedTuple):
    command: Path
    library: Path


@cache
def installed() -> Installed:
    here = Path(__file__).resolve().parent
    return Installed(*(here / line for line in (here / "paths.txt").read_text().splitlines()))


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(installed().library))
    library.ordito_last_error.restype = ctypes.c_char_p
    return library


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"the CUDA driver failed with error {status}")


@cache
def _primary_context(device: int) -> ctypes.c_void_p:
    context = ctypes.c_void_p()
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
_LEND = ctypes.cast(_LENDER, ctypes.c_void_p).value


def call(name: str, gpu: Gpu | None, flags: int, *arguments: object) -> None:
    """Structures are passed as bytes."""
    function = getattr(_library(), name)
    if gpu is None:
        status = function(*arguments, _CALL.pack(flags, 0, 0, 0))
    else:
        loan, driver = _Loan(gpu), _driver()
        _check(driver.cuCtxPushCurrent_v2(_primary_context(gpu.device)))
        try:
            status = function(
                *arguments, _CALL.pack(flags | ON_CUDA, gpu.stream, _LEND if gpu.allocate else 0, id(loan))
            )
            if gpu.waits:
                _check(driver.cuStreamSynchronize(ctypes.c_void_p(gpu.stream)))
        finally:
            for address in loan.addresses:
                gpu.free(address)
            driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))
        if loan.error is not None:
            raise loan.error
    if status != 0:
        message = _library().ordito_last_error().decode()
        raise (PastLimit if "over 2 billion" in message else _ERRORS.get(status, RuntimeError))(message)
