"""For test suites: compares results as `ordito diff` does."""

import copy
import json
import os
import re
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from .encoding import archive
from .native import installed
from .snapshot import ORDER, snapshot
from .stored import stored_like

Tolerance = float | Mapping[str, float] | None


@dataclass(frozen=True)
class Comparison:
    """It is true if it passed."""

    kind: str
    passed: bool
    text: str
    report: dict[str, Any] = field(repr=False)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text


def _listed(words: str | Iterable[str]) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


def _flags(allow: str | Iterable[str], apart: str | Iterable[str], **tolerances: Tolerance) -> tuple[str, ...]:
    flags = [f"--allow={kinds}"] if (kinds := ",".join(_listed(allow))) else []
    for flag, given in tolerances.items():
        if isinstance(given, Mapping):
            flags += [f"--{flag}={name}={limit}" for name, limit in given.items()]
        elif given is not None:
            flags.append(f"--{flag}={given}")
    return (*flags, *(f"--apart={glob}" for glob in _listed(apart)))


def _diff(a: str | Path, b: str | Path, flags: Sequence[str], folder: Path, cwd: Path | None = None) -> Comparison:
    report = folder / "report.json"
    command = [installed().command, "diff", a, b, *flags, "-o", report]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    if done.returncode not in (0, 1):
        raise ValueError(f"the results could not be compared: {done.stderr.strip() or done.stdout.strip()}")
    found = json.loads(report.read_bytes())
    return Comparison(found["kind"], found["passed"], done.stdout, found)


def _diff_snapshots(sides: dict[str, dict[str, bytes]], flags: Sequence[str]) -> Comparison:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for side, files in sides.items():
            # An order counts where both have one, as in Python's own comparison of dicts.
            unpaired = {file for file in files if file.endswith(ORDER) and any(file not in x for x in sides.values())}
            (folder / f"{side}.npz").write_bytes(archive({file: files[file] for file in files.keys() - unpaired}))
        a, b = sides
        return _diff(f"{a}.npz", f"{b}.npz", flags, folder, cwd=folder)


@lru_cache(maxsize=256)
def _identical(flags: tuple[str, ...]) -> Comparison:
    return _diff_snapshots({"a": {"empty": b""}, "b": {"empty": b""}}, flags)


def _diff_with_itself(files: dict[str, bytes], flags: tuple[str, ...]) -> Comparison:
    """The command still checks the flags. Its answer depends on the result only where one names a part."""
    if any(flag.startswith("--apart") or flag.count("=") > 1 for flag in flags):
        return _diff_snapshots({"a": files, "b": files}, flags)
    return copy.deepcopy(_identical(flags))


def _with_left_out(found: Comparison, left_out: set[str]) -> Comparison:
    """The command never saw those parts."""
    if not left_out:
        return found
    names = sorted(left_out)
    listed = ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
    body, _, verdict = found.text.rpartition("\n\n")
    text = f"{body}\n\nIgnored, and left out of the comparison: {listed}.\n\n{verdict}"
    report = {**found.report, "ignored": {"files": [], "fields": names, "lines": 0}}
    return Comparison(found.kind, found.passed, text, report)


def _regex(glob: str) -> str:
    """`fnmatch.translate` writes more than RE2 reads."""
    pieces = re.findall(r"\[!?.[^]]*\]|.", glob, re.DOTALL)
    signs = {"*": ".*", "?": "."}
    return "".join(x.replace("[!", "[^") if len(x) > 1 else signs.get(x) or re.escape(x) for x in pieces)


def _diff_with_file(a: object, b: object, globs: list[str], flags: Sequence[str]) -> Comparison:
    """The files are read where they lie, with all that they refer to."""
    file = Path(a if isinstance(a, os.PathLike) else b)  # type: ignore[arg-type]
    flags = [*flags, *(f"--ignore={glob}" for glob in globs), *(f"--ignore-field=^{_regex(glob)}$" for glob in globs)]
    with tempfile.TemporaryDirectory() as name:
        paths = []
        for side in a, b:
            if isinstance(side, os.PathLike):
                os.stat(side)
                paths.append(Path(side).absolute())
            else:
                suffix, contents = stored_like(side, file, globs)
                paths.append(Path(name, "result" + suffix))
                paths[-1].write_bytes(contents)
        return _diff(paths[0], paths[1], flags, Path(name))


def compare(
    a: object,
    b: object,
    *,
    allow: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
    apart: str | Iterable[str] = (),
    abs: Tolerance = None,
    rel: Tolerance = None,
    ulps: int | Mapping[str, int] | None = None,
) -> Comparison:
    """Classes the difference between two results. The keywords are the flags of `ordito diff`."""
    globs, flags = _listed(ignore), _flags(allow, apart, abs=abs, rel=rel, ulps=ulps)
    if isinstance(a, os.PathLike) or isinstance(b, os.PathLike):
        return _diff_with_file(a, b, globs, flags)
    left_out: set[str] = set()
    first, second = snapshot(a, globs, left_out), snapshot(b, globs, left_out)
    found = _diff_with_itself(first, flags) if first == second else _diff_snapshots({"a": first, "b": second}, flags)
    return _with_left_out(found, left_out)


def store(result: object, file: Path, globs: Sequence[str]) -> None:
    """Whole or not at all. A file that has the same bytes is left alone."""
    contents = archive(snapshot(result, globs))
    if not file.exists() or file.read_bytes() != contents:
        file.parent.mkdir(parents=True, exist_ok=True)
        new = file.with_name(f".{file.name}.{os.getpid()}")
        new.write_bytes(contents)
        new.replace(file)


def compare_with_stored(
    file: Path,
    result: object,
    globs: Sequence[str],
    allow: str | Iterable[str],
    apart: str | Iterable[str],
    **tolerances: Tolerance,
) -> Comparison:
    """`file` is one that `store` has written."""
    try:
        with zipfile.ZipFile(file) as members:
            stored = {name: members.read(name) for name in members.namelist()}
    except zipfile.BadZipFile as error:
        raise ValueError(f"{file} is damaged, or only a pointer of Git LFS: {error}") from None
    left_out: set[str] = set()
    now, flags = snapshot(result, globs, left_out), _flags(allow, apart, **tolerances)
    found = (
        _diff_with_itself(now, flags) if now == stored else _diff_snapshots({"stored": stored, "result": now}, flags)
    )
    return _with_left_out(found, left_out)


def assert_repeats(
    function: Callable[[], object],
    runs: int = 32,
    *,
    allow: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
    apart: str | Iterable[str] = (),
    abs: Tolerance = None,
    rel: Tolerance = None,
    ulps: int | Mapping[str, int] | None = None,
) -> None:
    """Calls the function `runs` times, and fails at the first result that does not pass against that of the first."""
    __tracebackhide__ = True
    if runs < 2:
        raise ValueError(f"runs must be at least 2, not {runs}")
    globs, flags = _listed(ignore), _flags(allow, apart, abs=abs, rel=rel, ulps=ulps)
    left_out: set[str] = set()
    first = snapshot(function(), globs, left_out)
    if flags:
        _diff_with_itself(first, flags)  # A mistyped one is refused even if the calls agree.
    for run in range(2, runs + 1):
        if (result := snapshot(function(), globs)) != first:
            found = _with_left_out(_diff_snapshots({"call 1": first, f"call {run}": result}, flags), left_out)
            if not found.passed:
                raise AssertionError(f"call {run} of {runs} differs from the first: {found.kind}\n\n{found.text}")
