"""The volume of a rough torus, and a seeded choice of its faces by area."""

import zlib

import numpy as np
import warp as wp

wp.config.log_level = wp.LOG_WARNING  # Its load times would be part of the output.
N = 700


@wp.func
def corner(i: int, j: int) -> wp.vec3:
    u = wp.tau * wp.float32(i % N) / wp.float32(N)
    v = wp.tau * wp.float32(j % N) / wp.float32(N)
    r = 1.0 + 0.1 * wp.sin(7.0 * u) * wp.cos(5.0 * v)
    return wp.vec3((3.0 + r * wp.cos(v)) * wp.cos(u), (3.0 + r * wp.cos(v)) * wp.sin(u), r * wp.sin(v))


@wp.kernel
def measure(areas: wp.array[float], volume: wp.array[float]) -> None:
    face = wp.tid()
    i, j, half = face // 2 // N, face // 2 % N, face % 2
    a, b, c = corner(i, j), corner(i + 1, j + half), corner(i + 1 - half, j + 1)
    areas[face] = wp.length(wp.cross(b - a, c - a)) / 2.0
    wp.atomic_add(volume, 0, wp.dot(a, wp.cross(b, c)) / 6.0)


@wp.kernel
def pick(running: wp.array[float], chosen: wp.array[int]) -> None:
    state = wp.rand_init(7, wp.tid())
    chosen[wp.tid()] = wp.lower_bound(running, wp.randf(state) * running[running.shape[0] - 1])


areas, running = wp.empty(2 * N * N, float), wp.empty(2 * N * N, float)
volume, chosen = wp.zeros(1, float), wp.empty(100_000, int)
wp.launch(measure, len(areas), [areas, volume])
wp.utils.array_scan(areas, running)
wp.launch(pick, len(chosen), [running, chosen])
print(f"volume {volume.numpy()[0]:.9g}, samples {zlib.crc32(np.asarray(chosen.numpy()).tobytes()):08x}")
