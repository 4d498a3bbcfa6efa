"""Exact sums and mesh operations for arrays, exact kernels for PyTorch, and checks that a function repeats."""

from .meshes import area, gradient, normals, sample, vertex_areas, volume
from .pytorch import exact_torch
from .sums import scatter, sum
from .testing import Comparison, assert_repeats, compare

__all__ = [
    "Comparison",
    "area",
    "assert_repeats",
    "compare",
    "exact_torch",
    "gradient",
    "normals",
    "sample",
    "scatter",
    "sum",
    "vertex_areas",
    "volume",
]
