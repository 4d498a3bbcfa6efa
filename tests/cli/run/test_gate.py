"""What it takes to gate a real job: leaving things out, baselines with files, and reports of failures."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import needs, ordito, python, refusal, report, shell, write
from junitparser import JUnitXml
from mesh_files import CORNERS, FACES, obj, ply

EXPORT = """
import json, pathlib, struct, sys
path, run = pathlib.Path(sys.argv[1]), int(sys.argv[2])
faces = [struct.pack("<9f", 0, 0, z % 2, 1, 0, 0, 0, 1, 0) for z in (run, run + 1)]
path.with_suffix(".bin").write_bytes(b"".join(faces))
path.write_text(json.dumps({
    "asset": {"version": "2.0"}, "nodes": [{"mesh": 0}], "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
    "accessors": [{"bufferView": 0, "componentType": 5126, "count": 6, "type": "VEC3"}],
    "bufferViews": [{"buffer": 0, "byteLength": 72}], "buffers": [{"uri": "part.bin", "byteLength": 72}]}))
"""


def test_ignored_files_are_listed_and_the_rest_is_compared():
    script = "mkdir {out}/logs; echo {run} > {out}/logs/a; echo {run} > {out}/b.log; echo $0 > {out}/c.txt"
    flags = ["--runs", 3, "--ignore", "*.log", "--ignore", "logs/"]
    found = report("run", *flags, *shell(script), "same")
    assert (found["distinct"], found["left_out"]["ignored"]["files"]) == (1, ["{out}/b.log", "{out}/logs/a"])
    ordito("run", *flags, *shell(script), "{run}", code=1)
    assert "nothing was compared" in refusal("run", *flags, "--ignore", "c.*", *shell(script), "same")


def test_lines_are_ignored_in_plain_text_alone():
    a, b = write("a.log", "took 1 s\r\nvolume 3\r\n"), write("b.log", "volume 3\r\ntook 2 s\r\n")
    assert report("diff", a, b, "--ignore-lines", "^took .* s$")["ignored"]["lines"] == 1
    assert "nothing was compared" in refusal("diff", a, a, "--ignore-lines", ".")
    ordito("diff", obj("a.obj"), obj("b.obj", np.multiply(CORNERS, 2)), "--ignore-lines", "^v", code=1)
    assert "--ignore-lines" in refusal("diff", a, b, "--ignore-lines", "(")


@pytest.mark.parametrize(
    "make",
    [
        lambda name, took, x: write(f"{name}.json", json.dumps({"steps": [{"took": took, "x": x}]})),
        lambda name, took, x: write(f"{name}.csv", f"took,x\n{took},{x}\nn/a,0\n"),
        lambda name, took, x: ply(f"{name}.ply", [(x, *c[1:], took) for c in CORNERS], FACES, "property float took\n"),
    ],
)
def test_fields_are_ignored_by_name(make):
    a, b, c = make("a", 1, 5), make("b", 2, 5), make("c", 2, 6)
    assert report("diff", a, b, "--ignore-field", "^took$")["ignored"]["fields"] == ["took"]
    ordito("diff", a, c, "--ignore-field", "^took$", code=1)
    ordito("diff", a, a, "--ignore-field", ".", code=0 if a.suffix == ".ply" else 2)
    script = f"[ {{run}} = 1 ] && cp {a} {{out}}/r{a.suffix} || cp {b} {{out}}/r{a.suffix}"
    assert report("run", "--runs", 3, "--ignore-field", "took", *shell(script))["distinct"] == 1


@needs("git")
def test_a_baseline_with_its_files_survives_git_and_takes_a_tolerance(monkeypatch):
    def go(value, *flags, code=0):
        script = f"printf 'volume {value}\\r\\n' > {{out}}/a.log; echo 1 > out"
        return report("run", "--runs", 2, "--output", "out", *flags, *shell(script), code=code)

    write("first/.gitignore", "*.log\nout*\n")
    write("first/.gitattributes", "* text=auto\n")
    monkeypatch.chdir("first")
    os.mkdir("gate")
    go(1.5, "-o", "gate/base.json", "--keep", Path("gate/files").absolute())
    steps = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm a && git clone -q . ../second"
    subprocess.run(steps, shell=True, check=True)
    monkeypatch.chdir("../second")
    shutil.rmtree("../first")
    gate = ["--baseline", "gate/base.json", "--allow", "noise"]
    check = go(1.5000001, *gate)["baseline"]
    assert check["kind"] == "noise" and check["files"][0]["max_absolute"] == pytest.approx(1e-7)
    assert go(1.5000001, *gate[:2], code=1)["baseline"]["kind"] == "noise"
    assert go(1.6, *gate, code=1)["baseline"]["kind"] == "changed"
    write("gate/files/run-1/out_/a.log", "volume 1.6\r\n")
    assert "no longer holds" in go(1.6, *gate, code=1)["baseline"]["changed"]["result"]


def test_a_gltf_and_its_buffer_are_one_result():
    ordito("run", "--runs", 2, "--allow", "reordered", *python(EXPORT, "{out}/part.gltf", "{run}"))
    flags = ["--runs", 2, "--output", "part.gltf", *python(EXPORT, "part.gltf", "{run}")]
    found = report("run", *flags, code=1)
    assert (found["kind"], found["left_out"]["written"]) == ("reordered", [])
    subprocess.run(python(EXPORT, "part.gltf", "1")[1:], check=True)
    mine = Path("part.bin").read_bytes()
    ordito("run", "--allow", "reordered", *flags)
    assert Path("part.bin").read_bytes() == mine


@pytest.mark.parametrize(("fault", "cause"), [("kill -SEGV $$", "signal 11"), ("sleep 60", "timed out")])
def test_a_crash_or_a_timeout_is_in_the_reports(fault, cause):
    command = shell(f"[ {{run}} != 3 ] || {fault}; echo fine")
    assert cause in refusal("run", "--timeout", 2, "-o", "r.xml", "-o", "r.json", *command)
    found = json.loads(Path("r.json").read_text())
    assert not found["passed"] and found["error"].startswith("run 3") and JUnitXml.fromfile("r.xml").errors == 1
    assert "could not be finished" in refusal("run", "--baseline", "r.json", *shell("echo fine"))


def test_the_resolved_spec_of_a_run_that_keeps_files_repeats_it():
    ordito("run", "--runs", 2, "--keep", "kept", "--results-dir", "results", "--ignore-lines", "^a,b", "--", "echo", 1)
    assert report("run", "-e", "results/resolved-spec.yaml")["options"]["ignore_lines"] == ["^a,b"]


def test_a_changed_mesh_has_its_distance_and_what_moved():
    square, halves = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]) + 1e6, [(0, 1, 2), (0, 2, 3)]
    first = obj("a.obj", square, halves)
    lifted = report("diff", first, obj("b.obj", square + (0, 0, 0.25), halves), code=1)["files"][0]
    assert lifted["surface_distance"] == pytest.approx({"largest": 0.25, "rms": 0.25})
    assert lifted["moved"] == ["z"] and "abs" not in lifted["passing_tolerance"]
    # A third of the samples of one side lie from 0 to 0.5 beyond the other.
    wider = report(
        "diff", first, obj("c.obj", square + [(0, 0, 0), (0.5, 0, 0), (0.5, 0, 0), (0, 0, 0)], [(0, 1, 2, 3)]), code=1
    )
    assert wider["files"][0]["surface_distance"] == pytest.approx(
        {"largest": 0.5, "rms": (0.25 / 3 / 3 / 2) ** 0.5}, rel=0.01
    )


def test_no_tolerance_is_suggested_that_checks_nothing():
    done = ordito("diff", obj("a.obj"), obj("b.obj", np.multiply(CORNERS, 1.5)), code=1)
    assert "passes with" not in done.stdout and "distance between the surfaces: 0.5 at most" in done.stdout
