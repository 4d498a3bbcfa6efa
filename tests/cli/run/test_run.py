import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BINARY, needs_gpu, ordito, python, refusal, report, shell, write

# Enough of torch's interface to record what the preset asks of it.
FAKE_TORCH = """
import types
calls = {}
names = ("math", "flash", "mem_efficient", "cudnn")
cuda = types.SimpleNamespace(**{f"enable_{n}_sdp": lambda on, n=n: calls.update({n: on}) for n in names})
backends = types.SimpleNamespace(cuda=cuda, cudnn=types.SimpleNamespace(benchmark=True, deterministic=False))
def manual_seed(seed): calls["seed"] = seed
def use_deterministic_algorithms(on, warn_only): calls["algorithms"] = (on, warn_only)
"""

TRAINING = """
import sys, numpy, torch
torch.manual_seed(0)
index = torch.randint(16, (200_000,), device="cuda")
sums = torch.zeros(16, device="cuda").index_add_(0, index, torch.randn(200_000, device="cuda"))
q, k, v = (torch.randn(4, 8, 2048, 64, device="cuda", dtype=torch.half, requires_grad=True) for _ in range(3))
torch.nn.functional.scaled_dot_product_attention(q, k, v).square().sum().backward()
numpy.save(sys.argv[1] + "/sums.npy", sums.cpu().numpy())
numpy.save(sys.argv[1] + "/gradient.npy", q.grad.cpu().numpy())
torch.randn(99, device="cuda").histc()
"""


def is_gone(pid):
    for _ in range(100):
        stat = Path(f"/proc/{pid}/stat")
        if not stat.exists() or stat.read_text().split()[2] == "Z":
            return True
        time.sleep(0.05)
    return False


def test_equal_runs_pass_and_say_what_they_rule_out():
    made = report("run", "--runs", 60, "--output", "out.obj", "--", "cp", "box.obj", "out.obj")
    assert (made["kind"], made["distinct"]) == ("identical", 1)
    assert made["rate_ruled_out"] == pytest.approx(3 / 60, rel=0.05)
    assert not Path("out.obj").exists()


def test_outputs_are_grouped_explained_and_kept():
    command = shell(
        "if [ $(({run} % 2)) = 1 ]; then cp box.obj {out}/a.obj; else cp box-shuffled.obj {out}/a.obj; fi; echo {out}"
    )
    made = report("run", "--runs", 5, "--keep", "kept", *command, code=1)
    assert (made["kind"], [group["runs"] for group in made["groups"]]) == ("reordered", [[1, 3, 5], [2, 4]])
    assert Path("kept/run-2/out/a.obj").read_text() == Path("box-shuffled.obj").read_text()
    assert Path("kept/run-1/out/a.obj").read_text() == Path("box.obj").read_text()
    assert sorted(path.name for path in Path("kept").glob("run-*")) == ["run-1", "run-2"]
    assert "new or empty" in refusal("run", "--keep", "kept", *command)
    ordito("run", "--allow", "reordered", *command)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (shell("echo fine; echo broken >&2; exit 3"), "exited with code 3\n  | broken"),
        (shell("kill -SEGV $$"), "killed by signal 11"),
        (["--timeout", 0.2, *shell("sleep 60")], "timed out"),
        (["--", "no-such-program"], "cannot start 'no-such-program'"),
        (["--", "true"], "nothing was compared"),
        (["--output", "box.obj", "--", "echo", "hi"], "did not write box.obj"),
        (["--output", "*.obj", "--", "cat", "box.obj"], "did not write *.obj"),
        (["--output", "a.txt", *shell("[ {run} = 2 ] || echo > a.txt")], "run 2: the command did not write a.txt"),
        (["--", "echo", "{out}"], "nothing into {out}"),
        (["--output", ".", "--", "echo"], "working"),
        (["--runs", 1, "--", "echo"], "nothing to be compared with"),
    ],
)
def test_a_failure_never_passes_and_leaves_the_folder_as_it_was(arguments, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in refusal("run", *arguments)
    assert {path: path.read_bytes() for path in Path().iterdir() if "kept" not in path.name} == before


def test_the_users_files_survive_as_file_folder_link_and_glob():
    mine = [write(name, "mine") for name in ("out.txt", "folder/deep/notes.txt", "target.txt", "input.dat")]
    os.symlink("target.txt", "link.txt")
    inodes = [path.stat().st_ino for path in mine]
    script = "echo a >> out.txt; echo b > folder/deep/new.txt; echo c > link.txt; cp $0 copy.dat"
    outputs = [word for name in ("out.txt", "folder/", "link.txt", "*.dat") for word in ("--output", name)]
    made = report("run", "--runs", 3, "--no-stdout", *outputs, *shell(script), "input.dat")
    assert list(made["outputs"]) == ["copy.dat", "folder/deep/new.txt", "link.txt", "out.txt"]
    assert [(path.read_text(), path.stat().st_ino) for path in mine] == [("mine", inode) for inode in inodes]
    assert os.listdir("folder/deep") == ["notes.txt"] and os.path.islink("link.txt")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_the_children_and_cleans_up(number):
    write("out.txt", "mine")
    os.mkdir("temporary")
    script = "trap '' TERM; echo theirs > out.txt; sleep 60 & echo $! > pid.tmp; mv pid.tmp pid; wait"
    child = subprocess.Popen(
        [BINARY, "run", "--output", "out.txt", *shell(script)], env={**os.environ, "TMPDIR": "temporary"}
    )
    while not Path("pid").exists():
        assert child.poll() is None
        time.sleep(0.02)
    child.send_signal(number)
    assert child.wait(20) == -number
    assert is_gone(int(Path("pid").read_text()))
    assert Path("out.txt").read_text() == "mine"
    assert [path.read_text() for path in Path("temporary").glob("**/*.*")] == ["theirs\n"] and not list(
        Path().glob(".ordito*")
    )


def test_a_plain_run_adds_nothing_to_the_environment():
    ordito("run", "--runs", 2, "--keep", "kept", "--", "env")
    assert Path("kept/run-1/{stdout}").read_text() == subprocess.check_output(["env"], env=os.environ, text=True)


def test_arguments_reach_the_program_as_typed():
    words = ["$(touch hacked)", "; touch hacked", "", "[a,b]", "--runs", "--", "a=b", "*"]
    ordito("run", "--runs", 2, "--keep", "kept", *python("import sys; print(sys.argv[1:])", *words))
    assert Path("kept/run-1/{stdout}").read_text() == f"{words}\n"
    assert not Path("hacked").exists()


def test_the_preset_sets_up_a_stand_in_for_torch_and_runs_the_users_sitecustomize():
    write("site/torch.py", FAKE_TORCH)
    write("site/sitecustomize.py", "print('mine')")
    script = """
import os, random, warnings, numpy, torch
print(random.random(), numpy.random.rand(), sorted(torch.calls.items()))
print(vars(torch.backends.cudnn), os.environ["CUBLAS_WORKSPACE_CONFIG"])
warnings.warn("grid_sampler_2d_backward_cuda does not have a deterministic implementation, but you set it")
"""
    made = report(
        "run", "--runs", 2, "--preset", "torch", "--keep", "kept", *python(script), env={"PYTHONPATH": "site"}
    )
    assert made["torch_warnings"] == ["grid_sampler_2d_backward_cuda"]
    assert Path("kept/run-1/{stdout}").read_text() == (
        "mine\n0.9664535356921388 0.1915194503788923 [('algorithms', (True, True)), ('cudnn', False), "
        "('flash', False), ('math', True), ('mem_efficient', False), ('seed', 1234)]\n"
        "{'benchmark': False, 'deterministic': True} :4096:8\n"
    )
    own = {"PYTHONPATH": "site", "CUBLAS_WORKSPACE_CONFIG": ":16:8"}
    ordito(
        "run", "--runs", 2, "--preset", "torch", "--seed", -1, "--keep", "unseeded", *python(script), env=own, code=1
    )
    printed = Path("unseeded/run-1/{stdout}").read_text()
    assert "'seed'" not in printed and printed.endswith(":16:8\n")
    found = report(
        "run", "--why", "--runs", 3, *python("import random, torch; print(random.random())"), env=own, code=1
    )["causes"]
    assert [(cause["id"], "--preset torch" in cause["setting"]) for cause in found] == [("gpu-libraries", True)]


@needs_gpu
def test_a_pytorch_script_drifts_without_the_preset_and_repeats_with_it():
    pytest.importorskip("torch", reason="skipped: torch is not installed")
    drifting = report("run", "--runs", 3, *python(TRAINING, "{out}"), code=1)
    assert {file["path"] for group in drifting["groups"][1:] for file in group["files"]} == {
        "{out}/gradient.npy",
        "{out}/sums.npy",
    }
    steady = report("run", "--runs", 3, "--preset", "torch", *python(TRAINING, "{out}"))
    assert any("histc" in operation for operation in steady["torch_warnings"])
