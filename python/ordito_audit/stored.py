"""A result as the file that it would be stored in, to hold against one that was."""

import io
import json
import pickle
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from .encoding import archive
from .parts import MAPPINGS, File, name_of
from .snapshot import VALUES, snapshot


def _as_lists(value: Any) -> Any:
    if type(value).__module__ != "numpy":
        raise TypeError(f"the result holds a {name_of(type(value))}, which JSON cannot")
    return value.tolist()


def _one_file(value: Any, ignore: Sequence[str], name: str, stored: Path) -> File:
    files = snapshot(import_module("numpy").array(value) if type(value) in (int, bool, str) else value, ignore)
    first = min(files, key=len)
    if len(files) == 1 and first == "result" + Path(first).suffix:
        return File(Path(first).suffix, files[first])
    parts = [*json.loads(files.pop(VALUES, "{}")), *files]
    raise TypeError(
        f"{name} is of the type {name_of(type(value))}, and has no one form to hold against {stored}: its parts are "
        f"{', '.join(name + part.removeprefix('result') for part in parts[:8])}; "
        "save it as that file was, and give both paths"
    )


def stored_like(value: Any, stored: Path, ignore: Sequence[str]) -> File:
    suffix = stored.suffix.lower()
    if suffix in (".pkl", ".pickle"):
        return File(suffix, pickle.dumps(value))
    if suffix in (".pt", ".pth", ".ckpt"):
        import_module("torch").save(value, saved := io.BytesIO())
        return File(suffix, saved.getvalue())
    if type(value) in (str, bytes):
        return File("".join(stored.suffixes), value.encode() if type(value) is str else value)
    if suffix in (".json", ".yaml", ".yml"):
        return File(".json", json.dumps(value, default=_as_lists).encode())
    if type(value) in MAPPINGS and value and suffix in (".npz", ".safetensors"):
        files = {}
        for key, item in value.items():
            file = _one_file(item, ignore, f"result[{key!r}]", stored)
            files[f"{key}{file.suffix}"] = file.contents
        return File(".npz", archive(files))
    return _one_file(value, ignore, "result", stored)
