"""`exec`, and what each preset does to a program."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BINARY, compiled, needs, ordito, python, refusal, report, shell, under, write

HERE = Path(__file__).parent
EVERY_SOURCE = """
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <cstdio>
#include <fstream>
#include <random>
#include <thread>
void draw() {
  unsigned long a[6] = {};
  getrandom(a, 8, 0), getentropy(a + 1, 8), syscall(SYS_getrandom, a + 2, 8, 0);
  fread(a + 3, 8, 1, fopen("/dev/urandom", "rb"));
  std::ifstream("/dev/random").read((char*)(a + 4), 8);
  a[5] = std::random_device()();
  for (unsigned long word : a) printf("%lx\\n", word);
}
int main() { draw(), std::thread(draw).join(), std::thread(draw).join(); }
"""

CHILDREN = """
import multiprocessing, os, subprocess, sys
def draw(): os.write(1, os.urandom(8).hex().encode() + b"\\n")
if __name__ == "__main__":
    for method in ["fork", "spawn"] * 2:
        child = multiprocessing.get_context(method).Process(target=draw)
        child.start(), child.join()
    line = "od -An -N8 -tx8 /dev/urandom; head -c8 </dev/urandom | od -An -tx8; od -An -N8 -tx8 </dev/urandom"
    for _ in range(2):
        os.system(line), subprocess.run(["bash", "-c", line], env=dict(os.environ)), draw()
"""


def test_streams_signals_and_the_exit_code_are_the_commands():
    done = ordito("exec", "--preset", "threads,clock", *shell("cat; echo error >&2; exit 7"), input="in", code=7)
    assert (done.stdout, done.stderr) == ("in", "error\n")
    ordito("exec", *shell("kill -USR1 $$"), code=-signal.SIGUSR1)
    assert "cannot start 'no-such'" in refusal("exec", "--", "no-such")
    assert "threads" in refusal("exec", "--preset", "thread", "--", "true")
    assert "--seed" in refusal("exec", "--preset", "random", "--seed", -1, "--", "true")


def test_the_listing_is_what_the_command_gets():
    for preset in report("presets")["presets"]:
        if not preset.get("fixed_addresses"):
            seen = set(under(preset["name"], "--", "env").splitlines()) - set(
                under("hash-seed", "--", "env").splitlines()
            )
            seen = {line for line in seen if not line.startswith(("ORDITO_JOB=", "ORDITO_NAME=", "ORDITO_CLOCK_FROM="))}
            assert seen <= {f"{name}={value}" for name, value in preset["environment"].items()}
            assert seen or preset["name"] == "hash-seed"


def test_threads_shows_one_cpu():
    source = "import os; print(os.cpu_count(), os.sched_getaffinity(0), flush=True); os.system('nproc --all')"
    assert under("threads", *python(source)).split() == ["1", "{0}", "1"]


@pytest.mark.parametrize("kind", [pytest.param("native", marks=needs("c++")), "children"])
def test_every_source_thread_and_process_repeats_with_a_stream_of_its_own(kind):
    command = compiled(EVERY_SOURCE) if kind == "native" else [*python("")[:2], write("a.py", CHILDREN)]
    first = under("random", *command).split()
    assert len(set(first)) == len(first) == 18
    assert under("random", *command).split() == first
    assert not set(under("random", "--seed", 1, *command).split()) & set(first)


@needs("c++")
def test_no_way_of_starting_a_thread_or_process_repeats_a_stream():
    command = compiled((HERE / "streams.c").read_text(), "c")
    first = under("random", *command).split()
    assert len(set(first)) == len(first) == 18 and under("random", *command).split() == first


@needs("c++")
def test_children_of_a_static_program_have_streams_of_their_own():
    command = compiled(
        '#include <cstdlib>\nint main() { for (int i = 0; i < 3; ++i) system("od -An -N8 -tx8 /dev/urandom"); }',
        "c++",
        "-static",
    )
    first = under("random", *command).split()
    assert len(set(first)) == 3 and under("random", *command).split() == first


@needs("c++")
def test_threads_numbers_the_cpu_below_the_count():
    source = """#include <sched.h>\n#include <stdio.h>\n#include <sys/syscall.h>\n#include <unistd.h>
    int main() { unsigned a, b; getcpu(&a, 0), syscall(SYS_getcpu, &b, 0, 0);
    printf("%u %u %d", a, b, sched_getcpu()); }"""
    last = {max(os.sched_getaffinity(0))}
    assert under("threads", *compiled(source), preexec_fn=lambda: os.sched_setaffinity(0, last)) == "0 0 0"


def test_every_kind_of_read_of_the_random_device_repeats():
    source = """
import os
file, parts = os.open("/dev/urandom", os.O_RDONLY), [bytearray(8) for _ in range(4)]
print(os.readv(file, [parts[0], bytearray(), parts[1]]), os.preadv(file, parts[2:], 0), os.pread(file, 8, 0).hex())
print(*(part.hex() for part in parts))
"""
    first = under("random", *python(source)).split()
    assert first[:2] == ["16", "16"] and len(set(first[2:])) == 5 and under("random", *python(source)).split() == first


def test_the_random_source_refuses_what_the_kernel_refuses():
    source = "import ctypes; c = ctypes.CDLL(None); print(c.getrandom(None, 8, 0), c.getentropy(bytes(300), 300))"
    assert under("random", *python(source)).split() == ["-1", "-1"]


@needs("c++")
def test_the_stack_does_not_move_with_the_environment():
    if ordito("exec", "--preset", "addresses", "--", "true", code=None).returncode != 0:
        pytest.skip("skipped: address randomisation cannot be turned off here")
    compiled('#include <stdio.h>\nint main() { int local; printf("%p\\n", &local); }')
    more = [{}, {"A": ""}, {"A": "x" * 16}, {"A": "x" * 7, "B": "x" * 500}, {"A": "", "B": "", "C": "xyz"}]
    for command in ["--", "./a"], shell("./a; true"), ["--only", "^./a", *shell("./a; true")]:
        assert len({under("addresses", *command, env=variables) for variables in more}) == 1


def test_a_temporary_name_is_held_while_its_job_runs():
    line = [BINARY, "exec", "--preset", "temp-names", *shell("name=$(mktemp); rm $name; echo $name; cat")]
    alone = under("temp-names", *line[4:], input="")
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as first:
        assert first.stdout.readline() == alone != under("temp-names", *line[4:], input="")
    assert under("temp-names", *line[4:], input="") == alone


def test_a_temporary_name_under_which_a_file_was_left_is_not_given_again():
    for word in "first", "second":
        under("temp-names", *shell(f"name=$(mktemp -p .); mv $name $name.csv; echo {word} > $name.csv"))
    assert sorted(path.read_text() for path in Path().glob("*.csv")) == ["first\n", "second\n"]


@pytest.mark.parametrize("preset", ["torch", "random"])
@pytest.mark.parametrize("start", [[], ["timeout", "60"]], ids=["command", "child"])
def test_the_tasks_of_an_array_draw_numbers_of_their_own(preset, start):
    def draw(**variables):
        return under(preset, "--", *start, sys.executable, "-c", "import random; print(random.random())", env=variables)

    names = "SLURM_ARRAY_TASK_ID PBS_ARRAYID PBS_ARRAY_INDEX SGE_TASK_ID LSB_JOBINDEX AWS_BATCH_JOB_ARRAY_INDEX"
    for name in *names.split(), "JOB_COMPLETION_INDEX", "BATCH_TASK_INDEX":
        assert draw(**{name: "1"}) == draw(**{name: "1"}) != draw(**{name: "2"})
    assert draw(SGE_TASK_ID="undefined", LSB_JOBINDEX="0", SLURM_ARRAY_JOB_ID="7") == draw()


def test_numpy_imports_under_cpu_features_where_warnings_are_errors():
    pytest.importorskip("numpy", reason="skipped: numpy is not installed")
    under("cpu-features", *python("import warnings; warnings.simplefilter('error'); import numpy"))


def test_the_support_files_are_found_beside_the_program_or_named():
    os.mkdir("my tools")
    copy = shutil.copy(BINARY, "my tools")
    command = [copy, "exec", "--preset", "clock", "--", "date", "-u", "+%Y"]
    assert "libordito_presets.so is missing" in subprocess.run(command, capture_output=True, text=True).stderr
    os.symlink(os.path.join(os.path.dirname(BINARY), "support"), "my tools/support")
    assert subprocess.check_output(command, text=True) == "2020\n"


def test_a_thread_that_a_loading_library_waits_for_can_call_what_we_replace():
    library = """#include <pthread.h>
#include <unistd.h>
static void* work(void* byte) { preadv2(-1, 0, 0, 0, 0); return 0; }
__attribute__((constructor)) static void start() { pthread_t t; pthread_create(&t, 0, work, 0); pthread_join(t, 0); }"""
    compiled(library, "c", "-shared", "-fPIC", "-D_GNU_SOURCE", "-include", "sys/uio.h")
    assert under("random", "--", "timeout", 5, *python("import ctypes; ctypes.CDLL('./a'); print(1)")[1:]) == "1\n"
