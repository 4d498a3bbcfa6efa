"""Each run finds the user's files, and only what the command wrote is compared."""

import os
from pathlib import Path

import pytest
from conftest import ordito, refusal, report, shell, write


@pytest.mark.parametrize("output", ["case", "case/*", "*/*.txt"])
def test_a_setting_among_the_outputs_is_read_by_every_run(output):
    inode = write("case/settings.txt", "jitter").stat().st_ino
    script = "grep -qs jitter case/settings.txt && echo {run} > case/result.txt || echo 0 > case/result.txt"
    found = report("run", "--runs", 3, "--output", output, *shell(script), code=1)
    assert found["distinct"] == 3 and found["left_out"]["inputs"] == ["case/settings.txt"]
    assert os.listdir("case") == ["settings.txt"] and Path("case/settings.txt").stat().st_ino == inode


def test_a_file_that_is_changed_in_place_starts_each_run_as_the_user_had_it():
    write("table.txt", "mine\n")
    ordito("run", "--runs", 3, "--output", "table.txt", "--keep", "kept", *shell("sed -i s/mine/ours/ table.txt"))
    assert Path("kept/run-1/table.txt").read_text() == "ours\n" and Path("table.txt").read_text() == "mine\n"


@pytest.mark.parametrize("output", ["build", "build/part.txt"])
@pytest.mark.parametrize("guard", ["set -C;", "[ -e build/part.txt ] ||"])
def test_an_old_result_does_not_keep_the_command_from_its_work(output, guard):
    write("build/part.txt", "old")
    script = f"echo log > build/log; {guard} echo {{run}} > build/part.txt"
    assert report("run", "--runs", 3, "--output", output, *shell(script), code=1)["distinct"] == 3


def test_a_file_that_may_be_an_input_or_a_cached_result_needs_a_flag():
    write("case/table", "old")
    command = ["--runs", 2, "--output", "case", *shell("cat case/table || echo {run} > case/table; echo 1 > case/log")]
    assert "--ignore case/table" in refusal("run", *command)
    ordito("run", "--ignore", "case/table", *command)


@pytest.mark.parametrize("place", ["table.txt", "{out}/table.txt"])
def test_what_only_the_preparation_wrote_is_no_output(place):
    command = ["run", "--runs", 2, "--prepare", f"echo 1 > {place}", "--output", place]
    assert "did not write" in refusal(*command, *shell(f"cat {place}"))
    ordito(*command, *shell(f"echo 2 > {place}"))


def test_empty_json_is_no_result():
    assert "is empty" in refusal("run", "--output", "result.json", *shell(": > result.json; echo done"))


@pytest.mark.parametrize("place", ["~/.cache/tool", "~/.tool", "$TMPDIR/tool", "$PWD/../tool", "~/.far/tool"])
def test_the_verdict_names_a_cache_outside_the_working_folder(place):
    for folder in "home", "jobs/work", "disk":
        os.makedirs(folder)
    os.symlink("../disk", "home/.far")
    script = f"mkdir -p {place}; cat {place}/result || seq 99 | tee {place}/result"
    environment = {"HOME": os.path.abspath("home"), "XDG_CACHE_HOME": ""}
    first, second = (
        ordito("run", "--runs", 2, *shell(script), env=environment, cwd="jobs/work").stdout for _ in range(2)
    )
    assert "ran only once" in first.splitlines()[-1] and "tool/result" in first and "once" not in second


@pytest.mark.parametrize("folder", ["My Scratch", "My;Scratch", "My*"])
def test_out_is_one_word_under_any_temporary_folder(folder):
    write("My/cache/thesis.txt", "mine")
    os.mkdir(folder)
    script = "rm -rf {out}/cache; echo 1 > {out}/a"
    ordito("run", "--runs", 2, "--prepare", script, *shell(script), env={"TMPDIR": os.path.abspath(folder)})
    assert Path("My/cache/thesis.txt").exists() and os.listdir(folder) == []


def test_a_timeout_stops_the_preparation():
    assert "--prepare timed out" in refusal("run", "--timeout", 0.2, "--prepare", "sleep 30", "--", "echo", "1")


@pytest.mark.parametrize("flag", ["-e", "--baseline", "--prepare"])
def test_a_flag_whose_first_value_would_be_dropped_is_refused(flag):
    assert "At Most 1" in refusal("run", flag, "true", flag, "true", "--", "echo", "1")


@pytest.mark.parametrize("touch", ["chmod +x app", "touch app", "ln -f app latest"])
def test_an_old_result_that_is_only_touched_is_made_anew(touch):
    write("app", "old")
    ordito("run", "--runs", 2, "--output", "app", *shell("[ -e app ] || echo {run} > app; " + touch), code=1)


@pytest.mark.parametrize(("link", "target", "written"), [("r", "store/r", "out/r"), ("d", "store", "out/d/r")])
def test_what_a_link_among_the_outputs_leads_to_is_restored(link, target, written):
    write("store/r", "mine\n")
    os.mkdir("out")
    os.symlink(f"../{target}", f"out/{link}")
    ordito("run", "--runs", 3, "--output", "out", "--keep", "kept", *shell(f"echo more >> {written}"))
    assert Path("store/r").read_text() == "mine\n" and Path("kept/run-1", written).read_text() == "mine\nmore\n"


def test_hard_links_among_the_outputs_stay_one_file():
    os.link(write("out/a", "1\n"), "out/b")
    ordito("run", "--runs", 3, "--output", "out", *shell("echo 2 >> out/a; grep 2 out/b"))
