"""`run --why` and `--vary`."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BINARY, needs, ordito, python, refusal, report, shell, under, write
from side_by_side import awaited, started  # noqa: F401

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


needs_fixed_addresses = pytest.mark.skipif(
    subprocess.run(["setarch", "-R", "true"]).returncode != 0,
    reason="skipped: this machine does not let address randomisation be turned off",
)


@pytest.mark.parametrize(
    "cause", ["hash-seed", pytest.param("addresses", marks=needs_fixed_addresses), "clock", "random"]
)
def test_why_finds_the_cause_within_30_runs(cause):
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


def test_the_search_goes_on_after_runs_that_agreed_by_luck():
    is_calm = '[ -n "$PYTHONHASHSEED" ] && [ -n "$CUBLAS_WORKSPACE_CONFIG" ]'
    script = f"{is_calm} && [ $(echo >> calm; wc -l < calm) -le 3 ] || echo $$ $(date +%s%N)"
    assert causes(*shell(script)) == ["clock", "process-id"]


def test_a_trial_that_fails_casts_no_doubt_on_who_wrote_the_outputs():
    script = '[ -z "$PYTHONHASHSEED" ] && cat /proc/sys/kernel/random/uuid > result.txt'
    done = ordito("run", "--why", "--output", "result.txt", *shell(script), code=1)
    assert "not made" in done.stdout and "another program" not in done.stderr and not os.listdir()


def test_a_loaded_library_is_no_cause():
    done = ordito("run", "--why", "-o", "why.json", *shell('[ -n "$LD_PRELOAD" ] && echo 0 || echo $$'), code=1)
    assert "a library that does nothing" in done.stdout
    assert json.loads(Path("why.json").read_text())["causes"] == []


def test_threads_that_are_still_started_are_not_ruled_out():
    source = "import os, threading\nfor _ in range(3): threading.Thread().start()\n"
    source += "os.system('cat /proc/sys/kernel/random/uuid')"
    done = ordito("run", "--why", *python(source), code=1)
    assert "not found" in done.stdout and "still started 3 threads and " in done.stdout
    assert "trial 1: " in done.stderr


def test_an_interrupted_search_reports_what_it_knows():
    command = [BINARY, "run", "--why", "-o", "why.json", *python(PROGRAMS["random"] + "; import time; time.sleep(0.1)")]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert any("trial 2" in line for line in child.stderr)
    child.send_signal(signal.SIGINT)
    assert "Interrupted" in child.communicate(timeout=20)[0] and child.returncode == -signal.SIGINT
    found = json.loads(Path("why.json").read_text())
    assert found["interrupted"] and found["trials"][0]["outcome"] != "not made" and not found["passed"]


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


@pytest.mark.parametrize(
    ("what", "script"),
    [
        ("timezone", "date -d @1700000000 +%F"),
        ("locale", "printf 'größe' | wc -m"),
        ("listing", "ls -U parts"),
    ],
)
def test_vary_provokes_what_differs_between_machines(what, script):
    os.mkdir("parts")
    for name in "abcdefgh":
        write(f"parts/{name}", "")
    ordito("run", "--runs", 2, *shell(script))
    assert causes("--runs", 2, "--vary", "all", *shell(script)) == [what]


def test_the_preset_listing_sorts_and_loses_no_entry():
    names = [f"{(i * 7919) % 5000:04}" for i in range(5000)]
    os.mkdir("parts")
    for name in names:
        write(f"parts/{name}", "")
    source = "import os; folder = os.open('parts', 0); print(*os.listdir(folder), *os.listdir(folder))"
    assert ordito("exec", "--preset", "listing", *python(source)).stdout.split() == 2 * sorted(names)


def compiled(source, *flags):
    subprocess.run(["cc", write("program.c", source), "-o", "program", *flags], check=True)
    return "--", "./program"


@needs("cc")
@pytest.mark.skipif(" fma " not in Path("/proc/cpuinfo").read_text(), reason="skipped: this CPU has no FMA")
def test_vary_shows_rounding_that_follows_the_instruction_set():
    source = """#include <math.h>
    #include <stdio.h>
    int main() { for (int i = 1; i < 50000; ++i) printf("%a\\n", sin(i * 1e-4)); }"""
    assert causes("--runs", 2, "--vary", "cpu-features", *compiled(source, "-lm")) == ["cpu-features"]


@needs("cc")
@pytest.mark.parametrize(
    ("cause", "body", "has_cure"),
    [
        ("temp-names", 'char name[] = "aXXXXXX"; mkstemp(name); puts(name); unlink(name);', True),
        ("process-id", 'printf("%d", getpid());', False),
        ("unset-memory", "free(malloc(24)); write(1, malloc(24), 8);", False),
    ],
)
def test_why_tells_causes_apart_that_look_alike(cause, body, has_cure):
    source = "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\nint main() {" + body + "}"
    found = report("run", "--why", *compiled(source, "-w"), code=1)
    assert [each["id"] for each in found["causes"]] == [cause] and ("advice" in found) == has_cure


def test_temporary_names_repeat_and_never_collide():
    first = ordito("exec", "--preset", "temp-names", *shell("mktemp aXXXXXX; mktemp aXXXXXX")).stdout.split()
    os.remove(first[0])
    second = ordito("exec", "--preset", "temp-names", *shell("mktemp aXXXXXX; mktemp aXXXXXX")).stdout.split()
    assert second[0] == first[0] and len({*first, *second}) == 3
    script = "for words in -d 'XXXX.csv -p .' '--suffix=.X bXXX'; do rm -rv $(mktemp $words); done"
    said = {under("temp-names", *shell(script)) for _ in range(3)}
    assert len(said) == 1 and re.search(r"/tmp\.\w{10}'\n.*'\./\w{4}\.csv'\n.*'b\w{3}\.X'\n", said.pop())


@pytest.mark.skipif(len(os.sched_getaffinity(0)) == 1, reason="skipped: this machine has one CPU")
def test_a_count_of_threads_is_cured_without_giving_up_the_cores():
    cpus = len(os.sched_getaffinity(0))
    found = report("run", "--why", "--vary", "threads", "--", "nproc", code=1)
    assert f"--cpus {cpus} " in found["advice"] and "not on their timing" in found["causes"][0]["summary"]


def test_a_partial_cure_names_its_cause_and_what_is_left():
    source = PROGRAMS["hash-seed"].replace(", sep='\\n'", "") + "\nimport os\n"
    source += "print('made 2024-05-06 07:%02d:%02d' % divmod(int(os.readlink('/proc/self')) % 3600, 60))"
    found = report("run", "--why", *python(source), code=1)
    assert [cause["id"] for cause in found["causes"]] == ["hash-seed"] and "advice" not in found
    assert "down to metadata" in found["left"] and "--preset" in found["partial_advice"]


def test_why_finds_what_differs_from_the_baselines_machine(monkeypatch):
    command = shell("date -d @1700000000 +hour-%H")
    monkeypatch.setenv("TZ", "AAA-3")
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("UNRELATED", "not-for-the-report")
    ordito("run", "--runs", 2, "-o", "baseline.json", *command)
    assert "not-for-the-report" not in Path("baseline.json").read_text()
    monkeypatch.setenv("TZ", "BBB+5")
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    found = report("run", "--why", "--runs", 2, "--baseline", "baseline.json", *command, code=1)
    assert [cause["id"] for cause in found["causes"]] == ["timezone"]
    assert any("LC_CTYPE was C," in note for note in found["notes"])


def test_a_report_has_the_libraries_that_were_loaded():
    found = report("run", "--runs", 2, *shell("perl -MPOSIX -e 'select undef, undef, undef, 0.4; print 1'"))
    assert "POSIX" in found["machine"]["libraries"]


def test_a_trial_in_which_the_program_fails_gets_one_line():
    source = "import time; start = time.time(); print(start, flush=True); rate = 1 / (time.time() - start)"
    found = report("run", "--why", *python(source), code=1)
    reasons = [trial["reason"] for trial in found["trials"] if trial["outcome"] == "not made"]
    assert reasons and all("ZeroDivisionError" in reason and "\n" not in reason for reason in reasons)
    assert [cause["id"] for cause in found["causes"]] == ["clock"]


def test_a_cure_that_gives_another_result_is_not_advised():
    source = "import time; print('made', time.time_ns(), 'x'); print('due:', {})"
    assert "doubt" not in report("run", "--why", *python(source.format(12)), code=1)
    found = report("run", "--why", *python(source.format("'all' if time.time() > 1.7e9 else 'none'")), code=1)
    assert "advice" not in found and "--preset clock" in found["doubt"] and "standard output" in found["doubt"]


def test_a_step_that_drifts_behind_a_harmless_difference_is_named():
    write("b.py", "open('stamp').read(); print(*set('abcdefgh'))")
    script = shell(f"date +x%N > stamp; {sys.executable} b.py")
    found = report("run", "--why", "--prepare", "rm -f stamp", *script, code=1)
    assert [step["command"][-1] for step in found["steps"]] == ["b.py"] and "--only" in found["advice"]


def test_vary_does_not_pass_what_it_could_not_vary():
    assert "cannot reach date" in refusal("run", "--runs", 2, "--vary", "timezone", "--", "env", "-i", "date", "-d@0")
    source = """#include <dirent.h>
    #include <stdio.h>
    int main() { struct dirent** names; printf("%d", scandir(".", &names, 0, ORDER)); }"""
    ordito("run", "--runs", 2, "--vary", "listing", *compiled(source, "-DORDER=alphasort"))
    assert "scandir" in refusal("run", "--runs", 2, "--vary", "listing", *compiled(source, "-DORDER=0"))
