import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import junitparser
import markdown_it
from conftest import QUICK, ROOT, needs, ordito, write
from PIL import Image

HOSTILE = "<img src=x onerror=alert(1)><script>&\"'|`*_[a](b)\n\x1b#.obj"

# Appended to a page. It reports what the page drew, and whether a key turns the mesh.
PROBE = """<script>
const pixels = (canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
const tally = (data, test) =>
  data.reduce((n, _, i) => n + (i % 4 === 0 && data[i + 3] > 0 && test(data[i], data[i + 1])), 0);
const canvases = [...document.querySelectorAll("canvas")];
const seen = {
  drawn: canvases.map((c) => tally(pixels(c), () => true)),
  red: canvases.map((c) => tally(pixels(c), (r, g) => r > 2.5 * g)),
};
const before = canvases.at(-1).toDataURL();
seen.switches = [...document.querySelectorAll(".switches input")].map((box) => {
  const canvas = box.closest("section").querySelector("canvas"), drawn = canvas.toDataURL();
  box.click();
  const hides = drawn !== canvas.toDataURL();
  box.click();
  return [box.parentNode.textContent, hides];
});
seen.order = [...document.querySelectorAll("#failure, table, section")].map((node) => node.tagName);
canvases[0].dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowLeft" }));
Object.assign(seen, {
  turned: before !== canvases.at(-1).toDataURL(),
  images: document.images.length,
  text: document.querySelector("main").textContent,
  charts: [...document.querySelectorAll("svg")].map((s) => [s.classList.value, s.querySelectorAll("rect").length]),
});
document.documentElement.textContent = "SEEN" + JSON.stringify(seen) + "SEEN";
</script>"""


def in_browser(page):
    probe = write("probe.html", Path(page).read_bytes() + PROBE.encode()).resolve()
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
    ]
    command = ["chromium", *flags, f"--user-data-dir={os.path.abspath('profile')}", "--dump-dom", probe.as_uri()]
    dom = subprocess.run(command, check=True, capture_output=True, text=True, timeout=200).stdout
    return json.loads(html.unescape(dom.split("SEEN")[1]))


def test_junit_has_a_case_for_each_input_with_its_outcome():
    shutil.copy("box.obj", HOSTILE)
    not_utf8 = os.fsdecode(b"\xff\xef\xbf\xbf.obj")
    ordito(
        "volume",
        HOSTILE,
        "ring.obj",
        not_utf8,
        "--device",
        "sim",
        "--fail-on",
        "any",
        "-o",
        "a.xml",
        "-o",
        "a.json",
        code=2,
    )
    (suite,) = junitparser.JUnitXml.fromfile("a.xml")
    assert (suite.tests, suite.failures, suite.errors) == (3, 1, 1)
    assert [[type(result).__name__ for result in case.result] for case in suite] == [["Error"], ["Failure"], []]
    assert list(suite)[-1].name == HOSTILE.replace("\n", "\\x0a").replace("\x1b", "\\x1b")
    assert json.loads(Path("a.json").read_text())["inputs"][0]["path"] == HOSTILE


def test_markdown_has_the_table_and_keeps_names_as_text():
    shutil.copy("box.obj", HOSTILE)
    ordito("volume", HOSTILE, *QUICK, "-o", "a.md")
    rendered = markdown_it.MarkdownIt().enable("table").render(Path("a.md").read_text())
    assert "<td>24</td>" in rendered and "<strong>PASSED</strong>" in rendered
    assert not re.search("<(img|script|a|em|code)", rendered)
    assert HOSTILE.split("\n")[0] in html.unescape(rendered)


@needs("chromium")
def test_the_page_draws_moved_samples_off_beside_on_and_can_be_turned():
    shutil.copy("ring.obj", HOSTILE)
    ordito("audit", HOSTILE, "--device", "cpu,sim", "-o", "page.html")
    seen = in_browser("page.html")
    assert all(drawn > 20_000 for drawn in seen["drawn"]) and seen["turned"]
    assert seen["red"][0] > 0 and seen["red"][1] == 0
    assert [name for name, bars in seen["charts"] if bars >= 3] == ["values", "spread", "cost"]
    assert seen["images"] == 0 and HOSTILE.split("\n")[0] in seen["text"] and "reduced" not in seen["text"]
    assert not re.search(r"(src|href)=[\"']", Path("page.html").read_text())


@needs("chromium")
def test_the_page_of_a_run_colours_where_meshes_differ_and_keeps_output_as_text():
    write("moved.obj", re.sub(r"v 5\.8\d* ", "v 6 ", Path("ring.obj").read_text()))
    script = "[ {run} = 1 ] && cp ring.obj {out}/a.obj || cp moved.obj {out}/a.obj\n"
    script += "echo '</script><img src=x> {run}a'{run}; seq {run}"
    ordito("run", "--runs", 2, "-o", "page.html", "--", "sh", "-c", script, code=1)
    seen = in_browser("page.html")
    assert 0 < seen["red"][0] < seen["drawn"][0] / 4
    assert re.match(r"\s*ordito run\s+FAILED: changed.\s+run 2: \S*a.obj: changed: first difference", seen["text"])
    assert seen["images"] == 0 and "</script><img src=x>" in seen["text"]


@needs("chromium")
def test_the_page_marks_the_pixels_that_differ_and_plots_a_series():
    for folder, changes in [("a", [0, 0, 0]), ("b", [0, 0, 7])]:
        Path(folder).mkdir()
        for frame, count in enumerate(changes):
            Image.frombytes("L", (20, 10), bytes([99] * count).ljust(200, b"\0")).save(f"{folder}/frame{frame}.png")
    ordito("diff", "a", "b", "-o", "page.html", code=1)
    seen = in_browser("page.html")
    assert (seen["drawn"], seen["red"], seen["charts"]) == ([200], [7], [["growth", 0]])
    assert "frame2.png: changed, 99.0" in seen["text"]


@needs("chromium")
def test_large_meshes_are_reduced_to_a_page_under_10_mb_that_says_so():
    make = "import make_meshes as m, pathlib; m.write_obj(pathlib.Path('big.obj'), m.ring(700, 400, 7))"
    subprocess.run([sys.executable, "-B", "-c", make], check=True, env={"PYTHONPATH": ROOT / "scripts"})
    ordito("sample", *["big.obj"] * 4, "--runs", 3, "--device", "sim", "-o", "page.html")
    assert Path("page.html").stat().st_size < 10_000_000
    assert "reduced copy of the mesh, which has 560,000 faces" in in_browser("page.html")["text"]


@needs("chromium")
def test_the_page_has_a_switch_for_each_defect_and_each_picture_follows_its_table():
    lines = Path("box.obj").read_text().splitlines()
    write("holed.obj", "\n".join([*lines[:-1], "v 9 9 9"]))
    ordito("volume", "box.obj", "holed.obj", *QUICK, "--require", "closed", "-o", "page.html", code=1)
    seen = in_browser("page.html")
    assert seen["switches"] == [["boundary edges", True], ["unused vertices", True]]
    assert seen["order"] == ["P", "TABLE", "SECTION", "TABLE", "SECTION"]


@needs("chromium")
def test_the_page_of_a_red_job_shows_its_mesh_before_and_after():
    write("ordito.yaml", "jobs:\n  export: {command: [cp, ring.obj, '{out}/a.obj'], runs: 2}\n")
    ordito("check", "--update")
    write("ring.obj", re.sub(r"v 5\.8\d* ", "v 6 ", Path("ring.obj").read_text()))
    ordito("check", "-o", "page.html", code=1)
    seen = in_browser("page.html")
    assert len(seen["drawn"]) == 2 and min(seen["drawn"]) > 20_000 and any(seen["red"])


@needs("chromium")
def test_the_page_of_a_folder_opens_with_its_worst_mesh_and_marks_its_crossings():
    box = Path("box.obj").read_text()
    for index in range(25):
        write(f"parts/a{index}.obj", box)
    blade = "v 0.5 0.5 -9\nv 0.9 0.5 9\nv 0.5 0.9 9\nf -3 -2 -1\n"
    write("parts/z.obj", box + blade)
    ordito("audit", "parts", "--ops", "none", "--require", "solid", "-o", "page.html", code=1)
    seen = in_browser("page.html")
    assert "a0.obj" not in seen["text"].split("z.obj")[0]
    assert any("cross" in name and hides for name, hides in seen["switches"])
