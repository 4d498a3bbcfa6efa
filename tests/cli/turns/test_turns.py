"""The preset turns, on generated programs and on what it leaves. GENERATED_THREADS=N tries N seeds."""

import contextlib
import os
import platform
import signal
import subprocess
import sys
from pathlib import Path

import generated_threads
import pytest
from conftest import BINARY, write

HERE = Path(__file__).resolve().parent
TURNS = [BINARY, "exec", "--preset", "turns"]
NOTE = "may still vary"
SEEDS = range(1, 1 + int(os.environ.get("GENERATED_THREADS", "1")))
CASES = ["appends", "race", "forks", "sleeps", "cancels", "nests", "locked", "detaches", "waves"]

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="skipped: the preset is for x86-64")


def build(compiler, source, *flags, name="program"):
    if compiler == "clang":
        probe = "echo '#include <omp.h>' | clang -fopenmp -E -x c -"
        if subprocess.run(probe, shell=True, capture_output=True, timeout=60).returncode != 0:
            pytest.skip("skipped: clang's libomp is not installed")
    language = "-std=c++20" if compiler == "g++" else "-fopenmp"
    command = [compiler, language, "-O1", "-w", "-pthread", "-I", HERE, source, *flags, "-lm", "-o", name]
    subprocess.run(command, check=True, timeout=300)
    return f"./{name}"


def run(*command, cpus=None, env=None):
    """The lines of a program's cases, which must all be right, and its notes."""
    with subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, **(env or {})},
        start_new_session=True,
        preexec_fn=cpus and (lambda: os.sched_setaffinity(0, cpus)),
    ) as process:
        try:
            output, notes = process.communicate(timeout=60)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            pytest.fail(f"{command} hangs after {process.communicate()[0][-300:]!r}")
    lines = output.splitlines()
    assert process.returncode == 0 and lines, f"{command} ends after {lines[-1:]}: {notes}"
    assert [line for line in lines if not line.endswith("\tright")] == [], command
    return lines, notes


@contextlib.contextmanager
def load():
    cpus = sorted(os.sched_getaffinity(0))[:2]
    with subprocess.Popen([sys.executable, "-c", "import time\nwhile time.process_time() < 120: pass"]) as spinner:
        try:
            os.sched_setaffinity(spinner.pid, cpus[:1])
            yield cpus
        finally:
            spinner.kill()


def assert_repeats(*command):
    runs = [run(*TURNS, *command) for _ in range(2)]
    runs.append(run(*TURNS, *command, cpus=[max(os.sched_getaffinity(0))]))
    with load() as cpus:
        runs.append(run(*TURNS, *command, cpus=cpus))
    # What those cases print does not depend on how far the other threads came.
    assert [line for _, notes in runs for line in notes.splitlines() if NOTE in line and "has thrown" not in line] == []
    assert [each[0] for each in zip(*(lines for lines, _ in runs), strict=True) if len(set(each)) > 1] == [], command


def assert_is_right_and_named(words, *command, **options):
    run(*command, **options)
    notes = run(*TURNS, "--", *command, **options)[1]
    assert any(NOTE in line and words in line for line in notes.splitlines()), notes


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("compiler", "kind"), [("gcc", "openmp"), ("clang", "openmp"), ("g++", "tbb"), ("g++", "pools")]
)
def test_generated_programs_stay_right_and_repeat(compiler, kind, seed):
    source = write("generated.cpp" if compiler == "g++" else "generated.c", getattr(generated_threads, kind)(seed))
    program = build(compiler, source, *(["-ltbb"] if kind == "tbb" else []))
    regions = ["--regions", "program"] if kind == "pools" else []
    for threads in (3, 4):
        run(program, threads)
        assert_repeats(*regions, "--", program, threads)


@pytest.fixture(scope="module", params=["gcc", "clang"])
def by_hand(request, tmp_path_factory):
    program = tmp_path_factory.mktemp("built") / "by_hand"
    build(request.param, HERE / "openmp_by_hand.c", name=program)
    return lambda case: [program, 4, CASES.index(case)]


def test_a_data_race_repeats_alone(by_hand):
    assert_repeats("--alone", "by_hand", "--", *by_hand("race"))


def test_regions_go_on_after_a_fork(by_hand):
    assert_repeats("--", *by_hand("forks"))


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("sleeps", "slept"),
        ("cancels", "OMP_CANCELLATION"),
        ("nests", "within another region"),
        ("locked", "holds a lock"),
    ],
)
def test_what_is_left_of_openmp_is_right_and_named(by_hand, case, words):
    assert_is_right_and_named(words, *by_hand(case), env={"OMP_CANCELLATION": str(case == "cancels")})


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_detached_tasks_and_loops_with_dependences_are_right_and_named(compiler):
    program = build(compiler, HERE / "openmp_by_hand.c", "-DWITH_UNKNOWN_CALLS")
    assert_is_right_and_named("detached task", program, 4, CASES.index("detaches"))
    assert_is_right_and_named("doacross", program, 4, CASES.index("waves"))


def gcc_file(name):
    return Path(subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True, timeout=60).strip())


def test_a_static_runtime_is_right_and_named():
    program = build("gcc", HERE / "openmp_by_hand.c", gcc_file("libgomp.a"), "-Wl,--as-needed")
    assert_is_right_and_named("statically", program, 4, 0)


def test_a_loaded_library_may_bring_its_runtime_under_another_name():
    library = Path(build("gcc", HERE / "openmp_by_hand.c", "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN", name="libjob.so"))
    for source, target in [(gcc_file("libgomp.so.1"), "libgomp-a.so"), (library, library)]:
        write(target, source.read_bytes().replace(b"libgomp.so.1", b"libgomp-a.so"))
    script = "import ctypes; ctypes.CDLL('./libjob.so').main(3, (ctypes.c_char_p * 3)(b'', b'4', b'0'))"
    script += "; assert 'libgomp-a.so' in open('/proc/self/maps').read()"
    assert_repeats("--", sys.executable, "-c", script)


@pytest.mark.parametrize(
    ("way", "words"),
    [
        ("outermost_group", "task_group"),
        ("outermost_invoke", "parallel_invoke"),
        ("flow_graph", ""),
        ("observer", "observe"),
        ("resumable_task", "suspend"),
    ],
)
def test_what_is_left_of_tbb_is_right_and_named(way, words):
    assert_is_right_and_named(words, build("g++", HERE / "tbb_by_hand.cpp", "-O0", f"-DWAY={way}", "-ltbb"), 4)


def test_corners_of_the_runtimes_stay_right():
    program = build("g++", HERE / "corners.cpp", "-fopenmp", "-ltbb")
    for corner in ["arena", "cancel", "wait", "finalize", "callers", "rounding", "chain", "poll"]:
        assert run(*TURNS, "--", program, corner)[0] == run(program, corner)[0]
    assert_repeats("--", program, "shared")


def test_a_library_may_have_a_region_while_it_is_loaded():
    source = "int count;\n__attribute__((constructor)) void start(void) {\n#pragma omp parallel num_threads(3)\n"
    build(
        "gcc", write("early.c", source + "#pragma omp critical\n++count;\n}\n"), "-O2", "-shared", "-fPIC", name="a.so"
    )
    script = "import ctypes as c; print(c.c_int.in_dll(c.CDLL('./a.so'), 'count').value, 'right', sep='\\t')"
    assert run(*TURNS, "--", sys.executable, "-c", script)[0] == ["3\tright"]
