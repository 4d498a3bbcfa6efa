"""Puts the exact scan in the place of `warp.utils.array_scan` for floats on a GPU. Warp's has no PTX for most GPUs."""

import functools
import sys
import warnings
from ctypes import c_void_p
from typing import Any

from . import native


def _scalar_of(array: Any) -> Any:
    return getattr(array.dtype, "_wp_scalar_type_", array.dtype)


def _cumsum(values: Any, address: int) -> None:
    device = values.device
    gpu = native.Gpu(device.ordinal, device.stream.cuda_stream or 0) if device.is_cuda else None
    terms = native.Array(values.ptr, native.TYPES[values.dtype.__name__], values.size, 1, 1, 1)
    native.call("ordito_cumsum", gpu, 0, terms, c_void_p(address))


def scan(warp: Any, source: Any, target: Any, inclusive: bool) -> None:
    """Each component of a vector has a scan of its own."""
    scalar, count, device = _scalar_of(source), source.size, source.device
    size, whole = (warp.types.type_size_in_bytes(each) for each in (scalar, source.dtype))
    is_plain = source.dtype is scalar and source.is_contiguous and target.is_contiguous
    if is_plain and inclusive and abs(source.ptr - target.ptr) >= count * size:
        return _cumsum(source, target.ptr)

    def component(array: Any, offset: int) -> Any:
        stride = whole if array.is_contiguous else array.strides[0]
        return warp.array(ptr=array.ptr + offset, dtype=scalar, shape=count, strides=(stride,), device=device)

    values, sums = warp.empty(count, scalar, device), warp.zeros(count + 1, scalar, device)
    for offset in range(0, whole, size):
        warp.copy(values, component(source, offset))
        _cumsum(values, sums.ptr + size)
        warp.copy(component(target, offset), sums[1:] if inclusive else sums[:count])


def _is_covered(warp: Any, source: Any, target: Any) -> bool:
    """Warp's own function has the errors for arrays that do not fit."""
    return bool(
        source.device.is_cuda
        and _scalar_of(source) in (warp.float32, warp.float64)
        and source.device == target.device
        and source.size == target.size > 0
        and warp.types.types_equal(source.dtype, target.dtype)
        and all(each.is_contiguous or each.ndim == 1 for each in (source, target))
    )


def replace(warp: Any) -> None:
    own = warp.utils.array_scan
    context = sys.modules.get("warp._src.context")
    is_recorded = getattr(context, "_get_apic_capture_for_device", lambda device: None)

    @functools.wraps(own)
    def array_scan(in_array: Any, out_array: Any, inclusive: bool = True, *storage: Any, **options: Any) -> None:
        if _is_covered(warp, in_array, out_array):
            device = in_array.device
            may_not_allocate = device.is_capturing and any(each is not None for each in (*storage, *options.values()))
            if device.is_primary and not may_not_allocate and is_recorded(device) is None:
                return scan(warp, in_array, out_array, inclusive)
            warnings.warn("ordito: this array_scan stays Warp's own, and may vary", stacklevel=2)
        own(in_array, out_array, inclusive, *storage, **options)

    warp.utils.array_scan = vars(sys.modules[own.__module__])["array_scan"] = array_scan
