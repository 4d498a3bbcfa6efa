"""The derivatives of the package's own operations. Each is handed the operations that it needs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

Operation = Callable[..., Tensor]


def _save_mesh(context: Any, vertices: Tensor, faces: Any) -> None:
    """PyTorch then sees whether a tensor is changed before the backward pass."""
    context.save_for_backward(vertices, *[faces] * isinstance(faces, Tensor))
    context.faces = faces


class Sum(Function):
    @staticmethod
    def forward(context: Any, total: Operation, values: Tensor) -> Tensor:
        context.total, context.shape = total, values.shape
        return total(values.detach())

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, upstream.expand(context.shape)

    @staticmethod
    def jvp(context: Any, _: None, tangent: Tensor) -> Any:
        return context.total(tangent)


class Cumsum(Function):
    @staticmethod
    def forward(context: Any, cumsum: Operation, values: Tensor) -> Tensor:
        context.cumsum, context.shape = cumsum, values.shape
        return cumsum(values.detach())

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, context.cumsum(upstream.flip(0)).flip(0).view(context.shape)

    @staticmethod
    def jvp(context: Any, _: None, tangent: Tensor) -> Any:
        return context.cumsum(tangent)


class Measure(Function):
    @staticmethod
    def forward(context: Any, measure: Operation, backward: Operation, vertices: Tensor, faces: Any) -> Tensor:
        _save_mesh(context, vertices, faces)
        context.gradient = backward
        return measure(vertices.detach(), faces)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, context.gradient(context.saved_tensors[0], context.faces, upstream), None


class Scatter(Function):
    @staticmethod
    def forward(context: Any, scatter: Operation, values: Tensor, index: Any, groups: int, check: bool) -> Tensor:
        context.save_for_backward(torch.as_tensor(index))
        context.scatter, context.index, context.groups = scatter, index, groups
        return scatter(values.detach(), index, groups, check=check)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, upstream.index_select(0, *context.saved_tensors), None, None, None

    @staticmethod
    def jvp(context: Any, _: None, tangent: Tensor, *others: None) -> Any:
        return context.scatter(tangent, context.index, context.groups, check=False)


class Sample(Function):
    """Each point keeps its face, and its place in that face."""

    @staticmethod
    def forward(
        context: Any,
        sample: Any,
        gradient: Operation,
        vertices: Tensor,
        faces: Any,
        samples: int,
        seed: int,
        check: bool,
    ) -> tuple[Tensor, ...]:
        _save_mesh(context, vertices, faces)
        context.gradient, context.seed = gradient, seed
        points, chosen = sample(vertices.detach(), faces, samples, seed, check=check)
        context.mark_non_differentiable(chosen)
        return points, chosen

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, upstream: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        vertices, faces = context.saved_tensors[0], context.faces
        return (
            None,
            None,
            context.gradient(vertices, faces, upstream, context.seed, check=False),
            None,
            None,
            None,
            None,
        )
