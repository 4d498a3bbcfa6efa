"""Launches the attention kernels of tiles.py, and makes an operator of those for dropout."""

from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import torch
from torch import Tensor

# By the size of an element, and whether heads are wider than 64: the rows that a program owns, those of a step, its
# warps and its stages. The bits depend on them, so they are never chosen by timing.
TILES = {
    (2, False): (64, 64, 4, 3),
    (2, True): (128, 64, 8, 3),
    (4, False): (64, 32, 4, 1),
    (4, True): (32, 32, 4, 2),
}
# Below it PyTorch's repeatable kernels end sooner than ours are launched. They may give a whole head to one
# multiprocessor, so a few heads take them as long as 128.
FEWEST_SCORES = 1 << 24
LONGEST_ROW = 1 << 24  # Offsets within a tile have 32 bits.


@cache
def _kernels(device: int) -> Any:
    """None on a GPU that the tiles were not sized for, or if Triton lacks what it needs, such as a C compiler."""
    if torch.cuda.get_device_capability(device)[0] != 9 or torch.version.hip:
        return None
    try:
        import_module("triton").runtime.driver.active.get_current_device()
    except Exception:
        return None
    return import_module(".tiles", __package__)


def kernels_for(tensor: Tensor) -> Any:
    return _kernels(tensor.device.index) if tensor.is_cuda else None


def covers(query: Tensor, key: Tensor, value: Tensor) -> bool:
    """Of the calls that PyTorch gives to a fused kernel."""
    if query.is_nested or key.is_nested or value.is_nested or not query.dim() == key.dim() == value.dim() == 4:
        return False
    batch, heads, queries, _ = query.shape
    if max(batch * heads, 128) * queries * key.shape[2] < FEWEST_SCORES:
        return False
    width = max(key.shape[3], value.shape[3])
    if key.shape[:3] != value.shape[:3] or key.shape[0] != batch or width > 128 or 0 in (*query.shape, *value.shape):
        return False
    if batch * heads * width >= LONGEST_ROW or key.shape[2] >= LONGEST_ROW - 16:  # A result is never copied.
        return False
    return kernels_for(query) is not None


def _strided(tensor: Tensor | None, alignment: int = 16) -> tuple[Any, ...] | None:
    """A copy if need be. PyTorch's fused kernels take only heads whose bytes are a multiple of 16."""
    if tensor is None:
        return None
    batch, head, row, column = tensor.stride()
    if column != 1 or row >= LONGEST_ROW or (batch | head | row) * tensor.element_size() % alignment:
        tensor = tensor.contiguous()
    return tensor, *tensor.stride()[:3]


class Attention(NamedTuple):
    """The mask is added to the scores. `draws` has a random int32 for each query and each key of each head."""

    query: Tensor
    key: Tensor
    value: Tensor
    mask: Tensor | None
    is_causal: bool
    scale: float | None
    draws: Tensor | None = None
    dropout: float = 0.0

    def _launch(self, *launches: tuple[Any, ...]) -> None:
        """Each has a kernel's name, and the arguments that are its own."""
        batch, heads, queries, width = self.query.shape
        _, shared_heads, keys, values = self.value.shape
        mask = None if self.mask is None else _strided(self.mask.expand(batch, heads, queries, keys), 1)
        inputs = _strided(self.query), _strided(self.key), _strided(self.value), mask, self.draws
        threshold = min(round(self.dropout * 2**32), 2**32 - 1) - 2**31
        scale = width**-0.5 if self.scale is None else self.scale
        numbers = heads, queries, keys, scale, threshold, 1 / (1 - self.dropout)
        constants = heads // shared_heads, width, values, self.is_causal, mask is not None and mask[3] == 0
        own, step, warps, stages = TILES[self.query.element_size(), max(width, values) > 64]
        with torch.cuda.device(device := self.query.get_device()):
            for name, *arguments in launches:
                programs = batch * heads * -(-(keys if name == "by_key" else queries) // own)
                kernel = getattr(_kernels(device), name)[(programs,)]
                kernel(*inputs, *arguments, *numbers, *constants, own, step, num_warps=warps, num_stages=stages)

    def forward(self) -> tuple[Tensor, Tensor]:
        out, log_sums = _new_results(*self)
        self._launch(("forward", _strided(out), (log_sums, *log_sums.stride()[:2])))
        return out, log_sums

    def backward(
        self, upstream: Tensor, out: Tensor, log_sums: Tensor, gradients: list[Tensor], for_mask: Tensor | None = None
    ) -> None:
        """Fills the gradients of the query, the key and the value, whose last axes are dense."""
        batch, heads, queries, _ = self.query.shape
        for_query, *shared = gradients
        is_grouped = heads != self.key.shape[1]
        parts = [each.new_empty((batch, heads, *each.shape[2:])) for each in shared] if is_grouped else shared
        both = _strided(upstream), log_sums.new_empty((batch, heads, 2, queries))
        log_sums = log_sums.contiguous()
        results = _strided(out), (log_sums, *log_sums.stride()[:2]), _strided(for_query), _strided(for_mask)
        self._launch(("by_query", *both, *results), ("by_key", *both, *map(_strided, parts)))
        for whole, part in zip(shared, parts, strict=True) if is_grouped else ():
            torch.sum(part.unflatten(1, (whole.shape[1], -1)), 2, out=whole)


def by_rows(like: Tensor, width: int | None = None) -> Tensor:
    """A new tensor in which each row has all its heads together, as a network takes them."""
    batch, heads, rows, own_width = like.shape
    return like.new_empty((batch, rows, heads, width or own_width)).transpose(1, 2)


def _new_results(query: Tensor, key: Tensor, value: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    return by_rows(query, value.shape[3]), query.new_empty(query.shape[:3], dtype=torch.float32)


def _new_gradients(upstream: Tensor, out: Tensor, log_sums: Tensor, *attention: Any) -> tuple[Tensor, ...]:
    return tuple(map(by_rows, attention[:3]))


def _backward(upstream: Tensor, out: Tensor, log_sums: Tensor, *attention: Any) -> tuple[Tensor, ...]:
    gradients = _new_gradients(upstream, out, log_sums, *attention)
    Attention(*attention).backward(upstream, out, log_sums, list(gradients))
    return gradients


# These stay for good, so a backward pass draws as its forward pass did whatever has been switched off since.
_operators = torch.library.Library("ordito", "FRAGMENT")
_ARGUMENTS = "Tensor query, Tensor key, Tensor value, Tensor? mask, bool causal, float? scale, Tensor draws, float p"
_operators.define(f"attention({_ARGUMENTS}) -> (Tensor, Tensor)")
_operators.define(f"attention_backward(Tensor up, Tensor out, Tensor sums, {_ARGUMENTS}) -> (Tensor, Tensor, Tensor)")
_operators.impl("attention", lambda *attention: Attention(*attention).forward(), "CUDA")
_operators.impl("attention", _new_results, "Meta")
_operators.impl("attention_backward", _backward, "CUDA")
_operators.impl("attention_backward", _new_gradients, "Meta")


class _Dropped(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *attention: Any) -> Any:
        *tensors, is_causal, scale, draws, dropout = attention
        out, log_sums = torch.ops.ordito.attention.default(*attention)
        context.save_for_backward(out, log_sums, *tensors, draws)
        context.options = is_causal, scale, dropout
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, upstream: Tensor) -> Any:
        (*tensors, draws), (is_causal, scale, dropout) = context.saved_tensors, context.options
        gradients = torch.ops.ordito.attention_backward.default(upstream, *tensors, is_causal, scale, draws, dropout)
        return *gradients, *[None] * 5


def with_dropout(call: tuple[Any, ...], scale: float | None) -> Any:
    query, key, value, mask, dropout, is_causal = call
    shape = (*query.shape[:2], query.shape[2] + key.shape[2])
    draws = torch.randint(-(2**31), 2**31 - 1, shape, dtype=torch.int32, device=query.device)
    return _Dropped.apply(query, key, value, mask, is_causal, scale, draws, dropout)
