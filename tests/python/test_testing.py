import dataclasses
import itertools
from collections import OrderedDict
from types import SimpleNamespace

import numpy as np
import pytest

from ordito_audit import assert_repeats, compare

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
    endless = []
    endless.append(endless)
    for result, error in (None, ValueError), ([], ValueError), ([object()], TypeError), (endless, ValueError):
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


def test_sparse_matrices_are_their_entries():
    sparse = pytest.importorskip("scipy.sparse", reason="skipped: SciPy is not installed")
    matrix = sparse.random(20, 30, 0.2, "csr", random_state=1)
    assert compare(matrix, matrix.tocsc()).kind == "identical"
    assert compare(matrix, matrix * (1 + 1e-12)).kind == "noise"
    assert compare(matrix, matrix[::-1]).kind == "changed"
