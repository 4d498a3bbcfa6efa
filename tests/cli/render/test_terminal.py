import os

import pytest
from conftest import QUICK, ordito, write


@pytest.mark.parametrize("control", ["\x1b", "\x9b", "\n", "\r", "\u202e", os.fsdecode(b"\x9b")])
def test_control_characters_do_not_reach_the_terminal(control):
    write("a.log", os.fsencode(f"x {control}FORGED\n"))
    write(f"set/a{control}FORGED.obj", "v 1")
    for done in (ordito("diff", "a.log", write("b.log", "y\n"), code=1), ordito("volume", "set", *QUICK, code=2)):
        before = {text[-1] for text in (done.stdout + done.stderr).split("FORGED")[:-1]}
        assert all(" " < each <= "~" or each == "\ufffd" for each in before) and "\ufffd" not in done.stderr
