import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import NO_GPU, ROOT, ordito, refusal, report, write
from markdown_it import MarkdownIt

AUDIT = "<!-- ordito: audit ../box.obj --device cpu,sim --samples 100 -->\n```text\nold\n```\n"


def test_a_block_is_refreshed_and_nothing_else_is_touched():
    before = (
        "\ufeff# Title  \r\n\r\n````\r\n<!-- ordito: nonsense -->\r\n```\r\n````\r\n"
        + AUDIT.replace("\n", "\r\n")
        + "no newline"
    )
    page = write("docs/page.md", before)
    assert "- old" in ordito("docs", page, "--check", code=1).stdout
    assert page.read_bytes().decode() == before
    ordito("docs", page)
    start, end = before.split("old\r\n")
    after = page.read_bytes().decode()
    assert after.startswith(start) and after.endswith(end) and "12 faces" in after
    assert "\n" not in after.replace("\r\n", "")
    ordito("docs", page)
    assert page.read_bytes().decode() == after


@pytest.mark.parametrize("flags", ["", "--json"])
def test_times_and_drifting_counts_do_not_make_a_block_stale_and_a_result_does(flags):
    page = write("docs/page.md", AUDIT.replace("-->", f"{flags} -->"))
    ordito("docs", page)
    text = re.sub(r"[\d.]+ [um]s", "999.5 s", page.read_text())
    page.write_text(re.sub(r"(simulated\)  off +)\d+", r"\g<1>63", text))
    ordito("docs", page, "--check")
    write("box.obj", Path("box.obj").read_text().replace(" 4\nv", " 8\nv").replace(" 4\nf", " 8\nf"))
    assert re.search(r"^\+ .*48", ordito("docs", page, "--check", code=1).stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        (
            "<!-- ordito: volume none.obj -->\n```\nkept\n```\n",
            "line 5: the command exited with code 2\n  | ordito: none.obj",
        ),
        ("<!-- ordito: run -- touch started -->\n```\n```\n", "--allow-run"),
        ("<!-- ordito: 'run' -- touch started -->\n```\n```\n", "--allow-run"),
        ("<!-- ordito: exec --preset clock -- touch started -->\n```\n```\n", "--allow-run"),
        ("<!-- ordito: diff ../box.obj ../ring.obj --convert '*=touch started {in}' -->\n```\n```\n", "--allow-run"),
        ("<!-- ordito: ops -->\ntext\n", "line 5: no fenced block"),
        ("<!-- ordito: ops -->\n```\n", "line 6: the fenced block is not closed"),
    ],
)
def test_a_failure_loses_nothing(block, cause):
    page = write("docs/page.md", AUDIT + block)
    assert cause in refusal("docs", page)
    assert page.read_text() == AUDIT + block and not Path("docs/started").exists()


def test_a_run_block_needs_its_flag_and_its_varying_counts_stay_current():
    page = write("page.md", "<!-- ordito: run --runs 3 -- od -An -N4 -tu4 /dev/urandom -->\n```\n```\n")
    ordito("docs", page, "--allow-run")
    assert "distinct outputs" in page.read_text()
    ordito("docs", page, "--allow-run", "--check")


def test_a_file_without_markers_does_not_pass():
    assert "no marked block" in refusal("docs", write("page.md", "text\n"), "--check")


def test_our_own_pages_are_current_and_their_gpu_blocks_are_skipped_without_one():
    pages = [
        page
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")]
        if re.search(r"\n\n<!-- ordito:", page.read_text())
    ]
    blocks = report("docs", "--check", *pages, env=NO_GPU)["blocks"]
    assert {block["state"] for block in blocks} == {"current", "skipped"}
    assert all(("cuda" in block["arguments"]) == (block["state"] == "skipped") for block in blocks)


def test_the_guides_transcripts_are_current():
    for folder in "examples", "meshes":
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("out"))
    shutil.copy(ROOT / "GUIDE.md", ".")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    blocks = report("docs", "--check", "--allow-run", "GUIDE.md", env={"PATH": path})["blocks"]
    assert {block["state"] for block in blocks} == {"current"}


BLOCK = "<!-- ordito: volume box.obj --runs 1 --device cpu -->\n```text\nSTALE\n```\n"


def nested(first, rest):
    return first + BLOCK.replace("\n", "\n" + rest).removesuffix(rest)


@pytest.mark.parametrize(
    "text",
    [nested("> ", "> "), nested("1. ", "   "), nested("- > ", "  > "), "- ```sh\n  make\n  ```\n\n" + BLOCK],
)
def test_a_block_in_a_quote_or_a_list_is_refreshed_and_stays_there(text):
    page = write("page.md", text + "\nThe end.\n")
    before = [token.type for token in MarkdownIt().parse(page.read_text())]
    ordito("docs", page, "--check", code=1)
    ordito("docs", page)
    assert [token.type for token in MarkdownIt().parse(page.read_text())] == before
    assert "STALE" not in page.read_text() and "12 faces" in page.read_text()
    ordito("docs", page, "--check")


def test_an_indented_example_is_not_run():
    assert "no marked block" in refusal("docs", write("page.md", nested("    ", "    ")))


@pytest.mark.parametrize("later", ["```sh\nmake\n```\n", "```\nmake\n```\n", BLOCK, "```\na\n```\n\n```sh\nb\n```\n"])
def test_prose_after_a_forgotten_fence_is_kept(later):
    text = BLOCK.removesuffix("```\n") + "\nA week of writing.\n\n" + later
    assert "not closed" in refusal("docs", write("page.md", text))
    assert Path("page.md").read_text() == text


@pytest.mark.parametrize("flags", ["--save mine.npy", "-o mine.json", "results_dir=out", "-e spec.yaml"])
def test_check_writes_no_file(flags):
    for name in ("mine.npy", "mine.json"):
        write(name, "mine")
    write("spec.yaml", "save: mine.npy")
    page = write("page.md", BLOCK.replace("-->", flags + " -->"))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    ordito("docs", page, "--check", code=1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_manuals_links_lead_somewhere():
    def check(folder):
        return subprocess.run([ROOT / "scripts/check_links.py", folder], capture_output=True, text=True).stderr

    assert check(ROOT) == ""
    write("a.md", "# A `b`, c\n[one](#a-b-c) [two](#d) [three](e.md)")
    assert check(".").splitlines() == ["a.md: #d leads nowhere", "a.md: e.md leads nowhere"]
