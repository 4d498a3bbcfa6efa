"""Makes an unedited script deterministic. Python loads it as `sitecustomize`, before the script.

Nothing is imported early: a framework is set up when the script itself imports it.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import ordito_frameworks
from ordito_seeds import VARIABLE, Seeds

HERE = os.path.dirname(os.path.abspath(__file__))
SEED = int(os.environ.get(VARIABLE, "-1"))
SEEDS = Seeds(SEED) if SEED >= 0 else None


def set_up_torch(torch: Any) -> None:
    if SEEDS is not None:
        SEEDS.set_up_torch(torch)
    if sys.version_info >= (3, 10):  # noqa: UP036  The package needs that, and so does a PyTorch that takes its kernels.
        off = os.environ.get("ORDITO_TORCH_OFF", "").replace(",", " ").split()
        importlib.import_module("ordito_audit").exact_torch(**dict.fromkeys(off, False))
    else:
        importlib.import_module("runpy").run_path(f"{HERE}/ordito_audit/pytorch/settings.py")["apply"](
            torch, ExitStack(), False
        )
    if "ORDITO_TALLY" in os.environ:
        with open(os.environ["ORDITO_TALLY"], "a") as tally:
            print("torch", os.getpid(), file=tally)


@contextmanager
def quiet_about_features(name: str) -> Iterator[None]:
    """NumPy warns of the features in our setting that it or the CPU lacks, and a program may make warnings errors."""
    if name != "numpy" or "NPY_DISABLE_CPU_FEATURES" not in os.environ:
        yield
        return
    warnings.filterwarnings("ignore", r"(?s).*NPY_DISABLE_CPU_FEATURES")
    ours = warnings.filters[0]
    try:
        yield
    finally:  # catch_warnings would also undo NumPy's own filters.
        warnings.filters.remove(ours)  # type: ignore[attr-defined]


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
            with quiet_about_features(module.__name__):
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
        sys.path.append(HERE)  # For ordito_audit, unless the user has installed it.


if ordito_frameworks.XLA_FLAGS:
    ordito_frameworks.keep_xla_flags()
ACTIONS = ordito_frameworks.actions()
if VARIABLE in os.environ:
    ACTIONS["torch"] = set_up_torch
if SEEDS is not None:
    ACTIONS["numpy.random"] = SEEDS.set_up_numpy
if "NPY_DISABLE_CPU_FEATURES" in os.environ:
    ACTIONS["numpy"] = lambda _: None
if ACTIONS:  # Otherwise this folder is on the path only for its package.
    sys.meta_path.insert(0, AfterImport(ACTIONS))
run_shadowed_sitecustomize()
