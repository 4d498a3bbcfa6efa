"""Loads the kernels of python/torch_kernels as `compiled`. They call back here for their arithmetic on tensors."""

import ctypes
import math
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
from torch import Tensor

from .. import native
from .registry import Declined, require  # noqa: F401  The kernels raise it.

TYPES = torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int32, torch.int64  # By ordito_type.

compiled = SimpleNamespace()
native.loaded()  # The kernels need it, and have no path to it.
ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.py_object)(
    ("ordito_give_kernels", ctypes.PyDLL(str(Path(__file__).with_name("libordito_torch.so"))))
)(compiled, sys.modules[__name__])


def dense_copy(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def wrapped(index: Tensor, size: int) -> Tensor:
    require(index.dtype in TYPES[4:], "its index is not of integers")
    return index.long().add(index < 0, alpha=size)


def as_one_index(target: Tensor, indices: list[Tensor | None]) -> tuple[list[int], Tensor]:
    """The axes that the indices name, and places in all of those together."""
    flat: list[Tensor | None] = []
    shape, device = target.shape, target.device
    for each in indices:
        if each is not None and each.dtype in (torch.bool, torch.uint8):
            require(each.dim() and each.shape == shape[len(flat) :][: each.dim()], "its mask does not fit")
            flat += each.nonzero().unbind(1)
        else:
            flat.append(each)
    given = {axis: each.to(device) for axis, each in enumerate(flat) if each is not None}
    require(given and len(flat) <= len(shape), "its indices do not fit")
    first, *later = given
    index = wrapped(given[first], shape[first])
    for axis in later:
        size = shape[axis]
        inner = wrapped(given[axis], size)
        index = torch.where((inner >= 0) & (inner < size), index.clamp(-1, target.numel()) * size + inner, -1)
    return list(given), index


def in_batches(index: Tensor, groups: int) -> Tensor:
    """Each row of the index gets groups of its own. Looking its numbers up checks them."""
    rows = index.shape[:-1]
    numbers = torch.arange(max(groups, math.prod(rows)), device=index.device)
    checked = numbers.as_strided((*rows, groups), (0,) * len(rows) + (1,)).gather(-1, index)
    return checked.add_(numbers[: math.prod(rows)].view(*rows, 1), alpha=groups)


def add_into_few(sums: Tensor, index: Tensor, rows: Tensor) -> None:
    """Few of many groups, as in a table of embeddings: each is summed at its first place in the sorted index."""
    taken = index.sort().values
    few = compiled.scatter_into(sums.index_select(0, taken), torch.searchsorted(taken, index.contiguous()), rows, True)
    sums[taken] = few[torch.searchsorted(taken, taken)]


def add_by_place(target: Tensor, axes: int, index: Tensor, source: Tensor) -> None:
    """For a target that overlaps itself: each place in its memory is a group of one column."""
    span = 1 + sum((size - 1) * stride for size, stride in zip(target.shape, target.stride(), strict=True))
    places = torch.arange(span, device=target.device).as_strided(target.shape, target.stride())
    chosen = places.reshape(math.prod(target.shape[:axes]), -1).index_select(0, index.reshape(-1))
    memory, chosen, source = target.as_strided((span,), (1,)), chosen.view(-1), source.reshape(-1)
    if compiled.index_add(False, None, memory, 0, chosen, source) is NotImplemented:
        memory.index_add_(0, chosen, source)


def _products(old: Tensor, index: Tensor, rows: Tensor, counts: Tensor, include_self: bool) -> Tensor:
    """In the order of the rows."""
    ordered = rows.index_select(0, index.argsort(stable=True))
    products = torch.segment_reduce(ordered, "prod", lengths=counts[:, 0].long(), unsafe=True, initial=1)
    return torch.where(counts > 0, products * old if include_self else products, old)


def reduced(old: Tensor, index: Tensor, rows: Tensor, reduce: str, include_self: bool) -> Tensor:
    is_mean = reduce == "mean"
    wide = torch.promote_types(old.dtype, torch.float32)
    ones = rows.new_ones((), dtype=torch.float64 if reduce == "prod" else wide).expand(rows.shape[0], 1)
    counts = compiled.scatter_into(ones.new_empty((old.shape[0], 1)), index, ones, False)
    if reduce == "prod":
        return _products(old.to(wide), index, rows.to(wide), counts, include_self)
    dtype = wide if is_mean else old.dtype  # A sum may overflow a narrow type where its mean does not.
    sums = old.to(dtype, copy=True, memory_format=torch.contiguous_format)
    compiled.scatter_into(sums, index, rows.to(dtype), include_self)
    return torch.where(counts > 0, sums / (counts + include_self) if is_mean else sums, old)
