"""Chooses how XLA scatters in each compiled function.

Atomic adds are the fastest, and are made exact. XLA's sorting scatter repeats, but it combines the updates with each
other first, and so is wrong unless that is associative. Its loop is always right, and is what the preset's flags leave.
"""

from __future__ import annotations

import copy
import importlib
from collections.abc import Iterator
from typing import Any

SORTING, LOOP = "scatter_determinism_expander", "scatter_expander"


def _mlir() -> list[Any]:
    return [importlib.import_module(f"jaxlib.mlir.{name}") for name in ("ir", "dialects.stablehlo")]


def scatters_in(operation: Any) -> Iterator[Any]:
    """Those whose indices may repeat."""
    for region in operation.regions:
        for block in region.blocks:
            for inner in (each.operation for each in block.operations):
                is_unique = "unique_indices" in inner.attributes and inner.attributes["unique_indices"].value
                if inner.name in ("stablehlo.scatter", "stablehlo.select_and_scatter") and not is_unique:
                    yield inner
                yield from scatters_in(inner)


def combiner_of(scatter: Any) -> str:
    """The one operation that it applies to the old value and the update, `set`, or `other`."""
    block = scatter.regions[len(scatter.regions) - 1].blocks[0]
    *steps, end = (each.operation for each in block.operations)
    if not steps:
        return "set" if list(end.operands) == list(block.arguments)[1:] else "other"
    is_simple = list(steps[0].operands) == list(block.arguments) and list(end.operands) == list(steps[0].results)
    return str(steps[0].name.split(".")[1]) if is_simple else "other"


def add_negatives(scatters: list[Any]) -> None:
    """In place of subtracting, for which the sorting scatter is wrong, and integers get no atomic.

    For 32 and 64 bits XLA makes either form a loop of compare-and-swap, which becomes an exact add in the PTX.
    """
    ir, hlo = _mlir()
    for scatter in scatters:
        if scatter.name != "stablehlo.scatter" or combiner_of(scatter) != "subtract":
            continue
        block = scatter.regions[0].blocks[0]
        step, end = block.operations
        with scatter.context, scatter.location:
            with ir.InsertionPoint(scatter):
                scatter.operands[2] = hlo.negate(scatter.operands[2])
            with ir.InsertionPoint(end):
                end.operands[0] = hlo.add(*block.arguments)
        step.erase()


def hide_signs_of_halves(scatters: list[Any]) -> None:
    """XLA subtracts an update that it sees to be negated. For 16 bits its loop then swaps a whole word of 32, which
    the PTX does not show to be an add. Behind a barrier the update is only loaded, and gets an atomic add.
    """
    ir, hlo = _mlir()
    for scatter in scatters:
        is_half = str(scatter.results[0].type.element_type) in ("f16", "bf16")
        if is_half and combiner_of(scatter) == "add":
            place = 2 if scatter.name == "stablehlo.scatter" else 1
            with scatter.context, scatter.location, ir.InsertionPoint(scatter):
                scatter.operands[place] = hlo.OptimizationBarrierOp([scatter.operands[place]]).results[0]


def way_of(scatters: list[Any], atomic_types: list[str]) -> str:
    """`atomics`, `sorting`, `loop`, or `none` if no scatter varies. XLA's setting is for a whole function."""
    needs = set()
    for scatter in scatters:
        combiner, element = combiner_of(scatter), str(scatter.results[0].type.element_type)
        if combiner in ("maximum", "minimum") and not element.startswith("complex"):
            continue
        if combiner in ("add", "multiply", "or") and element.startswith(("i", "ui")):
            continue
        is_associative = combiner in ("add", "multiply", "and", "set")
        needs.add(
            "atomics" if combiner == "add" and element in atomic_types else "sorting" if is_associative else "loop"
        )
    return next((way for way in ("loop", "sorting", "atomics") if way in needs), "none")


def options_for(way: str, options: Any) -> Any:
    """Machine code with line numbers holds its PTX. Both settings are part of the key in JAX's cache."""
    options = copy.deepcopy(options)
    debug = options.executable_build_options.debug_options
    others = [each for each in debug.xla_disable_hlo_passes.split(",") if each not in ("", SORTING)]
    debug.xla_disable_hlo_passes = ",".join(others + {"atomics": [SORTING, LOOP], "sorting": []}.get(way, [SORTING]))
    if way == "atomics":
        options.env_option_overrides = [*options.env_option_overrides, ("xla_gpu_generate_line_info", True)]
    return options


def set_up(has_exact_adds: bool, compiler: Any) -> None:
    compile_or_get_cached = compiler.compile_or_get_cached

    def compile_to_repeat(backend: Any, module: Any, devices: Any, options: Any, *more: Any, **named: Any) -> Any:
        if "cuda" in backend.platform_version:
            architecture = float(getattr(devices.flat[0], "compute_capability", 0)) if has_exact_adds else 0
            scatters = list(scatters_in(module.operation))
            add_negatives(scatters)
            way = way_of(scatters, ["f16", "f32", "f64"] * (architecture >= 7) + ["bf16"] * (architecture >= 9))
            if way == "atomics":
                hide_signs_of_halves(scatters)
            options = options if way == "none" else options_for(way, options)
        return compile_or_get_cached(backend, module, devices, options, *more, **named)

    compiler.compile_or_get_cached = compile_to_repeat
