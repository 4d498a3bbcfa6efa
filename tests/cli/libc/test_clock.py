"""Under the preset `clock` and `--vary clock`, waits keep their length and no file looks older than it is."""

import sys
import time
from pathlib import Path

import pytest
from conftest import compiled, needs, ordito, python, report, shell, under, write

HERE = Path(__file__).parent
WAITS = """
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <future>
using namespace std::chrono;
int main() {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable never;
  std::promise<void> nothing;
  const auto start = steady_clock::now();
  never.wait_until(lock, system_clock::now() + 100ms, [] { return false; });
  const auto middle = steady_clock::now();
  nothing.get_future().wait_until(system_clock::now() + 100ms);
  printf("%d %d", middle - start >= 100ms, steady_clock::now() - middle >= 100ms);
}
"""

LOOP = "import time, {}\nend = time.time() + 1\nwhile time.time() < end: {}"
JAVA = """class Wait { public static void main(String[] words) throws Exception {
  for (long end = System.currentTimeMillis() + 1000; System.currentTimeMillis() < end;) Thread.sleep(50); } }"""
NODE = "const end = Date.now() + 1000; (function again() { if (Date.now() < end) setTimeout(again, 50); })()"


def test_the_clock_stands_while_sleeps_and_waiting_loops_work():
    source = """
import threading, time
print(time.time(), time.sleep(0.2), threading.Event().wait(0.2), time.time())
end = time.time() + 0.2
while time.time() < end: time.sleep(0.05)
end = time.time() + 0.01
while time.time() < end: pass
"""
    start = time.monotonic()
    assert under("clock", *python(source)).split() == ["1577836800.0", "None", "False", "1577836800.0"]
    assert time.monotonic() - start >= 0.6
    assert under("clock", "--", "date", "-u", "+%F") == "2020-01-01\n"


@needs("c++")
def test_deadlines_by_the_stopped_clock_keep_their_length():
    assert under("clock", *compiled(WAITS)) == "1 1"


@needs("c++")
def test_every_call_with_a_deadline_waits_for_it_and_then_shows_it():
    lines = under("clock", *compiled((HERE / "deadlines.c").read_text(), "c")).splitlines()
    assert len(lines) >= 18
    assert [line for line in lines if not all(0.19 < float(length) < 5 for length in line.split()[:2])] == []


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(python(LOOP.format("asyncio", "asyncio.run(asyncio.sleep(0.05))")), id="asyncio"),
        pytest.param(python(LOOP.format("threading", "threading.Event().wait(0.05)")), id="event"),
        pytest.param(python(LOOP.format("select", "select.poll().poll(30), time.sleep(0.02)")), id="two waits"),
        pytest.param(python(LOOP.format("os", "os.system('sleep 0.1')")), id="child"),
        pytest.param(python(LOOP.format("os", "time.sleep(0.001)")), id="short"),
        pytest.param(python(LOOP.format("os", "pass")), id="spin"),
        pytest.param(shell("end=$(($(date +%s) + 1)); while [ $(date +%s) -lt $end ]; do sleep 0.1; done"), id="sh"),
        pytest.param(["--", "bash", "-c", "while ((SECONDS < 1)); do sleep 0.1; done"], id="bash"),
        pytest.param(["--", "node", "-e", NODE], id="node", marks=needs("node")),
        pytest.param(["--", "java", "Wait.java"], id="java", marks=needs("javac")),
    ],
)
def test_a_loop_that_waits_for_the_clock_ends_and_not_early(command):
    write("Wait.java", JAVA)
    start = time.monotonic()
    under("clock", "--", "timeout", 60, *command[1:])
    assert time.monotonic() - start > 0.95


def test_the_clock_runs_for_a_loop_that_only_works_and_the_report_says_so():
    source = "import sys\nprint(1)\nif sys.argv[1] != '1': sys.exit()\n" + LOOP.format("os", "sum(range(10**6))")
    found = report("run", "--runs", 2, "--timeout", 60, "--preset", "clock", *python(source, "{run}"))
    assert found["left_out"]["clock_runner"] == Path(sys.executable).name


@pytest.mark.parametrize(("wait", "most"), [("signal.alarm(1), signal.pause()", 1), ("ticks.get()", 12)])
def test_a_loop_whose_waits_all_succeed_ends_soon(wait, most):
    source = f"""
import queue, signal, threading, time
ticks, rounds, end = queue.Queue(), 0, time.time() + 1
signal.signal(signal.SIGALRM, lambda *_: None)
threading.Thread(target=lambda: [ticks.put(time.sleep(0.2)) for _ in range(999)], daemon=True).start()
while time.time() < end: rounds += bool([{wait}])
print(rounds)
"""
    assert int(under("clock", *python(source))) <= most


def test_one_threads_long_sleep_does_not_cut_anothers_wait_short():
    source = """
import threading, time
threading.Thread(target=lambda: (time.time(), time.sleep(1.2), time.time())).start()
time.sleep(1), (start := time.monotonic()), (end := time.time() + 1)
while time.time() < end: time.sleep(0.02)
print(time.monotonic() - start)
"""
    assert float(under("clock", *python(source))) > 0.7


def test_a_time_after_a_sleep_repeats():
    source = "import time; print(time.time(), time.sleep(0.3), time.time())"
    assert under("clock", *python(source)).split() == ["1577836800.0", "None", "1577836800.3"]


def test_varied_dates_never_make_a_file_look_older():
    write("backup", "today")
    source = "import os, time; print(time.time() - os.stat('backup').st_mtime, file=open('ages', 'a')); print(1)"
    ordito("run", "--runs", 6, "--vary", "clock", *python(source))
    ages = [round(float(age) / 86400) for age in Path("ages").read_text().split()]
    assert ages == sorted(ages, reverse=True) and ages[0] == 0 and len(set(ages)) == 4
