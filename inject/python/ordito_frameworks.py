"""The switches of the GPU frameworks, each set when its module has been imported."""

from __future__ import annotations

import functools
import importlib
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

import ordito_jax

HERE = os.path.dirname(os.path.abspath(__file__))
HAS_EXACT_ADDS = "ORDITO_ATOMICS" in os.environ


def keep_ptx_in_numba(dispatcher: Any) -> None:
    """Machine code with line numbers holds its PTX. Numba's cache would not tell it from that without."""
    make, key = dispatcher._Kernel.__init__, dispatcher.CUDACache._index_key

    @functools.wraps(make)
    def make_with_lines(*arguments: Any, **options: Any) -> None:
        make(*arguments, **{**options, "lineinfo": not options.get("debug")})

    dispatcher._Kernel.__init__ = make_with_lines
    dispatcher.CUDACache._index_key = lambda *arguments: (*key(*arguments), "lineinfo")


def set_up_warp(warp: Any) -> None:
    warp.config.lineinfo = True
    importlib.import_module("ordito_audit.warp_scan").replace(warp)


def scan_without_cub(cupy: Any) -> None:
    """CuPy's build of CUB has no PTX for most GPUs, and its own kernels repeat."""
    accelerators = cupy._core._accelerator
    others = [each for each in accelerators.get_routine_accelerators() if each != accelerators.ACCELERATOR_CUB]
    accelerators.set_routine_accelerators(others)


def take_first_configuration(autotuner: Any) -> None:
    """Of those that compile and fit. Timings from Triton's cache are not read, and none is written there."""
    tuner = autotuner.Autotuner
    bench, run = tuner._bench, tuner.run

    def launch_once(kernel_call: Callable[[], None], **_: object) -> list[float]:
        kernel_call()
        return [0.0] * 3

    def try_unless_found(self: Any, *arguments: Any, **options: Any) -> list[float]:
        if self.ordito_has_found:
            return [float("inf")] * 3
        times: list[float] = bench(self, *arguments, **options)
        self.ordito_has_found = times[0] == 0
        return times

    def run_untimed(self: Any, *arguments: Any, **options: Any) -> Any:
        self.do_bench, self.cache_results, self.ordito_has_found = launch_once, False, False
        return run(self, *arguments, **options)

    tuner._bench, tuner.run = try_unless_found, run_untimed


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
            print(f"ordito: this {module.__name__} is left as it is, and may vary: {error}", file=sys.stderr)

    return attempt


def actions() -> dict[str, Callable[[Any], None]]:
    """By the names of their modules."""
    chosen: dict[str, Callable[[Any], None]] = {}
    if HAS_EXACT_ADDS:
        chosen.update({"numba.cuda.dispatcher": keep_ptx_in_numba, "warp": set_up_warp, "cupy": scan_without_cub})
        chosen["torchvision"] = trust_exact_adds
    if HAS_EXACT_ADDS or ordito_jax.SORTING in os.environ.get("XLA_FLAGS", ""):
        chosen["jax._src.compiler"] = functools.partial(ordito_jax.set_up, HAS_EXACT_ADDS)
    if "ORDITO_FIXED_CHOICES" in os.environ:
        chosen["triton.runtime.autotuner"] = take_first_configuration
    if "ORDITO_TORCH_SEED" in os.environ:
        chosen["torchvision.ops.roi_align"] = keep_own_roi_align
    return {name: _left_alone_if_unknown(action) for name, action in chosen.items()}
