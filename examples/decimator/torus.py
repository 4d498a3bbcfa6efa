"""Prints a torus as OBJ."""

import math

N = 24
for i in range(N * N):
    around, across = 2 * math.pi * (i // N) / N, 2 * math.pi * (i % N) / N
    reach = 3 + math.cos(across)
    print(f"v {reach * math.cos(around):.6f} {reach * math.sin(around):.6f} {math.sin(across):.6f}")
for i in range(N * N):
    a, b, c, d = (1 + (i // N + p) % N * N + (i + q) % N for p, q in [(0, 0), (1, 0), (1, 1), (0, 1)])
    print(f"f {a} {b} {c}\nf {a} {c} {d}")
