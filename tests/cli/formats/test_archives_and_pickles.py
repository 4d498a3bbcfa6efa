import io
import pickle
import tarfile
import zipfile
from collections import OrderedDict

import numpy as np
import pytest
from conftest import refusal, report, write
from pairs import found, kind

RANDOM = np.random.default_rng(11)


POINTS, ORDER = RANDOM.random((60, 3)), RANDOM.permutation(60)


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
