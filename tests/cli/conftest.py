"""Runs the binary that $ORDITO names, in a folder of the test's own."""

import json
import os
import shutil
import site
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests/data"
BINARY = os.path.abspath(os.environ.get("ORDITO", ROOT / "build/ordito"))
QUICK = ["--runs", 2, "--samples", 500, "--device", "cpu"]
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def ordito(*arguments, code=0, env=None, **options):
    command = [BINARY, *map(str, arguments)]
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=300,
        env={**os.environ, **(env or {})},
        **options,
    )
    assert code is None or done.returncode == code, done.stdout + done.stderr
    return done


def report(subcommand, *arguments, **options):
    return json.loads(ordito(subcommand, "--json", *arguments, **options).stdout)


def refusal(*arguments, **options):
    return ordito(*arguments, code=2, **options).stderr


def write(name, contents):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return path


def shell(script):
    return ["--", "sh", "-c", script]


def python(source, *arguments):
    return ["--", sys.executable, "-c", source, *arguments]


def under(presets, *command, **options):
    return ordito("exec", "--preset", presets, *command, **options).stdout


def compiled(source, language="c++", *flags):
    subprocess.run(["c++", "-x", language, "-w", "-pthread", *flags, write("a.source", source), "-o", "a"], check=True)
    return ["--", "./a"]


def without_times(value):
    if isinstance(value, dict):
        return {key: without_times(item) for key, item in value.items() if key not in ("seconds", "cost")}
    return [without_times(item) for item in value] if isinstance(value, list) else value


def needs(program):
    return pytest.mark.skipif(shutil.which(program) is None, reason=f"skipped: {program} is not installed")


needs_gpu = pytest.mark.skipif("no_cuda" in report("devices"), reason="skipped: there is no GPU")


@pytest.fixture(autouse=True, scope="session")
def own_home():
    """`run` searches the home for caches, and the programs of the tests write theirs there."""
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONUSERBASE", site.getuserbase())
        patch.setenv("HOME", home)
        patch.delenv("XDG_CACHE_HOME", raising=False)
        yield


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("temporary")))
    for mesh in (ROOT / "meshes").glob("*.obj"):
        shutil.copy(mesh, tmp_path)
    monkeypatch.chdir(tmp_path)
