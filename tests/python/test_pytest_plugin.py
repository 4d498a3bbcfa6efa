"""The fixture `ordito_baseline`, in a pytest of its own."""

import os
import subprocess
import sys

TESTS = """
import os, numpy, pytest

@pytest.mark.parametrize("name", ["a/b", "A/B"])
def test_field(ordito_baseline, name):
    heat = numpy.linspace(1, 2, 50) + float(os.environ["SHIFT"])
    ordito_baseline({"heat": heat, "name": name}, allow="noise")
    ordito_baseline(heat[:3], allow="noise")
"""


def test_results_are_stored_only_on_request_and_then_gate(tmp_path):
    (tmp_path / "test_heat.py").write_text(TESTS)

    def pytest(shift, *flags):
        command = [sys.executable, "-m", "pytest", "-q", "-p", "ordito_audit.pytest_plugin", *flags]
        environment = {**os.environ, "SHIFT": shift, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout

    def stored():
        return {path.name: path.read_bytes() for path in tmp_path.glob("test_heat.baselines/*")}

    said = pytest("0")
    assert "2 failed" in said and "--ordito-update" in said and not stored()
    assert "2 passed" in pytest("0", "--ordito-update")
    before = stored()
    assert len(before) == 4 and "2 passed" in pytest("1e-15")
    said = pytest("0.5")
    assert "2 failed" in said and "heat" in said and stored() == before
