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
    "jax": """
import jax.numpy as jnp
print(int(jnp.full(2, 2.0**24).at[jnp.array([1, 0] * 3)].add(0.75)[0]) - 2**24)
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

SCATTERS = """
import jax, jax.numpy as jnp, numpy as np
random = np.random.default_rng(0)
index, terms = random.integers(0, 99, 20_000), random.normal(size=(20_000, 8)).astype("f4")
pool = lambda x: jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (99, 1), (1, 1), "SAME")
steps = {
    "adds": [
        lambda x, i: x.at[i].add(x),
        lambda x, i: x.at[jnp.sort(i)].add(x, indices_are_sorted=True),
        lambda x, i: x.astype("bfloat16").at[i].add(x.astype("bfloat16")),
        lambda x, i: x.astype("float16").at[i].add(x.astype("float16")),
        lambda x, i: x.at[i].add(x).at[i + 99].max(x).at[3].set(0),
        lambda x, i: jax.lax.fori_loop(0, 3, lambda _, y: y.at[i].add(x), x),
        lambda x, i: jax.vjp(pool, x)[1](x)[0],
        lambda x, i: x.at[i].subtract(x),
    ],
    "others": [
        lambda x, i: x,
        lambda x, i: x.at[i].add(x).at[i + 99].set(x),
        lambda x, i: x.at[i].mul(1 + x / 99),
        lambda x, i: (x * 1j).at[i].add(x * 1j),
        lambda x, i: (x * 9).astype("i4").at[i].subtract(i[:, None]),
        lambda x, i: x[:99].at[i[:300]].apply(lambda a: 2 * a + 1),
        lambda x, i: x[:99].at[i[:300]].apply(lambda a: a + a).at[i[:300]].add(x[:300]),
    ],
}
"""

JAX_CHOICES = """
from ordito_jax import add_negatives, scatters_in, way_of
def choice(step, types):
    expected, lowered = jax.jit(step)(terms, index), jax.jit(lambda *a: step(*a)).lower(terms, index)
    add_negatives(scatters := list(scatters_in(lowered.compiler_ir().operation)))
    assert "subtract %arg" not in lowered.as_text()
    assert np.allclose(np.array(lowered.compile()(terms, index), "c8"), np.array(expected, "c8"), rtol=1e-6)
    return way_of(scatters, types)[0]
jax.config.update("jax_platforms", "cpu")
for kind, types in ("adds", ["f16", "bf16", "f32"]), ("adds", ["f32"]), ("others", ["f32"]):
    print("".join(choice(step, types) for step in steps[kind]), end=".")
"""

JAX_RESULTS = """
for number, step in enumerate(steps["adds"] + steps["others"]):
    first, *others = (np.array(jax.jit(step)(terms, index), "c8") for _ in range(4))
    assert all((first == other).all() for other in others), number
    expected = np.array(jax.jit(step)(*jax.device_put((terms, index), jax.devices("cpu")[0])), "c8")
    rows = np.s_[: 99 if number == 9 else None]  # Of several values that are set, any may win.
    assert np.linalg.norm((first - expected)[rows]) < (0.03 if number in (2, 3) else 1e-5) * np.linalg.norm(expected)
print("right")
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


def test_xla_scatters_by_atomics_by_sorting_or_in_a_loop_whichever_is_right(tmp_path):
    assert last_line(SCATTERS + JAX_CHOICES, tmp_path, *PRESET, needs="jax") == "aaaaaaaa.aassaaaa.nsssnll."


@needs_gpu
def test_scatters_of_jax_repeat_and_are_right(tmp_path):
    assert last_line(SCATTERS + JAX_RESULTS, tmp_path, *PRESET, needs="jax") == "right"


def test_warps_scan_is_exact(tmp_path):
    assert last_line(WARP_SCAN, tmp_path, needs="warp") == "right"
