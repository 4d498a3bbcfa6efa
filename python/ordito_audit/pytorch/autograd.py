"""The derivatives of the package's own operations."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from .. import meshes, sums


class Sum(Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        context.shape = values.shape
        return sums.sum(values.detach())

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> Tensor:
        return upstream.expand(context.shape)

    @staticmethod
    def jvp(context: Any, tangent: Tensor) -> Tensor:
        return sums.sum(tangent)


class Scatter(Function):
    @staticmethod
    def forward(context: Any, values: Tensor, index: Any, groups: int, check: bool) -> Tensor:
        context.save_for_backward(torch.as_tensor(index))
        context.index, context.groups = index, groups
        return sums.scatter(values.detach(), index, groups, check=check)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return upstream.index_select(0, *context.saved_tensors), None, None, None

    @staticmethod
    def jvp(context: Any, tangent: Tensor, *_: None) -> Tensor:
        return sums.scatter(tangent, context.index, context.groups, check=False)


class Sample(Function):
    """Each point keeps its face, and its place in that face."""

    @staticmethod
    def forward(context: Any, vertices: Tensor, faces: Any, samples: int, seed: int, check: bool) -> tuple[Tensor, ...]:
        context.save_for_backward(vertices, torch.as_tensor(faces))
        context.seed = seed
        points, chosen = meshes.sample(vertices.detach(), faces, samples, seed, check=check)
        context.mark_non_differentiable(chosen)
        return points, chosen

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, upstream: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        vertices, faces = context.saved_tensors
        return meshes.gradient(vertices, faces, upstream, context.seed, check=False), None, None, None, None
