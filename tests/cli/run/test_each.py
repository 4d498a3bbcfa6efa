"""`run --each`."""

import pytest
from conftest import ordito, refusal, report, shell


def test_values_that_agree_pass():
    ordito("run", "--runs", 1, "--each", "n=1,2,3", *shell("echo $(({n} - {n}))"))


def test_a_dependence_on_the_value_is_told_from_drift():
    said = ordito("run", "--runs", 2, "--each", "batch=1,7", *shell("echo size-{batch}"), code=1).stdout
    assert "the result depends on batch" in said
    said = ordito("run", "--runs", 2, "--each", "batch=1,7", *shell(": {batch}; echo run-{run}"), code=1).stdout
    assert "drift under one value" in said and "so the result depends" not in said


def test_the_first_file_of_a_series_that_differs_is_named():
    script = "for i in 8 9 10 11; do echo $((i < 9 ? 0 : {stop} * i)) > {out}/step$i.txt; done"
    said = ordito("run", "--runs", 1, "--each", "stop=0,5", *shell(script), code=1).stdout
    assert "the first that differs is {out}/step9.txt" in said and "step8.txt: changed" not in said


def test_prepare_takes_the_value_and_why_names_it():
    flags = ["--why", "--runs", 2, "--each", "level=a,b", "--prepare", "echo {level} > built"]
    assert [cause["id"] for cause in report("run", *flags, "--", "cat", "built", code=1)["causes"]] == ["each"]


@pytest.mark.parametrize(
    ("each", "words"), [("n=1", "two or more"), ("n=1,1", "twice"), ("m=1,2", "vary nothing"), ("out=1,2", "its own")]
)
def test_what_would_compare_nothing_is_refused(each, words):
    assert words in refusal("run", "--each", each, "--", "echo", "{n}")
