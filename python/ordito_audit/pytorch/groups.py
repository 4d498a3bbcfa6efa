"""Adds rows into the groups of a tensor, which is what all the indexing operations come to."""

import math

import torch
from torch import Tensor

from .. import native
from .registry import TYPES, call, require, require_alike


def _matrix(tensor: Tensor) -> native.Array:
    return native.Array(tensor.data_ptr(), TYPES[tensor.dtype], *tensor.shape, *tensor.stride())


def scatter_into(out: Tensor, index: Tensor, rows: Tensor, flags: int = 0) -> Tensor:
    """As in PyTorch, a bad index fails an assertion on the GPU."""
    places = native.Array(index.data_ptr(), TYPES[index.dtype], index.shape[0], 1, index.stride(0), 1)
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


def _products(old: Tensor, index: Tensor, rows: Tensor, counts: Tensor, include_self: bool) -> Tensor:
    """In the order of the rows."""
    ordered = rows.index_select(0, index.argsort(stable=True))
    products = torch.segment_reduce(ordered, "prod", lengths=counts[:, 0].long(), unsafe=True, initial=1)
    return torch.where(counts > 0, products * old if include_self else products, old)


def _reduced(old: Tensor, index: Tensor, rows: Tensor, reduce: str, include_self: bool) -> Tensor:
    is_mean = reduce == "mean"
    wide = torch.promote_types(old.dtype, torch.float32)
    ones = rows.new_ones((), dtype=torch.float64 if reduce == "prod" else wide).expand(rows.shape[0], 1)
    counts = scatter_into(ones.new_empty((old.shape[0], 1)), index, ones)
    if reduce == "prod":
        return _products(old.to(wide), index, rows.to(wide), counts, include_self)
    dtype = wide if is_mean else old.dtype  # A sum may overflow a narrow type where its mean does not.
    sums = old.to(dtype, copy=True, memory_format=torch.contiguous_format)
    scatter_into(sums, index, rows.to(dtype), native.ACCUMULATE if include_self else 0)
    return torch.where(counts > 0, sums / (counts + include_self) if is_mean else sums, old)


def may_overlap(tensor: Tensor) -> bool:
    """False if each axis steps over all those with shorter steps, so that no two elements share a place."""
    reach = 0
    for stride, size in () if tensor.is_contiguous() else sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and stride <= reach:
            return True
        reach += (size - 1) * stride
    return False


def _by_place(target: Tensor, axes: int, index: Tensor, source: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The same adds, with each place in the target's memory as a group of one column."""
    span = 1 + sum((size - 1) * stride for size, stride in zip(target.shape, target.stride(), strict=True))
    places = torch.arange(span, device=target.device).as_strided(target.shape, target.stride())
    chosen = places.reshape(math.prod(target.shape[:axes]), -1).index_select(0, index.reshape(-1))
    return target.as_strided((span, 1), (1, 1)), chosen.view(-1), source.reshape(-1, 1)


def add_rows(
    target: Tensor, axes: int, index: Tensor, source: Tensor, reduce: str = "sum", include_self: bool = True
) -> None:
    """The first `axes` axes of the target number its groups. The source has the index's axes, and then the others."""
    require(source.dtype == target.dtype and source.device == target.device, "its tensors differ in type or device")
    require(index.dtype in (torch.int32, torch.int64) and index.device == target.device, "its index does not fit")
    require(source.shape == index.shape + target.shape[axes:], "its shapes do not fit")
    require(
        0 not in target.stride()
        or all(size <= 1 or stride for size, stride in zip(target.shape, target.stride(), strict=True)),
        "it is expanded",
    )
    if source.numel() == 0:
        return
    require(target.numel() > 0, "it has no groups")
    if source.untyped_storage().data_ptr() == target.untyped_storage().data_ptr():
        source = source.clone()
    if may_overlap(target):  # PyTorch's deterministic kernels add into a copy, and so lose terms there.
        require(include_self and reduce == "sum", "it overlaps")
        (target, index, source), axes = _by_place(target, axes, index, source), 1
        if not target.is_floating_point() and not target.is_complex():
            target.index_add_(0, index, source)
            return
    if target.is_complex():
        require(not target.is_conj() and reduce != "prod", "it is a conjugate view, or a complex product")
        target, source = torch.view_as_real(target), torch.view_as_real(source.resolve_conj())
    require_alike(target)
    sums, rows = target, source
    if (axes, index.dim(), target.dim()) != (1, 1, 2):
        columns = math.prod(target.shape[axes:])
        sums, rows, index = target.reshape(-1, columns), source.reshape(-1, columns), index.reshape(-1)
    if reduce != "sum" or not include_self:
        sums = _reduced(sums, index, rows, reduce, include_self)
    else:
        _add(sums, index, rows)
    if sums.data_ptr() != target.data_ptr():
        target.copy_(sums.view(target.shape))
