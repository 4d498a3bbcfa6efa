"""The same shape, meshed again."""

import itertools
import subprocess

import numpy as np
from conftest import BINARY, ordito, write
from mesh_files import CORNERS, FACES, gltf, lines, obj, ply
from pairs import kind_both_ways as kind
from vtk_files import save_vtk


def grid(n, place, wraps=False):
    """A square of n x n cells, or a torus, with `place` giving the position for two numbers from 0 to 1."""
    size = n if wraps else n + 1
    corners = [place(i / n, j / n) for i in range(size) for j in range(size)]
    faces = []
    for i, j in np.ndindex(n, n):
        a, b, c, d = ((i + x) % size * size + (j + y) % size for x, y in [(0, 0), (1, 0), (1, 1), (0, 1)])
        faces += [(a, b, c), (a, c, d)]
    return corners, faces


def torus(n, thickness=1.0):
    def place(u, v):
        reach = 3 + thickness * np.cos(2 * np.pi * v)
        return reach * np.cos(2 * np.pi * u), reach * np.sin(2 * np.pi * u), thickness * np.sin(2 * np.pi * v)

    return grid(n, place, wraps=True)


def sheet(n, height=0.0):
    return grid(n, lambda u, v: (u, v, height))


def turned(mesh):
    return mesh[0], [face[::-1] for face in mesh[1]]


def both(a, b):
    return a[0] + b[0], a[1] + [tuple(i + len(a[0]) for i in face) for face in b[1]]


def between(a, b, *flags):
    return kind(obj("a.obj", *a), obj("b.obj", *b), "--allow", "remeshed", *flags)


def test_it_is_looked_for_only_when_allowed_and_holds_only_within_the_tolerance():
    assert between(torus(40), torus(57), "--abs", 0.03) == "remeshed"
    assert between(torus(40), torus(57), "--abs", 0.005) == between(torus(40), torus(57)) == "changed"
    assert kind("a.obj", "b.obj", "--abs", 0.03) == "changed"
    assert between(sheet(7), sheet(30)) == "remeshed"
    assert between(sheet(7), sheet(30, 0.099), "--abs", 0.1) == "remeshed"
    assert between(sheet(7), sheet(30, 0.101), "--abs", 0.1) == "changed"


def test_the_distance_covers_what_lies_between_the_corners():
    # Two folds of one skew quad have the same corners and rim. Their diagonals pass each other at 0.2.
    corners = [(0, 0, 0), (1, 0, 0.2), (1, 1, 0), (0, 1, 0.2)]
    one, other = (corners, [(0, 1, 2), (0, 2, 3)]), (corners, [(0, 1, 3), (1, 2, 3)])
    gap = 0.2 / np.sqrt(1 + 2 * 0.2**2)
    assert between(one, other, "--abs", 1.01 * gap) == "remeshed"
    assert between(one, other, "--abs", 0.99 * gap) == "changed"


def test_no_tolerance_excuses_a_lost_face_a_crack_another_part_or_a_turn():
    corners, faces = torus(30)
    speck = [(4, 0, 0), (4.01, 0, 0), (4, 0.01, 0)], [(0, 1, 2)]
    a, b, c = faces[0]
    cracked = [*corners, corners[a], corners[b]], [(len(corners), len(corners) + 1, c), *faces[1:]]
    flipped = corners, [faces[0][::-1], *faces[1:]]
    for other in (corners, faces[1:]), cracked, both(torus(30), speck), turned(torus(30)), flipped:
        assert between(torus(41), other, "--abs", 1) == "changed"
    assert between(torus(41), (corners, faces + faces[:1]), "--abs", 1) == "changed"
    assert between(sheet(5), turned(sheet(6)), "--abs", 0.1) == "changed"
    hollow, swapped = both(torus(30), turned(torus(31, 0.5))), both(turned(torus(32)), torus(33, 0.5))
    assert between(hollow, swapped, "--abs", 0.1) == "changed"
    assert between(hollow, turned(swapped), "--abs", 0.1) == "remeshed"


def test_a_hole_must_stay_where_it_was():
    corners, faces = sheet(40)
    here, near, there = ((corners, faces[:i] + faces[i + 1 :]) for i in (500, 502, 2500))
    assert between(here, near, "--abs", 0.05) != "changed"
    assert between(here, there, "--abs", 0.05) == "changed"


def test_colours_need_geometry_only():
    for name, (corners, faces) in ("a.ply", sheet(3)), ("b.ply", sheet(4)):
        ply(name, [(*p, int(200 * p[0])) for p in corners], faces, "property uchar red\n")
    assert "needs --geometry-only" in ordito("diff", "a.ply", "b.ply", "--allow", "remeshed", code=1).stdout
    assert kind("a.ply", "b.ply", "--allow", "remeshed", "--geometry-only") == "remeshed"


def bar(name, cuts, materials, beam=1.0):
    """Hexahedra along x, and a line."""
    points = [(x, y, z) for x in cuts for y, z in [(0, 0), (1, 0), (1, 1), (0, 1)]] + [(0, 0, -beam)]
    cells = [(8, *range(4 * i, 4 * i + 8)) for i in range(len(materials))] + [(2, 0, len(points) - 1)]
    text = f"# vtk DataFile Version 3.0\nbar\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS {len(points)} double\n"
    text += lines(points) + f"CELLS {len(cells)} {sum(map(len, cells))}\n" + lines(cells)
    text += f"CELL_TYPES {len(cells)}\n{'12 ' * len(materials)}3\nCELL_DATA {len(cells)}\n"
    return write(name, text + "SCALARS material int\nLOOKUP_TABLE default\n" + lines([[*materials, 0]]))


def test_solids_count_by_the_boundary_of_each_material_and_lines_by_their_place():
    def against(*arguments, flags=()):
        return kind(bar("a.vtk", [0, 1, 2], [1, 2]), bar("b.vtk", *arguments), "--allow", "remeshed", *flags)

    assert against([0, 0.3, 1, 2], [1, 1, 2]) == "remeshed"
    assert against([0, 0.3, 1, 2], [1, 2, 2]) == against([0, 0.3, 1, 2], [1, 1, 3]) == "changed"
    assert against([0, 0.3, 1, 2], [1, 2, 2], flags=["--geometry-only"]) == "remeshed"
    assert against([0, 0.3, 1, 2], [1, 1, 2], 2.0, flags=["--geometry-only"]) == "changed"
    assert against([0, 2.5, 1, 2], [1, 1, 1], flags=["--geometry-only"]) == "changed"


def test_parts_are_paired_by_their_place_and_far_ones_do_not_widen_the_tolerance():
    def speck(x):
        return [(x + a / 100, b / 100, c / 100) for a, b, c in CORNERS], FACES

    assert between(both(torus(40), speck(3.97)), both(torus(41), speck(3.97)), "--abs", 0.1) == "remeshed"
    assert between(both(torus(40), speck(3.97)), both(torus(41), speck(-3.97)), "--abs", 0.1) == "changed"
    far = both(speck(1e5), speck(1e5 + 1))
    assert between(both(torus(8), far), both(torus(9, 1.5), far)) == "changed"


def test_a_wall_may_be_thinner_than_the_tolerance():
    def shell(n):
        return both(torus(n), turned(torus(n, 0.99)))

    assert between(shell(14), shell(40), "--abs", 0.2) == "remeshed"
    assert between(shell(14), turned(shell(40)), "--abs", 0.2) == "changed"


def test_a_corner_on_a_straight_side_and_the_seams_of_gltf_are_no_change():
    first, second = (0, 2, 1, 4), (0, 4, 1, 3)
    for i, j in np.ndindex(4, 4):
        faces = [first[i:] + first[:i], second[j:] + second[:j], *FACES[2:]]
        assert between(([*CORNERS, (0.5, 0, 0)], faces), (CORNERS, FACES), "--abs", 0.01) != "changed"
    corners, faces = torus(30)
    flat = gltf("a.gltf", [corners[i] for face in faces for i in face], np.arange(3 * len(faces)))
    assert kind(flat, gltf("b.gltf", *torus(41)), "--allow", "remeshed", "--abs", 0.1) == "remeshed"


def test_one_inner_cell_that_is_turned_is_a_change():
    def cube(name, split, turn=False):
        points = [*itertools.product((0, 1), repeat=3), (0.3, 0.3, 0.3)]
        inner = [(0, 3, 5, 6)] if not split else [(*three, 8) for three in itertools.combinations((0, 3, 5, 6), 3)]
        cells = [*inner, (1, 0, 3, 5), (2, 0, 3, 6), (4, 0, 5, 6), (7, 3, 5, 6)]
        signs = [np.linalg.det(np.diff(np.array(points)[list(cell)], axis=0)) > 0 for cell in cells]
        signs[0] ^= turn
        cells = [(10, *(c if s else (c[1], c[0], *c[2:]))) for c, s in zip(cells, signs, strict=True)]
        return save_vtk(name, cells, points, [0] * len(points))

    flags = "--allow", "remeshed", "--abs", 0.01
    assert kind(cube("a.vtk", False), cube("b.vtk", True), *flags) == "remeshed"
    assert kind("a.vtk", cube("b.vtk", True, turn=True), *flags) == "changed"


def test_folded_faces_and_moved_loose_points_are_no_other_mesh_of_one_shape():
    def sheet(name, middle, *loose):
        corners = [(0, 0, 0), (4, 0, 0), (4, 4, 0), (0, 4, 0), (1, 2, 0), middle, *loose]
        return obj(name, corners, [(0, 1, 5), (0, 5, 4), (1, 2, 5), (2, 3, 5), (3, 4, 5), (3, 0, 4)])

    def against(*loose):
        return [
            obj("a.obj", [(0, 0, 0), (4, 0, 0), (4, 4, 0), (0, 4, 0), *loose], [(0, 1, 2, 3)]),
            "--allow",
            "remeshed",
        ]

    passed = ordito("diff", sheet("b.obj", (3, 2, 0), (9, 9, 9), (1, 1, 0)), *against((9, 9, 9))).stdout
    assert "8 vertices, 6 faces, an area of 16" in passed
    assert "folded over" in ordito("diff", sheet("b.obj", (0.5, 2.2, 0)), *against(), code=1).stdout
    assert "has moved" in ordito("diff", sheet("b.obj", (3, 2, 0), (9, 9, 8)), *against((9, 9, 9)), code=1).stdout


def test_a_mesh_that_was_only_moved_turned_or_scaled_is_changed_by_just_that():
    def said(change):
        return ordito("diff", obj("a.obj"), obj("b.obj", [change(*p) for p in CORNERS]), code=1).stdout

    steps = "scaled by 1000 and then turned by 90 degrees about (0, 0, 1) and then moved by (5, 0, -2)"
    assert steps in said(lambda x, y, z: (5 - 1000 * y, 1000 * x, 1000 * z - 2))
    assert "first, turned by 180 degrees about (1, 0, 0)\n" in said(lambda x, y, z: (x, -y, -z))
    assert "those of the first" not in said(lambda x, y, z: (x, y, 2 * z))


def fan(rim, start):
    n = len(rim)
    return list(rim), [(start, (start + i) % n, (start + i + 1) % n) for i in range(1, n - 1)]


def tilted_rim(n):
    angles = 2 * np.pi * np.arange(n) / n
    return [tuple(np.cos(a) * np.array([0.6, 0.8, 0]) + np.sin(a) * np.array([0.48, -0.36, 0.8])) for a in angles]


def test_fans_from_other_corners_take_little_time():
    obj("a.obj", *fan(tilted_rim(20_000), 0))
    obj("b.obj", *fan(tilted_rim(20_001), 5000))
    with_limit = ["sh", "-c", 'ulimit -t 30; exec "$@"', "-", BINARY]  # Face by face it takes an hour.
    subprocess.run([*with_limit, "diff", "a.obj", "b.obj", "--allow", "remeshed", "--abs", "1e-4"], check=True)
