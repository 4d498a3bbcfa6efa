"""What the preset `gpu` does to Python's frameworks."""

import importlib.util
import os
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
        tl.atomic_xchg(out, ROUNDS)
def counted(zero):
    count[(1,)](out := zero.clone())
    return out
zero = torch.zeros(1, dtype=torch.int32, device="cuda")
counted(zero)
print(count.best_config.kwargs["ROUNDS"], int(torch.compile(counted, fullgraph=True)(zero)))
"""

# The sizes do not fit, are slow, and are fast.
SUBCLASSES = """
import triton
from triton.runtime import Autotuner, OutOfResources
class Kernel:
    fn, sizes = staticmethod(lambda: None), []
    def run(self, *arguments, SIZE, **options):
        if SIZE == 3:
            raise OutOfResources(2, 1, "memory")
        self.sizes.append(SIZE)
        return SIZE
def clock(launch, quantiles):
    launch()
    return [Kernel.sizes[-1]] * 3
class OwnSearch(Autotuner):
    def run(self, *arguments):
        self.nargs = {}
        return self.fn.run(**min(self.configs, key=lambda config: self._bench(config=config)).kwargs)
class TimesTwice(Autotuner):
    def _bench(self, *arguments, **options):
        return super()._bench(*arguments, **options)[0] + super()._bench(*arguments, **options)[0]
sizes = [triton.Config({"SIZE": size}) for size in (3, 2, 1)]
for kind in Autotuner, OwnSearch, TimesTwice:
    tuner = kind(Kernel(), ["n"], sizes, ["n"], None, None, do_bench=clock)
    print(tuner.run(5), tuner.run(6), sep="", end=".")
"""

# Inductor's tuner, with made-up times in place of a GPU. It prints what it took of a slow and a fast configuration.
INDUCTOR = """
import os, types, torch, triton, triton.language as tl
os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder = os.path.dirname(__file__)
from torch._inductor.runtime import hints, triton_heuristics as heuristics
@triton.jit
def kernel(SIZE: tl.constexpr):
    pass
class Launcher:
    def __init__(self, config):
        self.config, self.n_regs, self.n_spills, self.shared, self.cache_hash = config, 0, 0, 0, "0"
for kind in "USER_AUTOTUNE", "REDUCTION", "POINTWISE":
    tuner = heuristics.cached_autotune(
        None, [triton.Config({"SIZE": size}) for size in (2, 1)],
        {"device": hints.DeviceProperties("cuda", 0, 1, 90)}, hints.HeuristicType[kind],
        filename=f"{folder}/{kind}.py", inductor_meta={"backend_hash": "0"},
    )(kernel)
    tuner.launchers = list(map(Launcher, tuner.configs))
    tuner.bench = lambda launcher: launcher.config.kwargs["SIZE"]
    tuner.autotune_to_one_config()
    print(tuner.launchers[0].config.kwargs["SIZE"], end="")
"""

# What XLA compiled with, whichever way the script gave its own flags.
FLAGS = """
import glob, os, sys
folder, way = os.path.dirname(__file__), os.environ["WAY"]
own = f"--xla_dump_to={folder}/dump"
if way == "assigns late":
    import jax
if way == "adds":
    os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " " + own
elif way == "defaults":
    os.environ.setdefault("XLA_FLAGS", own)
elif way.startswith("assigns"):
    os.environ["XLA_FLAGS"] = f"{folder}/flags" if way == "assigns a file" else own
import jax
jax.jit(lambda x: x + 1)(1.0)
options = open(glob.glob(f"{folder}/dump/*.debug_options")[0]).read()
print("xla_gpu_deterministic_ops: true" in options, "scatter_determinism_expander" in options)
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
        lambda x, i: x.at[i].subtract(x).at[i + 99].mul(1 + x / 99),
    ],
    "negated": [
        lambda x, i: x[:99].at[i].add(-x),
        lambda x, i: x[:99].at[i].subtract(x),
        lambda x, i: jax.grad(lambda means: ((means[i] - x) ** 2).sum())(x[:99]),
        lambda x, i: x[:99].astype("float16").at[i].add(-x.astype("float16")),
        lambda x, i: x[:99].astype("bfloat16").at[i].subtract(x.astype("bfloat16")),
    ],
}
"""

JAX_CHOICES = """
from ordito_jax import add_negatives, hide_signs_of_halves, scatters_in, way_of
def choice(step, types):
    expected, lowered = jax.jit(step)(terms, index), jax.jit(lambda *a: step(*a)).lower(terms, index)
    add_negatives(scatters := list(scatters_in(lowered.compiler_ir().operation)))
    hide_signs_of_halves(scatters)
    assert "subtract %arg" not in lowered.as_text()
    assert np.allclose(np.array(lowered.compile()(terms, index), "c8"), np.array(expected, "c8"), rtol=1e-6)
    return way_of(scatters, types)[0]
jax.config.update("jax_platforms", "cpu")
for kind, types in ("adds", ["f16", "bf16", "f32"]), ("adds", ["f32"]), ("others", ["f32"]), ("negated", ["f32"]):
    print("".join(choice(step, types) for step in steps[kind]), end=".")
"""

JAX_RESULTS = """
halves = 2, 3, 19, 20
for number, step in enumerate(steps["adds"] + steps["others"] + steps["negated"]):
    first, *others = (np.array(jax.jit(step)(terms, index), "c8") for _ in range(4))
    assert all((first == other).all() for other in others), number
    expected = np.array(jax.jit(step)(*jax.device_put((terms, index), jax.devices("cpu")[0])), "c8")
    rows = np.s_[: 99 if number == 9 else None]  # Of several values that are set, any may win.
    assert np.linalg.norm((first - expected)[rows]) < (0.03 if number in halves else 1e-5) * np.linalg.norm(expected)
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


WARP_MODULES = """
import warp as wp
print(wp.get_module(wp.utils.array_cast.__module__).options["lineinfo"])
"""


def last_line(source, folder, *prefix, needs, **environment):
    if importlib.util.find_spec(needs) is None:
        pytest.skip(f"skipped: {needs} is not installed")
    (script := folder / "job.py").write_text(source)
    line = [*prefix, sys.executable, script]
    done = subprocess.run(line, capture_output=True, text=True, timeout=200, env={**os.environ, **environment})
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
    taken = [last_line(TUNED, tmp_path, *prefix, needs="triton") for prefix in ((), PRESET)]
    assert taken == ["1 1", "100000 100000"]


def test_subclasses_of_tritons_tuner_take_the_first_that_fits(tmp_path):
    taken = [last_line(SUBCLASSES, tmp_path, *prefix, needs="triton") for prefix in ((), PRESET)]
    assert taken == ["11.11.11.", "22.22.22."]


def test_inductor_times_only_pointwise_kernels_whatever_is_in_its_cache(tmp_path):
    pytest.importorskip("torch", "2.9", reason="skipped: torch is not installed")
    taken = [last_line(INDUCTOR, tmp_path, *prefix, needs="triton") for prefix in (PRESET, (), PRESET)]
    assert taken == ["221", "111", "221"]


@pytest.mark.parametrize("way", ["adds", "defaults", "assigns", "assigns late", "assigns a file", "is given a file"])
def test_xla_gets_the_flags_of_the_script_and_of_the_preset(way, tmp_path):
    (file := tmp_path / "flags").write_text(f"--xla_dump_to={tmp_path}/dump\n")
    given = {"XLA_FLAGS": str(file)} if way == "is given a file" else {}
    assert last_line(FLAGS, tmp_path, *PRESET, needs="jax", WAY=way, **given) == "True True"


def test_a_file_of_flags_that_cannot_be_read_is_left_alone_and_named(tmp_path):
    source = "import os; os.environ['XLA_FLAGS'] = 'later'; os.system('printenv XLA_FLAGS')"
    done = subprocess.run([*PRESET, sys.executable, "-c", source], capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout == "later\n" and done.stderr.startswith("ordito: XLA_FLAGS names later")


def test_xla_scatters_by_atomics_by_sorting_or_in_a_loop_whichever_is_right(tmp_path):
    assert last_line(SCATTERS + JAX_CHOICES, tmp_path, *PRESET, needs="jax") == "aaaaaaaa.aassaaaa.nsssnlls.aaass."


@needs_gpu
def test_scatters_of_jax_repeat_and_are_right(tmp_path):
    assert last_line(SCATTERS + JAX_RESULTS, tmp_path, *PRESET, needs="jax") == "right"


def test_warps_scan_is_exact(tmp_path):
    assert last_line(WARP_SCAN, tmp_path, needs="warp") == "right"


def test_warps_own_modules_keep_their_ptx(tmp_path):
    assert [last_line(WARP_MODULES, tmp_path, *prefix, needs="warp") for prefix in ((), PRESET)] == ["False", "True"]
