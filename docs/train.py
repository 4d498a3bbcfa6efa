"""Fits an image to scattered samples. It is seeded, and on a GPU still ends with other weights each time."""

import sys

import torch

torch.manual_seed(0)
image = torch.randn(1, 8, 64, 64, device="cuda", requires_grad=True)
grid = torch.rand(1, 512, 512, 2, device="cuda") * 2 - 1
optimizer = torch.optim.Adam([image], 0.01)
for _ in range(50):
    optimizer.zero_grad()
    samples = torch.nn.functional.grid_sample(image, grid, align_corners=False)
    (samples - grid[..., 0]).square().mean().backward()
    optimizer.step()
torch.save(image, sys.argv[1])
