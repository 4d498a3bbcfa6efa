"""The causes that `--why` finds by holding the kernel's answers still, or by what it saw."""

import platform
import re
import shlex
from pathlib import Path

import pytest
from conftest import compiled, ordito, python, report, write
from side_by_side import awaited, started  # noqa: F401

HEADERS = "stdio stdlib time unistd sys/auxv sys/epoll sys/mman sys/timerfd sys/random sys/sysinfo sys/resource"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="skipped: this is not x86-64")


def program(body, *flags):
    includes = "".join(f"#include <{name}.h>\n" for name in HEADERS.split())
    counts = 'FILE* count = fopen("count", "a"); fputc(46, count); fclose(count);'
    return compiled(f"{includes}int main() {{ {counts} {body} }}", "c++", *flags)


def causes(found):
    return [cause["id"] for cause in found["causes"]]


@pytest.mark.parametrize(
    ("cause", "body", "flags"),
    [
        ("random", 'printf("%lu", *(long*)getauxval(AT_RANDOM));', []),
        ("random", 'long n; getrandom(&n, 8, 0); printf("%lu", n);', ["-static"]),
        (
            "clock",
            'timespec t; clock_gettime(CLOCK_REALTIME, &t); printf("%ld%09ld", t.tv_sec, t.tv_nsec);',
            ["-static"],
        ),
        (
            "elapsed-time",
            'timespec t; clock_gettime(CLOCK_MONOTONIC, &t); printf("%ld", t.tv_nsec * 7919 % 100003);',
            [],
        ),
        (
            "elapsed-time",
            "timespec a, b; long steps = 0; timespec_get(&a, TIME_UTC);"
            "do timespec_get(&b, TIME_UTC);"
            "while ((b.tv_sec - a.tv_sec) * 1e9 + (b.tv_nsec - a.tv_nsec) < 2e6 && ++steps < 90000);"
            'printf("%ld", steps);',
            [],
        ),
        pytest.param("elapsed-time", 'printf("%llu", __builtin_ia32_rdtsc() % 100003);', [], marks=on_x86),
    ],
)
def test_what_no_preset_reaches_is_named_and_gets_no_line_to_paste(cause, body, flags):
    found = report("run", "--why", *program(body, *flags), code=1)
    assert causes(found) == [cause] and "advice" not in found


def test_a_likely_cause_takes_at_most_20_runs():
    body = "unsigned char n[32]; getrandom(n, 32, 0); for (int byte : n) putchar(103 + byte % 20);"
    assert causes(report("run", "--why", *program(body), code=1)) == ["random"]
    assert len(Path("count").read_text()) <= 20


def test_a_seed_that_only_reorders_is_a_hash_seed():
    body = """long n[2]; getrandom(n, 16, 0); srand(*n); int order[40];
    for (int i = 0; i < 40; ++i) { int j = rand() % (i + 1); order[i] = order[j]; order[j] = i; }
    for (int i : order) printf("key %c%c\\n", 97 + i / 8, 97 + i % 8);"""
    assert causes(report("run", "--why", *program(body, "-static"), code=1)) == ["hash-seed"]


def test_a_printed_duration_gets_the_flag_that_leaves_only_it_out():
    source = "import time; start = time.perf_counter(); print('energy', open('energy').read())\n"
    source += "print(f'Loop time of {time.perf_counter() - start:.9f} s (1 proc)')"
    write("energy", "4.5")
    said = ordito("run", "--why", *python(source), code=1).stdout
    flag = shlex.split(re.search(r"--ignore-lines '.*'", said)[0])
    ordito("run", *flag, "-o", "baseline.json", "--keep", "kept", *python(source))
    write("energy", "4.7")
    ordito("run", *flag, "--baseline", "baseline.json", *python(source), code=1)


def test_no_flag_is_offered_for_a_line_that_differs_by_more_than_its_duration():
    source = "import os, time; open('a', 'w').write('a')\n"
    source += "print('done'); print('score', os.stat('a').st_mtime_ns % 997, 'in', time.process_time(), 's')"
    assert "--ignore-lines" not in ordito("run", "--why", *python(source), code=1).stdout


def test_waits_keep_their_length_while_timers_are_held():
    source = "import threading, time; start = time.monotonic_ns(); assert not threading.Event().wait(0.02)\n"
    source += "time.sleep(0.01); print('took', time.monotonic_ns() - start, 'ns')"
    assert causes(report("run", "--why", "--timeout", 20, *python(source), code=1)) == ["elapsed-time"]


def test_a_limit_that_is_only_for_safety_is_not_blamed():
    body = """time_t start = time(0); timespec first, now; clock_gettime(CLOCK_MONOTONIC, &first);
    for (int i = 0; i < 6000; ++i) {
      clock_gettime(CLOCK_MONOTONIC, &now);
      if (now.tv_sec - first.tv_sec > 3 || time(0) - start > 3) return puts("gave up"), 0;
    }
    char id[40]; printf("took %s ms", fgets(id, 9, fopen("/proc/sys/kernel/random/uuid", "r")));"""
    assert causes(report("run", "--why", "--runs", 4, *program(body), code=1)) == []


def test_waits_of_a_given_length_move_the_held_clock():
    source = "import asyncio, time; start = time.monotonic_ns()\nfor _ in range(5000): time.monotonic()\n"
    source += "asyncio.run(asyncio.sleep(0.05)); print('took', time.monotonic_ns() - start, 'ns')"
    assert causes(report("run", "--why", "--runs", 4, *python(source), code=1)) == ["elapsed-time"]


@on_x86
def test_a_deadline_in_the_program_is_never_written():
    body = """auto* end = (timespec*)mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    clock_gettime(CLOCK_MONOTONIC, end); ++end->tv_nsec; long start = end->tv_nsec;
    end->tv_sec += (end->tv_nsec += 20000000) / 1000000000; end->tv_nsec %= 1000000000; mprotect(end, 4096, PROT_READ);
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK); itimerspec soon{{}, {0, 5000000}};
    timerfd_settime(timer, 0, &soon, 0); clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, end, 0);
    long ends; if (read(timer, &ends, 8) != 8) return 3;
    printf("took %ld ns", start);"""
    assert causes(report("run", "--why", "--runs", 4, *program(body), code=1)) == ["elapsed-time"]


def test_a_program_with_the_leak_sanitizer_is_followed():
    body = 'long n[4]; getrandom(n, 32, 0); printf("%lu", *n);'
    assert report("run", "--why", "--runs", 4, *program(body, "-fsanitize=leak"), code=1)["steps"]


@on_x86
def test_following_does_not_let_an_ignored_signal_cut_a_wait_short():
    body = """if (fork() == 0) { usleep(20000); _exit(0); }
    epoll_event event;
    if (epoll_wait(epoll_create(1), &event, 1, 100) != 0) return 3;
    printf("%p", &event);"""
    assert report("run", "--why", *program(body), code=1)["steps"]


def test_vary_heap_shows_unset_memory_that_happens_to_be_zero():
    command = program('printf("%d", ((int*)malloc(4000))[500]);')
    ordito("run", "--runs", 2, *command)
    assert causes(report("run", "--why", "--runs", 3, "--vary", "all", *command, code=1)) == ["unset-memory"]
