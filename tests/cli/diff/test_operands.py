import json
import os
import pickle
import shutil

import numpy as np
import pytest
from conftest import QUICK, ordito, refusal, report, write
from pairs import kind_both_ways

RANDOM = np.random.default_rng(11)


POINTS, ORDER = RANDOM.random((60, 3)), RANDOM.permutation(60)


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


def test_linked_folders_are_entered_and_a_loop_is_not():
    for side in ("old", "new"):
        write(f"{side}/store/a.txt", side)
        os.mkdir(f"{side}/out")
        os.symlink("../store", f"{side}/out/all")
        os.symlink(".", f"{side}/out/loop")
    made = report("diff", "old/out", "new/out", code=1)
    assert [file["path"] for file in made["files"]] == ["all/a.txt"] and made["bare_links"] == ["loop"]
    shutil.copy("box.obj", "old/store")
    assert [entry["path"] for entry in report("volume", "old/out", *QUICK)["inputs"]] == ["old/out/all/box.obj"]


def test_two_empty_meshes_are_not_identical():
    assert "empty" in refusal("diff", write("a/m.ply", ""), write("b/m.ply", ""))
    ordito("diff", "a", "b", code=2)


def test_operands_in_brackets_are_names():
    for folder, text in [("old", "a"), ("new", "a"), ("[old]", "a"), ("[new]", "b")]:
        write(f"{folder}/file.txt", text)
    assert report("diff", "[old]", "[new]", code=1)["b"] == "[new]"


TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"


@pytest.mark.parametrize(
    ("name", "text", "same", "other"),
    [
        ("b.obj", TRIANGLE, "# remark\n" + TRIANGLE, TRIANGLE.replace("v 1", "v 2")),
        ("b.obj", TRIANGLE, "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n", "OFF\n3 1 0\n0 0 0\n2 0 0\n0 1 0\n3 0 1 2\n"),
        ("b.json", '{"a": 1.5}', '{ "a": 1.50 }', '{"a": 2.5}'),
        ("b.csv", "id,x\nk,1.5\n", '"id","x"\n"k",1.50\n', "id,x\nk,2.5\n"),
    ],
)
def test_a_pipe_is_read_as_the_other_file_unless_its_start_tells(name, text, same, other):
    for operands in ["/dev/stdin", write(name, text)], [name, "/dev/stdin"]:
        assert report("diff", *operands, input=same, code=1)["kind"] == "metadata"
        assert report("diff", *operands, input=other, code=1)["kind"] == "changed"
        assert ordito("diff", *operands, input="", code=None).returncode != 0


def test_a_pipe_falls_under_the_rules_for_the_other_files_name():
    table = "k,v\nmass,1\n"
    ignoring = ["diff", write("b.csv", table), "/dev/stdin", "--ignore-lines", "time"]
    assert report(*ignoring, input=table + "time,9\n", code=1)["kind"] == "changed"
    converted = ["diff", "b.csv", "/dev/stdin", "--convert", "*.csv=head -1 {in}", "--allow", "metadata"]
    ordito(*converted, input="k,v\nmass,2\n")
    ordito(*converted, input="k,w\nmass,1\n", code=1)
    np.savez("b.npz", x=POINTS)
    np.savez("a.npz", x=POINTS * (1 + 1e-12))
    os.rename("a.npz", "a")
    assert report("diff", "a", "b.npz", code=1)["kind"] == "noise"


@pytest.mark.parametrize(("copy", "if_same"), [("all", "identical"), ("all.old", "changed")])
def test_a_list_of_files_never_passes_without_those_files(copy, if_same):
    index = '<VTKFile type="Collection"><Collection><DataSet file="m.obj"/></Collection></VTKFile>'
    write("a/m.obj", TRIANGLE)
    for mesh, expected in [(TRIANGLE, if_same), (TRIANGLE.replace("v 1", "v 2"), "changed")]:
        write("b/m.obj", mesh)
        assert kind_both_ways(write("a/all.pvd", index), write(f"b/{copy}", index)) == expected


def test_a_file_that_cannot_be_read_is_not_headed_as_changed():
    for name in "a/m1.obj", "b/m1.obj", "a/m2.obj":
        write(name, TRIANGLE)
    write("b/m2.obj", TRIANGLE.replace("1 2 3", "1 2 9"))
    for operands in ["a", "b"], ["a/m2.obj", "b/m2.obj"]:
        text = ordito("diff", *operands, code=2).stdout
        assert "m2.obj: not compared" in text and "changed" not in text
