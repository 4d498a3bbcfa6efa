"""What --why says is true, and its line runs."""

import os
import subprocess
import sys
from pathlib import Path

from conftest import BINARY, compiled, needs, ordito, python, report, shell, write
from side_by_side import awaited, started  # noqa: F401

WHY = ["run", "--why", "--runs", 3]


def pasted(line):
    environment = {**os.environ, "PATH": f"{Path(BINARY).parent}:{os.environ['PATH']}"}
    return subprocess.run(["bash", "-c", line], env=environment, capture_output=True, text=True, check=True).stdout


def test_the_line_runs_with_any_characters_in_its_arguments():
    source = "import sys\nif sys.argv:\n\tprint(*set('abcdefghijkl'), ascii(sys.argv[1]))"
    said = ordito(*WHY, *python(source, "\x1b1\\n'%s\n"), code=1).stdout
    [line] = [line for line in said.splitlines() if line.startswith("ordito exec")]
    assert line.isprintable() and pasted(line).endswith(ascii("\x1b1\\n'%s\n") + "\n")


@needs("c++")
def test_the_line_chooses_no_step_whose_name_or_program_is_only_alike():
    compiled('#include <cstdio>\n#include <random>\nint main() { printf("%u\\n", std::random_device()()); }')
    for name in "gen", "keygen":
        os.link("a", name)
    line = report(*WHY, *shell("./keygen > one; ./gen key > two; ./gen data; true"), code=1)["advice"]
    first, second = ((pasted(line), Path("one").read_text(), Path("two").read_text()) for _ in range(2))
    assert [a == b for a, b in zip(first, second, strict=True)] == [True, False, False]


def test_there_is_no_line_under_which_the_result_is_another():
    write("job.py", "import time\nprint(f'id-{time.time_ns():x}')\nprint('overdue:', 4 * (time.time() > 1.7e9))")
    found = report(*WHY, "--", sys.executable, "job.py", code=1)
    assert "advice" not in found and "4 against 0" in found["doubt"] and found["causes"][0]["id"] == "clock"


def test_inputs_that_the_preparation_changed_are_not_called_equal():
    said = ordito(*WHY, "--prepare", "date +%N > input.txt", *shell("cat input.txt; true"), code=1).stdout
    assert "--prepare wrote other bytes to input.txt" in said and "equal inputs" not in said
