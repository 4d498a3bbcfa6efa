"""Kernels that append, insert and lock with atomics, run plainly and under the preset `order`.

`python order.py ORDITO PROGRAM` prints the table for a built order.cu alone.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import programs
import table
from measurement import Measurement

HERE = Path(__file__).resolve().parent


def results_of(*command: str | Path) -> dict[str, tuple[float, int]]:
    """The seconds and the number of distinct results. The program fails if one is wrong."""
    rows = [line.split("\t") for line in programs.run(*command).output.splitlines()]
    return {name: (float(seconds), int(distinct)) for name, seconds, distinct, _ in rows}


def compare(ordito: Path, program: Path) -> Iterator[Measurement]:
    plain = results_of(program)
    for work, (seconds, distinct) in results_of(ordito, "exec", "--preset", "order", "--", program).items():
        if distinct != 1:
            raise RuntimeError(f"{work} varies under the preset")
        yield Measurement(work, "ordito", seconds)
        yield Measurement(work, "its own atomics", plain[work][0])


def measure(ordito: Path, folder: Path) -> Iterator[Measurement]:
    programs.run("nvcc", "-std=c++17", "-O2", "-arch=native", HERE / "order.cu", "-o", folder / "order")
    return compare(ordito, folder / "order")


if __name__ == "__main__":
    print(table.markdown(list(compare(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()))))
