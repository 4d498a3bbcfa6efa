"""Puts the kernels in place of PyTorch's, and takes them away again."""

import warnings
from collections.abc import Collection
from importlib import import_module
from typing import Any

import torch

from . import attention, ctc, indexing, layers, picks  # noqa: F401  They fill the registry.
from .registry import SWITCHES, in_place_of

_in_use: list[Any] = []
_decompositions: Any = import_module("torch._decomp.decompositions")
_decomposed = {name: getattr(_decompositions, name) for name in ("_upsample_linear_vec", "upsample_bicubic2d_vec")}


def _native_linear(input: torch.Tensor, *arguments: Any) -> Any:
    """In its deterministic mode `interpolate` calls this, and PyTorch's own takes 50 times as long."""
    operator = torch.ops.aten.upsample_bilinear2d if input.dim() == 4 else torch.ops.aten.upsample_trilinear3d
    return operator.vec(input, *arguments)


def _has_kernel(operator: str, key: str) -> bool:
    has = torch._C._dispatch_has_kernel_for_dispatch_key
    return bool(has(f"aten::{operator}", key) or has(f"aten::{operator}", "CompositeExplicitAutograd"))


def use(switches: Collection[str], key: str = "CUDA") -> None:
    """Makes these the only ones that are on. Tests use the key "CPU", where the same code runs."""
    while _in_use:
        _in_use.pop()._destroy()
    library = torch.library.Library("aten", "IMPL")
    _in_use.append(library)
    for name in switches:
        for operator, kernel in SWITCHES[name].kernels.items():
            if _has_kernel(operator, key):
                original = torch.library.get_kernel(f"aten::{operator}", key)
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
                    library.impl(operator, in_place_of(operator, kernel, original), key, with_keyset=True)
    if "attention" in switches:
        attention.keep_from_cudnn(library, key)
    native = {"_upsample_linear_vec": _native_linear, "upsample_bicubic2d_vec": torch.ops.aten.upsample_bicubic2d.vec}
    vars(_decompositions).update(native if "interpolate" in switches else _decomposed)


def support_table() -> str:
    rows = ["| Switch | Covers | Operators of `aten` |", "| --- | --- | --- |"]
    for name, (covers, kernels) in sorted(SWITCHES.items()):  # Not in the order of the imports.
        rows.append(f"| `{name}` | {covers} | {', '.join(f'`{operator}`' for operator in kernels)} |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(support_table())
