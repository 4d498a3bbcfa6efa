"""One timing, as ordito-bench prints it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measurement:
    work: str
    method: str
    seconds: float
    bytes: int = 0
