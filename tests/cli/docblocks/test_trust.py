import os
from pathlib import Path

import pytest
from conftest import ordito, refusal, write

SECRET = "s3cr3tV4lue"


@pytest.mark.parametrize(
    "arguments",
    [
        "diff a.txt ../../private/a.txt",
        "diff . ../../private",
        "diff a.txt link.txt",
        "diff a.txt ../.git/config",
        "diff a.txt a.txt -o ../../private/new.txt",
    ],
)
def test_a_block_that_is_not_trusted_keeps_to_its_project(arguments):
    write("private/a.txt", SECRET), write("project/.git/config", SECRET), write("project/docs/a.txt", "a")
    os.symlink("../../private/a.txt", "project/docs/link.txt")
    page = write("project/docs/page.md", f"<!-- ordito: {arguments} -->\n```\n```\n")
    said = refusal("docs", page)
    assert (
        "outside the project" in said and SECRET not in said + page.read_text() and os.listdir("private") == ["a.txt"]
    )
    ordito("docs", page, "--allow-run")


def test_a_block_that_is_not_trusted_adds_files_and_replaces_none():
    write("notes.txt", "mine")
    page = write("page.md", "<!-- ordito: diff box.obj box.obj -o notes.txt -o new.txt -->\n```\n```\n")
    assert "notes.txt is there already" in ordito("docs", page).stderr
    assert Path("notes.txt").read_text() == "mine" and "PASSED" in Path("new.txt").read_text()
    ordito("docs", page, "--allow-run")
    assert "PASSED" in Path("notes.txt").read_text()
