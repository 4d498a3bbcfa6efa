"""The preset `atomics` without a GPU: builds, and the twins as far as ptxas."""

import subprocess
from pathlib import Path

import pytest
from conftest import BINARY, ROOT, needs, ordito, write
from generated_kernels import Kernel

HERE = Path(__file__).parent
TOOLS = Path(BINARY).parent / "tests"
pytestmark = [needs("nvcc"), pytest.mark.skipif(not (TOOLS / "twins").exists(), reason="skipped: built without CUDA")]

PRESET = ["exec", "--preset", "atomics", "--"]
ADD = "__global__ void k(float* a) { atomicAdd(a, 1.f); }"


def built(kernel, *flags):
    """Builds k.fatbin under the preset, and gives what the build says."""
    headers = {"bfloat": "#include <cuda_bf16.h>\n", "half": "#include <cuda_fp16.h>\n"}
    write("k.cu", "".join(line for word, line in headers.items() if word in kernel) + kernel)
    return ordito(*PRESET, "nvcc", *(flags or ["-arch=sm_90"]), "-fatbin", "k.cu").stderr


def lines_of_twins(image, gpu=90, *source_and_version):
    """What each kernel would become on such a GPU. ptxas must take the twins without a word."""
    Path("twins").mkdir(exist_ok=True)
    lines = subprocess.check_output(
        [TOOLS / "twins", image, str(gpu), "twins", *map(str, source_and_version)], text=True
    ).splitlines()
    for twin in Path("twins").iterdir():
        target = twin.read_text().split()[3]
        command = ["ptxas", "-c", "-maxrregcount=64", f"-arch={target}", twin]  # As the driver links it.
        assert subprocess.check_output(command, stderr=subprocess.STDOUT) == b""
        twin.unlink()
    return [line.split("\t") for line in lines]


def twins_of(*arguments):
    return [line[1:] for line in lines_of_twins(*arguments)]


@pytest.mark.parametrize(
    ("body", "note", "becomes"),
    [
        ("b[1] = atomicAdd(a, 1.f);", "through argument 1 stays as it is: the kernel uses the value", "plain"),
        ("b[1] = atomicAdd(b, 1.f); atomicAdd(a, 2.f);", "through argument 2 stays", "twin"),
        ("atomicAdd(a, 1.f); __threadfence(); b[0] = 1;", "a fence follows", "plain"),
        ("atomicAdd(a, 1.f); copy(a, b);", "not inlined, and may read a sum", "plain"),
        ("atomicAdd_system(a, 1.f);", "system scope", "plain"),
        (
            "int s = 0, *w = (int*)a;"
            "for (int t; (t = atomicCAS(w, s, __float_as_int(__int_as_float(s) * *b))) != s;) s = t;",
            "compare-and-swap",
            "plain",
        ),
        (
            "while (atomicCAS((int*)b, 0, 1)); *(volatile float*)a += 2; __threadfence(); atomicExch((int*)b, 0);",
            "under a lock",
            "plain",
        ),
        ("while (atomicOr((int*)b, 1)); *(volatile float*)a += 2; atomicAnd((int*)b, 0);", "under a lock", "plain"),
        ("(*(Adder**)b)->add(a); if (!a) *(Adder**)b = new Adder;", "through a pointer", "plain"),
    ],
)
def test_the_build_and_the_launch_name_the_adds_that_are_left(body, note, becomes):
    start = "__device__ __noinline__ void copy(float* a, float* b) { *b = *a; }\n"
    start += "struct Adder { __device__ virtual void add(float* a) { atomicAdd(a, 1.f); } };\n"
    said = built(start + "__global__ void k(float* a, float* b) {" + body + "}")
    ((kind, *notes),) = twins_of("k.fatbin")
    assert "k.cu: k(float*, float*): " in said and note in said
    assert kind == becomes and note in " ".join(notes)


@pytest.mark.parametrize("gpu", [75, 80, 90, 120])
def test_every_generation_has_twins_without_a_note(gpu):
    if f"sm_{gpu}" not in subprocess.check_output(["nvcc", "--list-gpu-code"], text=True):
        pytest.skip(f"skipped: this nvcc has no sm_{gpu}")
    vector = "atomicAdd((float4*)a, {1, 2, 3, 4});" * (gpu >= 90)
    body = "__shared__ float s[9]; atomicAdd(s + 1, *a); __syncthreads();"
    body += f"atomicAdd(a - 3, sin(*b) + s[threadIdx.x]); atomicAdd(b, table[2]); atomicAdd(c, c[1]); {vector}"
    assert (
        built(
            "__constant__ double table[4]; __global__ void k(float* a, double* b, __half2* c) {" + body + "}",
            f"-arch=sm_{gpu}",
        )
        == ""
    )
    assert twins_of("k.fatbin", gpu) == [["twin"]]


@pytest.mark.parametrize(
    "flags",
    [
        "-arch=sm_90 -maxrregcount=24 -Xptxas=-Werror,--warn-on-spills",
        "-gencode=arch=compute_90,code=sm_90",
        "-gencode=arch=compute_90,code=compute_90 -Xfatbin=-compress=false",
        "-arch=sm_90a -Xfatbin=-compress-all --compress-mode=speed",
        "-arch=sm_90 -Xfatbin=-compress-all --compress-mode=size",
        "-arch=sm_80",
    ],
)
def test_the_ptx_is_found_however_it_was_stored(flags):
    assert built(ADD.replace(" k(", " __launch_bounds__(1024, 2) k("), *flags.split()) == ""
    assert twins_of("k.fatbin", 90, 80 if "80" in flags else 90) == [["twin"]]


def test_each_target_is_judged_by_its_own_code():
    kernel = ADD.replace("}", "\n#if __CUDA_ARCH__ < 900\n__threadfence();\n#endif\n}")
    built(kernel, "-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=sm_90")
    assert [twins_of("k.fatbin", gpu)[0][0] for gpu in (80, 90)] == ["plain", "twin"]


def test_a_twin_fuses_no_more_than_its_kernel():
    write(
        "k.ptx",
        Kernel(0).ptx().split(".visible")[0]
        + ".entry k(.param .u64 a) { .reg .f32 %x; .reg .b64 %a;"
        + "ld.param.u64 %a, [a]; ld.f32 %x, [%a]; mul.f32 %x, %x, %x; red.add.f32 [%a+4], %x; }",
    )
    for fuses in "true", "false":
        subprocess.run(["ptxas", "-arch=sm_90", "-lineinfo", f"--fmad={fuses}", "k.ptx", "-o", "k.cubin"], check=True)
        subprocess.run([TOOLS / "twins", "k.cubin", "90", "."], check=True)
        assert ("mul.rn.f32 %x," in Path("0.ptx").read_text()) == (fuses == "false")


@pytest.mark.parametrize("gpu", [75, 86, 90, 120])
def test_machine_code_that_adds_floats_is_named(gpu):
    if f"sm_{gpu}" not in subprocess.check_output(["nvcc", "--list-gpu-code"], text=True):
        pytest.skip(f"skipped: this nvcc has no sm_{gpu}")
    add = "atomicAdd(a + threadIdx.x, a[99]);"
    swap = "int s = 0, *w = (int*)a; for (int t; (t = atomicCAS(w, s, %s)) != s;) s = t;"
    kernels = [
        *((name, add, True) for name in ("float", "double", "__half2", "__half", "__nv_bfloat16")),
        ("float", "__shared__ float s[9]; atomicAdd(s + int(a[threadIdx.x]), *a); __syncthreads(); *a = *s;", True),
        ("float", swap % "__float_as_int(__int_as_float(s) - a[9])", True),
        ("float", "deposit(a);", True),
        ("float", "a[9] += 2;" + swap % "max(s, 5) + 1", False),
        ("float", "copy(a);", False),
        *((name, add, False) for name in ("int", "unsigned long long")),
    ]
    source = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n"
    source += "__device__ __noinline__ void deposit(float* a) { atomicAdd(a, 1); }"
    source += "__device__ __noinline__ void copy(float* a) { *a += a[1]; }"
    source += "".join(
        f'extern "C" __global__ void k{n:02}({t}* a) {{ {body} }}' for n, (t, body, _) in enumerate(kernels)
    )
    for linking in [], ["-rdc=true", "-dlink"]:
        subprocess.run(
            ["nvcc", f"-arch=sm_{gpu}", *linking, "-cubin", write("k.cu", source), "-o", "k.cubin"], check=True
        )
        found = {symbol: notes for symbol, *notes in lines_of_twins("k.cubin", gpu) if symbol.startswith("k")}
        assert ["only machine code" in each[-1] for each in found.values()] == [adds for *_, adds in kernels]


def test_the_twin_is_made_from_the_narrow_ptx_that_the_machine_code_came_from():
    kernel = ADD.replace("}", "\n#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n__threadfence();\n#endif\n}")
    subprocess.run(["nvcc", "-arch=sm_90a", "-fatbin", write("k.cu", kernel)], check=True)
    assert "a fence follows" in twins_of("k.fatbin")[0][1]


def build_with_ptx_for_another_gpu(head, body):
    write("k.cu", f"{head} {{\n#ifdef __CUDA_ARCH__\n{body}\n#endif\n}}")
    targets = ["-gencode=arch=compute_80,code=compute_80", "-gencode=arch=compute_90,code=sm_90"]
    subprocess.run(["nvcc", *targets, f"-I{ROOT}/kernels/include", "-fatbin", "k.cu"], check=True)


@pytest.mark.parametrize(
    ("body", "note"),
    [
        ("atomicAdd(a + threadIdx.x, 1.f);", None),
        ("atomicAdd(a + (__CUDA_ARCH__ < 900 ? 1 : 2), 1.f);", "ORDITO_BORROW_PTX"),
        ("if (__CUDA_ARCH__ >= 900) atomicAdd(a, 1.f);", "lacks them"),
    ],
)
def test_ptx_for_another_gpu_serves_only_if_it_assembles_to_the_code_that_runs(body, note, monkeypatch):
    build_with_ptx_for_another_gpu("__global__ void k(float* a)", body)
    ((kind, *notes),) = twins_of("k.fatbin")
    assert (kind, notes) == ("twin", []) if note is None else kind == "plain" and note in notes[0]
    monkeypatch.setenv("ORDITO_BORROW_PTX", "other,1k")
    assert twins_of("k.fatbin")[0][0] == ("plain" if note == "lacks them" else "twin")


@pytest.mark.parametrize("beside", ["", "if (__CUDA_ARCH__ >= 900) atomicAdd(a, 1.f);"])
def test_an_accumulator_hides_no_add_that_borrowed_ptx_lacks(beside):
    head = (
        "#include <ordito/exact/accumulator.hpp>\n__global__ void k(float* a, ordito::exact::Accumulator<float> sums)"
    )
    build_with_ptx_for_another_gpu(head, "sums.add(0, *a);" + beside)
    ((kind, *notes),) = twins_of("k.fatbin")
    assert (kind, ["lacks them" in note for note in notes]) == ("plain", [True] if beside else [])


OLD = """.version 5.0
.target sm_50
.address_size 64
.entry k(.param .u64 a) { .reg .f32 %x; .reg .b64 %a; .reg .b32 %r, lanes; .reg .pred %p; .shared .f32 own[4];
ld.param.u64 %a, [a]; ld.f32 %x, [%a]; shfl.down.b32 %x, %x, 1, 31; setp.gt.f32 %p, %x, 0f00000000;
@%p vote.ballot.b32 %r, %p; mov.u32 lanes, own; red.shared.add.f32 [lanes], %x; red.add.f32 [%a+4], %x; }"""


@pytest.mark.parametrize(("gpu", "version"), [(75, 85), (86, 85), (90, 87), (100, 87), (120, 87), (121, 88), (120, 90)])
def test_twins_assemble_from_old_ptx_for_every_generation_and_driver(gpu, version):
    if f"sm_{gpu}" not in subprocess.check_output(["nvcc", "--list-gpu-code"], text=True):
        pytest.skip(f"skipped: this nvcc has no sm_{gpu}")
    assert twins_of(write("k.ptx", OLD), gpu, 50, version) == [["twin"]]


def test_a_counter_that_hands_out_places_is_named_and_one_that_hands_out_work_is_not():
    write("k.cu", "__global__ void k(int* n, float* a) { a[atomicAdd(n, 1)] = threadIdx.x; }")
    write("k.cu", Path("k.cu").read_text() + "__global__ void l(int* n, float* a) { a[atomicAdd(n, 1)] *= 3; }")
    subprocess.run(["nvcc", "-arch=sm_90", "-fatbin", "k.cu"], check=True)
    assert twins_of("k.fatbin") == [["plain", "an integer atomic hands out the places of its results"], ["plain"]]


def test_of_cubs_scans_those_of_floats_get_twins():
    source = "#include <cub/device/device_scan.cuh>\n" + "".join(
        f"void scan(void* room, size_t n, {name}* a) {{ cub::DeviceScan::InclusiveSum(room, n, a, a, 1 << 20); }}"
        for name in ("float", "double", "int")
    )
    subprocess.run(["nvcc", "-std=c++17", "-arch=sm_90", "-fatbin", write("k.cu", source)], check=True)
    found = twins_of("k.fatbin")
    assert found.count(["twin"]) == 2 and all(len(each) == 1 for each in found)


def test_builds_that_cannot_be_exact_say_so():
    assert "stay as they are" in built(ADD, "-G")
    assert "compare-and-swap" in built("__global__ void k(__nv_bfloat16* a) { atomicAdd(a, a[1]); }", "-arch=sm_80")
    assert "-dlto" in ordito(*PRESET, "nvcc", "-dlto", "-dc", "k.cu").stderr


def test_a_file_without_such_adds_is_left_alone():
    write("k.cu", "__global__ void k(int* a) { *a = 1; }")
    ordito(*PRESET, "nvcc", "-cubin", "k.cu", "-o", "ours")
    subprocess.run(["nvcc", "-cubin", "k.cu", "-o", "plain"], check=True)
    assert Path("ours").read_bytes() == Path("plain").read_bytes()


@pytest.mark.parametrize("name", ["atomics", "launches"])
def test_the_programs_for_the_gpu_build_and_load_the_library(name):
    warnings = "-Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers,-Werror"
    ordito(*PRESET, "nvcc", "-std=c++17", "-arch=sm_90", warnings, HERE / f"{name}.cu", "-o", "program")
    lost = subprocess.run(["./program"], env={"ORDITO_ATOMICS": "/nowhere.so"}, capture_output=True, text=True)
    assert lost.returncode == 2 and "--preset atomics" in lost.stderr


def test_the_twins_of_generated_kernels_assemble():
    kinds = [twins_of(write("k.ptx", Kernel(seed, gpu).ptx()), gpu)[0][0] for seed in range(8) for gpu in (75, 90)]
    assert kinds.count("twin") > len(kinds) / 2
