"""Adds rows into the groups of a tensor, which is what all the indexing operations come to."""

import math

import torch
from torch import Tensor

from .. import native
from .registry import TYPES, call, require, require_alike


def _matrix(tensor: Tensor) -> bytes:
    return native.ARRAY.pack(tensor.data_ptr(), TYPES[tensor.dtype], *tensor.shape, *tensor.stride())


def scatter_into(out: Tensor, index: Tensor, rows: Tensor, flags: int = 0) -> Tensor:
    """As in PyTorch, a bad index fails an assertion on the GPU."""
    places = native.ARRAY.pack(index.data_ptr(), TYPES[index.dtype], index.shape[0], 1, index.stride(0), 1)
    call("ordito_scatter", out, flags | native.ASSERT, _matrix(rows), places, _matrix(out))
    return out


def _add(sums: Tensor, index: Tensor, rows: Tensor) -> None:
    if sums.numel() <= max(16 * rows.numel(), 1 << 22):
        scatter_into(sums, index, rows, native.ACCUMULATE)
        return
    # Few of many groups, as in a table of embeddings: each is summed at its first place in the sorted index.
    taken = index.sort().values
    few = scatter_into(
        sums.index_select(0, taken), torch.searchsorted(taken, index.contiguous()), rows, native.ACCUMULATE
    )
    sums[taken] = few[torch.searchsorted(taken, taken)]


def _reduced(old: Tensor, index: Tensor, rows: Tensor, is_mean: bool, include_self: bool) -> Tensor:
    wide = torch.promote_types(old.dtype, torch.float32)
    ones = rows.new_ones((), dtype=wide).expand(rows.shape[0], 1)
    counts = scatter_into(ones.new_empty((old.shape[0], 1)), index, ones)
    dtype = wide if is_mean else old.dtype  # A sum may overflow a narrow type where its mean does not.
    sums = old.to(dtype, copy=True, memory_format=torch.contiguous_format)
    scatter_into(sums, index, rows.to(dtype), native.ACCUMULATE if include_self else 0)
    return torch.where(counts > 0, sums / (counts + include_self) if is_mean else sums, old)


def add_rows(
    target: Tensor, axes: int, index: Tensor, source: Tensor, is_mean: bool = False, include_self: bool = True
) -> None:
    """The first `axes` axes of the target number its groups. The source has the index's axes, and then the others."""
    require_alike(target, source)
    require(index.dtype in (torch.int32, torch.int64) and index.device == target.device, "its index does not fit")
    require(source.shape == index.shape + target.shape[axes:], "its shapes do not fit")
    require(
        0 not in target.stride()
        or all(size <= 1 or stride for size, stride in zip(target.shape, target.stride(), strict=True)),
        "it overlaps",
    )
    if source.numel() == 0:
        return
    require(target.numel() > 0, "it has no groups")
    if source.untyped_storage().data_ptr() == target.untyped_storage().data_ptr():
        source = source.clone()
    sums, rows = target, source
    if (axes, index.dim(), target.dim()) != (1, 1, 2):
        columns = math.prod(target.shape[axes:])
        sums, rows, index = target.reshape(-1, columns), source.reshape(-1, columns), index.reshape(-1)
    if is_mean or not include_self:
        sums = _reduced(sums, index, rows, is_mean, include_self)
    else:
        _add(sums, index, rows)
    if sums.data_ptr() != target.data_ptr():
        target.copy_(sums.view(target.shape))
