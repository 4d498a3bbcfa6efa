"""Whole steps in PyTorch, attention, and the host's time for single operators: plainly and under the preset."""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import programs
from measurement import Measurement

JOB = Path(__file__).with_name("steps_job.py")


def measure(ordito: Path) -> Iterator[Measurement]:
    """The two take turns, and the table shows the better time of each."""
    for _ in range(2):
        plain, cured = (
            [json.loads(line) for line in programs.run(*prefix, sys.executable, JOB).output.splitlines()]
            for prefix in ([], [ordito, "exec", "--preset", "gpu", "--"])
        )
        for own, ours in zip(plain, cured, strict=True):
            if not ours["repeats"] or not math.isclose(ours["size"], own["size"], rel_tol=0.05):
                raise RuntimeError(f"{ours['work']} varies or is wrong under the preset")
            yield Measurement(ours["work"], "ordito", ours["seconds"])
            yield Measurement(ours["work"], "no preset", own["seconds"])
