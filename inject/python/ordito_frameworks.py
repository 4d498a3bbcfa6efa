"""The switches of the GPU frameworks, each set when its module has been imported."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import math
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

import ordito_jax

HERE = os.path.dirname(os.path.abspath(__file__))
HAS_EXACT_ADDS = "ORDITO_ATOMICS" in os.environ
XLA_FLAGS = os.environ.get("ORDITO_XLA_FLAGS", "")


@functools.lru_cache(maxsize=None)  # noqa: UP033  Python 3.7 has no `cache`.
def _tell(line: str) -> None:
    print(f"ordito: {line}", file=sys.stderr)


def _with_our_xla_flags(own: str) -> str:
    """A value that does not begin with a flag names a file of them, and cannot stand beside others."""
    flags = own.strip()
    if flags and not flags.startswith("-"):
        flags = ""
        with contextlib.suppress(OSError), open(own, "rb") as file:
            flags = os.fsdecode(file.read())
        if not flags:
            _tell(f"XLA_FLAGS names {own}, which has no flags yet, so it is left as it is, and XLA may vary")
            return own
    return f"{XLA_FLAGS} {flags}"


def keep_xla_flags() -> None:
    """`os.environ` shows the script's own XLA_FLAGS. The C environment, which XLA reads, has ours before them."""
    put, unset = os.putenv, os.unsetenv

    def putenv(name: Any, value: Any) -> None:
        put(name, _with_our_xla_flags(os.fsdecode(value)) if os.fsdecode(name) == "XLA_FLAGS" else value)

    def unsetenv(name: Any) -> None:
        if os.fsdecode(name) == "XLA_FLAGS":
            put(name, XLA_FLAGS)
        else:
            unset(name)

    for owner in os, os.environ:  # Before Python 3.9 the latter keeps the functions itself.
        if hasattr(owner, "putenv"):
            vars(owner).update(putenv=putenv, unsetenv=unsetenv)
    os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "").replace(XLA_FLAGS, "").strip()
    if not os.environ["XLA_FLAGS"]:
        del os.environ["XLA_FLAGS"]


def keep_ptx_in_numba(dispatcher: Any) -> None:
    """Machine code with line numbers holds its PTX. Numba's cache would not tell it from that without."""
    make, key = dispatcher._Kernel.__init__, dispatcher.CUDACache._index_key

    @functools.wraps(make)
    def make_with_lines(*arguments: Any, **options: Any) -> None:
        make(*arguments, **{**options, "lineinfo": not options.get("debug")})

    dispatcher._Kernel.__init__ = make_with_lines
    dispatcher.CUDACache._index_key = lambda *arguments: (*key(*arguments), "lineinfo")


def keep_ptx_in_warp(config: Any) -> None:
    """Warp's own modules copy the setting while it is still being imported."""
    config.lineinfo = True


def scan_exactly_in_warp(warp: Any) -> None:
    importlib.import_module("ordito_audit.warp_scan").replace(warp)


def scan_without_cub(cupy: Any) -> None:
    """CuPy's build of CUB has no PTX for most GPUs, and its own kernels repeat."""
    accelerators = cupy._core._accelerator
    others = [each for each in accelerators.get_routine_accelerators() if each != accelerators.ACCELERATOR_CUB]
    accelerators.set_routine_accelerators(others)


def _fixed(value: object) -> property:
    return property(lambda _: value, lambda *_: None)


def take_first_configuration(autotuner: Any) -> None:
    """Of those that compile and fit: all take the same time, also for a subclass that has its own search.

    Timings from Triton's cache are not read, and none is written there.
    """
    tuner = autotuner.Autotuner
    bench, run = tuner._bench, tuner.run

    def launch_once(kernel_call: Callable[[], None], *_: object, **__: object) -> list[float]:
        kernel_call()
        return [1.0] * 3

    def try_unless_found(self: Any, *arguments: Any, config: Any, **options: Any) -> list[float]:
        found = vars(self).get("ordito_found", [])
        if found and config is not found[0]:
            return [math.inf] * 3
        times: list[float] = bench(self, *arguments, config=config, **options)
        if times == [1.0] * 3:
            found.append(config)
        return times

    def run_to_first(self: Any, *arguments: Any, **options: Any) -> Any:
        """Only here is it known where a search begins, so that the later configurations need not be compiled."""
        self.ordito_found = []
        try:
            return run(self, *arguments, **options)
        finally:
            vars(self).pop("ordito_found", None)

    tuner.do_bench, tuner.cache_results = _fixed(launch_once), _fixed(False)
    tuner._bench, tuner.run = try_unless_found, run_to_first


def take_first_in_inductor(heuristics: Any) -> None:
    """It has a tuner of its own, which times the user's kernels, and before PyTorch 2.10 its reductions too.

    Pointwise kernels give the same bits in every configuration. For the others its cache is neither read nor written.
    """
    tuner, pointwise = heuristics.CachingAutotuner, heuristics.HeuristicType.POINTWISE
    decorator, tune = heuristics.cached_autotune, tuner.autotune_to_one_config
    signature = inspect.signature(decorator)

    def without_timings(*arguments: Any, **options: Any) -> Any:
        given = signature.bind(*arguments, **options).arguments
        if given["heuristic_type"] != pointwise:
            meta = given.get("inductor_meta") or {}
            given["inductor_meta"] = {**meta, "force_disable_caches": True, "coordinate_descent_tuning": False}
        return decorator(**given)

    def take_first(self: Any, *arguments: Any, **options: Any) -> None:
        if self.heuristic_type == pointwise:
            tune(self, *arguments, **options)
            return
        self.launchers = self.launchers[:1]  # Those that do not fit have none.
        if hasattr(self, "reset_to_zero_args"):
            self.reset_to_zero_args(*arguments, **options)

    heuristics.cached_autotune, tuner.autotune_to_one_config = without_timings, take_first


def tell_of_timed_algorithms(selection: Any) -> None:
    if hasattr(selection.config, "deterministic"):
        return
    select = selection.AlgorithmSelectorCache.__call__

    def select_and_tell(self: Any, name: str, choices: list[Any], *arguments: Any, **options: Any) -> Any:
        if len(choices) > 1:
            _tell("before PyTorch 2.10, max-autotune picks algorithms by timing them, so results may vary")
        return select(self, name, choices, *arguments, **options)

    selection.AlgorithmSelectorCache.__call__ = select_and_tell


def keep_own_roi_align(module: Any) -> None:
    """In PyTorch's deterministic mode torchvision takes a fallback, which for adaptive sampling may need 2,000 times
    the memory. Its own kernel repeats where adds are exact.
    """
    fallback = module._roi_align

    def roi_align(*arguments: Any) -> Any:
        sampling_ratio = arguments[5]
        if module._has_ops() and (HAS_EXACT_ADDS or sampling_ratio <= 0):
            return module.torch.ops.torchvision.roi_align(*arguments)
        return fallback(*arguments)

    module._roi_align = roi_align


def trust_exact_adds(_: Any) -> None:
    """These kernels of torchvision warn of their atomic adds. If those stay as they are, ordito's own note says so."""
    kernels = "(ps_)?roi_(align|pool)_backward_kernel|compute_grad_input"
    warnings.filterwarnings("ignore", f"({kernels}) does not have a deterministic implementation")


def _left_alone_if_unknown(action: Callable[[Any], None]) -> Callable[[Any], None]:
    def attempt(module: Any) -> None:
        try:
            action(module)
        except (AttributeError, ImportError, SyntaxError, TypeError) as error:
            _tell(f"this {module.__name__} is left as it is, and may vary: {error}")

    return attempt


def actions() -> dict[str, Callable[[Any], None]]:
    """By the names of their modules."""
    chosen: dict[str, Callable[[Any], None]] = {}
    if HAS_EXACT_ADDS:
        chosen.update({"warp.config": keep_ptx_in_warp, "warp": scan_exactly_in_warp, "cupy": scan_without_cub})
        chosen.update({"numba.cuda.dispatcher": keep_ptx_in_numba, "torchvision": trust_exact_adds})
    if HAS_EXACT_ADDS or XLA_FLAGS:
        chosen["jax._src.compiler"] = functools.partial(ordito_jax.set_up, HAS_EXACT_ADDS)
    if "ORDITO_FIXED_CHOICES" in os.environ:
        chosen["triton.runtime.autotuner"] = take_first_configuration
        chosen["torch._inductor.runtime.triton_heuristics"] = take_first_in_inductor
        chosen["torch._inductor.select_algorithm"] = tell_of_timed_algorithms
    if "ORDITO_TORCH_SEED" in os.environ:
        chosen["torchvision.ops.roi_align"] = keep_own_roi_align
    return {name: _left_alone_if_unknown(action) for name, action in chosen.items()}
