"""A step of a mesh fit on the GPU beside plain PyTorch, and the package's calls beside the same from C."""

import statistics
from collections.abc import Callable, Iterator
from ctypes import c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import torch

import ordito_audit
from measurement import Measurement
from meshes import read_obj
from ordito_audit import native
from rows import seconds_between_events, seconds_of

SAMPLES = 100_000


def exact_parts(vertices: torch.Tensor, topology: ordito_audit.Topology) -> tuple[torch.Tensor, ...]:
    normals, volume = (each(vertices, topology, check=False) for each in (ordito_audit.normals, ordito_audit.volume))
    return normals, volume, ordito_audit.sample(vertices, topology, SAMPLES, check=False)[0]


def plain_parts(vertices: torch.Tensor, faces: torch.Tensor) -> tuple[torch.Tensor, ...]:
    a, b, c = vertices.index_select(0, faces.view(-1)).view(-1, 3, 3).unbind(1)
    cross = torch.linalg.cross(b - a, c - a)
    sums = torch.zeros_like(vertices).index_add(0, faces.view(-1), cross.repeat_interleave(3, 0))
    chosen = cross.detach().norm(dim=1).multinomial(SAMPLES, replacement=True)
    u, v = torch.rand(2, SAMPLES, 1, device="cuda")
    p, q, r = vertices.index_select(0, faces[chosen].view(-1)).view(-1, 3, 3).unbind(1)
    points = p + u.sqrt() * (q - p + v * (r - q))
    return torch.nn.functional.normalize(sums, dim=1, eps=1e-30), (a * cross).sum() / 6, points


def step(parts: Callable[..., tuple[torch.Tensor, ...]], vertices: torch.Tensor, faces: Any) -> torch.Tensor:
    normals, volume, points = parts(vertices, faces)
    return torch.autograd.grad(normals[:, 2].mean() + volume + points.square().mean(), vertices)[0]


def device_seconds(work: Callable[[], object]) -> float:
    """The GPU is kept busy while the host queues the work."""
    times = []
    for _ in range(21):
        torch.cuda._sleep(10_000_000)
        times.append(seconds_between_events(work))
    return statistics.median(times)


def measure(mesh: Path) -> Iterator[Measurement]:
    points, corners = read_obj(mesh)
    vertices, faces = torch.from_numpy(points).float().cuda(), torch.from_numpy(corners).int().cuda()
    plain, out = native.Mesh(vertices.data_ptr(), faces.data_ptr(), len(vertices), len(faces), 2), vertices.clone()
    for name in "volume", "area", "vertex_areas", "normals":
        from_python = partial(getattr(ordito_audit, name), vertices, faces, check=False)
        from_c = partial(
            native.call, f"ordito_{name}", native.Gpu(0, 0), native.UNCHECKED, plain, c_void_p(out.data_ptr())
        )
        yield Measurement(f"{name} from Python, small", "ordito", device_seconds(from_python))
        yield Measurement(f"{name} from Python, small", "from C", device_seconds(from_c))
    vertices.requires_grad_()
    topology = ordito_audit.Topology(faces, len(vertices))
    for work, timed in ("a step of a mesh fit", seconds_of), ("the GPU's part of that step", device_seconds):
        yield Measurement(work, "ordito", timed(partial(step, exact_parts, vertices, topology)))
        yield Measurement(work, "plain PyTorch", timed(partial(step, plain_parts, vertices, faces)))
