"""STEP, 3MF, and glTF's compressions."""

import json
import random
import re
import subprocess
import zipfile
from pathlib import Path

import pytest
from conftest import needs, refusal, report, write
from pairs import WRITTEN, edited, found, kind

BOX = WRITTEN / "box.step"


def renumbered(text, seed):
    head, data, tail = re.split(r"(?<=DATA;\n)|(?=ENDSEC;\nEND)", text)
    entities = re.findall(r"#\d+ =.*?;\n", data, re.S)
    numbers = random.Random(seed).sample(range(1, 9999), len(entities) + 1)
    random.Random(seed).shuffle(entities)
    return head + re.sub(r"(?<!Context )#(\d+)", lambda name: f"#{numbers[int(name[1])]}", "".join(entities)) + tail


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", "reordered"),
        ("(1.,2.,3.)", "(1.,2.0000001,3.)", "reordered+noise"),
        ("(0.,0.,0.)", "(0.,1.E-15,0.)", "reordered+noise"),
        ("(1.,2.,3.)", "(1.,2.1,3.)", "changed"),
        (".T.", ".F.", "changed"),
        (".MILLI.", ".CENTI.", "changed"),
    ],
)
def test_step_is_a_graph_whatever_its_numbers(seed, old, new, expected):
    assert old in BOX.read_text()
    assert kind(BOX, write("b.stp", renumbered(BOX.read_text().replace(old, new, 1), seed))) == expected


def test_step_names_the_entity_that_changed():
    other = edited("box.step", b"(1.,2.,3.)", b"(1.,2.5,3.)")
    (number,) = re.findall(r"(#\d+) = CARTESIAN_POINT\('',\(1\.,2\.5,3\.\)", Path(other).read_text())
    assert found(BOX, other)["first"] == f"{number} CARTESIAN_POINT, real 1: 2 against 2.5"
    assert any(
        "(1.,2.5,3.)" in note for note in found(BOX, write("b.step", renumbered(Path(other).read_text(), 1)))["notes"]
    )


def test_a_set_has_no_order_and_a_list_has_one():
    def reversed_in(entity):
        pattern = re.compile(rf"({entity}\('',\()([^)]*)")
        text = pattern.sub(lambda it: it[1] + ",".join(it[2].split(",")[::-1]), BOX.read_text(), 1)
        return write("b.step", text)

    assert kind(BOX, reversed_in("CLOSED_SHELL")) == "reordered"
    assert kind(BOX, reversed_in("EDGE_LOOP")) == "changed"


def save_3mf(
    name, unit="millimeter", size=10, transform="1 0 0 0 1 0 0 0 1 0 0 0", others=None, extension="", resources=""
):
    corners = [(0, 0, 0), (size, 0, 0), (0, size, 0), (0, 0, 3 * size)]
    vertices = "".join('<vertex x="{}" y="{}" z="{}"/>'.format(*corner) for corner in corners)
    triangles = "".join('<triangle v1="{}" v2="{}" v3="{}"/>'.format(*face) for face in ["021", "013", "032", "123"])
    space = "http://schemas.microsoft.com/3dmanufacturing"
    with zipfile.ZipFile(name, "w") as package:
        relation = f'<Relationship Target="/3D/a.model" Id="r" Type="{space}/2013/01/3dmodel"/>'
        package.writestr("_rels/.rels", f"<Relationships>{relation}</Relationships>")
        package.writestr(
            "3D/a.model",
            f'<model unit="{unit}" xmlns="{space}/core/2015/02"><resources>{resources}<object id="1"><mesh>'
            f"<vertices>{vertices}</vertices><triangles>{triangles}</triangles>{extension}</mesh></object>"
            f'<object id="2"><components><component objectid="1" transform="{transform}"/></components></object>'
            '</resources><build><item objectid="2"/></build></model>',
        )
        for member, contents in (others or {}).items():
            package.writestr(member, contents)
    return name


def test_3mf_is_a_mesh_in_its_units_and_place():
    a = save_3mf("a.3mf")
    assert report("volume", a, "--runs", 2)["inputs"][0]["results"][0]["exact"] == 500
    assert kind(a, save_3mf("b.3mf", "centimeter", 1)) == "metadata"
    assert kind(a, save_3mf("b.3mf", size=5, transform="2 0 0 0 2 0 0 0 2 0 0 0")) == "metadata"
    assert kind(a, save_3mf("b.3mf", "inch")) == "changed"
    assert kind(a, save_3mf("b.3mf", transform="1 0 0 0 1 0 0 0 1 0 0 4")) == "changed"


def test_the_other_files_of_a_3mf_are_compared():
    a, b = (save_3mf(f"{fill}.3mf", others={"Metadata/print.ini": f"fill = {fill}\n"}) for fill in (15, 20))
    assert found(a, b)["first"].startswith("'Metadata/print.ini': line 1")


@pytest.mark.parametrize(
    ("size", "index", "expected"),
    [
        ("1.50", 900000, "metadata"),
        ("1.5000001", 900000, "noise"),
        ("1.6", 900000, "changed"),
        ("1.5", 900001, "changed"),
    ],
)
@pytest.mark.parametrize(
    ("place", "text"),
    [
        ("extension", '<b:beamlattice radius="{}"><b:beams><b:beam v1="0" v2="{}"/></b:beams></b:beamlattice>'),
        ("resources", '<s:slicestack id="9"><s:slice ztop="{}"><s:segment v2="{}"/></s:slice></s:slicestack>'),
    ],
)
def test_the_numbers_in_the_extensions_of_3mf_are_numbers(place, text, size, index, expected):
    a = save_3mf("a.3mf", **{place: text.format("1.5", 900000)})
    assert kind(a, save_3mf("b.3mf", **{place: text.format(size, index)})) == expected


def volume_of(name):
    return report("volume", name, "--runs", 2)["inputs"][0]["results"][0]["exact"]


@needs("gltfpack")
@pytest.mark.parametrize("level", ["-c", "-cc"])
def test_meshopt_is_unpacked(level):
    for name, flags in [("plain.glb", []), ("packed.glb", [level])]:
        subprocess.run(["gltfpack", "-i", "ring.obj", "-o", name, *flags], check=True, capture_output=True)
    assert b"EXT_meshopt_compression" in Path("packed.glb").read_bytes()
    assert kind("plain.glb", "packed.glb") in ("metadata", "reordered")
    assert volume_of("packed.glb") == pytest.approx(volume_of("ring.obj"), 1e-3)


@needs("draco_encoder")
def test_draco_is_unpacked():
    subprocess.run(["draco_encoder", "-i", "ring.obj", "-o", "a.drc", "-qp", "0"], check=True, capture_output=True)
    size, draco = Path("a.drc").stat().st_size, "KHR_draco_mesh_compression"
    packing = {draco: {"bufferView": 0, "attributes": {"POSITION": 0}}}
    asset = {
        "asset": {"version": "2.0"},
        "extensionsRequired": [draco],
        "buffers": [{"uri": "a.drc", "byteLength": size}],
        "bufferViews": [{"buffer": 0, "byteLength": size}],
        "accessors": [
            {"type": "VEC3", "componentType": 5126, "count": 1},
            {"type": "SCALAR", "componentType": 5125, "count": 3},
        ],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1, "extensions": packing}]}],
        "nodes": [{"mesh": 0}],
        "scenes": [{"nodes": [0]}],
    }
    write("a.gltf", json.dumps(asset))
    assert volume_of("a.gltf") == pytest.approx(volume_of("ring.obj"), 1e-6)
    assert kind("a.gltf", "ring.obj") in ("reordered", "reordered+noise")
    asset["bufferViews"][0]["byteLength"] //= 2
    assert "Draco data is damaged or truncated" in refusal("volume", write("a.gltf", json.dumps(asset)))
