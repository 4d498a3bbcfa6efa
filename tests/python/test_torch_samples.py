"""PyTorch's own sample inputs for all its operators, on a GPU with all that the preset switches on, against the CPU.

A sample is held against us only if the GPU gets it right without the preset.
"""

import math
import warnings
from functools import partial

import pytest

from ordito_audit import exact_torch

torch = pytest.importorskip("torch", "2.9", reason="skipped: torch is not installed")
if not torch.cuda.is_available():
    pytest.skip("skipped: there is no GPU", allow_module_level=True)
pytest.importorskip("expecttest", reason="skipped: PyTorch's samples need expecttest")
from torch.utils._pytree import tree_leaves, tree_map  # noqa: E402

with pytest.MonkeyPatch.context() as patch:  # The import would lock PyTorch's switches, for the other tests too.
    patch.setattr(torch.backends, "disable_global_flags", lambda: None)
    from torch.testing._internal.common_methods_invocations import op_db

GPU = "cuda"
TOLERANCES = {torch.float32: 1e-4, torch.complex64: 1e-4, torch.int64: 1e-4, torch.float64: 1e-7, torch.float16: 1e-2}
MARGIN = 4  # Over the plain GPU's error, so that a sample at the edge of the tolerance does not fail by chance.


def widened(dtype):
    return torch.float32 if dtype == torch.float16 else dtype


def copy_on(device, value):
    """With the same strides and offset. What a sample keeps on the CPU stays there.

    The CPU judges float16 in float32. In float16 it lacks operators, and shares some of the GPU's coarse roundings.
    """
    type_of = widened if device == "cpu" else lambda dtype: dtype
    if isinstance(value, torch.dtype):
        return type_of(value)
    if isinstance(value, str | torch.device) and str(value).startswith(GPU):
        return device
    if not torch.is_tensor(value):
        return value
    source = value.detach().resolve_conj().resolve_neg()
    move = partial(torch.Tensor.to, device=device if value.is_cuda else "cpu", dtype=type_of(value.dtype), copy=True)
    if source.layout != torch.strided:
        return move(source).requires_grad_(value.requires_grad)
    memory = move(source.as_strided([source.untyped_storage().nbytes() // source.itemsize], [1], 0))
    return memory.as_strided(source.shape, source.stride(), source.storage_offset()).requires_grad_(value.requires_grad)


def tensors_in(tree):
    return [each for each in tree_leaves(tree) if torch.is_tensor(each)]


def dense(tensor):
    return tensor if tensor.layout == torch.strided else tensor.to_dense()


def with_gradients(op, first, others, named):
    outputs = [dense(each) for each in tensors_in(op(first, *others, **named))]
    inputs = [each for each in tensors_in((first, others, named)) if each.requires_grad]
    tracked = [each for each in outputs if each.requires_grad]
    if not inputs or not tracked:
        return outputs
    upstream = [(torch.arange(each.numel()) * 0.7 + 1).sin().view(each.shape).to(each) for each in tracked]
    return outputs + tensors_in(torch.autograd.grad(tracked, inputs, upstream, allow_unused=True))


@torch.no_grad()
def in_place(op, first, others, named):
    op.inplace_variant(first, *others, **named)
    return tensors_in(first)


@torch.no_grad()
def into_out(op, first, others, named):
    out = op(first, *others, **named)
    out = torch.zeros_like(out) if torch.is_tensor(out) else tuple(map(torch.zeros_like, out))
    op(first, *others, **named, out=out)
    return tensors_in(out)


def outcome(form, op, sample, device):
    """The results on the CPU, or the exception."""
    arguments = tree_map(partial(copy_on, device), (sample.input, sample.args, sample.kwargs))
    torch.default_generator.manual_seed(0)
    torch.cuda.manual_seed(0)
    try:
        return [dense(each.detach()).cpu() for each in form(op, *arguments)]
    except Exception as error:
        return error


def kinds_of(tensors):
    return [(each.shape, widened(each.dtype)) for each in tensors]


def error_of(found, expected):
    """The largest, against 1 plus the size of its tensor's largest finite value."""
    if isinstance(found, Exception) or kinds_of(found) != kinds_of(expected):
        return math.inf
    errors = [0.0]
    for pair in zip(found, expected, strict=True):
        ours, right = (torch.view_as_real(each.to(torch.complex128).resolve_conj()) for each in pair)
        if right.numel():
            gaps = (ours - right).abs().nan_to_num(math.inf, math.inf)
            gaps[(ours == right) | (ours.isnan() & right.isnan())] = 0
            errors.append(float(gaps.max() / (1 + right.nan_to_num(0, 0, 0).abs().max())))
    return max(errors)


def fault_in(found, form, op, sample, tolerance):
    if isinstance(found, Exception):
        return None if isinstance(outcome(form, op, sample, GPU), Exception) else repr(found)[:200]
    expected = outcome(form, op, sample, "cpu")
    if isinstance(expected, Exception) or (error := error_of(found, expected)) <= tolerance:
        return None
    plain_error = error_of(outcome(form, op, sample, GPU), expected)
    return f"off by {error:.2g}" if plain_error <= tolerance and error > MARGIN * plain_error else None


def cases():
    for dtype in TOLERANCES:
        for op in op_db:
            if op.supports_dtype(dtype, GPU) and "empty" not in op.name:  # Those give whatever was in memory.
                yield pytest.param(op, dtype, id=f"{op.formatted_name}-{str(dtype).removeprefix('torch.')}")


@pytest.mark.parametrize(("op", "dtype"), list(cases()))
def test_what_is_right_without_the_preset_is_right_under_it(op, dtype):
    warnings.simplefilter("ignore")
    forms = [with_gradients]
    if dtype == torch.float32:
        forms += [in_place] * (op.inplace_variant is not None) + [into_out] * op.supports_out
    has_gradients = op.supports_autograd and dtype in op.supported_backward_dtypes(GPU) and dtype != torch.int64
    calls = [(form, op, sample) for sample in op.sample_inputs(GPU, dtype, has_gradients) for form in forms]
    with exact_torch():
        results = [outcome(*call, GPU) for call in calls]
    faults = [
        f"{form.__name__} of {sample.summary()}: {fault}"
        for (form, _, sample), found in zip(calls, results, strict=True)
        if (fault := fault_in(found, form, op, sample, TOLERANCES[dtype]))
    ]
    torch.cuda.synchronize()  # After a failed assertion there, every sample would seem to fail plainly too.
    if faults:
        pytest.fail("\n".join([f"{len(faults)} of {len(calls)}", *faults[:5]]), pytrace=False)
