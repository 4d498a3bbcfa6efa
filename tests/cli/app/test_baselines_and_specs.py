import json
import os
from pathlib import Path

import pytest
from conftest import DATA, QUICK, ordito, refusal, report, without_times, write


def edit(path, change):
    saved = json.loads(Path(path).read_text())
    change(saved)
    write(path, json.dumps(saved))


def changed(*arguments, code):
    return set(
        report("audit", "box.obj", *QUICK, "--baseline", "saved.json", *arguments, code=code)["inputs"][0]["baseline"][
            "changed"
        ]
    )


def test_a_baseline_says_what_changed():
    ordito("audit", "box.obj", *QUICK, "-o", "saved.json")
    assert changed(code=0) == set()
    assert changed("--seed", 7, code=1) == {"options", "result"}
    edit("saved.json", lambda saved: saved["devices"][0].update(name="Another CPU"))
    assert changed(code=0) == {"hardware"}
    edit("saved.json", lambda saved: saved["inputs"][0]["results"][1].update(digest="0"))
    assert changed(code=1) == {"hardware", "result"}
    write("box.obj", Path("box.obj").read_text().replace("v 2 3 4", "v 2 3 5"))
    assert changed(code=1) == {"hardware", "input", "result"}


def test_a_baseline_never_passes_what_it_did_not_compare():
    ordito("volume", "box.obj", *QUICK, "-o", "saved.json")
    gate = [*QUICK, "--baseline", "saved.json"]
    assert "no mode-on result of area" in ordito("area", "box.obj", *gate, code=2).stdout
    assert "nothing was compared" in ordito("volume", "box.obj", "--deterministic", "off", *gate, code=2).stdout
    assert "does not have this input" in ordito("volume", "box.obj", "ring.obj", *gate, code=2).stdout
    assert "would replace saved.json" in refusal("volume", "box.obj", *gate, "-o", "saved.json")
    assert "empty" in refusal("volume", "box.obj", "--baseline", "")
    for text, cause in [
        ('{"schema": 2, "command": "audit"}', "schema 2"),
        ("{", "line 1"),
        ("[]", "not an ordito report"),
    ]:
        assert cause in refusal("volume", "box.obj", "--baseline", write("bad.json", text))


def test_a_file_that_is_gone_from_a_folder_fails_its_baseline():
    ordito("volume", ".", *QUICK, "-o", "saved.json")
    os.remove("ring.obj")
    assert report("volume", ".", *QUICK, "--baseline", "saved.json", code=1)["missing"] == ["ring.obj"]
    ordito("volume", "box.obj", *QUICK, "--baseline", "saved.json")


def test_the_stored_schema_1_files_still_open_and_match():
    made = report("audit", "-e", DATA / "schema1/spec.yaml", "--baseline", DATA / "schema1/audit.json")
    assert made["inputs"][0]["baseline"]["compared"] == 12
    assert report("run", "--runs", 2, "--baseline", DATA / "schema1/run.json", "--", "cat", "box.obj")["baseline"][
        "matches"
    ]


def test_a_run_baseline_names_the_file_and_the_hardware():
    command = ["--runs", 1, "--output", "out.obj", "--", "cp", "box.obj", "out.obj"]
    ordito("run", "-o", "saved.json", *command[:1], 2, *command[2:])
    ordito("run", "--baseline", "saved.json", *command)
    edit("saved.json", lambda saved: saved["devices"][0].update(name="Another CPU"))
    write("box.obj", "v 0 0 0")
    shown = ordito("run", "--baseline", "saved.json", *command, code=1).stdout
    assert "other bytes in out.obj" in shown and "the hardware was Another CPU" in shown


SPEC = "inputs: [box.obj]\nruns: 3\ndevice: [cpu, sim]\ndeterministic: on\nsample:\n  seed: 5\n  samples: 200\n"


def test_flags_win_over_overrides_and_those_over_the_spec():
    write("spec.yaml", SPEC)
    assert report("audit", "-e", "spec.yaml")["seed"] == 5
    assert report("audit", "-e", "spec.yaml", "sample.seed=7")["seed"] == 7
    made = report("audit", "-e", "spec.yaml", "sample.seed=7", "--seed", 9, "ring.obj", "device=[sim]")
    assert (made["seed"], made["options"]["runs"], made["options"]["device"]) == (9, 3, ["sim"])
    assert [entry["path"] for entry in made["inputs"]] == ["ring.obj"]


def test_the_resolved_spec_repeats_the_audit_from_any_folder():
    first = report("volume", "-e", write("spec.yaml", SPEC), "sample.seed=7", "results_dir=out")
    assert {"report.json", "report.md", "report.xml", "report.html", "resolved-spec.yaml"} <= set(os.listdir("out"))
    again = report("audit", "-e", os.path.abspath("out/resolved-spec.yaml"), cwd="/")
    assert again["options"] == first["options"]
    assert without_times(again["inputs"][0]["results"]) == without_times(first["inputs"][0]["results"])


def test_run_takes_a_spec_too():
    write(
        "spec.yaml",
        "command: [sh, -c, 'cp box.obj \"$0\"; echo $1$2$3', 'a b.obj', '~', 'null', '']\noutput: a b.obj\nruns: 9\n",
    )
    first = report("run", "-e", "spec.yaml", "runs=2", "results_dir=out")
    again = report("run", "-e", os.path.abspath("out/resolved-spec.yaml"), cwd="/")
    assert (again["runs"], again["outputs"]) == (2, first["outputs"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("runs: 2\nsample:\n  sead: 7\n", "spec.yaml: line 3: unknown key 'sample.sead'; did you mean 'sample.seed'?"),
        ("runs: many\n", "spec.yaml: line 1: runs: expected a whole number"),
        ("runs: [1, 2]\n", "not a list"),
        ("runs: 2\nruns: 3\n", "line 2: 'runs' is set twice"),
        ("runs: [2\n", "not valid YAML"),
        ("- runs\n", "a map of keys"),
        ("a: &a {b: *a}\n", "past the limit"),
        ("", "empty"),
    ],
)
def test_a_bad_spec_is_refused_with_its_line(text, cause):
    assert cause in refusal("audit", "box.obj", "-e", write("spec.yaml", text))


def test_an_unknown_override_suggests_the_nearest_key():
    assert "did you mean 'results_dir'" in refusal("audit", "box.obj", "result_dir=out")
