"""Runs inside the traced program, to note where a kernel was launched from."""

import sys
import sysconfig
import threading


def note_stack(log: str, kernel: int, thread: int) -> None:
    """Autograd and XLA launch from threads that run no Python, while the main thread waits for them."""
    frames = sys._current_frames()
    frame = frames.get(thread) or frames.get(threading.main_thread().ident or 0)
    if thread == threading.get_ident():
        frame = sys._getframe(2).f_back  # Past this function, this script and the line that runs it.
    ours = getattr(sys.modules.get("ordito_frameworks"), "HERE", "<")
    libraries = (sysconfig.get_path("stdlib"), "<", ours)
    with open(log, "a", encoding="utf-8", errors="replace") as lines:
        while frame is not None:
            name = " ".join(frame.f_code.co_filename.splitlines()).replace("\t", " ")
            is_generated = frame.f_globals.get("__name__", "").startswith("torch._inductor")
            is_users = not (name.startswith(libraries) or "-packages/" in name or is_generated)
            print("python", kernel, name, frame.f_lineno, frame.f_code.co_name, int(is_users), sep="\t", file=lines)
            frame = frame.f_back
