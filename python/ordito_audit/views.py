"""The parts of libraries' objects whose pickles are missing, hide their numbers, or hold caches and handles."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from .parts import File, Parts, attributes_of, keyed, name_of, named


def _of(value: Any, attributes: dict[str, Any]) -> Parts:
    return Parts(named(attributes), name_of(type(value)))


def _filled(attributes: dict[str, Any]) -> dict[str, Any]:
    return {
        name: item
        for name, item in attributes.items()
        if item is not None and not (isinstance(item, (dict, list)) and not item) and getattr(item, "size", 1) != 0
    }


def _properties(value: Any) -> dict[str, Any]:
    kind = type(value)
    found = {name: getattr(value, name) for name in dir(kind) if isinstance(getattr(kind, name), property)}
    return {**found, **attributes_of(value)}


def _values(array: Any) -> Any:
    """Of a subclass whose attributes only say where the values are kept."""
    return import_module("numpy").asarray(array)


def _array(array: Any) -> Parts:
    return _of(array, {"": _values(array), **attributes_of(array)})


def _tensor(tensor: Any) -> Parts:
    torch = import_module("torch")
    parts = named({"": tensor.detach().as_subclass(torch.Tensor), **attributes_of(tensor)})
    return Parts(parts, "" if type(tensor) in (torch.Tensor, torch.nn.Parameter) else name_of(type(tensor)))


def _masked(array: Any) -> Parts:
    numpy = import_module("numpy")
    plain = numpy.ma.array(_values(array), mask=array.mask, fill_value=array._fill_value)
    hidden = numpy.zeros_like(plain.data)
    mask = numpy.ma.getmaskarray(plain)
    for field in mask.dtype.names or [...]:
        numpy.copyto(hidden[field], plain.data[field], where=mask[field])
    own = attributes_of(array, ["_mask", "_fill_value", "_sharedmask", "_isfield", "_basedict", "_optinfo"])
    return _of(array, {"": plain.filled(), "mask": mask, "hidden": hidden, "fill_value": plain.fill_value, **own})


def _sparse(matrix: Any) -> Parts:
    """The format, the order of the entries and the type of the indices are not part of it."""
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    axes = [axis.astype("i8") for axis in getattr(entries, "coords", None) or (entries.row, entries.col)]
    order = import_module("numpy").lexsort(axes[::-1])
    coords = {f"coords{number}": axis[order] for number, axis in enumerate(axes)}
    own = attributes_of(matrix, attributes_of(entries.asformat(matrix.format)))
    added = {name: item for name, item in own.items() if not name.startswith(("_has_", "has_"))}
    return Parts(named({**added, "shape": str(entries.shape), **coords, "data": entries.data[order]}))


def _column(column: Any) -> Any:
    """The values of a Series or an Index."""
    dtype, array = column.dtype, column.array
    if isinstance(dtype, import_module("numpy").dtype):
        return column.to_numpy()
    if hasattr(array, "asi8") or hasattr(array, "codes"):
        values = array.asi8 if hasattr(array, "asi8") else array.codes
    elif hasattr(dtype, "numpy_dtype") and dtype.kind in "iufb":
        values = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type())
    else:
        values = array.to_numpy(object, na_value="")
    return Parts(named({"": values, "missing": _values(array.isna()), "dtype": dtype}))


def _index(index: Any) -> Parts:
    levels = {f"level{n}" if n else "": _column(index.get_level_values(n)) for n in range(index.nlevels)}
    return Parts(named({**levels, "names": dict(enumerate(index.names)), "freq": getattr(index, "freqstr", None)}))


def _labelled(table: Any, values: dict[str, Any]) -> Parts:
    declared = {name: getattr(table, name, None) for name in table._metadata}
    public = {name: item for name, item in vars(table).items() if not name.startswith("_")}
    flags = {"attrs": table.attrs, "allows_duplicate_labels": table.flags.allows_duplicate_labels}
    return _of(table, {**declared, **public, **flags, "index": table.index, **values})


def _frame(frame: Any) -> Parts:
    labels = frame.columns if frame.columns.is_unique else enumerate(frame.columns)
    columns = keyed(zip(labels, (_column(column) for _, column in frame.items()), strict=True))
    own = {"": Parts(columns, is_ordered=True), "column_names": dict(enumerate(frame.columns.names))}
    parts, taken = _labelled(frame, own), {key for _, key, _ in columns}
    # A column may be called `index`. The labels of the rows are then `.index` alone.
    return Parts([(step, "" if key in taken else key, item) for step, key, item in parts.items], parts.type_name)


def _annotations(value: Any) -> dict[str, Any]:
    return {"attrs": value.attrs, "encoding": {key: item for key, item in value.encoding.items() if key != "source"}}


def _variable(variable: Any) -> Parts:
    return Parts(named({"": variable.compute().data, "dims": repr(variable.dims), **_annotations(variable)}))


def _data_array(array: Any) -> Parts:
    return _of(array, {"": array.variable, "name": array.name, "coords": dict(array.coords.variables)})


def _dataset(data: Any) -> Parts:
    variables = {name: data.variables[name] for name in data.data_vars}
    return _of(data, {"": variables, "coords": dict(data.coords.variables), **_annotations(data)})


def _trimesh_part(value: Any) -> Parts:
    getattr(value, "kind", None)  # This moves colours that were changed in place out of the cache.
    own = attributes_of(value, ["_cache", "_hash", "_source", "_mutable", "ray", "nearest", "permutate"])
    store = own.pop("_data", {})
    return _of(value, _filled({**own, **getattr(store, "data", store)}))


def _trimesh(mesh: Any) -> Parts:
    own = {name: item for _, name, item in _trimesh_part(mesh).items if name != "_visual"}
    own.update(vertices=_values(mesh.vertices), faces=_values(mesh.faces))
    fresh = import_module("trimesh").Trimesh(own["vertices"], own["faces"], process=False)
    for name in "vertex_normals", "face_normals":  # Those that were given lie in the cache, as computed ones do.
        if name in mesh._cache and not import_module("numpy").array_equal(mesh._cache[name], getattr(fresh, name)):
            own[name] = mesh._cache[name]
    if mesh.visual is not None and mesh.visual.kind is not None:
        visual = _trimesh_part(mesh.visual)
        own["visual"] = Parts([part for part in visual.items if part[2] is not mesh], visual.type_name)
    return _of(mesh, own)


def _open3d(geometry: Any) -> Parts:
    own = _properties(geometry)
    return _of(
        geometry, _filled({name: x if hasattr(x, "keys") or type(x) is list else _values(x) for name, x in own.items()})
    )


def _manifold_mesh(mesh: Any) -> Parts:
    own = _properties(mesh)
    table, ids = own.pop("vert_properties"), own["run_original_id"]
    # The ids come from a counter of the process, so only their order can repeat.
    own["run_original_id"] = import_module("numpy").unique(ids, return_inverse=True)[1]
    own.update(vertices=table[:, :3], vert_properties=table[:, 3:], faces=own.pop("tri_verts"))
    return _of(mesh, _filled(own))


@dataclass
class Vtk:
    """A dataset is the file that it saves, without the fields that `drops` names."""

    suffix: str

    def __call__(self, data: Any, drops: Callable[[str], bool] = lambda name: False) -> Parts:
        saved = data.cast_to_polydata() if hasattr(data, "cast_to_polydata") else data.copy()  # Saving adds fields.
        for fields in saved.point_data, saved.cell_data, saved.field_data:
            for name in filter(drops, list(fields)):
                fields.remove(name)
        with tempfile.TemporaryDirectory() as folder:
            saved.save(path := Path(folder, "data" + self.suffix))
            public = {name: item for name, item in vars(data).items() if not name.startswith("_")}
            return Parts(named({"": File(self.suffix, path.read_bytes()), **public}))


def _blocks(blocks: Any) -> Parts:
    return _of(blocks, {"": list(blocks), "names": repr(blocks.keys()), "field_data": dict(blocks.field_data.items())})


# By the package and the name of a class, so that no library is imported for it. A subclass has its base's view.
VIEWS: dict[str, Callable[[Any], Any]] = {
    "numpy.ndarray": _array,
    "numpy.str_": str,
    "numpy.memmap": _values,
    "numpy.recarray": _values,
    "numpy.MaskedArray": _masked,
    "torch.Tensor": _tensor,
    "scipy.spmatrix": _sparse,
    "scipy.sparray": _sparse,
    "pandas.Index": _index,
    "pandas.Series": lambda series: _labelled(series, {"": _column(series)}),
    "pandas.DataFrame": _frame,
    "xarray.Variable": _variable,
    "xarray.DataArray": _data_array,
    "xarray.Dataset": _dataset,
    "trimesh.Trimesh": _trimesh,
    "trimesh.TrackedArray": _values,
    **{f"trimesh.{name}": _trimesh_part for name in ("Geometry", "Visuals", "SceneGraph", "EnforcedForest", "Entity")},
    **{f"open3d.geometry.{name}": _open3d for name in ("TriangleMesh", "TetraMesh", "PointCloud", "LineSet")},
    "open3d.geometry.Image": _values,
    "manifold3d.Manifold": lambda solid: _of(solid, {"": solid.to_mesh64(), "status": str(solid.status())}),
    "manifold3d.Mesh": _manifold_mesh,
    "manifold3d.Mesh64": _manifold_mesh,
    "manifold3d.CrossSection": lambda section: _of(section, {"": section.to_polygons()}),
    "pyvista.pyvista_ndarray": _values,
    "pyvista.PointSet": Vtk(".vtp"),
    "pyvista.PolyData": Vtk(".vtp"),
    "pyvista.UnstructuredGrid": Vtk(".vtu"),
    "pyvista.ImageData": Vtk(".vti"),
    "pyvista.RectilinearGrid": Vtk(".vtr"),
    "pyvista.StructuredGrid": Vtk(".vts"),
    "pyvista.MultiBlock": _blocks,
}


def view_for(kind: type) -> Callable[[Any], Any] | None:
    for base in kind.__mro__:
        package, _, inner = base.__module__.partition(".")
        if package == "open3d":  # Its two families of geometry have the same names.
            package += inner.partition("pybind")[2]
        if view := VIEWS.get(f"{package}.{base.__name__}"):
            return view
    return None
