"""Whole commands, start-up included: ordito beside trimesh and fieldcompare, and its time and memory on large work."""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measurement import Measurement
from meshes import write_shuffled_torus

TRIMESH = """
import sys, time, trimesh
start = time.perf_counter()
volume = trimesh.load(sys.argv[1]).volume
print(volume, time.perf_counter() - start)
"""

FIELDCOMPARE = """
import sys, time, meshio
from fieldcompare.mesh import MeshFieldsComparator, meshio_utils
start = time.perf_counter()
a, b = (meshio_utils.from_meshio(meshio.read(path)) for path in sys.argv[1:])
for fields in (a, b):
    fields.domain.set_tolerances(abs_tol=1e-5, rel_tol=1e-5)
print(bool(MeshFieldsComparator(a, b)()), time.perf_counter() - start)
"""


@dataclass
class Finished:
    output: str
    seconds: float
    peak_bytes: int

    def cost(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_bytes / 1e6:,.0f} MB of host memory"


def run(*command: object, exit_code: int = 0) -> Finished:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen([str(word) for word in command], stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if os.waitstatus_to_exitcode(status) != exit_code:
            raise RuntimeError(f"{command} failed with status {status}")
        output.seek(0)
        return Finished(output.read(), seconds, 1024 * usage.ru_maxrss)


def median_run(times: int, *command: object, exit_code: int = 0) -> Finished:
    runs = (run(*command, exit_code=exit_code) for _ in range(times))
    return sorted(runs, key=lambda each: each.seconds)[times // 2]


def volume(ordito: Path, mesh: Path) -> Iterator[Measurement]:
    """trimesh is timed after its import, and ordito as a whole process."""
    peer = [run(sys.executable, "-c", TRIMESH, mesh).output.split() for _ in range(3)]
    forms = {
        "once": ["--device", "cpu", "--deterministic", "on", "--runs", "1"],
        "16 runs, both modes, cpu and sim": ["--device", "cpu,sim"],
    }
    for form, flags in forms.items():
        ours = median_run(7, ordito, "volume", mesh, "--json", *flags)
        if not math.isclose(
            json.loads(ours.output)["inputs"][0]["results"][0]["exact"], float(peer[0][0]), rel_tol=0.05
        ):
            raise RuntimeError("trimesh and ordito disagree on the volume")
        yield Measurement(f"ordito volume, {form}", "ordito", ours.seconds)
        yield Measurement(f"ordito volume, {form}", "trimesh", statistics.median(float(each[1]) for each in peer))


def diff_of_kind(ordito: Path, work: str, kind: str, *arguments: object, exit_code: int = 0) -> Finished:
    done = median_run(3, ordito, "diff", *arguments, "--json", exit_code=exit_code)
    if json.loads(done.output)["kind"] != kind:
        raise RuntimeError(f"ordito diff gave the wrong kind for {work}")
    return done


def diff(ordito: Path, folder: Path) -> Iterator[Measurement]:
    a, b = folder / "a.ply", folder / "b.ply"
    for size, side, noise in [("1M", 708, 0), ("1M", 708, 2e-7), ("10M", 2237, 2e-7)]:
        kind = "reordered+noise" if noise else "reordered"
        work = f"diff, {size} faces, {kind}"
        write_shuffled_torus(a, side, 1, noise)
        write_shuffled_torus(b, side, 2, noise)
        ours = diff_of_kind(ordito, work, kind, a, b, "--allow", "reordered,noise")
        yield Measurement(work, "ordito", ours.seconds)
        if size == "1M":
            equal, seconds = run(sys.executable, "-c", FIELDCOMPARE, a, b).output.split()[-2:]
            yield Measurement(work, "fieldcompare" + ("" if equal == "True" else " (found no match)"), float(seconds))


def whole_audits(ordito: Path, folder: Path) -> Iterator[str]:
    for flags in [[], ["--device", "cuda"]] if '"cuda:0"' in run(ordito, "devices", "--json").output else [[]]:
        done = median_run(5, ordito, "audit", folder / "small.obj", "--runs", 64, *flags)
        yield f"`ordito audit small.obj {' '.join(['--runs 64', *flags])}`: {done.cost()}."
    for runs in (2, 16):
        done = run(ordito, "audit", folder / "large.obj", "--runs", runs, "--json")
        mesh = json.loads(done.output)["inputs"][0]
        share = done.peak_bytes / (12 * (mesh["vertices"] + mesh["faces"]))
        yield f"`ordito audit large.obj --runs {runs}`: {done.cost()}, {share:.2f}x its arrays."
