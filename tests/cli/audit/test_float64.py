"""--dtype float64, against exact rational arithmetic."""

import struct
from fractions import Fraction

import numpy as np
import pytest
from conftest import ordito, report, write

LOW, HIGH = (500000.1, 4649776.3, 120.2), (500001.4, 4649778.5, 120.9)
CORNERS = [[(LOW, HIGH)[i >> k & 1][k] for k in range(3)] for i in range(8)]
QUADS = [(0, 2, 3, 1), (4, 5, 7, 6), (0, 1, 5, 4), (2, 6, 7, 3), (0, 4, 6, 2), (1, 3, 7, 5)]
VOLUME = float(np.prod([Fraction(b) - Fraction(a) for a, b in zip(LOW, HIGH, strict=True)]))


def lines(rows, lead=""):
    return "".join(lead + " ".join(map(str, row)) + "\n" for row in rows)


def ply_header(encoding):
    axes = "".join(f"property double {axis}\n" for axis in "xyz")
    faces = "element face 6\nproperty list uchar int vertex_indices"
    return f"ply\nformat {encoding} 1.0\nelement vertex 8\n{axes}{faces}\nend_header\n"


def facet(*corners):
    return f"facet normal 0 0 0\nouter loop\n{lines([CORNERS[i] for i in corners], 'vertex ')}endloop\nendfacet\n"


BOXES = {
    "box.obj": lines(CORNERS, "v ") + lines(np.array(QUADS) + 1, "f "),
    "box.off": "OFF\n8 6 0\n" + lines(CORNERS) + lines(QUADS, "4 "),
    "box.ply": ply_header("ascii") + lines(CORNERS) + lines(QUADS, "4 "),
    "binary.ply": ply_header("binary_little_endian").encode()
    + np.array(CORNERS).tobytes()
    + b"".join(struct.pack("<B4i", 4, *quad) for quad in QUADS),
    "box.stl": "solid\n" + "".join(facet(a, b, c) + facet(a, c, d) for a, b, c, d in QUADS) + "endsolid\n",
    "box.vtk": "# vtk DataFile Version 3.0\nbox\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS 8 double\n"
    + lines(CORNERS)
    + "CELLS 1 9\n8 0 1 3 2 4 5 7 6\nCELL_TYPES 1\n12\n",
}


@pytest.mark.parametrize("name", BOXES)
def test_a_box_at_survey_coordinates_has_its_exact_volume(name):
    found = report("volume", write(name, BOXES[name]), "--dtype", "float64", "--deterministic", "on")
    [entry] = found["inputs"]
    assert (entry["vertices"], entry["closed"], entry["warnings"]) == (8, True, [])
    assert {result["value"] for result in entry["results"]} == {VOLUME}


def test_samples_are_saved_as_doubles_on_the_box():
    ordito(
        "sample",
        write("box.obj", BOXES["box.obj"]),
        "--dtype",
        "float64",
        "--samples",
        500,
        "--save",
        "points.npy",
        "-o",
        "a.html",
    )
    points = np.load("points.npy")
    assert points.dtype == np.float64 and points.shape == (500, 3)
    assert ((points == LOW) | (points == HIGH)).any(axis=1).all()


def test_group_sums_keep_what_float32_would_lose():
    np.save("v.npy", [[1e300, 0.1], [1.0, 0.2], [-1e300, 0.3]])
    np.save("i.npy", [0, 0, 0])
    ordito("scatter", "--values", "v.npy", "--index", "i.npy", "--dtype", "float64", "--save", "sums.npy")
    assert np.load("sums.npy").tolist() == [[1.0, float(sum(map(Fraction, (0.1, 0.2, 0.3))))]]


def test_a_baseline_in_the_other_type_is_named():
    box = write("box.obj", BOXES["box.obj"])
    ordito("volume", box, "--dtype", "float64", "-o", "saved.json")
    ordito("volume", box, "--dtype", "float64", "--baseline", "saved.json")
    assert "dtype" in ordito("volume", box, "--dtype", "float32", "--baseline", "saved.json", code=1).stdout
