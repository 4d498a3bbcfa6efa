"""The preset `atomics` and the accumulator in running programs. All of this needs a GPU."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BINARY, ROOT, needs, needs_gpu, ordito, python, report, write

HERE = Path(__file__).parent
pytestmark = [needs_gpu, needs("nvcc")]

PRESET = ["exec", "--preset", "atomics", "--"]
OTHER_FLAGS = ["-rdc=true", "--default-stream=per-thread", "--use_fast_math", "-cudart=shared"]


@pytest.fixture(scope="module", params=["built under it", "with other flags", "not rebuilt"])
def start(request, tmp_path_factory):
    """Gives the words that start a test program with exact adds."""
    folder = tmp_path_factory.mktemp("atomics")

    def words(name):
        command = ["nvcc", "-std=c++17", "-arch=sm_90", HERE / f"{name}.cu", "-o", folder / name]
        if not (folder / name).exists():
            if request.param == "not rebuilt":
                subprocess.run(command, check=True)
            else:
                ordito(*PRESET, *command, *OTHER_FLAGS * (request.param == "with other flags"))
        return [*[BINARY, *PRESET] * (request.param == "not rebuilt"), folder / name]

    return words


def run(*command, **environment):
    return subprocess.run(command, capture_output=True, text=True, timeout=20, env={**os.environ, **environment})


@pytest.mark.parametrize(
    "words",
    [f"atomics {name}" for name in ("types", "memories", "groups", "shared", "variables")]
    + [f"atomics growth {call}" for call in ("sync", "copy", "free", "load", "pin")]
    + [f"launches {name}" for name in ("calls", "attributes", "threads", "graphs", "instances", "loops", "updates")],
)
def test_sums_are_exact_and_nothing_is_said(start, words):
    done = run(*start(words.split()[0]), *words.split()[1:])
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("words", "notes"),
    [
        (
            "atomics readers",
            [
                "use_old_value may still vary: an add through argument 1",
                "read_and_overwrite may still vary: it reads or writes",
                "double_in_turns may still vary: it reads or writes",
                "follow_sum may still vary: it reads or writes",
                "wait_for_sum may still vary: its adds stay",
            ],
        ),
        ("launches left_alone", ["add_and_meet may still vary: its adds stay", "system scope"]),
        ("launches beside_waiter", ["add_ones may still vary: its adds stay as they are: its twin cannot be loaded"]),
        ("launches large_arguments", ["add_with_large_arguments may still vary: its adds stay"]),
    ],
)
def test_kernels_that_keep_their_adds_are_right_and_named(start, words, notes):
    done = run(*start(words.split()[0]), words.split()[1])
    assert done.returncode == 0 and all(note in done.stderr for note in notes), done.stderr
    assert len(done.stderr.splitlines()) == len(notes), done.stderr


def test_a_shadow_without_room_says_so(start):
    assert "no memory for their shadow" in run(*start("atomics"), "growth", "sync", ORDITO_SHADOW_MIB="8").stderr


@pytest.mark.parametrize("words", ["atomics types", "atomics growth sync", "launches graphs"])
def test_a_trace_finds_that_the_twins_repeat(start, words):
    found = report("trace", "--", *start(words.split()[0]), *words.split()[1:])
    assert {kernel["verdict"] for kernel in found["kernels"]} == {"repeats"}
    assert not any("ordito" in kernel["name"] for kernel in found["kernels"])


def built(source, *flags):
    """With the flags of a first line `// nvcc: FLAGS`."""
    flags = [*flags, *"".join(re.findall("^// nvcc: (.*)", source.read_text())).split()]
    subprocess.run(["nvcc", "-O2", "-std=c++17", "-arch=sm_90", *flags, source, "-o", "program"], check=True)
    return "./program"


@pytest.mark.parametrize("source", sorted((HERE / "valid").glob("*.cu")), ids=lambda path: path.stem)
def test_what_works_plainly_works_cured(source):
    assert ordito(*PRESET, built(source)).stdout.startswith("right")


def test_a_trace_fails_a_twin_that_is_another_program():
    command = ["trace", "--json", "--preset", "atomics", "--", built(HERE / "valid/older_ptx_other_branch.cu")]
    (kernel,) = json.loads(ordito(*command, env={"ORDITO_BORROW_PTX": "add"}, code=1).stdout)["kernels"]
    assert kernel["verdict"] == "miscured"


LOST_TERMS = """
#include <cuda_fp16.h>
__global__ void count(__half* few, float* many) {
  atomicAdd(few, __half(1));
  atomicAdd(many + 1, threadIdx.x % 2 ? 1e30f : -1e30f);
}
__global__ void cancel(float* sum) { atomicAdd(sum, threadIdx.x == 0 ? 1e30f : threadIdx.x == 31 ? -1e30f : 1.f); }
__global__ void through_shared(float* out) {
  __shared__ __half count;
  __shared__ float sums[2];
  if (threadIdx.x == 0) count = 0, sums[0] = sums[1] = 0;
  __syncthreads();
  for (int k = 0; k < 128; ++k) {
    const float x = 100 + sinf(k * 32 + threadIdx.x);
    atomicAdd(&count, __half(1)), atomicAdd(sums, x), atomicAdd(sums + 1, x * x);
  }
  __syncthreads();
  out[0] = sums[0] / float(count), out[1] = sums[1] / 4096 - sums[0] * sums[0] / 4096 / 4096;
}
int main() {
  float* words;
  cudaMalloc(&words, 1024);
  cudaMemset(words, 0, 1024);
  count<<<100, 256>>>((__half*)words, words);
  cancel<<<1, 32>>>(words + 9);
  through_shared<<<1, 32>>>(words + 20);
  return cudaDeviceSynchronize();
}
"""


def test_a_trace_passes_twins_whose_kernels_round_most_of_their_terms_away():
    found = report("trace", "--preset", "atomics", "--", built(write("lost.cu", LOST_TERMS)))
    assert [kernel["verdict"] for kernel in found["kernels"]] == ["repeats"] * 3


def test_generated_kernels_give_the_same_plainly_cured_and_traced():
    command = [sys.executable, HERE / "generated_kernels.py", "0", os.environ.get("GENERATED_KERNELS", "50")]
    plain, judge = (subprocess.check_output([*command, *more], text=True) for more in ([], ["with barriers"]))
    cured = ordito(*PRESET, *command)
    assert set(cured.stdout.splitlines()) <= set((plain + judge).splitlines()) and "assembled" not in cured.stderr
    for presets in [], ["--preset", "atomics"]:  # Under the preset a trace also holds each twin against its kernel.
        assert set(judge.splitlines()) <= set(
            ordito("trace", *presets, "--", *command, "with barriers").stderr.splitlines()
        )


def test_the_accumulator_is_exact_under_fast_math():
    flags = ["-std=c++17", "-arch=native", "--use_fast_math", "-DWITH_ACCUMULATOR", f"-I{ROOT}/kernels/include"]
    subprocess.run(["nvcc", *flags, HERE / "atomics.cu", "-o", "sums"], check=True)
    assert run("./sums", "accumulator").returncode == 0


SCANS = """
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/scan.h>
template <class T> int scan(int count) {
  thrust::host_vector<T> terms(count);
  for (int i = 0; i < count; ++i) terms[i] = T(1) / (1 + i % 977);
  thrust::device_vector<T> given = terms, first(count), again(count);
  thrust::inclusive_scan(given.begin(), given.end(), first.begin());
  for (int run = 0; run < 30; ++run) {
    thrust::inclusive_scan(given.begin(), given.end(), again.begin());
    if (first != again) return 1;
  }
  const thrust::host_vector<T> sums = first;
  long double sum = 0;
  for (int i = 0; i < count; ++i) if (fabsl(sums[i] / (sum += terms[i]) - 1) > 1e-4) return 2;
  return 0;
}
int main() { return scan<float>(20000001) + scan<double>(3000001) + scan<float>(70001) + scan<float>(5); }
"""


def test_thrusts_scans_repeat():
    subprocess.run(["nvcc", "-std=c++17", "-O2", "-arch=sm_90", write("scans.cu", SCANS), "-o", "scans"], check=True)
    assert run("./scans").returncode in (1, 2, 3)
    assert ordito(*PRESET, "./scans").stderr == ""
    assert "miscured" not in ordito("trace", "--json", "--preset", "atomics", "--", "./scans", code=None).stdout


def test_cusparses_products_repeat():
    subprocess.run(["nvcc", "-std=c++17", "-O2", HERE / "sparse.cu", "-lcusparse", "-o", "sparse"], check=True)
    assert run("./sparse").returncode == 1
    assert ordito(*PRESET, "./sparse").stderr == ""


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


def test_a_pytorch_extension_that_is_built_just_in_time():
    pytest.importorskip("torch", reason="skipped: torch is not installed")
    done = ordito("exec", "--preset", "atomics", *python(EXTENSION), env={"TORCH_EXTENSIONS_DIR": os.getcwd()})
    assert done.stdout.split() == ["2.0", "2.0"]  # Added one by one, each term would be lost.
