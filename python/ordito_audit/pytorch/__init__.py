"""Makes PyTorch repeat."""

import warnings
from contextlib import AbstractContextManager, ExitStack
from importlib import import_module

from . import settings as own_switches

_levels: list[list[str] | None] = [None]


def exact_torch(*, settings: bool = True, **switches: bool) -> AbstractContextManager[object]:
    """Puts exact kernels in place of PyTorch's on the GPU, in all threads, until the end of a `with` block if any.

    A keyword such as `interpolate=False` leaves that operation to PyTorch. With `settings`, PyTorch's own
    deterministic switches are turned on too. It seeds nothing.
    """
    torch = import_module("torch")
    undo = ExitStack()
    chosen = []
    if hasattr(getattr(torch, "library", None), "get_kernel"):
        replace = import_module(".replace", __name__)
        if unknown := switches.keys() - replace.SWITCHES:
            raise ValueError(f"there is no switch {min(unknown)!r}; they are {', '.join(sorted(replace.SWITCHES))}")
        chosen = [name for name in replace.SWITCHES if switches.get(name, True)]
        replace.use(chosen)
        undo.callback(replace.use, _levels[-1])
        undo.callback(_levels.pop)
        _levels.append(chosen)
    else:
        warnings.warn(
            "ordito's exact kernels need PyTorch 2.9 or later, so only its own switches are set", stacklevel=2
        )
    if settings:
        own_switches.apply(torch, undo, "attention" in chosen)
    return undo
