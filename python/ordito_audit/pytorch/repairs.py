"""Calls that are right in plain PyTorch, and that its deterministic mode gets wrong or refuses."""

from typing import Any

import torch
from torch import Tensor

from .registry import Switch
from .settings import reflection_backward

repairs = Switch("Calls that PyTorch's deterministic mode gets wrong or refuses", {})


@repairs.kernel("reflection_pad2d_backward")
def reflect(own: Any, *arguments: Any) -> Any:
    return reflection_backward(torch, *arguments)


def forms_of(*operators: str) -> list[str]:
    """Each as it returns a copy, works in place, and fills `out`."""
    forms = []
    for name, dot, overload in (each.partition(".") for each in operators):
        forms += [name + dot + overload, f"{name}_{dot}{overload}", f"{name}.{overload}{'_' * bool(overload)}out"]
    return forms


def with_an_axis(own: Any, target: Tensor, axis: int, index: Tensor, source: Tensor, *how: Any, **named: Any) -> Any:
    """The mode does these by indexing, which a tensor with no axes does not allow."""
    out = named.get("out")
    if out is not None:
        named["out"] = torch.atleast_1d(out.resize_(target.shape))
    wide, index, source = torch.atleast_1d(target, index, source)
    result = own(wide, axis, index, source, *how, **named)
    return out if out is not None else target if result is wide else result.resize_(target.shape)


@repairs.kernel(*forms_of("index_add", "index_copy"))
def by_rows(own: Any, target: Tensor, *others: Any, **named: Any) -> Any:
    return NotImplemented if target.dim() else with_an_axis(own, target, *others, **named)


@repairs.kernel(*forms_of("scatter.src", "scatter.reduce", "scatter_add", "scatter_reduce.two"))
def scatter(own: Any, target: Tensor, axis: int, index: Tensor, source: Tensor, *how: Any, **named: Any) -> Any:
    """The mode takes an expanded index to be as wide as the target."""
    if 0 in (target.dim(), index.dim(), source.dim()):
        return with_an_axis(own, target, axis, index, source, *how, **named)
    sizes = enumerate(zip(index.shape, target.shape, strict=False))
    if 0 in index.stride() and any(size != whole and each != axis % target.dim() for each, (size, whole) in sizes):
        return own(target, axis, index.clone(memory_format=torch.contiguous_format), source, *how, **named)
    return NotImplemented
