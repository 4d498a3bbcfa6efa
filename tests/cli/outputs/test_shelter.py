"""Whatever the command does, and however ordito ends, the user's files survive."""

import contextlib
import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BINARY, QUICK, compiled, ordito, refusal, report, shell, write


def start(*arguments):
    return subprocess.Popen([BINARY, "run", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def wait_for(name, child):
    while not Path(name).exists():
        assert child.poll() is None, child.stderr.read()
        time.sleep(0.01)


def copies_of(contents, folder="."):
    return [path for path in Path(folder).rglob("*") if path.is_file() and path.read_bytes() == contents.encode()]


def descendants(pid):
    found = []
    for task in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found += [each for child in task.read_text().split() for each in (int(child), *descendants(child))]
    return found


@pytest.mark.parametrize(
    ("second", "refused"), [("out/a.txt", True), ("out", True), ("*/*.txt", True), ("*/b*", False)]
)
def test_a_second_run_is_refused_only_if_its_outputs_overlap(second, refused):
    write("out/a.txt", "mine")
    script = "echo a > out/a.txt; touch started; until [ -e go ]; do sleep 0.02; done"
    first = start("--runs", 2, "--output", "out/a.txt", *shell(script))
    wait_for("started", first)
    done = ordito("run", "--runs", 2, "--output", second, *shell("echo b > out/b.txt"), code=2 if refused else 0)
    assert ("another 'ordito run'" in done.stderr) == refused
    write("go", "")
    assert first.wait(20) == 0
    assert os.listdir("out") == ["a.txt"] and Path("out/a.txt").read_text() == "mine"


@pytest.mark.parametrize("output", ["work/*/*.txt", "work/input/scan.txt"])
def test_a_link_that_the_command_makes_does_not_put_its_target_at_risk(output):
    write("data/scan.txt", "only copy")
    script = "mkdir -p work/made; ln -sfn ../data work/input; cp data/scan.txt work/made/a.txt"
    ordito("run", "--runs", 2, "--output", output, *shell(script), code=0 if "*" in output else 2)
    assert Path("data/scan.txt").read_text() == "only copy"


@pytest.mark.parametrize(
    "script",
    [
        "mv scan.txt done.txt",
        "cat scan.txt > done.txt && rm scan.txt",
        "mv scan.txt done.txt; exit 1",
        "cat scan.txt > done.txt; : > scan.txt",
        "mv scan.txt done.txt || echo other > done.txt",
        "mv ../out*/far.txt done.txt",
        "mv scan.txt {out}/; echo > done.txt",
    ],
)
def test_an_output_that_may_be_the_last_copy_is_kept_and_named(script):
    write("outside/far.txt" if "far" in script else "job/scan.txt", "only copy")
    os.makedirs("job", exist_ok=True)
    done = ordito("run", "--runs", 3, "--directory", "job", "--output", "done.txt", *shell(script), code=None)
    [copy] = copies_of("only copy")
    assert done.returncode in (1, 2) and copy.parts[1] in done.stderr


def test_the_outputs_of_the_only_run_that_worked_are_kept():
    write("outside/far.txt", "only copy")
    os.mkdir("job")
    script = "cat ../out*/* > done.txt && rm ../out*/*"
    assert "is kept in" in refusal("run", "--directory", "job", "--output", "done.txt", *shell(script))
    assert copies_of("only copy", "job")


@pytest.mark.parametrize("cleaning", ["rm -rf build", "find . -mindepth 1 -delete"])
def test_a_command_that_cleans_does_not_reach_the_shelter(cleaning):
    inode = write("build/out.txt", "mine").stat().st_ino
    ordito("run", "--runs", 2, "--output", "build/out.txt", *shell(f"{cleaning}; mkdir build; echo a > build/out.txt"))
    assert copies_of("mine") == [Path("build/out.txt")] and Path("build/out.txt").stat().st_ino == inode
    assert not list(Path().glob("ordito-kept*"))


def test_a_link_at_an_output_is_still_that_link():
    write("v1.txt", "mine")
    os.symlink("v1.txt", "current.txt")
    ordito("run", "--runs", 2, "--output", "current.txt", *shell("echo a > draft; mv draft current.txt"))
    assert os.readlink("current.txt") == "v1.txt" and Path("v1.txt").read_text() == "mine"


def test_a_worker_in_its_own_session_ends_with_a_timeout():
    write("out.txt", "mine")
    script = "setsid sh -c 'trap \"\" TERM; echo $$ > pid; sleep 60; echo late > out.txt' & sleep 60"
    assert "timed out" in refusal("run", "--timeout", 0.5, "--output", "out.txt", *shell(script))
    assert not Path(f"/proc/{int(Path('pid').read_text())}").exists()
    assert Path("out.txt").read_text() == "mine"


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU, signal.SIGALRM, signal.SIGRTMIN])
def test_any_signal_that_ends_a_process_lets_it_clean_up(number):
    write("out.txt", "mine")
    child = start("--output", "out.txt", *shell("echo a > out.txt; touch started; sleep 60"))
    wait_for("started", child)
    child.send_signal(number)
    assert child.wait(20) == -number
    assert Path("out.txt").read_text() == "mine"


def test_a_file_size_limit_is_an_error_like_any_other():
    write("in.txt", "mine\n" * 9000)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    assert "in.txt" in refusal("run", "--output", "*.txt", "--", "cp", "in.txt", "out.txt", preexec_fn=limit)
    assert copies_of("mine\n" * 9000) == [Path("in.txt")]


def test_the_run_after_a_kill_restores_the_file_and_keeps_later_work():
    write("out.txt", "mine")
    child = start("--output", "out.txt", *shell("touch started; sleep 60"))
    wait_for("started", child)
    child.kill()
    child.wait()
    write("out.txt", "later work")
    said = ordito("run", "--runs", 2, "--output", "out.txt", *shell("echo a > out.txt")).stderr
    [later] = copies_of("later work")
    assert "was killed" in said and str(later) in said and Path("out.txt").read_text() == "mine"


def test_kills_at_random_moments_never_lose_a_file():
    mine = {name: f"mine {name}" for name in ["out.txt", "folder/deep/a.txt", "in.dat", "target.txt"]}
    mine |= {f"old-{i}.dat": f"old {i}" for i in range(50)}
    for name, contents in mine.items():
        write(name, contents)
    os.symlink("target.txt", "link.txt")
    outputs = [word for name in ("out.txt", "folder", "*.dat", "link.txt") for word in ("--output", name)]
    script = "for f in out.txt folder/deep/b.txt link.txt; do echo {run} > $f; done; cp $0 copy.dat"
    arguments = ["--runs", 3, *outputs, *shell(script), "in.dat"]
    began = time.monotonic()
    ordito("run", *arguments, code=1)
    whole = time.monotonic() - began
    chance = random.Random(10)
    recoveries = 0
    for _ in range(40):
        # More than one kill in a row stops the recovery itself.
        for _ in range(chance.randint(1, 3)):
            child = start(*arguments)
            time.sleep(chance.uniform(0, whole))
            for pid in [child.pid, *(descendants(child.pid) if chance.random() < 0.5 else [])]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            child.communicate()
        recoveries += "had been moved aside" in ordito("run", *arguments, code=1).stderr
        assert {name: Path(name).read_text() for name in mine} == mine
        assert os.readlink("link.txt") == "target.txt"
    assert recoveries > 5


def test_no_report_or_saved_output_replaces_an_input():
    for folder in ("old", "new"):
        write(f"{folder}/stats.json", "mine")
    ordito("sample", "box.obj", *QUICK, "--save", write("points.ply", ""))
    scan = write("scans/scan.ply", Path("points.ply").read_bytes())
    ordito("volume", "box.obj", *QUICK, "--shard", "1/1", "--results-dir", "out")
    for arguments in [
        ["diff", "old", "new", "-o", "new/stats.json"],
        ["sample", "scans", *QUICK, "--save", scan],
        ["run", "-o", "old/stats.json", "--", "cat", "old/stats.json"],
        ["merge", "out", "-o", "out/report-1-of-1.json"],
    ]:
        assert "would replace" in refusal(*arguments)
    assert len(copies_of("mine")) == 2 and report("merge", "out")["passed"]


@pytest.mark.parametrize("output", ["data/*.csv", "data"])
@pytest.mark.parametrize("saves", [[1], [2], [3], [1, 2, 3]])
@pytest.mark.parametrize("ending", ["true", "[ {run} != 3 ]"])
def test_what_another_program_saves_among_the_outputs_is_kept_and_named(output, saves, ending):
    write("data/old.csv", "old")
    script = "echo 1 > data/a.csv; touch started-{run}; until [ -e go-{run} ]; do sleep 0.01; done; " + ending
    child = start("--runs", 3, "--output", output, *shell(script))
    for run in 1, 2, 3:
        wait_for(f"started-{run}", child)
        if run in saves:
            write("data/budget.csv", f"saved in run {run}")
        write(f"go-{run}", "")
    said = child.communicate()[1].decode()
    for run in saves:
        [copy, *_] = copies_of(f"saved in run {run}", Path.cwd()) + copies_of(
            f"saved in run {run}", os.environ["TMPDIR"]
        )
        assert "budget.csv" in said and any(part in said for part in copy.parts if part.startswith("ordito-kept-"))
    assert os.listdir("data") == ["old.csv"] and not copies_of("1\n")


def test_a_file_that_another_program_has_open_stays_where_it_is():
    child = start(
        "--runs", 2, "--output", "*.csv", *shell("echo 1 > a.csv; touch started; until [ -e go ]; do sleep 0.01; done")
    )
    wait_for("started", child)
    with open("log.csv", "w") as log:
        print("first", file=log, flush=True)
        write("go", "")
        child.wait(20)
        print("second", file=log)
    assert Path("log.csv").read_text() == "first\nsecond\n"


def test_outputs_that_repeat_or_are_kept_leave_nothing_behind():
    ordito("run", "--runs", 2, "--output", "out", *shell("mkdir out; echo 1 > out/a"))
    ordito("run", "--runs", 2, "--output", "out", "--keep", "kept", *shell("mkdir out; echo {run} > out/a"), code=1)
    assert os.listdir(os.environ["TMPDIR"]) == [] and not list(Path().glob("o*"))


def test_a_converter_that_works_in_place_gets_a_copy_with_its_companions():
    for name in "ab":
        (
            write(f"{name}/scene.list", f"{name}: see parts/leg.bin"),
            write(f"{name}/parts/leg.bin", name),
            write(f"{name}/scene.idx", "i"),
        )
    tool = """*.list=sh -c 'cd $(dirname $0); cat scene.idx parts/leg.bin; rm -r *' {in}"""
    found = report("diff", "a/scene.list", "b/scene.list", "--convert", tool, code=1)
    assert (
        "ia" in found["files"][0]["first"] and len([path for path in Path().glob("[ab]/**/*") if path.is_file()]) == 6
    )


def test_a_crash_in_the_hdf5_library_is_an_error_with_its_report():
    h5py = pytest.importorskip("h5py", reason="skipped: h5py is not installed")
    with h5py.File("run1.h5", "w") as file:
        file["a"] = [1.0]
    write("run2.h5", Path("run1.h5").read_bytes() + b"\0")
    write("result.h5", "mine"), write("report.json", '{"passed": true}')
    # Which files crash the library depends on its version, so this crashes the reading process as it starts.
    crash = """#include <csignal>
extern "C" int setrlimit(int what, const void*) { if (what == 0) raise(SIGSEGV); return 0; }"""
    compiled(crash, "c++", "-shared", "-fPIC")
    crashing = {"env": {"LD_PRELOAD": os.path.abspath("a")}}
    for command in (
        ["run", "--runs", 2, "--output", "result.h5", "--", "cp", "run{run}.h5", "result.h5"],
        ["diff", "run1.h5", "run2.h5"],
    ):
        os.remove("report.json")
        done = ordito(command[0], "-o", "report.json", *command[1:], code=2, **crashing)
        assert "HDF5 library crashed" in done.stdout and '"passed": false' in Path("report.json").read_text()
    assert Path("result.h5").read_text() == "mine"


@pytest.mark.parametrize("runs", [2, 4])
def test_the_outputs_of_a_first_run_that_drained_a_queue_are_kept(runs):
    write("inbox/a.txt", "only copy")
    os.mkdir("job")
    script = "cat ../in*/*.txt > merged; rm -f ../in*/*.txt; echo done"
    assert (
        "is kept in"
        in ordito("run", "--runs", runs, "--directory", "job", "--output", "merged", *shell(script), code=1).stderr
    )
    assert copies_of("only copy", "job")
