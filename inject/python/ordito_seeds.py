"""Seeds what would take its seed from the system. Each process gets streams of its own, the same in every run."""

from __future__ import annotations

import functools
import os
import random
from typing import Any

VARIABLE = "ORDITO_TORCH_SEED"
RANKS = ("RANK", "NODE_RANK", "LOCAL_RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK")


def derived(seed: int, *path: object) -> int:
    return random.Random(repr((seed, *path))).getrandbits(63)


class Seeds:
    def __init__(self, seed: int) -> None:
        ranks = [(name, os.environ[name]) for name in RANKS if os.environ.get(name, "0") not in ("", "0")]
        self.start_from(derived(seed, *ranks) if ranks else seed)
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

    def set_up_workers(self, process: Any) -> None:
        start = process.BaseProcess.start

        @functools.wraps(start)
        def start_with_own_seed(worker: Any) -> None:
            outer = os.environ.get(VARIABLE, str(self.seed))
            os.environ[VARIABLE] = str(derived(self.seed, "worker", worker._identity))
            try:
                start(worker)
            finally:
                os.environ[VARIABLE] = outer

        process.BaseProcess.start = start_with_own_seed
