"""The vertices and faces of an OBJ file that the benchmark wrote."""

import numpy as np


def rows_of(lines: list[str], start: str, dtype: str) -> np.ndarray:
    return np.array([line.split()[1:] for line in lines if line.startswith(start)], dtype)
