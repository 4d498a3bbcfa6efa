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
STEPS = np.r_[np.linspace(1, 0.2, 40), 1e-2, 1e-4, 1e-8, 2e-12]
METRICS = np.float64([0.25, 3e15, 4e12, 7e9, 2e11, 8e10, 1e6, 3e8, 8e5, 1e-4])
IDS = np.r_[np.nan, 4646643 + 400_001 * np.arange(200.0)]
MANY = np.random.default_rng(3).random(100_000)
LEVELS = np.repeat([0.1, 0.4], [30, 130])
JITTER = 1 + 1e-9 * np.random.default_rng(10).normal(size=(2, 160))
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
        (STEPS, but(STEPS, -1, 1e-6), "changed"),
        (STEPS, but(STEPS, -1, -1e-6), "changed"),
        (STEPS, STEPS + 1e-16, "noise"),
        (MANY, MANY + 1e-6, "noise"),
        (np.r_[MANY, 1e9 * MANY], np.r_[2 * MANY, 1e9 * MANY], "changed"),
        (METRICS, but(METRICS, 0, 900), "changed"),
        (METRICS, METRICS * (1 + 1e-9), "noise"),
        (IDS, but(IDS, 5, IDS[5] + 1), "changed"),
        (IDS, IDS * (1 + 1e-12), "noise"),
        (np.float32(IDS * 100), np.nextafter(np.float32(IDS * 100), np.float32(0)), "noise"),
        (IDS * 100, but(IDS * 100, 5, IDS[5] * 100 + 100), "noise"),
        (LEVELS, LEVELS * JITTER[0], "noise"),
        (LEVELS * JITTER[1], LEVELS * JITTER[0], "noise"),
        (LEVELS * JITTER[1], LEVELS * JITTER[0] + 1e-4, "changed"),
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


@pytest.mark.parametrize("extension", [".json", ".yaml", ".csv", ".log"])
def test_text_is_float32_only_if_that_could_hardly_be_chance(extension):
    def kind_in_text(a, b):
        for name, values in ("a", a), ("b", b):
            CONTAINERS[extension](name + extension, "t", np.float64(values))
        return kind("a" + extension, "b" + extension)

    days = 2460000.5 + np.arange(60).reshape(20, 3)
    assert kind_in_text(days, days + 1) == kind_in_text(days[:1], days[:1] + 10) == "changed"
    assert kind_in_text([[2460000.2] * 3], [[2460000.3] * 3]) == "changed"
    pressures = np.float32(101325 + 10 * POINTS)
    assert kind_in_text(pressures, pressures + np.float32(1 / 64)) == "noise"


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


def save_compound(name, key, values):
    save_hdf5(name, "table", np.rec.fromarrays(values.T, dtype=[(each, "f8") for each in ("x", "y", key)]))


def save_json_lines(name, key, values):
    write(name, "".join(json.dumps({"x": x, "in": {"y": y}, key: z}) + "\n" for x, y, z in values.tolist()))


def offers_for(a, b):
    """Each set of flags that the report says would pass."""
    for line in ordito("diff", a, b, code=1).stdout.splitlines():
        allow, _, choices = line.partition("passes with ")[2].partition(" and ")
        for choice in choices.removeprefix("any of ").split(", ") if allow else []:
            yield shlex.split(f"{allow} {choice}")


@pytest.mark.parametrize(
    ("extension", "save"), [*CONTAINERS.items(), (".hdf5", save_compound), (".jsonl", save_json_lines)]
)
def test_every_flag_that_is_offered_passes(extension, save):
    random = np.random.default_rng(9)
    a, rounding = random.normal(size=(30, 3)), 1e-16 * random.normal(size=(2, 30, 3))
    pairs = [
        (a, a * (1 + 1e-3 * random.normal(size=a.shape))),
        (a * [1, 1, 0] + rounding[0], a * [1, 1, 0] + rounding[1]),
        rounding,
        (np.full((2, 3), 0.3), np.full((2, 3), 0.1 * 3)),
        (np.full((2, 3), 0.1), np.full((2, 3), 0.100000001)),
    ]
    for pair, key in zip([*pairs, *pairs], [" lead", "v[0]", "a=b", "-x", "p.q", "größe", "t "] * 2, strict=False):
        for name, values in zip("ab", pair, strict=True):
            save(name + extension, key, values)
        offers = list(offers_for("a" + extension, "b" + extension))
        assert offers or kind("a" + extension, "b" + extension) == "metadata", key
        for flags in offers:
            ordito("diff", "a" + extension, "b" + extension, *flags)


def test_an_array_of_rounding_gets_a_tolerance_and_no_word_of_order():
    for folder, column in ("a", 0), ("b", 1):
        os.mkdir(folder)
        np.save(f"{folder}/div.npy", 1e-16 * (POINTS[:, column] - 0.5))
        np.save(f"{folder}/u.npy", POINTS)
    assert "--apart" not in ordito("diff", "a", "b", code=1).stdout
    ordito("diff", "a", "b", *next(offers_for("a", "b")))


def test_labels_are_no_large_values_that_would_excuse_a_wide_tolerance():
    files = write("a.csv", "name,red\nsteel,0.0\n"), write("b.csv", "name,red\nsteel,1.0\n")
    assert not list(offers_for(*files))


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
        assert "--apart 'mas' matches no" in refusal(*operands, "--apart", "mas")
        assert "changed" not in ordito(*operands, "--abs", "velocity-z=1", code=2).stdout
    job = ["--runs", 2, "--", "cp", "a.csv", "{out}"]
    assert "the nearest name is 'mass'" in refusal("run", "--abs", "mas=1", *job)
    ordito("run", "--abs", "mass=1", *job)


def test_a_dense_cloud_that_moved_within_the_tolerance_is_paired():
    a = RANDOM.random((4000, 3))
    np.save("a.npy", a)
    np.save("b.npy", RANDOM.permutation(a + RANDOM.uniform(-0.05, 0.05, a.shape)))
    assert kind("a.npy", "b.npy", "--abs", 0.051) == "reordered+noise"
