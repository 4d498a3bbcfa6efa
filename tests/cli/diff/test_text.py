"""Trees, tables and lines: a difference is mild only where the format says so."""

import json
import random

import pytest
from conftest import ordito, report, shell, write


def difference(extension, a, b):
    return report("diff", write("a" + extension, a), write("b" + extension, b), code=1)["files"][0]


@pytest.mark.parametrize(
    ("extension", "a", "b", "kind"),
    [
        (".json", '{"a": 1, "b": [1.5]}', '\ufeff{\r\n  "b": [15e-1],\r\n  "a": 1.0\r\n}', "metadata"),
        (".json", '{"created": "2026-01-02T03:04:05Z"}', '{"created": "2026-01-02T03:04:09Z"}', "metadata"),
        (".json", '{"due": "2026-01-02T03:04:05Z"}', '{"due": "2026-01-02T03:04:09Z"}', "changed"),
        (".json", '[{"created": "2026-01-02 03:04"}]', '[{"created": "2026-01-02 03:05"}]', "changed"),
        (".json", "[[1.0, 1e-17]]", "[[1.0, 3e-16]]", "noise"),
        (".json", "[1000000000, 0.5]", "[1000000001, 0.5]", "changed"),
        (".json", "[1, 2]", "[2, 1]", "changed"),
        (".json", '{"a": 1, "a": 2}', '{"a": 3, "a": 2}', "changed"),
        (".json", "[123456789012345678901]", "[123456789012345678902]", "changed"),
        (".json", "[-1]", "[18446744073709551615]", "changed"),
        (".json", "[NaN, 1.0]", "[NaN, 1.0000001]", "noise"),
        (".yaml", "a: 1\nb: [x, 2.5] # note\n", "b:\n    - 'x'\n    - 2.50\na: 1\n", "metadata"),
        (".yaml", "a:\n  1: x\n", "a:\n1: x\n", "changed"),
        (".yaml", "a: no\n", "a: 'no'\n", "changed"),
        (".yaml", "a: !metres 1\n", "a: !feet 1\n", "changed"),
        (".yaml", "a: &x [*x]\n", "a: &x [*x, 1]\n", "changed"),
        (".csv", "id,name\n1,a b\n2,c\n", '\ufeff# job 7\r\n"id","name"\r\n1.0, "a b"\r\n2,c', "metadata"),
        (".csv", "id,mass\n1,2.5\n2,0\n", "id,mass\n2,1e-9\n1,2.5\n", "reordered+noise"),
        (".csv", "id;mass\n1;2.5\n", "mass;id\n2.5;1\n", "reordered"),
        (".csv", "id,at\n1,2026-01-02 03:04\n", "id,at\n1,2026-01-02 03:05\n", "changed"),
        (".csv", "id,zip\n1,01234\n", "id,zip\n1,1234\n", "changed"),
        (".csv", "id,mass\n1,\n", "id,mass\n1,nan\n", "changed"),
        (".tsv", "a\tb\tc\nx\t7\t\n", "a\tb\tc\nx\t\t7\n", "changed"),
        (".log", "x\t7\t\tok\n", "x\t\t7\tok\n", "changed"),
        (".txt", "1.0 6e-17\n0.0 1.0\n", "1.0 3e-16\n0.0 1.0\n", "noise"),
        (".log", "wrote Cube.1\n", "wrote Cube.100\n", "changed"),
        (".log", "sum 1234567e10\n", "sum 1234568e10\n", "changed"),
        (".log", "took 1.5000001ms\n", "took 1.5000002ms\n", "noise"),
        (".log", "part a\npart b\n", "part b\npart a\n", "reordered"),
        (".log", "a\n  mass 1\nb\n  mass 2\n", "a\n  mass 2\nb\n  mass 1\n", "changed"),
        (".log", "Model A\nacc 0.9\nModel B\nacc 0.5\n", "Model A\nacc 0.5\nModel B\nacc 0.9\n", "changed"),
        (".xyz", "e 1.5\nH 0.7\ne 2.5\nH 1.9\n", "e 1.5\nH 1.9\ne 2.5000001\nH 0.7\n", "changed"),
        (".xyz", "t 0\nH 0\nH 7\nt 1\nH 9\nH 0\n", "t 0\nH 7\nH 0\nt 1\nH 0\nH 9\n", "reordered"),
        (".log", "go\njob 1\njob 2\njob 3\nend\n", "go\njob 3\njob 2\njob 1\nend\n", "reordered"),
        (".log", "ash\nelm\noak\n", "oak\nelm\nash\n", "reordered"),
        (".gcode", "M104 S0\nM107\n", "M107\nM104 S0\n", "changed"),
        (".toml", "# Run A\nsteps = 1\n", "# Run B\nsteps = 1\n", "metadata"),
        (".toml", 'page = """\n# Passed\n"""\n', 'page = """\n# Failed\n"""\n', "changed"),
        (".toml", "page = '''\n# Passed\n'''\n", "page = '''\n# Failed\n'''\n", "changed"),
        (".node", "0 0\n1 0\n", "1 0\n0 0\n", "changed"),
    ],
)
def test_the_kind(extension, a, b, kind):
    assert difference(extension, a, b)["kind"] == difference(extension, b, a)["kind"] == kind


def test_the_report_has_the_path_or_cell_and_how_the_file_was_read():
    tree = difference(".json", '{"parts": [{"mass": 1.5}]}', '{"parts": [{"mass": 2.5}]}')
    assert (tree["first"], tree["read_as"]) == ("parts[0].mass: 1.5 against 2.5", "a tree")
    table = difference(".csv", "id,mass\n1,1.5\n", "id,mass\n1,2.5\n")
    assert (table["first"], table["read_as"]) == ("row 0, column mass: 1.5 against 2.5", "a table")


def test_a_mesh_on_standard_output_is_not_a_bag_of_lines():
    script = "[ {run} = 1 ] && echo 'v 0 0 0\nv 1 0 0' || echo 'v 1 0 0\nv 0 0 0'; echo 'v 0 1 0\nf 1 2 3'"
    ordito("run", "--runs", 2, "--allow", "reordered", *shell(script), code=1)


def test_a_changed_byte_of_json_is_metadata_only_if_python_reads_the_same():
    text = json.dumps(
        {"name": "Cube.1", "id": 120, "parts": [{"mass": 2.5, "ok": True}, None], "m": [[1e-3, -4]]}, indent=1
    )
    chance = random.Random(12)
    for at in range(len(text)):
        other = text[:at] + chance.choice([c for c in ' \t0159.e-",a' if c != text[at]]) + text[at + 1 :]
        if difference(".json", text, other)["kind"] == "metadata":
            assert json.loads(other) == json.loads(text)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ('"due": "2020-01-01T00:00:00"', '"due": "2031-05-01T00:00:00"', "changed"),
        ('"time": "2020-01-01T00:00:00Z"', '"time": "2031-05-01T00:00:00Z"', "metadata"),
        ('"v": "1.10"', '"v": "1.1"', "changed"),
        ('"v": "a\\"  b"', '"v": "a\\" b"', "changed"),
        ('"v": 1.10', '"v": 1.1', "metadata"),
    ],
)
def test_strings_in_lines_of_json_are_data(first, second, expected):
    files = write("a.jsonl", f"{{{first}}}\n"), write("b.jsonl", f"{{{second}}}\n")
    assert report("diff", *files, code=1)["kind"] == expected


def test_records_move_only_with_their_times():
    def log(hours, values):
        records = ({"time": f"2020-01-01T0{hour}:00:00", "v": v} for hour, v in zip(hours, values, strict=True))
        return "\n".join(map(json.dumps, records))

    first = log([1, 2, 3], [0.5, 1.5, 2.5])
    assert difference(".jsonl", first, log([4, 5, 6], [0.5, 1.5, 2.5]))["kind"] == "metadata"
    assert difference(".jsonl", first, log([3, 2, 1], [2.5, 1.5, 0.5]))["kind"] == "reordered"
    file = difference(".jsonl", first, log([1, 2, 3], [2.5, 1.5, 0.5]))
    assert file["kind"] == "changed" and file["notes"][-1].endswith("--ignore-field '^time$'")
    ordito("diff", "a.jsonl", "b.jsonl", "--allow", "reordered", "--ignore-field", "^time$")
