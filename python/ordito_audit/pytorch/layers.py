"""The switches for the backward passes of sampling, interpolation, pooling and padding."""

from functools import partial
from typing import Any

from torch import Tensor

from .groups import compiled
from .registry import switch

LINEAR, _, CUBIC, SMOOTH_LINEAR, SMOOTH_CUBIC = range(5)  # By ordito_filter.
REFLECTED, REPLICATED = 10, 11

grid_sample = switch("grid_sample", "The backward pass of `grid_sample`, in every mode and padding")
grid_sample.kernel("grid_sampler_2d_backward", "grid_sampler_3d_backward")(compiled.grid_backward)


@grid_sample.kernel("cudnn_grid_sampler_backward")
def cudnn_grid_backward(own: Any, input: Tensor, grid: Tensor, upstream: Tensor) -> Any:
    return compiled.grid_backward(own, upstream, input, grid, LINEAR, 0, True, [True, True])


interpolate = switch("interpolate", "The backward pass of `interpolate`: linear to trilinear, bicubic and antialiased")
for name, kind in {
    "upsample_linear1d": LINEAR,
    "upsample_bilinear2d": LINEAR,
    "upsample_trilinear3d": LINEAR,
    "upsample_bicubic2d": CUBIC,
    "_upsample_bilinear2d_aa": SMOOTH_LINEAR,
    "_upsample_bicubic2d_aa": SMOOTH_CUBIC,
}.items():
    interpolate.kernel(f"{name}_backward")(partial(compiled.upsample_backward, kind))

adaptive_pool = switch("adaptive_pool", "The backward passes of adaptive average and max pooling")
for count in (2, 3):
    adaptive_pool.kernel(f"_adaptive_avg_pool{count}d_backward", f"adaptive_max_pool{count}d_backward")(
        partial(compiled.adaptive_backward, count)
    )

pool3d = switch("pool3d", "The backward passes of `avg_pool3d` and `max_pool3d`")
pool3d.kernel("avg_pool3d_backward")(compiled.mean_pool_backward)
pool3d.kernel("max_pool3d_with_indices_backward")(compiled.max_pool_backward)

pad = switch("pad", "The backward pass of `pad` by reflection and replication")
for name, kind in ("reflection", REFLECTED), ("replication", REPLICATED):
    pad.kernel(*(f"{name}_pad{count}d_backward" for count in (1, 2, 3)))(partial(compiled.pad_backward, kind))
