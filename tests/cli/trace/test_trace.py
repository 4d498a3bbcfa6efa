"""The reports of `trace`, from journals that a stand-in writes. test_trace_on_gpu.py has real programs."""

from pathlib import Path

import pytest
from conftest import BINARY, ordito, python, refusal, report, shell
from junitparser import JUnitXml

CAN_TRACE = (Path(BINARY).parent / "support/libordito_tracer.so").exists()
needs_tracer = pytest.mark.skipif(not CAN_TRACE, reason="skipped: this build has no CUDA")

STAND_IN = """
import os, struct, sys, time
for number, log in enumerate(sys.argv[1:]):
    name, now = f"{os.environ['ORDITO_TRACE_FOLDER']}/{number}", time.monotonic()
    open(name + ".log", "w").write(log.replace("|", "\\t").replace("NOW", str(now)))
    open(name + ".counts", "wb").write(struct.pack("=Qdd", 40, now, now + 1) * log.count("kernel|"))
"""
REPEATS = "kernel|0|scale(float*)|app\nreplayed|0|NOW|4\n"
VARIES = """kernel|1|void add<int>(<b>)|libtorch_cuda.so
replayed|1|NOW|2
varies|1|NOW|noise|12|float32|2e-07|0
native|1|libtorch_cpu.so|4096|_ZN5torch8autograd9generated20IndexSelectBackward05applyEOSt6vector
python|1|/env/site-packages/torch/_tensor.py|630|backward|0
python|1|train.py|81|<module>|1
"""


def journals(*logs):
    return python(STAND_IN, *logs)


@needs_tracer
def test_a_kernel_that_varies_in_any_process_fails_with_its_place_and_cure():
    logs = journals(REPEATS + "kernel|1|void add<int>(<b>)|x\nreplayed|1|NOW|4\n", REPEATS + VARIES + "varies|0|NO")
    add, scale = report("trace", "-o", "r.html", "-o", "r.xml", *logs, code=1)["kernels"]
    assert (scale["verdict"], scale["launches"], scale["replayed"], scale["replays"]) == ("repeats", 80, 2, 8)
    assert (add["verdict"], add["kind"], add["words"], add["size"]) == ("varies", "noise", 12, 2e-7)
    assert (add["where"], add["autograd_node"], add["preset"]) == ("train.py:81", "IndexSelectBackward0", "gpu")
    assert JUnitXml.fromfile("r.xml").failures == 1 and "<b>" not in Path("r.html").read_text()
    assert "preset" not in report("trace", "--preset", "torch", *logs, code=1)["kernels"][0]


@needs_tracer
@pytest.mark.parametrize(
    ("library", "kind", "cure", "advice"),
    [
        ("mine.so", "noise", "twin|", "--preset gpu', which makes its adds exact"),
        ("libcusparse.so.12", "noise", "twin|", "--preset gpu"),
        ("libcusparse.so.12", "noise", "no-ptx|", "another algorithm"),
        ("xla_cuda_plugin.so", "noise", "no-ptx|", "XLA's kernels"),
        ("mine.so", "noise", "no-ptx|", "build it anew"),
        ("mine.so", "noise", "none|3|cp.reduce", "its adds by 'cp.reduce' stay"),
        ("mine.so", "changed", "order|", "gives its atomics a fixed order"),
        ("mine.so", "changed", "none|14|it runs in clusters", "own order: it runs in clusters. For a counter"),
        ("mine.so", "changed", "none|", "racecheck"),
    ],
)
def test_the_advice_follows_from_what_the_cure_would_do(library, kind, cure, advice):
    logs = journals(REPEATS + VARIES.replace("libtorch_cuda.so", library).replace("noise", kind) + f"cure|1|{cure}\n")
    assert advice in report("trace", *logs, code=1)["kernels"][0]["advice"]
    tried = report("trace", "--preset", "gpu", *logs, code=1)["kernels"][0]
    assert "preset" not in tried and "Run it under" not in tried["advice"]


@needs_tracer
def test_a_kernel_of_a_graph_has_the_place_where_it_was_captured():
    capture = "kernel|2|a capture|\npython|2|model.py|7|step|1\ncaptured|1|2\n"
    source = STAND_IN.replace('log.count("kernel|")', "2")
    add, _ = report("trace", *python(source, REPEATS + VARIES + capture), code=1)["kernels"]
    assert (add["where"], add["callers"]) == ("model.py:7", ["step at model.py:7"])


@needs_tracer
def test_a_twin_that_is_far_from_its_kernel_fails_as_our_fault():
    logs = journals(REPEATS + "miscured|0|7|float32|0.33\nobstacle|0|later\n", REPEATS)
    (kernel,) = report("trace", "--preset", "gpu", "-o", "r.txt", *logs, code=1)["kernels"]
    assert kernel["verdict"] == "miscured" and "7 words, by up to 0.33" in kernel["reason"]
    doubted = report("trace", *journals(REPEATS + "doubt|0|another result\nreplayed|0|NOW|4\n"), code=2)["kernels"][0]
    assert (doubted["verdict"], doubted["reason"]) == ("unchecked", "another result")
    assert "scale is wrong under the preset" in Path("r.txt").read_text()


@needs_tracer
def test_a_sparse_product_with_a_vector_needs_no_ptx():
    log = VARIES.replace("libtorch_cuda.so", "libcusparse.so.12").replace("void add", "void csrmv_v3_transpose_kernel")
    assert report("trace", *journals(REPEATS + log + "cure|1|no-ptx|\n"), code=1)["kernels"][0]["preset"] == "gpu"


@needs_tracer
@pytest.mark.parametrize(
    ("library", "frame", "tuner"),
    [
        ("libtorch_cuda.so", "train.py|9|<module>|1", "cuDNN's benchmark"),
        ("libtorch_python.so", "/env/triton/runtime/autotuner.py|5|_bench|0", "triton.autotune"),
        ("libtorch_cuda.so", "/env/torch/cuda/streams.py|5|elapsed_time|0", None),
    ],
)
def test_kernels_that_are_chosen_by_timing_do_not_pass(library, frame, tuner):
    logs = journals(REPEATS + f"kernel|1|a timer|{library}\ntimer|1\npython|1|{frame}\n")
    source = STAND_IN.replace('* log.count("kernel|")', "")
    said = ordito("trace", *python(source, logs[-1]), code=2 if tuner else 0).stdout
    assert tuner in said if tuner else "timing" not in said


@needs_tracer
@pytest.mark.parametrize(
    ("command", "code", "words"),
    [
        (journals(REPEATS), 0, "1 of those were replayed"),
        (journals(REPEATS + "kernel|1|nccl|x\nobstacle|1|it waits\n"), 2, "it waits"),
        (journals(REPEATS + "kernel|1|late|x\n"), 2, "ended before"),
        (journals(REPEATS + "kernel|1|nccl|x\nignored|1\n"), 0, "Ignored: nccl"),
        (journals(REPEATS, "fault|0|a profiler already holds CUPTI\n"), 2, "profiler"),
        (python(STAND_IN + "sys.exit(3)", REPEATS), 2, "exited with code 3"),
        (shell("true"), 2, "launched no kernel"),
    ],
)
def test_only_what_was_replayed_passes(command, code, words):
    assert words in ordito("trace", *command, code=code).stdout


@needs_tracer
def test_the_command_has_our_input_and_writes_to_standard_error():
    assert ordito("trace", "--json", "--", "cat", input="typed", code=2).stderr == "typed"


def test_what_cannot_trace_says_so():
    assert "one at a time" in refusal("trace", "--", "true", env={"CUDA_INJECTION64_PATH": "profiler.so"})
    assert "regular expression" in refusal("trace", "--ignore-kernel", "(", "--", "true")
    if not CAN_TRACE:
        assert "without CUDA" in refusal("trace", "--", "true")
