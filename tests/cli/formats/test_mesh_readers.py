import gzip
import json
import resource
import struct
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, QUICK, ordito, refusal, report, write

CASES = json.loads((DATA / "inputs/expected.json").read_text())
TETRAHEDRON = np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 3]], "<f4")[[0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3]]


def measure(path):
    entry = report("audit", path, "--ops", "volume,area", "--deterministic", "on", *QUICK)["inputs"][0]
    return entry["faces"], *(result["value"] for result in entry["results"])


def little_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (2**28, 2**28))


def gltf(**changes):
    """The tetrahedron of volume 1."""
    write(
        "my data.bin",
        TETRAHEDRON.tobytes()
        + np.array([[5, 0, 0], [9, 0, 0]], "<f4").tobytes()
        + bytes([5, 7, 11, 0])
        + np.array([[0, 0, 6]] * 3, "<f4").tobytes(),
    )
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 12, "type": "VEC3"}],
        "bufferViews": [{"buffer": 0, "byteLength": 208}],
        "buffers": [{"uri": "my%20data.bin", "byteLength": 208}],
    }
    return write("a.gltf", json.dumps(document | changes))


@pytest.mark.parametrize("name", CASES)
def test_awkward_files_give_their_known_values_or_a_true_reason(name):
    case, path = CASES[name], DATA / "inputs" / name
    done = ordito("volume", path, *QUICK, code=None)
    if done.returncode != 0:
        assert done.returncode == 2 and name in done.stderr
        assert any(word in done.stderr.replace(str(path), "").lower() for word in case["error"])
        return
    faces, volume, area = measure(path)
    assert (faces, np.float32(volume)) == (case["faces"], np.float32(case["volume"]))
    assert area == pytest.approx(case["area"], rel=1e-6)


def test_gltf_reads_the_default_scene_with_its_transforms():
    nodes = [{"mesh": 0}, {"mesh": 0, "matrix": [0, 2, 0, 0, 1, 0, 0, 0, 0, 0, 3, 0, 7, 8, 9, 1]}]
    assert measure(gltf(scene=1, scenes=[{"nodes": [0]}, {"nodes": [1]}], nodes=nodes))[:2] == (4, 6)


def test_gltf_instances_and_sparse_accessors_count():
    base = {"bufferView": 0, "componentType": 5126, "count": 12, "type": "VEC3"}
    instanced = [{"mesh": 0, "extensions": {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 1}}}}]
    assert measure(gltf(nodes=instanced, accessors=[base, base | {"byteOffset": 144, "count": 2}]))[:2] == (8, 2)
    sparse = {
        "count": 3,
        "indices": {"bufferView": 0, "byteOffset": 168, "componentType": 5121},
        "values": {"bufferView": 0, "byteOffset": 172},
    }
    assert measure(gltf(accessors=[base | {"sparse": sparse}]))[:2] == (4, 2)


def test_a_deep_tree_of_nodes_is_read_and_a_cycle_is_refused():
    assert measure(gltf(nodes=[{"children": [i + 1]} for i in range(50_000)] + [{"mesh": 0}]))[:2] == (4, 1)
    assert "own ancestor" in refusal("volume", gltf(nodes=[{"mesh": 0, "children": [0]}]))


def test_ply_strips_are_faces():
    header = "ply\nformat ascii 1.0\nelement vertex 4\n" + "".join(f"property float {k}\n" for k in "xyz")
    header += "element tristrips 1\nproperty list int int vertex_indices\nend_header\n"
    body = "0 0 0\n1 0 0\n0 2 0\n0 0 3\n9 0 2 1 3 -1 2 0 3 1\n"
    assert measure(write("a.ply", header + body))[:2] == (4, 1)


def test_float64_coordinates_are_reported_as_rounded():
    header = "ply\nformat binary_little_endian 1.0\nelement vertex 3\n" + "".join(
        f"property double {k}\n" for k in "xyz"
    )
    header += "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    write("a.ply", header.encode() + struct.pack("<9dB3i", 1 + 2**-30, 0, 0, 0, 1, 0, 0, 0, 1, 3, 0, 1, 2))
    assert report("area", "a.ply", *QUICK)["inputs"][0]["rounded"] == {"values": 1, "largest": 2**-30}


def test_a_pipe_is_read_by_its_contents():
    assert (
        report("volume", "/dev/stdin", *QUICK, input=(DATA / "inputs/off_counts_on_header.off").read_text())["inputs"][
            0
        ]["faces"]
        == 12
    )


def test_tinyobjloader_shows_the_mesh_as_it_loads_it():
    def volume(path):
        return report("volume", path, "--obj-reader", "tinyobjloader", *QUICK)["inputs"][0]["results"][1]["value"]

    assert volume("box.obj") == 24
    assert volume(DATA / "inputs/either_1.obj") != 30


PLY = "ply\nformat {} 1.0\nelement vertex {}\nproperty float x\nproperty float y\nproperty float z\nend_header\n"
REFUSALS = {
    "page.stl": ("\n<!DOCTYPE html>\n<html>" + "x" * 200, "web page"),
    "wide.obj": ("v 0 0 0\n".encode("utf-16"), "UTF-16"),
    "wide.stl": (("solid a\n" * 30).encode("utf-16-le"), "UTF-16"),
    "blank.off": ("\ufeff \r\n", "empty"),
    "short.obj": ("v 0 0 0\nv 1 0\nv 0 1 0\nf 1 2 3\n", "line 2: a coordinate is missing"),
    "upper.obj": ("v 0 0 0\nV 1 0 0\n", "line 2: 'V' is not an OBJ statement"),
    "short.ply": (PLY.format("ascii", 2) + "10 20\n30 40 50 60\n", "line 8: a coordinate is missing"),
    "more.off": ("OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n3 2 1 0\n", "line 7: there is more data"),
    "cut.stl": (
        "solid a\nfacet normal 0 0 1\nouter loop\n" + "vertex 0 0 0\n" * 3 + "endloop\nendfacet\n",
        "before 'endsolid'",
    ),
    "claims.ply": (PLY.format("binary_little_endian", 600_000_000), "truncated"),
    "claims.off": ("OFF 600000000 600000000 0\n0 0 0\n", "truncated"),
    "claims.stl": (bytes(80) + struct.pack("<I", 600_000_000) + bytes(50), "truncated"),
    "deep.gltf": ("[" * 100_000, "200 levels"),
    "bomb.obj.gz": (gzip.compress(bytes(2**23)) * 500, "past the limit"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_bad_files_are_refused_with_the_place_and_cause_and_in_little_memory(name):
    contents, cause = REFUSALS[name]
    message = refusal("volume", write(name, contents), "--device", "cpu", "--threads", 1, preexec_fn=little_memory)
    assert message.startswith(f"ordito: {name}: ") and cause in message


def test_an_array_that_claims_more_than_it_holds_is_refused():
    np.save("v.npy", np.zeros(3, "f4"))
    write("v.npy", Path("v.npy").read_bytes().replace(b"(3,), }         ", b"(1900000000,), }"))
    assert "v.npy: the file is truncated" in refusal(
        "sum", "--values", "v.npy", "--device", "cpu", preexec_fn=little_memory
    )
