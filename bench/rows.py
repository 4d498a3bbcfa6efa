"""Rows into groups in every type, through the public C interface, beside PyTorch."""

import ctypes
import statistics
from collections.abc import Callable, Iterator
from functools import partial

import torch

from measurement import Measurement
from ordito_audit import native

SHAPES = [
    ("2M x 64 into 100k", 2_000_000, 64, 100_000),
    ("1M x 128 into 170k", 1_000_000, 128, 170_000),
    ("5M x 3 into 1M", 5_000_000, 3, 1_000_000),
    ("65,536 x 1,024 into 8,192", 65_536, 1024, 8192),
]


def array(matrix: torch.Tensor) -> object:
    element = native.TYPES[str(matrix.dtype).removeprefix("torch.")]
    return ctypes.byref(native.Array(matrix.data_ptr(), element, *matrix.shape, *matrix.stride()))


def seconds_between_events(work: Callable[[], object]) -> float:
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    work()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop) / 1e3)


def seconds_of(work: Callable[[], object]) -> float:
    times = [seconds_between_events(work) for _ in range(13)]
    return statistics.median(times[2:])


def scatter(work: str, values: torch.Tensor, index: torch.Tensor, groups: int) -> Iterator[Measurement]:
    """PyTorch checks the index without waiting, so our call is the one that does not wait either."""
    ours, theirs = (values.new_empty(groups, values.shape[1]) for _ in range(2))
    library, on_gpu = native.loaded(), ctypes.byref(native.Call(native.ON_CUDA | native.UNCHECKED))
    call = partial(library.ordito_scatter, array(values), array(index[:, None]), array(ours), on_gpu)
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


def measure() -> Iterator[Measurement]:
    torch.manual_seed(0)
    for dtype in [torch.float32, torch.float16, torch.bfloat16, torch.float64]:
        name = str(dtype).removeprefix("torch.")
        for shape, rows, columns, groups in SHAPES:
            values = torch.randn(rows, columns, device="cuda", dtype=dtype)
            yield from scatter(f"{shape}, {name}", values, torch.randint(groups, (rows,), device="cuda"), groups)
            if dtype == torch.float32:
                zipf = torch.multinomial(1 / torch.arange(1, groups + 1, device="cuda"), rows, replacement=True)
                skewed = torch.randperm(groups, device="cuda")[zipf]
                yield from scatter(f"{shape}, skewed", values, skewed, groups)
