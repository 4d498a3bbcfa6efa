"""PyTorch's fused attention has a backward pass that repeats, but takes it only if its deterministic mode is strict."""

import threading
from typing import Any

import torch

from .registry import switch

attention = switch("attention", "PyTorch's own repeatable backward passes of flash and memory-efficient attention")
_one_at_a_time = threading.Lock()  # The mode is that of the whole process.


@attention.kernel("_scaled_dot_product_flash_attention_backward", "_scaled_dot_product_efficient_attention_backward")
def strictly(own: Any, *arguments: Any, **options: Any) -> Any:
    with _one_at_a_time:
        mode = torch.get_deterministic_debug_mode()
        torch.set_deterministic_debug_mode("error")
        try:
            return own(*arguments, **options)
        finally:
            torch.set_deterministic_debug_mode(mode)
