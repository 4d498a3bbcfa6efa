import json
import os
import struct
from pathlib import Path

import pytest
from conftest import ordito, refusal, write


def scene(name, buffer, image=None):
    root = {
        "asset": {"version": "2.0"},
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "buffers": [{"uri": buffer, "byteLength": 36}],
        "images": [{"uri": image}] if image else [],
    }
    return write(name, json.dumps(root))


@pytest.mark.parametrize(
    "uri", ["{}/private/a.bin", "../../private/a.bin", "..%2F..%2Fprivate/a.bin", "link.bin", "../.git/a.bin"]
)
def test_a_gltf_file_reaches_its_project_and_no_more(uri, monkeypatch):
    for name in "private/a.bin", "project/.git/a.bin", "project/buffers/a.bin":
        write(name, struct.pack("9f", 0, 0, 0, 1, 0, 0, 0, 1, 0))
    uri = uri.format(Path.cwd())
    scene("project/models/good.gltf", "../buffers/a.bin")
    scene("project/models/buffer.gltf", uri), scene("project/models/image.gltf", "../buffers/a.bin", uri)
    os.symlink("../../private/a.bin", "project/models/link.bin")
    monkeypatch.chdir("project/models")
    ordito("diff", "good.gltf", "good.gltf")
    for name in "buffer.gltf", "image.gltf":
        assert "outside the project" in refusal("diff", "good.gltf", name)


def test_a_named_folder_is_a_project(monkeypatch):
    write("set/buffers/a.bin", bytes(36)), scene("set/models/a.gltf", "../buffers/a.bin")
    monkeypatch.chdir(write("elsewhere/x", "").parent)
    ordito("diff", "../set", "../set")
    assert "outside the project" in refusal("diff", "../set/models/a.gltf", "../set/models/a.gltf")
