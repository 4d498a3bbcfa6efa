"""Other people's programs, plainly and under the preset: a first start with empty caches, and a step."""

import importlib.util
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import real_job
import table
from measurement import Measurement

CACHES = (
    "XDG_CACHE_HOME",
    "CUDA_CACHE_PATH",
    "CUPY_CACHE_DIR",
    "WARP_CACHE_PATH",
    "TRITON_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
)


class Job:
    def __init__(self, name: str, folder: Path, *prefix: str | Path) -> None:
        environment = {**os.environ, "OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        environment |= {each: str(folder / name.replace(" ", "") / each) for each in CACHES}
        self.child = subprocess.Popen(
            [*prefix, sys.executable, real_job.__file__, name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environment,
        )
        self.said: dict[str, Any] = {}

    def wait_for_start(self) -> None:
        assert self.child.stdout is not None
        self.said |= json.loads(self.child.stdout.readline() or "{}")

    def finish(self) -> dict[str, Any]:
        self.said |= json.loads(self.child.communicate("\n")[0] or "{}")
        return self.said


def measure(ordito: Path, folder: Path, notes: list[str]) -> Iterator[Measurement]:
    """All start side by side, and then each has the GPU to itself. A second cured run must repeat the first."""
    names = [name for name, (module, _) in real_job.PROGRAMS.items() if importlib.util.find_spec(module) is not None]
    notes += [
        f"Skipped {name}: it needs {module}." for name, (module, _) in real_job.PROGRAMS.items() if name not in names
    ]
    preset = folder / "preset", ordito, "exec", "--preset", "gpu", "--"
    jobs = {name: [Job(name, folder / "plain"), Job(name, *preset)] for name in names}
    for name in reversed(names):  # The last are the quickest.
        for job in jobs[name]:
            job.wait_for_start()
        jobs[name].append(Job(name, *preset))
    for _, _, job in jobs.values():
        job.wait_for_start()
    for name in names:
        print(f"Timing {name}", file=sys.stderr)
        plain, ours, again = (job.finish() for job in jobs[name])
        if not all("bits" in each for each in (plain, ours, again)):
            notes.append(f"**{name} failed.**")
        elif ours["bits"] != again["bits"] or not math.isclose(ours["size"], plain["size"], rel_tol=0.05):
            notes.append(f"**{name} varies or is wrong under the preset.**")
        else:
            for work, key in ("first start", "start"), ("real step", "seconds"):
                yield Measurement(f"{work}, {name}", "ordito", ours[key])
                yield Measurement(f"{work}, {name}", "no preset", plain[key])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        said: list[str] = []
        print(table.markdown(list(measure(Path(sys.argv[1]).resolve(), Path(place), said))), *said, sep="\n")
