"""The preset `atomics` on a simulated driver, which runs nothing and prints each launch."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import BINARY, ordito, python, write

TOOLS = Path(BINARY).parent / "tests"
pytestmark = pytest.mark.skipif(not (TOOLS / "simulated").exists(), reason="skipped: built without CUDA")

PRESET = ["exec", "--preset", "atomics", "--"]

LAUNCHER = """
import sys
from ctypes import *
cu, module, kernel, launch = CDLL("libcuda.so.1"), c_void_p(), c_void_p(), c_void_p()
if len(sys.argv) > 2:
    CDLL(sys.argv[2]).ordito_atomics_attach()
cu.cuGetProcAddress_v2(b"cuLaunchKernel", byref(launch), 13000, c_uint64(0), None)
ptx = ".version 8.0\\n.target sm_90\\n.entry k(.param .u64 a) { " + sys.argv[1] + " }"
cu.cuModuleLoadData(byref(module), ptx.encode())
cu.cuModuleGetFunction(byref(kernel), module, b"k")
for call in cu.cuLaunchKernel, CFUNCTYPE(c_int, c_void_p, *[c_uint] * 7, *[c_void_p] * 3)(launch.value):
    assert call(kernel, 1, 1, 1, 32, 1, 1, 0, None, (c_void_p * 1)(addressof(given := c_uint64(42))), None) == 0
"""
EXACT = ["ordito_start_shadow", *["k_ordito_exact", "ordito_round_sums"] * 2]


def simulated(body, *library, launcher=LAUNCHER):
    environment = {"LD_LIBRARY_PATH": str(TOOLS / "simulated"), "XDG_CACHE_HOME": os.getcwd()}
    command = python(launcher, body, *library)[1:]
    if library:
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return ordito(*PRESET, *command, env=environment)


def test_a_twin_is_made_once_and_launched_in_its_kernels_place():
    assert simulated("red.add.u32 [%a], 1;").stdout.split() == ["k", "k"]
    assert simulated("red.add.f32 [%a], %x;").stdout.split() == ["assembled", *EXACT]
    assert simulated("red.add.f32 [%a], %x;").stdout.split() == EXACT
    late = simulated("red.add.f32 [%a], %x;", Path(BINARY).parent / "support/libordito_atomics.so")
    assert (late.stdout.split(), late.stderr) == (EXACT, "")


DEEP = """
#include <dlfcn.h>
void* find(const char* name) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name); }
void* open_own(void) { return dlopen("libown.so", RTLD_NOW | RTLD_DEEPBIND); }
"""


def test_a_library_that_binds_deeply_is_reached_and_keeps_its_search_path():
    Path("own").mkdir()
    for made in "deep.so", "own/libown.so":
        subprocess.run(
            ["cc", "-shared", "-fPIC", write("deep.c", DEEP), "-Wl,-rpath,$ORIGIN/own", "-o", made], check=True
        )
    finder = """
import ctypes, os
deep = ctypes.CDLL("./deep.so", os.RTLD_DEEPBIND)
deep.find.restype = deep.open_own.restype = ctypes.c_void_p
assert deep.open_own()
assert deep.find(b"cuLaunchKernel") == ctypes.cast(ctypes.CDLL(None).cuLaunchKernel, ctypes.c_void_p).value
"""
    ordito(*PRESET, *python(finder)[1:], env={"LD_LIBRARY_PATH": str(TOOLS / "simulated")})


def test_cusparses_product_is_ours_also_when_it_is_found_by_dlsym():
    stand_in = write(
        "sparse.c", "".join(f"int cusparse{name}() {{ return 0; }}" for name in ("SpMV", "SpMM", "Create"))
    )
    subprocess.run(["cc", "-shared", stand_in, "-Wl,-soname,libcusparse.so.12", "-o", "sparse.so"], check=True)
    finder = """
from ctypes import *
library, ours = CDLL("./sparse.so"), CDLL(None)
assert library.cusparseCreate() == 0
for name in "cusparseSpMV", "cusparseSpMM":
    assert cast(library[name], c_void_p).value == cast(ours[name], c_void_p).value
"""
    ordito(*PRESET, *python(finder)[1:])


def test_the_cache_survives_damage_and_runs_side_by_side():
    with ThreadPoolExecutor(6) as pool:
        assert all(done.stdout.split()[-5:] == EXACT for done in pool.map(simulated, ["red.add.f32 [%a], %x;"] * 6))
    (entry,) = Path("ordito/kernels").iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    assert simulated("red.add.f32 [%a], %x;").stdout.split() == ["assembled", *EXACT]


@pytest.mark.parametrize(
    ("more", "reason"), [("frobnicate %x;", "'frobnicate'"), ("mov.f32 %x, unassemblable;", "simulated error")]
)
def test_a_kernel_without_a_twin_runs_as_it_is_and_is_named_once(more, reason):
    done = simulated("red.add.f32 [%a], %x; " + more)
    assert done.stdout.split()[-2:] == ["k", "k"]
    (note,) = done.stderr.splitlines()
    assert note.startswith("ordito: k may still vary: its adds stay as they are") and reason in note


def test_a_process_that_ends_without_its_handlers_has_named_its_kernel():
    done = simulated("red.sys.add.f32 [%a], %x;", launcher=LAUNCHER + "import os; os._exit(0)")
    assert "k may still vary" in done.stderr


def test_the_library_that_held_an_image_may_be_closed():
    ptx = r".version 8.0\n.target sm_90\n.entry k(.param .u64 a) { red.add.f32 [%a], %x; }"
    subprocess.run(["cc", "-shared", write("k.c", f'const char image[] = "{ptx}";'), "-o", "k.so"], check=True)
    loading = "held = CDLL('./k.so'); cu.cuModuleLoadData(byref(module), held.image)"
    loading += "; import _ctypes; _ctypes.dlclose(held._handle)"
    launcher = LAUNCHER.replace("cu.cuModuleLoadData(byref(module), ptx.encode())", loading)
    assert simulated("", launcher=launcher).stdout.split() == ["assembled", *EXACT]


GRAPHS = """
from ctypes import *
cu = CDLL("libcuda.so.1")
def made(call, *arguments):
    assert getattr(cu, call)(byref(handle := c_void_p()), *arguments) == 0
    return handle
def kernel(name, body):
    ptx = f".version 8.0\\n.target sm_90\\n.entry {name}(.param .u64 a) {{ {body} }}"
    return made("cuModuleGetFunction", made("cuModuleLoadData", ptx.encode()), name.encode())
adds, plain = kernel("k", "red.add.f32 [%a], %x;"), kernel("other", "ret;")
class Kernel(Structure):
    _fields_ = [("function", c_void_p), ("sizes", c_uint * 7), ("arguments", POINTER(POINTER(c_uint64))),
                ("more", c_void_p * 3)]
def launch_of(function):
    return Kernel(function, (1, 1, 1, 32, 1, 1, 0), pointer(pointer(c_uint64(42))))
def node(graph, function, *before):
    earlier = (c_void_p * 9)(*before), c_size_t(len(before))
    return made("cuGraphAddKernelNode_v2", graph, *earlier, byref(launch_of(function)))
def count(call, handle, nulls=1):
    assert getattr(cu, call)(handle, *[None] * nulls, byref(found := c_size_t())) == 0
    return found.value
def run(executable):
    CDLL(None).puts(b"launch")
    assert cu.cuGraphLaunch(executable, None) == 0
def update(executable, graph):
    assert cu.cuGraphExecUpdate_v2(executable, graph, (c_void_p * 3)()) == 0
instance = lambda graph: made("cuGraphInstantiateWithFlags", graph, c_ulonglong(0))
graph, second = made("cuGraphCreate", 0), made("cuGraphCreate", 0)
"""
CURED = ["k_ordito_exact", "ordito_round_sums"]


def launches_of(script):
    """What each launch of a graph ran, and the notes."""
    done = simulated("", launcher=GRAPHS + script)
    return [each.split() for each in done.stdout.split("launch")[1:]], done.stderr


def test_a_graph_runs_a_twin_and_its_rounding_before_what_follows_and_stays_as_it_was():
    script = """
first = node(graph, adds)
node(graph, plain, first)
cu.cuGraphKernelNodeGetParams_v2(first, byref(held := Kernel()))
run(executable := instance(graph))
cu.cuGraphKernelNodeGetParams_v2(first, byref(now := Kernel()))
assert count("cuGraphGetNodes", graph) == 2 and now.function == adds.value and held.arguments[0][0] == 42
for function in plain, adds:
    assert cu.cuGraphExecKernelNodeSetParams_v2(executable, first, byref(launch_of(function))) == 0
    run(executable)
"""
    assert launches_of(script) == ([[*CURED, "other"], ["other", CURED[1], "other"], [*CURED, "other"]], "")


def test_a_graph_is_updated_from_one_that_was_built_in_another_order():
    script = """
node(graph, plain, node(graph, adds), node(graph, plain))
early = node(second, plain)
node(second, plain, node(second, adds), early)
update(executable := instance(graph), second)
run(executable)
"""
    assert launches_of(script) == ([[CURED[0], "other", CURED[1], "other"]], "")


def test_a_kernel_with_adds_that_takes_the_place_of_one_without_is_named():
    runs, said = launches_of("node(graph, plain), node(second, adds); update(one := instance(graph), second); run(one)")
    assert runs == [["k"]] and "took the place of another kind of kernel" in said


def test_a_graph_that_allocates_keeps_one_rounding_which_the_program_does_not_see():
    script = """
first = node(graph, adds, made("cuGraphAddMemAllocNode", graph, None, c_size_t(0), None))
last = node(graph, plain, first)
update(executable := instance(graph), graph)
run(executable)
assert count("cuGraphGetNodes", graph) == 3
assert count("cuGraphNodeGetDependencies_v2", last, 2) == count("cuGraphNodeGetDependentNodes_v2", first, 2) == 1
"""
    assert launches_of(script) == ([[*CURED, "other"]], "")
