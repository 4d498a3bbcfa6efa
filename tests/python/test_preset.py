"""What the preset `torch` does to a script."""

import json
import os
import random
import subprocess
import sys

import pytest

from ordito_audit.native import installed

DRAWS = """
import multiprocessing, os, random, numpy

def draw():
    line = [random.random(), numpy.random.default_rng().random(), numpy.random.default_rng().random()]
    print(*line, *([numpy.random.rand()] if multiprocessing.get_start_method() == "spawn" else []), flush=True)

if __name__ == "__main__":
    for method in "fork", "forkserver", "spawn":
        multiprocessing.set_start_method(method, force=True)
        for _ in range(2):
            worker = multiprocessing.Process(target=draw)
            worker.start()
            worker.join()
    draw()
"""


def under_preset(*arguments, command=("exec",), **environment):
    own = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHASHSEED")}
    line = [installed().command, *command, "--preset", "torch", "--", sys.executable, *arguments]
    done = subprocess.run(line, capture_output=True, text=True, env={**own, **environment}, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_every_worker_and_rank_has_streams_of_its_own_that_repeat(tmp_path):
    (script := tmp_path / "draws.py").write_text(DRAWS)
    first, second = under_preset(script), under_preset(script, RANK="1")
    assert first == under_preset(script, RANK="0") and second == under_preset(script, RANK="1")
    assert len(set((first + second).split())) == 2 * (4 * 3 + 3 * 4)


def test_workers_that_are_started_as_programs_have_streams_of_their_own(tmp_path):
    source = """
import os, random, subprocess, sys
print(random.random(), flush=True)
if not sys.argv[1:]:
    line = f"{sys.executable} {__file__} worker"
    for _ in range(2):
        subprocess.run(line.split()), os.system(line), subprocess.run(["bash", "-c", f"{line}; {line}"])
    os.execv(sys.executable, line.split())
"""
    (script := tmp_path / "workers.py").write_text(source)
    first = under_preset(script).split()
    assert float(first[0]) == random.Random(1234).random()
    assert len(set(first)) == len(first) == 10 and under_preset(script).split() == first


def test_a_state_that_is_restored_before_cuda_starts_comes_after_the_seed():
    pytest.importorskip("torch", "2.9", reason="skipped: torch is not installed")
    source = """
import torch
if torch.cuda.is_available():
    state = torch.tensor([7] + [0] * 15, dtype=torch.uint8)
    torch.cuda.set_rng_state(state)
    print(torch.cuda.initial_seed() == 7)
else:  # What the start of CUDA would call, in order.
    torch.cuda.set_rng_state(torch.zeros(16, dtype=torch.uint8))
    calls = [*torch.cuda._queued_calls, *filter(None, torch.cuda._lazy_seed_tracker.get_calls())]
    print([call.__qualname__.split(".")[0] for call, _ in calls[-2:]] == ["manual_seed_all", "set_rng_state"])
"""
    assert under_preset("-c", source).strip() == "True"


def test_the_hash_seed_is_fixed_and_given_seeds_are_kept():
    source = "import numpy; print(hash('a'), numpy.random.default_rng(5).random())"
    plain = subprocess.check_output(
        [sys.executable, "-c", source], text=True, env={**os.environ, "PYTHONHASHSEED": "0"}
    )
    assert under_preset("-c", source) == plain


def test_pytorch_gets_the_kernels_and_no_costly_setting():
    if not pytest.importorskip("torch", "2.9", reason="skipped: torch is not installed").version.cuda:
        pytest.skip("skipped: this PyTorch has no CUDA kernels")
    source = """
import sys, torch
print(torch.are_deterministic_algorithms_enabled(), torch.utils.deterministic.fill_uninitialized_memory)
print("torch._inductor" in sys.modules)
print(*("replace.py" in torch._C._dispatch_dump("aten::" + name) for name in ("index_add_", "put_")))
"""
    assert under_preset("-c", source, ORDITO_TORCH_OFF="put").split() == ["True", "False", "False", "True", "False"]


def test_the_report_names_what_went_to_pytorch():
    pytest.importorskip("torch", "2.9", reason="skipped: torch is not installed")
    source = """
import torch
from ordito_audit.pytorch import replace
replace.use(["index_reduce"], "CPU")
print(torch.ones(3).unfold(0, 2, 1).index_reduce_(0, torch.tensor([0]), torch.ones(1, 2), "prod"))
"""
    report = json.loads(under_preset("-c", source, command=("run", "--runs", "2", "--json")))
    assert report["torch_warnings"] == ["aten::index_reduce_"]
