"""Writes the small files of this folder with the formats' own libraries, which the tests do not need.

Usage: make.py PART..., where a part is torch, vtk, gmsh, scans, netcdf or others.
The files of one stem hold the same data.
"""

import sys
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
# A unit cube, a pyramid on it and a tetrahedron on one of the pyramid's sides.
POINTS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]], "f8")
POINTS = np.vstack([POINTS, [[0.5, 0.5, 1.75], [0.5, -0.5, 1.75]]])
CELLS = [(12, range(8)), (14, [4, 5, 6, 7, 8]), (10, [4, 5, 8, 9]), (3, [0, 6])]


def torch():
    import safetensors.torch
    import torch

    def state(weight):
        model = {"fc.weight": weight, "fc.bias": torch.tensor([0.5, -1.5], dtype=torch.bfloat16)}
        return {"model": model, "epoch": 3, "loss": 0.25, "order": np.arange(4), "phase": torch.tensor([1 + 2j])}

    weight = torch.arange(6.0).reshape(2, 3) + 0.125
    torch.save(state(weight), HERE / "state.pt")
    torch.save(state(weight), HERE / "state-old.pt", _use_new_zipfile_serialization=False)
    torch.save(state(weight.t().contiguous().t()), HERE / "state-strided.pt", pickle_protocol=4)
    torch.save(state(torch.cat([weight, weight])[2:]), HERE / "state-view.pt")
    safetensors.torch.save_file(state(weight)["model"], HERE / "weights.safetensors", {"format": "pt"})


def vtk():
    import vtk
    from vtk.util.numpy_support import numpy_to_vtk

    def add(data, name, values):
        array = numpy_to_vtk(values, deep=True)
        array.SetName(name)
        data.AddArray(array)

    grid = vtk.vtkUnstructuredGrid()
    grid.SetPoints(vtk.vtkPoints())
    grid.GetPoints().SetData(numpy_to_vtk(POINTS, deep=True))
    for kind, corners in CELLS:
        grid.InsertNextCell(kind, len(corners), list(corners))
    add(grid.GetPointData(), "heat", 300.5 + np.arange(10))
    add(grid.GetPointData(), "flow rate", (POINTS * 2).astype("f4"))
    add(grid.GetCellData(), "part", np.array([7, 7, 8, 9], "i4"))
    surface = vtk.vtkGeometryFilter()
    surface.SetInputData(grid)
    surface.Update()

    def write(writer, name, data, *settings):
        writer.SetFileName(str(HERE / name))
        writer.SetInputData(data)
        for setting, *arguments in map(lambda each: [each] if isinstance(each, str) else each, settings):
            getattr(writer, setting)(*arguments)
        writer.Write()

    for name, settings in {
        "text": ["SetDataModeToAscii"],
        "inline": ["SetDataModeToBinary", "SetCompressorTypeToNone"],
        "zlib": ["SetDataModeToBinary", ("SetBlockSize", 64)],
        "lz4": ["SetCompressorTypeToLZ4", "SetHeaderTypeToUInt64"],
        "lzma": ["SetCompressorTypeToLZMA", "EncodeAppendedDataOff"],
        "raw": ["SetCompressorTypeToNone", "EncodeAppendedDataOff", "SetByteOrderToBigEndian"],
    }.items():
        write(vtk.vtkXMLUnstructuredGridWriter(), f"cells-{name}.vtu", grid, *settings)
    for version in (42, 51):
        for mode in ("ASCII", "Binary"):
            settings = [("SetFileVersion", version), f"SetFileTypeTo{mode}"]
            write(vtk.vtkUnstructuredGridWriter(), f"cells-{version}-{mode.lower()}.vtk", grid, *settings)
    write(vtk.vtkXMLPolyDataWriter(), "skin.vtp", surface.GetOutput())
    write(vtk.vtkPolyDataWriter(), "skin.vtk", surface.GetOutput())


def gmsh():
    import gmsh

    gmsh.initialize()
    gmsh.model.occ.addBox(0, 0, 0, 1, 2, 3)
    gmsh.model.occ.synchronize()
    gmsh.write(str(HERE / "box.step"))
    gmsh.model.addPhysicalGroup(3, [1], 5, "steel")
    gmsh.model.addPhysicalGroup(2, [1], 6, "wall")
    gmsh.option.setNumber("Mesh.MeshSizeMin", 9)
    gmsh.model.mesh.generate(3)
    for version in (2.2, 4.1):
        for binary, mode in enumerate(["text", "binary"]):
            gmsh.option.setNumber("Mesh.MshFileVersion", version)
            gmsh.option.setNumber("Mesh.Binary", binary)
            gmsh.write(str(HERE / f"box-{version:.0f}-{mode}.msh"))


def scans():
    import laspy
    import pypcd4

    for version, point_format in [("1.2", 3), ("1.4", 6)]:
        scan = laspy.LasData(laspy.LasHeader(version=version, point_format=point_format))
        scan.header.offsets, scan.header.scales = [5e5, 4e6, 0], [0.001] * 3
        scan.add_extra_dim(laspy.ExtraBytesParams("height", "f4"))
        scan.xyz = POINTS + scan.header.offsets
        scan.intensity, scan.gps_time, scan.height = np.arange(10), 3e8 + np.arange(10) / 8, POINTS[:, 2]
        scan.write(HERE / f"scan{version[-1]}.las")
    cloud = pypcd4.PointCloud.from_xyzi_points(np.column_stack([POINTS, np.arange(10)]).repeat(4, 0))
    for encoding in ("ascii", "binary", "binary_compressed"):
        cloud.save(HERE / f"cloud-{encoding}.pcd", pypcd4.Encoding(encoding))


def netcdf():
    import netCDF4

    for name, compression in [("plain", None), ("zlib", "zlib")]:
        with netCDF4.Dataset(HERE / f"climate-{name}.nc", "w") as file:
            file.createDimension("time", None)
            file.createVariable("heat", "f4", "time", compression)[:] = [280.5, 281.25, 279]
            file["heat"].units = "K"


def others():
    """Seeds of the mutation test. Their zip members are stored, so that the damage reaches our parsers."""
    import io
    import pickle
    import subprocess
    import zipfile

    import trimesh
    from PIL import Image

    subprocess.run(["gltfpack", "-cc", "-i", HERE / "../../../meshes/box.obj", "-o", HERE / "meshopt.glb"], check=True)
    records = np.rec.fromarrays([POINTS, np.arange(10)], [("at", "f8", 3), ("id", ">i2")])
    np.savez(HERE / "arrays.npz", records=records, waves=POINTS.T * 1j)
    (HERE / "objects.pkl").write_bytes(pickle.dumps({"at": POINTS, "seen": {1, 2}, 3: (b"x", None, 2**70)}, 5))
    Image.fromarray((POINTS * 90 + 50).astype("u1")).save(HERE / "grey.png")
    packed = zipfile.ZipFile(io.BytesIO(trimesh.creation.box().export(file_type="3mf")))
    with zipfile.ZipFile(HERE / "cube.3mf", "w") as stored:
        for name in packed.namelist():
            stored.writestr(name, packed.read(name))


for part in sys.argv[1:]:
    globals()[part]()
