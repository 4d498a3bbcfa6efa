"""Writes meshes in several formats."""

import base64
import json

import numpy as np
from conftest import write

CORNERS = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)]


FACES = [(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)]


def lines(rows, start=""):
    return "".join(start + " ".join(map(str, row)) + "\n" for row in rows)


def obj(name, corners=CORNERS, faces=FACES, more=""):
    return write(name, lines(corners, "v ") + lines([[i + 1 for i in face] for face in faces], "f ") + more)


def ply(name, corners=CORNERS, faces=FACES, properties="", elements="", more=""):
    header = f"ply\nformat ascii 1.0\nelement vertex {len(corners)}\n" + lines("xyz", "property float ") + properties
    header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\n{elements}end_header\n"
    return write(name, header + lines(corners) + lines([(len(face), *face) for face in faces]) + more)


def gltf(name, corners=CORNERS, faces=FACES, attributes=None, primitive=None, arrays=(), **root):
    """Accessors 0 and 1 are the positions and indices, then come the attributes, and then `arrays`."""
    data = [np.float32(corners), np.uint32(faces).reshape(-1, 1), *(attributes or {}).values(), *arrays]
    uris = ["data:;base64," + base64.b64encode(array.tobytes()).decode() for array in data]
    codes = {"float32": 5126, "uint32": 5125, "uint8": 5121}
    types = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
    named = {"POSITION": 0} | {key: 2 + i for i, key in enumerate(attributes or {})}
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": named, "indices": 1, **(primitive or {})}]}],
        "buffers": [{"uri": uri, "byteLength": array.nbytes} for uri, array in zip(uris, data, strict=True)],
        "bufferViews": [{"buffer": i, "byteLength": array.nbytes} for i, array in enumerate(data)],
        "accessors": [
            {"bufferView": i, "count": len(a), "componentType": codes[a.dtype.name], "type": types[a.shape[1]]}
            for i, a in enumerate(data)
        ],
    } | root
    return write(name, json.dumps({key: value for key, value in document.items() if value is not None}))
