"""What the preset `torch` does to a script."""

import json
import os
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


def test_the_hash_seed_is_fixed_and_given_seeds_are_kept():
    source = "import numpy; print(hash('a'), numpy.random.default_rng(5).random())"
    plain = subprocess.check_output(
        [sys.executable, "-c", source], text=True, env={**os.environ, "PYTHONHASHSEED": "0"}
    )
    assert under_preset("-c", source) == plain


def test_pytorch_gets_the_kernels_and_no_costly_setting():
    pytest.importorskip("torch", "2.9", reason="skipped: torch is not installed")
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
print(torch.ones(2).index_reduce(0, torch.tensor([0]), torch.ones(1), "prod"))
"""
    report = json.loads(under_preset("-c", source, command=("run", "--runs", "2", "--json")))
    assert report["torch_warnings"] == ["aten::index_reduce"]
