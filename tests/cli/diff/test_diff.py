import gzip
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, ordito, refusal, report, write

PAIRS = json.loads((DATA / "pairs/expected.json").read_text())
TEXTURED = (
    "v 0 0 0 1 0 0\nv 1 0 0 0 1 0\nv 0 1 0 0 0 1\nvt 0 0\nvt 1 0\nvn 0 0 1\n"
    "usemtl red\no part\nf 1/1/1 2/2/1 3/1/1\nl 1 2\n"
)


def kind(a, b, *flags):
    done = ordito("diff", a, b, "--json", *flags, code=None)
    made = json.loads(done.stdout)
    assert done.returncode == (0 if made["passed"] else 1)
    return made["kind"]


def kind_of_arrays(a, b, *flags):
    np.save("a.npy", a)
    np.save("b.npy", b)
    return kind("a.npy", "b.npy", *flags)


@pytest.mark.parametrize("name", PAIRS)
def test_known_pairs_have_their_kind_both_ways_and_only_identical_passes(name):
    a, b = (DATA / "pairs" / PAIRS[name][side] for side in "ab")
    assert kind(a, b) == kind(b, a) == PAIRS[name]["kind"]
    ordito("diff", a, b, code=int(PAIRS[name]["kind"] != "identical"))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("o part", "o part 0x7f3a", "metadata"),
        ("vt 1 0", "vt 1.0 0.0 0.0", "metadata"),
        ("f 1/1/1 2/2/1 3/1/1", "f 2/2/1 3/1/1 1/1/1", "reordered"),
        ("vn 0 0 1", "vn 1e-9 0 1", "noise"),
        ("v 1 0 0 0", "v 1.00000000001 0 0 0", "noise"),
        ("v 0 0 0", "v -0 0 0", "noise"),
        ("v 0 0 0", "v nan 0 0", "changed"),
        ("0 0 0 1 0 0", "0 0 0 0.5 0 0", "changed"),
        ("vt 1 0", "vt 1 0.5", "changed"),
        ("vn 0 0 1", "vn 0 1 0", "changed"),
        ("2/2/1 3/1/1", "2/1/1 3/2/1", "changed"),
        ("usemtl red", "usemtl blue", "changed"),
        ("l 1 2", "l 1 3", "changed"),
    ],
)
def test_all_that_an_obj_holds_is_compared(old, new, expected):
    assert kind(write("a.obj", TEXTURED), write("b.obj", TEXTURED.replace(old, new))) == expected


def test_comments_are_metadata_in_data_files_and_content_elsewhere():
    for extension, expected in [("csv", "metadata"), ("md", "changed")]:
        assert (
            kind(write(f"a.{extension}", "# job 17\n1,2.5\n"), write(f"b.{extension}", "# job 18\n# more\n1,2.5\n"))
            == expected
        )


def test_formats_compare_with_each_other():
    ordito("sample", "box.obj", "--samples", 50, "--save", "points.npy")
    write("points.obj", "".join(f"v {x:.9g} {y:.9g} {z:.9g}\n" for x, y, z in np.load("points.npy")))
    assert kind("points.obj", "points.npy") == "metadata"
    assert kind("box.obj", write("box.obj.gz", gzip.compress(Path("box.obj").read_bytes()))) == "metadata"
    assert kind(DATA / "inputs/off_counts_on_header.off", DATA / "inputs/stl_nameless_crlf.stl") == "metadata"


def test_a_gltf_differs_by_its_side_file_and_by_its_materials():
    for folder in "ab":
        os.mkdir(folder)
        for name in ("gltf_interleaved.gltf", "gltf_interleaved.bin"):
            shutil.copy(DATA / "inputs" / name, folder)
    a, b, side = "a/gltf_interleaved.gltf", "b/gltf_interleaved.gltf", Path("b/gltf_interleaved.bin")
    assert kind(a, b) == "identical"
    document = json.loads(Path(a).read_text())
    document["meshes"][0]["primitives"][0]["material"] = 0
    for name, red in [("c", 1), ("d", 0)]:
        write(f"a/{name}.gltf", json.dumps(document | {"materials": [{"emissiveFactor": [red, 0, 0]}]}))
    assert kind("a/c.gltf", "a/d.gltf") == "changed"
    side.write_bytes(np.float32(0.5).tobytes() + side.read_bytes()[4:])
    assert kind(a, b) == "changed"


def test_arrays_are_compared_at_their_own_precision():
    x = np.linspace(1, 2, 12).reshape(4, 3)
    assert kind_of_arrays(x, np.nextafter(x, 3)) == "noise"
    assert report("diff", "a.npy", "b.npy", code=1)["files"][0]["max_ulps"] == 1
    assert kind_of_arrays(x, np.asfortranarray(x.astype(">f8"))) == "metadata"
    assert kind_of_arrays(x, x[::-1]) == "reordered"
    assert kind_of_arrays(x.ravel(), x.ravel()[::-1]) == "changed"
    assert kind_of_arrays(x, x.reshape(3, 4)) == "changed"
    assert kind_of_arrays([2**62], [2**62 + 1], "--abs", 5) == "changed"
    assert kind_of_arrays([np.nan, np.inf, 0.0], [-np.nan, np.inf, -0.0], "--abs", 0) == "noise"
    assert kind_of_arrays(["one"], ["two"]) == "changed"


def test_the_tolerance_that_is_suggested_passes_and_a_smaller_one_does_not():
    assert kind_of_arrays(np.float32([1, 100]), np.float32([1.001, 100.0123])) == "changed"
    file = report("diff", "a.npy", "b.npy", code=1)["files"][0]
    assert "element [0]" in file["first"] and file["max_absolute"] == float(np.float32(100.0123)) - 100
    assert file["passing_tolerance"].pop("named") == {"a.npy": 0.0123}
    for flag, least in file["passing_tolerance"].items():
        ordito("diff", "a.npy", "b.npy", "--allow", "noise", f"--{flag}", least)
        assert kind("a.npy", "b.npy", f"--{flag}", least - 1 if flag == "ulps" else least * 0.99) == "changed"
    assert kind("a.npy", "b.npy", "--abs", 0.002, "--rel", 0.0002) == "noise"


def test_reordered_with_noise_needs_both_words():
    pair = [DATA / f"pairs/order_and_digits.{side}.obj" for side in "ab"]
    ordito("diff", *pair, "--allow", "noise", code=1)
    ordito("diff", *pair, "--allow", "reordered", code=1)
    ordito("diff", *pair, "--allow", "noise,reordered")


def test_folders_are_compared_file_by_file():
    for side, mesh in [("a", "box.obj"), ("b", "box-shuffled.obj")]:
        write(f"{side}/deep/mesh.obj", Path(mesh).read_text())
        write(f"{side}/same.bin", b"\0\1\2")
    made = report("diff", "a", "b", "--allow", "reordered")
    assert (made["kind"], made["compared"], [file["path"] for file in made["files"]]) == (
        "reordered",
        2,
        ["deep/mesh.obj"],
    )
    write("b/same.bin", b"\0\1\3")
    write("b/extra.txt", "")
    assert [file["first"] for file in report("diff", "a", "b", code=1)["files"][1:]] == [
        "only the second has this file",
        "byte 2",
    ]
    write("b/deep/mesh.obj", "v 1 2")
    assert "line 1" in report("diff", "a", "b", code=2)["files"][0]["error"]


def test_what_was_not_compared_never_passes():
    os.mkdir("a")
    os.mkdir("b")
    assert "nothing was compared" in refusal("diff", "a", "b")
    assert "none.obj: cannot open" in refusal("diff", "box.obj", "none.obj")
    assert "folder" in refusal("diff", "box.obj", "a")


def test_of_two_damaged_files_the_first_is_named_though_the_second_fails_sooner():
    write("a.obj", "v 0 0 0\n" * 100_000 + "f 1 2 x\n"), write("b.obj", "f 1 2 x\n")
    for _ in range(5):
        assert "a.obj: line 100001" in refusal("diff", "a.obj", "b.obj")
