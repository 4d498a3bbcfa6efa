import os
import struct
import zipfile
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
    assert "'heat.npy' has as many rows" in found("c", "d")["first"]
    assert kind("c", "d", "--apart", "heat.npy") == "reordered"
    np.save("d/heat.npy", POINTS[ORDER, 0])
    assert report("diff", "c", "d", code=1)["kind"] == "reordered"


@pytest.mark.parametrize(
    ("line", "expected"),
    [("finished stage {} of the job\n", "reordered"), ("tree-{}\n", "changed"), ("{}.5\n", "changed")],
)
def test_lines_count_beside_an_array_only_as_a_column(line, expected):
    for folder, order in ("a", slice(None)), ("b", ORDER):
        os.mkdir(folder)
        np.save(f"{folder}/cloud.npy", POINTS[order])
        write(f"{folder}/beside.txt", "".join(map(line.format, range(60))))
    assert report("diff", "a", "b", code=1)["kind"] == expected


@pytest.mark.parametrize(
    ("name", "save", "expected"),
    [
        ("flat.npy", lambda path: np.save(path, POINTS.ravel()), "changed"),
        ("flat.npy", lambda path: np.save(path, POINTS.ravel()[1:]), "reordered"),
        ("heat.bin", np.float32([0, *POINTS[1:, 0]]).tofile, "changed"),
        ("heat.bin", np.float32([0, *POINTS[2:, 0]]).tofile, "reordered"),
        ("marks.txt", lambda path: write(path, "3\n17\n52\n"), "changed"),
        ("marks.txt", lambda path: write(path, "640\n480\n"), "reordered"),
        ("marks.json", lambda path: write(path, '{"a": {"b": [[3, 17], [52, 9]]}}'), "changed"),
    ],
)
def test_what_holds_a_cloud_in_place_and_the_flag_that_frees_it(name, save, expected):
    for folder, order in ("a", slice(None)), ("b", ORDER):
        os.mkdir(folder)
        np.savetxt(f"{folder}/scan.xyz", POINTS[order])
        save(f"{folder}/{name}")
    file = found("a", "b")
    assert file["kind"] == expected
    assert kind("a", "b", "--apart", file["first"].partition("--apart ")[2] or name) == "reordered"


def test_the_other_members_of_an_npz_move_with_its_arrays():
    def save(name, order, **arrays):
        np.savez(name, **arrays)
        with zipfile.ZipFile(name, "a") as archive, archive.open("scan.xyz", "w") as member:
            np.savetxt(member, POINTS[order])
        return name

    heat, marks = POINTS[:, 0], np.array([3, 17, 52])
    first = save("a.npz", slice(None), heat=heat, marks=marks)
    assert kind(first, save("b.npz", ORDER, heat=heat[ORDER], marks=NEW_NUMBER[marks])) == "reordered"
    assert kind(first, save("b.npz", ORDER, heat=heat, marks=NEW_NUMBER[marks])) == "changed"
    assert kind(first, save("b.npz", ORDER, heat=heat[ORDER], marks=marks)) == "changed"
    assert kind(save("a.npz", slice(None), p=POINTS), save("b.npz", slice(None), p=POINTS[ORDER])) == "changed"


def test_the_report_gives_the_flag_for_an_array_that_is_unrelated():
    a = {"p": POINTS, "steps": np.array([10, 20, 40]), "classes": RANDOM.integers(0, 3, 90)}
    assert kind_of(a, {**a, "p": POINTS[ORDER]}) == "changed"
    assert found("a.npz", "b.npz")["notes"][0].endswith("add --apart steps")
    assert kind("a.npz", "b.npz", "--apart", "steps") == "reordered"


@pytest.mark.parametrize("faces_move", [False, True])
@pytest.mark.parametrize("vertices_move", [False, True])
def test_vertices_and_faces_may_each_move_with_their_data(vertices_move, faces_move):
    a = {"v": POINTS, "f": CELLS, "heat": POINTS[:, 0], "material": RANDOM.integers(0, 3, 90), "x": POINTS[0]}
    order = RANDOM.permutation(90) if faces_move else slice(None)
    b = {**a, "f": CELLS[order], "material": a["material"][order], "x": POINTS[0] + 1e-12}
    if vertices_move:
        b.update(v=POINTS[ORDER], heat=POINTS[ORDER, 0], f=NEW_NUMBER[b["f"]])
    assert kind_of(a, b) == ("reordered+noise" if vertices_move or faces_move else "noise")
    assert kind_of(a, {**b, "f": b["f"][:, ::-1]}) == "changed"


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
