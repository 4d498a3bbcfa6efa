"""Each run must do the work itself, under the conditions that the report claims."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BINARY, QUICK, compiled, needs, ordito, python, refusal, report, shell, write

DRIFT = "od -An -N64 -tu4 /dev/urandom"


@pytest.mark.parametrize(
    "script",
    [
        f"[ -e made ] || {DRIFT} > made; cat made > result",
        f"[ -e made ] || {DRIFT} > made; ln made result",
        f"[ -e made ] || {DRIFT} > made; ln -s made result",
        f"[ -e made ] || {DRIFT} > made; cat made > result; cat result > made",
        "[ -e made ] || echo $$ > made; cat made > result; touch made",
    ],
)
def test_runs_that_use_what_the_first_left_do_not_pass(script):
    arguments = ["run", "--runs", 3, "--output", "result", *shell(script)]
    found = report(*arguments, code=2)
    assert found["left_out"]["reused"] == ["made"] and "--prepare" in found["error"]
    ordito(arguments[0], "--prepare", "rm -f made", *arguments[1:], code=1)
    assert not list(Path().glob("ordito-kept-*"))
    os.remove("made")
    ordito(arguments[0], "--ignore", "made", *arguments[1:])


def test_a_tree_that_is_built_already_does_not_pass():
    script = f"[ -e made ] || {DRIFT} > made; [ -e result ] || cat made > result"
    subprocess.run(script, shell=True, check=True)
    arguments = ["--runs", 2, "--output", "result", *shell(script)]
    assert "skips its work when it finds result" in report("run", *arguments, code=2)["error"]
    ordito("run", "--prepare", "rm -f made", *arguments, code=1)
    ordito("run", "--prepare", "true", *arguments)


@pytest.mark.parametrize(
    "script",
    ["seq 99 > result", "set -C; seq 99 > result", "seq 99 > new; cmp -s new result || mv new result"],
    ids=["overwrites", "refuses", "compares"],
)
def test_an_old_result_needs_no_preparation_where_no_work_is_skipped(script):
    subprocess.run("seq 99 > result", shell=True, check=True)
    ordito("run", "--runs", 2, "--output", "result", *shell(script))


def test_a_file_that_the_command_names_elsewhere_is_watched():
    os.mkdir("work")
    write("input", "steady")
    found = report("run", "--runs", 2, "--directory", "work", *shell(f"{DRIFT} > ../result; cat ../input"))
    assert found["left_out"]["written"] == ["../result"]
    script = f"[ -e ../made ] || {DRIFT} > ../made; cat ../made"
    assert report("run", "--runs", 2, "--directory", "work", *shell(script), code=2)["left_out"]["reused"] == [
        "../made"
    ]


def test_what_runs_make_anew_or_never_read_is_no_reuse():
    write("helper.py", "x = 1")
    script = (
        f"{DRIFT} > step; wc -l < step; {DRIFT} >> log; {DRIFT} > log-{{run}}; python3 -c 'import helper'; cat input"
    )
    ordito(
        "run",
        "--runs",
        3,
        "--prepare",
        f"[ -e input ] || {DRIFT} > input",
        *shell(script),
        env={"PYTHONDONTWRITEBYTECODE": ""},
    )
    assert Path("__pycache__").exists()


def test_a_preparation_that_fails_is_an_error():
    said = refusal("run", "--prepare", "echo no rule >&2; exit 3", "--", "echo", "1")
    assert "--prepare exited with code 3" in said and "no rule" in said


@needs("c++")
@pytest.mark.parametrize(
    ("command", "named"),
    [
        (shell("./a; true"), "a"),
        (shell("env -i date +%Y; true"), "date"),
        (python("import os; os.system('./a')"), "a"),
        (python("import subprocess; subprocess.run(['/bin/date', '+%Y'], env={})"), "date"),
    ],
)
def test_vary_does_not_pass_a_program_that_it_did_not_reach(command, named):
    compiled('#include <cstdio>\nint main() { puts("same"); }', "c++", "-static")
    assert f"cannot reach {named}:" in refusal("run", "--runs", 2, "--vary", "clock", *command)


def test_vary_reaches_scripts_and_programs_that_are_searched_for():
    write("plain", "echo 1").chmod(0o755), write("script", "#!/bin/sh\nenv ./plain").chmod(0o755)
    source = """import ctypes.util, subprocess
ctypes.util.find_library('m'), subprocess.run(['env', './script']), subprocess.call('absent', shell=True)"""
    ordito("run", "--runs", 2, "--vary", "clock,threads", *python(source))


def test_varied_cpu_counts_let_idle_threads_sleep_unless_the_user_chose():
    command = ["run", "--runs", 2, "--vary", "threads", *shell("echo $OMP_WAIT_POLICY | tee policy")]
    for given, seen in ("", "passive"), ("active", "active"):
        ordito(*command, env={"OMP_WAIT_POLICY": given})
        assert Path("policy").read_text().strip() == seen


def test_a_full_temporary_folder_is_an_error():
    os.mkdir("small")
    script = "mount -t tmpfs -o size=256k none small || exit 99; "
    script += 'TMPDIR=$PWD/small "$0" run --runs 2 -- sh -c "seq 999999; true"'
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script, BINARY], capture_output=True, text=True)
    if done.returncode == 99 or done.stderr.startswith("unshare"):
        pytest.skip("skipped: this machine does not let a small file system be mounted")
    assert done.returncode == 2 and "is full" in done.stderr


def test_resume_takes_nothing_over_from_another_build():
    other = Path(shutil.copy(BINARY, "other"))
    other.write_bytes(other.read_bytes() + b"\0")
    arguments = [*map(str, ["volume", "box.obj", *QUICK, "--results-dir", "out", "--resume"])]
    for program, notes in (BINARY, 1), (BINARY, 1), ("./other", 2):
        subprocess.run([program, *arguments], check=True, capture_output=True)
        assert Path("out/finished.jsonl").read_text().count('"key"') == notes


def test_a_first_baseline_makes_its_folder():
    command = shell("echo 1 > {out}/part.txt")
    ordito("run", "--runs", 2, "-o", "ci/gate/baseline.json", "--keep", "ci/gate/files", *command)
    ordito("run", "--runs", 2, "--baseline", "ci/gate/baseline.json", *command)


def test_every_run_reads_a_file_on_standard_input_and_none_a_pipe():
    with open(write("in.txt", "a\nb\n"), "rb", buffering=0) as given:
        given.read(2)
        ordito("run", "--runs", 3, *shell("cat | tee -a seen"), stdin=given)
        assert Path("seen").read_text() == "b\n" * 3 and given.read() == b"b\n"
    assert "a pipe cannot be read again" in refusal("run", *shell("echo 1; sort"), input="a\n")
    ordito("run", "--runs", 2, *shell("echo 1"), input="a\n")
