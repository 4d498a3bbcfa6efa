"""Turns a result into the files that `ordito diff` compares. They are copies, so a buffer may be used again."""

import dataclasses
import hashlib
import io
import os
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .arrays import CuPy, Torch, library_of

MOST_LEVELS = 100
Files = Iterator[tuple[str, bytes]]


def _on_host(value: Any) -> Any:
    library = library_of(value)
    if isinstance(library, Torch):
        value = value.detach().cpu().to_dense().resolve_conj().resolve_neg()
        value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
    array = import_module("numpy").asarray(value.get() if isinstance(library, CuPy) else value)
    return array.astype("f4") if array.dtype.name.startswith(("bfloat", "float8")) else array


def _npy(array: Any) -> bytes:
    file = io.BytesIO()
    import_module("numpy").save(file, array.copy(order="C"), allow_pickle=False)
    return file.getvalue()


def _ply(vertices: Any, faces: Any) -> bytes | None:
    """None unless they are a mesh, with triangles."""
    if library_of(vertices) is None or library_of(faces) is None or not len(vertices.shape) == len(faces.shape) == 2:
        return None
    if vertices.shape[1] != 3 or faces.shape[1] != 3 or faces.shape[0] == 0:
        return None
    vertices, faces = _on_host(vertices), _on_host(faces)
    if vertices.dtype.name not in ("float32", "float64") or faces.dtype.kind not in "iu":
        return None
    if faces.min() < 0 or faces.max() >= len(vertices) or not import_module("numpy").isfinite(vertices).all():
        return None
    rows = import_module("numpy").empty(len(faces), "u1, (3,)<i4")
    rows["f0"], rows["f1"] = 3, faces
    properties = "".join(f"property {vertices.dtype.name} {axis}\n" for axis in "xyz")
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(vertices)}\n{properties}"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    return bytes(header.encode() + vertices.astype(vertices.dtype.newbyteorder("<")).tobytes() + rows.tobytes())


def _is_table(value: Any, kinds: set[type], shapes: set[tuple[int, int]], level: int = 0) -> bool:
    """Whether these are lists of numbers of one type, which an array holds as they are."""
    if not isinstance(value, (list, tuple)):
        kinds.add(type(value))
        shapes.add((level, -1))
        return len(kinds) == 1 and (isinstance(value, float) or (type(value) is int and abs(value) < 2**63))
    shapes.add((level, len(value)))
    is_table = level < 8 and bool(value) and all(_is_table(item, kinds, shapes, level + 1) for item in value)
    return is_table and len(shapes) == len(dict(shapes))


def _parts(value: Any) -> list[tuple[str, Any]] | None:
    if isinstance(value, Mapping):
        return [(f"[{key!r}]", item) for key, item in value.items()]
    if dataclasses.is_dataclass(value):
        return [(f".{field.name}", getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, (list, tuple)):
        return [(f"[{number}]", item) for number, item in enumerate(value)]
    return None


def _files(name: str, value: Any, level: int) -> Files:
    if level > MOST_LEVELS:
        raise ValueError(f"the result is nested more than {MOST_LEVELS} deep, or contains itself")
    if isinstance(value, os.PathLike):
        path = Path(value)
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if not file.is_dir():
                yield (
                    name + ("".join(path.suffixes) if file == path else f"/{file.relative_to(path)}"),
                    file.read_bytes(),
                )
    elif value is None or isinstance(value, (str, int)):
        yield name + ".txt", (value if isinstance(value, str) else f"<{value!r}>").encode(errors="surrogatepass")
    elif isinstance(value, (bytes, bytearray)):
        yield name + ".bin", bytes(value)
    elif isinstance(value, (list, tuple)) and len(value) == 2 and (mesh := _ply(*value)):
        yield name + ".ply", mesh
    elif (
        isinstance(value, complex) or library_of(value) or hasattr(value, "__array__") or _is_table(value, set(), set())
    ):
        if hasattr(value, "mask") and hasattr(value, "filled"):
            yield from _files(name + ".mask", value.mask, level + 1)
            value = value.filled()
        array = _on_host(value)
        yield from _files(name, array.tolist(), level + 1) if array.dtype.hasobject else [(name + ".npy", _npy(array))]
    elif (parts := _parts(value)) is not None:
        if not parts and level > 0:
            yield name + ".txt", b"<empty>"
        for suffix, part in parts:
            yield from _files(name + suffix, part, level + 1)
    else:
        raise TypeError(
            f"{name} is of the type {type(value).__name__}, which cannot be compared; give arrays, numbers, text, "
            "bytes or paths, or lists, dicts or dataclasses of them, and a mesh as (vertices, faces)"
        )


def _file_name(name: str) -> str:
    safe = quote(name, safe="[]' ", errors="surrogatepass")
    return safe if len(safe) < 200 else safe[:100] + hashlib.sha256(safe.encode()).hexdigest() + safe[-30:]


def snapshot(value: object) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for name, contents in _files("result", value, 0):
        if files.setdefault(_file_name(name), contents) is not contents:
            raise ValueError(f"two parts of the result are both called {name}")
    if value is None or not files:
        raise ValueError(f"the result is {value!r}, so there is nothing to compare")
    return files
