"""What an audit says of the mesh itself."""

import json
import random
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from conftest import QUICK, ordito, refusal, report
from mesh_files import CORNERS, FACES, obj
from vtk_files import save_vtk

ALL = ["--require", "closed,manifold,oriented,clean"]


def audited(*files, **options):
    return report("volume", *files, *QUICK, **options)["inputs"]


def joined(sets):
    parts = []
    for each in sets:
        parts = [p for p in parts if not p & each] + [each.union(*(p for p in parts if p & each))]
    return parts


def is_rim(a, b, tips):
    normals = [np.cross(np.subtract(b, a), np.subtract(tip, a)) for tip in tips]
    return len(tips) == 1 or all(not any(np.cross(n, normals[0])) and n @ normals[0] > 0 for n in normals)


def cross(first, second):
    """The first is clipped to the second, in rationals. Then a corner of what is left lies off what they share."""
    t = np.array(second)
    normal = np.cross(t[1] - t[0], t[2] - t[0])
    planes = [(normal, t[0]), (-normal, t[0]), *((np.cross(normal, t[k] - t[k - 1]), t[k]) for k in range(3))]
    left = [np.array(p, object) for p in first]
    for n, on in planes:
        heights, kept = [n.astype(object) @ (p - on.astype(object)) for p in left], []
        for k, (p, h) in enumerate(zip(left, heights, strict=True)):
            if h * heights[k - 1] < 0:
                kept.append(p + (left[k - 1] - p) * (Fraction(h) / (h - heights[k - 1])))
            kept += [p] * (h >= 0)
        left = kept
    shared = [np.array(p, object) for p in set(first) & set(second)]
    if len(shared) == 2:
        along = shared[1] - shared[0]
        return any(
            ((p - shared[0]) @ along) ** 2 != ((p - shared[0]) @ (p - shared[0])) * (along @ along) for p in left
        )
    return any(len(shared) != 1 or any(p != shared[0]) for p in left)


def by_definition(corners, faces):
    faces = [[corners[i] for i in face] for face in faces]
    exact = [np.array([[Fraction(x) for x in p] for p in face]) for face in faces]
    sound = [f for f, (a, b, c) in zip(faces, exact, strict=True) if any(np.cross(b - a, c - a))]
    sides = Counter((face[k - 1], face[k]) for face in faces if len(set(face)) == 3 for k in range(3))
    edges = {frozenset(side): (sides[side], sides[side[::-1]]) for side in sides}
    parts = joined(map(set, sound))
    with_edges = [set(face) for face in faces if len(set(face)) == 3]
    boundary = sum(is_rim(*edge, [(face - edge).pop() for face in with_edges if edge < face]) for edge in edges)
    edges = edges.values()
    crossing = [any(i != j and cross(a, b) for j, b in enumerate(sound)) for i, a in enumerate(sound)]
    return {
        "boundary_edges": boundary,
        "non_manifold_edges": sum(a + b > 2 for a, b in edges),
        "flipped_edges": sum(a + b == 2 and a != b for a, b in edges),
        "degenerate_faces": len(faces) - len(sound),
        "duplicate_faces": len(faces) - len({tuple(sorted(face)) for face in faces}),
        "unused_vertices": len(set(corners) - {p for face in faces for p in face}),
        "parts": len(parts),
        "intersecting_faces": sum(crossing),
        "pinched_vertices": sum(len(joined(f - {p} for f in with_edges if p in f)) > 1 for p in set(corners)),
        "inside_out": boundary == 0 and sum(a @ np.cross(b, c) for a, b, c in exact) < 0,
    }


def test_the_counts_follow_their_definitions_on_seeded_soups():
    chance, expected = random.Random(29), []
    for i in range(100):
        corners = [tuple(chance.choice([0, 1, 2]) for _ in "xyz") for _ in range(chance.randint(4, 20))]
        faces = [[chance.randrange(len(corners)) for _ in range(3)] for _ in range(chance.randint(1, 14))]
        obj(f"set/{i:03}.obj", corners, faces)
        expected.append(by_definition(corners, faces))
    for entry, wanted in zip(audited("set"), expected, strict=True):
        found = {key: entry["defects"][key] for key in wanted}
        assert found == wanted or wanted["boundary_edges"] == 0, entry["path"]
        assert {**found, "inside_out": 0} == {**wanted, "inside_out": 0}


def test_a_sliver_is_degenerate_only_with_exactly_no_area():
    for tip, count in [((3, 3, 3), 1), ((3, 3, 3 + 2**-50), 0), ((2**-600, 2**-600, 2**-600), 1), ((0, 2**-600, 0), 0)]:
        sliver = obj("a.obj", [(0, 0, 0), (1, 1, 1), tip], [(1, 0, 2)])
        assert audited(sliver, "--dtype", "float64")[0]["defects"]["degenerate_faces"] == count


@pytest.mark.parametrize(
    ("faces", "unmet"),
    [
        (FACES, []),
        (FACES[1:], ["closed"]),
        ([face[::-1] for face in FACES], ["oriented"]),
        ([FACES[0][::-1], *FACES[1:]], ["oriented"]),
        ([*FACES, (0, 1, 1)], ["clean"]),
        ([*FACES, FACES[0]], ["manifold", "clean"]),
    ],
)
def test_require_fails_each_defect_whatever_fail_on_says(faces, unmet):
    (entry,) = audited(obj("a.obj", CORNERS, faces), *ALL, "--fail-on", "never", code=int(bool(unmet)))
    assert [failure.split(":")[0] for failure in entry["failures"]] == [f"it is not {word}" for word in unmet]
    assert audited("a.obj")[0]["passed"]


def test_a_folder_sums_its_defects_up_and_a_resumed_audit_keeps_to_the_new_requirements():
    for i in range(5):
        obj(f"set/{i}.obj", CORNERS, FACES[i % 2 :])
    assert "Meshes with boundary edges: 2." in ordito("volume", "set", *QUICK, "--results-dir", "out").stdout
    ordito("volume", "set", *QUICK, "--results-dir", "out", "--resume", *ALL, code=1)
    assert json.loads(Path("out/report.json").read_text())["summary"]["failed"] == 2
    assert "not arrays" in refusal("scatter", "--random", 5, *ALL)


def test_float32_is_spoken_of_only_where_it_does_harm():
    assert "float32 code, the" not in ordito("audit", obj("near.obj"), *QUICK).stdout
    assert "never" not in ordito("audit", "near.obj", *QUICK).stdout
    far = np.float32(CORNERS) * np.float32(1.1) + np.float32([31.37, -48.91, 23.73])
    a, b, c = far[np.array(FACES)].transpose(1, 0, 2)
    error = (a * np.cross(b, c)).sum() / np.linalg.det((far[1:] - far[0]).astype("f8")) - 1
    (entry,) = audited(obj("far.obj", far.astype("f8")))
    assert abs(entry["float32"]["volume_digits"] + np.log10(abs(error))) < 2
    assert entry["float32"]["volume_digits"] < 5 < entry["float32"]["volume_digits_centred"]
    assert "centre it first" in ordito("volume", "far.obj", *QUICK).stdout

    specks = obj("specks.obj", [*CORNERS, (2**-13, 0, 0), (0, 2**-13, 0)], [(0, 1, 2), *[(0, 4, 5)] * 64])
    assert audited(specks)[0]["float32"] == {"starved_faces": 64, "starved_area": pytest.approx(2**-20, rel=1e-5)}


def test_a_corner_on_a_polygons_straight_side_is_no_defect():
    faces = [(0, 2, 1, 4), (0, 4, 1, 3), *FACES[2:]]
    assert audited(obj("a.obj", [*CORNERS, (0.5, 0, 0)], faces), *ALL)[0]["defects"]["parts"] == 1


def starts(face):
    return [face[k:] + face[:k] for k in range(len(face))]


def test_a_polygons_defects_do_not_depend_on_how_it_is_split():
    def counts(*faces):
        defects = audited(obj("a.obj", [(0, 0, 0), (2, 0, 0), (2, 2, 0), (0, 2, 0), (1, 1, 1)], faces))[0]["defects"]
        return defects["duplicate_faces"], defects["degenerate_faces"]

    for again in starts((0, 1, 2, 3)) + starts((3, 2, 1, 0)):
        assert counts((0, 1, 2, 3), again) == (2, 0)
    for neighbour in starts((0, 4, 2, 3)):
        assert counts((0, 1, 2, 4), neighbour) == (0, 0)
    for collapsed in starts((0, 1, 4, 4)):
        assert counts(collapsed) == (0, 0)


def test_the_inner_nodes_of_solids_are_not_unused():
    cells = [(10, *face[::-1], 4) for face in FACES]
    solid = save_vtk("a.vtk", cells, [*CORNERS, (0.2, 0.2, 0.2), (9, 9, 9)], [0] * 6)
    assert audited(solid)[0]["defects"]["unused_vertices"] == 1


def defects_of(corners, faces, *more):
    return report("audit", obj("a.obj", corners, faces), "--ops", "none", *more)["inputs"][0]["defects"]


def together(*parts):
    corners, faces = [], []
    for points, sides in parts:
        faces += [[i + len(corners) for i in side] for side in sides]
        corners += [tuple(map(float, p)) for p in points]
    return corners, faces


def tetrahedron(size=1, at=0, inward=False):
    return np.array(CORNERS) * size + at, [face[::-1] if inward else face for face in FACES]


def test_a_part_that_faces_inwards_is_a_cavity_only_within_a_solid():
    outer, hollow = tetrahedron(16), tetrahedron(8, 1, True)
    for parts, count in [
        ([outer, hollow], 0),
        ([outer, hollow, tetrahedron(1, 2)], 0),
        ([outer, hollow, tetrahedron(1, 2, True)], 1),
        ([outer, tetrahedron(1, -5, True), tetrahedron(1, (-9, 1, 1), True)], 2),
    ]:
        assert defects_of(*together(*parts))["inward_parts"] == count


def test_a_turned_cavity_and_a_mesh_without_area_are_no_solids():
    gate = ["--ops", "none", "--require", "solid"]
    ordito("audit", obj("a.obj", *together(tetrahedron(16), tetrahedron(8, 1, True), tetrahedron(1, 2))), *gate)
    ordito("audit", obj("a.obj", *together(tetrahedron(16), tetrahedron(8, 1))), *gate, code=1)
    ordito("audit", obj("a.obj", CORNERS, [(0, 1, 1)]), *gate, code=1)


def test_a_touch_is_told_from_the_least_gap():
    slope = [(0, 0, 0), (3, 0, 3), (0, 3, 3)], [(0, 1, 2)]
    for height, count in [(2, 2), (np.nextafter(2, 3), 0), (np.nextafter(2, 1), 2)]:
        pin = [(1, 1, height), (1, 1, 9), (1, 0, 9)], [(0, 1, 2)]
        assert defects_of(*together(slope, pin), "--dtype", "float64")["intersecting_faces"] == count


def test_the_tree_finds_the_one_crossing_among_fans_and_slivers():
    n = 3000
    rim = [(np.cos(2 * np.pi * i / n), np.sin(2 * np.pi * i / n)) for i in range(n)]
    points = [(x, y, z) for z in (0, 5) for x, y in rim] + [(0, 0, 0), (0, 0, 5)]
    faces = []
    for i in range(n):
        j = (i + 1) % n
        faces += [(2 * n, j, i), (2 * n + 1, n + i, n + j), (i, j, n + j), (i, n + j, n + i)]
    tilt = np.linalg.qr(np.random.default_rng(3).normal(size=(3, 3)))[0]

    def crossing(*more):
        corners, sides = together((points, faces), *more)
        return defects_of(np.array(corners) @ tilt, sides, "--dtype", "float64")["intersecting_faces"]

    assert crossing() == 0
    x, y = (np.array(rim[700]) + rim[701]) / 4
    # It shares the hub, and passes through one face of the fan.
    assert crossing(([(0, 0, 0), (x, y, -0.1), (x, y, 0.1)], [(0, 1, 2)])) == 2
    assert crossing(([(2 * x + x / 9, 2 * y + y / 9, 1), (x, y, 1), (x, y, 1.01)], [(0, 1, 2)])) == 2


def test_a_crack_is_told_from_a_hole_and_slivers_are_numbered():
    def with_gap(gap):
        return defects_of([*CORNERS, (1, 0, gap)], [[4 if i == 1 else i for i in FACES[0]], *FACES[1:]])

    assert (with_gap(1e-16)["boundary_edges"], with_gap(1e-16)["seam_edges"], with_gap(1e-3)["seam_edges"]) == (4, 4, 0)
    assert defects_of([*CORNERS, (0.5, -1e-4, 0)], [(1, 2, 3, 0), (0, 4, 1)])["first_slivers"] == [1]


def test_a_sheet_with_two_sides_is_not_closed_and_two_solids_on_one_vertex_are_no_solid():
    square = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
    assert defects_of(square, [(0, 1, 2), (0, 2, 3), (1, 0, 3), (1, 3, 2)])["boundary_edges"] == 4
    for at, code in [((1, 0, 0), 1), (0.1, 1), (3, 0)]:
        pair = obj("a.obj", *together(tetrahedron(), tetrahedron(at=at)))
        ordito("audit", pair, "--ops", "none", "--require", "solid", code=code)


def test_a_baseline_of_defects_fails_only_what_is_new_and_the_worst_comes_first():
    for i in range(30):
        obj(f"set/{i:02}.obj", CORNERS, FACES[i == 29 :])
    gate = ["audit", "set", "--ops", "none"]
    assert ordito(*gate, "-o", "saved.json").stdout.split(".obj")[0].endswith("set/29")
    gate += ["--baseline", "saved.json"]
    obj("set/new.obj", CORNERS, FACES)
    ordito(*gate)
    obj("set/29.obj", CORNERS, FACES[2:])
    obj("set/new.obj", CORNERS, FACES[1:])
    assert report(*gate, code=1)["worst"] == ["set/29.obj", "set/new.obj"]
    ordito(*gate, "--ignore", "29.obj", "--ignore", "new*")


def test_a_converter_makes_the_mesh_that_is_audited():
    obj("set/a.obj", CORNERS, FACES)
    Path(obj("set/b.obj", CORNERS, FACES[1:])).rename("set/b.own")
    gate = ["audit", "set", "--ops", "none", "--require", "closed", "--convert"]
    assert report(*gate, "*.own=cp {in} {out}/b.obj", code=1)["worst"] == ["set/b.own"]
    assert "one mesh" in ordito(*gate, "*.own=cp {in} {out}/b.txt", code=2).stderr


def test_a_new_mesh_does_not_pass_on_the_defects_of_another():
    ordito("audit", obj("legacy/part.obj", CORNERS, FACES[1:]), "--ops", "none", "-o", "saved.json")
    gate = ["--ops", "none", "--baseline", "saved.json"]
    for name in "new/part.obj", "other.obj":
        ordito("audit", obj(name, np.array(CORNERS) * 2, FACES[1:]), *gate, code=1)
    Path("legacy/part.obj").unlink()
    ordito("audit", "new/part.obj", *gate)


def test_a_bent_polygon_with_two_sides_is_not_closed():
    bent = [(0, 0, 0), (1, 0, 0), (1, 1, 0.3), (0, 1, 0)]
    for back in starts((3, 2, 1, 0)):
        (entry,) = report("audit", obj("a.obj", bent, [(0, 1, 2, 3), back]), "--ops", "none")["inputs"]
        assert (entry["defects"]["boundary_edges"], entry["closed"]) == (4, False)


def test_a_turned_prism_with_corners_on_its_straight_sides_is_a_solid():
    outline = [(0, 0), (1, 0), (2, 0), (3, 0), (3, 1), (2, 1), (1, 1), (1, 2), (1, 3), (0, 3), (0, 2), (0, 1)]
    n = len(outline)
    points = np.array([(x, y, z) for z in (0, 1) for x, y in outline])
    walls = [(i, (i + 1) % n, n + (i + 1) % n, n + i) for i in range(n)]
    draw = np.random.default_rng(5)
    for k in range(5 * n):
        tilt = np.linalg.qr(draw.normal(size=(3, 3)))[0]
        caps = [starts(tuple(range(n))[::-1])[k % n], starts(tuple(range(n, 2 * n)))[k % n]]
        obj(f"set/{k}.obj", (points @ (tilt * np.linalg.det(tilt)) + draw.normal(size=3)).round(6), caps + walls)
    ordito("audit", "set", "--ops", "none", "--require", "solid")


def test_a_gear_whose_caps_have_flat_and_thin_triangles_is_a_solid():
    n = 64000
    radii, angles = 1 + 0.02 * (np.arange(n) // 2 % 2), 2 * np.pi * np.arange(n) / n
    points = [(x, y, z) for z in (0, 1) for x, y in zip(radii * np.cos(angles), radii * np.sin(angles), strict=True)]
    walls = [(i, (i + 1) % n, n + (i + 1) % n, n + i) for i in range(n)]
    assert defects_of(points, [range(n)[::-1], range(n, 2 * n), *walls])["intersecting_faces"] == 0
