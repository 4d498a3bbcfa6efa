import dataclasses
import datetime
import itertools
import json
import pickle
import shutil
import subprocess
import threading
from collections import OrderedDict, deque
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from ordito_audit import assert_repeats, compare
from ordito_audit.native import installed
from ordito_audit.snapshot import snapshot

VERTICES = np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 3]], "f8")
FACES = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])


@dataclasses.dataclass
class Fit:
    loss: float
    name: str | None = None


@pytest.mark.parametrize(
    ("a", "b", "kind"),
    [
        (VERTICES, np.asfortranarray(VERTICES), "identical"),
        ([float("nan")], [float("nan")], "identical"),
        (VERTICES, VERTICES * (1 + 1e-9), "noise"),
        ({"a/b": [Fit(0.1 + 0.2)]}, {"a/b": [Fit(0.3)]}, "noise"),
        ((VERTICES, FACES), (VERTICES[::-1], 3 - FACES[::-1]), "reordered"),
        ((VERTICES, FACES), (VERTICES, FACES[:, ::-1]), "changed"),
        ([2**70, 1.0], [2**70 + 1, 1.0], "changed"),
        ([2**60, 1.0], [2**60 + 1, 1.0], "changed"),
        ([[1], [2, 3]], [[1, 2], [3]], "changed"),
        ([np.str_("a"), [np.str_("a"), "b"]], ["a", ["a", "b"]], "identical"),
        ([1, None], [1, "None"], "changed"),
        ({"x": 1, "y": []}, {"x": 1}, "changed"),
        ({"k" * 300 + "a": b"x"}, {"k" * 300 + "b": b"x"}, "changed"),
        (np.ma.array([1.0], mask=[0]), np.ma.array([1.0], mask=[1]), "changed"),
    ],
)
def test_kinds(a, b, kind):
    found = compare(a, b)
    assert (found.kind, bool(found)) == (kind, kind == "identical")


def test_allowances_and_tolerances():
    assert compare(1.0, 1 + 1e-9, allow="noise")
    assert not compare(1.0, 1 + 1e-9, allow=["noise", "metadata"], ulps=4)
    assert compare(1.0, 1.25, allow="noise", abs=0.5)
    with pytest.raises(ValueError, match="nosie"):
        assert_repeats(lambda: 1, allow="nosie")


def test_tensors():
    torch = pytest.importorskip("torch", reason="skipped: torch is not installed")
    layer = torch.nn.Linear(3, 2).bfloat16()
    assert compare(layer.state_dict(), dict(layer.named_parameters()))
    assert compare(layer.weight, -layer.weight).kind == "changed"
    assert_sees(lambda unit="m": tagged(torch.ones(2), unit), unit="mm")
    assert_sees(lambda slope=0.1: torch.nn.Sequential(layer, torch.nn.LeakyReLU(slope)), slope=0.2)
    vertices, faces = torch.nn.Parameter(torch.tensor(VERTICES)), torch.tensor(FACES)
    assert compare((vertices, faces), (VERTICES, FACES))


def test_a_rare_difference_in_a_reused_buffer_is_found():
    calls, buffer = itertools.count(1), np.zeros(5)

    def function():
        buffer[3] = next(calls) == 1500
        return {"depth": buffer}

    with pytest.raises(AssertionError, match=r"(?s)call 1500 of 2000 differs from the first: changed.*\['depth'\]"):
        assert_repeats(function, runs=2000)
    assert_repeats(function, runs=300)
    assert next(calls) == 1801


def test_files_are_read_in_their_format(tmp_path):
    calls = itertools.count()

    def export():
        (tmp_path / "a.obj").write_text(f"# {next(calls)}\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
        return tmp_path / "a.obj"

    assert_repeats(export, runs=3, allow="metadata")
    with pytest.raises(AssertionError, match="metadata"):
        assert_repeats(export)


def test_nothing_passes_uncompared():
    deep = []
    for _ in range(200):
        deep = [deep]
    for result, error in (None, ValueError), ([], ValueError), ([object()], TypeError), (deep, ValueError):
        with pytest.raises(error, match="result"):
            assert_repeats(lambda result=result: result)
    with pytest.raises(ValueError, match="at least 2"):
        assert_repeats(lambda: 1, runs=1)


def test_nothing_that_the_command_sees_is_lost(tmp_path):
    def scene(name, buffer):
        (tmp_path / name).mkdir()
        (tmp_path / name / "data.bin").write_bytes(np.float32(buffer).tobytes())
        (tmp_path / name / "scene.gltf").write_text(
            """{"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}],
            "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
            "buffers": [{"uri": "data.bin", "byteLength": 36}],
            "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
            "bufferViews": [{"buffer": 0, "byteLength": 36}]}"""
        )
        (tmp_path / f"{name}-links").mkdir()
        (tmp_path / f"{name}-links/inner").symlink_to(tmp_path / name)
        return tmp_path / name / "scene.gltf", tmp_path / f"{name}-links"

    for a, b in zip(scene("a", np.eye(3)), scene("b", 2 * np.eye(3)), strict=True):
        assert compare(a, b).kind == "changed"
    steps = [("scale", 2), ("shift", 1)]
    assert compare(OrderedDict(steps), OrderedDict(steps[::-1])).kind == "changed"
    assert compare(OrderedDict(steps), dict(steps[::-1])).kind == "identical"


def test_a_path_brings_the_files_that_it_refers_to(tmp_path):
    (tmp_path / "part.obj").write_text("mtllib part.mtl\nusemtl m\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")

    def export(red):
        (tmp_path / "part.mtl").write_text(f"newmtl m\nKd {red} 0 0\n")
        return {"mesh": tmp_path / "part.obj"}

    assert_repeats(lambda: export(1), runs=2)
    reds = itertools.count()
    with pytest.raises(AssertionError, match="Kd"):
        assert_repeats(lambda: export(next(reds)), runs=2, allow="metadata")


def test_arrays_can_be_set_apart():
    points = np.random.default_rng(3).random((40, 3))
    a, b = ({"points": rows, "loss": np.linspace(1, 2, 40)} for rows in (points, points[::-1]))
    assert not compare(a, b, allow="reordered")
    assert compare(a, b, allow="reordered", apart="loss")


def test_keys_can_be_ignored():
    assert compare({"x": 1.5, "seconds": 2.5}, {"x": 1.5, "seconds": 3.5}, ignore="sec*")
    assert not compare({"x": 1.5, "seconds": 2.5}, {"x": 2.5, "seconds": 2.5}, ignore=["sec*"])
    with pytest.raises(ValueError, match="ignored"):
        compare({"x": 1.5}, {"x": 2.5}, ignore="*")


@pytest.mark.parametrize("corners", [3, 4, 8])
def test_meshes_of_any_cell_and_their_objects(corners):
    random = np.random.default_rng(corners)
    vertices, heat, order = random.random((30, 3)), random.random(30), random.permutation(30)
    cells = np.array([random.permutation(30)[:corners] for _ in range(50)])
    moved = vertices[order], np.argsort(order)[cells][::-1]
    assert compare((vertices, cells), moved).kind == "reordered"
    assert compare((vertices, cells), (moved[0], cells)).kind == "changed"

    def mesh(vertices, faces, heat):
        return SimpleNamespace(vertices=vertices, faces=faces, vertex_attributes={"heat": heat})

    assert compare(mesh(vertices, cells, heat), mesh(*moved, heat[order])).kind == "reordered"
    assert compare(mesh(vertices, cells, heat), mesh(*moved, heat)).kind == "changed"


def test_a_mesh_moves_only_with_the_arrays_beside_it(tmp_path):
    random = np.random.default_rng(1)
    vertices, heat, order, marks = random.random((30, 3)), random.random(30), random.permutation(30), np.array([3, 17])
    faces, numbers = np.array([random.permutation(30)[:3] for _ in range(50)]), np.argsort(order)
    meshes = (vertices, faces), (vertices[order], numbers[faces])
    files = tmp_path / "a.ply", tmp_path / "b.ply"
    for file, mesh in zip(files, meshes, strict=True):
        file.write_bytes(snapshot(mesh)["result.ply"])
    for a, b in meshes, files:
        for stays, moved in (heat, heat[order]), (marks, numbers[marks]):
            assert compare((a, stays), (b, stays)).kind == "changed"
            assert compare((a, stays), (b, moved)).kind == "reordered"


def test_a_module_counts_by_its_name():
    assert_sees(lambda xp=np: SimpleNamespace(xp=xp), xp=json)


def test_sparse_matrices_are_their_entries():
    sparse = pytest.importorskip("scipy.sparse", reason="skipped: SciPy is not installed")
    matrix = sparse.random(20, 30, 0.2, "csr", random_state=1)
    assert compare(matrix, matrix.tocsc()).kind == "identical"
    assert compare(matrix, matrix * (1 + 1e-12)).kind == "noise"
    assert compare(matrix, matrix[::-1]).kind == "changed"


def library(name):
    return pytest.importorskip(name, reason=f"skipped: {name} is not installed")


def assert_sees(make, **changes):
    """Two that are made alike are identical, and each of the keywords makes another."""
    assert compare(make(), make()).kind == "identical"
    kinds = {name: compare(make(), make(**{name: other})).kind for name, other in changes.items()}
    assert kinds == dict.fromkeys(changes, "changed")


class Slotted:
    __slots__ = ("__unit", "values")

    def __init__(self, values=(1.0, 2.0), unit="m"):
        self.values, self.__unit = np.array(values), unit

    def __array__(self, dtype=None, copy=None):
        return self.values


class Tagged(np.ndarray):
    pass


class Settings(dict):
    pass


class Length(float):
    pass


class Key:
    def __init__(self, number):
        self.number = number

    def __repr__(self):
        return "Key"


def tagged(value, tag):
    value.tag = tag
    return value


@pytest.mark.parametrize(
    "make",
    [
        lambda n: Slotted(unit=str(n)),
        lambda n: tagged(VERTICES.view(Tagged), n),
        lambda n: (tagged(VERTICES.view(Tagged), n), FACES),
        lambda n: tagged(Settings(x=1), n),
        lambda n: tagged(OrderedDict(x=1), n),
        lambda n: [tagged(Length(2), n), tagged(Length(3), 0)],
        lambda n: [tagged(Fit(1.0), n), tagged(Fit(2.0), 0)],
        lambda n: VERTICES.view([Tagged, np.matrix][n]),
        lambda n: {Key(n): 1},
        lambda n: {1, "a", n + 2},
        lambda n: deque([1.0], maxlen=n + 1),
        lambda n: datetime.datetime(2020, 1, 1, 0, 0, n),
        lambda n: np.random.default_rng(n),
        lambda n: [np.sin, np.cos][n],
        lambda n: np.ma.array([1.0, n], mask=[0, 1]),
        lambda n: np.ma.array([1.0, 2.0], fill_value=n),
        lambda n: np.ma.array([(1.0, n)], "f8,i8", mask=[(0, 1)]),
        lambda n: [np.ma.masked, n],
        lambda n: np.array([(None,)], [("ab"[n], "O")]),
        lambda n: SimpleNamespace(vertices=VERTICES, faces=FACES, uv=VERTICES + n),
        lambda n: SimpleNamespace(vertices=VERTICES, lines=FACES[:, n : n + 2]),
        lambda n: {"created": f"2020-01-01 10:00:0{n}"},
        lambda n: ["loss 0.1", f"loss 0.3000000{n}"],
        lambda n: ["a\nb\n", "b\na\n"][n],
        lambda n: ["a\n", "a\r\n"][n],
        lambda n: ["a" + "\0" * n, "bb"],
        lambda n: chr(0xD800 + n),
        lambda n: {"\ud800/\0": [1, True][n]},
    ],
)
def test_all_that_an_object_holds_is_compared(make):
    assert_sees(lambda n=0: make(n), n=1)


def test_numbers_in_objects_have_a_tolerance():
    assert compare(Slotted(), Slotted((1.0, 2 + 1e-9))).kind == "noise"
    assert compare(np.ma.array([1.0, 2.0], mask=[0, 1]), np.ma.array([1.0, 3.0], mask=[0, 1]), ignore="hidden")


def test_what_cannot_be_read_is_refused_by_name():
    for part, kind in (threading.Lock(), "lock"), (lambda: 1, "function"), ((x for x in "a"), "generator"):
        with pytest.raises(TypeError, match=rf"result\['a'\]\.part is of the type \S*{kind}"):
            compare(*[{"a": SimpleNamespace(part=part)}] * 2)
    assert compare(*[SimpleNamespace(x=1, lock=threading.Lock())] * 2, ignore="lock")
    with pytest.raises(ValueError, match="ignored"):
        compare(Fit(1.0), Fit(2.0), ignore="*")


def test_cycles_are_followed_once():
    def clique(weight=1.0):
        nodes = [SimpleNamespace(weight=1.0) for _ in range(15)]
        for node in nodes:
            node.others = list(nodes)
        nodes[-1].weight = weight
        return nodes

    assert_sees(clique, weight=2.0)
    rows = []
    rows += [[rows] * 100] * 100
    assert compare(rows, rows)


@pytest.mark.parametrize("record", [dict, lambda **fields: tuple(fields.values()), lambda **fields: Fit(**fields)])
def test_records_are_columns_whose_order_counts(record):
    def records(last=999.5, name="x", step=1):
        return [*(record(loss=n + 0.5, name=f"n{n}") for n in range(999)), record(loss=last, name=name)][::step]

    assert len(snapshot(records())) <= 4
    assert_sees(records, last=0.0, name="y", step=-1)
    assert compare(records(), records(last=999.5 + 1e-9)).kind == "noise"
    assert len(snapshot(([0.5] * 1000, [1] * 1000))) == 2


def test_equal_results_need_no_process(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    np.savez("a.npz", VERTICES)
    shutil.copy("a.npz", "b.npz")
    command = [installed().command, "diff", "a.npz", "b.npz", "--allow=noise", "--abs=0.5", "-o", "report.json"]
    text = subprocess.check_output(command, text=True)
    compare(1, 1, allow="noise", abs=0.5).report.clear()
    with pytest.raises(ValueError, match="nosie"):
        compare(1, 1, allow="nosie")
    monkeypatch.delattr(subprocess, "run")
    found = compare(VERTICES, VERTICES, allow="noise", abs=0.5)
    assert (found.text, found.report) == (text, json.loads((tmp_path / "report.json").read_text()))


@pytest.mark.parametrize("name", ["flow", "größe", "a=b, c"])
def test_tolerances_by_name(name):
    a, b = {name: [1.0, 2.0], "p": 1.0}, {name: [1.0, 2.25], "p": 1.0}
    assert compare(a, b, allow="noise", abs={f"result[{name!r}]": 0.5})
    assert compare(a, b, allow="noise", rel={name: 0.2}, ulps={"p": 1})
    assert not compare(a, b, allow="noise", abs={"p": 0.5})
    assert compare(a, b, allow="noise", abs={"*": 0.5, "p": 0})
    assert_repeats(lambda: a, abs={name: 0.5})


def test_a_result_against_its_stored_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arrays, tree = {"v": VERTICES, "steps": 3}, {"loss": [0.5, 0.25], "seconds": 2.5}
    np.save("a.npy", VERTICES)
    np.savez("a.npz", **arrays)
    Path("a.json").write_text(json.dumps(tree, indent=2))
    Path("a.pkl").write_bytes(pickle.dumps(tree, 2))
    Path("a.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 2 0\nf 1 2 3\n")
    Path("a.off").write_text("OFF\n3 1 0\n0 0 0\n1 0 0\n0 2 0\n3 0 1 2\n")
    triangle = np.array([[0, 1, 2]])
    for file, same, other in [
        ("a.npy", VERTICES, 2 * VERTICES),
        ("a.npz", arrays, {**arrays, "steps": 4}),
        ("a.json", tree, {**tree, "seconds": 3.5}),
        ("a.pkl", tree, {**tree, "seconds": 3.5}),
        ("a.obj", (VERTICES[:3], triangle), (VERTICES[1:], triangle)),
        ("a.obj", Path("a.off"), (VERTICES, FACES)),
    ]:
        assert compare(same, Path(file), allow="metadata"), file
        assert compare(Path(file), other).kind == "changed", file
    assert compare({**tree, "seconds": 3.5}, Path("a.json"), allow="metadata", ignore="s[a-e]c*")
    with pytest.raises(TypeError, match=r"result\.tag"):
        compare(tagged(VERTICES.view(Tagged), "mm"), Path("a.npy"))
    with pytest.raises(TypeError, match="give both paths"):
        compare(arrays, Path("a.obj"))


def test_convex_hulls():
    spatial = library("scipy.spatial")
    assert_sees(lambda scale=1: spatial.ConvexHull(scale * VERTICES), scale=2)


def test_units_of_pint():
    pint = library("pint")
    assert_sees(lambda unit="m": pint.Quantity(VERTICES, unit), unit="mm")
    assert compare(pint.Quantity(VERTICES, "m"), pint.Quantity(VERTICES * (1 + 1e-9), "m")).kind == "noise"


def test_units_of_astropy():
    units = library("astropy.units")
    assert_sees(lambda unit="m": VERTICES * units.Unit(unit), unit="mm")
    assert_sees(lambda unit="m": np.ma.array(VERTICES * units.Unit(unit)), unit="mm")
    assert compare(VERTICES * units.m, VERTICES * (1 + 1e-9) * units.m).kind == "noise"


def test_pandas():
    pd = library("pandas")

    def frame(x=2.5, names="xy", order=1, index="abc", count=2**60, zone="UTC", kinds="uvw", note="", word=None):
        columns = {
            names[0]: [0.5, 1.5, x],
            names[1]: [3.0, 5.0, 4.0],
            "count": pd.array([7, None, count], "Int64"),
            "time": pd.date_range("2020-01-01", periods=3, tz="UTC").tz_convert(zone),
            "kind": pd.Categorical(list("uvu"), list(kinds)),
            "word": ["a", "b", word],
        }
        made = pd.DataFrame(dict(list(columns.items())[::order]), index=list(index))
        made.attrs["note"] = note
        return made

    assert_sees(frame, x=3.0, names="yx", order=-1, index="acb", count=2**60 + 1, zone="Asia/Tokyo", kinds="uvx")
    assert_sees(frame, note="mm", word="")
    assert_sees(lambda name="a", index=(1, 2): pd.Series([5, 3], index, name=name), name="b", index=(2, 1))
    assert_sees(lambda last=2: pd.DataFrame([[1, last]], columns=["a", "a"]), last=3)
    assert_sees(lambda by=("kind", "word"): frame().set_index(list(by)), by=("word", "kind"))
    assert compare(frame(), frame(x=2.5 + 1e-9)).kind == "noise"
    assert compare(frame(), frame(x=3.0), ignore="x")
    a, b = frame(names=["index", "y"]), frame(names=["index", "y"], x=3.0)
    found = compare(a, b, ignore="index")
    assert found and "left out of the comparison: result['index']." in found.text
    assert not compare(a, b.set_axis(list("cba")), ignore="index")
    assert compare(a, a.set_axis(list("cba")), ignore=".index")
    numbers = frame()[["x", "y"]]
    assert compare(numbers, numbers[::-1]).kind == "reordered"


def test_xarray():
    xr = library("xarray")

    def field(scale=1.0, dims="xy", start=0, unit="m", name="h"):
        return xr.DataArray(scale * np.eye(2), {"x": [start, 5]}, list(dims), name, {"units": unit})

    assert_sees(field, scale=2.0, dims="yx", start=1, unit="mm", name="g")
    assert_sees(lambda title="a", **rest: field(**rest).to_dataset().assign_attrs(title=title), title="b", unit="mm")
    assert compare(field(), field(1 + 1e-9)).kind == "noise"


def test_pyvista(tmp_path):
    pv = library("pyvista")

    def surface(scale=1.0, heat=1.0, note="a"):
        made = pv.PolyData.from_regular_faces(scale * VERTICES, FACES)
        made.point_data["heat"], made.field_data["note"] = heat * np.arange(4), [note]
        return made

    assert_sees(surface, scale=2.0, heat=2.0, note="b")
    assert_sees(lambda name="a", **rest: pv.MultiBlock({name: surface(**rest)}), name="b", heat=2.0)
    assert_sees(lambda spacing=(1, 1, 1): pv.ImageData(dimensions=(2, 2, 2), spacing=spacing), spacing=(1, 1, 2))
    assert compare(surface(), surface(1 + 1e-9)).kind == "noise"
    assert compare(surface(), surface(heat=2.0), ignore="heat")
    assert_sees(lambda scale=1: pv.PointSet(scale * VERTICES), scale=2)
    assert compare(surface().points, VERTICES)
    surface().save(tmp_path / "a.vtp", binary=False)
    assert compare(surface(), tmp_path / "a.vtp", allow="metadata")
    assert compare(surface(heat=2.0), tmp_path / "a.vtp", allow="metadata", ignore="heat")


def test_manifold3d():
    manifold = library("manifold3d")

    def solid(radius=0.5, colour=0.0):
        cut = manifold.Manifold.cube() - manifold.Manifold.sphere(radius)
        return cut.set_properties(1, lambda position, old: [colour])

    assert_sees(solid, radius=0.6, colour=1.0)
    assert_sees(lambda radius=0.5: solid(radius).to_mesh(), radius=0.6)
    assert_sees(lambda radius=0.5: manifold.CrossSection.circle(radius), radius=0.6)


def test_trimesh():
    trimesh = library("trimesh")

    def mesh(**given):
        return trimesh.Trimesh(VERTICES, FACES, process=False, **given)

    def textured(uv=0.0):
        return mesh(visual=trimesh.visual.TextureVisuals(uv=VERTICES[:, :2] + uv))

    assert_sees(mesh, vertex_normals=np.eye(3)[[0, 1, 2, 0]], face_colors=[9, 9, 9], metadata={"units": "mm"})
    assert_sees(textured, uv=0.5)
    assert_sees(lambda colors=(1, 2, 3, 4): trimesh.PointCloud(VERTICES, colors), colors=(4, 3, 2, 1))
    assert_sees(lambda order=1: trimesh.load_path(VERTICES[::order]), order=-1)
    assert_sees(lambda shift=0.0: trimesh.Scene({"a": mesh()}).apply_translation([shift, 0, 0]), shift=1.0)
    used, painted = mesh(), mesh()
    assert used.volume > 0 and len(used.vertex_normals) == len(used.visual.vertex_colors) == 4
    assert compare(used, (VERTICES, FACES))
    painted.visual.vertex_colors[0] = 9
    assert compare(used, painted).kind == "changed"


def test_open3d():
    o3d = library("open3d")
    vectors = o3d.utility.Vector3dVector

    def mesh(**given):
        made = o3d.geometry.TriangleMesh(vectors(VERTICES), o3d.utility.Vector3iVector(FACES))
        for name, item in given.items():
            setattr(made, name, item)
        return made

    def lines(first=0):
        return o3d.geometry.LineSet(vectors(VERTICES), o3d.utility.Vector2iVector(FACES[:, first : first + 2]))

    image = o3d.geometry.Image(np.ones((2, 2, 3), "u1"))
    assert_sees(mesh, vertex_normals=vectors(VERTICES), vertex_colors=vectors(VERTICES), textures=[image])
    assert_sees(lines, first=1)
    assert_sees(lambda scale=1: o3d.t.geometry.PointCloud(scale * VERTICES), scale=2)
    assert compare(mesh(), (VERTICES, FACES))
    with pytest.raises(TypeError, match="VoxelGrid"):
        compare(o3d.geometry.VoxelGrid(), o3d.geometry.VoxelGrid())
