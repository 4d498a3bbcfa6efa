"""The kernels that replace PyTorch's, against its float64 results. Without a GPU they replace its CPU kernels."""

import itertools
import subprocess
import sys
import warnings
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path

import pytest

from ordito_audit import exact_torch

torch = pytest.importorskip("torch", "2.9", reason="skipped: torch is not installed")
F = torch.nn.functional
from ordito_audit.pytorch import groups, layers, replace, settings  # noqa: E402

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="skipped: there is no GPU")
pytestmark = pytest.mark.filterwarnings("ignore:index_reduce.. is in beta")
IMAGE, VOLUME = (2, 5, 7, 9), (2, 3, 5, 6, 7)
torch.manual_seed(0)


@contextmanager
def replaced():
    """It fails if none of our kernels gives a result, or if one declines."""
    calls = []

    def watched(kernel, *arguments, **options):
        result = kernel(*arguments, **options)
        calls.append(result is not NotImplemented)
        return result

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        for _, kernels, _ in replace.SWITCHES.values():
            for operator, kernel in kernels.items():
                patch.setitem(kernels, operator, partial(watched, kernel))
        warnings.filterwarnings("error", ".*no exact kernel")
        replace.use(replace.SWITCHES, DEVICE.upper())
        try:
            yield
        finally:
            replace.use(None)
    assert any(calls)


def exact_settings():
    undo = ExitStack()
    settings.apply(torch, undo, True)
    return undo


def ints(low, high, *shape):
    return torch.randint(low, high, shape)


def on(x, *others):
    return [each.to(x.device) for each in others]


def case(name, function, *shapes):
    return pytest.param(function, shapes, id=name)


def grid_cases():
    for mode, padding, align in itertools.product(
        ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection"), (False, True)
    ):
        sample = partial(F.grid_sample, mode=mode, padding_mode=padding, align_corners=align)
        yield case(f"grid {mode} {padding} {align}", sample, IMAGE, (2, 4, 6, 2))
        if mode != "bicubic":
            yield case(f"grid 3d {mode} {padding} {align}", sample, VOLUME, (2, 2, 3, 4, 3))
    yield case(
        "grid of one row",
        partial(F.grid_sample, padding_mode="reflection", align_corners=True),
        (1, 1, 1, 2),
        (1, 9, 40, 2),
    )


def interpolate_cases():
    modes = [("linear", IMAGE[:3], False), ("trilinear", VOLUME, False)]
    modes += itertools.product(("bilinear", "bicubic"), [IMAGE], (False, True))
    sizes = [{"scale_factor": 2}, {"scale_factor": 0.6}, {"scale_factor": 1.7}, {"size": 2}, {"size": 7}]
    for (mode, shape, smooth), size, align in itertools.product(modes, sizes, (False, True)):
        options = {"mode": mode, "antialias": smooth, "align_corners": align, **size}
        yield case(f"interpolate {options}", partial(F.interpolate, **options), shape)


def pool_cases():
    for size in (3, (4, 11)):
        yield case(f"adaptive mean {size}", partial(F.adaptive_avg_pool2d, output_size=size), IMAGE)
        yield case(f"adaptive max {size}", partial(F.adaptive_max_pool2d, output_size=size), IMAGE[1:])
    yield case("adaptive mean 3d", partial(F.adaptive_avg_pool3d, output_size=(2, 4, 9)), VOLUME)
    yield case("adaptive max 3d", partial(F.adaptive_max_pool3d, output_size=(2, 4, 3)), VOLUME)
    for options in [
        (2,),
        (3, 2, 1, True),
        (3, 2, 1, True, False),
        ((2, 3, 1), (1, 2, 3), 0, True),
        (3, 1, 1, False, True, 5),
    ]:
        yield case(f"mean 3d {options}", lambda x, options=options: F.avg_pool3d(x, *options), VOLUME)
    for options in [(2,), (3, 2, 1, 1, True), (2, 1, 1, (2, 1, 3))]:
        yield case(f"max 3d {options}", lambda x, options=options: F.max_pool3d(x, *options), VOLUME[options == (2,) :])


def index_cases():
    row, table, signed = ints(0, 4, 9), ints(0, 4, 2, 8, 3), ints(-2, 2, 3, 4)
    mask, labels = torch.rand(2, 5) > 0.4, ints(0, 5, 2, 7, 9)
    for axis, shapes in enumerate([((5, 3, 8), (9, 3, 8)), ((2, 5, 3), (2, 9, 3)), ((2, 3, 5), (2, 3, 9))]):
        yield case(f"index_add {axis}", lambda x, y, a=axis: x.index_add(a - 3, *on(x, row.int()), y, alpha=2), *shapes)
    yield case("index_add scalar", lambda x, y: x.index_add(0, *on(x, torch.tensor(0)), y), (), ())
    yield case("index_select", lambda x: x.index_select(1, *on(x, row)), IMAGE)
    yield case("gather", lambda x: x.gather(1, *on(x, table)), (3, 5, 4))
    yield case("scatter_add", lambda x, y: x.scatter_add(1, *on(x, table), y), (3, 5, 4), (2, 8, 3))
    yield case(
        "scatter_add rows", lambda x, y: x.scatter_add(0, on(x, row)[0][:, None].expand(9, 8), y), (5, 8), (9, 8)
    )
    for keeps in False, True:
        yield case(
            f"index_reduce {keeps}",
            lambda x, y, k=keeps: x.index_reduce(1, *on(x, row), y, "mean", include_self=k),
            (2, 5),
            (2, 9),
        )
        yield case(
            f"index_reduce prod {keeps}",
            lambda x, y, k=keeps: x.index_reduce(1, *on(x, row), y, "prod", include_self=k),
            (2, 5),
            (2, 9),
        )
        for how in "sum", "mean", "prod":
            yield case(
                f"scatter_reduce {how} {keeps}",
                lambda x, y, k=keeps, h=how: x.scatter_reduce(1, *on(x, table), y, h, include_self=k),
                (3, 5, 4),
                (2, 8, 3),
            )
    yield case("put", lambda x, y: x.permute(1, 0).put(*on(x, signed), y, accumulate=True), (3, 5), (3, 4))
    yield case("index_put", lambda x, y: x.index_put(on(x, signed, signed[0]), y, accumulate=True), IMAGE, (4, 1, 9))
    yield case("index_put mask", lambda x, y: x.index_put(on(x, mask), y, accumulate=True), IMAGE, ())
    yield case("index inner", lambda x: x[:, signed, signed[0]], IMAGE)
    yield case("index apart", lambda x: x[:, signed, :, signed[0]], IMAGE)
    for how in "sum", "mean":
        yield case(f"nll {how}", lambda x, h=how: F.nll_loss(x, *on(x, labels), ignore_index=2, reduction=h), IMAGE)
    yield case(
        "nll weighted",
        lambda x: F.nll_loss(x, *on(x, labels.where(labels != 1, -100), torch.arange(5).to(x.dtype))),
        IMAGE,
    )


def pick_cases():
    for mode, shape, padding in [
        ("reflect", IMAGE[:3], (3, 6)),
        ("reflect", VOLUME, (1, 2, 3, 0, 4, 2)),
        ("reflect", IMAGE, (8, 3, 6, 6)),
        ("reflect", IMAGE[1:], (-1, 8, 3, -2)),
        ("replicate", IMAGE, (-1, 2, 3, -2)),
        ("replicate", IMAGE[1:3], (9, 1)),
        ("replicate", IMAGE, (1, 2, 3, 0)),
        ("replicate", VOLUME[1:], (1, 2, 3, 0, 4, 2)),
    ]:
        yield case(f"pad {mode} {padding}", partial(F.pad, pad=padding, mode=mode), shape)
    for pool, shape in (F.fractional_max_pool2d, IMAGE), (F.fractional_max_pool3d, VOLUME):
        draws = torch.randint(8, (*shape[:2], len(shape) - 2)) / 8
        yield case(f"fractional {shape}", lambda x, p=pool, d=draws: p(x, 2, 3, _random_samples=d.to(x)), shape)


CASES = [*grid_cases(), *interpolate_cases(), *pool_cases(), *index_cases(), *pick_cases()]


def inputs_of(shapes, dtype):
    """Distinct values, so that no maximum is tied, and none at the edge of a pixel."""
    torch.manual_seed(1)
    return [(torch.rand(shape, dtype=torch.float64) * 5 - 2.5).to(dtype) for shape in shapes]


def results_of(function, inputs, dtype):
    inputs = [each.detach().requires_grad_() for each in inputs]
    out = function(*inputs)
    upstream = (torch.arange(out.numel()) * 0.7).sin().view(out.shape).to(dtype).to(out)
    return [
        out.detach(),
        *torch.autograd.grad(out, inputs, channels_last(upstream) if not inputs[0].is_contiguous() else upstream),
    ]


def channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if x.dim() > 2 else x


@pytest.mark.parametrize(("function", "shapes"), CASES)
@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_results_are_those_of_float64_to_rounding(function, shapes, dtype, request):
    dtype, name = getattr(torch, dtype), request.node.name
    if dtype.itemsize == 2 and DEVICE == "cpu" and any(word in name for word in ("'antialias': True", "mean 3d")):
        pytest.skip("skipped: on the CPU PyTorch has no forward pass of this type")
    inputs = inputs_of(shapes, dtype)
    expected = results_of(function, [each.double() for each in inputs], dtype)
    # PyTorch itself refuses the second layout for some.
    for layout in [torch.clone] if "nll" in name or "max 3d (2,)" in name else [torch.clone, channels_last]:
        with replaced():
            found = results_of(function, [layout(each.to(DEVICE)) for each in inputs], dtype)
        is_forward_ours = name.split("-", 1)[1].startswith(("index", "scatter", "put", "nll"))
        for ours, right in list(zip(found, expected, strict=True))[0 if is_forward_ours else 1 :]:
            steps = 2 if dtype.itemsize == 2 else 40
            assert ours.dtype == dtype
            assert (ours.cpu() - right).abs().max() <= steps * torch.finfo(dtype).eps * right.abs().max()


@pytest.mark.parametrize(("function", "shapes"), CASES)
def test_gradcheck(function, shapes):
    with replaced():
        inputs = [each.to(DEVICE).requires_grad_() for each in inputs_of(shapes, torch.float64)]
        assert torch.autograd.gradcheck(function, inputs, fast_mode=True)


HALVES = torch.tensor([[[[x / 4, y / 4] for x in range(-5, 6)] for y in range(-5, 6)] * 12])


@pytest.mark.parametrize(
    "layer",
    [
        partial(F.interpolate, scale_factor=4, mode="bilinear"),
        lambda x: F.grid_sample(x, HALVES.to(x), align_corners=False),
        lambda x: F.avg_pool3d(x[None], (1, 2, 2), 1, (0, 1, 1)),
    ],
)
def test_sums_are_exact_where_their_terms_cancel(layer):
    """The weights are short binary fractions, so the terms are exact too."""
    x = torch.zeros(1, 1, 2, 2, dtype=torch.float64)
    weights = torch.autograd.functional.jacobian(layer, x).reshape(-1, 4)
    torch.manual_seed(2)
    upstream = (ints(-99, 99, len(weights)) * 2.0 ** ints(-120, 100, len(weights))).float()
    for one, other in itertools.combinations(range(min(len(weights), 200)), 2):
        if torch.equal(weights[one], weights[other]):
            upstream[one], upstream[other] = 2.0**120, -(2.0**120)
            break
    expected = [
        sum(Fraction(w) * Fraction(g) for w, g in zip(each.tolist(), upstream.tolist(), strict=True))
        for each in weights.T
    ]
    with replaced():
        out = layer(x := x.float().to(DEVICE).requires_grad_())
        (found,) = torch.autograd.grad(out, x, upstream.view(out.shape).to(DEVICE))
    assert found.flatten().tolist() == torch.tensor([float(each) for each in expected]).tolist()


def test_adds_count_the_old_value_exactly():
    terms = torch.tensor([1e30, 1, 1e-30, -1], device=DEVICE)
    index = torch.ones(4, dtype=torch.long, device=DEVICE)
    with replaced():
        for count in 2, 5_000_000:
            old = torch.full((count,), -1e30, device=DEVICE)
            for new in old.index_add(0, index, terms), old.scatter_add(0, index, terms), old.put(index, terms, True):
                assert new[1] == terms[2] and (new != old).sum() == 1
        assert index.byte().bincount(torch.cat([terms[:3], -terms[:1]]), 3).tolist() == [0, 1, 0]


@pytest.mark.parametrize("reduction", ["none", "mean"])
@pytest.mark.parametrize("is_flat", [False, True])
def test_the_ctc_loss_has_pytorchs_gradient(reduction, is_flat):
    """The sequences have repeated labels, none at all, and too many for their frames."""
    labels, frames, letters = (
        torch.tensor([[1, 1, 3, 2], [2, 4, 2, 2], [4, 4, 4, 1], [3, 3, 3, 3]]),
        [9, 6, 4, 5],
        [4, 3, 0, 4],
    )
    if is_flat:
        labels = torch.cat([row[:count] for row, count in zip(labels, letters, strict=True)])

    def loss(x):
        return F.ctc_loss(x.log_softmax(2), *on(x, labels), frames, letters, reduction=reduction, zero_infinity=True)

    inputs = inputs_of([(10, 4, 5)], torch.float64)
    expected = results_of(loss, inputs, torch.float64)
    with replaced():
        found = results_of(loss, [inputs[0].to(DEVICE)], torch.float64)
    torch.testing.assert_close([each.cpu() for each in found], expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("padding", [None, 2])
def test_bags_send_their_gradients_to_their_largest_rows(padding):
    words, starts = torch.tensor([1, 2, 4, 2, 2, 1, 0, 3, 1]), torch.tensor([0, 3, 3, 5])

    def bags(table):
        return F.embedding_bag(*on(table, words), table, *on(table, starts), mode="max", padding_idx=padding)

    inputs = inputs_of([(6, 7)], torch.float64)
    expected = results_of(bags, inputs, torch.float64)
    with replaced():
        found = results_of(bags, [inputs[0].to(DEVICE)], torch.float64)
    torch.testing.assert_close([each.cpu() for each in found], expected, rtol=0, atol=1e-15)


def test_of_several_values_the_last_is_stored_and_the_first_is_named():
    x, places = torch.tensor([[5.0, 7, 5, 9, 5]], device=DEVICE), torch.tensor([[3, 0, 3, 0, 1]], device=DEVICE)
    with replaced():
        x[0].index_add(0, places[0], x[0])
        assert F.max_unpool1d(x, places, 1).tolist() == [[9, 5, 0, 5, 0]]
        assert torch.zeros_like(x).put(places, x).tolist() == [[9, 5, 0, 5, 0]]
        for found in x.median(1), x.nanmedian(dim=-1), x.kthvalue(2), x.T.kthvalue(3, 0):
            assert (found.values.tolist(), found.indices.tolist()) == ([5], [0])


@pytest.mark.parametrize("switches", [replace.SWITCHES, []], ids=["with our kernels", "without"])
def test_what_the_deterministic_mode_gets_wrong_is_as_on_the_cpu(switches):
    def reflected(shape, padding, device):
        padded = F.pad(x := torch.zeros(shape, device=device, requires_grad=True), padding, "reflect")
        upstream = (torch.arange(padded.numel(), device=device).view_as(padded) % 61 + 1.0).requires_grad_()
        return torch.autograd.grad(padded, x, upstream, create_graph=True)[0].detach()

    def results(device):
        for padding in itertools.product(range(-1, 5), range(-1, 5), range(-1, 4), range(-1, 4)):
            yield reflected((2, 2, 4, 5), padding, device)
        for shape, width in itertools.product([(70_000, 1, 4, 4), (1, 70_000, 4, 4), (3, 4, 4), (0, 1, 4, 4)], (1, 3)):
            yield reflected(shape, [width] * 4, device)
        index, first = torch.tensor([2, 0, 1], device=device), torch.tensor(0, device=device)
        for source in (torch.arange(1, 13, dtype=each, device=device).view(3, 4) for each in (torch.float, torch.long)):
            calls = [(-source, index.as_strided((3, width), (1, 0)), source) for width in (1, 2, 4)]
            calls += [(-source[0], first, source[1]), (-source[0], first[None], source[1, 1])]
            calls = [(name, *call) for name in ("scatter", "scatter_add") for call in calls]
            for name in "scatter", "scatter_add", "index_add", "index_copy":
                calls.append((name, -source[0, 0], first, source[1, 1]))
            for name, target, *others in calls:
                yield getattr(target, name)(0, *others)
                getattr(torch, name)(target, 0, *others, out=(out := target.new_empty(0)))
                getattr(changed := target.clone(), f"{name}_")(0, *others)
                yield from (out, changed)

    expected = list(results("cpu"))
    with exact_settings() as undo:
        replace.use(switches, DEVICE.upper())
        undo.callback(replace.use, None)
        found = [each.cpu() for each in results(DEVICE)]
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_a_script_cannot_turn_timing_back_on():
    with exact_settings():
        torch.backends.cudnn.benchmark = True
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            assert not torch._C._get_cudnn_benchmark()
        assert not torch.backends.cudnn.benchmark
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        assert torch.backends.cudnn.benchmark


def test_empty_batches_and_points_that_are_not_finite():
    x = torch.ones(1, 1, 2, 2, device=DEVICE)
    grid = torch.tensor([[[[float("nan"), 0], [float("inf"), 0], [1e30, 0], [0, 0]]]], device=DEVICE)
    backward = torch.ops.aten.grid_sampler_2d_backward
    with replaced():
        assert (backward(x.view(1, 1, 1, 4), x, grid, 0, 0, False, [True, False])[0] == 0.25).all()
        assert backward(x[:0].view(0, 1, 1, 4), x[:0], grid[:0], 0, 0, False, [True, True])[0].shape == (0, 1, 2, 2)


def test_what_is_not_covered_goes_to_pytorch():
    x, index = torch.ones(2, device=DEVICE), torch.zeros(2, dtype=torch.long, device=DEVICE)
    with replaced():
        assert x.index_add(0, index, x).tolist() == x.long().index_add(0, index, x.long()).tolist() == [3, 1]
        assert x.cfloat().index_add(0, index, 1j * x).tolist() == [1 + 2j, 1]
        with pytest.warns(match="index_reduce_ has no exact kernel here.*overlaps"):
            windows = x.new_ones(3).unfold(0, 2, 1)
            assert windows.index_reduce_(0, index[:1], 3 * x[None], "prod").tolist() == [[3, 3], [3, 1]]
        with pytest.raises(RuntimeError, match="same scalar type"):
            x.index_add(0, index, x.double())


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64, torch.int64])
@pytest.mark.parametrize(
    "add",
    [
        lambda view, ones, index: view.index_add_(1, index, ones),
        lambda view, ones, index: view.scatter_add_(1, index[:, None].expand(2, 4, 4), ones),
        lambda view, ones, index: view.index_put_((index[:2],), ones, True),
        lambda view, ones, index: view.put_(torch.arange(32, device=DEVICE), ones, True),
    ],
)
def test_adds_into_overlapping_views_keep_every_term(add, dtype):
    signal = torch.zeros(2, 12, dtype=dtype, device=DEVICE)
    with replaced(), exact_settings():
        torch.ones(1, device=DEVICE).index_add(0, ints(0, 1, 1).to(DEVICE), torch.ones(1, device=DEVICE))
        add(signal[:, 1:11].unfold(1, 4, 2), signal.new_ones(2, 4, 4), torch.arange(4, device=DEVICE))
    assert signal.tolist() == [[0, 1, 1, 2, 2, 2, 2, 2, 2, 1, 1, 0]] * 2


def test_the_compiler_does_not_trace_our_kernels():
    x, index, graphs = torch.ones(2, device=DEVICE), torch.zeros(2, dtype=torch.long, device=DEVICE), []

    @partial(torch.compiler.disable, recursive=False)
    def step():
        heads = torch.ones(1, 1, 8, 8, device=DEVICE, requires_grad=True)
        return x.put(index, x, True), F.scaled_dot_product_attention(heads, heads, heads)

    with replaced():
        compiled = torch.compile(lambda: step(), backend=lambda graph, _: graphs.append(graph) or graph)
        assert compiled()[0].tolist() == [3, 1]
    assert not graphs


@pytest.mark.parametrize("fault", [RuntimeError, ValueError, IndexError])
def test_a_fault_of_ours_is_not_taken_for_declining(fault, monkeypatch):
    def broken(*arguments):
        raise fault("ours")

    x, index = torch.ones(2, device=DEVICE), torch.zeros(2, dtype=torch.long, device=DEVICE)
    with replaced():
        x.index_add(0, index, x)
        with monkeypatch.context() as patch, pytest.raises(fault, match="ours"):
            patch.setattr(groups, "dense_copy", broken)
            x.index_add(0, index, x)


@pytest.mark.skipif(not torch.version.cuda, reason="skipped: this PyTorch has no CUDA kernels")
def test_a_with_block_leaves_things_as_they_were():
    def state():
        ours = ["replace.py" in torch._C._dispatch_dump(f"aten::{name}") for name in ("put_", "bincount")]
        return [*ours, torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.deterministic]

    with exact_torch(put=False):
        with exact_torch(bincount=False):
            assert state() == [True, False, True, True]
        assert state() == [False, True, True, True]
    assert state() == [False] * 4
    with pytest.raises(ValueError, match="no switch 'puts'"):
        exact_torch(puts=False)


def test_the_manual_has_the_table_of_the_code():
    assert replace.support_table() in (Path(__file__).parents[2] / "docs/pytorch.md").read_text()


@needs_gpu
@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_the_cpu_and_the_gpu_agree(dtype):
    shapes = (2, 9, 100, 100), (2, 9, 12, 12), (2, 100, 100, 2)
    inputs, found = inputs_of(shapes, getattr(torch, dtype)), []
    for upstream, x, grid in inputs, [each.cuda() for each in inputs]:
        results = [groups.compiled.upsample_backward(layers.CUBIC, None, upstream, [100, 100], list(x.shape), False)]
        for mode, padding in itertools.product(range(3), range(3)):
            results += groups.compiled.grid_backward(None, upstream, x, grid, mode, padding, False, [True, True])
        found.append([each.cpu() for each in results])
    assert all(map(torch.equal, *found))


@needs_gpu
def test_graphs_autocast_and_attention_repeat():
    shapes = (2, 4, 32, 32), (2, 64, 64, 2), (2, 4, 2048, 64)
    inputs = [each.cuda().requires_grad_() for each in inputs_of(shapes, torch.float32)]

    def step():
        x, grid, q = inputs
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            y = F.grid_sample(F.interpolate(x.bfloat16(), scale_factor=2, mode="bilinear"), grid, align_corners=True)
            loss = y.gather(1, (y > 0).long()).square().sum()
            loss = loss + F.scaled_dot_product_attention(q, q, q).square().sum()
        return torch.autograd.grad(loss + F.scaled_dot_product_attention(q, q, q).square().sum(), inputs)

    with exact_torch(), warnings.catch_warnings(), torch.cuda.stream(stream := torch.cuda.Stream()):
        warnings.filterwarnings("error", ".*(deterministic|exact)")
        torch.cuda.synchronize()
        first = step()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
            again = step()
        for _ in range(5):
            graph.replay()
            assert all(map(torch.equal, first, again))


@needs_gpu
def test_a_compiled_function_repeats():
    x, grid = (each.cuda().requires_grad_() for each in inputs_of([(2, 4, 16, 16), (2, 128, 128, 2)], torch.float32))

    @torch.compile
    def loss():
        y = F.grid_sample(F.interpolate(x, scale_factor=2, mode="bilinear"), grid, align_corners=False)
        return y.gather(1, (y > 0).long()).square().sum()

    with exact_torch():
        first, *others = (torch.autograd.grad(loss(), x)[0] for _ in range(6))
    assert all(torch.equal(first, other) for other in others)
    assert (first - torch.autograd.grad(loss.__wrapped__(), x)[0]).norm() < 1e-3 * first.norm()


@needs_gpu
def test_a_bad_index_fails_an_assertion():
    source = """
import torch, ordito_audit
ordito_audit.exact_torch()
print(torch.ones(2).cuda().index_add(0, torch.tensor([2]).cuda(), torch.ones(1).cuda()))
"""
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert done.returncode != 0 and "ordito" in done.stderr and "index out of bounds" in done.stderr


@needs_gpu
def test_a_script_may_end_with_a_backward_pass():
    """On one CPU the main thread gets to the end before that of autograd has tidied up."""
    source = """
import os
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
import torch, ordito_audit
ordito_audit.exact_torch()
y = torch.nn.functional.pad(x := torch.ones(8, 8, 8, device="cuda", requires_grad=True), (1, 1), "reflect")
for upstream in [torch.ones_like(y)] * 3:
    torch.autograd.grad(y, x, upstream, retain_graph=True)
"""
    for _ in range(3):
        subprocess.run([sys.executable, "-c", source], check=True)
