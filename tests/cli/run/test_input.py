"""--input: does a tool depend on the order of a mesh, or on where it lies?"""

import sys
from pathlib import Path

import pytest
from conftest import BINARY, ordito, refusal, report, write

MESH = "mtllib a.mtl\n" + "".join(f"v {i % 4} {i // 4} {i * i % 7 / 8}\n" for i in range(16)) + "vn 0.6 -0 0.8\n"
MESH += "".join(f"f {i}//1 {i + 1}//1 {i + 5}//1\n" for i in range(1, 12) if i % 4)
TOOL = """
import os, sys
way, source, target = sys.argv[1:]
assert source.endswith("/part.obj") and os.path.exists(source[:-8] + "a.mtl")
lines = [line for line in open(source) if not line.startswith("mtllib")]
faces = [line for line in lines if line[0] == "f"]
points = [line.split() for line in lines if line.startswith("v ")]
kept = {"all": faces, "first": faces[:4], "random": faces[: 1 + os.urandom(1)[0] % 8]}.get(way)
if way == "right":
    kept = [face for face in faces if all(float(points[int(c.split("/")[0]) - 1][1]) > 0.5 for c in face.split()[1:])]
open(target, "w").writelines([line for line in lines if line[0] != "f"] + kept)
"""
BOTH = ["--vary", "input-order,input-pose", "--allow", "metadata,reordered,noise"]


@pytest.fixture
def tool():
    write("a.mtl", "newmtl a\n")
    write("tool.py", TOOL)
    given = ["run", "--runs", 4, "--input", write("part.obj", MESH)]
    return lambda way, *flags: [*given, *flags, "--", sys.executable, "-S", "tool.py", way, "{in}", "{out}/a.obj"]


def test_a_tool_that_copies_passes_in_every_order_and_pose(tool):
    assert report(*tool("all", *BOTH))["distinct"] == 4
    assert report(*tool("all", "--vary", "input-pose", "--runs", 2))["distinct"] == 1
    assert Path("part.obj").read_text() == MESH


@pytest.mark.parametrize(("way", "cause"), [("first", "input-order"), ("right", "input-pose"), ("random", "random")])
def test_why_tells_order_and_pose_from_drift_on_one_input(tool, way, cause):
    assert [each["id"] for each in report(*tool(way, "--why", *BOTH), code=1)["causes"]] == [cause]


def test_sort_cures_a_dependence_on_order(tool):
    script = f'{BINARY} sort "$0" "$0" && {sys.executable} tool.py first "$0" "$1"'
    ordito(
        "run",
        "--runs",
        3,
        "--input",
        "part.obj",
        "--vary",
        "input-order",
        "--",
        "sh",
        "-c",
        script,
        "{in}",
        "{out}/a.obj",
    )


def test_an_input_that_would_not_be_varied_is_refused(tool):
    assert "needs --input" in refusal("run", "--vary", "input-order", "--", "echo")
    assert "no argument has {in}" in refusal("run", "--input", "part.obj", "--", "echo")
    assert "'.mtl'" in refusal("run", "--input", "a.mtl", "--vary", "input-pose", "--", "cat", "{in}")
