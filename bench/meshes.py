"""The meshes that the benchmark makes, and their files."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def torus(side: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The vertices, and 2 * side^2 faces."""
    i, j = (each.ravel() for each in np.mgrid[:side, :side])
    u, v = 2 * np.pi * i / side, 2 * np.pi * j / side
    points = np.stack([(2 + np.cos(v)) * np.cos(u), (2 + np.cos(v)) * np.sin(u), np.sin(v)], 1)
    a, b, c, d = (((i + di) % side) * side + (j + dj) % side for di, dj in [(0, 0), (1, 0), (1, 1), (0, 1)])
    return points, np.concatenate([np.stack([a, b, c], 1), np.stack([a, c, d], 1)])


def write_ply(path: Path, points: NDArray[np.float64], triangles: NDArray[np.int64] | None = None) -> None:
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz")
    body = points.astype("<f4").tobytes()
    if triangles is not None:
        faces = np.zeros(len(triangles), dtype=[("count", "u1"), ("corners", "<i4", 3)])
        faces["count"], faces["corners"] = 3, triangles
        header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\n"
        body += faces.tobytes()
    path.write_bytes(f"{header}end_header\n".encode() + body)


def write_shuffled_torus(path: Path, side: int, seed: int, noise: float, scale: float = 1) -> None:
    """In random order, each coordinate moved by up to `noise`."""
    rng = np.random.default_rng(seed)
    points, triangles = torus(side)
    order = rng.permutation(len(points))
    shuffled = rng.permutation(np.argsort(order)[triangles])
    write_ply(path, scale * points[order] + rng.uniform(-noise, noise, points.shape), shuffled)


def read_obj(path: Path) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The vertices and faces of one that ordito-bench wrote."""
    lines = path.read_text().splitlines()
    vertices, faces = ([line.split()[1:] for line in lines if line.startswith(start)] for start in ("v ", "f "))
    return np.array(vertices, np.float64), np.array(faces, np.int64) - 1
