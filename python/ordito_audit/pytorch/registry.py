"""The kernels that take the place of PyTorch's, by the switch that turns each on."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., Any])
FLOAT_TYPES = torch.float16, torch.bfloat16, torch.float32, torch.float64


class Switch(NamedTuple):
    covers: str
    kernels: dict[str, Callable[..., Any]]
    layout: str = ""  # How the name of its dispatch key begins.

    def kernel(self, *operators: str) -> Callable[[Function], Function]:
        """A kernel gets PyTorch's own first. It returns NotImplemented where that repeats anyway."""

        def register(function: Function) -> Function:
            self.kernels.update(dict.fromkeys(operators, function))
            return function

        return register


SWITCHES: dict[str, Switch] = {}


def switch(name: str, covers: str, layout: str = "") -> Switch:
    return SWITCHES.setdefault(name, Switch(covers, {}, layout))


class Declined(Exception):
    """A kernel does not cover its input, and has changed nothing."""


def require(holds: object, reason: str) -> None:
    if not holds:
        raise Declined(reason)


def require_alike(first: torch.Tensor, *others: torch.Tensor) -> None:
    if first.dtype not in FLOAT_TYPES:
        raise Declined(f"it is of {first.dtype}")
    for other in others:
        require(other.dtype == first.dtype and other.device == first.device, "its tensors differ in type or device")


def never_compiled(function: Function) -> Function:
    """After a graph break, `torch.compile` would trace a kernel. `torch.compiler.disable` imports the compiler."""
    frames = torch._C._dynamo.eval_frame
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(*[frames._FrameAction.SKIP] * 2))
    return function


def in_place_of(operator: str, kernel: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    """What a kernel declines goes to PyTorch's. A kernel writes only as it ends."""

    @never_compiled
    def run(keys: object, *arguments: Any, **options: Any) -> Any:
        own, reason = partial(original, keys), None
        try:
            if (result := kernel(own, *arguments, **options)) is not NotImplemented:
                return result
        except torch.OutOfMemoryError:
            raise
        except Declined as declined:
            reason = str(declined)
        except Exception:
            own(*arguments, **options)  # Bad input gets PyTorch's usual error. Otherwise the fault is ours.
            raise
        result = own(*arguments, **options)
        if reason is not None:
            warnings.warn(f"aten::{operator} has no exact kernel here, so PyTorch's ran: {reason}", stacklevel=2)
        return result

    return run
