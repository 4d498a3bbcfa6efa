"""Fused attention. The backward passes of two back ends repeat, but only if PyTorch's deterministic mode is strict.

That of cuDNN never does. Its forward pass is kept where flash attention's backward pass can follow it.
"""

import threading
from typing import Any

import torch
from torch import Tensor

from .registry import require, switch
from .settings import set_mode

attention = switch("attention", "Repeatable backward passes of `scaled_dot_product_attention`")
_one_at_a_time = threading.RLock()  # The switches are those of the whole process.


@attention.kernel("_scaled_dot_product_flash_attention_backward", "_scaled_dot_product_efficient_attention_backward")
def strictly(own: Any, *arguments: Any, **options: Any) -> Any:
    with _one_at_a_time:
        mode = torch.get_deterministic_debug_mode()
        set_mode(torch, 2)
        try:
            return own(*arguments, **options)
        finally:
            set_mode(torch, mode)


def _suits_flash(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    **_: object,
) -> bool:
    """The two draw other masks for dropout, and align a causal mask that is not square with other corners."""
    if attn_mask is not None or dropout_p > 0 or {query.dim(), key.dim(), value.dim()} != {4}:
        return False
    return bool(query.shape[3] == value.shape[3] <= 128 and (not is_causal or query.shape[2] == key.shape[2]))


@attention.kernel("_scaled_dot_product_cudnn_attention_backward")
def after_cudnn(own: Any, upstream: Tensor, *saved: Any, scale: float | None = None) -> Any:
    query, key, value, out, log_sums, seed, offset, mask, _, _, rows, columns, dropout, is_causal = saved
    require(_suits_flash(query, key, value, mask, dropout, is_causal), "only cuDNN can follow its forward pass")
    forward = query, key, value, out, log_sums.reshape(query.shape[:3])
    backward = torch.ops.aten._scaled_dot_product_flash_attention_backward.default
    return backward(upstream, *forward, None, None, rows, columns, 0.0, is_causal, seed, offset, scale=scale)


def keep_from_cudnn(library: Any, key: str) -> None:
    """Has PyTorch choose another back end for a call whose backward pass could only be cuDNN's."""
    original = torch.library.get_kernel("aten::scaled_dot_product_attention", f"Autograd{key}")
    switches = torch.backends.cuda

    def attend(keys: object, *arguments: Any, **options: Any) -> Any:
        is_tracked = torch.is_grad_enabled() and any(each.requires_grad for each in arguments[:3])
        with _one_at_a_time:
            was_on = switches.cudnn_sdp_enabled()
            if is_tracked and switches.math_sdp_enabled() and not _suits_flash(*arguments, **options):
                switches.enable_cudnn_sdp(False)
            try:
                return original.call_boxed(keys, *arguments, **options)
            finally:
                switches.enable_cudnn_sdp(was_on)

    library.impl("scaled_dot_product_attention", attend, f"Autograd{key}", with_keyset=True)
