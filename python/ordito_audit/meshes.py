"""The mesh operations. Vertices are float32 or float64 and faces int32 or int64, each in rows of three.

On a GPU the check of the mesh waits for the stream. `check=False` is only for a mesh that is known to be valid.
"""

from ctypes import c_int64, c_uint64
from typing import Any, cast

from . import native
from .arrays import INTEGERS, Operand, autograd, is_tracked
from .sums import Array, count_of


def _triples(name: str, array: Any, dtypes: tuple[str, ...], beside: Operand | None = None) -> Operand:
    operand = Operand(name, array, dtypes, beside)
    if operand.shape[1:] != (3,):
        raise ValueError(f"{name} must have the shape (n, 3), not {operand.shape}")
    return operand.contiguous()


class _Mesh:
    def __init__(self, vertices: Any, faces: Any, check: bool) -> None:
        self.vertices = _triples("vertices", vertices, ("float32", "float64"))
        self.faces = _triples("faces", faces, INTEGERS, self.vertices)
        self.check = check

    def call(self, name: str, *arguments: object) -> None:
        vertices, faces = self.vertices.view, self.faces.view
        mesh = native.Mesh(
            vertices.address, faces.address, vertices.shape[0], faces.shape[0], native.TYPES[vertices.dtype]
        )
        flags = native.INT64_FACES if faces.dtype == "int64" else 0
        self.vertices.call(f"ordito_{name}", self.check, mesh, *arguments, flags=flags)

    def compute(self, name: str, axes: int, *arguments: object) -> Any:
        """The result has the first axes of the vertices."""
        out = self.vertices.result(self.vertices.shape[:axes])
        self.call(name, *arguments, out.address)
        return out.array


def _seed(seed: int) -> c_uint64:
    return c_uint64(count_of("seed", seed, 2**64 - 1))


def volume(vertices: Array, faces: Any, *, check: bool = True) -> Array:
    """The signed volume, exact and rounded once."""
    return cast(Array, _Mesh(vertices, faces, check).compute("volume", 0))


def area(vertices: Array, faces: Any, *, check: bool = True) -> Array:
    """The exact sum of the faces' areas, rounded once."""
    return cast(Array, _Mesh(vertices, faces, check).compute("area", 0))


def vertex_areas(vertices: Array, faces: Any, *, check: bool = True) -> Array:
    """A third of the area of the faces around each vertex."""
    return cast(Array, _Mesh(vertices, faces, check).compute("vertex_areas", 1))


def normals(vertices: Array, faces: Any, *, check: bool = True) -> Array:
    """Area-weighted unit normals of the vertices, and zeros where the faces cancel."""
    return cast(Array, _Mesh(vertices, faces, check).compute("normals", 2))


def sample(vertices: Array, faces: Any, samples: int, seed: int = 1234, *, check: bool = True) -> tuple[Array, Array]:
    """Area-weighted points of the surface, and the face of each."""
    if is_tracked(vertices):
        return cast(tuple[Array, Array], autograd().Sample.apply(sample, gradient, vertices, faces, samples, seed, check))
    mesh = _Mesh(vertices, faces, check)
    samples = count_of("samples", samples, 700_000_000)
    points, chosen = mesh.vertices.result((samples, 3)), mesh.vertices.result((samples,), "int32")
    mesh.call("sample", _seed(seed), c_int64(samples), points.address, chosen.address)
    return points.array, chosen.array


def gradient(vertices: Array, faces: Any, upstream: Any, seed: int = 1234, *, check: bool = True) -> Array:
    """The backward pass of `sample` with the same seed. `upstream` has a row for each point."""
    mesh = _Mesh(vertices, faces, check)
    rows = _triples("upstream", upstream, (mesh.vertices.dtype,), mesh.vertices)
    return cast(Array, mesh.compute("gradient", 2, _seed(seed), c_int64(rows.shape[0]), rows.address))
