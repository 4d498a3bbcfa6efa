"""Real changes that could pass as order, noise or metadata, and spellings that are none."""

import io
import json
import os
import pickle
import shutil
import struct
import tarfile
import zipfile
import zlib
from collections import OrderedDict
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import QUICK, ordito, refusal, report, write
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


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, contents in members.items():
            archive.writestr(zipfile.ZipInfo(name), contents)
    return file.getvalue()


def test_every_byte_of_a_zip_counts():
    one, two = zipped(x="1.5"), zipped(x="2.5")
    assert kind(write("a.bin", one + one + one), write("b.bin", two + one + one)) == "changed"
    assert kind(write("a.zip", one + b"left" + one), write("b.zip", one + b"lost" + one)) == "changed"
    assert "checksum is wrong" in refusal("diff", write("a.zip", one), write("b.zip", one.replace(b"1.5", b"2.5")))


def test_an_archive_is_walked_as_its_folder_is():
    for name, drift in ("a.tar", 0), ("b.tar", 1):
        with tarfile.open(name, "w") as archive:
            files = {f"step{i}.csv": f"x,y\n1.5,{2.5 + drift * i * (i >= 9)}\n" for i in range(1, 13)}
            for member, text in {"bad.ply": f"ply {drift}", **files}.items():
                info = tarfile.TarInfo(member)
                info.size = len(text)
                archive.addfile(info, io.BytesIO(text.encode()))
    said = report("diff", "a.tar", "b.tar", code=2)
    assert said["series"][0]["first_differing"] == "step9.csv"
    assert "bad.ply" in said["files"][0]["error"] and said["files"][0]["differing_parts"] == 5
    assert "step9.csv" in found("a.tar", "b.tar", "--ignore", "bad.ply")["first"]


def test_classes_that_share_a_colour_are_told_apart():
    def mask(name, palette, pixels):
        header = struct.pack(">IIBBBBB", 2, 1, 8, 3, 0, 0, 0)
        chunks = [b"IHDR" + header, b"PLTE" + bytes(palette), b"IDAT" + zlib.compress(bytes([0, *pixels])), b"IEND"]
        framed = (struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
        return write(name, b"\x89PNG\r\n\x1a\n" + b"".join(framed))

    first = mask("a.png", [0, 0, 0, 9, 9, 9, 0, 0, 0], [0, 1])
    assert kind(first, mask("b.png", [0, 0, 0, 9, 9, 9, 0, 0, 0], [2, 1])) == "changed"
    assert kind(first, mask("b.png", [9, 9, 9, 0, 0, 0], [1, 0])) == "metadata"


def pickled(a, b):
    return kind(write("a.pkl", pickle.dumps(a)), write("b.pkl", pickle.dumps(b)))


def test_orders_in_a_pickle():
    layers, weights = [("linear", {"n": 1}), ("relu", {})], [("w", POINTS), ("b", ORDER)]
    assert pickled(OrderedDict(layers), OrderedDict(layers[::-1])) == "changed"
    assert pickled({"_modules": dict(layers)}, {"_modules": dict(layers[::-1])}) == "changed"
    assert pickled(OrderedDict(layers), dict(layers[::-1])) == "metadata"
    assert pickled(OrderedDict(weights), OrderedDict(weights[::-1])) == "metadata"
    assert pickled({(1, b"red"), (2, b"blue")}, {(2, b"red"), (1, b"blue")}) == "changed"


def test_pickled_records_are_their_fields():
    nodes = np.zeros(5, np.dtype([("child", "i1"), ("threshold", "f8"), ("name", "U3")], align=True))
    nodes["threshold"] = POINTS[:5, 0]
    other = nodes.copy()
    other["threshold"] += 1e-15
    assert pickled(nodes, other) == "noise"
    other["name"][2] = "x"
    assert pickled(nodes, other) == "changed"


@pytest.mark.parametrize("compress", [0, 3])
def test_joblib_files_are_their_arrays(compress):
    joblib = pytest.importorskip("joblib", reason="skipped: joblib is not installed")
    for name, shift in ("a", 0), ("b", 1e-15), ("c", 0.1):
        joblib.dump({"w": POINTS + shift, "names": np.array(["x", None]), "n": 3}, f"{name}.joblib", compress)
    assert (kind("a.joblib", "b.joblib"), kind("a.joblib", "c.joblib")) == ("noise", "changed")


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


def test_the_dates_in_a_history_are_metadata():
    for name, text in (
        ("a", "2026-01-02 03:04:05 cut 1"),
        ("b", "2026-02-03 04:05:06 cut 1"),
        ("c", "2026-01-02 03:04:05 cut 2"),
    ):
        with h5py.File(f"{name}.nc", "w") as file:
            file.attrs["history"] = text
    assert (kind("a.nc", "b.nc"), kind("a.nc", "c.nc")) == ("metadata", "changed")


def test_spellings_in_step():
    text = "ISO-10303-21;DATA;#1=A('\\S\\' 3','C:\\\\S\\\\',{});ENDSEC;END-ISO-10303-21;"
    assert kind(write("a.step", text.format("1E-07")), write("b.step", text.format("1.E-07"))) == "metadata"
    assert kind("a.step", write("b.step", text.format("2E-07"))) == "changed"


CORNERS = np.float32([[0, 0, 0], [3, 0, 0], [0, 4, 0], [0, 0, 7]])
FACES = [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]


def volume(path):
    return report("volume", path, *QUICK)["inputs"][0]["results"][-1]["value"]


@pytest.mark.parametrize("stray", [1, 2, 4, 12])
def test_stray_bytes_in_an_stl_are_harmless_after_its_triangles_and_refused_before(stray):
    header, body = (
        bytes(80) + struct.pack("<I", 4),
        b"".join(bytes(12) + CORNERS[f].tobytes() + bytes(2) for f in FACES),
    )
    assert volume(write("a.stl", header + body + b"7" * stray)) == 14
    assert "too many" in refusal("volume", write("b.stl", header + b"7" * stray + body))


@pytest.mark.parametrize("width", [1, 2, 5, 7, 100])
def test_the_lines_of_an_off_may_end_anywhere(width):
    numbers = [4, 4, 6, *CORNERS.ravel(), *(n for face in FACES for n in (3, *face))]
    lines = [" ".join(map(str, numbers[i : i + width])) for i in range(0, len(numbers), width)]
    assert volume(write("a.off", "\n".join(["OFF", *lines]))) == 14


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


def job(script, *flags, **options):
    return ordito(
        "run", "--runs", 2, "--baseline", "gate.json", *flags, "--", "sh", "-c", script + " > {out}/n.txt", **options
    )


def test_a_baseline_is_updated_only_by_runs_that_repeat():
    job("echo 1.5", "--update-baseline", "--keep", "files")
    job("echo 2.5", "--update-baseline")
    saved = Path("gate.json").read_text()
    job("echo {run}.5", "--update-baseline", code=1)
    assert Path("gate.json").read_text() == saved and "baseline" not in json.loads(saved)
    assert Path("files/run-1/out/n.txt").read_text() == "2.5\n"
    assert "far outside the spread" in job("echo 2.5000001", "--allow", "noise").stdout
    write("files/run-1/notes.txt", "mine")
    assert "is not replaced" in job("echo 3.5", "--update-baseline", code=2).stderr


def test_a_copy_of_a_baseline_leaves_the_files_of_its_original():
    command = ["--", "sh", "-c", "cat n > {out}/n.txt"]
    write("n", "1.5")
    ordito("run", "--runs", 2, "--baseline", "one/b.json", "--update-baseline", "--keep", "one/files", *command)
    shutil.copytree("one", "two")
    shutil.copy("one/b.json", "one/c.json")
    write("n", "2.5")
    ordito("run", "--runs", 2, "--baseline", "two/b.json", "--update-baseline", *command)
    assert "another baseline" in refusal("run", "--baseline", "one/c.json", "--update-baseline", *command)
    assert [Path(f"{name}/files/run-1/out/n.txt").read_text() for name in ("one", "two")] == ["1.5", "2.5"]


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("labels/x.npy", lambda path: np.save(path, POINTS)),
        ("y.npz", lambda path: np.savez(path, y=POINTS[:, 0])),
        ("y.pkl", lambda path: write(path, pickle.dumps([str(i) for i in range(60)]))),
        ("y.json", lambda path: write(path, json.dumps({f"w{i}": i for i in range(60)}))),
        ("y.txt", lambda path: write(path, "name\n" + "".join(f"w{i}\n" for i in range(60)))),
    ],
)
@pytest.mark.parametrize("mover", [np.save, np.savez, lambda path, x: np.savetxt(path + ".xyz", x)])
def test_no_file_moves_beside_one_that_stayed(name, save, mover):
    for folder, order in ("a", slice(None)), ("b", ORDER):
        os.makedirs(f"{folder}/labels")
        os.makedirs(f"{folder}/features")
        mover(f"{folder}/features/x", POINTS[order])
    assert report("diff", "a", "b", code=1)["kind"] == "reordered"
    save(f"a/{name}")
    shutil.copy(f"a/{name}", f"b/{name}")
    assert report("diff", "a", "b", code=1)["kind"] == "changed"


@pytest.mark.parametrize("form", ["t\n{0}\n{0}\n", "{0}\n", '{{"t": {0}}}'])
def test_an_hour_counts_in_text(form):
    name = "json" if ":" in form else "csv"
    assert (
        kind(write(f"a.{name}", form.format(1700000000.5)), write(f"b.{name}", form.format(1700003600.5))) == "changed"
    )
