"""The exact operations on each library's arrays. Expected values come from fractions."""

import ctypes
import importlib
import subprocess
import threading
from fractions import Fraction
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest

import ordito_audit as oa
from ordito_audit import native

CORNER = np.array([[0, 0, 0], [1.25, 0, 0], [0, 2, 0], [0, 0, 3]], "f4")
FACES = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])


def module(name):
    return pytest.importorskip(name, reason=f"skipped: {name} is not installed")


def torch_on_gpu():
    torch = module("torch")
    if not torch.cuda.is_available():
        pytest.skip("skipped: there is no GPU")
    return torch


@pytest.fixture(params=["numpy", "torch", "torch on a GPU", "cupy", "jax.numpy"])
def given(request):
    if request.param == "torch on a GPU":
        torch = torch_on_gpu()
        return lambda array: torch.tensor(array, device="cuda")
    library = module(request.param)
    return lambda array: library.asarray(np.array(array))


def exact(values):
    return float(sum(map(Fraction, np.ravel(values).tolist()), Fraction()))


def cancelling(*shape):
    """Each column has a small sum, far below its terms."""
    random = np.random.default_rng(1)
    large = random.normal(size=shape) * 2.0 ** random.integers(0, 100, shape)
    return np.concatenate([large, random.integers(-9, 9, shape), -large]).astype("f4")


def test_results_are_exact_and_of_the_inputs_kind(given):
    values, index = cancelling(40, 3, 2), np.tile(np.arange(40, dtype="i4") % 5, 3)
    array = given(values)
    total, sums = oa.sum(array), oa.scatter(array, given(index), 6)
    for result in total, sums:
        assert (type(result), result.dtype) == (type(array), array.dtype)
        assert getattr(result, "device", None) == getattr(array, "device", None)
    assert total.shape == () and float(total) == exact(values)
    expected = [[[exact(values[index == g, i, j]) for j in range(2)] for i in range(3)] for g in range(6)]
    assert sums.tolist() == expected
    assert float(oa.sum(given(np.ones(3, "f4")))) == 3 and float(total) == exact(values)


@pytest.mark.parametrize("count", [0, 1, 33, 5000])
def test_each_running_sum_is_exact(given, count):
    values = cancelling(count)
    expected = np.array([float(each) for each in accumulate(map(Fraction, values.tolist()))])
    nearest = expected.astype("f4")
    is_sure = np.nextafter(expected, 0).astype("f4") == np.nextafter(expected, 2 * expected).astype("f4")
    found = np.array(oa.cumsum(given(values)).tolist(), "f4")  # Rounding twice may go astray only at a tie.
    assert found.shape == values.shape and (found == nearest)[is_sure].all() and is_sure.sum() >= 0.9 * len(values)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_running_sums_pass_through_overflow_and_keep_what_is_not_finite(given, dtype):
    big = np.finfo(dtype).max
    values = given(np.array([big, big, -big, -big, 1, np.inf, 1, -np.inf, 1], dtype))
    if values.dtype.itemsize < np.dtype(dtype).itemsize:
        pytest.skip("skipped: this library has no float64 by default")
    np.testing.assert_equal(oa.cumsum(values).tolist(), [big, np.inf, big, 0, 1, np.inf, np.inf, np.nan, np.nan])


def test_a_long_scan_has_the_sums_of_integers(given):
    values = np.random.default_rng(2).integers(-(2**23), 2**24, 3_000_001)
    found = oa.cumsum(given(values.astype("f4")))
    assert (np.array(found.tolist()) == values.cumsum().astype("f4")).all()


@pytest.mark.parametrize("cut", [lambda x: x[::2], lambda x: x[:, 1], lambda x: x[::2, ::2, ::2], lambda x: x[:, :0]])
def test_strided_arrays(given, cut):
    values = np.arange(6 * 5 * 5, dtype="f4").reshape(6, 5, 5)
    array, part = cut(given(values)), cut(values)
    assert float(oa.sum(array)) == exact(part)
    assert oa.scatter(array, given(np.zeros(2 * len(part), "i4"))[::2], 1).tolist() == [part.sum(0).tolist()]


def test_numpys_own_layouts():
    values = np.arange(12, dtype="f8").reshape(3, 4)
    unaligned = np.frombuffer(b"x" + values.tobytes(), "f8", offset=1)
    for array in values[::-1, ::-1], values.T, values.astype(">f8"), unaligned, values.astype("f2"):
        assert oa.sum(array) == 66
    assert oa.sum(np.broadcast_to(np.float32(0.1), (10**6,))) == np.float32(Fraction(float(np.float32(0.1))) * 10**6)


def test_a_strided_array_is_not_copied():
    import tracemalloc

    values, index = np.ones((100_000, 40), "f4")[::2, ::2], np.zeros(50_000, "i8")
    tracemalloc.start()
    assert oa.scatter(values, index, 1)[0, 0] == 50_000 and oa.sum(values.T) == 10**6
    assert tracemalloc.get_traced_memory()[1] < values.nbytes / 10
    tracemalloc.stop()


def test_other_threads_run_during_a_call():
    values, seen = np.broadcast_to(np.ones(1000), (200_000, 1000)), []
    oa.sum(values[:1])
    worker = threading.Thread(target=oa.sum, args=(values,))
    worker.start()
    while worker.is_alive():
        seen.append(worker.join(0.0005))
    assert len(seen) > 10


def test_meshes(given):
    vertices, faces = given(CORNER + 50_000), given(FACES)
    assert float(oa.volume(vertices, faces)) == 1.25
    area = 1.25 + 1.875 + 3 + (1.25**2 + 1.875**2 + 3**2) ** 0.5
    assert float(oa.area(vertices, faces)) == pytest.approx(area)
    assert oa.vertex_areas(vertices, faces).tolist()[0] == pytest.approx(6.125 / 3)
    assert oa.normals(vertices, faces).tolist()[0] == pytest.approx(-np.array([3, 1.875, 1.25]) / (area - 6.125))
    points, chosen = (np.array(each.tolist()) for each in oa.sample(given(CORNER), faces, 500, seed=7))
    assert set(chosen) == {0, 1, 2, 3} and (points[chosen == 0, 2] == 0).all()
    weights = oa.gradient(given(CORNER), faces, given(np.ones((500, 3), "f4")), seed=7).tolist()
    assert (np.array(weights) * CORNER).sum(0) == pytest.approx(points.sum(0), rel=1e-5)


@pytest.mark.parametrize("spokes", [5, 3000])
def test_a_topology_gives_the_bits_of_its_faces(given, spokes):
    """A cone, whose tip has every face, beside a vertex that has none."""
    angles = np.arange(spokes) * 2 * np.pi / spokes
    points = np.vstack([np.c_[np.cos(angles), np.sin(angles), 0 * angles], [[0.1, 0.2, 1], [9, 9, 9]]]).astype("f4")
    faces = given(np.c_[np.arange(spokes), (np.arange(spokes) + 1) % spokes, np.full(spokes, spokes)].astype("i4"))
    topology = oa.Topology(faces, len(points))
    for vertices in given(points), given(points * [1, 1e-3, 1e4] + 7):
        for operation in oa.volume, oa.area, oa.vertex_areas, oa.normals:
            assert operation(vertices, topology).tolist() == operation(vertices, faces).tolist()
    assert oa.normals(given(points), topology).tolist()[-2:] == [pytest.approx([0, 0, 1], abs=1e-6), [0, 0, 0]]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: oa.sum([1.0]), TypeError, "not list"),
        (lambda: oa.sum(FACES), TypeError, "not int64"),
        (lambda: oa.sum(np.ma.array([1.0], mask=[1])), TypeError, "not MaskedArray"),
        (lambda: oa.scatter(CORNER, CORNER[:, 0], 4), TypeError, "index must be of int32 or int64"),
        (lambda: oa.scatter(CORNER, FACES[:3, 0], 4), ValueError, r"shapes are \(3,\) and \(4, 3\)"),
        (lambda: oa.scatter(CORNER, FACES[:, 1], 3), ValueError, "index 2 is 3, but there are 3 groups"),
        (lambda: oa.scatter(CORNER, FACES[:, 1], -1), ValueError, "groups must be from 0"),
        (lambda: oa.scatter(CORNER, FACES[:, 1], 4.0), TypeError, "whole number"),
        (lambda: oa.volume(CORNER[:, :2], FACES), ValueError, r"vertices must have the shape \(n, 3\)"),
        (lambda: oa.volume(CORNER, FACES + 2**32), ValueError, "face 0"),
        (lambda: oa.volume(CORNER * np.nan, FACES), ValueError, "vertex 0"),
        (lambda: oa.sample(CORNER * 0, FACES, 5), ValueError, "area"),
        (lambda: oa.Topology(FACES, 3), ValueError, "face 1"),
        (lambda: oa.normals(CORNER[:3], oa.Topology(FACES, 4)), ValueError, "topology"),
    ],
)
def test_bad_input_names_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_derivatives():
    torch = module("torch")
    values, index = torch.randn(7, 2, dtype=torch.float64, requires_grad=True), torch.tensor([0, 2, 2, 1, 0, 2, 0])
    assert torch.autograd.gradcheck(lambda x: oa.scatter(x, index, 4), values, check_forward_ad=True)
    assert torch.autograd.gradcheck(oa.sum, values, check_forward_ad=True)
    assert torch.autograd.gradcheck(oa.cumsum, values, check_forward_ad=True)
    vertices = torch.tensor(CORNER).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda x: oa.sample(x, torch.tensor(FACES[:1]), 20)[0], vertices)


@pytest.mark.parametrize("operation", [oa.volume, oa.area, oa.normals, oa.vertex_areas])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_derivatives_of_the_mesh_operations(operation, device):
    torch = torch_on_gpu() if device == "cuda" else module("torch")
    vertices = torch.tensor(CORNER + 0.3, dtype=torch.float64, device=device, requires_grad=True)
    faces = torch.tensor(FACES[:3], device=device)
    for given in faces, oa.Topology(faces, 4):
        assert torch.autograd.gradcheck(lambda x, given=given: operation(x, given), vertices)


@pytest.mark.parametrize(
    "operation",
    [oa.volume, oa.area, oa.normals, oa.vertex_areas, lambda x, faces: oa.gradient(x.detach(), faces, x), oa.sample],
)
def test_no_derivative_is_dropped(operation):
    torch = module("torch")
    vertices, faces, forward = torch.tensor(CORNER), torch.tensor(FACES), torch.autograd.forward_ad
    arguments = (faces, 5) if operation is oa.sample else (faces,)
    with forward.dual_level(), pytest.raises(NotImplementedError):
        operation(forward.make_dual(vertices, vertices), *arguments)
    with pytest.raises((TypeError, RuntimeError, NotImplementedError)):
        torch.func.jvp(lambda x: operation(x, *arguments), (vertices,), (vertices,))
    vertices.requires_grad_()
    if operation.__name__ == "<lambda>":
        with pytest.raises(NotImplementedError, match="detach"):
            operation(vertices, *arguments)
    with torch.no_grad():
        operation(vertices, *arguments)


def test_bfloat16():
    torch = module("torch")
    assert oa.sum(torch.tensor([256, 1, 2**-60], dtype=torch.bfloat16)) == 258


def test_jax_under_jit_is_refused():
    with pytest.raises(TypeError, match="jit"):
        module("jax").jit(oa.sum)(np.ones(3, "f4"))


def test_a_call_takes_the_callers_stream_and_can_be_captured():
    torch = torch_on_gpu()
    values, index = torch.zeros(10_000, 64, device="cuda"), torch.arange(10_000, device="cuda") % 100
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        assert oa.sum(values.fill_(1)).item() == 640_000
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        sums = oa.scatter(values, index, 100, check=False)
    values.fill_(2)
    graph.replay()
    assert (sums == 200).all()
    with pytest.raises(ValueError, match="index is on the host, but values on cuda:0"):
        oa.scatter(values, index.cpu(), 100)


@pytest.mark.parametrize("name", ["Array", "Mesh", "Topology", "Call"])
def test_the_structures_are_laid_out_as_the_headers_say(name, tmp_path):
    structure, own = getattr(native, name), f"ordito_{name.lower()}"
    checks = [f"sizeof({own}) == {ctypes.sizeof(structure)}"]
    for field, _ in structure._fields_:
        place = getattr(structure, field)
        checks.append(f"offsetof({own}, {field}) == {place.offset} && sizeof({own}::{field}) == {place.size}")
    flags = ["ON_CUDA", "ACCUMULATE", "UNCHECKED", "ASSERT", "ORDINARY", "INT64_FACES", "TOPOLOGY", "KEEP_ZEROS"]
    checks += [f"ORDITO_{flag} == {getattr(native, flag)}" for flag in flags]
    checks += [f"ORDITO_{dtype.upper()} == {code}" for dtype, code in native.TYPES.items()]
    (tmp_path / "a.cpp").write_text(
        "#include <ordito/ordito.h>\n" + "".join(f"static_assert({each});\n" for each in checks)
    )
    include = Path(__file__).parents[2] / "kernels/include"
    subprocess.run(["c++", "-std=c++17", "-fsyntax-only", "-I", include, tmp_path / "a.cpp"], check=True)


def test_every_float16_is_summed_as_itself():
    values = np.arange(1 << 16, dtype="u2").view("f2")
    block = np.zeros(64, "f2")
    for value in values[np.isfinite(values)][::7]:
        block[17] = value
        assert oa.sum(block) == value
    for special in np.inf, -np.inf, np.nan:
        block[17] = special
        np.testing.assert_equal(oa.sum(block), special)


def test_what_autograd_would_get_wrong_is_refused_or_kept_from_it():
    torch = pytest.importorskip("torch", reason="skipped: torch is not installed")
    vertices, faces = torch.tensor(CORNER, requires_grad=True), np.array([[0, 1, 2]])
    for loss in lambda v: oa.area(v, faces), lambda v: oa.sample(v, faces, 5)[0].square().sum():
        with pytest.raises(NotImplementedError, match="second derivative"):
            torch.autograd.functional.hessian(loss, vertices)
    with pytest.raises(TypeError, match="jit.trace"):
        importlib.import_module("torch.jit._trace").trace(oa.sum, torch.ones(3))  # Newer versions have hidden it.
    area, sums = oa.area(vertices, faces), oa.scatter(vertices[:3, 0], faces[0], 3)
    faces[:] = 0
    assert torch.autograd.grad(area, vertices)[0][1].tolist() == [1, 0, 0]
    assert torch.autograd.grad(sums[1], vertices)[0][:, 0].tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("groups", [1, 40, 200_000])
def test_group_sums_over_all_exponents_with_ties_and_cancelling(dtype, groups):
    random, info = np.random.default_rng(2), np.finfo(dtype)
    # Each sum of the first two is a tie, which only the third, far below, decides.
    ties = np.array([1, info.eps / 2, 0])[None] + [0, 0, 1] * random.choice([-1, 0, 1], (300, 1)) * info.tiny
    wide = random.normal(size=3000) * 2.0 ** random.integers(info.minexp - 9, info.maxexp - 20, 3000)
    places = random.integers(0, min(groups, 600), 3000)
    for values, index in [
        (ties.ravel(), np.arange(900) // 3 % groups),
        (wide, places),
        (np.r_[wide, ties.ravel(), -wide], np.r_[places, np.arange(900) // 3 % groups, places]),
    ]:
        order = random.permutation(len(index))
        values, index = values[order].astype(dtype), index[order]
        sums = oa.scatter(values, index, groups)
        for group in range(min(groups, 600)):
            total = sum(map(Fraction, values[index == group].tolist()), Fraction())
            near = np.array(float(total), dtype)
            around = [np.nextafter(near, -np.inf, dtype=dtype), near, np.nextafter(near, np.inf, dtype=dtype)]
            best = min(around, key=lambda x: (abs(Fraction(float(x)) - total), int(x.view(f"u{dtype[1]}")) % 2))
            assert sums[group] == best


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_gradient_of_a_volume_keeps_its_digits_far_from_the_origin(device):
    torch = torch_on_gpu() if device == "cuda" else module("torch")
    far = torch.tensor(
        CORNER * 0.37 + [1000.1, 2000.2, -3000.3], dtype=torch.float32, device=device, requires_grad=True
    )
    faces = torch.tensor(FACES, device=device)
    oa.volume(far, faces).backward()
    near = (far.detach().double() - far[0].detach()).requires_grad_()
    a, b, c = near[faces].unbind(1)  # Not linalg.det, whose gradient is 0 for a singular matrix.
    ((a * torch.linalg.cross(b, c)).sum() / 6).backward()
    assert (far.grad - near.grad).abs().max() < 1e-7 * near.grad.abs().max()
