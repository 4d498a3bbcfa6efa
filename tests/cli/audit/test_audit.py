import json
import os
import pty
import resource
import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from conftest import BINARY, NO_GPU, QUICK, needs_gpu, ordito, refusal, report, write


def results(made):
    return {(r["operation"], r["device"], r["deterministic"]): r for r in made["inputs"][0]["results"]}


def test_sim_drifts_with_the_mode_off_and_nothing_does_with_it_on():
    made = report("audit", "ring.obj", "--ops", "all", env=NO_GPU)
    assert (made["schema"], made["command"], made["passed"], made["seed"]) == (1, "audit", True, 1234)
    assert [(d["id"], d["simulated"]) for d in made["devices"]] == [("cpu", False), ("sim", True)]
    assert len(results(made)) == 6 * 2 * 2
    for (_, device, on), result in results(made).items():
        assert (result["distinct"] > 1) == (device == "sim" and not on), result
        assert result["seconds"] > 0 and result["peak_bytes"] > 12 * 20480
    assert all(row["identical"] for row in made["inputs"][0]["agreement"] if row["deterministic"])
    sample = results(made)["sample", "sim", False]
    assert sample["moved"]["max"] > 0 and sample["max_distance"] > 0
    volume = results(made)["volume", "sim", False]
    ranks = np.array([each["value"] for each in volume["values"]], np.float32).view(np.int32)
    assert volume["max_ulps"] == ranks.max() - ranks.min()
    lines = [line.split() for line in Path("ring.obj").read_text().splitlines()]
    points = [[Fraction(float(np.float32(x))) for x in line[1:]] for line in lines if line[0] == "v"]
    corners = [[points[int(line[i]) - 1] for i in (1, k, k + 1)] for line in lines if line[0] == "f" for k in (2, 3)]
    exact = np.float32(
        sum(a[k] * (b[k - 2] * c[k - 1] - b[k - 1] * c[k - 2]) for a, b, c in corners for k in range(3)) / 6
    )
    assert [np.float32(results(made)["volume", device, True]["value"]) for device in ("cpu", "sim")] == [exact] * 2
    assert volume["error_ulps"] == abs(ranks - exact.view(np.int32)).max() > 0
    assert sum(each["runs"] for each in volume["values"]) == 16
    assert "simulated" in ordito("volume", "ring.obj", "--device", "sim").stdout


@needs_gpu
def test_the_gpu_drifts_with_the_mode_off_and_has_the_cpus_bits_with_it_on():
    assert report("audit", "ring.obj", "--ops", "all", "--device", "cpu,cuda")["passed"]
    made = report("scatter", "--random", 200_000, "--groups", 16, "--device", "cpu,cuda")
    assert made["passed"] and results(made)["scatter", "cuda:0", False]["distinct"] > 1


def test_the_box_has_its_volume_area_and_normals():
    made = results(report("audit", "box.obj", "--ops", "volume,area", *QUICK))
    assert (made["volume", "cpu", True]["value"], made["area", "cpu", True]["value"]) == (24, 52)
    ordito("normals", "box.obj", *QUICK, "--save", "n.npy")
    assert np.array_equal(
        np.sign(np.load("n.npy")), np.sign(np.loadtxt("box.obj", usecols=(1, 2, 3), skiprows=1, max_rows=8) - 1)
    )


def test_exit_codes_follow_fail_on():
    ordito("volume", "ring.obj", "--device", "sim", "--fail-on", "any", code=1)
    ordito("volume", "ring.obj", "--device", "cpu", "--fail-on", "any")
    ordito("sample", "box.obj", *QUICK, "--seed", -1, "--fail-on", "never")


def test_a_negative_seed_is_named_as_the_cause_and_each_is_recorded():
    made = report("sample", "box.obj", *QUICK, "--seed", -1, code=1)
    result = results(made)["sample", "cpu", True]
    assert result["cause"] == "seed" and "seed" in made["inputs"][0]["failures"][0]
    assert (
        results(report("sample", "box.obj", *QUICK, "--seed", made["seeds"][0]))["sample", "cpu", True]["digest"]
        == result["digest"]
    )


def test_an_operations_own_mode_overrides_the_global_one():
    for own in (["--volume-deterministic", "off"], ["volume.deterministic=off"]):
        made = results(report("audit", "box.obj", *QUICK, "--deterministic", "on", *own))
        assert {(operation, on) for operation, _, on in made} == {
            ("sample", True),
            ("volume", False),
            ("scatter", True),
        }


def test_open_and_miswound_meshes_are_warned_of_with_counts():
    lines = Path("box.obj").read_text().splitlines(keepends=True)
    write("open.obj", "".join(lines[:-1]))
    write("flipped.obj", "".join(lines[:-1]) + "f " + " ".join(lines[-1].split()[:0:-1]))
    assert "open (4 edges" in ordito("volume", "open.obj", *QUICK).stderr
    assert "inconsistently wound (4 edges" in ordito("volume", "flipped.obj", *QUICK).stderr
    assert ordito("volume", "box.obj", *QUICK).stderr == ""


def test_a_shorter_sample_is_the_start_of_a_longer_one_and_lies_on_the_surface():
    for count in (100, 4000):
        ordito("sample", "box.obj", "--samples", count, "--runs", 1, "--save", f"{count}.npy")
    points = np.load("4000.npy")
    assert np.array_equal(np.load("100.npy"), points[:100])
    on_side = (points == 0) | (points == [2, 3, 4])
    assert on_side.any(axis=1).all()
    assert np.allclose(on_side.mean(axis=0), np.array([24, 16, 12]) / 52, atol=0.03)
    ordito("sample", "box.obj", "--samples", 100, "--runs", 1, "--save", "points.ply")
    assert b"element vertex 100\n" in Path("points.ply").read_bytes()


@pytest.mark.parametrize(
    ("values_type", "index_type", "order"),
    [("<f4", "<i4", "C"), (">f4", ">i8", "F"), ("<f2", "u1", "C"), ("<f8", "<i8", "F")],
)
def test_arrays_of_any_layout_are_summed_by_group(values_type, index_type, order):
    random = np.random.default_rng(1)
    values = np.asarray(random.normal(size=(300, 3)), values_type, order=order)
    index = random.integers(0, 5, 300).astype(index_type)
    np.save("v.npy", values)
    np.save("i.npy", index)
    made = report("scatter", "--values", "v.npy", "--index", "i.npy", "--groups", 6, "--save", "sums.npy")
    exact = [[sum(map(Fraction, values[index == g, k].astype("f4").tolist())) for k in range(3)] for g in range(6)]
    assert np.array_equal(np.load("sums.npy"), np.array(exact, float).astype("f4"))
    assert ("rounded" in made["inputs"][0]) == (values_type == "<f8")


def test_random_values_are_bell_shaped_and_the_same_on_any_threads():
    digests = {
        report("scatter", "--random", 200_000, "--groups", 20_000, "--threads", n, "--save", "s.npy", *QUICK)["inputs"][
            0
        ]["digest"]
        for n in (1, 5)
    }
    assert len(digests) == 1
    assert np.load("s.npy").std() == pytest.approx(10**0.5, rel=0.03)


def test_sums_that_are_not_finite_are_strings():
    np.save("v.npy", np.array([3e38, 3e38], "f4"))
    assert results(report("sum", "--values", "v.npy", *QUICK))["sum", "cpu", True]["value"] == "inf"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("audit", "give a mesh"),
        ("audit none.obj", "none.obj: cannot open"),
        ("audit box.obj --device cuda", "cannot use cuda:0"),
        ("audit box.obj --device gpu", "no device 'gpu'"),
        ("audit box.obj --runs 0", "--runs: expected a whole number"),
        ("audit box.obj --samples -5", "--samples: expected a whole number"),
        ("audit box.obj --ops colume", "no operation 'colume'"),
        ("audit box.obj --save a.npy", "one operation"),
        ("audit box.obj -o nowhere/a.json", "there is no folder"),
        ("audit box.obj -o a.pdf", "a report ends in"),
        ("audit box.obj --frobnicate", "--frobnicate"),
        ("adit box.obj", "did you mean 'audit'"),
        ("sample flat.obj", "flat.obj: every face has zero area"),
        ("scatter --values v.npy", "needs --index"),
        ("scatter --values v.npy --index v.npy", "must hold integers"),
        ("scatter --values v.npy --index short.npy", "one index for each row"),
        ("scatter --values v.npy --index i.npy --groups 2", "i.npy: index 1 is 7"),
        ("scatter --values v.npy --index i.npy --save v.npy", "would replace v.npy"),
    ],
)
def test_what_cannot_be_checked_is_exit_2_with_the_cause(arguments, cause):
    write("flat.obj", "v 0 0 0\nv 1 1 1\nf 1 2 2\n")
    for name, array in {"v": [1.0, 2.0], "i": [0, 7], "short": [0]}.items():
        np.save(name, array)
    assert cause in refusal(*arguments.split(), env=NO_GPU)


def test_a_report_that_cannot_be_written_whole_leaves_the_old_one():
    write("out/report.json", "old")
    small_files = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))  # noqa: E731
    assert (
        ordito(
            "audit", "box.obj", *QUICK, "--threads", 1, "-o", "out/report.json", code=None, preexec_fn=small_files
        ).returncode
        != 0
    )
    assert os.listdir("out") == ["report.json"] and Path("out/report.json").read_text() == "old"
    ordito("audit", "box.obj", *QUICK, "-o", "out/report.json")
    assert json.loads(Path("out/report.json").read_text())["passed"]


def on_terminal(*arguments, **env):
    ours, theirs = pty.openpty()
    inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    child = subprocess.Popen(
        [BINARY, *arguments], stdout=theirs, stderr=theirs, env={**inherited, "TERM": "xterm", **env}
    )
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError):  # Linux ends a terminal's output with EIO.
        while True:
            shown += os.read(ours, 4096)
    child.wait()
    return shown


def test_colour_and_progress_appear_only_on_a_terminal():
    slow = ["run", "--runs", "4", "--", "sh", "-c", "sleep 0.3; echo done"]
    shown = on_terminal(*slow)
    assert b"\x1b[" in shown and b"\r[###" in shown
    assert b"\x1b" not in on_terminal(*slow, NO_COLOR="1")
    piped = ordito(*slow)
    assert piped.stderr == "" and "\x1b" not in piped.stdout


def test_the_table_of_operations_matches_what_they_do():
    table = {(r["operation"], r["device"], r["mode"]): r for r in report("ops")["operations"]}
    arguments = ["--ops", "all", "--device", "cpu,sim", "--samples", 50_000]
    for (operation, device, on), result in results(report("audit", "ring.obj", *arguments)).items():
        assert table[operation, device, "on" if on else "off"]["per_run"] == (result["distinct"] == 1)
    assert not table["sample", "cpu", "on"]["any_order"] and table["volume", "cuda", "on"]["any_order"]
    assert not table["math", "cpu", "intrinsic"]["available"]


def test_an_error_next_to_zero_is_shown_as_a_distance():
    shown = ordito("normals", "ring.obj", *QUICK, "-o", "normals.json").stdout
    off = json.loads(Path("normals.json").read_text())["inputs"][0]["results"][0]
    assert off["error_ulps"] > 2**23 and 0 < off["error_distance"] < 1e-4
    assert " absolute " in shown
