import json
import os
import resource
import shutil
from pathlib import Path

import pytest
from conftest import QUICK, ordito, refusal, report, write


def test_a_folder_audit_names_what_it_left_out():
    for name in ("set/box.obj", "set/.old/box.obj", "set/scene.dae"):
        write(name, Path("box.obj").read_text())
    said = ordito("volume", "set", *QUICK).stdout
    assert "set/scene.dae (not a mesh format" in said and "set/.old/box.obj (hidden)" in said


@pytest.mark.parametrize("folder", ["set", "{here}/set/", "moved"])
def test_a_baseline_sees_a_mesh_gone_or_overwritten_wherever_its_folder_is(folder):
    for name in ("box", "ring"):
        write(f"set/{name}.obj", Path(f"{name}.obj").read_text())
    ordito("volume", "set", *QUICK, "-o", "saved.json")
    folder = Path(folder.format(here=Path.cwd()))
    os.rename("set", folder)
    gate = [*QUICK, "--baseline", "saved.json"]
    ordito("volume", folder, *gate)
    assert "1 of the baseline's 2 inputs" in ordito("volume", folder / "box.obj", *gate).stdout
    shutil.copy("box.obj", folder / "ring.obj")
    ordito("volume", folder, *gate, code=1)
    ordito("volume", folder / "ring.obj", *gate, code=1)
    os.remove(folder / "ring.obj")
    assert report("volume", folder, *gate, code=1)["missing"] == ["set/ring.obj"]


def test_merge_refuses_a_shard_whose_mesh_has_changed():
    box = Path("box.obj").read_text()
    for index in (1, 2):
        write(f"set/{index}.obj", box)
    for index in (1, 2):
        ordito("volume", "set", *QUICK, "--shard", f"{index}/2", "--results-dir", "out")
    assert ordito("merge", "out").stderr == ""
    write("set/2.obj", box.replace("v 2 3 4", "v 2 3 5"))
    assert "run shard 2 again" in refusal("merge", "out")
    write("set/2.obj", "broken")
    ordito("volume", "set", *QUICK, "--shard", "1/2", "--results-dir", "out")
    shutil.rmtree("set")
    assert "sizes of the inputs" in refusal("merge", "out")


@pytest.mark.parametrize("fault", [["none.obj"], ["box.obj", "--runs", "x"], ["box.obj", "--nonsense"], ["rnus=3"]])
def test_a_results_folder_keeps_no_old_pass_under_the_reports_name(fault):
    ordito("volume", "box.obj", *QUICK, "--results-dir", "out")
    refusal("volume", "--results-dir", "out", *fault)
    assert not list(Path("out").glob("report*")) and json.loads(Path("out/previous-report.json").read_text())["passed"]
    ordito("volume", "box.obj", *QUICK, "--results-dir", "out")
    assert not list(Path("out").glob("previous*"))


def test_threads_that_cannot_start_are_no_crash():
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1_500_000_000, 1_500_000_000))

    done = ordito("audit", "ring.obj", "--threads", 4096, "--runs", 2, "--device", "cpu", code=None, preexec_fn=limit)
    assert done.returncode == 0 or (done.returncode == 2 and done.stderr.startswith("ordito: "))
