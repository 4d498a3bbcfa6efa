"""--vary passes only on what it varied."""

from pathlib import Path

import pytest
from conftest import needs, ordito, python, refusal, report, shell


@pytest.mark.parametrize("given", ["", "1"])
def test_threads_vary_for_a_solver_that_reads_only_the_variable(given):
    command = ["run", "--runs", 2, "--vary", "threads", *shell("echo ${OMP_NUM_THREADS:-1}")]
    assert report(*command, env={"OMP_NUM_THREADS": given}, code=1)["distinct"] == 2


def test_run_2_has_a_decimal_comma_on_any_machine():
    source = "import locale; locale.setlocale(locale.LC_ALL, ''); print(locale.format_string('%.1f', 1234.5, True))"
    ordito("run", "--runs", 2, "--vary", "locale", "--keep", "kept", *python(source), env={"LC_ALL": "C"}, code=1)
    assert Path("kept/run-2/{stdout}").read_text() == "1.234,5\n"


@needs("find")
def test_find_does_not_hide_the_order_of_a_large_folder():
    Path("images").mkdir()
    for number in range(10_100):
        Path(f"images/{number}").touch()
    ordito("run", "--runs", 2, "--vary", "listing", "--", "find", "images", code=1)
    ordito("run", "--runs", 2, "--vary", "listing", *shell("find images | sort"))


def test_the_verdict_says_what_was_not_varied():
    verdict = ordito("run", "--runs", 2, "--vary", "all", "--preset", "timezone", "--", "echo").stdout.splitlines()[-1]
    assert "preset timezone held" in verdict and (
        "asks the CPU itself" in verdict or "cpu-features was left" in verdict
    )


def test_one_run_varies_nothing():
    ordito("run", "--runs", 2, "-o", "baseline.json", "--", "echo", "1")
    assert "vary nothing" in refusal(
        "run", "--runs", 1, "--baseline", "baseline.json", "--vary", "clock", "--", "echo", "1"
    )
