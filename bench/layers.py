"""PyTorch's layers, forward and backward, with the exact kernels and with its own."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

import torch
from torch.nn import functional

import ordito_audit
from measurement import Measurement
from ordito_audit.pytorch import settings
from rows import seconds_of

Work = Callable[[], list[torch.Tensor]]


def randn(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda")


def places(*shape: int) -> torch.Tensor:
    return torch.rand(shape, device="cuda") * 2 - 1


def both_ways(layer: Callable[..., torch.Tensor], *inputs: torch.Tensor) -> Work:
    upstream = torch.randn_like(layer(*inputs))
    inputs = tuple(each.requires_grad_() for each in inputs)
    return lambda: list(torch.autograd.grad(layer(*inputs), inputs, upstream))


def attend(weights: torch.Tensor, grids: torch.Tensor, *levels: torch.Tensor) -> torch.Tensor:
    taken = [
        functional.grid_sample(level, grid, align_corners=False) for level, grid in zip(levels, grids, strict=True)
    ]
    return (torch.stack(taken, -2).flatten(-2) * weights).sum(-1)


def works() -> Iterator[tuple[str, Work]]:
    levels = [randn(16, 32, *size) for size in [(100, 134), (50, 67), (25, 34), (13, 17)]]
    yield "attention by grid_sample", both_ways(attend, randn(16, 1, 17821, 16), places(4, 16, 17821, 4, 2), *levels)
    sample = partial(functional.grid_sample, align_corners=False)
    yield "grid_sample, 16x32x96x96 at 12,000x4", both_ways(sample, randn(16, 32, 96, 96), places(16, 12000, 4, 2))
    warp = functional.affine_grid(torch.eye(2, 3, device="cuda").expand(8, 2, 3), [8, 64, 256, 256], False)
    yield (
        "grid_sample, 8x64x256x256 warped",
        both_ways(sample, randn(8, 64, 256, 256), warp + places(*warp.shape) / 128),
    )
    yield "grid_sample, 16x128^3 at 1M", both_ways(sample, randn(1, 16, 128, 128, 128), places(1, 1, 1, 1_000_000, 3))
    image, volume = randn(8, 64, 128, 128), randn(2, 32, 48, 48, 48)
    twice = partial(functional.interpolate, scale_factor=2)
    yield "interpolate 8x64x128x128, bilinear", both_ways(partial(twice, mode="bilinear"), image)
    yield "interpolate 2x32x48^3, trilinear", both_ways(partial(twice, mode="trilinear"), volume)
    yield "interpolate 8x64x128x128, bicubic", both_ways(partial(twice, mode="bicubic"), image)
    smaller = partial(functional.interpolate, scale_factor=0.6, mode="bilinear", antialias=True)
    yield "interpolate the same, antialiased", both_ways(smaller, image)
    yield "adaptive_avg_pool2d, 32x256x30x30", both_ways(torch.nn.AdaptiveAvgPool2d(7), randn(32, 256, 30, 30))
    yield "avg_pool3d, 2x32x48^3", both_ways(torch.nn.AvgPool3d(3, 2), volume)
    yield "max_pool3d, 2x32x48^3", both_ways(torch.nn.MaxPool3d(3, 2), volume)
    values, index, old = randn(10_000_000), torch.randint(1000, (10_000_000,), device="cuda"), randn(1000)
    yield "bincount, 10M in 1,000", lambda: [index.bincount(values)]
    yield "index_reduce mean, the same", both_ways(lambda x: old.index_reduce(0, index, x, "mean"), values.clone())
    yield "put, the same", both_ways(lambda x: old.put(index, x, accumulate=True), values.clone())
    labels = torch.randint(20, (8, 256, 256), device="cuda")
    yield (
        "cross_entropy, 8x20x256x256",
        both_ways(lambda x: functional.cross_entropy(x, labels), randn(8, 20, 256, 256)),
    )


def seconds_in_a_loop(work: Work) -> float:
    """As in training, the host does not wait for the GPU between calls."""
    return seconds_of(lambda: [work()[0].shape for _ in range(10)]) / 10


def peak_bytes(work: Work) -> int:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    work()
    return int(torch.cuda.max_memory_allocated() - before)


def measure(notes: list[str]) -> Iterator[Measurement]:
    torch.manual_seed(0)
    for name, work in works():
        theirs, their_peak = work(), peak_bytes(work)
        with ordito_audit.exact_torch():
            for ours, again, near in zip(work(), work(), theirs, strict=True):
                if not torch.equal(ours, again) or (ours - near).norm() > 1e-3 * near.norm():
                    raise RuntimeError(f"{name} varies, or is wrong")
            yield Measurement(name, "ordito", seconds_in_a_loop(work))
            if name.startswith("attention"):
                notes.append(f"{name} peaks at {peak_bytes(work) / 1e6:,.0f} MB, against {their_peak / 1e6:,.0f} MB.")
        yield Measurement(name, "PyTorch's default", seconds_in_a_loop(work))
        if name.endswith("linear"):
            with ExitStack() as undo:
                settings.apply(torch, undo, has_fused_attention=False)
                yield Measurement(name, "PyTorch, deterministic", seconds_of(work))
