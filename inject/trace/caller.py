"""Runs inside the traced program, to note where a kernel was launched from."""

from __future__ import annotations

import sys
import sysconfig
import threading
from collections.abc import Iterator
from types import FrameType

FRAMEWORKS = {"cupy", "cupyx", "jax", "numba", "numba_cuda", "ordito_audit", "taichi", "torch", "triton", "warp"}


def is_users(frame: FrameType) -> bool:
    ours = getattr(sys.modules.get("ordito_frameworks"), "HERE", "<")
    file, package = frame.f_code.co_filename, str(frame.f_globals.get("__name__")).partition(".")[0]
    return not (
        file.startswith((sysconfig.get_path("stdlib"), "<", ours)) or "-packages/" in file or package in FRAMEWORKS
    )


def stack_of(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def note_stack(log: str, kernel: int, thread: int) -> None:
    """Autograd and XLA launch from threads that run none of the user's Python, while the main thread waits for them."""
    frames, main = sys._current_frames(), threading.main_thread().ident or 0
    # Past this function, this script and the line that runs it.
    stack = list(stack_of(sys._getframe(2).f_back if thread == threading.get_ident() else frames.get(thread)))
    if thread != main and not any(map(is_users, stack)):
        stack += stack_of(frames.get(main))
    with open(log, "a", encoding="utf-8", errors="replace") as lines:
        for frame in stack:
            name = " ".join(frame.f_code.co_filename.splitlines()).replace("\t", " ")
            fields = kernel, name, frame.f_lineno, frame.f_code.co_name, int(is_users(frame))
            print("python", *fields, sep="\t", file=lines)
