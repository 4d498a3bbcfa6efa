"""What `ordito trace` costs: over a whole short job, and late in a long one."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import programs
from measurement import Measurement

JOB = Path(__file__).with_name("trace_job.py")


def measure(ordito: Path, folder: Path, commands: list[str]) -> Iterator[Measurement]:
    """Each of `commands` must have a kernel that varies."""
    seconds = folder / "seconds"
    jobs = {"20 steps": [sys.executable, str(JOB), "20", str(seconds)]} | {line: shlex.split(line) for line in commands}
    programs.run(*jobs["20 steps"])  # Brings PyTorch into the file cache.
    for method, prefix, code in [("ordito", [ordito, "trace", "--"], 1), ("no trace", [], 0)]:
        for name, command in jobs.items():
            done = programs.run(*prefix, *command, exit_code=code)
            yield Measurement(f"trace, whole job: {name}", method, done.seconds)
        programs.run(*prefix, sys.executable, JOB, 10_000, seconds, exit_code=code)
        yield Measurement("trace, steps 5,000 to 10,000", method, float(seconds.read_text()))
