"""`ordito check`, and the files that start it from other tools."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import junitparser
import pytest
from conftest import BINARY, ordito, refusal, report, write


def jobs(**scripts):
    listed = {name: {"command": ["sh", "-c", script]} for name, script in scripts.items()}
    write("ordito.yaml", json.dumps({"defaults": {"runs": 2}, "jobs": listed}))


def passed(*arguments, code):
    return {job["name"]: job["passed"] for job in report("check", *arguments, code=code)["jobs"]}


def stored():
    return {path: path.read_bytes() for path in Path("ordito-baselines").rglob("*") if path.is_file()}


def test_a_job_without_a_baseline_never_passes_and_only_update_makes_one():
    jobs(a="echo one")
    assert "ordito check --update a" in refusal("check") and not stored()
    ordito("check", "--update")
    assert passed(code=0) == {"a": True}


def test_a_changed_input_is_named_and_an_update_touches_only_the_changed_job():
    write("heights.txt", "1 2 3\n")
    write("ordito.yaml", "defaults: {runs: 2}\njobs:\n  a: {command: [cat, heights.txt]}\n  b: {command: [echo, b]}\n")
    ordito("check", "--update")
    before = stored()
    write("heights.txt", "1 2 4\n")
    assert "heights.txt has changed" in ordito("check", code=1).stdout and stored() == before
    assert "Updated: a." in ordito("check", "--update").stdout
    assert {path.parts[1] for path, contents in stored().items() if before.get(path) != contents} == {"a"}
    ordito("check")


def test_an_update_keeps_the_baseline_of_a_job_that_drifts():
    write("ordito.yaml", "jobs:\n  a: {command: [sh, job, '{run}'], runs: 2}\n")
    write("job", "echo steady")
    ordito("check", "--update")
    before = stored()
    write("job", "echo run-$1")
    ordito("check", "--update", code=1)
    assert stored() == before


def test_a_job_that_breaks_stops_no_other_and_each_is_a_test_in_junit():
    jobs(broken="cat there", changed="cat word", fine="echo c")
    write("there", "a"), write("word", "old")
    ordito("check", "--update")
    os.remove("there"), write("word", "new")
    assert passed("-j", 3, "-o", "a.xml", code=2) == {"broken": False, "changed": False, "fine": True}
    (suite,) = junitparser.JUnitXml.fromfile("a.xml")
    results = {case.name: [type(result).__name__ for result in case.result] for case in suite}
    assert results == {"broken": ["Error"], "changed": ["Failure"], "fine": []}
    for name, code in [("broken", 125), ("changed", 1), ("fine", 0)]:
        ordito("check", "--error-code", 125, name, code=code)


def test_jobs_run_side_by_side(tmp_path_factory):
    meeting = tmp_path_factory.mktemp("meeting") / "pipe"
    os.mkfifo(meeting)
    jobs(a=f"timeout 20 cat {meeting}", b=f"echo met | timeout 20 tee {meeting}")
    ordito("check", "--update", "-j", 2)


def test_the_file_is_found_from_below_and_paths_start_at_it():
    write("ordito.yaml", "jobs:\n  assets: {inputs: [box.obj], ops: [none], require: [solid], baseline: false}\n")
    os.mkdir("below")
    assert passed(code=0) == {"assets": True}
    assert ordito("check", "--list", cwd="below").stdout.split() == ["assets"]
    ordito("check", cwd="below")


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("{command: [echo], alow: [noise]}", "'allow'"),
        ("{runs: 2}", "either 'command'"),
        ("{command: [echo], keep: kept}", "a job cannot have"),
        ("{command: [echo], runs: many}", "many"),
        ("{command: [echo, '{step}'], each: {step: []}}", "each.step"),
    ],
)
def test_a_fault_in_the_file_gives_its_line_and_no_job_runs(job, words):
    write("ordito.yaml", f"jobs:\n  first: {{command: [touch, ran], baseline: false}}\n  second: {job}\n")
    said = refusal("check")
    assert words in said and "ordito.yaml" in said and "line 3" in said and not Path("ran").exists()


def test_an_unknown_job_is_refused():
    jobs(export="echo a")
    assert "did you mean 'export'" in refusal("check", "exprot")


def test_shards_merge_to_the_whole_and_a_missing_one_is_refused():
    jobs(a="echo a", b="cat word", c="echo c")
    write("word", "old")
    ordito("check", "--update")
    write("word", "new")
    ordito("check", "--shard", "1/2", "-o", "1.json")
    assert "missing 1 of 2" in refusal("merge", "1.json")
    ordito("check", "--shard", "2/2", "-o", "2.json", code=1)
    merged = report("merge", "2.json", "1.json", code=1)["jobs"]
    assert [(job["name"], job["passed"]) for job in merged] == [("a", True), ("b", False), ("c", True)]


def test_an_interrupt_puts_the_users_file_back():
    write("result.txt", "mine")
    script = "echo new > result.txt; touch started; sleep 60"
    write("ordito.yaml", f"jobs:\n  a: {{command: [sh, -c, '{script}'], output: [result.txt], baseline: false}}\n")
    with subprocess.Popen([BINARY, "check"], stdin=subprocess.DEVNULL) as child:
        while not Path("started").exists() and child.poll() is None:
            time.sleep(0.01)
        child.send_signal(signal.SIGTERM)
        assert child.wait(timeout=20) == -signal.SIGTERM
    assert Path("result.txt").read_text() == "mine"


def test_a_moved_repository_keeps_its_baselines(tmp_path_factory):
    write("ordito.yaml", "jobs:\n  a: {command: [cp, box.obj, '{out}/part.obj'], runs: 2, allow: [metadata]}\n")
    ordito("check", "--update")
    clone = shutil.copytree(".", tmp_path_factory.mktemp("clone") / "other name")
    shutil.rmtree("ordito-baselines")
    write(clone / "box.obj", "# a comment\n" + Path("box.obj").read_text())
    ordito("check", cwd=clone)


def test_a_job_that_reads_its_own_leftover_does_not_pass_beside_another():
    jobs(build="test -f part || date +%N > part; cat part", other="echo hi")
    assert passed("-j", 2, "--update", code=2) == {"build": False, "other": True}


def test_shards_of_two_commits_do_not_merge():
    jobs(a="echo a", b="echo b")
    ordito("check", "--update")
    subprocess.run(["git", "init", "-q"], check=True)
    for shard in 1, 2:
        commit = ["git", "-c", "user.name=a", "-c", "user.email=", "commit", "--allow-empty", "-qm", "a"]
        subprocess.run(commit, check=True)
        ordito("check", "--shard", f"{shard}/2", "-o", f"{shard}.json")
    assert "the commit" in refusal("merge", "1.json", "2.json")


def test_an_update_restores_kept_files_and_what_it_cannot_mend_is_named():
    jobs(a="echo a", b="echo b")
    ordito("check", "--update")
    before = set(stored())
    shutil.rmtree("ordito-baselines/a/files")
    assert "Updated: a." in ordito("check", "--update").stdout and set(stored()) == before
    jobs(a="echo a")
    assert "no job: b" in ordito("check").stderr
    write("ordito-baselines/a/baseline.json", "<<<<<<< HEAD\n")
    assert "remove ordito-baselines/a" in refusal("check", "--update")
