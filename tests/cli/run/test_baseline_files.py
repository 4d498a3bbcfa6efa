import json
import shutil
from pathlib import Path

from conftest import ordito, refusal, write


def job(script, *flags, **options):
    return ordito(
        "run", "--runs", 2, "--baseline", "gate.json", *flags, "--", "sh", "-c", script + " > {out}/n.txt", **options
    )


def test_a_baseline_is_updated_only_by_runs_that_repeat():
    job("echo 1.5", "--update-baseline", "--keep", "files")
    job("echo 2.5", "--update-baseline")
    saved = Path("gate.json").read_text()
    job("echo {run}.5", "--update-baseline", code=1)
    assert Path("gate.json").read_text() == saved and "baseline" not in json.loads(saved)
    assert Path("files/run-1/out/n.txt").read_text() == "2.5\n"
    assert "far outside the spread" in job("echo 2.5000001", "--allow", "noise").stdout
    write("files/run-1/notes.txt", "mine")
    assert "is not replaced" in job("echo 3.5", "--update-baseline", code=2).stderr


def test_a_copy_of_a_baseline_leaves_the_files_of_its_original():
    command = ["--", "sh", "-c", "cat n > {out}/n.txt"]
    write("n", "1.5")
    ordito("run", "--runs", 2, "--baseline", "one/b.json", "--update-baseline", "--keep", "one/files", *command)
    shutil.copytree("one", "two")
    shutil.copy("one/b.json", "one/c.json")
    write("n", "2.5")
    ordito("run", "--runs", 2, "--baseline", "two/b.json", "--update-baseline", *command)
    assert "another baseline" in refusal("run", "--baseline", "one/c.json", "--update-baseline", *command)
    assert [Path(f"{name}/files/run-1/out/n.txt").read_text() for name in ("one", "two")] == ["1.5", "2.5"]
