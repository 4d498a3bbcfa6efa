"""Checkpoints, NumPy's archives and HDF5."""

import json
import os
import pickle
import struct
import subprocess
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import BINARY, needs, ordito, refusal, report, write
from pairs import WRITTEN, edited, found, kind

RANDOM = np.random.default_rng(5)
POINTS, HEAT, ORDER = RANDOM.random((40, 3)), RANDOM.random(40), RANDOM.permutation(40)


def save_safetensors(name, **arrays):
    header, data = {}, b""
    for key, array in arrays.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[key] = {"dtype": f"F{8 * array.itemsize}", "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode()
    write(name, struct.pack("<Q", len(text)) + text + data)


def save_hdf5(name, **arrays):
    with h5py.File(name, "w") as file:
        file.update(arrays)


def save_pickle(name, **arrays):
    write(name, pickle.dumps(arrays))


SAVERS = {"npz": np.savez, "safetensors": save_safetensors, "h5": save_hdf5, "pkl": save_pickle}


@pytest.mark.parametrize("other", ["state-old.pt", "state-strided.pt", "state-view.pt"])
def test_a_checkpoint_is_its_values_whatever_the_layout(other):
    assert kind(WRITTEN / "state.pt", WRITTEN / other) == "metadata"


@pytest.mark.parametrize("name", ["state.pt", "state-old.pt", "weights.safetensors"])
def test_a_weight_is_named_with_its_place(name):
    changed = found(WRITTEN / name, edited(name, struct.pack("<f", 5.125), struct.pack("<f", 5.5)))
    assert changed["kind"] == "changed"
    assert changed["first"].endswith("fc.weight': element [1, 2]: 5.125 against 5.5")
    assert kind(WRITTEN / name, edited(name, struct.pack("<f", 5.125), struct.pack("<f", 5.1250005))) == "noise"


def test_the_values_beside_the_tensors_count_and_can_be_ignored():
    other = edited("state.pt", struct.pack(">d", 0.25), struct.pack(">d", 0.5))
    assert found(WRITTEN / "state.pt", other)["first"] == "loss: 0.25 against 0.5"
    assert kind(WRITTEN / "state.pt", other, "--ignore-field", "^loss$") == "identical"


@pytest.mark.parametrize("extension", SAVERS)
def test_parts_are_listed_worst_first(extension):
    ones = np.ones(5)
    SAVERS[extension](a := f"a.{extension}", little=ones, same=ones, much=ones, some=ones)
    SAVERS[extension](b := f"b.{extension}", some=ones + 0.25, much=ones + 2, same=ones, little=ones + 1e-9)
    parts = [(part["name"].strip("/"), part["kind"]) for part in found(a, b)["parts"]]
    assert parts == [("much", "changed"), ("some", "changed"), ("little", "noise")]
    assert kind(a, b, "--ignore-field", "^(much|some)$") == "noise"
    assert "nothing was compared" in refusal("diff", a, b, "--ignore-field", ".")


@pytest.mark.parametrize("extension", SAVERS)
@pytest.mark.parametrize("other", [{"x": HEAT, "y": HEAT}, {"y": HEAT}, {"x": HEAT[1:]}, {"x": HEAT.astype("f4")}])
def test_another_name_shape_or_type_is_changed(extension, other):
    SAVERS[extension](f"a.{extension}", x=HEAT)
    SAVERS[extension](f"b.{extension}", **other)
    assert kind(f"a.{extension}", f"b.{extension}") == "changed"


@pytest.mark.parametrize("extension", ["npz", "h5"])
@pytest.mark.parametrize(
    ("beside", "moved", "expected"),
    [
        (HEAT, HEAT[ORDER], "reordered"),
        (HEAT, HEAT[ORDER] + 1e-9, "reordered+noise"),
        (np.arange(40), ORDER, "reordered"),
        (HEAT, HEAT, "changed"),
        (POINTS.T, POINTS.T, "changed"),
        (ORDER[:39].reshape(13, 3), ORDER[:39].reshape(13, 3), "changed"),
    ],
)
def test_rows_are_reordered_only_with_all_that_follows_them(extension, beside, moved, expected):
    SAVERS[extension](f"a.{extension}", points=POINTS, beside=beside)
    SAVERS[extension](f"b.{extension}", points=POINTS[ORDER], beside=moved)
    assert kind(f"a.{extension}", f"b.{extension}") == expected


def test_each_time_step_may_have_its_own_order_and_weights_have_one():
    save_hdf5("a.h5", **{"0/at": POINTS, "0/id": ORDER, "1/at": POINTS, "1/id": ORDER})
    save_hdf5("b.h5", **{"0/at": POINTS, "0/id": ORDER, "1/at": POINTS[ORDER], "1/id": ORDER[ORDER]})
    assert kind("a.h5", "b.h5") == "reordered"
    save_safetensors("a.safetensors", weight=POINTS)
    save_safetensors("b.safetensors", weight=POINTS[ORDER])
    assert kind("a.safetensors", "b.safetensors") == "changed"


@pytest.mark.parametrize("size", [1e-12, 1e-4])
def test_a_small_tensor_is_not_excused_by_large_ones(size):
    for name, sign in [("a.pkl", 1), ("b.pkl", -1)]:
        save_pickle(name, **{"state": {0: {"momentum": HEAT + sign * 1e-9}, 1: {"momentum": sign * size * HEAT}}})
    assert kind("a.pkl", "b.pkl") == "changed"


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("start", [0, 1, 0.1])
def test_the_sizes_of_many_differences_are_numpys(dtype, start):
    a = np.full(9000, start, dtype)
    a[0], bits = 100, f"u{a.itemsize}"
    steps = np.random.default_rng(3).integers(0, 9, a.size).astype(bits)
    steps[0], steps[7000] = 0, 77
    b = (a.view(bits) + steps).view(dtype)
    np.save("a.npy", a)
    np.save("b.npy", b)
    gaps, result = b.astype("f8") - a, found("a.npy", "b.npy")
    assert (result["max_ulps"], result["max_absolute"]) == (77, gaps.max())
    assert result["max_relative"] == gaps[7000] / b[7000]
    assert list(found("a.npy", "b.npy", "--abs", 1e-3)["values"].values()) == [
        9000,
        (steps > 0).sum(),
        (gaps > 1e-3).sum(),
    ]


def test_records_and_complex_numbers_are_compared_by_their_parts():
    records = np.rec.fromarrays([HEAT, np.arange(40)], [("mass", "f8"), ("id", ">i8")])
    np.save("a.npy", records)
    np.save("b.npy", records[ORDER])
    assert kind("a.npy", "b.npy") == "reordered"
    records.id[3] += 1
    np.save("b.npy", records)
    assert found("a.npy", "b.npy")["first"] == "'id': element [3]: 3 against 4"
    np.save("a.npy", [1 + 2j])
    np.save("b.npy", [1 + 3j])
    assert found("a.npy", "b.npy")["first"] == "element [0], imaginary part: 2 against 3"


def test_a_pickle_is_never_run():
    class Trap:
        def __init__(self, name):
            self.name = name

        def __reduce__(self):
            return os.mkdir, (self.name,)

    save_pickle("a.pkl", trap=Trap("one"))
    save_pickle("b.pkl", trap=Trap("two"))
    assert '"one" against "two"' in found("a.pkl", "b.pkl")["first"]
    assert not Path("one").exists() and not Path("two").exists()


@pytest.mark.parametrize(
    "storage",
    [
        {"chunks": (7, 2)},
        {"chunks": (16, 3), "compression": "gzip", "shuffle": True, "fletcher32": True},
        {"chunks": (9, 3), "compression": "lzf"},
        {"chunks": (40, 3), "compression": "szip"},
        {"dtype": ">f8"},
    ],
)
def test_how_hdf5_stores_a_dataset_is_metadata(storage):
    values = POINTS.round(1)
    save_hdf5("a.h5", x=values)
    for expected in ["metadata", "changed"]:
        with h5py.File("b.h5", "w", libver="latest", userblock_size=512) as file:
            file.create_dataset("x", data=values, **storage)
        assert kind("a.h5", "b.h5") == expected
        values[39, 2] += 1


def test_chunks_that_were_never_written_hold_the_fill_value():
    save_hdf5("a.h5", x=np.where(np.arange(40) < 10, 1.0, 7.0))
    for fill, expected in [(7, "metadata"), (8, "changed")]:
        with h5py.File("b.h5", "w") as file:
            file.create_dataset("x", (40,), "f8", chunks=(10,), compression="gzip", fillvalue=fill)[:10] = 1
        assert kind("a.h5", "b.h5") == expected


@pytest.mark.parametrize(("ours", "theirs"), [("K", "C"), (1.5, 2.5), ([1, 2], [2, 1]), (np.bytes_("a"), "b")])
def test_attributes_are_data_and_can_be_ignored(ours, theirs):
    for name, value in [("a.h5", ours), ("b.h5", theirs)]:
        with h5py.File(name, "w") as file:
            file.create_dataset("x", data=HEAT).attrs["unit"] = value
    assert "@unit" in found("a.h5", "b.h5")["first"]
    assert kind("a.h5", "b.h5", "--ignore-field", "^unit$") == "identical"


def test_hdf5_links_to_what_is_no_file_are_named_and_not_followed():
    os.mkfifo("elsewhere")  # Opening it would never end.
    for name in ["a.h5", "b.h5"]:
        with h5py.File(name, "w") as file:
            file["link"] = h5py.ExternalLink("elsewhere", "/x")
            file.create_dataset("raw", (4,), "f8", external=[("elsewhere", 0, 32)])
            file["x"] = HEAT + (1e-9 if name == "b.h5" else 0)
    assert sum("not followed" in note for note in found("a.h5", "b.h5")["notes"]) == 1


def test_netcdf_is_hdf5():
    assert kind(WRITTEN / "climate-plain.nc", WRITTEN / "climate-zlib.nc") == "metadata"
    other = edited("climate-plain.nc", struct.pack("<f", 281.25), struct.pack("<f", 290))
    assert found(WRITTEN / "climate-zlib.nc", other)["first"] == "'/heat': element [1]: 281.25 against 290"


def test_sizes_that_a_file_only_claims_are_refused():
    save_hdf5("a.h5", x=HEAT)
    with h5py.File("b.h5", "w") as file:
        file.create_dataset("x", (2**40,), "f8", chunks=(1000,))
    assert "b.h5: '/x': the file is past the limit" in refusal("diff", "a.h5", "b.h5")
    other = edited("weights.safetensors", b"[2,3]", b"[9,9]")
    assert "fc.weight': its shape needs 324 bytes" in refusal("diff", WRITTEN / "weights.safetensors", other)
    write("deep.pkl", b"\x80\x02" + b"]" * 5000 + b"a" * 4999 + b".")
    assert "200 levels" in refusal("diff", "deep.pkl", WRITTEN / "state.pt")


def test_damage_that_crashes_the_hdf5_library_is_an_error():
    save_hdf5("a.h5", words=["first"])
    contents = bytearray(Path("a.h5").read_bytes())
    contents[contents.index(b"first") - 5] = 0x7F  # The high end of the string's size in the global heap.
    assert "b.h5: " in refusal("diff", "a.h5", write("b.h5", bytes(contents)))


def test_the_first_numbered_file_that_differs_is_named():
    for step, error in [(5, 0), (10, 0), (20, 1e-9), (100, 0.5)]:
        for folder, values in [("a", HEAT), ("b", HEAT + error)]:
            Path(folder).mkdir(exist_ok=True)
            (np.savez if folder == "a" else np.savez_compressed)(f"{folder}/step{step}.npz", x=values)
    expected = {"pattern": "step#.npz", "files": 4, "first_differing": "step20.npz", "first_changed": "step100.npz"}
    whole = report("diff", "a", "b", code=1)
    assert whole["series"] == [expected]
    assert [file["path"] for file in whole["files"]] == [f"step{step}.npz" for step in (5, 10, 20, 100)]
    script = "[ {run} = 1 ] && cp a/* {out} || cp b/* {out}"
    assert (
        "first that differs is {out}/step20.npz" in ordito("run", "--runs", 2, "--", "sh", "-c", script, code=1).stdout
    )


@needs("time")
@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_large_checkpoints_are_compared_in_a_part_of_their_size(compression):
    for name, value in [("a.npz", 1), ("b.npz", 2)]:
        with zipfile.ZipFile(name, "w", compression, compresslevel=1) as archive:
            for part in range(6):
                with archive.open(f"{part}.npy", "w") as member:
                    np.save(member, np.full((4096, 2048), value, "f4"))
    done = subprocess.run(["time", "-f", "%M", BINARY, "diff", "a.npz", "b.npz"], capture_output=True, text=True)
    assert "6 parts differ" in done.stdout
    assert 1024 * int(done.stderr.split()[-1]) < 200e6  # Half of what the two hold.
