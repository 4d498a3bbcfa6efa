"""<ordito/exact/accumulator.hpp> under other compilers and flags than ours."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, needs, write

INCLUDE = f"-I{ROOT}/kernels/include"
HOST = """
#include <cstdio>
#include <ordito/exact/accumulator.hpp>
#include <vector>
int main() {
  std::vector<long> memory(ordito::exact::Accumulator<float>::bytes(2));
  const ordito::exact::Accumulator<float> sums(memory.data(), 2);
  for (const float x : {1e30F, 0x1p24F, 1.0F, 0x1p-149F, -1e30F}) sums.add(0, x);
  for (int i = 0; i < 3; ++i) sums.add(1, 0x1p-149F);
  unsigned bits[2];
  float out[2];
  sums.round(out);
  memcpy(bits, out, sizeof bits);
  std::printf("%x %x", bits[0], bits[1]);
}
"""
KERNEL = b"""
#include <ordito/exact/accumulator.hpp>
template <class T>
__device__ void use(void* memory, T* out) {
  const ordito::exact::Accumulator<T> sums(memory, 9);
  __shared__ int words[ordito::exact::BlockAccumulator<T>::bytes(9) / 4];
  const ordito::exact::BlockAccumulator<T> block(words, 9);
  block.add(0, out[0]);
  block.flush(sums);
  sums.add(1, out[1]);
  sums.round(out);
}
__global__ void kernel(void* memory, float* a, double* b) { use(memory, a), use(memory, b); }
"""


def test_fast_math_on_the_host_changes_no_bit():
    flags = ["-std=c++17", "-O3", "-ffast-math", "-Wall", "-Wextra", "-Werror", INCLUDE]
    subprocess.run(["c++", *flags, write("sums.cpp", HOST), "-o", "sums"], check=True)
    # Just past the tie between 2^24 and 2^24 + 2, and three of the least subnormal.
    assert subprocess.check_output("./sums", text=True) == "4b800001 3"


SUMS = """
#include <cstdio>
#include <ordito/exact/sum.hpp>
#include <vector>
int main() {
  std::vector<TYPE> values(1 << 16);
  values.resize(std::fread(values.data(), sizeof(TYPE), values.size(), stdin));
  ordito::exact::Sum<TYPE> sum;
#pragma omp parallel for reduction(+ : sum) num_threads(3)
  for (const TYPE value : values) sum += value;
  const TYPE total = sum.value();
  std::fwrite(&total, sizeof total, 1, stdout);
}
"""


@pytest.mark.parametrize(("name", "dtype"), [("float", "f4"), ("double", "f8")])
def test_a_sum_is_an_exact_reduction_of_openmp(name, dtype):
    flags = ["-std=c++17", "-O2", "-ffast-math", "-fopenmp", "-Wall", "-Wextra", "-Werror", INCLUDE, f"-DTYPE={name}"]
    subprocess.run(["c++", *flags, write("sums.cpp", SUMS), "-o", "sums"], check=True)
    info, random = np.finfo(dtype), np.random.default_rng(1)
    wide = (random.normal(size=9000) * 2.0 ** random.integers(info.minexp - 9, info.maxexp - 9, 9000)).astype(dtype)
    least, below_two = info.smallest_subnormal, 2 - info.eps
    for values, expected in [
        ([], 0),
        ([*wide, 1, info.eps / 2, least, *-wide], 1 + info.eps),
        ([below_two] * 32768, below_two * 32768),
        ([info.max] * 9000 + [-info.max] * 9000 + [-least] * 9000, -least * 9000),
        ([1, -np.inf, -np.inf], -np.inf),
        ([np.inf, -np.inf], np.nan),
        ([np.nan] * 2048, np.nan),
    ]:
        total = subprocess.check_output("./sums", input=np.array(values, dtype).tobytes())
        assert total == np.array(expected, dtype).tobytes()


@needs("nvcc")
def test_nvrtc_needs_no_other_header():
    beside = Path(shutil.which("nvcc")).resolve().parents[1] / "lib64/libnvrtc.so"
    nvrtc, program = ctypes.CDLL(str(beside) if beside.exists() else "libnvrtc.so"), ctypes.c_void_p()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), KERNEL, b"k.cu", 0, None, None) == 0
    status = nvrtc.nvrtcCompileProgram(
        program, 3, (ctypes.c_char_p * 3)(INCLUDE.encode(), b"-std=c++17", b"-use_fast_math")
    )
    nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(1 << 20))
    assert (status, log.value.decode()) == (0, "")
