"""`run --why` names the step that drifts, and `--only` confines a cure to it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BINARY, needs, ordito, refusal, report, shell, write
from side_by_side import awaited, started  # noqa: F401

SOLVE = f"{sys.executable} solve.py"


def write_solver():
    write("solve.py", "import sys\nfor i, word in enumerate(set(sys.stdin.read().split())): print(i * int(word))\n")


def steps(script, *flags):
    write_solver()
    found = report("run", "--why", "--runs", 4, *flags, *shell(script), code=1)
    return [(" ".join(step["command"]), step["outputs"]) for step in found["steps"]]


@pytest.mark.parametrize(
    ("script", "output"),
    [
        (f"seq 40 > a; {SOLVE} < a > b; cat a b; rm a b", "b"),
        (f"seq 40 | {SOLVE} | sed s/^/x/", "a pipe"),
        (f"seq 40 | {SOLVE} > part; mv part b; cat b; rm b", "b"),
        (f't=$(mktemp -d); seq 40 | {SOLVE} > $t/b; sed s/^/x/ $t/b; rm -r "$t"', None),
        (f"/bin/echo $(seq 40 | {SOLVE})", "a pipe"),
        (f"X=$(seq 40 | {SOLVE}) printenv X", "a pipe"),
        (f"seq 3 > log; seq 40 | {SOLVE} >> log; seq 5 >> log; tac log; rm log", "log"),
        (f"date +%N > unused; rm unused; seq 40 | {SOLVE}", "{stdout}"),
    ],
)
def test_only_the_step_that_drifts_is_named(script, output):
    [(command, outputs)] = steps(script)
    assert command == SOLVE and (output is None or outputs == [output])


def test_two_steps_are_named_from_the_earliest():
    found = steps(f"date +n%N > {{out}}/a; seq 40 | {SOLVE} > {{out}}/b")
    assert found == [("date +n%N", ["{out}/a"]), (SOLVE, ["{out}/b"])]


def test_a_timestamp_that_the_gate_allows_makes_no_culprit():
    script = f"(date '+made %F %T'; seq 40) > a; tail -n +2 a | {SOLVE} | cat a -; rm a"
    assert [command for command, _ in steps(script, "--allow", "metadata")] == [SOLVE]


def test_steps_are_followed_past_a_file_that_is_ignored():
    found = steps("date +n%N > stamp; cat stamp", "--ignore", "stamp", "--prepare", "rm -f stamp")
    assert found == [("cat stamp", ["{stdout}"])]


def test_a_search_goes_on_where_the_standard_output_is_ignored():
    assert steps("date +x%N; date +n%N > {out}/a", "--ignore", "{stdout}") == [("date +n%N", ["{out}/a"])]


def test_a_driver_that_drifts_is_not_excused_by_what_comes_back():
    write("drive.py", "import subprocess as s\nprint(s.check_output('tac', text=True, input=str({*'abcdefghij'})))")
    assert [command for command, _ in steps(f"{sys.executable} drive.py")] == [f"{sys.executable} drive.py"]


def test_a_parent_that_passes_other_arguments_is_named():
    [(command, outputs)] = steps("bash -c '/bin/echo n$RANDOM$RANDOM; true'")
    assert command.startswith("bash") and outputs == ["the command line of echo"]


@needs("cc")
def test_a_static_program_is_followed():
    source = '#include <stdio.h>\n#include <unistd.h>\nint main() { printf("n%d", getpid()); }'
    subprocess.run(["cc", "-static", write("own.c", source), "-o", "own"], check=True)
    assert steps("./own | cat") == [("./own", ["a pipe"])]


def test_the_advice_cures_that_step_and_leaves_the_others_alone():
    write_solver()
    write("build.sh", f"seq 40 | {SOLVE}; printenv PYTHONHASHSEED || echo free")
    found = report("run", "--why", "-o", "why.html", "--", "sh", "build.sh", code=1)
    assert "--only" in found["advice"] and found["cost"]["cured_seconds"] > 0
    path = {**os.environ, "PATH": f"{os.path.dirname(BINARY)}:{os.environ['PATH']}"}
    outputs = {subprocess.check_output(found["advice"], shell=True, env=path, text=True) for _ in range(3)}
    assert len(outputs) == 1 and outputs.pop().endswith("free\n")
    assert '"role":"culprit"' in Path("why.html").read_text()


def test_only_reaches_descendants_and_no_other_step():
    write("inner.sh", "nproc; grep Cpus_allowed_list /proc/self/status; date -u +%Y")
    script = "OMP_NUM_THREADS=4 sh inner.sh; nproc; date -u +%Y"
    lines = ordito("exec", "--preset", "threads,clock", "--only", r"inner\.sh", *shell(script)).stdout.splitlines()
    assert lines[0] == "1" and lines[1].split()[1].isdigit() and lines[2] == "2020"
    assert lines[3:] == subprocess.check_output("nproc; date -u +%Y", shell=True, text=True).split()


def test_only_keeps_what_the_pipeline_sets():
    script = "TZ=AAA-3 date -d @0 +%H; date -d @0 +%H"
    assert ordito("exec", "--preset", "timezone", "--only", "^date", *shell(script)).stdout.split() == ["03", "00"]


def test_an_only_that_chooses_nothing_is_refused():
    assert "matches no program" in refusal("run", "--preset", "clock", "--only", "absent", *shell("echo 1"))
    assert "no regular expression" in refusal("exec", "--preset", "clock", "--only", "(", *shell("echo 1"))
