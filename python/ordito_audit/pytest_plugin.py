"""The fixture `ordito_baseline`, which holds a test's result against one that is stored beside the test."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pytest

from .testing import Tolerance, compare_with_stored, store


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("ordito").addoption(
        "--ordito-update", action="store_true", help="store the results that tests give to ordito_baseline"
    )


def _file_name(test: str) -> str:
    """Two tests never share one, also where a file system takes no note of case."""
    plain = re.sub(r"[^a-z0-9_.-]+", "-", test.lower()).strip("-")[:100]
    return test if plain == test else f"{plain}-{hashlib.sha256(os.fsencode(test)).hexdigest()[:8]}"


class Baseline:
    def __init__(self, request: pytest.FixtureRequest) -> None:
        self._folder = request.path.with_suffix(".baselines")
        names = [node.name for node in request.node.listchain() if isinstance(node, pytest.Class | pytest.Function)]
        self._test, self._updates, self._calls = ".".join(names), request.config.getoption("ordito_update"), 0

    def _next_file(self) -> Path:
        self._calls += 1
        return self._folder / f"{_file_name(self._test)}{f'.{self._calls}' * (self._calls > 1)}.npz"

    def finish(self) -> None:
        """A result that is stored, and that the test no longer gives, was not compared."""
        while (file := self._next_file()).exists():
            if not self._updates:
                pytest.fail(f"the test gave no result for {file}; drop it with: pytest --ordito-update", pytrace=False)
            file.unlink()

    def __call__(
        self,
        result: object,
        *,
        allow: str | Iterable[str] = (),
        ignore: str | Iterable[str] = (),
        apart: str | Iterable[str] = (),
        abs: Tolerance = None,
        rel: Tolerance = None,
        ulps: int | Mapping[str, int] | None = None,
    ) -> None:
        """The keywords are those of `compare`. Each call in a test has a file of its own."""
        __tracebackhide__ = True
        file = self._next_file()
        globs = [ignore] if isinstance(ignore, str) else list(ignore)
        if self._updates:
            store(result, file, globs)
        elif not file.exists():
            pytest.fail(f"no result is stored in {file}; store it with: pytest --ordito-update", pytrace=False)
        found = compare_with_stored(file, result, globs, allow, apart, abs=abs, rel=rel, ulps=ulps)
        if not found.passed:
            raise AssertionError(
                f"the result differs from {file.name}: {found.kind}\n\n{found.text}\n"
                "If that is wanted, store it with: pytest --ordito-update"
            )


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """It follows pytest's own, and so is called only if the test has passed."""
    if isinstance(baseline := getattr(item, "funcargs", {}).get("ordito_baseline"), Baseline):
        baseline.finish()


@pytest.fixture
def ordito_baseline(request: pytest.FixtureRequest) -> Baseline:
    """Call it with a result, and with the keywords of `ordito_audit.compare`."""
    return Baseline(request)
