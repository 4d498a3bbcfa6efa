"""What a mesh file holds beside its triangles is compared too, and what only looks different is not."""

import base64
import json
import random
import struct
from pathlib import Path

import numpy as np
import pytest
from conftest import QUICK, ordito, refusal, report, write
from mesh_files import CORNERS, FACES, gltf, lines, obj, ply
from pairs import kind_both_ways as kind

SWAPPED = [CORNERS[1], CORNERS[0], *CORNERS[2:]]
SWAPPED_FACES = [tuple({0: 1, 1: 0}.get(i, i) for i in face) for face in FACES]


def volume(path):
    entry = report("volume", path, *QUICK)["inputs"][0]
    return entry["results"][1]["value"] * 6


@pytest.mark.parametrize("axis", range(3))
def test_an_edge_with_a_coordinate_of_its_own_keeps_both_ends(axis):
    corners = [(0, 0, 0), *np.eye(3, dtype=int).tolist()]
    edge = f"element edge 1\nproperty int vertex1\nproperty int vertex2\nproperty float {'xyz'[axis]}\n"
    a, b = (ply(f"{end}.ply", corners, elements=edge, more=f"{end} {1 + (axis + 1) % 3} 7\n") for end in (0, 1 + axis))
    assert kind(a, b) == "changed"


def test_vertices_may_not_move_under_what_refers_to_them_by_number():
    edge = {"elements": "element edge 1\nproperty int vertex1\nproperty int vertex2\n"}
    a = ply("a.ply", **edge, more="0 2\n")
    assert kind(a, ply("b.ply", SWAPPED, SWAPPED_FACES, **edge, more="0 2\n")) == "changed"
    assert kind(a, ply("b.ply", SWAPPED, SWAPPED_FACES, **edge, more="1 2\n")) == "reordered"
    pin = {"elements": "element pin 1\nproperty int at\n", "more": "0\n"}
    assert kind(ply("a.ply", **pin), ply("b.ply", SWAPPED, SWAPPED_FACES, **pin)) == "changed"
    morph = {"primitive": {"targets": [{"POSITION": 2}]}, "arrays": [np.float32(np.eye(4, 3))]}
    assert kind(gltf("a.gltf", **morph), gltf("b.gltf", SWAPPED, SWAPPED_FACES, **morph)) == "changed"
    paint = "#MRGB ffff0000ff00ff00ff0000ffffffffff\n"
    assert kind(obj("a.obj", more=paint), obj("b.obj", SWAPPED, SWAPPED_FACES, paint)) == "changed"


def test_groups_may_be_renamed_and_reordered_but_keep_their_faces():
    a = obj("a.obj", faces=FACES[:2], more="g lid\nf 1 4 3\nf 2 3 4\n")
    assert kind(a, obj("b.obj", faces=FACES[2:], more="g top\nf 1 3 2\nf 1 2 4\n")) == "reordered"
    assert kind(a, obj("b.obj", faces=FACES[::2], more="g lid\nf 1 2 4\nf 2 3 4\n")) == "changed"


def test_lines_and_points_have_materials():
    for mark in ("l 1 2", "p 1"):
        assert kind(*(obj(f"{name}.obj", more=f"usemtl {name}\n{mark}\n") for name in ("cut", "etch"))) == "changed"
    materials = [{"emissiveFactor": [1, 0, 0]}, {}]
    for mode in (0, 1):
        pair = [gltf(f"{i}.gltf", primitive={"mode": mode, "material": 0}, materials=materials[::i]) for i in (1, -1)]
        assert kind(*pair) == "changed"


def test_gltf_nodes_without_a_mesh_far_places_and_no_scenes():
    def with_socket(name, x):
        return gltf(name, nodes=[{"mesh": 0, "children": [1]}, {"translation": [x, 0, 0]}])

    assert kind(with_socket("a.gltf", 1), with_socket("b.gltf", 2)) == "changed"
    far = [{"mesh": 0, "translation": [6e6, 6e6, 6e6]}]
    assert kind(gltf("a.gltf", nodes=far), gltf("b.gltf", [(0.1, 0, 0), *CORNERS[1:]], nodes=far)) == "changed"
    assert kind(obj("a.obj"), gltf("b.gltf", scenes=None, nodes=None)) == "metadata"


def test_formats_agree_on_colours_and_texture_coordinates():
    coloured = ply(
        "a.ply",
        [(*c, 255, 51, 0) for c in CORNERS],
        properties=lines([["red"], ["green"], ["blue"]], "property uchar "),
    )
    assert kind(coloured, obj("b.obj", [(*c, 1, 0.2, 0) for c in CORNERS])) == "metadata"
    assert kind(coloured, obj("b.obj", [(*c, 1, 0.3, 0) for c in CORNERS])) == "changed"
    rows = [(*c, 0.5, 0.25) for c in CORNERS]
    textured = ply("a.ply", rows, properties="property float s\nproperty float t\n")
    assert kind(textured, write("b.off", "STOFF\n4 4 0\n" + lines(rows) + lines(FACES, "3 "))) == "metadata"
    for v, expected in [(0.75, "metadata"), (0.25, "changed")]:
        assert kind(textured, gltf("b.gltf", attributes={"TEXCOORD_0": np.float32([(0.5, v)] * 4)})) == expected


def test_long_integers_element_types_and_float16_steps():
    pair = [ply(f"{i}.ply", [(*c, 2**60 + i) for c in CORNERS], properties="property int64 id\n") for i in (0, 1)]
    assert kind(*pair) == "changed"
    np.save("a.npy", np.float16([0, 6e-8, 1, 2048]))
    np.save("b.npy", np.nextafter(np.load("a.npy"), np.float16(-1)))
    assert report("diff", "a.npy", "b.npy", "--allow", "noise", "--ulps", 1)["files"][0]["max_ulps"] == 1
    np.save("b.npy", np.load("a.npy").astype("f4"))
    assert report("diff", "a.npy", "b.npy", code=1)["files"][0]["first"] == "the elements are float16 against float32"


def test_a_stray_value_does_not_set_the_scale():
    grown = [(5 * x, 5 * y, 5 * z) for x, y, z in CORNERS]
    assert kind(obj("a.obj", [*CORNERS, (1e9, 0, 0)]), obj("b.obj", [*grown, (1e9, 0, 0)])) == "changed"
    np.save("a.npy", [-9999, 0.01, 0.02])
    np.save("b.npy", [-9999, 0.05, 0.02])
    assert kind("a.npy", "b.npy") == "changed"


def test_geometry_only_is_suggested_where_it_helps():
    a, coloured = obj("a.obj"), obj("b.obj", [(*c, 1, 0, 0) for c in CORNERS])
    assert "with --geometry-only the difference is metadata" in ordito("diff", a, coloured, code=1).stdout
    assert kind(a, coloured, "--geometry-only") == "metadata"
    flipped = obj("c.obj", faces=[FACES[0][::-1], *FACES[1:]])
    assert "geometry-only" not in ordito("diff", coloured, flipped, code=1).stdout
    assert kind(coloured, flipped, "--geometry-only") == "changed"


def test_only_flat_faces_may_be_cut_anew():
    base = [(0, 0, 0), (2, 0, 0), (2, 2, 0), (0, 2, 0), (1, 1, 3)]
    sides = [(i, (i + 1) % 4, 4) for i in range(4)]
    one, other = [(0, 2, 1), (0, 3, 2)], [(0, 3, 1), (1, 3, 2)]
    fan = [((i + 1) % 4, i, 5) for i in range(4)]

    def against(corners, faces, first=base, more=""):
        return kind(obj("a.obj", first, sides + one), obj("b.obj", corners, faces, more), "--allow", "retriangulated")

    assert against(base, other + sides) == against(base, [(3, 2, 1, 0), *sides]) == "retriangulated"
    assert kind("a.obj", "b.obj") == "changed"
    assert against([*base, (1, 0.5, 1e-6)], sides + fan) == "retriangulated"
    assert against([*base, (1, 0.5, 1e-3)], sides + fan) == against([*base, (5, 1, 0)], sides + fan) == "changed"
    bent = [(0, 0, 0.01), *base[1:]]
    assert against(bent, sides + other, bent) == against(base, sides + other[:1]) == "changed"
    assert (
        against(base, sides + [face[::-1] for face in other]) == against([*base, (9, 9, 9)], sides + other) == "changed"
    )
    assert against(base, sides + other[:1], more="usemtl red\nf 2 4 3\n") == "changed"
    assert against(base, sides + other + [(0, 1, 2), (2, 1, 0)]) == "changed"


def test_points_may_be_added_on_a_straight_crease():
    def against(points, more=()):
        path = [0, *range(4, 4 + len(points)), 1]
        cut = [face for u, v in zip(path, path[1:], strict=False) for face in [(u, 2, v), (u, v, 3)]]
        second = obj("b.obj", [*CORNERS, *points], [*cut, *FACES[2:], *more])
        return kind(obj("a.obj"), second, "--allow", "retriangulated")

    assert against([(0.5, 0, 0)]) == against([(0.2, 0, 1e-6), (0.3, 0, 0), (0.9, 0, 0)]) == "retriangulated"
    assert against([(0.5, 0, 1e-3)]) == against([(1.5, 0, 0)]) == against([(0.6, 0, 0), (0.3, 0, 0)]) == "changed"
    square, halves = [(0, 0, 0), (2, 0, 0), (2, 2, 0), (0, 2, 0)], [(0, 1, 2), (0, 2, 3)]
    for y, expected in [(0, "retriangulated"), (0.1, "changed")]:
        second = obj("b.obj", [*square, (1, y, 0)], [(0, 4, 3), (4, 2, 3), (4, 1, 2)])
        assert kind(obj("a.obj", square, halves), second, "--allow", "retriangulated") == expected


def test_an_added_point_may_not_bring_its_own_colour():
    grey, fan = [(*corner, 9) for corner in CORNERS], [(0, 2, 4), (2, 1, 4), (1, 0, 4), *FACES[1:]]
    first = ply("a.ply", grey, properties="property uchar red\n")
    for red, expected in [(9, "retriangulated"), (200, "changed")]:
        second = ply("b.ply", [*grey, (0.25, 0.25, 0, red)], fan, "property uchar red\n")
        assert kind(first, second, "--allow", "retriangulated") == expected


def test_vertices_that_all_coincide_are_told_apart_by_their_faces():
    chance = np.random.default_rng(5)
    cells = [30 * i + j for i in range(29) for j in range(29)]
    faces = np.array([face for k in cells for face in [(k, k + 1, k + 31), (k, k + 31, k + 30)]])
    first, shuffled = obj("a.obj", np.zeros((900, 3)), faces), chance.permutation(chance.permutation(900)[faces])
    assert kind(first, obj("b.obj", np.zeros((900, 3)), shuffled)) == "reordered"
    shuffled[7] = shuffled[7][::-1]
    assert kind(first, obj("b.obj", np.zeros((900, 3)), shuffled)) == "changed"


def test_facets_are_paired_through_noise_turns_and_twins():
    chance = np.random.default_rng(6)
    facets = np.float32(chance.random((3000, 3, 3)))
    facets[:20] = facets[20:40]

    def stl(name, corners, colours):
        records = [struct.pack("<12fH", 0, 0, 0, *c.ravel(), k) for c, k in zip(corners, colours, strict=True)]
        return write(name, bytes(80) + struct.pack("<I", len(records)) + b"".join(records))

    order, first = chance.permutation(3000), stl("a.stl", facets, range(3000))
    moved = np.roll(facets[order], 1, axis=1) + chance.uniform(-1e-5, 1e-5, facets.shape)
    assert kind(first, stl("b.stl", moved, order)) == "reordered+noise"
    moved[5] = moved[5][::-1]
    assert kind(first, stl("b.stl", moved, order)) == "changed"


def test_a_skin_is_placed_by_its_joints_weights_and_inverse_bind_matrices():
    skin = {"JOINTS_0": np.uint8([(0, 1, 0, 0)] * 4), "WEIGHTS_0": np.float32([(0.25, 0.75, 0, 0)] * 4)}
    binds = np.float32([np.diag([2, 2, 2, 1]).ravel(), np.eye(4).ravel()])
    nodes = [{"mesh": 0, "skin": 0, "scale": [9, 9, 9]}, {"scale": [3, 3, 3], "children": [2]}, {"scale": [2, 2, 2]}]
    skins = [{"joints": [1, 2], "inverseBindMatrices": 4}]
    path = gltf("a.gltf", attributes=skin, arrays=[binds], nodes=nodes, skins=skins, scenes=[{"nodes": [0, 1]}])
    assert volume(path) == (0.25 * 3 * 2 + 0.75 * 3 * 2) ** 3


def test_gltf_views_that_only_an_extension_uses_and_files_from_windows():
    def with_view(name, array):
        document = json.loads(gltf(name, arrays=[np.float32(array)]).read_text())
        return write(name, json.dumps(document | {"accessors": document["accessors"][:2]}))

    assert kind(with_view("a.gltf", [[1]]), with_view("b.gltf", [[2]])) == "changed"
    document = json.loads(gltf("c.gltf").read_text())
    write("data/c.bin", np.float32(CORNERS).tobytes())
    document["buffers"][0]["uri"] = "data\\c.bin"
    document["meshes"][0]["primitives"].append({"attributes": {}})
    assert volume(write("c.gltf", json.dumps(document))) == pytest.approx(1)


def binary_stl(attribute=b""):
    records = [struct.pack("<12fH", 0, 0, 0, *np.ravel([CORNERS[i] for i in f]), len(attribute)) for f in FACES]
    return b"made today".ljust(80) + struct.pack("<I", 4) + b"".join(record + attribute for record in records)


def test_files_as_their_writers_save_them_are_read():
    facets = ["facet normal 0 0 0\nouter loop\n" + lines([CORNERS[i] for i in face], "vertex ") for face in FACES]
    text_stl = "solid\n" + "".join(facet + "end loop\nendfacet color 9\n" for facet in facets) + "endsolid\n"
    off = "OFF\n4 5 0\n" + lines(CORNERS) + "2 0 1\n" + lines(FACES, "3 ").replace(" ", "\n")
    for path in [write("a.stl", text_stl), write("b.stl", binary_stl(b"abcd")), write("c.off", off)]:
        assert volume(path) == pytest.approx(1)
    assert "COLLADA" in refusal("volume", write("d.dae", '<?xml version="1.0"?>\n<COLLADA version="1.4.1"/>'))
    assert kind("b.stl", obj("e.obj", [*CORNERS, (2, 2, 2)])) == "changed"


def test_a_mesh_that_float32_would_deform_is_audited_in_float64():
    far = obj("a.obj", np.multiply(CORNERS, [2.2, 3.3, 4.4]) + 4e6)
    chosen = report("volume", far, *QUICK)["inputs"][0]
    assert chosen["dtype"] == "float64" and "audited in float64" in chosen["warnings"][0]
    assert chosen["results"][-1]["value"] == pytest.approx(2.2 * 3.3 * 4.4 / 6, rel=1e-2)
    slab = obj("b.obj", np.multiply(CORNERS, [30000, 0.1, 0.1]) + [0, 4e6, 0])
    assert report("volume", slab, *QUICK)["inputs"][0]["dtype"] == "float64"
    assert "use --dtype float64" in ordito("volume", far, "--dtype", "float32", *QUICK).stderr
    assert "dtype" not in report("volume", obj("a.obj", np.add(CORNERS, 4e6)), *QUICK)["inputs"][0]
    assert ordito("volume", obj("a.obj", np.add(CORNERS, 100)), *QUICK).stderr == ""


def rich_files():
    """Each with the parts of it that docs/diff.md lists as metadata."""
    more = "vt 2 3\nvn 4 5 6\ns 1\nusemtl red\nf 1/1/1 2/1/1 3/1/1\nl 1 2\n#MRGB ff00ff00\n"
    elements = "element edge 1\nproperty int vertex1\nproperty int vertex2\nelement material 1\nproperty uchar red\n"
    off = "COFF\n4 4 0\n" + lines([(*c, 9, 8, 7, 6) for c in CORNERS]) + lines([(3, *face, 5) for face in FACES])
    facet = "facet normal 1 2 3\nouter loop\n" + lines(CORNERS[:3], "vertex ") + "endloop\nendfacet\n"
    np.save("a.npy", np.float32([[1, 2], [3, 4]]))
    return {
        "obj": (obj("a.obj", more=more).read_bytes(), []),
        "ply": (ply("a.ply", elements=elements, more="1 2\n7\n").read_bytes(), [b"ascii 1.0"]),
        "off": (off.encode(), [b"COFF\n4 4 0"]),
        "stl": (binary_stl(), [binary_stl()[:80]]),
        "text.stl": (f"solid lid\n{facet}endsolid lid\n".encode(), [b"solid lid", b"endsolid lid\n"]),
        "glb": (rich_glb(), [b'"asset":{"version":"2.0"}', b"128}]", b'48},{"buffer":0,"byteLength":48']),
        "npy": (Path("a.npy").read_bytes(), []),
        "csv": (b"part,mass,due\nlid,2.5,2026-01-02 03:04\nbox,17,\n", []),
        "tsv": (b"part\tmass\nlid\t2.5\n\t17\n", []),
        "yaml": (b"name: Cube.1\nparts:\n- {mass: 2.5, ok: true}\n- 17\n", []),
    }


def rich_glb():
    nodes = [{"mesh": 0, "translation": [1, 2, 3], "children": [1]}, {"camera": 0}]
    more = {"materials": [{"doubleSided": True}], "cameras": [{"type": "perspective"}], "nodes": nodes}
    path = gltf(
        "a.gltf", np.add(CORNERS, 1), FACES, {"TEXCOORD_0": np.float32(CORNERS)[:, :2]}, {"material": 0}, **more
    )
    document, data = json.loads(path.read_text()), b""
    for view, buffer in zip(document["bufferViews"], document["buffers"], strict=True):
        view |= {"buffer": 0} | ({"byteOffset": len(data)} if data else {})
        data += base64.b64decode(buffer["uri"].split(",")[1])
    text = json.dumps(document | {"buffers": [{"byteLength": len(data)}]}, separators=",:").encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(data), b"BIN") + data
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


@pytest.mark.parametrize("extension", ["obj", "ply", "off", "stl", "text.stl", "glb", "npy", "csv", "tsv", "yaml"])
def test_a_changed_byte_is_metadata_only_where_the_docs_say_so(extension):
    data, parts = rich_files()[extension]
    free = {at for part in parts for at in range(data.index(part), data.index(part) + len(part))}
    chance = random.Random(12)
    around = {}
    for at in sorted(set(range(len(data))) - free):
        other = data[:at] + bytes([chance.choice([c for c in b"123456789kqz" if c != data[at]])]) + data[at + 1 :]
        write(f"original/{at}.{extension}", data), write(f"other/{at}.{extension}", other)
        around[f"{at}.{extension}"] = other[max(at - 12, 0) : at + 4]
    files = report("diff", "original", "other", "--allow", "metadata", code=None)["files"]
    refused = {file["path"] for file in files if not file["passed"]}
    assert [text for name, text in around.items() if name not in refused] == []
