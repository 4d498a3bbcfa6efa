"""Turns a result into the named files that `ordito diff` compares. They are copies, so a buffer may be used again."""

import dataclasses
import hashlib
import json
import os
import pickle
import re
import subprocess
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .arrays import library_of
from .encoding import NARROW_FLOATS, is_mesh, npy, on_host, ply
from .native import installed
from .parts import File, Parts, attributes_of, name_of, parts_of
from .views import Vtk, view_for

MOST_LEVELS = 100
FILES_A_CALL = 400  # Their paths fit on a command line.
ORDER = " (order).bin"
VALUES = "values.json"  # All that must match exactly and is no array: text, whole numbers, and the names of types.
SEQUENCES = (list, tuple)
EXACT = (type(None), bool, int, str)
CELLS = (".faces", ".triangles", ".tetras")
SURROGATE = re.compile("[\ud800-\udfff]")
UNFIT_FOR_NAMES = re.compile("[%/\\\\\0-\x1f\ud800-\udfff]")


def _is_number(value: Any) -> bool:
    kind = type(value)
    if kind is int:
        return bool(abs(value) < 2**63)
    return kind in (float, bool, complex) or (
        kind.__module__ == "numpy" and kind.__name__.startswith(("float", "int", "uint"))
    )


def _is_table(value: Any) -> bool:
    """Whether these are lists of numbers of one type, which an array holds as they are."""
    shape: list[int] = []
    first = value
    while type(first) in SEQUENCES and first and len(shape) < 8:
        shape.append(len(first))
        first = first[0]
    if not _is_number(first):
        return False
    items = [value]
    for length in shape:
        if not all(type(row) in SEQUENCES and len(row) == length for row in items):
            return False
        items = [item for row in items for item in row]
    return all(type(item) is type(first) and _is_number(item) for item in items)


def _are_labels(value: Any) -> bool:
    """Words that an array holds as they are. It pads them with zeros, to the longest."""
    is_list = type(value) in SEQUENCES and len(value) > 1
    words = str, import_module("numpy").str_
    return is_list and all(type(x) in words and len(x) < 100 and not x.endswith("\0") for x in value)


def _is_record(value: Any, levels: int = 4) -> bool:
    """Whether it is only numbers and text, in a few levels of containers."""
    if type(value) is dict:
        items = value.values()
    elif type(value) in SEQUENCES or (isinstance(value, tuple) and hasattr(value, "_fields")):
        items = value
    elif dataclasses.is_dataclass(type(value)):
        items = attributes_of(value).values()
    else:
        return False
    return levels > 0 and all(type(x) in EXACT or _is_number(x) or _is_record(x, levels - 1) for x in items)


def _columns(value: Any) -> Parts | None:
    """Of a list of records that are alike, if it has no more columns than rows."""
    if type(value) not in SEQUENCES or len(value) < 3 or not all(map(_is_record, value)):
        return None
    first = parts_of(value[0])
    if not 0 < len(first.items) <= len(value):
        return None
    columns: dict[str, list[Any]] = {step: [] for step, _, _ in first.items}
    for record in map(parts_of, value):
        if record.type_name != first.type_name or len(record.items) != len(columns):
            return None
        for step, _, item in record.items:
            if step not in columns:
                return None
            columns[step].append(item)
    parts = [("[:]" + step, key, columns[step]) for step, key, _ in first.items]
    return Parts(parts, first.type_name and "a list of " + first.type_name)


def _is_bare_array(value: Any) -> bool:
    """Whether its elements are all that it holds."""
    kind, numpy = type(value), import_module("numpy")
    if kind is numpy.ndarray or isinstance(value, numpy.generic):
        return not hasattr(value, "__dict__") and kind is not numpy.str_
    if name_of(kind) == "torch.Tensor":
        return not vars(value)
    return view_for(kind) is None and library_of(value) is not None


def _as_mesh(value: Any) -> tuple[Any, Any] | None:
    if not isinstance(value, SEQUENCES) or len(value) != 2 or not all(map(library_of, value)):
        return None
    if any(len(each.shape) != 2 for each in value) or (type(value) not in SEQUENCES and attributes_of(value)):
        return None
    arrays = []
    for each in value:
        if not _is_bare_array(each) and (view := view_for(type(each))):
            each = view(each)
        if isinstance(each, Parts) and len(each.items) == 1 and not each.type_name:
            each = each.items[0][2]
        if not _is_bare_array(each):
            return None
        arrays.append(on_host(each))
    (vertices, _), (cells, narrow) = arrays
    return (vertices, cells) if not narrow and is_mesh(vertices, cells) else None


def _with_mesh(parts: Parts) -> Parts:
    """An object with vertices and cells is that mesh and its other parts, whatever its class."""
    if not parts.type_name:
        return parts
    items = {step: item for step, _, item in parts.items}
    cells = next((step for step in CELLS if step in items), "")
    if not cells or "" in items or not (mesh := _as_mesh((items.get(".vertices"), items[cells]))):
        return parts
    others = [part for part in parts.items if part[0] not in (".vertices", cells)]
    return Parts([("", "mesh", mesh), *others], is_ordered=parts.is_ordered)


def _exact(value: Any) -> Any:
    """As JSON. Text is the list of its lines: the report then has the line, and in a list no date is metadata."""
    if type(value) is str:
        return ascii(value) if SURROGATE.search(value) else value.splitlines(keepends=True)
    return hex(value) if type(value) is int and not _is_number(value) else value


def _files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """A link to a folder is entered, unless it leads back up."""
    above = (*above, folder.resolve())
    for path in sorted(folder.iterdir()):
        yield from _files_under(path, above) if path.is_dir() and path.resolve() not in above else [path]


def _side_files(files: Sequence[Path]) -> Iterator[list[str]]:
    """The names of those that each refers to."""
    for start in range(0, len(files), FILES_A_CALL):
        paths = [file.absolute() for file in files[start : start + FILES_A_CALL]]
        done = subprocess.run([installed().command, "formats", "--json", *paths], capture_output=True)
        if done.returncode != 0:
            raise ValueError(f"the result could not be read: {done.stderr.decode(errors='replace').strip()}")
        yield from (entry["refers_to"] for entry in json.loads(done.stdout)["files"])


class _Refused(TypeError):
    """It names the part that cannot be compared."""


class _Collector:
    def __init__(self, ignore: Sequence[str], left_out: set[str]) -> None:
        self.ignore = ignore
        self.left_out = left_out
        self.files: dict[str, bytes] = {}
        self.values: dict[str, Any] = {}
        self.types: dict[str, str] = {}
        self.meshes: dict[str, tuple[Any, Any]] = {}
        self.lists: dict[str, int] = {}
        self.lengths: set[int] = set()
        self.met: dict[int, tuple[str, Any]] = {}  # What is being added, and what is part of a cycle.
        self.references = 0

    def drops(self, name: str, *steps: str, spelled: str = "") -> bool:
        """Whether the part of that name is ignored, by its steps or as it is spelled in a path."""
        runs = ["/".join(steps[first:end]) for end in range(len(steps) + 1) for first in range(end)]
        found = any(fnmatchcase(run, glob.rstrip("/")) for glob in self.ignore for run in runs if run)
        if found := found or (spelled != "" and spelled in self.ignore):
            self.left_out.add(name)
        return found

    def put(self, name: str, contents: bytes, inside: str = "") -> None:
        safe = UNFIT_FOR_NAMES.sub(lambda found: quote(found[0], safe="", errors="surrogatepass"), name)
        safe = safe if len(safe) < 200 else safe[:100] + hashlib.sha256(safe.encode()).hexdigest() + safe[-30:]
        if safe + inside in self.files and (not inside or self.files[safe + inside] != contents):
            raise ValueError(f"two parts of the result are both called {name}{inside}")
        self.files[safe + inside] = contents

    def put_value(self, name: str, value: Any) -> None:
        if name in self.values:
            raise ValueError(f"two parts of the result are both called {name}")
        self.values[name] = value

    def add_array(self, name: str, value: Any, level: int) -> None:
        array, type_name = on_host(value)
        if array.dtype.hasobject:
            fields = array.dtype.names
            return self.add(name, {each: array[each] for each in fields} if fields else array.tolist(), level + 1)
        self.lengths.update(array.shape[:1])
        suffix = f" ({type_name})" if type_name and type_name not in NARROW_FLOATS else ""
        self.put(name + suffix + ".npy", npy(array, type_name))

    def add_path(self, name: str, path: Path) -> None:
        is_folder = path.is_dir()
        places = {}
        for file in _files_under(path) if is_folder else [path]:
            place = file.relative_to(path) if is_folder else Path("file" + "".join(path.suffixes))
            if self.drops(f"{name}/{place}", *(place.parts if is_folder else [path.name])):
                continue
            is_bare_link = is_folder and file.is_symlink() and not file.is_file()
            contents = b"a link to " + os.fsencode(os.readlink(file)) if is_bare_link else file.read_bytes()
            self.put(name, contents, f"/{place}")
            if not is_bare_link:
                places[file] = place
        for (file, place), sides in zip(places.items(), _side_files(list(places)), strict=True):
            for side in sides:
                if (file.parent / side).is_file():
                    self.put(name, (file.parent / side).read_bytes(), os.path.normpath(f"/{place.parent}/{side}"))

    def add_parts(self, name: str, parts: Parts, level: int) -> None:
        if parts.type_name:
            self.types[name + " (type)"] = f"{self.types.get(name + ' (type)', '')} {parts.type_name}".lstrip()
        if not parts.items and name != "result":
            self.put_value(name, "empty")
        kept = [
            (step, part)
            for step, key, part in parts.items
            if not (self.ignore and self.drops(name + step, key, spelled=step))
        ]
        for step, part in kept:
            self.add(name + step, part, level + 1)
        if parts.is_ordered and kept:
            self.put(name + ORDER, "".join(step for step, _ in kept).encode(errors="surrogatepass"))

    def add_object(self, name: str, value: Any, level: int) -> None:
        view = view_for(type(value))
        columns = _columns(value)
        if isinstance(view, Vtk):
            view = partial(view, drops=lambda field: self.drops(f"{name}[{field!r}]", field))
        held = value if isinstance(value, Parts) else view(value) if view else columns or parts_of(value)
        if not isinstance(held, Parts):
            return self.add(name, held, level + 1)
        references = self.references
        self.met[id(value)] = name, value
        self.add_parts(name, _with_mesh(held), level)
        if self.references == references:
            del self.met[id(value)]
        if type(value) in SEQUENCES and len(value) > 2:
            self.lists[name] = len(value)
        if columns and type(value[0]) in SEQUENCES and len(value[0]) > 2:
            self.lists[name + "[:]"] = len(value[0])

    def add(self, name: str, value: Any, level: int) -> None:
        if level > MOST_LEVELS:
            raise ValueError(f"the result is nested more than {MOST_LEVELS} deep, at {name[:200]}")
        try:
            if type(value) in EXACT:
                self.put_value(name, _exact(value))
            elif type(value) in (bytes, bytearray):
                self.put(name + ".bin", bytes(value))
            elif isinstance(value, File):
                self.put(name + value.suffix, value.contents)
            elif id(value) in self.met:
                self.references += 1
                self.put_value(name, f"the same as {self.met[id(value)][0]}")
            elif isinstance(value, os.PathLike):
                self.add_path(name, Path(value))
            elif _is_table(value) or _are_labels(value) or _is_bare_array(value):
                self.add_array(name, value, level)
            elif mesh := _as_mesh(value):
                self.meshes[name] = mesh
            else:
                self.add_object(name, value, level)
        except (TypeError, AttributeError, RuntimeError, pickle.PicklingError) as error:
            if isinstance(error, _Refused):
                raise
            raise _Refused(
                f"{name} is of the type {name_of(type(value))}, which cannot be compared ({error}); "
                "give its data as arrays, numbers, text or a file, or ignore it"
            ) from error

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
        if self.values or (self.types and self.files):
            self.files[VALUES] = json.dumps({**self.values, **self.types}, sort_keys=True).encode()
        return self.files


def snapshot(value: object, ignore: Sequence[str] = (), left_out: set[str] | None = None) -> dict[str, bytes]:
    """The names of what is ignored are added to `left_out`."""
    collector = _Collector(ignore, set() if left_out is None else left_out)
    collector.add("result", value, 0)
    files = collector.finish()
    if value is None or not files:
        cause = "all of the result is ignored" if ignore and value is not None else f"the result is {value!r}"
        raise ValueError(f"{cause}, so there is nothing to compare")
    return files
