"""PyTorch's own switches for repeatable results. The preset also runs this file alone, in Pythons from 3.7 on."""

import os
import sys
import warnings
from contextlib import ExitStack
from functools import partial
from typing import Any

_libraries: "list[Any]" = []  # A library takes its kernels away when it is collected.


def _assign(undo: ExitStack, owner: Any, name: str, value: object) -> None:
    if hasattr(owner, name):
        undo.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)


def _default(undo: ExitStack, name: str, value: str) -> None:
    if name not in os.environ:
        os.environ[name] = value
        undo.callback(os.environ.pop, name, None)


def override(library: Any, operator: str, kernel: Any, key: str, **options: bool) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        library.impl(operator, kernel, key, **options)


def set_mode(torch: Any, mode: int) -> None:
    """As `set_deterministic_debug_mode`, which in newer versions takes seconds to import the compiler."""
    torch._C._set_deterministic_algorithms(mode > 0, warn_only=mode == 1)


def reflection_backward(torch: Any, upstream: Any, input: Any, padding: Any) -> Any:
    """In two axes. From 2.6 on the mode has a kernel for it, which is fast, but wrong if it crops or if both borders
    mirror one row or column. That for three axes is right.
    """
    aten, (left, right, top, bottom) = torch.ops.aten, padding
    is_apart = min(padding) >= 0 and left + right < input.shape[-1] - 1 and top + bottom < input.shape[-2] - 1
    if is_apart and torch.are_deterministic_algorithms_enabled():
        return aten.reflection_pad2d_backward.grad_input(
            upstream, input, padding, grad_input=input.new_empty(input.shape)
        )
    return aten.reflection_pad3d_backward(upstream.unsqueeze(-3), input.unsqueeze(-3), [*padding, 0, 0]).squeeze(-3)


def _repair_reflection(torch: Any, undo: ExitStack) -> None:
    """For versions that cannot take our other kernels."""
    library = torch.library.Library("aten", "IMPL")
    _libraries.append(library)
    undo.callback(lambda: _libraries.pop()._destroy())
    override(library, "reflection_pad2d_backward", partial(reflection_backward, torch), "CUDA")


def apply(torch: Any, undo: ExitStack, has_fused_attention: bool) -> None:
    """Older versions lack some of them."""
    _assign(undo, torch.backends.cudnn, "benchmark", False)
    # Most training scripts turn it on again, by this property or by cudnn.flags.
    _assign(undo, vars(type(torch.backends.cudnn)).get("benchmark"), "setter", lambda _: None)
    _assign(undo, getattr(torch, "_C", None), "_set_cudnn_benchmark", lambda _: None)
    _assign(undo, torch.backends.cudnn, "deterministic", True)
    # Filling new tensors with NaN only shows up a program that reads them too early.
    _assign(undo, sys.modules.get("torch.utils.deterministic"), "fill_uninitialized_memory", False)
    if hasattr(torch, "get_deterministic_debug_mode"):
        undo.callback(set_mode, torch, torch.get_deterministic_debug_mode())
        set_mode(torch, max(torch.get_deterministic_debug_mode(), 1))
    else:
        torch.use_deterministic_algorithms(True, warn_only=True)
    _assign(undo, sys.modules.get("torch._inductor.config"), "deterministic", True)
    _default(undo, "TORCHINDUCTOR_DETERMINISTIC", "1")
    version = [int(part) for part in getattr(torch, "__version__", "0").split(".")[:2]]
    if version < [2, 10]:  # Its compiler lacks that switch, and would time whether to pad a matrix product.
        _assign(undo, sys.modules.get("torch._inductor.config"), "shape_padding", False)
        _default(undo, "TORCHINDUCTOR_SHAPE_PADDING", "0")
        if "ORDITO_FIXED_CHOICES" not in os.environ:
            warnings.warn("ordito: before PyTorch 2.10, torch.compile repeats only under the preset", stacklevel=3)
    if version >= [2, 6] and not hasattr(torch.library, "get_kernel") and not _libraries:
        _repair_reflection(torch, undo)
    # Newer versions give each stream a workspace by themselves, and would parse the variable at every matrix product.
    if version < [2, 11]:
        _default(undo, "CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    elif os.environ.pop("ORDITO_SET_CUBLAS", None) and os.environ.get("CUBLAS_WORKSPACE_CONFIG") == ":4096:8":
        del os.environ["CUBLAS_WORKSPACE_CONFIG"]
    wanted = {"math": True, **dict.fromkeys([] if has_fused_attention else ["cudnn", "flash", "mem_efficient"], False)}
    for back_end, is_on in wanted.items():
        enable = getattr(torch.backends.cuda, f"enable_{back_end}_sdp", None)
        if enable is not None:
            undo.callback(enable, getattr(torch.backends.cuda, f"{back_end}_sdp_enabled", bool)())
            enable(is_on)
