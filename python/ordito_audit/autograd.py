"""The derivatives of the package's own operations. Each is handed the operations that it needs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function

Operation = Callable[..., Tensor]


def _kept(indices: Any) -> Any:
    """Nothing would tell if an array of NumPy were changed before the backward pass."""
    return indices.copy() if isinstance(indices, np.ndarray) else indices


def _save_mesh(context: Any, vertices: Tensor, faces: Any) -> None:
    """PyTorch then sees whether a tensor is changed before the backward pass."""
    context.save_for_backward(vertices, *[faces] * isinstance(faces, Tensor))
    context.faces = _kept(faces)


class MeshGradient(Function):
    """A second derivative is refused. Without this step in the graph it would count as zero."""

    @staticmethod
    def forward(context: Any, gradient: Operation, vertices: Tensor, faces: Any, upstream: Tensor) -> Tensor:
        return gradient(vertices.detach(), faces, upstream.detach())

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> None:
        raise NotImplementedError("the mesh operations have no second derivative")


def _gradient_of(context: Any, upstream: Tensor) -> Any:
    gradient = partial(MeshGradient.apply, context.gradient) if torch.is_grad_enabled() else context.gradient
    return gradient(context.saved_tensors[0], context.faces, upstream)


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
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, _gradient_of(context, upstream), None


class Scatter(Function):
    @staticmethod
    def forward(context: Any, scatter: Operation, values: Tensor, index: Any, groups: int, check: bool) -> Tensor:
        index = _kept(index)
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
        context.gradient = partial(gradient, seed=seed, check=False)
        points, chosen = sample(vertices.detach(), faces, samples, seed, check=check)
        context.mark_non_differentiable(chosen)
        return points, chosen

    @staticmethod
    def backward(context: Any, upstream: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, _gradient_of(context, upstream), None, None, None, None
