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


def pytest_in(folder, *flags, **variables):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "ordito_audit.pytest_plugin", *flags]
    environment = {**os.environ, **variables, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_results_are_stored_only_on_request_and_then_gate(tmp_path):
    (tmp_path / "test_heat.py").write_text(TESTS)

    def pytest(shift, *flags):
        return pytest_in(tmp_path, *flags, SHIFT=shift).stdout

    def stored():
        return {path.name: path.read_bytes() for path in tmp_path.glob("test_heat.baselines/*")}

    said = pytest("0")
    assert "2 failed" in said and "--ordito-update" in said and not stored()
    assert "2 passed" in pytest("0", "--ordito-update")
    before = stored()
    assert len(before) == 4 and "2 passed" in pytest("1e-15")
    said = pytest("0.5")
    assert "2 failed" in said and "heat" in said and stored() == before


def test_a_stored_result_that_is_no_longer_given_fails(tmp_path):
    (tmp_path / "test_a.py").write_text(
        "import os, numpy\ndef test_a(ordito_baseline):\n    for i in range(int(os.environ['COUNT'])):\n"
        "        ordito_baseline(numpy.arange(5, dtype=numpy.longdouble) / 3)\n"
    )
    for count, flags, code in [(2, ["--ordito-update"], 0), (2, [], 0), (1, [], 1), (0, [], 1)]:
        assert pytest_in(tmp_path, *flags, COUNT=str(count)).returncode == code
    pytest_in(tmp_path, "--ordito-update", COUNT="1")
    assert pytest_in(tmp_path, COUNT="1").returncode == 0
