"""PyTorch's deterministic index_add_, on group sums of the same sizes as ordito-bench's."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from measurement import Measurement
from meshes import read_obj
from rows import seconds_of


def time_index_add(work: str, values: torch.Tensor, index: torch.Tensor, groups: int) -> Measurement:
    def sums() -> torch.Tensor:
        return torch.zeros(groups, device="cuda").index_add_(0, index, values)

    seconds = seconds_of(sums)
    expected = np.bincount(index.cpu().numpy(), values.cpu().numpy(), groups)
    if np.linalg.norm(sums().cpu().numpy() - expected) > 1e-3 * np.linalg.norm(expected):
        raise RuntimeError(f"PyTorch's result for {work} is wrong")
    return Measurement(work, "PyTorch", seconds)


def measure(small_obj: Path) -> Iterator[Measurement]:
    torch.use_deterministic_algorithms(True)
    for work, count, groups in [
        ("200k into 16", 200_000, 16),
        ("10M into 1,000", 10**7, 1000),
        ("10M into 1M", 10**7, 10**6),
    ]:
        yield time_index_add(
            work, torch.randn(count, device="cuda"), torch.randint(groups, (count,), device="cuda"), groups
        )
    # PyTorch is given the corners' values ready-made, where ours computes them in the time measured.
    corners = torch.from_numpy(read_obj(small_obj)[1].ravel()).cuda()
    yield time_index_add("corners, small", torch.rand(len(corners), device="cuda"), corners, int(corners.max()) + 1)
