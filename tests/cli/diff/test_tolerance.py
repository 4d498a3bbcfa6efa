"""The default tolerance, and those that are given by name."""

import json
import os
import pickle
import shlex

import h5py
import numpy as np
import pytest
from conftest import ordito, refusal, write
from pairs import found, kind

RANDOM = np.random.default_rng(38)


def kind_of(a, b, *flags):
    np.savez("a.npz", **a)
    np.savez("b.npz", **b)
    return kind("a.npz", "b.npz", *flags)


def but(values, place, value):
    other = np.array(values)
    other[place] = value
    return other


AMOUNTS = np.r_[RANDOM.random(50) * 40, 12.5, 5e6]
FALLS = 10 ** -(np.arange(48) / 4)
SPARSE = np.where(RANDOM.random(400) < 0.9, 0, RANDOM.normal(size=400))
POINTS = RANDOM.random((60, 3))
FLOATS = np.float32([101325, 101326])


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (AMOUNTS, but(AMOUNTS, 50, 30.5), "changed"),
        (AMOUNTS, AMOUNTS * (1 + 3e-7), "noise"),
        (FALLS, np.maximum(FALLS, 4e-6), "changed"),
        (np.float64([-1e6, -1e3, -1e-3]), np.float64([-1e6, -1e3, 1e-3]), "changed"),
        (np.r_[SPARSE, 1e-9], np.r_[SPARSE, -1e-9], "noise"),
        (FLOATS, but(FLOATS, 0, 101325.01), "noise"),
        (FLOATS, but(FLOATS, 0, 101325.1), "changed"),
        (np.float64([5e5, 4e6, 100]), np.float64([5e5, 4e6, 101]), "changed"),
        (np.full((20, 2, 8, 8), [[[1e5]], [[0.02]]]), np.full((20, 2, 8, 8), [[[1e5]], [[0.0]]]), "changed"),
        (np.full(3, 1.7e9 + 0.1), np.full(3, 1.7e9 + 1.1), "changed"),
        (1.7e9 + 3600 * np.arange(99.0), 1.7e9 + 3600 * np.arange(99.0) + 60, "changed"),
        (np.ones(3), 1 + np.float64([1e-13, 0, -1e-13]), "noise"),
        (1 + 1e-13 * RANDOM.random(99), 1 + 1e-13 * RANDOM.random(99), "noise"),
        (np.float64([-9999, 1.5, 2.5, 1e30]), np.float64([-9999, 1.5, 2.51, 1e30]), "changed"),
        (np.r_[np.full(90, -9999), FALLS[:9]], np.r_[np.full(90, -9999), FALLS[:9] * 1.01], "changed"),
        (POINTS.T * [[1e5], [1e-3], [1]], POINTS.T * [[1e5], [-1e-3], [1]], "changed"),
        (np.tile(POINTS.T, 2) * [[1e5], [1e-3], [1]], np.tile(POINTS.T, 2) * [[1e5], [-1e-3], [1]], "changed"),
        (np.tile(np.r_[1e5, np.full(99, 1e-3)], (9, 1)), np.tile(np.r_[1e5, np.full(99, 2e-3)], (9, 1)), "changed"),
        (np.round(300 + POINTS[:, 0], 3), np.round(300.0004 + POINTS[:, 0], 3), "noise"),
    ],
)
def test_noise_is_judged_by_what_a_column_varies_over(a, b, expected):
    assert (kind_of({"x": a}, {"x": b}), kind("b.npz", "a.npz")) == (expected, expected)


def sums_in_two_orders(terms):
    return [each.cumsum(-1, dtype="f4")[..., -1] for each in (terms, terms[..., ::-1])]


@pytest.mark.parametrize("shape", [(), (5000,), (3000, 3), (3, 3000), (120, 100), (4, 3, 20, 20)])
def test_float32_sums_in_another_order_are_noise(shape):
    terms = RANDOM.normal(size=(*shape, 30)) + (3 if shape == () else 0)
    a, b = sums_in_two_orders(terms.astype("f4"))
    assert kind_of({"x": a}, {"x": b if shape else np.nextafter(a, np.float32(0))}) == "noise"


def save_hdf5(name, key, values):
    with h5py.File(name, "w") as file:
        file[key] = values


def save_records(name, key, values):
    write(name, json.dumps([{f"{key}{k}": x for k, x in enumerate(row)} for row in values.tolist()]))


CONTAINERS = {
    ".npy": lambda name, key, values: np.save(name, values),
    ".npz": lambda name, key, values: np.savez(name, **{key: values}),
    ".h5": save_hdf5,
    ".pkl": lambda name, key, values: write(name, pickle.dumps({key: values})),
    ".json": lambda name, key, values: write(name, json.dumps({key: values.tolist()})),
    ".yaml": save_records,
    ".csv": lambda name, key, values: np.savetxt(name, values, "%.17e", ",", header=f"x,y,{key}", comments=""),
    ".log": lambda name, key, values: np.savetxt(name, values, f"{key} %.17e and %.17e or %.17e"),
}


@pytest.mark.parametrize("seed", range(12))
def test_no_verdict_depends_on_a_name_or_a_container(seed):
    random = np.random.default_rng(seed)
    sizes = 10.0 ** random.integers(-6, 7, 3)
    a = (random.normal(size=(random.choice([20, 200, 2000]), 3)) + random.choice([0, 1e3], 3)) * sizes
    # The median distance of a normal variable from its median is 0.67, and the farthest here is under 5.
    share, expected = (1e-6, "noise") if seed % 2 else (1e-4, "changed")
    b = but(a, (5, seed % 3), a[5, seed % 3] + share * sizes[seed % 3])
    for extension, save in CONTAINERS.items():
        key = random.choice(["points", "grad_pos", "stats", "z", "time"])
        for name, values in ("a", a), ("b", b):
            save(f"{key}_{name}{extension}", key, values)
        assert kind(f"{key}_a{extension}", f"{key}_b{extension}") == expected, extension


def cubes(name, height):
    corners = [(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)]
    vertices = [(0.02 * x, 0.02 * y, height * z) for x, y, z in corners] + (1e4 * np.array(corners) + 1).tolist()
    faces = np.array([(1, 2, 4, 3), (5, 7, 8, 6), (1, 5, 6, 2), (3, 4, 8, 7), (1, 3, 7, 5), (2, 6, 8, 4)])
    faces = [*faces, *faces + 8, *faces + 16]
    vertices += (1e4 * np.array(corners) + 2).tolist()
    lines = ["v {} {} {}".format(*each) for each in vertices] + ["f {} {} {} {}".format(*f) for f in faces]
    return write(name, "\n".join(lines))


def test_a_vertex_may_not_move_by_much_of_its_edges():
    assert kind(cubes("a.obj", 0.02), cubes("b.obj", 0.0200001)) == "noise"
    assert found("a.obj", cubes("b.obj", 0.06))["first"].endswith("it moved by 0.04, and its edges are 0.02 long")
    assert kind("a.obj", "b.obj", "--abs", 0.05) == "noise"


@pytest.mark.parametrize("extension", CONTAINERS)
def test_the_flag_that_is_printed_passes(extension):
    CONTAINERS[extension]("a" + extension, "it's", POINTS * [1, 1, 0])
    CONTAINERS[extension]("b" + extension, "it's", POINTS * [1, 1, 1e-12])
    text = ordito("diff", "a" + extension, "b" + extension, "--allow", "noise", code=1).stdout
    flags = next(line for line in text.splitlines() if "passes with" in line).split("passes with")[1]
    assert "=" in flags
    ordito("diff", "a" + extension, "b" + extension, *shlex.split(flags))


def test_a_tolerance_by_name_holds_for_that_name_alone():
    a = {"loss": POINTS[0], "w": POINTS[1]}
    assert kind_of(a, {**a, "loss": POINTS[0] * 1.01}, "--rel", "loss=0.1") == "noise"
    assert kind_of(a, {**a, "w": POINTS[1] * 1.01}, "--rel", "loss=0.1") == "changed"
    assert kind("a.npz", "b.npz", "--rel", "*.npz=0.1") == "noise"
    assert kind("a.npz", "b.npz", "--rel", "0.1", "--ulps", "w=2") == "changed"


@pytest.mark.parametrize(
    ("file", "form"),
    [("p.csv", "p,q\n{},{}\n"), ("p/x.json", '{{"s": [{{"p": {}, "q": {}}}]}}'), ("p.jsonl", '{{"p": {}, "q": {}}}\n')]
    + [("p.toml", "p = {}\nq = {}\n")],
)
def test_a_name_is_that_of_a_field_and_not_of_its_file_or_folder(file, form):
    for folder, values in ("a", (1.5, 2.5)), ("b", (1.6, 2.5)), ("c", (1.5, 2.6)):
        os.makedirs(f"{folder}/p")
        write(f"{folder}/{file}", form.format(*values))
    ordito("diff", "a", "b", "--allow", "noise", "--abs", "p=0.2")
    ordito("diff", "a", "c", "--allow", "noise", "--abs", "p=0.2", code=1)


def test_an_array_has_the_name_of_its_file():
    np.save("heat.npy", POINTS)
    np.save("other.npy", POINTS + 0.1)
    assert kind("heat.npy", "other.npy", "--abs", "heat=0.2") == "noise"


def test_a_name_that_matches_nothing_is_an_error_with_the_nearest():
    write("a.csv", "velocity_z,mass\n1.5,2.5\n")
    write("b.csv", "velocity_z,mass\n1.5000001,2.5\n")
    for operands in ["diff", "a.csv", "b.csv"], ["diff", "a.csv", "a.csv"], ["diff", ".", "."]:
        assert "the nearest name is 'velocity_z'" in refusal(*operands, "--abs", "velocity-z=1")
    job = ["--runs", 2, "--", "cp", "a.csv", "{out}"]
    assert "the nearest name is 'mass'" in refusal("run", "--abs", "mas=1", *job)
    ordito("run", "--abs", "mass=1", *job)


def test_a_dense_cloud_that_moved_within_the_tolerance_is_paired():
    a = RANDOM.random((4000, 3))
    np.save("a.npy", a)
    np.save("b.npy", RANDOM.permutation(a + RANDOM.uniform(-0.05, 0.05, a.shape)))
    assert kind("a.npy", "b.npy", "--abs", 0.051) == "reordered+noise"
