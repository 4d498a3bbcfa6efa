"""The mesh operations. Vertices are float32 or float64 and faces int32 or int64, each in rows of three.

On a GPU the check of the mesh waits for the stream. `check=False` is only for a mesh that is known to be valid.
"""

from ctypes import addressof, c_int64, c_uint64
from functools import partial
from typing import Any, cast

from . import native
from .arrays import INTEGERS, Operand, autograd, is_tracked
from .sums import Array, count_of


def _triples(name: str, array: Any, dtypes: tuple[str, ...], beside: Operand | None = None) -> Operand:
    operand = Operand(name, array, dtypes, beside)
    if operand.shape[1:] != (3,):
        raise ValueError(f"{name} must have the shape (n, 3), not {operand.shape}")
    return operand.contiguous()


def _flags_of(faces: Operand) -> int:
    return native.INT64_FACES if faces.dtype == "int64" else 0


class Topology:
    """Stands for `faces` while the vertices move. They are copied and checked once, and the sums get faster."""

    def __init__(self, faces: Any, vertex_count: int) -> None:
        given = _triples("faces", faces, INTEGERS)
        self.vertex_count, self.face_count = count_of("vertex_count", vertex_count, 700_000_000), given.shape[0]
        self.words = given.result((6 * self.face_count + self.vertex_count,), "int32")
        self.plain = native.Topology()
        mesh = native.Mesh(None, given.address, self.vertex_count, self.face_count)
        given.call("ordito_make_topology", True, mesh, self.words.address, self.plain, flags=_flags_of(given))

    def __reduce__(self) -> tuple[Any, ...]:
        return Topology, (self.words.array[: 3 * self.face_count].reshape(-1, 3), self.vertex_count)


class _Mesh:
    def __init__(self, vertices: Any, faces: Any, check: bool) -> None:
        self.vertices = _triples("vertices", vertices, ("float32", "float64"))
        self.check = check
        if isinstance(faces, Topology):
            if faces.words.view.device != self.vertices.view.device:
                raise ValueError(f"the topology is on {faces.words.place()}, but vertices on {self.vertices.place()}")
            address, count, self.flags = addressof(faces.plain), faces.face_count, native.TOPOLOGY
        else:
            faces = _triples("faces", faces, INTEGERS, self.vertices)
            address, count, self.flags = faces.view.address, faces.shape[0], _flags_of(faces)
        self.faces = faces  # Which keeps their memory.
        view = self.vertices.view
        self.plain = native.Mesh(view.address, address, view.shape[0], count, native.TYPES[view.dtype])

    def call(self, name: str, *arguments: object) -> None:
        self.vertices.call(f"ordito_{name}", self.check, self.plain, *arguments, flags=self.flags)

    def compute(self, name: str, axes: int, *arguments: object) -> Any:
        """The result has the first axes of the vertices."""
        out = self.vertices.result(self.vertices.shape[:axes])
        self.call(name, *arguments, out.address)
        return out.array


def _seed(seed: int) -> c_uint64:
    return c_uint64(count_of("seed", seed, 2**64 - 1))


def _backward(name: str, vertices: Any, faces: Any, upstream: Any) -> Any:
    mesh = _Mesh(vertices, faces, False)
    rows = Operand("upstream", upstream, (mesh.vertices.dtype,), mesh.vertices).contiguous()
    return mesh.compute(f"{name}_backward", 2, rows.address)


def _measure(name: str, axes: int, vertices: Array, faces: Any, check: bool) -> Array:
    if not is_tracked(vertices):
        return cast(Array, _Mesh(vertices, faces, check).compute(name, axes))
    forward, backward = partial(_measure, name, axes, check=check), partial(_backward, name)
    return cast(Array, autograd().Measure.apply(forward, backward, vertices, faces))


def volume(vertices: Array, faces: Any, *, check: bool = True) -> Array:
    """The signed volume, exact and rounded once."""
    return _measure("volume", 0, vertices, faces, check)


def area(vertices: Array, faces: Any, *, check: bool = True) -> Array:
    """The exact sum of the faces' areas, rounded once."""
    return _measure("area", 0, vertices, faces, check)


def vertex_areas(vertices: Array, faces: Any, *, check: bool = True) -> Array:
    """A third of the area of the faces around each vertex."""
    return _measure("vertex_areas", 1, vertices, faces, check)


def normals(vertices: Array, faces: Any, *, check: bool = True) -> Array:
    """Area-weighted unit normals of the vertices, and zeros where the faces cancel."""
    return _measure("normals", 2, vertices, faces, check)


def sample(vertices: Array, faces: Any, samples: int, seed: int = 1234, *, check: bool = True) -> tuple[Array, Array]:
    """Area-weighted points of the surface, and the face of each."""
    if is_tracked(vertices):
        return cast(
            tuple[Array, Array], autograd().Sample.apply(sample, gradient, vertices, faces, samples, seed, check)
        )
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
