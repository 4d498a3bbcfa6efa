"""The preset `atomics`, and the accumulator. Building needs nvcc, and running a GPU."""

import os
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, needs, needs_gpu, ordito, python, report, write

pytestmark = needs("nvcc")

SOURCE = Path(__file__).with_name("atomics.cu")
PRESET = ["exec", "--preset", "atomics", "--"]
NVCC = [
    *PRESET,
    "nvcc",
    "-std=c++17",
    "-arch=sm_90",
    "-Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers,-Werror",
]
FORMS = {"plain": [], "other": ["-rdc=true", "--default-stream=per-thread", "--use_fast_math", "-lineinfo"]}


@pytest.fixture(scope="module", params=FORMS)
def program(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("atomics") / "atomics"
    ordito(*NVCC, *FORMS[request.param], SOURCE, "-o", path)
    return path


def run(*command, **environment):
    return subprocess.run(command, capture_output=True, text=True, timeout=60, env={**os.environ, **environment})


def notes_of(kernel, *flags):
    write("k.cu", "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n" + kernel)
    done = ordito(*PRESET, "nvcc", *(flags or ["-arch=sm_90"]), "-Xfatbin=-compress=false", "-c", "k.cu", "-o", "k.o")
    return done.stderr, b"_ordito_exact" in Path("k.o").read_bytes()


def test_launches_go_to_the_hook(program):
    assert b"ordito_atomics_launch" in program.read_bytes()


def test_a_twin_adds_doubles_where_its_kernel_adds_floats():
    write("k.cu", "__global__ void k(float* a) { atomicAdd(a, 1.f); }")
    ordito(*PRESET, "nvcc", "-ptx", "k.cu")
    kernel, twin = Path("k.ptx").read_text().split(".entry ")[1:3]
    assert "atom.global.add.f32" in kernel and "add.f32" not in twin and "atom.global.add.f64" in twin


@pytest.mark.parametrize(
    ("body", "note", "has_twin"),
    [
        ("b[1] = atomicAdd(a, 1.f);", "through argument 1 stays as it is: the kernel uses the value", False),
        ("b[1] = atomicAdd(b, 1.f); atomicAdd(a, 2.f);", "through argument 2 stays", True),
        ("atomicAdd(a, 1.f); __threadfence(); b[0] = 1;", "a fence follows", False),
        ("__shared__ float s; atomicAdd(&s, 1.f); atomicAdd(a, s);", "in shared memory", True),
        ("atomicAdd(a, 1.f); copy(a, b);", "not inlined, and may read a sum", False),
    ],
)
def test_the_build_names_the_adds_that_it_leaves(body, note, has_twin):
    copy = "__device__ __noinline__ void copy(float* a, float* b) { *b = *a; }\n"
    notes, twin = notes_of(copy + "__global__ void k(float* a, float* b) {" + body + "}")
    assert "k.cu: k(float*, float*): " in notes and note in notes and twin == has_twin


@pytest.mark.parametrize("gpu", ["75", "90", "120"])
def test_every_generation_builds_without_a_note(gpu):
    if f"sm_{gpu}" not in run("nvcc", "--list-gpu-code").stdout:
        pytest.skip(f"skipped: this nvcc has no sm_{gpu}")
    vector = "atomicAdd((float4*)a, {1, 2, 3, 4});" if gpu != "75" else ""
    body = f"atomicAdd(a - 3, sin(*b)); atomicAdd(b, sin(b[9])); atomicAdd(c, c[1]); {vector}"
    assert notes_of("__global__ void k(float* a, double* b, __half2* c) {" + body + "}", f"-arch=sm_{gpu}") == (
        "",
        True,
    )


@pytest.mark.parametrize("flag", ["-rdc=true", "-maxrregcount=24", "-O2"])
def test_a_kernel_with_few_registers_builds(flag):
    kernel = "__global__ void __launch_bounds__(1024, 2) k(float* a) { atomicAdd(a, 1.f); __syncthreads(); a[1] = 2; }"
    assert notes_of(kernel, "-arch=sm_90", flag) == ("", True)


def test_builds_that_cannot_be_exact_say_so():
    kernel = "__global__ void k(float* a) { atomicAdd(a, 1.f); }"
    assert "stay as they are" in notes_of(kernel, "-G")[0]
    assert (
        "compare-and-swap" in notes_of("__global__ void k(__nv_bfloat16* a) { atomicAdd(a, a[1]); }", "-arch=sm_80")[0]
    )
    assert "-dlto" in ordito(*PRESET, "nvcc", "-dlto", "-dc", "k.cu", code=2).stderr


def test_a_file_without_such_adds_is_left_alone():
    write("k.cu", "__global__ void k(int* a) { atomicAdd(a, 1); }")
    ordito(*PRESET, "nvcc", "-ptx", "k.cu")
    assert Path("k.ptx").read_text() == run("nvcc", "-ptx", "k.cu", "-o", "-").stdout


@needs_gpu
@pytest.mark.parametrize("name", ["types", "memories", "launches"])
def test_sums_are_exact_without_the_preset_too(program, name):
    done = run(program, name)
    assert done.returncode == 0, done.stderr


@needs_gpu
def test_kernels_that_look_at_their_sums_are_right_and_named(program):
    done = run(program, "readers")
    assert done.returncode == 0, done.stderr
    assert "use_old_value(float*, float*, float*): an add through argument 1" in done.stderr
    assert "read_and_overwrite(float*, float*, float*): it reads or writes" in done.stderr
    assert "push" not in done.stderr


@needs_gpu
def test_nothing_drifts_in_silence(program):
    assert "are not exact here" in run(program, "unseen").stdout
    lost = run(program, "types", ORDITO_ATOMICS="/nowhere.so")
    assert lost.returncode == 2 and "--preset atomics" in lost.stderr
    small = run(program, "types", ORDITO_SHADOW_MIB="1")
    assert small.returncode != 0 and "ran out of shadow memory" in small.stderr


@needs_gpu
def test_a_trace_finds_that_the_twins_repeat(program):
    kernels = report("trace", "--preset", "atomics", "--", program, "types")["kernels"]
    assert {kernel["verdict"] for kernel in kernels} == {"repeats"}
    assert "add_pairs(__half2*)" in [kernel["name"] for kernel in kernels]


@needs_gpu
def test_the_accumulator_is_exact_under_fast_math():
    flags = ["-std=c++17", "-arch=native", "--use_fast_math", "-DWITH_ACCUMULATOR", f"-I{ROOT}/kernels/include"]
    subprocess.run(["nvcc", *flags, SOURCE, "-o", "sums"], check=True)
    assert run("./sums", "accumulator").returncode == 0


EXTENSION = """
import torch
from torch.utils.cpp_extension import load_inline
kernel = '''
#include <ATen/cuda/Atomic.cuh>
#include <ATen/core/Tensor.h>
#include <torch/library.h>
template <class T> __global__ void add(const T* terms, T* sum) { gpuAtomicAdd(sum, terms[blockIdx.x]); }
void add_up(at::Tensor terms, at::Tensor sum) {
  if (sum.scalar_type() == at::kHalf) add<<<3, 1>>>(terms.data_ptr<at::Half>(), sum.data_ptr<at::Half>());
  else add<<<3, 1>>>(terms.data_ptr<float>(), sum.data_ptr<float>());
}
TORCH_LIBRARY(mine, m) { m.def("add_up", add_up); }
'''
load_inline("mine", "", kernel, is_python_module=False, no_implicit_headers=True)
for dtype, large in (torch.float32, 2**24), (torch.float16, 2**11):
    total = torch.full((), large, dtype=dtype, device="cuda")
    torch.ops.mine.add_up(torch.full((3,), 0.75, dtype=dtype, device="cuda"), total)
    print(total.item() - large)
"""


@needs_gpu
def test_a_pytorch_extension_that_is_built_just_in_time():
    pytest.importorskip("torch", reason="skipped: torch is not installed")
    done = ordito("exec", "--preset", "atomics", *python(EXTENSION), env={"TORCH_EXTENSIONS_DIR": os.getcwd()})
    assert done.stdout.split() == ["2.0", "2.0"]  # Added one by one, each term would be lost.
