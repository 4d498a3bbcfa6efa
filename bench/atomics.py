"""Kernels with their own atomicAdd, beside the same source built under the preset."""

import math
from collections.abc import Iterator
from pathlib import Path

import programs
from measurement import Measurement

HERE = Path(__file__).resolve().parent


def results_of(program: Path, *prefix: str | Path) -> dict[str, list[float]]:
    source = [HERE / "atomics.cu", f"-I{HERE.parent}/kernels/include"]
    programs.run(*prefix, "nvcc", "-std=c++17", "-O2", "-arch=native", *source, "-o", program)
    rows = [line.split("\t") for line in programs.run(program).output.splitlines()]
    return {name: [float(field) for field in fields] for name, *fields in rows}


def measure(ordito: Path, folder: Path) -> Iterator[Measurement]:
    plain = results_of(folder / "plain")
    exact = results_of(folder / "exact", ordito, "exec", "--preset", "atomics", "--")
    for work, (seconds, distinct, size) in exact.items():
        own_seconds, _, own_size = plain[work.replace("accumulator", "unedited")]
        if distinct != 1 or not math.isclose(size, own_size, rel_tol=1e-5):
            raise RuntimeError(f"{work} varies or is wrong under the preset")
        yield Measurement(work, "ordito", seconds)
        yield Measurement(work, "its own atomics", own_seconds)
