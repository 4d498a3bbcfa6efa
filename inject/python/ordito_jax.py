"""Lets XLA scatter by atomic adds, which are made exact. Its own repeatable scatter sorts, and is far slower."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

EXPANDERS = "scatter_determinism_expander,scatter_expander"


def operations_in(operation: Any) -> Iterator[Any]:
    for region in operation.regions:
        for block in region.blocks:
            for inner in block.operations:
                yield inner.operation
                yield from operations_in(inner.operation)


def kind_of(scatter: Any, atomic_types: list[str]) -> str:
    """`adds` if it becomes atomic adds of floats, `repeats` if it needs nothing, and otherwise `varies`."""
    attributes = scatter.attributes
    if "unique_indices" in attributes and attributes["unique_indices"].value:
        return "repeats"
    *steps, _ = (each.operation.name.split(".")[1] for each in scatter.regions[len(scatter.regions) - 1].blocks[0])
    element = str(scatter.results[0].type.element_type)
    if steps in (["maximum"], ["minimum"]) or (steps == ["add"] and element.startswith(("i", "ui"))):
        return "varies" if element.startswith("complex") else "repeats"
    return "adds" if steps == ["add"] and element in atomic_types else "varies"


def has_only_adds(module: Any, architecture: float) -> bool:
    """Whether it has scatters that vary, and all of those add floats. XLA's setting is for a whole computation."""
    atomic_types = ["f16", "f32", "f64", *["bf16"] * (architecture >= 9)]
    scatters = ("stablehlo.scatter", "stablehlo.select_and_scatter")
    kinds = {kind_of(each, atomic_types) for each in operations_in(module.operation) if each.name in scatters}
    return kinds - {"repeats"} == {"adds"}


def with_atomics(options: Any) -> Any:
    """Machine code with line numbers holds its PTX. Both settings are part of the key in JAX's cache."""
    options = copy.deepcopy(options)
    debug = options.executable_build_options.debug_options
    debug.xla_disable_hlo_passes = ",".join(filter(None, [debug.xla_disable_hlo_passes, EXPANDERS]))
    options.env_option_overrides = [*options.env_option_overrides, ("xla_gpu_generate_line_info", True)]
    return options


def set_up(compiler: Any) -> None:
    compile_or_get_cached = compiler.compile_or_get_cached

    def compile_for_atomics(backend: Any, module: Any, devices: Any, options: Any, *more: Any, **named: Any) -> Any:
        if "cuda" in backend.platform_version:
            architecture = float(getattr(devices.flat[0], "compute_capability", 0))
            if architecture >= 7 and has_only_adds(module, architecture):
                options = with_atomics(options)
        return compile_or_get_cached(backend, module, devices, options, *more, **named)

    compiler.compile_or_get_cached = compile_for_atomics
