import subprocess

import numpy as np
import pytest
from conftest import BINARY, needs


@needs("time")
@pytest.mark.parametrize(
    ("dtype", "width", "change", "kind"),
    [
        ("u1", 1, lambda x: x ^ 1, "changed"),
        ("u1", 4, lambda x: x[::-1], "reordered"),
        ("f4", 3, lambda x: np.nextafter(x, 0), "noise"),
        ("f4", 3, lambda x: np.nextafter(x[::-1], 0), "reordered+noise"),
        ("f2", 3, lambda x: x + 0.5, "changed"),
    ],
)
def test_two_arrays_are_compared_in_less_than_three_times_their_size(dtype, width, change, kind):
    size = 24_000_000
    values = np.random.default_rng(1).integers(1, 200, size // np.dtype(dtype).itemsize, "u1").astype(dtype)
    np.save("a.npy", values.reshape(-1, width))
    np.save("b.npy", change(values.reshape(-1, width)))
    done = subprocess.run(["time", "-f", "%M", BINARY, "diff", "a.npy", "b.npy"], capture_output=True, text=True)
    assert f"b.npy: {kind} (" in done.stdout
    assert 1024 * int(done.stderr.split()[-1]) < 3 * 2 * size
