"""JSON, JSON Lines, YAML, TOML and CSV are read as what they are, or else as bytes; never as lines."""

import csv
import io
import json
import math
import random
import zipfile

import pytest
from conftest import ordito, shell, write
from pairs import found, kind_both_ways

EARLY, LATE = "2020-01-01 00:00:00", "2021-06-01 05:00:00"


def kind(extension, a, b, *flags):
    return kind_both_ways(write("a" + extension, a), write("b" + extension, b), *flags)


def lines_of(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    ("extension", "form"),
    [
        (".json", '{"auc": NaN, "low": -Infinity, "none": null, "when": "%s", "level": %s}'),
        (".json", '{"id": 123456789012345678901, "when": "%s", "level": %s}'),
        (".json", '{"a": 1, "a": 2, "when": "%s", "level": %s}'),
        (".json", '{"when": "%s", "level": %s}\n{"when": null, "level": 2.5}\n'),
        (".jsonl", '{"when": "%s", "level": %s}\r\n\r\n{"other": [NaN]}'),
        (".log", '{"when": "%s", "level": %s}\n{"level": 2.5}\n'),
        (".txt", '{\n  "when": "%s",\n  "level": %s\n}\n'),
        (".yaml", "a: 1\na: 2\n~: 3\nwhen: %s\nlevel: %s\n"),
        (".toml", "when = %s\n[part]\nlevel = %s\nauc = nan\n"),
        (".csv", "Site report\nRun 7,by hand,,\n\nwhen,level,unit\n%s,%s,m\n"),
        (".csv", "sep=|\nwhen|level\n%s|%s\n"),
        (".csv", "when\tlevel\n%s\t%s\n"),
        (".csv", 'part,when,level\n5" pipe,%s,%s\n'),
        (".csv", "when,level,note\n%s,%s\n,2.5,late,again\n,3.5,ok\n"),
        (".tsv", "Site report\nwhen\tlevel\n%s\t%s\n"),
    ],
)
def test_dates_are_data_and_names_count(extension, form):
    first = form % (EARLY, 1.5)
    assert kind(extension, first, form % (LATE, 1.5)) == "changed"
    assert kind(extension, first, form % (LATE, 1.5), "--ignore-field", "^when$") == "identical"
    assert kind(extension, first, form % (EARLY, "1.50")) == "metadata"
    assert kind(extension, first, form % (EARLY, 1.6)) == "changed"
    assert kind(extension, first, form % (EARLY, 1.6), "--abs", "level=0.2") == "noise"


@pytest.mark.parametrize(
    ("extension", "a", "b", "expected"),
    [
        (".json", "[NaN, null]", "[null, NaN]", "changed"),
        (".json", "[Infinity]", "[-Infinity]", "changed"),
        (".json", '["\\"NaN", NaN]', '["\\"null", NaN]', "changed"),
        (".json", "[123456789012345678901]", '["123456789012345678901"]', "changed"),
        (".json", '{"a": 1, "a": 2}', '{"a": 2, "a": 1}', "changed"),
        (".toml", 'v = "1.10"', 'v = "1.1"', "changed"),
        (".toml", "a.b = 0x10\nc = [{d = 1}]", "[[c]]\nd = 1\n[a]\nb = 16 # note", "metadata"),
        (".toml", f"created = {EARLY}Z", f"created = {LATE}Z", "metadata"),
        (".jsonl", '{"a": 1, "b": 2}\n{"a": 3}', '{"a": 3}\n{"b": 2, "a": 1}', "reordered"),
        (".jsonl", '{"a": 1, "b": 2}', '{"b": 2, "a": 1}', "metadata"),
        (".jsonl", '{"a": 1}\n{"a": NaN}', '{"a": 1}\n{}', "changed"),
        (".jsonl", '{"a": []}', '{"a": {}}', "changed"),
        (".jsonl", '{"a": [1, 2]}', '{"a": [2, 1]}', "changed"),
        (".jsonl", '{"a": "null"}', '{"a": null}', "changed"),
        (".jsonl", '{"a": {"b": 1}}', '{"a.b": 1}', "changed"),
        (".jsonl", '{"a": {"b": 1}, "a.b": 2}', '{"a": {"b": 3}, "a.b": 2}', "changed"),
        (".jsonl", '{"a": 9007199254740993}', '{"a": 9007199254740992}', "changed"),
        (".jsonl", "{}\n", "{}\n{}\n", "changed"),
        (".log", f'start\n{{"due": "{EARLY}"}}\n', f'start\n{{"due": "{LATE}"}}\n', "changed"),
        (".csv", "Site A\nx,y\n1,2\n", "Site B\nx,y\n1,2\n", "changed"),
        (".csv", "Site A\nx,y\n1,2\n3,4\n", "Site A,\nx,y\n3,4\n1,2\n", "reordered"),
        (".csv", "x;y\n1,5;2\n", "x,y\n1.5,2\n", "metadata"),
        (".csv", "x;y\n1,5;1.000\n", "x;y\n1,5;1\n", "changed"),
        (".tsv", "x\ty\n1,5\t2\n", "x\ty\n1.5\t2\n", "metadata"),
        (".tsv", "x\ty\n1,000\t2\n", "x\ty\n1\t2\n", "changed"),
        (".tsv", "x\ty\n1,5\t2.5\n", "x\ty\n1,50\t2.5\n", "changed"),
        (".tsv", "x\ty\n1.5\t2\n", "x,y\n1.5,2\n", "metadata"),
        (".csv", "x\n1\n\n2\n", "x\n1\n2\n", "changed"),
        (".csv", "x,y\n", "x,z\n", "changed"),
        (".csv", "1 2\n3 4\n", "1,2\n3,4\n", "metadata"),
        (".csv", "x,y\n1.0D+03,-0.4-104\n", "x,y\n1000,-4e-105\n", "metadata"),
        (".log", "e = 1.5d-03, 0.4+104.\n", "e = 0.0015, 0.4+104.\n", "metadata"),
        (".log", "e = .4-104 m\n", "e = 4e-105 m\n", "metadata"),
        (".log", "from 0.5-10\n", "from 5e-11\n", "changed"),
    ],
)
def test_the_kind(extension, a, b, expected):
    assert kind(extension, a, b) == expected


def test_a_single_column_keeps_its_name():
    assert kind(".csv", "mass\n1.5\n", "mass\n1.6\n", "--abs", "mass=0.2") == "noise"


@pytest.mark.parametrize(
    ("extension", "form", "cause"),
    [
        (".json", '{"when": "%s",\n}', "line 2"),
        (".jsonl", '{"when": "%s"}\n{"cut', "line 2"),
        (".yaml", "when: %s\n[1]: 2\n", "line 2"),
        (".toml", 'when = "%s"\nwhen = 1\n', "line 2"),
        (".toml", "a." * 100_000 + 'when = "%s"\n', "nesting"),
        (".csv", 'when,note\n%s,"cut\n', "line 2"),
    ],
    ids=range(6),
)
def test_what_cannot_be_read_is_bytes_and_the_report_says_why(extension, form, cause):
    result = found(write("a" + extension, form % EARLY), write("b" + extension, form % LATE))
    assert (result["kind"], result["read_as"]) == ("changed", "bytes")
    assert any(note.startswith("not read as") and cause in note for note in result["notes"])


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_a_table_is_the_same_in_every_dialect_that_python_writes(delimiter):
    chance = random.Random(5)
    cells = ['5" pipe', "a,b", "c;d", "two\nlines", "", 1.25, -7, math.inf]
    rows = [["id", "p", "q"]] + [[i, *chance.choices(cells, k=2)] for i in range(40)]
    texts = io.StringIO(), io.StringIO()
    csv.writer(texts[0], quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    csv.writer(texts[1], delimiter=delimiter).writerows(rows)
    assert kind(".csv", *(text.getvalue() for text in texts)) == "metadata"


def test_records_that_share_no_keys_are_a_list():
    records = [{f"key{i}": 1.5} for i in range(3000)]
    result = found(write("a.jsonl", lines_of(records)), write("b.jsonl", lines_of([{"key0": 2.5}, *records[1:]])))
    assert (result["read_as"], result["first"]) == ("a tree", "[0].key0: 1.5 against 2.5")


def test_a_field_of_records_on_standard_output_can_be_ignored():
    script = """echo '{"step": 1, "seconds": {run}}'; echo '{"step": 2, "seconds": 0}'"""
    ordito("run", "--runs", 2, *shell(script), code=1)
    ordito("run", "--runs", 2, "--ignore-field", "seconds", *shell(script))


@pytest.mark.parametrize(("extension", "expected"), [(".zip", "metadata"), (".npz", "changed")])
def test_beside_arrays_a_time_of_writing_is_data(extension, expected):
    for name, time in ("a", EARLY), ("b", LATE):
        with zipfile.ZipFile(name + extension, "w") as archive:
            archive.writestr("rest.json", json.dumps({"created": time}))
    assert kind_both_ways("a" + extension, "b" + extension) == expected
