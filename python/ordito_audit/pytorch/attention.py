"""Fused attention. PyTorch's forward passes repeat, and our backward pass follows them where it covers the call.

Elsewhere the backward passes of two back ends repeat, but only if PyTorch's deterministic mode is strict. That of cuDNN
never does. Its forward pass is then kept only where flash attention's backward pass can follow it.
"""

import threading
from typing import Any

import torch
from torch import Tensor

from . import tiled
from .registry import never_compiled, require, switch
from .settings import set_mode

attention = switch("attention", "Repeatable backward passes of `scaled_dot_product_attention`")
_one_at_a_time = threading.RLock()  # The switches are those of the whole process.
# Other subclasses, such as DTensor, know only PyTorch's operators.
_PLAIN = Tensor, torch.nn.Parameter, torch._subclasses.FakeTensor, torch._subclasses.functional_tensor.FunctionalTensor


@attention.kernel("_scaled_dot_product_flash_attention_backward")
def strictly(own: Any, *arguments: Any, **options: Any) -> Any:
    with _one_at_a_time:
        mode = torch.get_deterministic_debug_mode()
        set_mode(torch, 2)
        try:
            return own(*arguments, **options)
        finally:
            set_mode(torch, mode)


@attention.kernel("_scaled_dot_product_efficient_attention_backward")
def after_efficient(own: Any, upstream: Tensor, *saved: Any, scale: float | None = None) -> Any:
    """When strict, PyTorch's gives each head to one block of threads."""
    query, key, value, mask, out, log_sums, _, _, dropout, wanted = saved[:10]
    is_causal = any(saved[10:])
    if dropout > 0 or upstream is None or not tiled.covers(query, key, value):
        return strictly(own, upstream, *saved, scale=scale)
    gradients, for_mask = [tiled.by_rows(each) for each in (query, key, value)], None
    if mask is not None and wanted[3]:
        keys, new = key.shape[2], mask.new_zeros if is_causal else mask.new_empty
        for_mask = new((*query.shape[:3], keys + -keys % 16))[..., :keys]
    tiled.Attention(query, key, value, mask, is_causal, scale).backward(upstream, out, log_sums, gradients, for_mask)
    return *gradients, for_mask


def _suits_flash(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: float, causal: bool) -> bool:
    """The two draw other masks for dropout, and align a causal mask that is not square with other corners."""
    if mask is not None or dropout > 0 or {query.dim(), key.dim(), value.dim()} != {4}:
        return False
    return bool(query.shape[3] == value.shape[3] <= 128 and (not causal or query.shape[2] == key.shape[2]))


@attention.kernel("_scaled_dot_product_cudnn_attention_backward")
def after_cudnn(own: Any, upstream: Tensor, *saved: Any, scale: float | None = None) -> Any:
    query, key, value, out, log_sums, seed, offset, mask, _, _, rows, columns, dropout, is_causal = saved
    if dropout == 0 and tiled.covers(query, key, value):
        gradients = [torch.empty_like(each) for each in (query, key, value)]
        tiled.Attention(query, key, value, mask, is_causal, scale).backward(upstream, out, log_sums, gradients)
        return tuple(gradients)
    require(_suits_flash(query, key, value, mask, dropout, is_causal), "only cuDNN can follow its forward pass")
    forward = query, key, value, out, log_sums.reshape(query.shape[:3])
    backward = torch.ops.aten._scaled_dot_product_flash_attention_backward.default
    return backward(upstream, *forward, None, None, rows, columns, 0.0, is_causal, seed, offset, scale=scale)


def _takes_dropout(call: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Only in place of cuDNN, whose draws no other backward pass can follow. The other back ends keep theirs."""
    *tensors, dropout, is_causal = call
    if any(each is not None and type(each) not in _PLAIN for each in tensors) or not 0 < dropout < 1:
        return False
    if torch._C._are_functorch_transforms_active() or (is_causal and tensors[3] is not None):
        return False
    cuda = torch.backends.cuda
    return bool(cuda.can_use_cudnn_attention(cuda.SDPAParams(*call, options.get("enable_gqa", False))))


def keep_from_cudnn(library: Any, key: str) -> None:
    """Takes a call elsewhere if its backward pass could only be cuDNN's."""
    original = torch.library.get_kernel("aten::scaled_dot_product_attention", f"Autograd{key}").call_boxed
    switches = torch.backends.cuda

    @never_compiled
    def attend(keys: object, *arguments: Any, **options: Any) -> Any:
        call: Any = (*arguments, *(None, 0.0, False)[len(arguments) - 3 :])
        is_tracked = torch.is_grad_enabled() and any(each.requires_grad for each in arguments[:3])
        has_odd_mask = call[3] is not None and call[3].dtype not in (torch.bool, call[0].dtype)
        is_covered = is_tracked and not has_odd_mask and tiled.covers(*arguments[:3])
        if is_covered and call[3] is not None and call[3].dtype == torch.bool:
            # For cuDNN, PyTorch would hide keys by a finite number, and a query that sees none would get a result.
            call = (*call[:3], torch.where(call[3], 0, call[0].new_full((), -torch.inf)), *call[4:])
        with _one_at_a_time:
            if is_covered and _takes_dropout(call, options):
                return tiled.with_dropout(call, options.get("scale"))
            is_followed = not is_tracked or (is_covered and call[4] == 0) or _suits_flash(*call)
            if is_followed or not (switches.cudnn_sdp_enabled() and switches.math_sdp_enabled()):
                return original(keys, *call, **options)
            switches.enable_cudnn_sdp(False)
            try:
                return original(keys, *call, **options)
            finally:
                switches.enable_cudnn_sdp(True)

    library.impl("scaled_dot_product_attention", attend, f"Autograd{key}", with_keyset=True)
