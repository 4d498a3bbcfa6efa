"""netCDF-3, Exodus, MATLAB's HDF5, and files that a writer holds."""

import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import refusal, write
from pairs import found, kind
from scipy.io import netcdf_file

HEAT = np.arange(6.0).reshape(2, 3) + 280


def log_of(program, date):
    return np.array([[program, "1.0", date, "10:00:00"]], "S9").view("S1").reshape(1, 4, 9)


def save_exodus(name, heat=HEAT, version=1, unit="K", program="solver", date="01/02/26", flags=(1, 2), alone=False):
    with netcdf_file(name, "w", version=version) as file:
        for dimension, size in [("time", None), ("node", 3), ("one", 1), ("four", 4), ("length", 9)]:
            file.createDimension(dimension, size)
        file.createVariable("qa_records", "c", ("one", "four", "length"))[:] = log_of(program, date)
        file.createVariable("flags", "h", ("time",))[:] = flags
        if not alone:
            file.createVariable("heat", "d", ("time", "node"))[:] = heat
            file.variables["heat"].unit = unit
    return name


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"version": 2}, "metadata"),
        ({"date": "03/04/26"}, "metadata"),
        ({"heat": np.nextafter(HEAT, 999)}, "noise"),
        ({"program": "other"}, "changed"),
        ({"unit": "C"}, "changed"),
        ({"flags": (1, 3)}, "changed"),
    ],
)
def test_netcdf3_is_named_tensors(change, expected):
    assert kind(save_exodus("a.e"), save_exodus("b.e", **change)) == expected


def test_netcdf3_names_the_element_of_a_record():
    other = save_exodus("b.nc", np.where(HEAT == 284, 290, HEAT))
    assert found(save_exodus("a.nc"), other)["first"] == "'/heat': element [1, 1]: 284 against 290"
    a, b = (
        save_exodus("a.nc", alone=True),
        save_exodus("b.nc", flags=(1, 7), alone=True),
    )  # Its records have no padding.
    assert found(a, b)["first"] == "'/flags': element [1]: 2 against 7"


def test_cdf5_has_counts_of_64_bits():
    def save(name, last):
        head = b"CDF\5" + struct.pack(">qiqq4sqiqiq", 0, 10, 1, 1, b"n", 2, 0, 0, 11, 1)
        head += struct.pack(">q4sqqiqiq", 1, b"x", 1, 0, 0, 0, 10, 16)
        return write(name, head + struct.pack(">3q", len(head) + 8, 5, last))

    assert found(save("a.nc", 2**60), save("b.nc", 2**60 + 1))["first"].startswith(
        f"'/x': element [1]: {2**60} against"
    )


def test_netcdf3_that_is_cut_or_has_more_does_not_pass():
    whole = Path(save_exodus("a.nc")).read_bytes()
    for size in range(5, len(whole), 23):
        assert "truncated" in refusal("diff", "a.nc", write("b.nc", whole[:size]))
    assert kind("a.nc", write("b.nc", whole + b"more")) == "changed"


def test_the_date_of_exodus_in_hdf5_is_metadata():
    for name, program, date in [("a.e", "x", "01/02/26"), ("b.e", "x", "03/04/26"), ("c.e", "y", "01/02/26")]:
        with h5py.File(name, "w") as file:
            file["qa_records"] = log_of(program, date)
    assert (kind("a.e", "b.e"), kind("a.e", "c.e")) == ("metadata", "changed")


def test_where_and_when_matlab_saved_is_metadata():
    def save(name, made, order=b"IM"):
        with h5py.File(name, "w", userblock_size=512) as file:
            file["x"] = HEAT
        with open(name, "r+b") as file:
            file.write(f"MATLAB 7.3 MAT-file, {made} HDF5 schema 1.00 .".ljust(116).encode() + bytes(9) + b"\2" + order)
        return name

    made = "Platform: GLNXA64, Created on: Mon Mar  2 10:11:11 2026"
    assert (
        kind(save("a.mat", made), save("b.mat", "Platform: MACI64, Created on: Tue Mar 10 09:00:00 2026")) == "metadata"
    )
    assert kind("a.mat", save("b.mat", made, b"MI")) == "changed"


@pytest.mark.parametrize("shares", [False, True])
def test_a_file_that_a_writer_holds_is_called_open(shares):
    with h5py.File("a.h5", "w") as file:
        file["x"] = HEAT
    with h5py.File("b.h5", "w", libver=("v110", "v110")) as file:
        file["x"] = HEAT
        if shares:
            file.swmr_mode = True
        file.flush()
        assert "b.h5: a program has the file open for writing" in refusal("diff", "a.h5", "b.h5")
    assert kind("a.h5", "b.h5") == "metadata"
