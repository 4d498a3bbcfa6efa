import struct

import h5py
import numpy as np
import pytest
from conftest import QUICK, refusal, report, write
from pairs import kind


def test_the_dates_in_a_history_are_metadata():
    for name, text in (
        ("a", "2026-01-02 03:04:05 cut 1"),
        ("b", "2026-02-03 04:05:06 cut 1"),
        ("c", "2026-01-02 03:04:05 cut 2"),
    ):
        with h5py.File(f"{name}.nc", "w") as file:
            file.attrs["history"] = text
    assert (kind("a.nc", "b.nc"), kind("a.nc", "c.nc")) == ("metadata", "changed")


def test_spellings_in_step():
    text = "ISO-10303-21;DATA;#1=A('\\S\\' 3','C:\\\\S\\\\',{});ENDSEC;END-ISO-10303-21;"
    assert kind(write("a.step", text.format("1E-07")), write("b.step", text.format("1.E-07"))) == "metadata"
    assert kind("a.step", write("b.step", text.format("2E-07"))) == "changed"


CORNERS = np.float32([[0, 0, 0], [3, 0, 0], [0, 4, 0], [0, 0, 7]])


FACES = [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]


def volume(path):
    return report("volume", path, *QUICK)["inputs"][0]["results"][-1]["value"]


@pytest.mark.parametrize("stray", [1, 2, 4, 12])
def test_stray_bytes_in_an_stl_are_harmless_after_its_triangles_and_refused_before(stray):
    header, body = (
        bytes(80) + struct.pack("<I", 4),
        b"".join(bytes(12) + CORNERS[f].tobytes() + bytes(2) for f in FACES),
    )
    assert volume(write("a.stl", header + body + b"7" * stray)) == 14
    assert "too many" in refusal("volume", write("b.stl", header + b"7" * stray + body))


@pytest.mark.parametrize("width", [1, 2, 5, 7, 100])
def test_the_lines_of_an_off_may_end_anywhere(width):
    numbers = [4, 4, 6, *CORNERS.ravel(), *(n for face in FACES for n in (3, *face))]
    lines = [" ".join(map(str, numbers[i : i + width])) for i in range(0, len(numbers), width)]
    assert volume(write("a.off", "\n".join(["OFF", *lines]))) == 14


@pytest.mark.parametrize("form", ["t\n{0}\n{0}\n", "{0}\n", '{{"t": {0}}}'])
def test_an_hour_counts_in_text(form):
    name = "json" if ":" in form else "csv"
    assert (
        kind(write(f"a.{name}", form.format(1700000000.5)), write(f"b.{name}", form.format(1700003600.5))) == "changed"
    )
