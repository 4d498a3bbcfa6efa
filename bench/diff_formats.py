"""`diff` on what pipelines write, beside cmp, h5diff and fieldcompare. All are whole processes on cached files."""

import importlib
import shutil
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import programs
from measurement import Measurement

PEER = "import sys; from fieldcompare._cli import main; sys.exit(main(sys.argv[1:]))"


def ours(ordito: Path, work: str, kind: str, a: Path, b: Path) -> programs.Finished:
    return programs.diff_of_kind(ordito, work, kind, a, b, "--allow", "metadata,reordered,noise")


def write_checkpoint(path: Path, year: int, factor: float) -> None:
    """4 GiB in 256 tensors. Each is written alone, as a child's peak memory counts from this process's."""
    weights = np.random.default_rng(0).standard_normal((2048, 2048), "f4")
    with zipfile.ZipFile(path, "w") as archive:
        for layer in range(256):
            with archive.open(zipfile.ZipInfo(f"layer{layer}.npy", (year, 1, 1, 0, 0, 0)), "w") as member:
                np.save(member, (weights + layer / 256) * np.float32(factor))


def checkpoints(ordito: Path, folder: Path, notes: list[str]) -> Iterator[Measurement]:
    a, b = folder / "a.npz", folder / "b.npz"
    write_checkpoint(a, 2000, 1)
    shutil.copy(a, b)
    peer = programs.median_run(3, "cmp", a, b).seconds
    for kind, year, factor in [("identical", 2000, 1), ("metadata", 2001, 1), ("noise", 2000, 1 + 2e-7)]:
        write_checkpoint(b, year, factor)
        work = f"diff, 4 GiB checkpoints, {kind}"
        done = ours(ordito, work, kind, a, b)
        notes.append(f"`{work}`: {done.cost()}.")
        yield Measurement(work, "ordito", done.seconds)
        yield Measurement(work, "cmp, on an equal pair", peer)
    a.unlink()
    b.unlink()


def datasets(ordito: Path, folder: Path) -> Iterator[Measurement]:
    h5py = importlib.import_module("h5py")
    a, b = folder / "a.h5", folder / "b.h5"
    field = np.random.default_rng(0).random((2000, 2000))
    for storage, options in {"plain": {}, "gzip": {"compression": "gzip", "chunks": (250, 250)}}.items():
        for kind, error in [("metadata", 0), ("noise", 1e-9)]:
            for path, values in [(a, field), (b, field + error)]:
                with h5py.File(path, "w", track_order=path == b) as file:
                    for step in range(16):
                        file.create_dataset(f"step{step}", data=values, **options)
            work = f"diff, 512 MB of {storage} HDF5, {kind}"
            yield Measurement(work, "ordito", ours(ordito, work, kind, a, b).seconds)
            limit = ["-d", "1e-5"] if error else []
            yield Measurement(work, "h5diff", programs.median_run(3, "h5diff", "-q", *limit, a, b).seconds)


def write_grid(path: Path, side: int, seed: int | None, error: float) -> None:
    """Hexahedra with a field on the points and one on the cells; shuffled if there is a seed."""
    meshio = importlib.import_module("meshio")
    points = np.mgrid[:side, :side, :side].reshape(3, -1).T / side
    lowest = np.arange(side**3).reshape(side, side, side)[:-1, :-1, :-1].reshape(-1, 1)
    square = np.array([0, side**2, side**2 + side, side])
    cells = lowest + np.concatenate([square, square + 1])
    if seed is not None:
        order = np.random.default_rng(seed).permutation(len(points))
        points, cells = points[order], np.random.default_rng(seed).permutation(np.argsort(order)[cells])
    on_points, on_cells = {"flow": np.sin(points) + error}, {"heat": [points[cells[:, 0], 0] + error]}
    meshio.write_points_cells(path, points, [("hexahedron", cells)], on_points, on_cells)


def grids(ordito: Path, folder: Path) -> Iterator[Measurement]:
    a, b = folder / "a.vtu", folder / "b.vtu"
    write_grid(a, 101, None, 0)
    for kind, seed in [("noise", None), ("reordered+noise", 1)]:
        write_grid(b, 101, seed, 1e-9)
        work = f"diff, VTU of 1M cells, {kind}"
        yield Measurement(work, "ordito", ours(ordito, work, kind, a, b).seconds)
        peer = programs.median_run(3, sys.executable, "-c", PEER, "file", a, b, "-atol", "1e-5")
        yield Measurement(work, "fieldcompare", peer.seconds)


def measure(ordito: Path, folder: Path, notes: list[str]) -> Iterator[Measurement]:
    yield from checkpoints(ordito, folder, notes)
    yield from datasets(ordito, folder)
    yield from grids(ordito, folder)
