"""`run --why` and `--vary`."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import BINARY, needs, ordito, python, refusal, report, shell, write

PROGRAMS = {
    "hash-seed": "print(*{f'part {i}' for i in range(30)}, sep='\\n')",
    "addresses": "print(id(object()))",
    "clock": "import time; print('made', time.strftime('%Y-%m-%d %H:%M:%S'))",
    "random": "import random, uuid; print(random.random(), uuid.uuid4())",
}

# Each thread adds its share when it is done, as an OpenMP reduction does.
THREADED = """
#include <omp.h>
#include <stdio.h>
int main() {
  float total = 0;
  #pragma omp parallel for schedule(dynamic, 1000) reduction(+ : total)
  for (int i = 1; i < 20000000; ++i) total += 1.0f / (1 + i % 9973);
  printf("%.9g\\n", total);
}
"""


def causes(*command):
    return [cause["id"] for cause in report("run", "--why", *command, code=1)["causes"]]


@pytest.mark.parametrize("cause", PROGRAMS)
def test_why_finds_the_cause_within_30_runs(cause):
    if cause == "addresses" and subprocess.run(["setarch", "-R", "true"]).returncode != 0:
        pytest.skip("skipped: this machine does not let address randomisation be turned off")
    always = "import time; print(time.time_ns())" if cause == "clock" else PROGRAMS[cause]
    assert causes(*python(always + "\nopen('count', 'a').write('.')")) == [cause]
    assert len(Path("count").read_text()) <= 30


@needs("c++")
def test_why_finds_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    subprocess.run(["c++", "-O1", "-fopenmp", write("sum.cpp", THREADED), "-o", "sum"], check=True)
    assert causes("--", "./sum") == ["threads"]


def test_why_finds_two_causes_and_its_advice_pastes():
    os.mkdir("my folder")
    source = PROGRAMS["hash-seed"] + "\n" + PROGRAMS["clock"] + "\nimport sys; open(sys.argv[1], 'w').write('x')"
    found = report("run", "--why", "--directory", "my folder", *python(source, "{out}/a"), code=1)
    assert [cause["id"] for cause in found["causes"]] == ["hash-seed", "clock"]
    path = {**os.environ, "PATH": f"{os.path.dirname(BINARY)}:{os.environ['PATH']}"}
    outputs = {subprocess.check_output(found["advice"], shell=True, env=path, text=True) for _ in range(3)}
    assert len(outputs) == 1 and "part 29" in outputs.pop()


def test_trials_are_judged_by_the_gate_and_show_what_is_left():
    source = "import datetime; print('made', datetime.datetime.now())\n" + PROGRAMS["hash-seed"]
    found = report("run", "--why", "--allow", "metadata", *python(source), code=1)
    assert [cause["id"] for cause in found["causes"]] == ["hash-seed"]
    left = {trial["id"]: trial["kind"] for trial in found["trials"]}
    assert (left["hash-seed"], left["none"]) == ("metadata", "reordered")


def test_a_loaded_library_is_no_cause():
    done = ordito("run", "--why", "-o", "why.json", *shell('[ -n "$LD_PRELOAD" ] && echo 0 || echo $$'), code=1)
    assert "a library that does nothing" in done.stdout
    assert json.loads(Path("why.json").read_text())["causes"] == []


def test_why_is_not_fooled_by_a_coin():
    coin = "echo $((0x$(cut -c1-2 /proc/sys/kernel/random/uuid) % 2))"
    assert causes("--runs", 24, *shell(coin)) == []


def test_threads_that_are_still_started_are_not_ruled_out():
    source = "import os, threading\nfor _ in range(3): threading.Thread().start()\nos.system('echo $$')"
    done = ordito("run", "--why", *python(source), code=1)
    assert "not found" in done.stdout and "still started 3 threads and 1 process" in done.stdout
    assert "trial 1: " in done.stderr


def test_an_interrupted_search_reports_what_it_knows():
    command = [BINARY, "run", "--why", "-o", "why.json", *python(PROGRAMS["random"] + "; import time; time.sleep(0.1)")]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert any("trial 2" in line for line in child.stderr)
    child.send_signal(signal.SIGINT)
    assert "Interrupted" in child.communicate(timeout=20)[0] and child.returncode == -signal.SIGINT
    found = json.loads(Path("why.json").read_text())
    assert found["interrupted"] and found["trials"][0]["outcome"] == "equal" and not found["passed"]


@pytest.mark.parametrize(
    ("what", "source"),
    [("threads", "import os; print(os.cpu_count())"), ("clock", "import datetime; print(datetime.date.today())")],
)
def test_vary_provokes_what_a_plain_run_passes(what, source):
    assert "--vary" in ordito("run", "--runs", 2, *python(source)).stdout
    assert causes("--runs", 4, "--vary", "threads,clock", *python(source)) == [what]
    ordito("run", "--runs", 4, "--vary", what, "--preset", what, *python(source))


def test_vary_shows_more_cpus_than_there_are_and_says_so():
    done = ordito("run", "--vary", "threads", *shell("nproc >> counts; echo same"))
    counts = set(map(int, Path("counts").read_text().split()))
    assert min(counts) == 1 and max(counts) > len(os.sched_getaffinity(0)) and "different numbers" in done.stdout


@needs("c++")
def test_a_program_that_vary_cannot_reach_does_not_pass():
    source = write("static.cpp", '#include <cstdio>\nint main() { puts("same"); }')
    subprocess.run(["c++", "-static", source, "-o", "static"], check=True)
    assert "cannot reach" in refusal("run", "--vary", "clock", "--", "./static")
