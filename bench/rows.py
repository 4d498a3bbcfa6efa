"""Rows into groups in every type, through the public C interface, beside PyTorch."""

import ctypes
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

from measurement import Measurement

TYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int32, torch.int64]
ON_CUDA, UNCHECKED = 1, 4
SHAPES = [
    ("2M x 64 into 100k", 2_000_000, 64, 100_000),
    ("1M x 128 into 170k", 1_000_000, 128, 170_000),
    ("5M x 3 into 1M", 5_000_000, 3, 1_000_000),
    ("65,536 x 1,024 into 8,192", 65_536, 1024, 8192),
]


class Array(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("type", ctypes.c_int32), ("sizes", ctypes.c_int64 * 4)]


class Call(ctypes.Structure):
    _fields_ = [("flags", ctypes.c_uint32), ("pointers", ctypes.c_void_p * 3)]


def array(matrix: torch.Tensor) -> object:
    return ctypes.byref(Array(matrix.data_ptr(), TYPES.index(matrix.dtype), (*matrix.shape, *matrix.stride())))


def seconds_of(work: Callable[[], object]) -> float:
    times = []
    for _ in range(13):
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        work()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) / 1e3)
    return float(statistics.median(times[2:]))


def scatter(
    library: ctypes.CDLL, work: str, values: torch.Tensor, index: torch.Tensor, groups: int
) -> Iterator[Measurement]:
    """PyTorch checks the index without waiting, so our call is the one that does not wait either."""
    ours, theirs = (values.new_empty(groups, values.shape[1]) for _ in range(2))
    call = partial(
        library.ordito_scatter,
        array(values),
        array(index[:, None]),
        array(ours),
        ctypes.byref(Call(ON_CUDA | UNCHECKED)),
    )
    yield Measurement(work, "ordito", seconds_of(call), values.nbytes + index.nbytes + ours.nbytes)
    on_host = [values[:, :1].cpu(), index[:, None].cpu(), torch.empty(groups, 1, dtype=values.dtype)]
    if library.ordito_scatter(*map(array, on_host), None) != 0 or not torch.equal(on_host[2], ours[:, :1].cpu()):
        raise RuntimeError(f"the CPU and the GPU disagree on {work}")
    wide_index = index[:, None].expand_as(values)
    for name, deterministic in [("PyTorch's atomics", False), ("PyTorch, deterministic", True)]:
        torch.use_deterministic_algorithms(deterministic)
        if not deterministic or work.endswith("float32"):
            yield Measurement(work, name, seconds_of(lambda: theirs.zero_().index_add_(0, index, values)))
            yield Measurement(work, name, seconds_of(lambda: theirs.zero_().scatter_add_(0, wide_index, values)))
    torch.use_deterministic_algorithms(False)


def measure(path: Path) -> Iterator[Measurement]:
    library = ctypes.CDLL(str(path.absolute()))
    torch.manual_seed(0)
    for dtype in [torch.float32, torch.float16, torch.bfloat16, torch.float64]:
        name = str(dtype).removeprefix("torch.")
        for shape, rows, columns, groups in SHAPES:
            values = torch.randn(rows, columns, device="cuda", dtype=dtype)
            yield from scatter(
                library, f"{shape}, {name}", values, torch.randint(groups, (rows,), device="cuda"), groups
            )
            if dtype == torch.float32:
                zipf = torch.multinomial(1 / torch.arange(1, groups + 1, device="cuda"), rows, replacement=True)
                skewed = torch.randperm(groups, device="cuda")[zipf]
                yield from scatter(library, f"{shape}, skewed", values, skewed, groups)
