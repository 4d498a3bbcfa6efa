"""Turns a result into the named parts that `ordito diff` compares. They are copies, so a buffer may be used again."""

import dataclasses
import hashlib
import json
import os
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from .arrays import library_of
from .encoding import NARROW_FLOATS, is_mesh, npy, on_host, ply

MOST_LEVELS = 100
ORDER = " (order).bin"
# What the meshes of trimesh, Open3D and meshio hold beside their vertices and cells.
MESH_DATA = (
    "vertex_attributes", "face_attributes", "vertex_colors", "triangle_uvs", "triangle_material_ids", "point_data",
    "cell_data", "field_data", "point_sets", "cell_sets",
)  # fmt: skip


def _is_table(value: Any, kinds: set[type], shapes: set[tuple[int, int]], level: int = 0) -> bool:
    """Whether these are lists of numbers of one type, which an array holds as they are."""
    if not isinstance(value, (list, tuple)):
        kinds.add(type(value))
        shapes.add((level, -1))
        return len(kinds) == 1 and (isinstance(value, float) or (type(value) is int and abs(value) < 2**63))
    shapes.add((level, len(value)))
    is_table = level < 8 and bool(value) and all(_is_table(item, kinds, shapes, level + 1) for item in value)
    return is_table and len(shapes) == len(dict(shapes))


def _is_array(value: Any) -> bool:
    return isinstance(value, complex) or library_of(value) is not None or hasattr(value, "__array__")


def _are_labels(value: Any) -> bool:
    """Words that a list has for the rows of an array. Text with a fraction in it may differ by noise."""
    is_list = isinstance(value, (list, tuple)) and len(value) > 1
    return is_list and all(type(item) is str and len(item) < 100 and not set(item) & set(".\0\n") for item in value)


def _parts(value: Any) -> list[tuple[str, str, Any]] | None:
    """Each with its step in a path, and its name for `ignore`."""
    if isinstance(value, Mapping):
        return [(f"[{key!r}]", str(key), item) for key, item in value.items()]
    if dataclasses.is_dataclass(value):
        return [(f".{field.name}", field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, (list, tuple)):
        return [(f"[{number}]", "", item) for number, item in enumerate(value)]
    if (mesh := _mesh_parts(value)) is not None:
        return [(f".{name}", name, item) for name, item in mesh.items()]
    return None


def _mesh_parts(value: Any) -> dict[str, Any] | None:
    numpy = import_module("numpy")
    cells = next((getattr(value, name) for name in ("faces", "triangles", "tetras") if hasattr(value, name)), None)
    if hasattr(value, "vertices"):
        vertices = numpy.asarray(value.vertices)
        parts: dict[str, Any] = {"vertices": vertices} if cells is None else {"mesh": (vertices, numpy.asarray(cells))}
    elif hasattr(value, "points") and hasattr(value, "cells_dict"):
        parts = {"points": value.points, "cells": value.cells_dict}
    else:
        return None
    data = {name: getattr(value, name, None) for name in MESH_DATA}
    if kind := getattr(getattr(value, "visual", None), "kind", None):
        data["visual"] = getattr(value.visual, {"vertex": "vertex_colors", "face": "face_colors"}.get(kind, "uv"))
    for name, item in data.items():
        if item is not None and len(item) > 0:
            parts[name] = dict(item) if hasattr(item, "keys") else numpy.asarray(item)
    return parts


def _files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """A link to a folder is entered, unless it leads back up."""
    above = (*above, folder.resolve())
    for path in sorted(folder.iterdir()):
        yield from _files_under(path, above) if path.is_dir() and path.resolve() not in above else [path]


def _side_files(path: Path, contents: bytes) -> list[str]:
    """The buffers and images that a glTF file names."""
    if path.suffix.lower() not in (".gltf", ".glb"):
        return []
    text = contents[20 : 20 + int.from_bytes(contents[12:16], "little")] if contents.startswith(b"glTF") else contents
    scene = json.loads(text)
    uris = [each.get("uri", "data:") for each in [*scene.get("buffers", []), *scene.get("images", [])]]
    return [unquote(uri) for uri in uris if not uri.startswith("data:") and "://" not in uri]


class _Collector:
    def __init__(self, ignore: Sequence[str]) -> None:
        self.ignore = ignore
        self.files: dict[str, bytes] = {}
        self.meshes: dict[str, tuple[Any, Any]] = {}
        self.lists: dict[str, int] = {}
        self.lengths: set[int] = set()

    def is_ignored(self, *steps: str) -> bool:
        runs = ["/".join(steps[first:end]) for end in range(len(steps) + 1) for first in range(end)]
        return any(fnmatchcase(run, glob.rstrip("/")) for glob in self.ignore for run in runs if run)

    def put(self, name: str, contents: bytes, inside: str = "") -> None:
        safe = quote(name, safe="[]'() ", errors="surrogatepass")
        safe = safe if len(safe) < 200 else safe[:100] + hashlib.sha256(safe.encode()).hexdigest() + safe[-30:]
        if self.files.setdefault(safe + inside, contents) != contents or (
            not inside and self.files[safe] is not contents
        ):
            raise ValueError(f"two parts of the result are both called {name}{inside}")

    def add_array(self, name: str, value: Any, level: int) -> None:
        if hasattr(value, "mask") and hasattr(value, "filled"):
            self.add(name + ".mask", value.mask, level + 1)
            value = value.filled()
        array, type_name = on_host(value)
        if array.dtype.hasobject:
            return self.add(name, array.tolist(), level + 1)
        self.lengths.update(array.shape[:1])
        suffix = f" ({type_name})" if type_name and type_name not in NARROW_FLOATS else ""
        self.put(name + suffix + ".npy", npy(array, type_name))

    def add_path(self, name: str, path: Path) -> None:
        is_folder = path.is_dir()
        for file in _files_under(path) if is_folder else [path]:
            place = file.relative_to(path) if is_folder else Path("file" + "".join(path.suffixes))
            if self.is_ignored(*(place.parts if is_folder else [path.name])):
                continue
            is_bare_link = is_folder and file.is_symlink() and not file.is_file()
            contents = b"a link to " + os.fsencode(os.readlink(file)) if is_bare_link else file.read_bytes()
            self.put(name, contents, f"/{place}")
            for side in _side_files(file, contents):
                if (file.parent / side).is_file():
                    self.put(name, (file.parent / side).read_bytes(), os.path.normpath(f"/{place.parent}/{side}"))

    def add_sparse(self, name: str, matrix: Any, level: int) -> None:
        """The format, the order of the entries and the type of the indices are not part of it."""
        entries = matrix.tocoo(copy=True)
        entries.sum_duplicates()
        axes = [axis.astype("i8") for axis in getattr(entries, "coords", None) or (entries.row, entries.col)]
        order = import_module("numpy").lexsort(axes[::-1])
        self.add(name + ".shape", str(entries.shape), level + 1)
        for number, axis in enumerate(axes):
            self.add_array(f"{name}.coords{number}", axis[order], level)
        self.add_array(name + ".data", entries.data[order], level)

    def add_parts(self, name: str, value: Any, parts: list[tuple[str, str, Any]], level: int) -> None:
        if not parts and level > 0:
            self.put(name + ".txt", b"<empty>")
        kept = [(step, part) for step, key, part in parts if not self.is_ignored(key)]
        for step, part in kept:
            self.add(name + step, part, level + 1)
        # The order of a state dict's tensors says nothing.
        if isinstance(value, OrderedDict) and not all(library_of(part) for _, part in kept):
            self.put(name + ORDER, "".join(step for step, _ in kept).encode(errors="surrogatepass"))
        if isinstance(value, (list, tuple)) and len(value) > 2:
            self.lists[name] = len(value)

    def add(self, name: str, value: Any, level: int) -> None:
        if level > MOST_LEVELS:
            raise ValueError(f"the result is nested more than {MOST_LEVELS} deep, or contains itself")
        if isinstance(value, os.PathLike):
            self.add_path(name, Path(value))
        elif value is None or isinstance(value, (str, int)):
            self.put(
                name + ".txt", (value if isinstance(value, str) else f"<{value!r}>").encode(errors="surrogatepass")
            )
        elif isinstance(value, (bytes, bytearray)):
            self.put(name + ".bin", bytes(value))
        elif hasattr(value, "tocoo"):
            self.add_sparse(name, value, level)
        elif mesh := _as_mesh(value):
            self.meshes[name] = mesh
        elif _is_array(value) or _is_table(value, set(), set()) or _are_labels(value):
            self.add_array(name, value, level)
        elif (parts := _parts(value)) is not None:
            self.add_parts(name, value, parts, level)
        else:
            raise TypeError(
                f"{name} is of the type {type(value).__name__}, which cannot be compared; give arrays, numbers, text, "
                "bytes, paths or meshes, or lists, dicts or dataclasses of them"
            )

    def finish(self) -> dict[str, bytes]:
        """A mesh is two arrays where something else may have to move with it."""
        others = {*self.lengths, *self.lists.values()}
        for name, (vertices, cells) in self.meshes.items():
            if vertices.shape[1] == cells.shape[1] == 3 and not others & {len(vertices), len(cells)}:
                self.put(name + ".ply", ply(vertices, cells))
            else:
                self.add_array(name + ".vertices", vertices, 0)
                self.add_array(name + ".cells", cells.astype("i8"), 0)
        for name, length in self.lists.items():
            if length in self.lengths:  # Its items stay in place, so rows of that length may not move.
                self.add_array(name + " (places)", import_module("numpy").arange(length, dtype="f8"), 0)
        return self.files


def _as_mesh(value: Any) -> tuple[Any, Any] | None:
    if not isinstance(value, (list, tuple)) or len(value) != 2 or not all(library_of(each) for each in value):
        return None
    if any(len(each.shape) != 2 or hasattr(each, "mask") for each in value):
        return None
    (vertices, _), (cells, narrow) = map(on_host, value)
    return (vertices, cells) if not narrow and is_mesh(vertices, cells) else None


def snapshot(value: object, ignore: Sequence[str] = ()) -> dict[str, bytes]:
    collector = _Collector(ignore)
    collector.add("result", value, 0)
    files = collector.finish()
    if value is None or not files:
        cause = "all of the result is ignored" if ignore and value is not None else f"the result is {value!r}"
        raise ValueError(f"{cause}, so there is nothing to compare")
    return files
