"""For test suites: compares results as `ordito diff` does."""

import json
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .native import installed
from .snapshot import ORDER, snapshot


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


def _flags(allow: str | Iterable[str], **tolerances: float | None) -> list[str]:
    kinds = allow if isinstance(allow, str) else ",".join(allow)
    given = {"allow": kinds or None, **tolerances}
    return [f"--{name}={value}" for name, value in given.items() if value is not None]


def _globs(ignore: str | Iterable[str]) -> list[str]:
    return [ignore] if isinstance(ignore, str) else list(ignore)


def _diff(results: dict[str, dict[str, bytes]], flags: list[str]) -> Comparison:
    sides = {f"{name}.npz": dict(sorted(files.items())) for name, files in results.items()}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for side, files in sides.items():
            with zipfile.ZipFile(folder / side, "w") as archive:
                for file, contents in files.items():
                    # An order counts where both have one, as in Python's own comparison of dicts.
                    if not file.endswith(ORDER) or all(file in other for other in sides.values()):
                        archive.writestr(zipfile.ZipInfo(file), contents)
        command = [str(installed().command), "diff", *sides, *flags, "-o", "report.json"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode not in (0, 1):
            raise ValueError(f"the results could not be compared: {done.stderr.strip() or done.stdout.strip()}")
        report = json.loads((folder / "report.json").read_bytes())
    return Comparison(report["kind"], report["passed"], done.stdout, report)


def compare(
    a: object,
    b: object,
    *,
    allow: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
    abs: float | None = None,
    rel: float | None = None,
    ulps: int | None = None,
) -> Comparison:
    """Classes the difference between two results. The keywords are the flags of `ordito diff`."""
    globs = _globs(ignore)
    return _diff({"a": snapshot(a, globs), "b": snapshot(b, globs)}, _flags(allow, abs=abs, rel=rel, ulps=ulps))


def assert_repeats(
    function: Callable[[], object],
    runs: int = 32,
    *,
    allow: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
    abs: float | None = None,
    rel: float | None = None,
    ulps: int | None = None,
) -> None:
    """Calls the function `runs` times, and fails at the first result that does not pass against that of the first."""
    __tracebackhide__ = True
    if runs < 2:
        raise ValueError(f"runs must be at least 2, not {runs}")
    flags = _flags(allow, abs=abs, rel=rel, ulps=ulps)
    globs = _globs(ignore)
    first = snapshot(function(), globs)
    if flags:
        _diff({"a": {"empty": b""}, "b": {"empty": b""}}, flags)  # A mistyped one is refused even if the calls agree.
    for run in range(2, runs + 1):
        if (result := snapshot(function(), globs)) != first:
            found = _diff({"call 1": first, f"call {run}": result}, flags)
            if not found.passed:
                raise AssertionError(f"call {run} of {runs} differs from the first: {found.kind}\n\n{found.text}")
