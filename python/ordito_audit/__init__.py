"""Exact sums and mesh operations for arrays, exact kernels for PyTorch, and checks that a function repeats."""

from .meshes import Topology, area, gradient, normals, sample, vertex_areas, volume
from .native import release_scratch
from .pytorch import exact_torch
from .sums import cumsum, scatter, sum
from .testing import Comparison, assert_repeats, compare

__all__ = [
    "Comparison",
    "Topology",
    "area",
    "assert_repeats",
    "compare",
    "cumsum",
    "exact_torch",
    "gradient",
    "normals",
    "release_scratch",
    "sample",
    "scatter",
    "sum",
    "vertex_areas",
    "volume",
]
