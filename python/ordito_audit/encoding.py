"""Arrays and meshes as the bytes of formats that `ordito diff` reads."""

import io
import zipfile
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from .arrays import CuPy, Torch, library_of

NARROW_FLOATS = {"bfloat16": "<u2", "float8_e4m3fn": "u1", "float8_e5m2": "u1"}


def on_host(value: Any) -> tuple[Any, str]:
    """A NumPy array, and the name of its type if NumPy has none. It then holds the bits, or else float32."""
    library = library_of(value)
    if isinstance(library, Torch):
        value = value.detach().cpu().to_dense().resolve_conj().resolve_neg()
        name = str(value.dtype).removeprefix("torch.")
        if name in NARROW_FLOATS:
            torch = import_module("torch")
            return value.view(torch.int16 if name == "bfloat16" else torch.uint8).numpy().view(
                NARROW_FLOATS[name]
            ), name
        if name.startswith("float8"):
            return value.float().numpy(), name
    array = import_module("numpy").asarray(value.get() if isinstance(library, CuPy) else value)
    name = array.dtype.name
    if name in NARROW_FLOATS:
        return array.view(NARROW_FLOATS[name]), name
    return (array.astype("f4"), name) if name.startswith("float8") else (array, "")


def npy(array: Any, type_name: str = "") -> bytes:
    numpy = import_module("numpy")
    file = io.BytesIO()
    if type_name in NARROW_FLOATS:
        numpy.lib.format.write_array_header_1_0(
            file, {"descr": type_name, "fortran_order": False, "shape": array.shape}
        )
        file.write(array.tobytes())
    else:
        array = array.copy(order="C")
        # x87's numbers fill 10 of their 16 bytes, and the rest is whatever memory held.
        if array.dtype.char in "gG" and array.dtype.isnative and numpy.finfo(array.dtype).nmant == 63:
            array.reshape(-1).view("u1").reshape(-1, 16)[:, 10:] = 0
        numpy.save(file, array, allow_pickle=False)
    return file.getvalue()


def archive(files: Mapping[str, bytes]) -> bytes:
    """Its bytes depend on nothing but the files."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as members:
        for name in sorted(files):
            members.writestr(zipfile.ZipInfo(name), files[name])
    return packed.getvalue()


def is_mesh(vertices: Any, cells: Any) -> bool:
    if not vertices.ndim == cells.ndim == 2 or vertices.shape[1] not in (2, 3) or cells.size == 0:
        return False
    if vertices.dtype.name not in ("float32", "float64") or cells.dtype.kind not in "iu":
        return False
    return bool(cells.min() >= 0 and cells.max() < len(vertices) and import_module("numpy").isfinite(vertices).all())


def ply(vertices: Any, faces: Any) -> bytes:
    """For triangles in three dimensions."""
    rows = import_module("numpy").empty(len(faces), "u1, (3,)<i4")
    rows["f0"], rows["f1"] = 3, faces
    properties = "".join(f"property {vertices.dtype.name} {axis}\n" for axis in "xyz")
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(vertices)}\n{properties}"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    return bytes(header.encode() + vertices.astype(vertices.dtype.newbyteorder("<")).tobytes() + rows.tobytes())
