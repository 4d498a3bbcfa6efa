import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BINARY, ROOT, needs, needs_gpu, ordito


def run(name):
    shutil.copytree(ROOT / "examples" / name, name, ignore=shutil.ignore_patterns("out"))
    path = os.pathsep.join([str(Path(BINARY).parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "CPATH": str(ROOT / "kernels/include")}
    done = subprocess.run([f"{name}/run"], capture_output=True, text=True, env=environment, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def verdicts(said):
    return re.findall("^(PASSED|FAILED): [a-z0-9]", said, re.MULTILINE)


def assert_guide_shows(heading, said):
    """The last transcript under that heading, but for its numbers and for what it leaves out."""
    part = (ROOT / "GUIDE.md").read_text().split(f"\n## {heading}")[1].split("\n## ")[0]
    lines = re.findall("```text\n(.*?)```", part, re.DOTALL)[-1].splitlines()

    def shape(text):
        return re.sub(r"0x\w+|[0-9][0-9.,]*( [mu]?s\b)?|\s", "", text)

    assert [line for line in lines if line != "..." and shape(line) not in shape(said)] == []


def test_mesh_gate():
    said = run("mesh-gate")
    assert "PASSED: solid, clean" in said and "of 2 inputs, 2 failed" in said


def test_decimator():
    pytest.importorskip("igl", reason="skipped: libigl is not installed")
    said = run("decimator")
    assert verdicts(said) == ["FAILED", "PASSED"] and "input-order: " in said
    assert_guide_shows("Cure a tool", said)


@needs("gmsh")
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="skipped: there is one CPU")
def test_gmsh():
    said = run("gmsh")
    assert verdicts(said) == ["FAILED", "PASSED", "PASSED"] and "  threads: " in said


@needs("make")
def test_make_pipeline():
    said = run("make-pipeline")
    assert verdicts(said) == ["FAILED", "PASSED", "PASSED"]
    assert re.search(r"ordito exec --preset hash-seed --only '\S* /]smooth", said) and "match the baseline" in said


@needs("git")
def test_five_jobs():
    said = run("five-jobs")
    assert "4 of 5 jobs passed. Failed: terrain." in said and "The first bad commit: Raise the hills" in said
    assert said.endswith("PASSED: 5 of 5 jobs passed.\n")


def test_the_guides_red_gate():
    shutil.copytree(ROOT / "examples/five-jobs/project", "project")
    assert Path("project/ordito.yaml").read_text() in (ROOT / "GUIDE.md").read_text()
    ordito("check", "--update", "-j", 2, cwd="project")
    heights = Path("project/heights.txt")
    heights.write_text("7" + heights.read_text()[1:])
    assert_guide_shows("Gate a repository", ordito("check", "-j", 2, cwd="project", code=1).stdout)


def test_exact_sum():
    rows = [line.split() for line in run("exact-sum").splitlines()]
    assert {float(row[3]) for row in rows} == {math.fsum((-1) ** i / (i + 1) for i in range(1_000_000))}
    assert len({row[1] for row in rows}) > 1


def test_torch_mesh_fit():
    pytest.importorskip("torch", reason="skipped: torch is not installed")
    said = run("torch-mesh-fit")
    assert float(re.match(r"volume ([0-9.]+)", said)[1]) == pytest.approx(30, abs=2) and verdicts(said) == ["PASSED"]


@needs_gpu
def test_warp_sampler():
    pytest.importorskip("warp", reason="skipped: warp is not installed")
    said = run("warp-sampler")
    assert verdicts(said) == ["FAILED", "FAILED", "PASSED"] and re.search("^measure.* varies", said, re.MULTILINE)
