"""A pass means that the right things were compared, and says what was not."""

import json
import os
import resource
import shutil
from pathlib import Path

import pytest
from conftest import QUICK, ordito, refusal, report, shell, write


@pytest.mark.parametrize(
    "script",
    [
        "echo {run} > cache; ln -s $PWD/cache {out}/a.txt",
        "mkdir -p cache; echo {run} > cache/a.txt; ln -s $PWD/cache {out}/all",
        "echo a > {out}/a.txt; (sleep 0.3; echo {run} >> {out}/a.txt) &",
        "echo a > {out}/a.txt; setsid sh -c 'sleep 0.3; echo {run} >> {out}/a.txt' >/dev/null &",
        "echo a > {out}/$(printf 'caf\\35{run}')",
    ],
)
def test_runs_that_differ_by_a_link_a_late_writer_or_a_name_fail(script):
    made = report("run", "--runs", 2, *shell(script), code=1)
    assert made["distinct"] == 2 and made["kind"] == "changed"


def test_a_job_that_must_be_stopped_is_an_error_unless_that_was_asked_for():
    assert "left sleep running" in refusal("run", *shell("echo a; sleep 60 &"))
    assert report("run", "--runs", 2, "--linger", 0.1, *shell("echo a; sleep 60 &"))["left_out"]["stopped"] == "sleep"


@pytest.mark.parametrize(
    ("output", "script", "cause"),
    [
        ("{out}/*.ply", "echo a > {out}/log.txt", "did not write {out}/*.ply"),
        ("out.ply", "echo Done; : > out.ply", "out.ply: the file is empty"),
        ("out.bin", ": > out.bin", "nothing was compared"),
        ("out.bin", "ln -s nowhere out.bin", "did not write out.bin"),
    ],
)
def test_an_output_that_holds_nothing_does_not_pass(output, script, cause):
    assert cause in refusal("run", "--runs", 2, "--output", output, *shell(script))


def test_an_old_output_in_a_glob_does_not_let_the_command_skip_its_work():
    for name in ("source.txt", "part.txt"):
        write(name, "mine")
    script = 'set -e; cat "$0"; [ -e "$1" ] || echo {run} > "$1"'
    made = report("run", "--runs", 2, "--output", "*.txt", *shell(script), "source.txt", "part.txt", code=1)
    assert list(made["outputs"]) == ["part.txt", "{stdout}"] and made["left_out"]["inputs"] == ["source.txt"]


def test_a_run_names_what_it_compared_and_what_else_was_written():
    write("log/old.txt", "a")
    script = "echo Done; echo a > out.txt; echo {run} > forgotten.txt; echo b >> log/old.txt"
    said = ordito("run", "--runs", 2, "--output", "out.txt", *shell(script)).stdout
    assert "Compared: out.txt, standard output." in said and "folder: forgotten.txt, log/old.txt." in said


def test_linked_folders_are_entered_and_a_loop_is_not():
    for side in ("old", "new"):
        write(f"{side}/store/a.txt", side)
        os.mkdir(f"{side}/out")
        os.symlink("../store", f"{side}/out/all")
        os.symlink(".", f"{side}/out/loop")
    made = report("diff", "old/out", "new/out", code=1)
    assert [file["path"] for file in made["files"]] == ["all/a.txt"] and made["bare_links"] == ["loop"]
    shutil.copy("box.obj", "old/store")
    assert [entry["path"] for entry in report("volume", "old/out", *QUICK)["inputs"]] == ["old/out/all/box.obj"]


def test_two_empty_meshes_are_not_identical():
    assert "empty" in refusal("diff", write("a/m.ply", ""), write("b/m.ply", ""))
    ordito("diff", "a", "b", code=2)


def test_operands_in_brackets_are_names():
    for folder, text in [("old", "a"), ("new", "a"), ("[old]", "a"), ("[new]", "b")]:
        write(f"{folder}/file.txt", text)
    assert report("diff", "[old]", "[new]", code=1)["b"] == "[new]"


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


@pytest.mark.parametrize("control", ["\x1b", "\x9b", "\n", "\r", "\u202e", os.fsdecode(b"\x9b")])
def test_control_characters_do_not_reach_the_terminal(control):
    write("a.log", os.fsencode(f"x {control}FORGED\n"))
    write(f"set/a{control}FORGED.obj", "v 1")
    for done in (ordito("diff", "a.log", write("b.log", "y\n"), code=1), ordito("volume", "set", *QUICK, code=2)):
        before = {text[-1] for text in (done.stdout + done.stderr).split("FORGED")[:-1]}
        assert all(" " < each <= "~" or each == "\ufffd" for each in before) and "\ufffd" not in done.stderr


def test_threads_that_cannot_start_are_no_crash():
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1_500_000_000, 1_500_000_000))

    done = ordito("audit", "ring.obj", "--threads", 4096, "--runs", 2, "--device", "cpu", code=None, preexec_fn=limit)
    assert done.returncode == 0 or (done.returncode == 2 and done.stderr.startswith("ordito: "))
