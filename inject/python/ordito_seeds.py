"""Seeds what would take its seed from the system. Each process gets streams of its own, the same in every run."""

from __future__ import annotations

import os
import random
import re
from typing import Any

VARIABLE = "ORDITO_TORCH_SEED"
TAKEN = "ORDITO_SEED_TAKEN"
RANKS = ("RANK", "NODE_RANK", "LOCAL_RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK")
# The number of a task in an array, as in libc/names.cpp.
TASK = re.compile(r".*(TASK_ID|ARRAY_?ID|(ARRAY_?|JOB_?|TASK_|COMPLETION_)INDEX)=0*[1-9][0-9]*")


def derived(seed: int, *path: object) -> int:
    return random.Random(repr((seed, *path))).getrandbits(63)


def seed_of_process(seed: int) -> int:
    """The preloaded library has given this process a name that no other of the job has."""
    job = os.environ.get("ORDITO_JOB", "0")
    is_command = int(job.partition(":")[0]) == os.getpid() and os.environ.get(TAKEN) != job
    if not is_command:
        return derived(seed, os.environ.get("ORDITO_NAME") if is_named() else os.urandom(8))
    os.environ[TAKEN] = job  # It may start itself again.
    ranks = [(name, os.environ[name]) for name in RANKS if os.environ.get(name, "0") not in ("", "0")]
    ranks += sorted(entry for entry in os.environ.items() if TASK.fullmatch("=".join(entry)))
    return derived(seed, *ranks) if ranks else seed


def is_named() -> bool:
    """Without the library, its name is only that of its parent."""
    try:
        with open("/proc/self/maps", "rb") as maps:
            return "ORDITO_NAME" in os.environ and b"libordito_presets.so" in maps.read()
    except OSError:
        return False


class Seeds:
    def __init__(self, seed: int) -> None:
        self.start_from(seed_of_process(seed))
        # Python's own hook has seeded `random` from the system by the time that ours runs.
        os.register_at_fork(
            before=self.count_fork, after_in_child=lambda: self.start_from(derived(self.seed, "fork", self.forks))
        )

    def start_from(self, seed: int) -> None:
        self.seed, self.forks = seed, 0
        self.entropy = random.Random(derived(seed, "entropy"))
        random.seed(seed)

    def count_fork(self) -> None:
        self.forks += 1

    def set_up_numpy(self, numpy_random: Any) -> None:
        numpy_random.seed(self.seed % 2**32)
        if hasattr(numpy_random, "bit_generator"):  # Every generator without a seed asks this for one.
            numpy_random.bit_generator.randbits = lambda bits: self.entropy.getrandbits(bits)

    def set_up_torch(self, torch: Any) -> None:
        torch.manual_seed(self.seed)
        # Until a device starts, PyTorch holds seeds back and then applies them last. Ours must come first, so that it
        # does not undo a state that the script restores meanwhile.
        for device in (getattr(torch, name, None) for name in ("cuda", "xpu", "mtia")):
            if device is not None and hasattr(device, "_lazy_seed_tracker"):
                device._queued_calls.extend(call for call in device._lazy_seed_tracker.get_calls() if call)
                device._lazy_seed_tracker.__init__()
