"""The preset `order` without a GPU: which kernels run in rounds, and their twins as far as ptxas."""

import subprocess
from pathlib import Path

import generated_atomics
import pytest
from conftest import ROOT, ordito, write
from test_atomics import HERE, TOOLS, lines_of_twins, pytestmark  # noqa: F401

HEADERS = "".join(
    f"#include <{name}>\n"
    for name in ["cuda_fp16.h", "cuda/atomic", "cooperative_groups.h", "ordito/exact/accumulator.hpp"]
)
APPEND = "b[atomicAdd(a, 1)] = threadIdx.x;"
OWN = "__shared__ int s[64]; int* w = s + *b; atomicMin(w, *a); __syncwarp(); %s atomicMax(w, *c); *b = s[*c];"
SUMS = "using namespace ordito::exact; const Accumulator<%s> sums(a, 9);"
BODIES = {
    "appends": (APPEND, "rounds"),
    "counts": ("atomicAdd(a, 1); atomicMax(b, *a);", "plain"),
    "adds": ("atomicAdd((float*)a, 1.f);", "twin"),
    "adds_and_appends": ("atomicAdd((float*)b, 1.f);" + APPEND, "rounds"),
    "adds_before_fence": ("atomicAdd((float*)a, 1.f); __threadfence(); *b = 1;", "rounds"),
    "reads_sum": ("*b = atomicAdd((double*)a, 1.5);", "rounds"),
    "locks": ("while (atomicCAS(a, 0, 1)); *b += 2; __threadfence(); atomicExch(a, 0);", "rounds"),
    "swaps_half": ("*b = atomicCAS((unsigned short*)a, 0, 1);", "rounds"),
    "sets_and_clears": ("atomicOr(a, b[threadIdx.x]); atomicAnd(a, *b);", "rounds"),
    "clash_in_block": (OWN % "", "rounds"),
    "clash_in_own_word": (OWN % "*(volatile int*)w = 0; __syncwarp();", "plain"),
    "clash_after_barrier": (OWN % "*(volatile int*)w = 0; __syncthreads();", "rounds"),
    "clash_of_lanes": (
        "__shared__ int s[9]; int* w = s + *b; *w = 0; __syncwarp(); *a ? atomicAdd(w, *b) : atomicMax(w, 9); *b = *s;",
        "rounds",
    ),
    "reads_block_as_vector": (
        'int x; asm("{ .reg .b32 t<3>; mov.v4.u32 {%0, t0, t1, t2}, %ctaid; }" : "=r"(x)); b[atomicAdd(a, 1)] = x;',
        "'mov'",
    ),
    "accumulates_by_call": (SUMS % "float" + "add_to(sums, *c);", "plain"),
    "accumulates": (SUMS % "float" + "sums.add(b[threadIdx.x], *c);", "plain"),
    "accumulates_doubles": (SUMS % "double" + "for (int k = 0; k < *c; ++k) sums.add(b[k], k);", "plain"),
    "accumulates_in_block": (
        SUMS % "float" + "__shared__ int s[99]; BlockAccumulator<float> own(s, 9); own.add(*b, *c); own.flush(sums);",
        "plain",
    ),
    "rounds_sums": (SUMS % "float" + "sums.round((float*)b);", "plain"),
    "accumulates_and_appends": (SUMS % "float" + "sums.add(*c, 1);" + APPEND, "rounds"),
    "loads_count": ("cuda::atomic_ref<int, cuda::thread_scope_device> r(*a); ++r; b[threadIdx.x] = r;", "rounds"),
    "votes": ("if (*b > threadIdx.x) return;" + APPEND + "*a = __syncthreads_and(*b) + __any_sync(~0, *b);", "rounds"),
    "coalesces": ("b[atomicAdd(a, cooperative_groups::coalesced_threads().size())] = 1;", "rounds"),
    "sets_condition": ("atomicAdd((float*)a, 1.f); cudaGraphSetConditional(*b, 1);", "twin"),
    "in_system": ("b[atomicAdd_system(a, 1)] = 1;", "system scope"),
    "waits_for_host": ("while (!*(volatile int*)c);" + APPEND, "only the host or another kernel"),
    "polls_by_add": ("while (!atomicAdd(c, 0));" + APPEND, "only the host or another kernel"),
    "in_cluster": (APPEND + "cooperative_groups::this_cluster().sync();", "clusters"),
    "named_barrier": (APPEND + 'asm volatile("bar.sync 1, 64;");', "a part of a block"),
    "calls": ("*b = take(a);", "not inlined"),
    "reads_half": ("*(__half*)b = atomicAdd((__half*)a, 1.f);", "'f16'"),
}


@pytest.fixture(autouse=True)
def under_order(monkeypatch):
    monkeypatch.setenv("ORDITO_ORDER", "1")


def test_what_runs_in_rounds_and_what_is_named():
    kernels = [
        f'extern "C" __global__ void {k}(int* a, int* b, int* c) {{ {body} }}' for k, (body, _) in BODIES.items()
    ]
    callees = [
        "int take(int* a) { return atomicAdd(a, 1); }",
        "void add_to(ordito::exact::Accumulator<float> s, int k) { s.add(k, k); }",
    ]
    write("k.cu", HEADERS + "\n".join([*(f"__device__ __noinline__ {each}" for each in callees), *kernels]))
    flags = "-arch=sm_90", "-std=c++17", f"-I{ROOT}/kernels/include", "-fatbin"
    said = ordito("exec", "--preset", "order", "--", "nvcc", *flags, "k.cu").stderr
    found = {name: rest for name, *rest in lines_of_twins("k.fatbin")}
    for name, (_, expected) in BODIES.items():
        if expected in ("rounds", "plain", "twin"):
            assert found[name] == [expected] and f": {name}: " not in said, name
        else:
            assert found[name][0] == "plain" and found[name][-1].startswith("its atomics keep their own order"), name
            assert expected in found[name][-1] and f": {name}: {found[name][-1]}" in said, name


@pytest.mark.parametrize(
    ("body", "skips"),
    [
        ("if (c[threadIdx.x])" + APPEND, True),
        ('if (c[threadIdx.x]) printf("%d", atomicAdd(a, 1));', True),
        ("if (__any_sync(~0, c[threadIdx.x]))" + APPEND, False),
        ("__syncthreads();" + APPEND, False),
        ("if (own())" + APPEND, False),
        (
            'int x; asm("{ .reg .b32 t<3>; mov.v4.u32 {%0, t0, t1, t2}, %tid; }" : "=r"(x)); b[atomicAdd(a, 1)] = x;',
            False,
        ),
    ],
)
def test_only_threads_that_know_of_no_others_are_tried(body, skips):
    assert ("_tries bra" in twin_of(body)) == skips


def twin_of(body):
    own = "__device__ __noinline__ int own() { return threadIdx.x; }"
    write("k.cu", f"#include <cstdio>\n{own} __global__ void k(int* a, int* b, int* c) {{ {body} }}")
    ordito("exec", "--preset", "order", "--", "nvcc", "-arch=sm_90", "-fatbin", "k.cu")
    assert lines_of_twins("k.fatbin")[0][1:] == ["rounds"]
    subprocess.run([TOOLS / "twins", "k.fatbin", "90", "."], check=True)
    return Path("0.ptx").read_text()


@pytest.mark.parametrize(("word", "is_tried"), [("b", True), ("c", False)])
def test_a_trial_ends_before_a_load_that_may_race(word, is_tried):
    twin = twin_of(f"if (threadIdx.x > *{word}) atomicMax(c, threadIdx.x); if (threadIdx.x % 9 == 0) atomicExch(a, 1);")
    kernel = twin[twin.index(".entry") :]
    assert (kernel.index("ld.global.u32") < kernel.index("_tries bra")) == is_tried


@pytest.mark.parametrize("gpu", [75, 120])
def test_the_twins_of_generated_kernels_assemble(gpu):
    Path("k.cu").write_text(generated_atomics.program(gpu, 2))
    ordito("exec", "--preset", "order", "--", "nvcc", "-std=c++17", f"-arch=sm_{gpu}", f"-I{HERE}", "-fatbin", "k.cu")
    assert [line[1:] for line in lines_of_twins("k.fatbin", gpu) if "generated" in line[0]] == [["rounds"]] * 2
