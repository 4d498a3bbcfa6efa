"""The package's calls on the host, by the CPU time of all threads, beside NumPy's and beside their narrower forms."""

import json
import statistics
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import igl
import numpy as np

import ordito_audit
import programs
from measurement import Measurement
from meshes import read_obj


def cpu_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(13):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return statistics.median(times[2:])


def other_sizes(random: np.random.Generator) -> Iterator[Measurement]:
    few, places = random.standard_normal(100), random.integers(0, 10, 100)
    for operation, others in (ordito_audit.sum, ()), (ordito_audit.cumsum, ()), (ordito_audit.scatter, (places, 10)):
        for method, work in ("ordito", partial(operation, few, *others)), ("np.sum", partial(np.sum, few)):
            seconds = cpu_seconds(partial(timeit.timeit, work, number=1000)) / 1000
            yield Measurement(f"Python {operation.__name__} of 100", method, seconds)
    density = np.exp(-(random.uniform(0, 26, 10**6) ** 2))
    for name, values in ("10M", random.standard_normal(10**7)), ("1M of all exponents", density):
        for groups in 10**5, 10**6:
            index, job = random.integers(0, groups, len(values)), f"Python scatter, {name} into {groups:,}"
            yield Measurement(job, "ordito", cpu_seconds(partial(ordito_audit.scatter, values, index, groups)))
            yield Measurement(job, "np.bincount", cpu_seconds(partial(np.bincount, index, values, groups)))


def openmp_sums(folder: Path) -> Iterator[Measurement]:
    here, program = Path(__file__).resolve().parent, folder / "openmp_sum"
    programs.run(
        "g++", "-std=c++17", "-O2", "-fopenmp", f"-I{here}/../kernels/include", here / "openmp_sum.cpp", "-o", program
    )
    return (Measurement(**json.loads(line)) for line in programs.run(program).output.splitlines())


def measure(mesh: Path) -> Iterator[Measurement]:
    random = np.random.default_rng(1)
    index = random.integers(0, 1000, 10_000_000)
    for dtype in "float32", "float64":
        values = random.standard_normal(len(index)).astype(dtype)
        total, groups = f"Python sum, {dtype}", f"Python scatter, {dtype}"
        yield Measurement(total, "ordito", cpu_seconds(partial(ordito_audit.sum, values)))
        yield Measurement(total, "np.sum", cpu_seconds(values.sum))
        yield Measurement(groups, "ordito", cpu_seconds(partial(ordito_audit.scatter, values, index, 1000)))
        yield Measurement(groups, "np.bincount", cpu_seconds(partial(np.bincount, index, values)))
    yield from other_sizes(random)
    yield from openmp_sums(mesh.parent)
    wide = read_obj(mesh)
    narrow = wide[0].astype("float32"), wide[1].astype("int32")
    for operation in ordito_audit.volume, ordito_audit.normals:
        work = f"Python {operation.__name__}, float64 and int64"
        yield Measurement(work, "ordito", cpu_seconds(partial(operation, *wide)))
        yield Measurement(work, "float32 and int32", cpu_seconds(partial(operation, *narrow)))
    topology = ordito_audit.Topology(wide[1], len(wide[0]))
    libigl = cpu_seconds(partial(igl.per_vertex_normals, *wide, igl.PER_VERTEX_NORMALS_WEIGHTING_TYPE_AREA))
    for vertices in wide[0], narrow[0]:
        work = f"Python normals by Topology, {vertices.dtype}"
        yield Measurement(work, "ordito", cpu_seconds(partial(ordito_audit.normals, vertices, topology)))
        yield Measurement(work, "libigl", libigl)
        yield Measurement(work, "no Topology", cpu_seconds(partial(ordito_audit.normals, vertices, narrow[1])))
