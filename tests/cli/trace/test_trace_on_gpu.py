"""`trace` on real programs. All of this needs a GPU."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BINARY, needs, needs_gpu, ordito, python, report, shell, write

pytestmark = [needs_gpu, needs("nvcc")]

BACKWARD = """
import torch
image = torch.randn(2, 8, 32, 32, device="cuda", requires_grad=True)
grid = torch.rand(2, 256, 256, 2, device="cuda")
torch.nn.functional.grid_sample(image, grid, align_corners=False).square().sum().backward()
"""

COMPILED = """
import torch
step = torch.compile(lambda x, i: torch.zeros(16, device="cuda").index_add(0, i, x.sin()), mode="reduce-overhead")
x, i = torch.randn(1 << 20, device="cuda"), torch.randint(16, (1 << 20,), device="cuda")
for _ in range(20):
    step(x, i)
"""

TRITON = """
import torch, triton, triton.language as tl
@triton.jit
def add_blocks(x, sums):
    i = tl.arange(0, 256)
    tl.atomic_add(sums + i, tl.load(x + 256 * tl.program_id(0) + i))
add_blocks[(4096,)](torch.randn(1 << 20, device="cuda"), torch.zeros(256, device="cuda"))
"""

RELOADED = """
from ctypes import *
cu, context, memory, module, kernel = CDLL("libcuda.so.1"), *(c_void_p() for _ in range(4))
cu.cuInit(0), cu.cuDevicePrimaryCtxRetain(byref(context), 0), cu.cuCtxSetCurrent(context)
cu.cuMemAlloc_v2(byref(memory), 4)
for count in list(range(1, 9)) * 3:
    names = ", ".join(f".param .u64 a{k}" for k in range(count))
    code = f"{{ .reg .b64 %a; ld.param.u64 %a, [a{count - 1}]; red.add.u32 [%a], 1; }}"
    ptx = f".version 8.0\\n.target sm_75\\n.address_size 64\\n.entry k({names}) {code}"
    cu.cuModuleLoadData(byref(module), ptx.encode())
    arguments = (c_void_p * count)(*[addressof(memory)] * count)
    cu.cuModuleGetFunction(byref(kernel), module, b"k")
    for _ in range(4):
        assert cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None) == 0
    assert cu.cuCtxSynchronize() == cu.cuModuleUnload(module) == 0
"""

WARP = """
import numpy as np, warp as wp
@wp.kernel
def total(values: wp.array(dtype=float), out: wp.array(dtype=float), again: wp.array(dtype=int)):
    wp.atomic_add(out, wp.tid() % 16, values[wp.tid()])
    again[0] = 0
values, again = wp.array(np.random.default_rng(1).normal(size=1 << 20), dtype=float), wp.ones(1, dtype=int)
def add(out):
    wp.launch(total, len(values), [values, out, again])
wp.load_module(device="cuda")
with wp.ScopedCapture() as capture:
    again.fill_(1)
    out = wp.zeros(16)
    wp.capture_while(again, add, out=out)
for _ in range(4):
    wp.capture_launch(capture.graph)
"""
SOURCE = Path(__file__).with_name("traced.cu")


@pytest.fixture(scope="module", params=["static", "shared"])
def program(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("traced") / "traced"
    flags = ["-cudart", request.param, "--default-stream", "legacy" if request.param == "static" else "per-thread"]
    subprocess.run(["nvcc", "-std=c++17", "-g", "-arch=native", *flags, SOURCE, "-o", path], check=True)
    return path


@pytest.fixture(scope="module")
def curable(tmp_path_factory):
    path = tmp_path_factory.mktemp("curable") / "traced"
    ordito("exec", "--preset", "gpu", "--", "nvcc", "-std=c++17", "-arch=native", SOURCE, "-o", path)
    return path


def culprits(found):
    return [kernel for kernel in found["kernels"] if kernel["verdict"] == "varies"]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("memory", 0),
        ("surface", 0),
        ("outside", 0),
        ("conditional", 0),
        ("threads", 0),
        ("graph", 1),
        ("new_kernel", 1),
        ("full", 1),
        ("heap", 2),
        ("waits", 2),
        ("released", 2),
    ],
)
def test_the_program_prints_what_it_would_without_the_trace(program, name, code):
    done = ordito("trace", "--json", "--patience", 2, "--", program, name, code=code)
    printed = [line for line in done.stderr.splitlines() if not line.startswith("ordito: ")]
    assert printed == subprocess.check_output([program, name], text=True).splitlines()
    found = json.loads(done.stdout)
    assert [kernel["name"] for kernel in culprits(found)] == ["add_floats(float*)"] * (code == 1)
    assert [kernel["verdict"] for kernel in found["kernels"]].count("unchecked") == (code == 2)


def traced_graph(program, name, *flags, code):
    """The kernels by their verdicts, and the reasons. The program must print what it does alone."""
    done = ordito("trace", "--json", *flags, "--", program, name, code=code)
    printed = [line for line in done.stderr.splitlines() if not line.startswith("ordito: ")]
    assert printed == subprocess.check_output([program, name], text=True).splitlines()
    found = {"varies": set(), "unchecked": set(), "repeats": set(), "reasons": set()}
    for kernel in json.loads(done.stdout)["kernels"]:
        found[kernel["verdict"]].add(re.sub(r"^void |\(.*", "", kernel["name"]))
        found["reasons"] |= {kernel.get("reason")} - {None}
    return found


def at(name, *places):
    return {f"{name}<{place}>" for place in places}


@pytest.mark.parametrize("preset", [[], ["--preset", "gpu"]], ids=["plain", "preset"])
def test_kernels_in_conditional_bodies_are_judged_if_they_ran(program, curable, preset):
    found = traced_graph(curable if preset else program, "bodies", *preset, code=2 if preset else 1)
    sums, others = at("sum_if", 1, 2, 4, 5, 6), at("tally", 1, 2, 4, 5, 6) | {"choose", "next_round"}
    assert (found["varies"], found["repeats"]) == ((set(), sums | others) if preset else (sums, others))
    assert found["unchecked"] == at("sum_if", 0, 3) | at("tally", 0, 3)
    assert found["reasons"] == {"its conditional body did not run in a launch that was replayed"}


def test_a_kernel_that_sets_a_condition_is_named_where_it_was_captured(program):
    (kernel,) = report("trace", "--", program, "loop", code=1)["kernels"]
    line = SOURCE.read_text().partition("sum_and_stop<<<")[0].count("\n") + 1
    assert kernel["name"].startswith("sum_and_stop") and kernel["where"].endswith(f"traced.cu:{line}")


@pytest.mark.parametrize("name", ["allocates", "keeps", "hands_over"])
def test_kernels_are_judged_in_what_a_graph_allocates(program, curable, name):
    assert traced_graph(program, name, code=1)["varies"] == {"sum_if<0>"}
    assert "sum_if<0>" in traced_graph(curable, name, "--preset", "gpu", code=0)["repeats"]


@pytest.mark.parametrize(
    ("name", "code", "left", "reason"),
    [
        ("frees", 1, "tally<1>", "frees memory that it did not allocate"),
        ("long_loop", 1, "sum_if<6>", "outlasts --patience"),
        ("meeting", 2, "meet", "waits for one beside it"),
    ],
)
def test_what_cannot_be_taken_apart_is_unchecked(program, name, code, left, reason):
    """The driver may fail a long loop, also without a trace, while other processes keep the GPU busy."""
    found = traced_graph(program, name, "--patience", 1, code=code)
    assert left in found["unchecked"] and [reason in each for each in found["reasons"]] == [True]


def test_a_loop_of_warp_with_an_allocation():
    pytest.importorskip("warp", reason="skipped: warp is not installed")
    command = ["--", sys.executable, write("job.py", WARP)]
    (kernel,) = culprits(report("trace", *command, code=1))
    assert kernel["name"].startswith("total") and kernel["where"] == "job.py:9"
    assert report("trace", "--preset", "gpu", *command)["kernels"]


@pytest.mark.parametrize("kind", ["noise", "reordered", "changed"])
def test_the_kind_of_difference_and_the_caller_in_a_child_process(program, kind):
    (kernel,) = culprits(report("trace", *shell(f"{program} {kind}; true"), code=1))
    assert (kernel["kind"], kernel["library"], kernel["launches"]) == (kind, "traced", 1)
    assert kernel["words"] > 0 and "traced.cu:" in kernel["where"]


def test_what_a_kernel_writes_on_a_surface_is_compared(program):
    (kernel,) = culprits(report("trace", "--", program, "surface_varies", code=1))
    assert kernel["name"] == "write_clock_on_surface()"


def test_a_kernel_that_is_loaded_again_with_other_arguments_is_replayed_with_those():
    assert {kernel["verdict"] for kernel in report("trace", *python(RELOADED))["kernels"]} == {"repeats"}


def test_what_was_found_is_reported_after_a_crash_and_an_interrupt(program):
    assert "signal 6" in report("trace", "--", program, "crash", code=1)["error"]
    child = subprocess.Popen([BINARY, "trace", "--", program, "sleeps"], stdout=-1, stderr=-1, text=True)
    assert "varies: add_floats" in child.stderr.readline()
    child.send_signal(signal.SIGINT)
    assert "add_floats varies" in child.communicate(timeout=20)[0]


def test_nothing_checked_never_passes(program):
    assert "launched no kernel" in ordito("trace", "--", program, "idle", code=2).stdout
    assert "ignored" in ordito("trace", "--ignore-kernel", "^add_f", "--", program, "noise", code=2).stdout
    assert report("trace", "--ignore-kernel", "floats", "--", program, "graph")["ignored"] == ["add_floats(float*)"]
    assert "ORDITO_CUPTI" in ordito("trace", "--", program, "noise", env={"ORDITO_CUPTI": "none.so"}, code=2).stdout


def test_why_names_the_kernel(program):
    (cause,) = report("run", "--runs", 2, "--why", *shell(f"{program} noise; echo {{run}}"), code=1)["causes"]
    assert (cause["id"], cause["kernels"][0]["name"]) == ("gpu-kernels", "add_floats(float*)")


@pytest.mark.parametrize(
    ("source", "name", "line"),
    [(BACKWARD, "grid_sampler_2d_backward", 5), (COMPILED, "triton_", 3), (TRITON, "add_blocks", 7)],
    ids=["backward", "compiled", "triton"],
)
def test_pytorch_and_triton(source, name, line):
    pytest.importorskip("torch", reason="skipped: torch is not installed")
    found = report("trace", "--", sys.executable, write("job.py", source), code=1)
    (kernel,) = culprits(found)
    assert name in kernel["name"] and kernel["where"] == f"job.py:{line}"
    assert kernel.get("autograd_node") == ("GridSampler2DBackward0" if source == BACKWARD else None)
    assert "unchecked" not in [each["verdict"] for each in found["kernels"]]


@pytest.mark.parametrize("first", ["", "torch.ones(9, device='cuda')"])
def test_a_profiler_in_the_program_never_makes_a_pass(first):
    pytest.importorskip("torch", reason="skipped: torch is not installed")
    source = f"import torch\n{first}\nwith torch.profiler.profile(): torch.ones(9, device='cuda')\n"
    assert ordito("trace", *python(source + BACKWARD), code=None).returncode in (1, 2)
