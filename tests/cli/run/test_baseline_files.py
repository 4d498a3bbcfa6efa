import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from conftest import ordito, refusal, shell, write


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


UPDATE = ["run", "--runs", 2, "--baseline", "gate/a.json", "--update-baseline"]


def test_a_first_update_keeps_its_files_and_one_that_changes_nothing_writes_nothing():
    command = shell("cp value {out}/a.txt; echo wrote {out}/a.txt")
    write("value", "1.00000001\n2.5\n")
    ordito(*UPDATE, *command)
    assert Path("gate/a-files/run-1/{stdout}").read_text() == "wrote {out}/a.txt\n"
    before = {path: path.stat().st_mtime_ns for path in Path("gate").rglob("*")}
    ordito(*UPDATE, *command)
    assert before == {path: path.stat().st_mtime_ns for path in Path("gate").rglob("*")}
    write("value", "1.00000002\n2.5\n")
    ordito(*UPDATE[:-1], "--allow", "noise", *command)


def test_updates_side_by_side_leave_one_whole_baseline():
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: ordito(*UPDATE, "--", "echo", number), range(16)))
    ordito(*UPDATE[:-1], "--", "echo", Path("gate/a-files/run-1/{stdout}").read_text().strip())
