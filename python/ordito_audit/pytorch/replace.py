"""Puts the kernels in place of PyTorch's, and takes them away again."""

import atexit
import time
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from . import attention, ctc, indexing, layers, picks, sparse  # noqa: F401  They fill the registry.
from .registry import SWITCHES, in_place_of
from .repairs import repairs
from .settings import override

_in_use: list[Any] = []
_decompositions: Any = import_module("torch._decomp.decompositions")
_decomposed = {
    name: getattr(_decompositions, name)
    for name in ("_upsample_linear_vec", "upsample_bicubic2d_vec", "_replication_pad")
}


def _native_linear(input: torch.Tensor, *arguments: Any) -> Any:
    """In its deterministic mode `interpolate` calls this, and PyTorch's own takes 50 times as long."""
    operator = torch.ops.aten.upsample_bilinear2d if input.dim() == 4 else torch.ops.aten.upsample_trilinear3d
    return operator.vec(input, *arguments)


def _has_kernel(operator: str, key: str) -> bool:
    has = torch._C._dispatch_has_kernel_for_dispatch_key
    return bool(has(f"aten::{operator}", key) or has(f"aten::{operator}", "CompositeExplicitAutograd"))


def _is_busy_with_autograd(status: Path) -> bool:
    try:
        name, _, rest = status.read_bytes().rpartition(b") ")
    except OSError:  # The thread has ended.
        return False
    return b"(pt_autograd" in name and not rest.startswith(b"S")


@atexit.register
def _let_autograd_finish() -> None:
    """After `backward` has returned, its thread still needs the GIL to free the tensors that our kernels made.

    If Python is ending by then, the process aborts. Reading a file frees the GIL, so a thread that sleeps then is idle.
    """
    for _ in range(1000):
        if not any(_is_busy_with_autograd(thread / "stat") for thread in Path("/proc/self/task").glob("*")):
            return
        time.sleep(0.001)


def use(switches: Collection[str] | None, key: str = "CUDA") -> None:
    """Makes these the only ones that are on, over the repairs. None takes those away too.

    Tests use the key "CPU", where the same code runs.
    """
    while _in_use:
        _in_use.pop()._destroy()
    vars(_decompositions).update(_decomposed)
    if switches is None:
        return
    library = torch.library.Library("aten", "IMPL")
    _in_use.append(library)
    kernels: dict[tuple[str, str], Any] = {}
    for each in repairs, *(SWITCHES[name] for name in switches):
        for operator, kernel in each.kernels.items():
            if _has_kernel(*(place := (operator, each.layout + key))):
                below = kernels.get(place) or torch.library.get_kernel(f"aten::{operator}", place[1]).call_boxed
                kernels[place] = in_place_of(operator, kernel, below)
    for (operator, whole_key), kernel in kernels.items():
        override(library, operator, kernel, whole_key, with_keyset=True)
    if "attention" in switches:
        attention.keep_from_cudnn(library, key)
    if "interpolate" in switches:
        _decompositions._upsample_linear_vec = _native_linear
        _decompositions.upsample_bicubic2d_vec = torch.ops.aten.upsample_bicubic2d.vec
    if "pad" in switches:  # In that mode `pad` would index along each axis.
        _decompositions._replication_pad = lambda input, padding: torch._C._nn.pad(input, padding, "replicate")


def support_table() -> str:
    rows = ["| Switch | Covers | Operators of `aten` |", "| --- | --- | --- |"]
    for name, (covers, kernels, _) in sorted(SWITCHES.items()):  # Not in the order of the imports.
        rows.append(f"| `{name}` | {covers} | {', '.join(f'`{operator}`' for operator in kernels)} |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(support_table())
