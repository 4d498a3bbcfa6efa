"""Threaded programs on the CPU, run plainly, under the preset `turns`, and on one core.

`python turns.py ORDITO PROGRAM THREADS` prints the table for a built turns.cpp alone.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import programs
import table
from measurement import Measurement

HERE = Path(__file__).resolve().parent
WORKS = ["conjugate gradients", "dynamic schedule", "tbb::parallel_reduce", "pool of threads", "appends under a lock"]
WORKS += ["scatter by atomics", "tree of tasks"]


def result_of(*command: object) -> tuple[float, int]:
    """The seconds and the number of distinct results. The program fails if one is wrong."""
    seconds, distinct = programs.run(*command).output.split()
    return float(seconds), int(distinct)


def compare(ordito: Path, program: Path, threads: int) -> Iterator[Measurement]:
    in_turns = [ordito, "exec", "--preset", "turns", "--regions", f"all,{program.name}", "--"]
    one_core = ["taskset", "-c", max(os.sched_getaffinity(0))]
    for work in WORKS:
        seconds, distinct = result_of(*in_turns, program, work, threads, 5)
        if distinct != 1:
            raise RuntimeError(f"{work} varies under the preset")
        name = f"{work}, {threads} threads"
        yield Measurement(name, "ordito", seconds)
        yield Measurement(name, "no turns", result_of(program, work, threads, 5)[0])
        yield Measurement(name, "one core", result_of(*one_core, program, work, 1, 1)[0])


def measure(ordito: Path, folder: Path) -> Iterator[Measurement]:
    programs.run("g++", "-std=c++20", "-O2", "-fopenmp", HERE / "turns.cpp", "-ltbb", "-o", folder / "turns")
    return compare(ordito, folder / "turns", len(os.sched_getaffinity(0)))


if __name__ == "__main__":
    print(table.markdown(list(compare(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), int(sys.argv[3])))))
