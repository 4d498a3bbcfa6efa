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


def by_definition(corners, faces):
    faces = [[corners[i] for i in face] for face in faces]
    exact = [np.array([[Fraction(x) for x in p] for p in face]) for face in faces]
    sound = [f for f, (a, b, c) in zip(faces, exact, strict=True) if any(np.cross(b - a, c - a))]
    sides = Counter((face[k - 1], face[k]) for face in sound for k in range(3))
    edges = {frozenset(side): (sides[side], sides[side[::-1]]) for side in sides}.values()
    parts = []
    for face in map(set, sound):
        parts = [p for p in parts if not p & face] + [face.union(*(p for p in parts if p & face))]
    boundary = sum(a + b == 1 for a, b in edges)
    return {
        "boundary_edges": boundary,
        "non_manifold_edges": sum(a + b > 2 for a, b in edges),
        "flipped_edges": sum(a + b == 2 and a != b for a, b in edges),
        "degenerate_faces": len(faces) - len(sound),
        "duplicate_faces": len(faces) - len({tuple(sorted(face)) for face in faces}),
        "unused_vertices": len(set(corners) - {p for face in faces for p in face}),
        "parts": len(parts),
        "inside_out": boundary == 0 and sum(a @ np.cross(b, c) for a, b, c in exact) < 0,
    }


def test_the_counts_follow_their_definitions_on_seeded_soups():
    chance, expected = random.Random(29), []
    for i in range(150):
        corners = [tuple(chance.choice([0, 1, 2]) for _ in "xyz") for _ in range(chance.randint(4, 20))]
        faces = [[chance.randrange(len(corners)) for _ in range(3)] for _ in range(chance.randint(1, 30))]
        obj(f"set/{i:03}.obj", corners, faces)
        expected.append(by_definition(corners, faces))
    for entry, wanted in zip(audited("set"), expected, strict=True):
        assert entry["defects"] == wanted or wanted["boundary_edges"] == 0, entry["path"]
        assert {**entry["defects"], "inside_out": 0} == {**wanted, "inside_out": 0}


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
