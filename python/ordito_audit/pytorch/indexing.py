"""Operations that add into places that an index names. Those on integers repeat as they are."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .groups import TYPES, compiled, wrapped
from .registry import require, require_alike, switch

NO_REDUCTION, MEAN = 0, 1

for name, overload, kernel, covers in [
    ("index_add", "", compiled.index_add, "`index_add`, and so the backward pass of `index_select`"),
    ("index_reduce", "", compiled.index_add, "The means and products of `index_reduce`"),
    ("scatter_add", "", compiled.scatter_add, "`scatter_add`, and so the backward pass of `gather`"),
    ("scatter_reduce", ".two", compiled.scatter_add, "The sums, means and products of `scatter_reduce`"),
]:
    switch(name, covers).kernel(name + overload)(partial(kernel, True))
    switch(name, covers).kernel(f"{name}_{overload}")(partial(kernel, False))
switch("index_put", "`index_put` with `accumulate`, and so the backward pass of indexing").kernel("_index_put_impl_")(
    compiled.index_put
)
scatter = partial(compiled.scatter_add, False, None)  # As `scatter_add_`, whether or not that switch is on.


def has_floats(tensor: Tensor) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


@switch("put", "`put`, and so the backward pass of `take`. Without `accumulate` the last value wins.").kernel("put_")
def put(own: Any, target: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Any:
    if not accumulate and index.numel() > 1:
        require(source.numel() == index.numel() and index.device == target.device, "its index does not fit")
        places, order = wrapped(index, target.numel()).reshape(-1).sort(stable=True)
        last = order[torch.searchsorted(places, places, right=True) - 1]
        return own(target, places, source.reshape(-1)[last])
    if not accumulate:
        return NotImplemented
    places = wrapped(index, target.numel())
    return compiled.add_rows(target, target.dim(), places, source.reshape(index.shape))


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
    compiled.scatter_into(out[:, None], index if index.dtype in TYPES else index.long(), weights[:, None], False)
    return out


def total(values: Tensor) -> Any:
    values = values.to(torch.promote_types(values.dtype, torch.float32)).contiguous()
    return compiled.sum_into(values, values.new_empty(()))


@switch("nll_loss", "The sum and mean of `nll_loss` and `cross_entropy` over images").kernel("nll_loss2d_forward")
def nll_loss(own: Any, input: Tensor, target: Tensor, weights: Tensor | None, reduction: int, ignored: int) -> Any:
    if reduction == NO_REDUCTION or target.numel() == 0:
        return NotImplemented
    require_alike(input)
    loss = total(own(input, target, weights, NO_REDUCTION, ignored)[0])
    counted = target != ignored
    weight = counted.sum() if weights is None else total(weights[target * counted].where(counted, 0))
    return (loss / weight if reduction == MEAN else loss).to(input.dtype), weight.to(input.dtype)
