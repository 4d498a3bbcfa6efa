import json
import os
import subprocess
import sys
import time
from pathlib import Path

from conftest import BINARY, ROOT, needs, ordito, refusal, report, without_times, write

QUICK = ["--runs", "3", "--samples", "200", "--device", "cpu,sim"]


def dataset(name, count):
    subprocess.run([sys.executable, ROOT / "scripts/make_meshes.py", name, "--dataset", str(count)], check=True)


def test_a_bad_file_is_reported_and_the_rest_are_audited():
    dataset("set", 6)
    write("set/deep/broken.OBJ", "v 1 2")
    write("set/._ring-00000.obj", b"\0\5")
    write("set/notes.txt", "no mesh")
    done = ordito("audit", "set", *QUICK, "-o", "all.json", code=2)
    assert "set/deep/broken.OBJ: line 1" in done.stderr and "broken.OBJ" in done.stdout
    assert json.loads(Path("all.json").read_text())["summary"] == {"passed": 6, "failed": 0, "error": 1}
    os.mkdir("empty")
    assert "no meshes" in refusal("audit", "empty")


@needs("parallel")
def test_a_thousand_meshes_under_gnu_parallel_merge_to_the_unsharded_report():
    dataset("set", 1000)
    shard = [BINARY, "audit", "set", *QUICK, "--threads", "1", "--shard", "{}/7", "--results-dir", "out"]
    subprocess.run(["parallel", "--will-cite", *shard, ":::", *"1234567"], check=True, capture_output=True)
    merged = report("merge", "out")
    assert len(merged["inputs"]) == 1000
    assert without_times(merged) == without_times(report("audit", "set", *QUICK, "--threads", 1))


@needs("time")
def test_memory_is_flat_in_the_number_of_files():
    def peak_kilobytes(folder):
        command = ["time", "-f", "%M", BINARY, "audit", folder, *QUICK, "--threads", "1", "-o", "all.json"]
        return int(subprocess.run(command, check=True, capture_output=True, text=True).stderr.split()[-1])

    dataset("few", 150)
    dataset("many", 1500)
    # An entry is about 4 kB of JSON, so holding them all would add over 5 MB.
    assert peak_kilobytes("many") - peak_kilobytes("few") < 2000


def test_a_missing_repeated_or_foreign_shard_is_an_error():
    dataset("set", 2)
    for index in (1, 2, 3):
        ordito("audit", "set", *QUICK, "--shard", f"{index}/3", "-o", f"{index}.json")
    ordito("audit", "set", *QUICK, "--shard", "3/3", "--seed", 5, "-o", "other.json")
    assert len(report("merge", "3.json", "1.json", "2.json")["inputs"]) == 2
    assert "missing 1 of 3 shards: 2" in refusal("merge", "1.json", "3.json")
    assert "shard 1 is given twice" in refusal("merge", "1.json", "2.json", "3.json", "1.json")
    assert "differ in the options" in refusal("merge", "1.json", "2.json", "other.json")
    assert "from 1 to 3" in refusal("audit", "set", "--shard", "0/3")


def test_a_killed_job_resumes_without_redoing_finished_files():
    dataset("set", 4)
    os.mkfifo("waits.obj")
    arguments = ["set", "waits.obj", *QUICK, "--results-dir", "out"]
    child = subprocess.Popen([BINARY, "audit", *arguments])
    journal = Path("out/finished.jsonl")
    while not journal.exists() or journal.read_text().count("\n") < 4:
        assert child.poll() is None
        time.sleep(0.02)
    child.kill()
    child.wait()
    finished = [json.loads(line)["entry"] for line in journal.read_text().splitlines()]
    journal.write_text(journal.read_text()[:-50])
    os.replace("box.obj", "waits.obj")
    write("set/ring-00001.obj", Path("waits.obj").read_text())

    made = report("audit", *arguments, "--resume")
    assert made["resumed"] == 2
    assert [made["inputs"][i] for i in (0, 2)] == [finished[0], finished[2]]
    assert made["inputs"][1]["faces"] == 12
    assert report("audit", *arguments, "--resume")["resumed"] == 5
    assert report("audit", *arguments, "--resume", "--seed", 2)["resumed"] == 0
