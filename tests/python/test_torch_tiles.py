"""Attention and sparse products on a GPU, against PyTorch's results in float64."""

import warnings
from contextlib import contextmanager, nullcontext
from functools import partial

import pytest

from ordito_audit import exact_torch

torch = pytest.importorskip("torch", "2.9", reason="skipped: torch is not installed")
if not torch.cuda.is_available():
    pytest.skip("skipped: there is no GPU", allow_module_level=True)
from torch.nn.attention import SDPBackend, sdpa_kernel  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

from ordito_audit.pytorch import tiled  # noqa: E402

HAS_TILES = tiled.kernels_for(torch.empty(0, device="cuda")) is not None
needs_tiles = pytest.mark.skipif(not HAS_TILES, reason="skipped: our Triton kernels do not run on this GPU")
TOLERANCES = {torch.float16: 1e-3, torch.bfloat16: 8e-3, torch.float32: 3e-6, torch.float64: 1e-14}
WRAPPERS = {"compiled": torch.compile, "recomputed": partial(partial, checkpoint, use_reentrant=False)}


@contextmanager
def cured(by_tiles=True):
    """It fails on a warning of drift, and unless our attention kernels ran just where they should."""
    launches, launch = [], tiled.Attention._launch
    with pytest.MonkeyPatch.context() as patch, exact_torch(), warnings.catch_warnings():
        warnings.filterwarnings("error", ".*(deterministic|exact)")
        patch.setattr(tiled.Attention, "_launch", lambda *arguments: launches.append(launch(*arguments)))
        yield
    assert bool(launches) == (by_tiles and HAS_TILES)


def attend(q, k, v, mask=None, **options):
    mask = mask.to(q.dtype) if mask is not None and mask.is_floating_point() else mask
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, enable_gqa=k.shape[1] < 4, **options)


def heads_of(dtype, queries=1000, keys=1000, width=64, values=None, shared=4):
    """Views of wider tensors, as after one projection for all three."""
    torch.manual_seed(0)
    shapes = (2, queries, 4, width), (2, keys, shared, width), (2, keys, shared, values or width)
    return [torch.randn(2, *each, device="cuda").to(dtype).movedim(0, 2)[:, :, 1].transpose(1, 2) for each in shapes]


def results(function, *inputs):
    torch.manual_seed(1)
    inputs = [each.detach().requires_grad_() for each in inputs]
    out = function(*inputs)
    upstream = (torch.arange(out.numel(), device="cuda") * 0.7).sin().view(out.shape).bfloat16()
    return out, *torch.autograd.grad(out, inputs, upstream.to(out.dtype))


def repeated(function, *inputs):
    first, *others = (results(function, *inputs) for _ in range(4))
    assert all(all(map(torch.equal, first, other)) for other in others)
    return first


def assert_near(found, function, *inputs):
    expected = results(function, *(each.double() for each in inputs))
    errors = [((a - b).norm() / b.norm()).item() for a, b in zip(found, expected, strict=True)]
    assert all(error < TOLERANCES[found[0].dtype] for error in errors), errors


def mask_of(kind, queries, keys):
    allowed = torch.rand(2, 4, queries, keys, device="cuda") < 0.9
    allowed[:, :, 5] = allowed[:, :, 9, : keys // 2] = False
    return {
        "boolean": allowed[0, 0],
        "by key": allowed[:, :1, :1],
        "by query": allowed[:, :1, :, :1].expand(2, 1, queries, keys),
        "added": torch.randn(allowed.shape, device="cuda").bfloat16().where(allowed, -torch.inf),
        "transposed": allowed[:1, :1].mT.contiguous().mT,
    }.get(kind)


@pytest.mark.parametrize(
    ("dtype", "how", "sizes"),
    [
        *(("float16", how, {}) for how in ("plain", "causal", "scaled", "boolean", "by key", "added")),
        *(("bfloat16", how, {"keys": 1024}) for how in ("by query", "transposed")),
        *(("float32", how, {}) for how in ("causal", "boolean", "by key")),
        ("float16", "causal", {"shared": 2}),
        ("bfloat16", "added", {"shared": 1, "width": 128, "keys": 1024}),
        ("float16", "causal", {"keys": 1500}),
        ("float16", "causal", {"keys": 701, "width": 96}),
        ("float16", "boolean", {"queries": 1333, "keys": 777, "width": 40, "values": 24}),
        ("float32", "added", {"queries": 1333, "keys": 777, "width": 100}),
        ("float32", "causal", {"keys": 1500, "width": 8}),
    ],
    ids=str,
)
def test_attention_repeats_and_is_right(dtype, how, sizes):
    inputs = heads_of(getattr(torch, dtype), **sizes)
    mask = mask_of(how, inputs[0].shape[2], inputs[1].shape[2])
    function = partial(attend, mask=mask, is_causal=how == "causal", scale=0.2 if how == "scaled" else None)
    with cured(by_tiles=how != "transposed"):
        found = repeated(function, *inputs)
    assert_near(found, function, *inputs)
    if how == "plain":
        assert torch.equal(found[0], results(function, *inputs)[0])


@pytest.mark.parametrize(("dtype", "shape"), [("float16", (1, 4, 1000, 1000)), ("float32", (2, 1, 1, 1000))])
def test_a_mask_gets_its_gradient(dtype, shape):
    inputs = *heads_of(getattr(torch, dtype)), torch.randn(shape, device="cuda").to(getattr(torch, dtype))
    with cured():
        found = repeated(attend, *inputs)
    assert_near(found, attend, *inputs)


@pytest.mark.parametrize("how", ["wide", "short", "float32 dropout", "flash", "without Triton"])
def test_what_our_kernels_do_not_cover_repeats_too(how, monkeypatch):
    sizes = {"wide": {"width": 192}, "short": {"queries": 100}}.get(how, {})
    inputs = heads_of(torch.float32 if "32" in how else torch.float16, **sizes)
    function = partial(attend, dropout_p=0.1 * ("dropout" in how))
    if how == "without Triton":
        monkeypatch.setattr(tiled, "_kernels", lambda _: None)
    with cured(by_tiles=False), sdpa_kernel(SDPBackend.FLASH_ATTENTION) if how == "flash" else nullcontext():
        found = repeated(function, *inputs)
    if "dropout" in how:
        assert torch.equal(found[0], results(function, *inputs)[0])
    else:
        assert_near(found, function, *inputs)


@pytest.mark.parametrize("how", WRAPPERS)
def test_a_mask_is_followed_under_autocast_and_in_wrappers(how):
    inputs, function = heads_of(torch.float16), partial(attend, mask=mask_of("boolean", 1000, 1000))

    def narrowed(*heads):
        with torch.autocast("cuda", torch.float16):
            return function(*(each.float() for each in heads))

    with cured():
        found = repeated(WRAPPERS[how](narrowed), *inputs)
    assert_near(found, function, *inputs)


@pytest.mark.parametrize("dropout", [0.0, 1e-9])
def test_compiled_attention_takes_any_length(dropout):
    function = partial(attend, dropout_p=dropout)
    compiled = torch.compile(lambda q, k, v, mask: function(q, k, v, mask), dynamic=True)
    with cured():
        for length in 1000, 808, 40:
            inputs, mask = heads_of(torch.float16, length, length), mask_of("by key", length, length)
            assert_near(results(partial(compiled, mask=mask), *inputs), partial(attend, mask=mask), *inputs)


def test_a_transform_of_torch_func_gets_the_same_gradient():
    (q, k, v), function = heads_of(torch.float16), partial(attend, mask=mask_of("boolean", 1000, 1000))
    with cured():
        found = torch.func.grad(lambda q: function(q, k, v).square().sum())(q)
        assert torch.equal(found, torch.autograd.grad(function(q.requires_grad_(), k, v).square().sum(), q)[0])


@pytest.mark.parametrize("dropout", [0.0, 1e-9])
def test_the_least_float_hides_a_key(dropout):
    inputs, allowed = heads_of(torch.bfloat16), mask_of("boolean", 1000, 1000)
    mask = torch.where(allowed, 0, torch.finfo(torch.bfloat16).min)
    with cured():
        found = repeated(partial(attend, mask=mask, dropout_p=dropout), *inputs)
    assert_near(found, partial(attend, mask=allowed), *inputs)


def kept_by(function, q, k, v):
    """Values that are rows of the identity show the weights, so many keys at a time."""
    shown = torch.eye(k.shape[2], device="cuda", dtype=v.dtype).split(v.shape[3], 1)
    rows = (torch.nn.functional.pad(each, (0, v.shape[3] - each.shape[1])) for each in shown)
    parts = [results(function, torch.zeros_like(q), k, torch.empty_like(v).copy_(each))[0] for each in rows]
    return torch.cat(parts, 3)[..., : k.shape[2]] != 0


@needs_tiles
@pytest.mark.parametrize(
    ("how", "sizes"),
    [
        *((how, {}) for how in ("plain", "by key", *WRAPPERS)),
        ("causal", {"shared": 2, "keys": 701}),
        ("added", {"width": 128, "keys": 1024}),
    ],
    ids=str,
)
def test_dropout_has_the_gradient_of_what_it_kept(how, sizes):
    inputs = heads_of(torch.float16, **sizes)
    mask = mask_of(how, 1000, inputs[1].shape[2])
    function = WRAPPERS.get(how, partial)(partial(attend, mask=mask, is_causal=how == "causal", dropout_p=0.25))

    def by_hand(q, k, v):
        identity = torch.eye(k.shape[2], device="cuda", dtype=k.dtype).expand(*k.shape[:2], -1, -1)
        weights = attend(q, k, identity, mask, is_causal=how == "causal")
        return (weights * kept / 0.75) @ v.repeat_interleave(4 // v.shape[1], 1)

    with cured():
        found, kept = repeated(function, *inputs), kept_by(function, *inputs)
    assert_near(found, by_hand, *inputs)


@needs_tiles
def test_dropout_draws_as_independent_coins_would():
    with cured():
        kept = kept_by(partial(attend, dropout_p=0.25), *heads_of(torch.float16))
    coins = (kept.double() - 0.75) / (0.75 * 0.25) ** 0.5
    corners = coins[..., ::2, ::2] * coins[..., ::2, 1::2] * coins[..., 1::2, ::2] * coins[..., 1::2, 1::2]
    for terms in coins, corners, coins[0] * coins[1], coins[:, 0] * coins[:, 1]:
        assert terms.sum().abs() < 5 * terms.numel() ** 0.5
    for lines in coins, coins.mT:
        likeness = (lines @ lines.mT / 1000**0.5)[..., ~torch.eye(1000, dtype=torch.bool)]
        assert abs(likeness.std() - 1) < 0.01 and likeness.abs().max() < 6.5


@needs_tiles
def test_dropout_draws_anew_in_a_graph_and_outlasts_the_block():
    inputs = [each.detach().requires_grad_() for each in heads_of(torch.float16)]

    def step():
        return torch.autograd.grad(attend(*inputs, dropout_p=0.25).square().sum(), inputs)[0]

    with cured(), torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda.synchronize()
        torch.manual_seed(1)
        first, second = step(), step()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
            again = step()
        torch.manual_seed(1)
        for expected in first, second:
            graph.replay()
            assert torch.equal(again, expected) and not torch.equal(first, second)
        torch.manual_seed(1)
        loss = attend(*inputs, dropout_p=0.25).square().sum()
    torch.cuda.synchronize()
    assert torch.equal(torch.autograd.grad(loss, inputs)[0], first)


@needs_tiles
@pytest.mark.parametrize(("dtype", "columns"), [("float32", 64), ("float32", 1), ("float64", 150), ("float16", 20)])
def test_sparse_products_repeat_and_are_right(dtype, columns):
    """Some rows are long, and some are empty."""
    torch.manual_seed(0)
    dtype = getattr(torch, dtype)
    is_set = torch.rand(900, 3000, device="cuda") < torch.rand(900, 1, device="cuda") ** 12
    whole = (torch.randn(is_set.shape, device="cuda") * is_set).to(dtype)
    inputs = torch.randn(columns, 3000, device="cuda").to(dtype).T, torch.randn(columns, device="cuda").to(dtype)
    for matrix in whole.to_sparse_csr(), whole.to_sparse_csc():
        for function in lambda m, x, y: m @ x + y, lambda m, x, y: torch.addmm(y, m, x, beta=2, alpha=0.5):
            with exact_torch():
                found = repeated(partial(function, matrix), *inputs)
            assert_near(found, partial(function, whole.double()), *inputs)
    with exact_torch(), pytest.raises(RuntimeError, match="cannot be multiplied|size"):
        matrix @ inputs[0][1:]
