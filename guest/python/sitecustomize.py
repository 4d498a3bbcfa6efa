"""Makes an unedited PyTorch script deterministic. Python loads it as `sitecustomize`, before the script.

Nothing is imported early: NumPy and torch are set up when the script itself imports them.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import random
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
SEED = int(os.environ.get("ORDITO_TORCH_SEED", "-1"))


def set_up_numpy(numpy: Any) -> None:
    if SEED >= 0:
        numpy.random.seed(SEED % 2**32)


def set_up_torch(torch: Any) -> None:
    if SEED >= 0:
        torch.manual_seed(SEED)
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.deterministic = True
    torch.use_deterministic_algorithms(True, warn_only=True)
    # Only the math back end of attention has a backward pass that repeats. Older versions lack some of the others.
    for back_end in ("math", "flash", "mem_efficient", "cudnn"):
        switch = getattr(torch.backends.cuda, f"enable_{back_end}_sdp", None)
        if switch is not None:
            switch(back_end == "math")
    if "ORDITO_TALLY" in os.environ:
        with open(os.environ["ORDITO_TALLY"], "a") as tally:
            print("torch", os.getpid(), file=tally)


class AfterImport:
    """A finder that finds nothing itself, and has a function called once a module has been loaded."""

    def __init__(self, actions: dict[str, Callable[[Any], None]]) -> None:
        self.actions = actions
        self.searching: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.actions or name in self.searching:
            return None
        self.searching.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching.discard(name)
        if spec is None or spec.loader is None:
            return spec
        load = spec.loader.exec_module

        def load_and_act(module: ModuleType) -> None:
            load(module)
            if module.__name__ == name:
                self.actions[name](module)

        spec.loader.exec_module = load_and_act  # type: ignore[method-assign]
        return spec


def run_shadowed_sitecustomize() -> None:
    """Imports the user's own `sitecustomize`, which this one hides."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    ours = sys.modules.pop("sitecustomize")
    try:
        if importlib.util.find_spec("sitecustomize") is not None:
            importlib.import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if SEED >= 0:
    random.seed(SEED)
sys.meta_path.insert(0, AfterImport({"numpy": set_up_numpy, "torch": set_up_torch}))
run_shadowed_sitecustomize()
