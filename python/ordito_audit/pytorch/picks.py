"""Operations whose outputs each come from one input that was picked, so that their backward passes add by an index."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .indexing import scatter
from .registry import require, require_alike, switch

MAX_MODE = 2

fractional_pool = switch("fractional_pool", "The backward passes of fractional max pooling")
unpool = switch("unpool", "`max_unpool`, where the last of several values for one place wins")
ties = switch("ties", "`median` and `kthvalue` along an axis, which give the first index of their value")


@fractional_pool.kernel("fractional_max_pool2d_backward", "fractional_max_pool3d_backward")
def fractional_backward(own: Any, upstream: Tensor, input: Tensor, window: list[int], _: Any, chosen: Tensor) -> Tensor:
    require_alike(upstream, input)
    out = input.new_zeros(input.shape)
    planes, index, rows = (each.flatten(-len(window)) for each in (out, chosen, upstream))
    scatter(planes, -1, index, rows)
    return out


@unpool.kernel("max_unpool2d", "max_unpool3d")
def max_unpool(own: Any, input: Tensor, chosen: Tensor, size: list[int], *others: list[int]) -> Tensor:
    require(input.shape == chosen.shape and input.dim() - len(size) in (1, 2) and input.numel(), "it does not fit")
    values, index = input.flatten(-len(size)), chosen.flatten(-len(size))
    numbers = torch.arange(index.shape[-1], device=index.device).expand_as(index)
    last = index.new_full((*index.shape[:-1], math.prod(size)), -1).scatter_reduce_(-1, index, numbers, "amax")
    return values.gather(-1, last.clamp(min=0)).where(last >= 0, 0).unflatten(-1, size)


def first_of_ties(place: int, own: Any, input: Tensor, *arguments: Any) -> Any:
    """`place` is that of the axis among the arguments. It is followed by `keepdim`."""
    values, indices = own(input, *arguments)
    if input.dim() == 0 or values.numel() == 0:
        return values, indices
    axis = arguments[place] if len(arguments) > place else -1
    kept = values if values.dim() == input.dim() else values.unsqueeze(axis)
    first = ((input == kept) | (input.isnan() & kept.isnan())).to(torch.uint8).argmax(axis, keepdim=True)
    return input.gather(axis, first).view(values.shape), first.view(indices.shape)  # It may be the other zero.


ties.kernel("median.dim", "nanmedian.dim")(partial(first_of_ties, 0))
ties.kernel("kthvalue")(partial(first_of_ties, 1))


@switch("embedding_bag", "The backward pass of `EmbeddingBag` with max").kernel("_embedding_bag_dense_backward")
def bag_backward(
    own: Any,
    upstream: Tensor,
    indices: Tensor,
    bags: Tensor,
    sizes: Tensor,
    chosen: Tensor,
    rows: int,
    scales: bool,
    mode: int,
    weights: Tensor | None,
    padding: int = -1,
) -> Any:
    if mode != MAX_MODE or indices.numel() == 0:
        return NotImplemented
    require_alike(upstream)
    counts = (chosen >= 0) & (chosen != padding) & (sizes[: len(chosen), None] > 0)
    out = upstream.new_zeros((rows, upstream.shape[1]))
    scatter(out, 0, chosen.where(counts, 0), upstream.where(counts, 0))
    return out
