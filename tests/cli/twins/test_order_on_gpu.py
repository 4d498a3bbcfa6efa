"""The preset `order` in running programs. All of this needs a GPU."""

import os
import re
import subprocess
from pathlib import Path

import generated_atomics
import pytest
from conftest import needs, needs_gpu, ordito

HERE = Path(__file__).parent
pytestmark = [needs_gpu, needs("nvcc")]

TAKEN = ["loop", "updates", "streams", "cooperative", "last_block", "look_back", "registers", "few", "shared"]
LEFT = {
    "clusters": "append_in_clusters",
    "system": "append_in_system",
    "named_barriers": "append_at_named_barriers",
    "call": "append_by_call",
    "host_wait": "append_when_told",
}
KERNELS = int(os.environ.get("GENERATED_KERNELS", "20"))


def built(source, program):
    subprocess.run(["nvcc", "-std=c++17", "-O2", "-arch=sm_90", f"-I{HERE}", source, "-o", program], check=True)
    return program


@pytest.fixture(scope="module")
def launches(tmp_path_factory):
    return built(HERE / "order_launches.cu", tmp_path_factory.mktemp("order") / "launches")


def under(preset, *command):
    return ordito("exec", "--preset", preset, "--", *command)


def results(output):
    """Of each line the name, the verdict, the digest, and whether its launches gave the same."""
    return [line.split()[:4] for line in output.splitlines()]


def assert_that_it_is_right_and_repeats(command, names):
    plain = results(subprocess.check_output(command, text=True, timeout=300))
    assert [line[:2] for line in plain] == [[name, "right"] for name in names]
    assert any(line[3] == "varies" for line in plain)
    first, second = under("order", *command), under("gpu", *command)
    assert first.stderr == second.stderr == ""
    assert results(second.stdout) == results(first.stdout)
    assert [(line[0], line[1], line[3]) for line in results(first.stdout)] == [(n, "right", "same") for n in names]


@pytest.mark.parametrize("first", range(0, KERNELS, 60))
def test_generated_kernels_take_a_valid_order_and_always_the_same(first):
    seeds = range(first, min(first + 60, KERNELS))
    Path("kernels.cu").write_text(generated_atomics.program(first, len(seeds)))
    assert_that_it_is_right_and_repeats([built("kernels.cu", "./kernels")], [f"generated_{seed}" for seed in seeds])


def test_graphs_streams_and_blocks_that_wait_are_right_and_repeat(launches):
    assert_that_it_is_right_and_repeats([launches, *TAKEN], TAKEN)


def test_a_kernel_that_fills_shared_memory_repeats_or_is_named(launches):
    done = under("order", launches, "all_shared")
    assert results(done.stdout)[0][3] == "same" or "append_through_shared may still vary" in done.stderr


def test_kernels_that_are_left_are_right_and_named(launches):
    done = under("order", launches, *LEFT)
    assert [line[:2] for line in results(done.stdout)] == [[mode, "right"] for mode in LEFT]
    assert re.findall(r"(\w+) may still vary", done.stderr) == list(LEFT.values())
