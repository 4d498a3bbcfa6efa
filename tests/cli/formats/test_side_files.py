"""A result includes the files that it refers to."""

import io
import os
import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import ordito, refusal, report, shell, write
from pairs import found, kind, kind_both_ways
from PIL import Image, PngImagePlugin
from vtk_files import CORNERS, HEAT

TRIANGLE = "usemtl paint\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"
SOLIDS = [(0, 1, 2, 3), (1, 2, 3, 4)]


def save_piece(name, cells, heat=HEAT, ghosts=(), apart=False):
    """Some of SOLIDS, with the points that they use. Cells that are `apart` share none."""
    corners = [corner for cell in cells for corner in SOLIDS[cell]]
    points = corners if apart else sorted(set(corners))

    def array(name, kind, values, width=1):
        text = " ".join(map(str, np.ravel(values)))
        return f'<DataArray type="{kind}" Name="{name}" NumberOfComponents="{width}" format="ascii">{text}</DataArray>'

    marks = array("vtkGhostType", "UInt8", [int(cell in ghosts) for cell in cells]) if ghosts else ""
    write(
        name,
        f'<VTKFile type="UnstructuredGrid"><UnstructuredGrid><Piece><CellData>{marks}</CellData>'
        f"<PointData>{array('heat', 'Float64', heat[points])}</PointData>"
        f"<Points>{array('', 'Float64', CORNERS[points], 3)}</Points><Cells>"
        + array("connectivity", "Int32", range(len(points)) if apart else [points.index(each) for each in corners])
        + array("offsets", "Int32", range(4, len(corners) + 1, 4))
        + array("types", "UInt8", [10] * len(cells))
        + "</Cells></Piece></UnstructuredGrid></VTKFile>",
    )
    return Path(name).name


def save_pvtu(name, *pieces, declared="heat"):
    listed = "".join(f'<Piece Source="{piece}"/>' for piece in pieces)
    fields = f'<PPointData><PDataArray type="Float64" Name="{declared}"/></PPointData>'
    body = f"<PUnstructuredGrid>{fields}{listed}</PUnstructuredGrid>"
    return write(name, f'<VTKFile type="PUnstructuredGrid">{body}</VTKFile>')


def save_pvd(name, *files, time=0.5):
    steps = "".join(f'<DataSet timestep="{time * (i + 1)}" file="{file}"/>' for i, file in enumerate(files))
    return write(name, f'<VTKFile type="Collection"><Collection>{steps}</Collection></VTKFile>')


def save_data(name, heat):
    with h5py.File(name, "w") as file:
        file["heat"] = heat
    return Path(name).name


def with_obj(stem, heat):
    write(f"{stem} lib.mtl", f"# {stem.name}\nnewmtl paint\nKd {heat[0]} {heat[1]} {heat[2]}\n")
    return write(f"{stem}.obj", f"mtllib {stem.name} lib.mtl\n{TRIANGLE}")


def with_pvtu(stem, heat):
    return save_pvtu(f"{stem}.pvtu", *(save_piece(f"{stem}_{rank}.vtu", [rank], heat) for rank in range(2)))


def with_pvd(stem, heat):
    return save_pvd(f"{stem}.pvd", save_piece(f"{stem}.vtu", [0]), with_pvtu(stem, heat).name)


def with_vtm(stem, heat):
    block = f'<Block index="0"><DataSet index="0" file="{save_piece(f"{stem}.vtu", [0], heat)}"/></Block>'
    kind = "vtkMultiBlockDataSet"
    return write(f"{stem}.vtm", f'<VTKFile type="{kind}"><{kind}>{block}</{kind}></VTKFile>')


def with_xdmf(stem, heat):
    item = f'<DataItem Dimensions="5" Format="HDF">\n  {save_data(f"{stem}.h5", heat)}:/heat\n</DataItem>'
    return write(f"{stem}.xdmf", f"<Xdmf><Domain><Grid><Attribute>{item}</Attribute></Grid></Domain></Xdmf>")


def with_link(stem, heat):
    with h5py.File(f"{stem}.h5", "w") as file:
        file["heat"] = h5py.ExternalLink(save_data(f"{stem}-part.h5", heat), "heat")
    with h5py.File(f"{stem}-part.h5", "a") as file:
        file["back"] = h5py.ExternalLink(f"{stem.name}.h5", "/")
    return Path(f"{stem}.h5")


def with_virtual(stem, heat):
    layout = h5py.VirtualLayout((5,), "f8")
    layout[:] = h5py.VirtualSource(save_data(f"{stem}-part.h5", heat), "heat", (5,))
    with h5py.File(f"{stem}.h5", "w") as file:
        file.create_virtual_dataset("heat", layout)
    return Path(f"{stem}.h5")


def with_raw(stem, heat):
    raw = write(f"{stem}.raw", heat[2:].tobytes() + heat[:2].tobytes()).name
    with h5py.File(f"{stem}.h5", "w") as file:
        file.create_dataset("heat", (5,), "f8", external=[(raw, 24, 16), (raw, 0, 24)])
    return Path(f"{stem}.h5")


@pytest.fixture(params=[with_obj, with_pvtu, with_pvd, with_vtm, with_xdmf, with_link, with_virtual, with_raw])
def save(request):
    def save(stem, heat=HEAT):
        Path(stem).parent.mkdir(exist_ok=True)
        return request.param(Path(stem), heat)

    return save


def zipped(folder):
    with zipfile.ZipFile(f"{folder}.zip", "w") as archive:
        for path in Path(folder).iterdir():
            archive.write(path, f"in/{path.name}")
    return f"{folder}.zip"


@pytest.mark.parametrize(("shift", "expected"), [(0, "identical"), (1e-12, "noise"), (1, "changed")])
def test_a_side_file_counts_in_files_folders_and_archives(save, shift, expected):
    assert kind(save("a/x"), save("b/x", HEAT + shift)) == expected
    assert kind(zipped("a"), zipped("b")) == expected
    folders = report("diff", "a", "b", code=None)
    assert folders["kind"] == expected
    assert len(folders["files"]) == (shift != 0)


def test_the_names_of_side_files_are_metadata(save):
    assert kind_both_ways(save("one"), save("two")) == "metadata"
    assert kind_both_ways(save("one"), save("two", HEAT + 1)) == "changed"


def test_a_run_and_its_baseline_keep_side_files(save):
    for number, shift in [(1, 0), (2, 1e-12), (3, 1)]:
        name = save(f"{number}/x", HEAT + shift).name
    flags = ["run", "--output", name, "--allow", "noise", "--runs"]
    ordito(*flags, 3, *shell("cp {run}/* ."), code=1)
    ordito(*flags, 2, "--baseline", "base.json", "--update-baseline", *shell("cp 1/* ."))
    ordito(*flags, 1, "--baseline", "base.json", *shell("cp 2/* ."))
    ordito(*flags, 1, "--baseline", "base.json", *shell("cp 3/* ."), code=1)


def test_a_run_compares_what_it_wrote_under_an_absolute_name():
    write("x.obj.in", f"mtllib {Path.cwd()}/x.mtl\n{TRIANGLE}")
    flags = ["run", "--output", "x.obj", "--runs", 2]
    ordito(*flags, *shell("cp x.obj.in x.obj; echo Kd 1 > x.mtl"))
    ordito(*flags, *shell("cp x.obj.in x.obj; echo Kd {run} > x.mtl"), code=1)


def test_side_files_lie_within_the_project(save, monkeypatch):
    name = save("project/x").name
    shutil.copytree("project", "private")
    for path in Path("project").iterdir():
        if path.name != name:
            path.unlink(), path.symlink_to(f"../private/{path.name}")
    monkeypatch.chdir("project")
    assert "outside the project" in refusal("diff", name, name)


def test_one_rank_equals_two():
    one = save_pvtu("one.pvtu", save_piece("all.vtu", [0, 1]))
    assert kind(one, with_pvtu(Path("two"), HEAT)) == kind("all.vtu", "two.pvtu") == "metadata"
    assert kind(one, save_pvtu("b.pvtu", "two_1.vtu", "two_0.vtu")) == "reordered"
    assert kind(one, save_pvtu("b.pvtu", "two_0.vtu")) == "changed"
    assert kind(one, save_pvtu("b.pvtu", "all.vtu", declared="other")) == "changed"
    stale = np.array([99, *HEAT[1:]])
    halos = save_piece("0.vtu", [0, 1], ghosts=[1]), save_piece("1.vtu", [0, 1], stale, ghosts=[0])
    assert kind(one, save_pvtu("b.pvtu", *halos)) == "metadata"


@pytest.mark.parametrize(("shift", "expected"), [(1e-12, "noise"), (1, "changed")])
@pytest.mark.parametrize("rank", range(2))
def test_each_copy_of_a_shared_point_counts(rank, shift, expected):
    a, b = with_pvtu(Path("a"), HEAT), with_pvtu(Path("b"), HEAT)
    save_piece(f"b_{rank}.vtu", [rank], HEAT + shift * (np.arange(5) == 2))
    assert kind(a, b) == expected


def test_copies_that_differ_by_more_than_rounding_are_not_averaged():
    a, b = with_pvtu(Path("a"), HEAT + 101325), with_pvtu(Path("b"), HEAT + 101325)
    for rank, shift in enumerate([0.04, -0.04]):
        save_piece(f"b_{rank}.vtu", [rank], HEAT + 101325 + shift * (np.arange(5) == 2))
    assert kind(a, b) == "changed"


def test_points_that_one_piece_keeps_apart_stay_apart():
    apart = save_pvtu("apart.pvtu", save_piece("apart.vtu", [0, 1], apart=True))
    assert kind(apart, "apart.vtu") == "metadata"
    assert kind(apart, with_pvtu(Path("joined"), HEAT)) == "changed"


def test_a_piece_that_cannot_be_compared_is_an_error():
    a, b = with_pvtu(Path("a"), HEAT), with_pvtu(Path("b"), HEAT)
    write("b_1.vtu", Path("b_1.vtu").read_text().replace("<Piece>", "<Piece><Novel/>"))
    assert "'b_1.vtu': it has 'Novel'" in refusal("diff", a, b)
    os.remove("b_1.vtu")
    assert "b_1.vtu" in refusal("diff", a, b)
    assert "b_1.vtu" in refusal("diff", save_pvd("a.pvd", "b_1.vtu"), "a.pvd")


def test_a_collection_has_times_and_an_order():
    cold, hot = save_piece("cold.vtu", [0]), save_piece("hot.vtu", [0], HEAT + 9)
    a = save_pvd("a.pvd", cold, hot)
    assert kind(a, save_pvd("b.pvd", cold, hot, time=0.5 + 1e-12)) == "noise"
    for other in [{"time": 0.6}, [hot, cold], [cold], [cold, cold]]:
        b = save_pvd("b.pvd", cold, hot, **other) if isinstance(other, dict) else save_pvd("b.pvd", *other)
        assert kind_both_ways(a, b) == "changed"


def test_collections_that_list_each_other_end():
    for folder, shift in [("a", 0), ("b", 1)]:
        save_pvd(f"{folder}/x.pvd", "x.pvd", "y.pvd")
        save_pvd(f"{folder}/y.pvd", "x.pvd", "y.pvd", save_piece(f"{folder}/z.vtu", [0], HEAT + shift))
    assert kind("a/x.pvd", "b/x.pvd") == "changed"
    assert [file["path"] for file in report("diff", "a", "b", code=1)["files"]] == ["x.pvd"]


@pytest.mark.parametrize(
    ("numbers", "expected"), [("1.0 2.0", "metadata"), ("1 2.00000000001", "noise"), ("2 1", "changed")]
)
def test_the_numbers_within_xdmf_are_an_array(numbers, expected):
    text = '<Xdmf><DataItem Format="XML" Dimensions="2">{}</DataItem></Xdmf>'
    assert kind(write("a.xmf", text.format("1 2")), write("b.xmf", text.format(numbers))) == expected


def test_bytes_that_no_external_dataset_has_are_compared():
    a, b = with_raw(Path("a"), HEAT), with_raw(Path("b"), HEAT)
    write("b.raw", Path("b.raw").read_bytes() + b"more")
    assert kind(a, b) == "changed"


def test_an_obj_does_without_its_materials():
    a, b = (write(f"{name}.obj", f"mtllib {name}.mtl\n{TRIANGLE}") for name in "ab")
    assert kind(a, b) == "metadata"
    assert "'a.mtl', which is missing" in found(a, b)["notes"][0]
    write("a.mtl", "newmtl paint\nKd 1 0 0\n")
    assert kind_both_ways(a, b) == "changed"
    assert kind(a, b, "--geometry-only") == "metadata"


def test_a_texture_counts_by_its_pixels():
    def save(folder, colour):
        picture, text = io.BytesIO(), PngImagePlugin.PngInfo()
        text.add_text("Comment", folder)
        Image.new("RGB", (2, 2), colour).save(picture, "png", pnginfo=text)
        write(f"{folder}/lib/maps/my {folder}.png", picture.getvalue())
        write(f"{folder}/lib/x.mtl", f"newmtl paint\r\nmap_Kd -s 2 2 1 maps\\my {folder}.png\r\n")
        return write(f"{folder}/x.obj", f"mtllib none.mtl lib/x.mtl\n{TRIANGLE}")

    assert kind(save("a", "red"), save("b", "red")) == "metadata"
    assert kind(save("a", "red"), save("b", "blue")) == "changed"
