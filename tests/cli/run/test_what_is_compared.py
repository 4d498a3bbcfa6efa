import pytest
from conftest import ordito, refusal, report, shell, write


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
    assert "Compared: out.txt, standard output." in said and "written: forgotten.txt, log/old.txt." in said
