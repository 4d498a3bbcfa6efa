"""Operations that add into places that an index names. Those on integers repeat as they are."""

import math
from collections.abc import Callable
from ctypes import c_void_p
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import native
from .groups import add_rows, may_overlap, scatter_into
from .registry import TYPES, Switch, call, require, require_alike, switch

NO_REDUCTION, MEAN = 0, 1


def has_floats(tensor: Tensor) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def is_left_alone(target: Tensor) -> bool:
    return not has_floats(target) and not may_overlap(target)


def both_forms(owner: Switch, name: str, overload: str = "") -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Registers a function that changes its first tensor, also as the operator that changes a copy."""

    def run(function: Callable[..., None], copies: bool, own: Any, target: Tensor, *others: Any, **options: Any) -> Any:
        if any(each in ("amax", "amin") for each in others if isinstance(each, str)):
            return NotImplemented
        if is_left_alone(target) or (copies and not has_floats(target)):
            return NotImplemented
        target = target.clone(memory_format=torch.contiguous_format) if copies else target
        function(target if target.dim() else target[None], *others, **options)
        return target

    def register(function: Callable[..., None]) -> Callable[..., None]:
        owner.kernel(name + overload)(partial(run, function, True))
        owner.kernel(f"{name}_{overload}")(partial(run, function, False))
        return function

    return register


def known(reduce: str) -> str:
    require(reduce in ("sum", "mean", "prod"), f"it takes the {reduce}")
    return reduce


def add_along(target: Tensor, axis: int, index: Tensor, source: Tensor, *how: Any) -> None:
    require(index.dim() <= 1, "its index has several axes")
    source = source if source.dim() else source[None]
    if axis != 0:
        target, source = target.movedim(axis, 0), source.movedim(axis, 0)
    add_rows(target, 1, index if index.dim() else index[None], source, *how)


@both_forms(switch("index_add", "`index_add`, and so the backward pass of `index_select`"), "index_add")
def index_add(target: Tensor, axis: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> None:
    require(source.dtype == target.dtype, "its tensors differ in type")
    add_along(target, axis, index, source if alpha == 1 else source * alpha)


@both_forms(switch("index_reduce", "The means and products of `index_reduce`"), "index_reduce")
def index_reduce(
    target: Tensor, axis: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> None:
    require(reduce in ("mean", "prod"), f"it takes the {reduce}")
    add_along(target, axis, index, source, reduce, include_self)


def scatter(
    target: Tensor, axis: int, index: Tensor, source: Tensor, reduce: str = "sum", *, include_self: bool = True
) -> None:
    """Axes along which the index is only broadcast become columns, and the others part of a group's number."""
    is_whole = index.shape == source.shape == source.shape[:1] + target.shape[1:]
    if axis == 0 and is_whole and index.dim() and index.numel() and not any(index.stride()[1:]):
        rows = index.as_strided(index.shape[:1], index.stride()[:1])  # The usual case, with less work in Python.
        return add_rows(target, 1, rows, source, known(reduce), include_self)
    index, source = torch.atleast_1d(index, source)
    require(
        -target.dim() <= axis < target.dim() == index.dim() == source.dim() or not index.numel(), "its axes do not fit"
    )
    if index.numel() == 0:
        return
    axis %= target.dim()
    others = [each for each in range(target.dim()) if each != axis]
    columns = [each for each in others if index.stride(each) == 0 or index.shape[each] == 1]
    order = [each for each in others if each not in columns] + [axis]
    for each, size in enumerate(index.shape):
        source = source if source.shape[each] == size else source.narrow(each, 0, size)
        target = target if each == axis or target.shape[each] == size else target.narrow(each, 0, size)
    groups = target.shape[axis]
    target, source, index = (each.permute(order + columns) for each in (target, source, index))
    index = index[(..., *[0] * len(columns))]
    if len(order) > 1:
        firsts = torch.arange(0, math.prod(index.shape[:-1]) * groups, groups, device=index.device)
        index = torch.where((index >= 0) & (index < groups), index + firsts.view(*index.shape[:-1], 1), -1)
    add_rows(target, len(order), index, source, known(reduce), include_self)


both_forms(switch("scatter_add", "`scatter_add`, and so the backward pass of `gather`"), "scatter_add")(scatter)
both_forms(switch("scatter_reduce", "The sums, means and products of `scatter_reduce`"), "scatter_reduce", ".two")(
    scatter
)


def wrapped(index: Tensor, size: int) -> Tensor:
    require(index.dtype in (torch.int32, torch.int64), "its index is not of integers")
    return index.long().add(index < 0, alpha=size)


@switch("put", "`put`, and so the backward pass of `take`. Without `accumulate` the last value wins.").kernel("put_")
def put(own: Any, target: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Any:
    if not accumulate and index.numel() > 1:
        require(source.numel() == index.numel() and index.device == target.device, "its index does not fit")
        places, order = wrapped(index, target.numel()).reshape(-1).sort(stable=True)
        last = order[torch.searchsorted(places, places, right=True) - 1]
        return own(target, places, source.reshape(-1)[last])
    if not accumulate or is_left_alone(target):
        return NotImplemented
    add_rows(target, target.dim(), wrapped(index, target.numel()), source.reshape(index.shape))
    return target


@switch("index_put", "`index_put` with `accumulate`, and so the backward pass of indexing").kernel("_index_put_impl_")
def index_put(
    own: Any, target: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool = False, _: bool = False
) -> Any:
    if not accumulate or is_left_alone(target):
        return NotImplemented
    flat: list[Tensor | None] = []
    for each in indices:
        if each is not None and each.dtype in (torch.bool, torch.uint8):
            require(each.dim() and each.shape == target.shape[len(flat) :][: each.dim()], "its mask does not fit")
            flat += each.nonzero().unbind(1)
        else:
            flat.append(each)
    given = {axis: each.to(target.device) for axis, each in enumerate(flat) if each is not None}
    require(given and len(flat) <= target.dim(), "its indices do not fit")
    first, *later = given
    index = wrapped(given[first], target.shape[first])
    for axis in later:
        size = target.shape[axis]
        inner = wrapped(given[axis], size)
        index = torch.where((inner >= 0) & (inner < size), index.clamp(-1, target.numel()) * size + inner, -1)
    # The index's axes stand where those that it names did if they are neighbours, and otherwise come first.
    kept = [axis for axis in range(target.dim()) if axis not in given]
    before = first if max(given) - first < len(given) else 0
    rest = [target.shape[axis] for axis in kept]
    values = (values if values.dim() else values.to(target.device)).expand(
        (*rest[:before], *index.shape, *rest[before:])
    )
    values = values.movedim(tuple(range(before, before + index.dim())), tuple(range(index.dim())))
    add_rows(target.permute(*given, *kept), len(given), index, values)
    return target


@switch("bincount", "`bincount` with weights").kernel("bincount")
def bincount(own: Any, index: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Any:
    if weights is None or index.numel() == 0:
        return NotImplemented
    require(not has_floats(index) and index.dtype != torch.bool and minlength >= 0, "its arguments do not fit")
    require(
        index.dim() == 1 and weights.shape == index.shape and weights.device == index.device, "its weights do not fit"
    )
    least, most = torch.stack(torch.aminmax(index)).tolist()
    require(least >= 0, "an index is negative")
    weights = weights if weights.dtype == torch.float32 else weights.double()
    out = weights.new_empty(max(most + 1, minlength))
    scatter_into(out[:, None], index if index.dtype in TYPES else index.long(), weights[:, None])
    return out


def total(values: Tensor) -> Tensor:
    values = values.to(torch.promote_types(values.dtype, torch.float32)).contiguous()
    out = values.new_empty(())
    terms = native.Array(values.data_ptr(), TYPES[values.dtype], values.numel(), 1, 1, 1)
    call("ordito_sum", out, 0, terms, c_void_p(out.data_ptr()))
    return out


@switch("nll_loss", "The sum and mean of `nll_loss` and `cross_entropy` over images").kernel("nll_loss2d_forward")
def nll_loss(own: Any, input: Tensor, target: Tensor, weights: Tensor | None, reduction: int, ignored: int) -> Any:
    if reduction == NO_REDUCTION or target.numel() == 0:
        return NotImplemented
    require_alike(input)
    loss = total(own(input, target, weights, NO_REDUCTION, ignored)[0])
    counted = target != ignored
    weight = counted.sum() if weights is None else total(weights[target * counted].where(counted, 0))
    return (loss / weight if reduction == MEAN else loss).to(input.dtype), weight.to(input.dtype)
