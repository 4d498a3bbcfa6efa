"""One dataset in every container that can hold it, and changes of known kinds. Each must get the same verdict."""

import json
import os
import pickle

import h5py
import numpy as np
import pytest
from conftest import ordito, write

from ordito_audit import compare

ALLOW = "metadata,reordered,noise"


def dataset(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(40, 200))
    return {
        "points": random.random((count, 3)) * [300, 200, 50] + [5e5, 4.5e6, 100],
        "state": random.standard_normal((count, 2)) * [500, 1e-3] + [101325, 0],
        "time": 1.7e9 + 0.123 + 3600.0 * random.permutation(count) / count,
        "label": random.integers(1000, 1005, count),
        "cells": np.array([random.permutation(count)[:4] for _ in range(3 * count + 7)]),
    }


def changed(data, change, random):
    """Gives the other dataset."""
    data = {name: array.copy() for name, array in data.items()}
    order = random.permutation(len(data["time"]))
    if "noise" in change:
        for name in "points", "state", "time":
            data[name] = np.nextafter(data[name], np.inf)
    if "shuffle" in change:
        data.update({name: data[name][order] for name in ("points", "state", "time")})
        if "labels stay" not in change:
            data["label"] = data["label"][order]
        if "cells stay" not in change:
            data["cells"] = np.argsort(order)[data["cells"]][random.permutation(len(data["cells"]))]
    data["points"][random.integers(len(order)), 2] += 0.5 * (change == "a height")
    data["state"][:, 1] *= -1 if change == "the flow" else 1
    data["state"][:, 0] += 0.5 * (change == "the pressure")
    data["time"] += 1.0 * (change == "the times")
    return data


def npy_folder(name, data):
    os.mkdir(name)
    for key, array in data.items():
        np.save(f"{name}/{key}.npy", array)
    return name


def text_folder(name, data):
    os.mkdir(name)
    for key in "points", "state", "cells":
        np.savetxt(f"{name}/{key}.txt", data[key], "%d" if key == "cells" else "%.17g")
    np.savetxt(f"{name}/rest.csv", np.c_[data["time"], data["label"]], "%.17g,%d")
    return name


def npz(name, data):
    np.savez(name, **data)
    return name + ".npz"


def hdf5(name, data):
    with h5py.File(name + ".h5", "w") as file:
        file.update({**data, "label": np.array([f"class {n}" for n in data["label"]], h5py.string_dtype())})
    return name + ".h5"


def csv(name, data):
    rows = np.c_[data["points"], data["state"], data["time"], data["label"]]
    np.savetxt(name + ".csv", rows, "%.17g", ",", header="x,y,z,p,flow,t,label", comments="")
    return name + ".csv"


def json_lists(name, data):
    return write(name + ".json", json.dumps({key: array.tolist() for key, array in data.items()}))


def json_records(name, data):
    rows = zip(data["points"].tolist(), data["state"].tolist(), data["time"].tolist(), strict=True)
    records = [{"at": dict(zip("xyz", at, strict=True)), "p": p, "flow": flow, "t": t} for at, (p, flow), t in rows]
    return write(name + ".json", json.dumps(records))


def log(name, data):
    rows = np.c_[data["points"], data["state"], data["time"], data["label"]]
    np.savetxt(name + ".log", rows, "at %.17g %.17g %.17g p=%.17g flow=%.17g t=%.17g label %d")
    return name + ".log"


def vtu(name, data):
    def array(key, values):
        kind, width = "Float64" if values.dtype.kind == "f" else "Int64", values.size // len(values)
        text = " ".join(map(repr, values.ravel().tolist()))
        return f'<DataArray type="{kind}" Name="{key}" NumberOfComponents="{width}" format="ascii">{text}</DataArray>'

    cells = len(data["cells"])
    lists = {"connectivity": data["cells"].ravel(), "offsets": 4 * np.arange(1, cells + 1), "types": np.full(cells, 10)}
    return write(
        name + ".vtu",
        f"""<VTKFile type="UnstructuredGrid"><UnstructuredGrid>
        <Piece NumberOfPoints="{len(data["time"])}" NumberOfCells="{cells}">
        <Points>{array("points", data["points"])}</Points>
        <Cells>{"".join(array(*each) for each in lists.items())}</Cells>
        <PointData>{"".join(array(key, data[key]) for key in ("state", "time", "label"))}</PointData>
        </Piece></UnstructuredGrid></VTKFile>""",
    )


def checkpoint(name, data):
    return write(name + ".pkl", pickle.dumps(data))


def objects(name, data):
    return {**data, "label": [f"class {n}" for n in data["label"]]}


IN_ORDER = [json_lists, json_records, checkpoint]  # The order of a list, or of a checkpoint's rows, is data.
WITHOUT_CELLS = [csv, log]
CHANGES = {
    "noise": "noise",
    "a height": "changed",
    "the flow": "changed",
    "the pressure": "changed",
    "the times": "changed",
    "shuffle": "reordered",
    "shuffle, noise": "reordered+noise",
    "shuffle, labels stay": "changed",
    "shuffle, cells stay": "changed",
}


@pytest.mark.parametrize("seed", range(int(os.environ.get("DATASETS", "2"))))
@pytest.mark.parametrize("container", [npy_folder, text_folder, npz, hdf5, vtu, objects, *IN_ORDER, *WITHOUT_CELLS])
def test_a_change_has_one_kind_in_every_container(container, seed):
    data = dataset(seed)
    first = container("first", data)
    expected, kinds = {}, {}
    for number, (change, kind) in enumerate(CHANGES.items()):
        if container in WITHOUT_CELLS and "cells" in change:
            continue
        expected[change] = "changed" if container in IN_ORDER and "shuffle" in change else kind
        second = container(f"other{number}", changed(data, change, np.random.default_rng(seed)))
        if container is objects:
            kinds[change] = compare(first, second, allow=ALLOW).kind
        else:
            done = ordito("diff", first, second, "--allow", ALLOW, "--json", code=None)
            kinds[change] = json.loads(done.stdout)["kind"]
    assert kinds == expected
