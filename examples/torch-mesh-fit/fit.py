"""Gives a torus the volume 30, with as little area as it can."""

import sys

import numpy as np
import torch

import ordito_audit

N = 64
device = "cuda" if torch.cuda.is_available() else "cpu"

i, j = (each.ravel() for each in np.mgrid[:N, :N])
u, v = 2 * np.pi * i / N, 2 * np.pi * j / N
points = np.stack([(3 + np.cos(v)) * np.cos(u), (3 + np.cos(v)) * np.sin(u), np.sin(v)], axis=1)
a, b, c, d = ((i + di) % N * N + (j + dj) % N for di, dj in [(0, 0), (1, 0), (1, 1), (0, 1)])
faces = np.stack([a, b, c, a, c, d], axis=1).reshape(-1, 3)

vertices = torch.tensor(points, dtype=torch.float32, device=device, requires_grad=True)
topology = ordito_audit.Topology(torch.tensor(faces, device=device), len(vertices))

for _ in range(100):
    volume, area = ordito_audit.volume(vertices, topology), ordito_audit.area(vertices, topology)
    (gradient,) = torch.autograd.grad(area + (volume - 30) ** 2, vertices)
    with torch.no_grad():
        vertices -= 0.02 * gradient

print(f"volume {volume.item():.4f}, area {area.item():.4f}")
np.save(sys.argv[1], vertices.detach().cpu().numpy())
