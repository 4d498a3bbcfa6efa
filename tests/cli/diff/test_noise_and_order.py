import os
import struct
import zlib

import numpy as np
import pytest
from conftest import report, write
from pairs import found, kind

RANDOM = np.random.default_rng(11)


POINTS, ORDER = RANDOM.random((60, 3)), RANDOM.permutation(60)


NEW_NUMBER = np.argsort(ORDER)


def kind_of(a, b, *flags):
    np.savez("a.npz", **a)
    np.savez("b.npz", **b)
    return kind("a.npz", "b.npz", *flags)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (np.float32([101325, 101326]), np.float32([101325.01, 101326]), "noise"),
        (np.float32([101325, 101326]), np.float32([101325.1, 101326]), "changed"),
        (np.float64([5e5, 4e6, 100]), np.float64([5e5, 4e6, 110]), "changed"),
        (np.full((20, 2, 8, 8), [[[1e5]], [[0.02]]]), np.full((20, 2, 8, 8), [[[1e5]], [[0.0]]]), "changed"),
        (np.full(3, 1.7e9 + 0.1), np.full(3, 1.7e9 + 1.1), "changed"),
        (np.ones(3), 1 + np.float64([1e-13, 0, -1e-13]), "noise"),
        (np.float64([-9999, 1.5, 2.5, 1e30]), np.float64([-9999, 1.5, 2.51, 1e30]), "changed"),
        (POINTS.T * [[1e5], [1e-3], [1]], POINTS.T * [[1e5], [-1e-3], [1]], "changed"),
        (np.tile(np.r_[1e5, np.full(99, 1e-3)], (9, 1)), np.tile(np.r_[1e5, np.full(99, 2e-3)], (9, 1)), "changed"),
        (np.tile(np.r_[1e-17, np.ones(99)], (90, 1)), np.tile(np.r_[-1e-17, np.ones(99)], (90, 1)), "noise"),
    ],
)
def test_noise_is_judged_by_what_a_quantity_varies_over(a, b, expected):
    assert kind_of({"x": a}, {"x": b}) == expected


def test_positions_share_their_box_and_other_columns_do_not():
    flat, rough = POINTS * [1, 1, 0], POINTS * [1, 1, 1e-12]
    assert kind_of({"points": flat}, {"points": rough}) == "noise"
    assert kind_of({"rates": flat}, {"rates": rough}) == "changed"


@pytest.mark.parametrize(
    ("ours", "moved"),
    [
        (np.array([f"n{i}" for i in range(60)]), lambda x: x[ORDER]),
        (np.arange(60).astype("M8[s]"), lambda x: x[ORDER]),
        (np.array([f"n{i}" for i in range(60)], object), lambda x: x[ORDER]),
        (np.array([2, 5, 11]), lambda x: NEW_NUMBER[x]),
        (np.array([3, 6, 60]), lambda x: NEW_NUMBER[x - 1] + 1),
        (RANDOM.integers(0, 60, (60, 4)), lambda x: NEW_NUMBER[x][ORDER]),
    ],
)
def test_rows_move_only_with_their_partners(ours, moved):
    first = {"p": POINTS, "other": ours}
    assert kind_of(first, {"p": POINTS[ORDER], "other": ours}) == "changed"
    assert kind_of(first, {"p": POINTS[ORDER], "other": moved(ours)}) == "reordered"


CELLS = RANDOM.integers(0, 60, (90, 3))


@pytest.mark.parametrize(
    "other",
    [np.arange(61) * 100, np.array([[1, 2], [3, 4, 5]], object), np.array([0, 20, 45, 60]), np.arange(40)]
    + [np.c_[np.arange(90), CELLS], np.where(CELLS > 3, CELLS, -999), CELLS.astype("f8")],
)
def test_what_may_refer_to_rows_holds_them_in_place(other):
    assert kind_of({"p": POINTS, "other": other}, {"p": POINTS[ORDER], "other": other}) == "changed"


def test_steps_have_orders_of_their_own_and_a_mesh_has_not_beside_an_array():
    for folder, orders in ("a", [slice(None)] * 2), ("b", [ORDER, ORDER[::-1]]):
        os.mkdir(folder)
        for step, order in enumerate(orders):
            np.save(f"{folder}/x{step}.npy", POINTS[order])
            np.save(f"{folder}/heat{step}.npy", POINTS[order, 0])
    assert report("diff", "a", "b", code=1)["kind"] == "reordered"
    for folder, order in ("c", slice(None)), ("d", ORDER):
        os.mkdir(folder)
        np.savetxt(f"{folder}/scan.xyz", POINTS[order])
        np.save(f"{folder}/heat.npy", POINTS[:, 0])
    assert "has a row for each" in found("c", "d")["first"]


def test_classes_that_share_a_colour_are_told_apart():
    def mask(name, palette, pixels):
        header = struct.pack(">IIBBBBB", 2, 1, 8, 3, 0, 0, 0)
        chunks = [b"IHDR" + header, b"PLTE" + bytes(palette), b"IDAT" + zlib.compress(bytes([0, *pixels])), b"IEND"]
        framed = (struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
        return write(name, b"\x89PNG\r\n\x1a\n" + b"".join(framed))

    first = mask("a.png", [0, 0, 0, 9, 9, 9, 0, 0, 0], [0, 1])
    assert kind(first, mask("b.png", [0, 0, 0, 9, 9, 9, 0, 0, 0], [2, 1])) == "changed"
    assert kind(first, mask("b.png", [9, 9, 9, 0, 0, 0], [1, 0])) == "metadata"


def image(name, attributes):
    return write(
        name,
        f"""<VTKFile type="ImageData"><ImageData WholeExtent="0 1 0 0 0 0" {attributes}><Piece Extent="0 1 0 0 0 0">
        <PointData><DataArray type="Float32" Name="h" format="ascii">1 2</DataArray></PointData>
        </Piece></ImageData></VTKFile>""",
    )


def test_a_grid_is_judged_by_its_corners():
    first = image("a.vti", 'Origin="5e5 4.5e6 0"')
    assert (
        kind(first, image("b.vti", 'Origin="5e5 4.5e6 0" Spacing="1 1 1" Direction="1 0 0 0 1 0 0 0 1"')) == "metadata"
    )
    assert kind(first, image("b.vti", 'Origin="5e5 4500001 0"')) == "changed"


def test_a_tolerance_by_name_holds_for_that_name_alone():
    a = {"loss": POINTS[0], "w": POINTS[1]}
    assert kind_of(a, {**a, "loss": POINTS[0] * 1.01}, "--rel", "loss=0.1") == "noise"
    assert kind_of(a, {**a, "w": POINTS[1] * 1.01}, "--rel", "loss=0.1") == "changed"
    assert kind("a.npz", "b.npz", "--rel", "*.npz=0.1") == "noise"
    assert kind("a.npz", "b.npz", "--rel", "0.1", "--ulps", "w=2") == "changed"
    for name, text in (
        ("a.csv", "p,q\n1.5,2.5\n"),
        ("b.csv", "p,q\n1.6,2.5\n"),
        ("a.json", '{"s": {"p": 1.5}}'),
        ("b.json", '{"s": {"p": 1.6}}'),
    ):
        write(name, text)
    for extension in "csv", "json":
        kinds = [kind(f"a.{extension}", f"b.{extension}", "--abs", f"{name}=0.2") for name in "pq"]
        assert kinds == ["noise", "changed"]
