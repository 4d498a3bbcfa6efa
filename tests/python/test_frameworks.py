"""What the preset `gpu` does to Python's frameworks."""

import importlib.util
import subprocess
import sys

import pytest

from ordito_audit.native import installed

DEVICES = subprocess.check_output([installed().command, "devices", "--json"], text=True)
needs_gpu = pytest.mark.skipif("no_cuda" in DEVICES, reason="skipped: there is no GPU")

# Each adds 0.75 three times to 2^24, where one at a time the terms are lost, and prints what was gained.
ADDS = {
    "cupy": """
import cupy
total = cupy.full(1, 2**24, "f4")
cupy.RawKernel('extern "C" __global__ void k(float* a) { atomicAdd(a, 0.75f); }', "k")((3,), (1,), (total,))
print(int(total[0]) - 2**24)
""",
    "triton": """
import torch, triton, triton.language as tl
@triton.jit
def add(total):
    tl.atomic_add(total, 0.75)
add[(3,)](total := torch.full((), 2.0**24, device="cuda"))
print(int(total) - 2**24)
""",
    "warp": """
import warp as wp
@wp.kernel
def add(total: wp.array(dtype=float)):
    wp.atomic_add(total, 0, 0.75)
wp.launch(add, 3, [total := wp.full(1, 2.0**24)])
print(int(total.numpy()[0]) - 2**24)
""",
}

TUNED = """
import torch, triton, triton.language as tl
@triton.autotune([triton.Config({"ROUNDS": rounds}) for rounds in (100_000, 1)], key=[])
@triton.jit
def count(out, ROUNDS: tl.constexpr):
    for _ in range(ROUNDS):
        tl.atomic_max(out, ROUNDS)
count[(1,)](torch.zeros(1, dtype=torch.int32, device="cuda"))
print(count.best_config.kwargs["ROUNDS"])
"""

WARP_SCAN = """
import numpy as np, warp as wp
from ordito_audit.warp_scan import scan
values = np.tile([[2.0**30], [1], [-(2.0**30)]], (5, 3)).astype("f4") * [1, 2, 4]
sums = values.astype("f8").cumsum(0).astype("f4")
for kind, cut in (wp.vec3, np.s_[:]), (float, np.s_[:, 0]):
    for inclusive, expected in (True, sums), (False, np.vstack([0 * sums[:1], sums[:-1]])):
        array = wp.array(values[cut], kind)
        scan(wp, array, array, inclusive)
        assert (array.numpy() == expected[cut]).all()
print("right")
"""


def last_line(source, folder, *prefix, needs):
    if importlib.util.find_spec(needs) is None:
        pytest.skip(f"skipped: {needs} is not installed")
    (script := folder / "job.py").write_text(source)
    done = subprocess.run([*prefix, sys.executable, script], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0 and "ordito:" not in done.stderr, done.stderr
    return done.stdout.splitlines()[-1]


PRESET = installed().command, "exec", "--preset", "gpu", "--"


@needs_gpu
@pytest.mark.parametrize("framework", ADDS)
def test_adds_are_exact_under_the_preset_alone_whatever_is_in_the_cache(framework, tmp_path):
    gains = [last_line(ADDS[framework], tmp_path, *prefix, needs=framework) for prefix in ((), PRESET, ())]
    assert gains == ["0", "2", "0"]


@needs_gpu
def test_triton_takes_its_first_configuration_and_not_the_fastest(tmp_path):
    assert [last_line(TUNED, tmp_path, *prefix, needs="triton") for prefix in ((), PRESET)] == ["1", "100000"]


def test_warps_scan_is_exact(tmp_path):
    assert last_line(WARP_SCAN, tmp_path, needs="warp") == "right"
