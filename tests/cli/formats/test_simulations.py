"""VTK, Gmsh and point clouds."""

import shutil
import struct

import numpy as np
import pytest
from conftest import QUICK, refusal, report, write
from pairs import WRITTEN, edited, found, kind
from vtk_files import CORNERS, HEAT, save_vtk


@pytest.mark.parametrize("other", sorted(path.name for path in WRITTEN.glob("cells-*") if "text" not in path.name))
def test_every_encoding_of_vtk_holds_the_same(other):
    assert kind(WRITTEN / "cells-text.vtu", WRITTEN / other) == "metadata"
    changed = found(edited("cells-text.vtu", b"303.5", b"313.5"), WRITTEN / other)
    assert changed["first"] == "vertex 3, field heat: 313.5 against 303.5"


def test_vtk_as_an_editor_saves_it_holds_the_same():
    text = (WRITTEN / "cells-51-ascii.vtk").read_text()
    assert kind(WRITTEN / "cells-text.vtu", write("a.vtk", "\ufeff" + text.strip().replace("\n", "\r\n"))) == "metadata"


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("skin.vtp", "skin.vtk"),
        ("box-2-text.msh", "box-2-binary.msh"),
        ("cloud-ascii.pcd", "cloud-binary.pcd"),
        ("cloud-ascii.pcd", "cloud-binary_compressed.pcd"),
    ],
)
def test_text_against_binary_is_metadata(a, b):
    assert kind(WRITTEN / a, WRITTEN / b) == "metadata"


def test_the_two_versions_of_gmsh_hold_the_same_mesh():
    # Its text has 16 digits, which is one too few for the entities' bounds.
    assert found(WRITTEN / "box-4-text.msh", WRITTEN / "box-4-binary.msh")["max_relative"] < 1e-15
    assert kind(WRITTEN / "box-2-binary.msh", WRITTEN / "box-4-binary.msh") in ("metadata", "reordered")
    assert kind(WRITTEN / "box-4-text.msh", edited("box-4-text.msh", b"steel", b"glass")) == "changed"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([(10, 1, 2, 3, 4), (10, 0, 1, 2, 3)], "reordered"),
        ([(10, 1, 2, 0, 3), (10, 4, 3, 2, 1)], "reordered"),
        ([(10, 1, 2, 3, 0), (10, 1, 2, 3, 4)], "changed"),  # Inside out, though its corners only moved round.
        ([(9, 0, 1, 2, 3), (10, 1, 2, 3, 4)], "changed"),
        ([(10, 0, 1, 2, 4), (10, 1, 2, 3, 4)], "changed"),
        ([(10, 0, 1, 2, 3)], "changed"),
    ],
)
def test_cells_may_be_reordered_and_turned_and_nothing_else(cells, expected):
    assert kind(save_vtk("a.vtk", [(10, 0, 1, 2, 3), (10, 1, 2, 3, 4)]), save_vtk("b.vtk", cells)) == expected


def test_fields_move_with_their_points():
    a = save_vtk("a.vtk", [(10, 0, 1, 2, 3)])
    assert kind(a, save_vtk("b.vtk", [(10, 4, 3, 2, 1)], CORNERS[::-1], HEAT[::-1] + 1e-9)) == "reordered+noise"
    b = save_vtk("b.vtk", [(10, 4, 3, 2, 1)], CORNERS[::-1])
    assert found(a, b)["moved"] == ["field heat"]
    assert kind(a, b, "--ignore-field", "^heat$") == kind(a, b, "--geometry-only") == "reordered"


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("cells-text.vtu", b"</Piece>", b"<Tool mode='1'/></Piece>"),
        ("box-2-text.msh", b"$EndElements\n", b"$EndElements\n$Loads\n1 5\n$EndLoads\n"),
        ("cloud-ascii.pcd", b"VIEWPOINT 0", b"VIEWPOINT 3"),
    ],
)
def test_what_is_not_understood_is_no_metadata(name, old, new):
    assert kind(WRITTEN / name, edited(name, old, new)) == "changed"


@pytest.mark.parametrize(("name", "volume"), [("cells-lz4.vtu", 1.375), ("skin.vtk", 1.375), ("box-4-binary.msh", 6)])
def test_an_audit_takes_the_surface_of_the_solids(name, volume):
    assert report("volume", WRITTEN / name, *QUICK[:2])["inputs"][0]["results"][0]["exact"] == volume


def test_an_audit_of_a_folder_leaves_out_what_has_no_surface():
    write("in/fluent.msh", '(0 "another format of that name")\n')
    save_vtk("in/lines.vtk", [(3, 0, 1)])
    for name in ["skin.vtp", "scan2.las"]:
        shutil.copy(WRITTEN / name, "in")
    assert [each["path"] for each in report("volume", "in", *QUICK[:2])["inputs"]] == ["in/skin.vtp"]
    assert "no faces" in refusal("volume", "in/scan2.las")


@pytest.mark.parametrize("name", ["scan2.las", "scan4.las"])
def test_las_has_all_its_fields(name):
    contents = (WRITTEN / name).read_bytes()
    start, length = struct.unpack_from("<I", contents, 96)[0], struct.unpack_from("<H", contents, 105)[0]
    records = [contents[at : at + length] for at in range(start, len(contents), length)]
    assert kind(WRITTEN / name, write("b.las", contents[:start] + b"".join(records[::-1]))) == "reordered"
    for at in range(length):
        other = bytearray(contents)
        other[start + 2 * length + at] ^= 0x40
        assert kind(WRITTEN / name, write("b.las", bytes(other))) in ("noise", "changed")
    late = edited(name, struct.pack("<d", 3e8 + 0.25), struct.pack("<d", 3e8 + 1.25))
    assert kind(WRITTEN / name, late) == "changed"


def test_xyz_is_a_cloud_beside_any_other():
    points = np.loadtxt(WRITTEN / "cloud-ascii.pcd", skiprows=10)[:, :3]
    np.savetxt("a.xyz", points)
    np.savetxt("b.xyz", points[::-1], "%.2f", ",", header="X,Y,Z", comments="")
    assert (kind("a.xyz", "b.xyz"), found("a.xyz", "b.xyz")["read_as"]) == ("reordered", "a point cloud")
    assert kind("a.xyz", WRITTEN / "cloud-binary.pcd", "--geometry-only") == "metadata"


@pytest.mark.parametrize("name", sorted(path.name for path in WRITTEN.iterdir() if path.suffix not in (".py", "")))
def test_a_file_that_is_cut_short_is_refused_by_name(name):
    contents = (WRITTEN / name).read_bytes()
    for size in [0, 5, len(contents) // 5]:
        assert f"{name}: " in refusal("diff", write(name, contents[:size]), WRITTEN / name)


def test_packed_splats_are_rows_in_order():
    def save(name, splats, top=2.0):
        head = f"ply\nformat binary_little_endian 1.0\ncomment {name}\nelement chunk 1\nproperty float max_x\n"
        head += "element vertex 2\nproperty uint packed_position\nend_header\n"
        return write(name, head.encode() + struct.pack("<f2I", top, *splats))

    a = save("a.ply", [2**31, 7])
    assert kind(a, save("b.ply", [2**31, 7])) == "metadata"
    assert kind(a, save("b.ply", [2**31, 7], 2.0000003)) == "noise"
    for splats in [2**31 + 1, 7], [7, 2**31]:
        assert kind(a, save("b.ply", splats)) == kind(a, "b.ply", "--geometry-only") == "changed"
    assert "lack a coordinate" in refusal("volume", a)
