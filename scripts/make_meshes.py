#!/usr/bin/env python3
"""Writes the small meshes in meshes/, or a dataset of many different ones."""

import argparse
import math
from pathlib import Path

Mesh = tuple[list[tuple[float, float, float]], list[tuple[int, ...]]]


def box() -> Mesh:
    """2 x 3 x 4: volume 24, area 52."""
    vertices = [(2.0 * x, 3.0 * y, 4.0 * z) for z in (0, 1) for x, y in [(0, 0), (1, 0), (1, 1), (0, 1)]]
    return vertices, [(0, 3, 2, 1), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)]


def ring(around: int, across: int, ripples: int) -> Mesh:
    """A closed, rippled torus. Its faces differ in size and it is off the origin, so float32 sums over it round."""
    vertices = []
    for i in range(around):
        for j in range(across):
            u, v = math.tau * i / around, math.tau * j / across
            tube = 0.8 + 0.16 * math.sin(ripples * u + 2 * v)
            reach = 2 + tube * math.cos(v)
            vertices.append((3 + reach * math.cos(u), 1 + reach * math.sin(u), 2 + tube * math.sin(v)))
    steps = [(0, 0), (1, 0), (1, 1), (0, 1)]
    quads = [
        tuple((i + di) % around * across + (j + dj) % across for di, dj in steps)
        for i in range(around)
        for j in range(across)
    ]
    return vertices, quads


def write_obj(path: Path, mesh: Mesh) -> None:
    vertices, faces = mesh
    lines = ["# Made by scripts/make_meshes.py."]
    lines += [f"v {x:.5g} {y:.5g} {z:.5g}" for x, y, z in vertices]
    lines += ["f " + " ".join(str(corner + 1) for corner in face) for face in faces]
    path.write_text("\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dataset", type=int, metavar="N", help="write N different rings instead")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if arguments.dataset:
        for n in range(arguments.dataset):
            write_obj(arguments.folder / f"ring-{n:05}.obj", ring(12 + n % 37, 8 + n % 13, 1 + n % 7))
        return
    vertices, faces = box()
    write_obj(arguments.folder / "box.obj", (vertices, faces))
    write_obj(
        arguments.folder / "box-shuffled.obj",
        (vertices[::-1], [tuple(7 - corner for corner in face) for face in faces[::-1]]),
    )
    write_obj(arguments.folder / "ring.obj", ring(160, 64, 7))


if __name__ == "__main__":
    main()
