"""Pairs of files that are hard to match, each at two sizes, to show how the time of `diff` grows."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import meshes
import programs
from measurement import Measurement

Floats = NDArray[np.float64]
Writer = Callable[[Path, int, int], None]


def noisy(rows: Floats, seed: int, noise: float) -> Floats:
    rng = np.random.default_rng(seed)
    return np.asarray(rng.permutation(rows) + rng.uniform(-noise, noise, rows.shape))


def coincident_points(path: Path, size: int, seed: int) -> None:
    meshes.write_ply(path, noisy(np.eye(3)[np.arange(size) % 3], seed, 1e-6))


def unrelated_clouds(path: Path, size: int, seed: int) -> None:
    meshes.write_ply(path, np.random.default_rng(seed).random((size, 3)))


def wide_arrays(path: Path, size: int, seed: int) -> None:
    np.save(path, noisy(np.random.default_rng(0).random((size // 4, 64)), seed, 1e-6).astype("f4"))


def unrelated_tables(path: Path, size: int, seed: int) -> None:
    np.savetxt(path, np.random.default_rng(seed).random((size // 4, 32)), "%.6f", ",")


def coincident_vertices(path: Path, size: int, seed: int) -> None:
    meshes.write_shuffled_torus(path, round((size / 2) ** 0.5), seed, 0, scale=0)


def facets(path: Path, size: int, seed: int) -> None:
    points, faces = meshes.torus(round(size**0.5))
    records = np.zeros(len(faces), dtype=[("normal", "<f4", 3), ("corners", "<f4", 9), ("attribute", "<u2")])
    records["corners"] = noisy(points[faces].reshape(-1, 9), seed, 2e-7)
    path.write_bytes(bytes(80) + len(faces).to_bytes(4, "little") + records.tobytes())


SHAPES: list[tuple[str, Writer, str, str]] = [
    ("1M coincident points", coincident_points, ".ply", "reordered+noise"),
    ("1M unrelated points", unrelated_clouds, ".ply", "changed"),
    ("250k rows of 64", wide_arrays, ".npy", "reordered+noise"),
    ("250k unrelated rows of 32", unrelated_tables, ".csv", "changed"),
    ("1M faces at one point", coincident_vertices, ".ply", "reordered"),
    ("100 MB of STL", facets, ".stl", "reordered+noise"),
]


def measure(ordito: Path, folder: Path) -> Iterator[Measurement]:
    for name, write, extension, kind in SHAPES:
        paths = [folder / f"{side}{extension}" for side in "ab"]
        for method, size in [("ordito", 1_000_000), ("ordito, a tenth of the size", 100_000)]:
            for seed, path in enumerate(paths, 1):
                write(path, size, seed)
            done = programs.diff_of_kind(ordito, name, kind, *paths, exit_code=1)
            yield Measurement(f"diff, {name}", method, done.seconds)
