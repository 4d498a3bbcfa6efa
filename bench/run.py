#!/usr/bin/env python3
"""Times ordito beside its peers in one run, checks the results, and prints ratios against the targets."""

import argparse
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import atomics
import diff_formats
import diff_shapes
import order
import programs
import real
import steps
import table
import trace_cost
import turns
from measurement import Measurement

GPU = "a GPU"
# Each part, and the Python modules and other things that it needs.
PARTS = {
    "gpu": [GPU],
    "torch": ["torch", GPU],
    "rows": ["torch", GPU],
    "layers": ["torch", GPU],
    "fit": ["torch", GPU],
    "steps": ["torch", GPU],
    "real": [GPU],
    "atomics": [GPU],
    "order": [GPU],
    "turns": [],
    "cpu": [],
    "python": ["igl", "numpy"],
    "read": [],
    "volume": ["trimesh"],
    "diff": ["fieldcompare", "meshio"],
    "formats": ["fieldcompare", "h5py", "meshio", "h5diff"],
    "growth": [],
    "trace": ["torch", GPU],
    "memory": [],
}


def choose_parts(asked: list[str], has_gpu: bool) -> list[str]:
    is_there = {GPU: has_gpu, "h5diff": shutil.which("h5diff") is not None}
    chosen = []
    for part in asked or PARTS:
        lacking = [need for need in PARTS[part] if not is_there.get(need, importlib.util.find_spec(need))]
        if lacking:
            print(f"Skipped {part}: it needs {' and '.join(lacking)}.")
        else:
            chosen.append(part)
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mesh", type=Path, help="subdivided once it is 'small', and four times 'large'")
    parser.add_argument("--build", type=Path, default=Path("build"), help="configured with -DORDITO_BENCHMARK=ON")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=[], help="the parts to run")
    parser.add_argument("--trace", nargs="+", default=[], metavar="COMMAND", help="more jobs to time under a trace")
    arguments = parser.parse_args()
    ordito = arguments.build / "ordito"

    devices = [
        each
        for each in json.loads(programs.run(ordito, "devices", "--json").output)["devices"]
        if not each["simulated"]
    ]
    for device in devices:
        print(", ".join(f"{key} {value}" for key, value in device.items() if key != "simulated"))
    parts = choose_parts(arguments.only, len(devices) > 1)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [arguments.build / "ordito-bench", arguments.mesh, folder, "small", *parts]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
        measurements = [Measurement(**json.loads(line)) for line in lines]
        # Before this process grows: a child's peak memory counts from its parent's.
        notes = list(programs.whole_audits(ordito, folder)) if "memory" in parts else []
        sys.path.append(str(arguments.build / "support/python"))
        small = folder / "small.obj"
        in_order: dict[str, Callable[[], Iterable[Measurement]]] = {
            "formats": lambda: diff_formats.measure(ordito, folder, notes),
            "volume": lambda: programs.volume(ordito, small),
            "diff": lambda: programs.diff(ordito, folder),
            "growth": lambda: diff_shapes.measure(ordito, folder),
            "trace": lambda: trace_cost.measure(ordito, folder, arguments.trace),
            "steps": lambda: steps.measure(ordito),
            "real": lambda: real.measure(ordito, folder, notes),
            "atomics": lambda: atomics.measure(ordito, folder),
            "order": lambda: order.measure(ordito, folder),
            "turns": lambda: turns.measure(ordito, folder),
            "rows": lambda: importlib.import_module("rows").measure(),
            "python": lambda: importlib.import_module("python_calls").measure(small),
            "layers": lambda: importlib.import_module("layers").measure(notes),
            "fit": lambda: importlib.import_module("mesh_fit").measure(small),
            "torch": lambda: importlib.import_module("torch_peer").measure(small),
        }
        for part, measure in in_order.items():
            if part in parts:
                measurements += measure()
    print("", table.markdown(measurements), "", *(f"- {note}" for note in notes), sep="\n")


if __name__ == "__main__":
    main()
