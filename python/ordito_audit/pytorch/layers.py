"""Backward passes of sampling, interpolation and pooling."""

from collections.abc import Sequence
from ctypes import c_void_p
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import native
from .registry import TYPES, call, require, require_alike, switch

LINEAR, _, CUBIC, SMOOTH_LINEAR, SMOOTH_CUBIC, MEAN, PADDED_MEAN, SUM, ADAPTIVE_MEAN, ADAPTIVE_SUM = range(10)
UNCHANGED = native.Axis(1, SUM, 0, 1, 1, 0)
CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}

grid_sample = switch("grid_sample", "The backward pass of `grid_sample`, in every mode and padding")
interpolate = switch("interpolate", "The backward pass of `interpolate`: linear to trilinear, bicubic and antialiased")
adaptive_pool = switch("adaptive_pool", "The backward passes of adaptive average and max pooling")
pool3d = switch("pool3d", "The backward passes of `avg_pool3d` and `max_pool3d`")


def image(tensor: Tensor, axes: int) -> native.Image:
    """Its last `axes` axes are those of space, and it may lack that of the batch."""
    sizes, strides, lead = tensor.shape, tensor.stride(), tensor.dim() - axes
    require(lead in (1, 2), "a tensor has the wrong number of axes")
    batch, space = (1,) * (2 - lead), (1,) * (3 - axes)
    return native.Image(
        tensor.data_ptr(),
        (*batch, *sizes[:lead], *space, *sizes[lead:]),
        (*batch, *strides[:lead], *space, *strides[lead:]),
        TYPES[tensor.dtype],
    )


@grid_sample.kernel("grid_sampler_2d_backward", "grid_sampler_3d_backward")
def grid_backward(
    own: Any, upstream: Tensor, input: Tensor, grid: Tensor, mode: int, padding: int, align: bool, wanted: list[bool]
) -> tuple[Tensor | None, ...]:
    require_alike(upstream, input, grid)
    axes = input.dim() - 2
    require(grid.shape[-1] == axes, "the grid has the wrong number of coordinates")
    outs = tuple(
        each.new_empty(each.shape) if is_on else None for each, is_on in zip((input, grid), wanted, strict=True)
    )
    images = image(upstream, axes), image(input, axes), image(grid.movedim(-1, 1), axes)
    addresses = (None if out is None else c_void_p(out.data_ptr()) for out in outs)
    call("ordito_grid_sample_backward", input, 0, *images, native.Sampling(mode, padding, align), *addresses)
    return outs


@grid_sample.kernel("cudnn_grid_sampler_backward")
def cudnn_grid_backward(own: Any, input: Tensor, grid: Tensor, upstream: Tensor) -> tuple[Tensor | None, ...]:
    return grid_backward(own, upstream, input, grid, LINEAR, 0, True, [True, True])


def resample(
    upstream: Tensor, shape: Sequence[int], axes: list[native.Axis], like: Tensor | None, chosen: Tensor | None = None
) -> Tensor:
    """The result has its channels last if `like` has, as PyTorch's does."""
    require_alike(upstream)
    require(chosen is None or (chosen.device == upstream.device and chosen.dtype in TYPES), "its indices do not fit")
    last = CHANNELS_LAST.get(len(shape)) if len(shape) == len(axes) + 2 else None
    is_last = last and like is not None and not like.is_contiguous() and like.is_contiguous(memory_format=last)
    out = torch.empty(shape, dtype=upstream.dtype, device=upstream.device, memory_format=last if is_last else None)
    count = len(axes)
    filters = (native.Axis * 3)(*[UNCHANGED] * (3 - count), *axes)
    picks = None if chosen is None else image(chosen, count)
    call("ordito_resample_backward", out, 0, image(upstream, count), filters, picks, image(out, count))
    return out


def upsample_backward(
    kind: int, own: Any, upstream: Tensor, outputs: list[int], shape: list[int], align: bool, *factors: float | None
) -> Tensor:
    inputs = shape[2:]
    require(list(upstream.shape[2:]) == outputs and min(*inputs, *outputs) > 0, "its sizes do not fit")
    axes = []
    for before, after, factor in zip(inputs, outputs, (*factors, None, None, None), strict=False):
        if align:
            scale = (before - 1) / (after - 1) if after > 1 else 0
        else:
            scale = 1 / factor if factor and factor > 0 else before / after
        axes.append(UNCHANGED if inputs == outputs else native.Axis(scale, kind, align, 0, 0, 0))
    return resample(upstream, shape, axes, upstream)


for name, kind in {
    "upsample_linear1d": LINEAR,
    "upsample_bilinear2d": LINEAR,
    "upsample_trilinear3d": LINEAR,
    "upsample_bicubic2d": CUBIC,
    "_upsample_bilinear2d_aa": SMOOTH_LINEAR,
    "_upsample_bicubic2d_aa": SMOOTH_CUBIC,
}.items():
    interpolate.kernel(f"{name}_backward")(partial(upsample_backward, kind))


def adaptive_backward(axes: int, own: Any, upstream: Tensor, input: Tensor, chosen: Tensor | None = None) -> Tensor:
    require_alike(upstream, input)
    axis = native.Axis(1, ADAPTIVE_MEAN if chosen is None else ADAPTIVE_SUM, 0, 0, 0, 0)
    return resample(upstream, input.shape, [axis] * axes, input if axes == 2 else None, chosen)


for count in (2, 3):
    adaptive_pool.kernel(f"_adaptive_avg_pool{count}d_backward", f"adaptive_max_pool{count}d_backward")(
        partial(adaptive_backward, count)
    )


def windows(size: list[int], stride: list[int], *others: list[int]) -> list[tuple[int, ...]]:
    return list(zip(*(each * 3 if len(each) == 1 else each for each in (size, stride or size, *others)), strict=True))


@pool3d.kernel("avg_pool3d_backward")
def mean_backward(
    own: Any,
    upstream: Tensor,
    input: Tensor,
    size: list[int],
    stride: list[int],
    padding: list[int],
    ceil_mode: bool,
    counts_padding: bool,
    divisor: int | None,
) -> Tensor:
    require_alike(upstream, input)
    require(divisor != 0, "its divisor is zero")
    kind = SUM if divisor else PADDED_MEAN if counts_padding else MEAN
    each = zip((1 / (divisor or 1), 1, 1), windows(size, stride, padding), strict=True)
    return resample(upstream, input.shape, [native.Axis(scale, kind, 0, *window) for scale, window in each], None)


@pool3d.kernel("max_pool3d_with_indices_backward")
def max_backward(
    own: Any,
    upstream: Tensor,
    input: Tensor,
    size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
    chosen: Tensor,
) -> Tensor:
    require_alike(upstream, input)
    each = windows(size, stride, padding, dilation)
    axes = [native.Axis(1, SUM, 0, (taps - 1) * gap + 1, step, margin) for taps, step, margin, gap in each]
    return resample(upstream, input.shape, axes, input, chosen)
