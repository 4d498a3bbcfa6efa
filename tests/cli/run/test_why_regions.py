"""`run --why` names parallel regions, and the flags of the preset turns."""

import os
import platform
import subprocess
from pathlib import Path

import pytest
from conftest import BINARY, needs, ordito, refusal, report, shell, write

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="skipped: the preset turns needs x86-64"),
    needs("c++"),
    needs("addr2line"),
]

# Eight threads note the order in which they come. Each sleeps for a time of its own, so that it differs on one CPU too.
PROGRAM = """#include <omp.h>
#include <unistd.h>
#include <cstdio>
#include <mutex>
#include <thread>
#include <vector>
volatile long order = 9;
long squares[8];
std::mutex mutex;
void dawdle() { usleep(__builtin_ia32_rdtsc() % 251 * 40); }
void arrive(int thread) { order = order * 10 + thread; }
extern "C" void neighbour() {}
extern "C" void gather() {
  BODY
}
int main() {
  #pragma omp parallel for num_threads(8) schedule(dynamic)
  for (int i = 0; i < 8; ++i) squares[i] = i * i;
  gather();
  FILE* count = fopen("count", "a");
  fputc('.', count);
  printf("%ld %ld\\n", order, squares[7]);
}
"""
LINE = PROGRAM.splitlines().index("  BODY") + 1
PARALLEL = '_Pragma("omp parallel num_threads(8)")'
LOCKED = PARALLEL + '{ dawdle(); _Pragma("omp critical") arrive(omp_get_thread_num()); }'
RACE = PARALLEL + "{ dawdle(); arrive(omp_get_thread_num()); }"
POOL = (
    "std::vector<std::thread> pool; for (int t = 0; t < 8; ++t) "
    "pool.emplace_back([t] { dawdle(); std::lock_guard lock(mutex); arrive(t); }); for (auto& t : pool) t.join();"
)


def why(body, *flags, before=""):
    source = write("program.cpp", PROGRAM.replace("BODY", body))
    subprocess.run(["c++", "-std=c++17", "-O1", "-w", "-fopenmp", source, "-o", "program", *flags], check=True)
    return report("run", "--why", *shell(before + "./program"), code=1)


@pytest.mark.parametrize(("body", "is_race"), [(LOCKED, False), (RACE, True)], ids=["lock", "race"])
def test_the_region_is_named_by_its_line_within_40_runs(body, is_race):
    found = why(body, "-g")
    assert len(Path("count").read_text()) <= 40
    [region] = found["regions"]
    assert (region["library"], region["where"], region["data_race"]) == ("program", f"program.cpp:{LINE}", is_race)
    assert "gather" in region["function"] and [cause["id"] for cause in found["causes"]] == ["threads"]
    assert "--preset turns " in found["advice"] and (f"--alone {region['id']} " in found["advice"]) == is_race
    path = {**os.environ, "PATH": f"{os.path.dirname(BINARY)}:{os.environ['PATH']}"}
    assert len({subprocess.check_output(found["advice"], shell=True, env=path) for _ in range(4)}) == 1


def test_a_stripped_region_gets_its_caller_and_no_neighbour():
    [region] = why(LOCKED, "-s", "-rdynamic", "-fno-inline", "-fno-optimize-sibling-calls")["regions"]
    assert region["function"] == "gather" and "where" not in region


def test_a_pool_joins_by_its_id():
    found = why(POOL, "-s")
    [region] = found["regions"]
    assert "gather::{lambda()#1}" in region["function"] and not region["data_race"]


def test_regions_are_named_beside_another_cause():
    found = why(LOCKED, "-g", before="date +%s%N; ")
    assert {cause["id"] for cause in found["causes"]} == {"clock", "threads"}
    assert [region["where"] for region in found["regions"]] == [f"program.cpp:{LINE}"]


def test_regions_beside_a_cause_without_a_preset_give_no_line_to_paste():
    found = why(LOCKED + 'printf("%d\\n", getpid());', "-g")
    assert {cause["id"] for cause in found["causes"]} == {"process-id", "threads"} and len(found["regions"]) == 1
    assert "advice" not in found and "also pass" not in str(found)


def test_regions_are_named_beside_addresses_where_one_thread_will_not_do():
    insists = PARALLEL + "if (omp_get_num_threads() < 8) _exit(1);"
    found = why(insists + LOCKED + 'printf("%p\\n", squares);', "-g")
    assert {cause["id"] for cause in found["causes"]} == {"addresses", "threads"}
    assert "--preset addresses,turns " in found["advice"]


def test_turns_keeps_the_cpus_and_counts_unless_it_is_given_a_number(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("MKL_DYNAMIC", "true")
    script = shell("echo $(nproc) ${OMP_NUM_THREADS:-own} $OMP_DYNAMIC $MKL_DYNAMIC")
    assert ordito("exec", "--preset", "turns", *script).stdout == f"{len(os.sched_getaffinity(0))} own false false\n"
    assert ordito("exec", "--preset", "turns", "--cpus", 5, *script).stdout == "5 5 false false\n"


@pytest.mark.parametrize("flag", ["--regions", "--alone"])
def test_regions_need_the_preset_and_count_in_a_baseline(flag):
    for command in ("exec", "run", "trace"):
        assert f"{flag} needs --preset turns" in refusal(command, flag, "a", "--", "true")
    gate = ("run", "--runs", 2, "--preset", "turns", flag)
    ordito(*gate, "a,b", "-o", "baseline.json", "--", "echo", "same")
    found = report(*gate, "a", "--baseline", "baseline.json", "--", "echo", "same")
    assert found["options"][flag[2:]] == ["a"] and flag[2:] in found["baseline"]["changed"]["options"]


def test_without_its_library_the_command_runs_as_it_did():
    os.mkdir("support")
    subprocess.run(["cp", BINARY, "ordito"], check=True)
    done = subprocess.run(
        ["./ordito", "exec", "--preset", "turns", *shell("echo $OMP_DYNAMIC.")], capture_output=True, text=True
    )
    assert done.stdout == ".\n" and "may still vary" in done.stderr


def test_run_says_what_took_no_turns(monkeypatch):
    monkeypatch.setenv("OMP_CANCELLATION", "true")
    body = PARALLEL + '{ _Pragma("omp cancel parallel") }'
    subprocess.run(["c++", "-fopenmp", write("a.cpp", PROGRAM.replace("BODY", body)), "-o", "cancels"], check=True)
    assert (
        "may still vary: OMP_CANCELLATION" in ordito("run", "--runs", 2, "--preset", "turns", "--", "./cancels").stderr
    )
