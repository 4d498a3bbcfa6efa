#!/usr/bin/env python3
"""Times ordito beside its peers in one run, checks the results, and prints ratios against the targets."""

import argparse
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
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

# Each part, and the Python modules that it needs.
PARTS = {
    "gpu": [],
    "torch": ["torch"],
    "rows": ["torch"],
    "layers": ["torch"],
    "fit": ["torch"],
    "steps": ["torch"],
    "real": [],
    "atomics": [],
    "order": [],
    "turns": [],
    "cpu": [],
    "python": ["igl", "numpy"],
    "read": [],
    "volume": ["trimesh"],
    "diff": ["fieldcompare", "meshio"],
    "formats": ["fieldcompare", "h5py", "meshio"],
    "growth": [],
    "trace": ["torch"],
    "memory": [],
}


def choose_parts(asked: list[str], has_gpu: bool) -> list[str]:
    chosen = []
    for part in asked or PARTS:
        lacking = [name for name in PARTS[part] if importlib.util.find_spec(name) is None]
        if (
            part in ("gpu", "torch", "rows", "layers", "fit", "steps", "real", "atomics", "order", "trace")
            and not has_gpu
        ):
            lacking.append("a GPU")
        if part == "formats" and shutil.which("h5diff") is None:
            lacking.append("h5diff")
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
        if "formats" in parts:
            measurements += diff_formats.measure(ordito, folder, notes)
        if "volume" in parts:
            measurements += programs.volume(ordito, folder / "small.obj")
        if "diff" in parts:
            measurements += programs.diff(ordito, folder)
        if "growth" in parts:
            measurements += diff_shapes.measure(ordito, folder)
        if "trace" in parts:
            measurements += trace_cost.measure(ordito, folder, arguments.trace)
        if "steps" in parts:
            measurements += steps.measure(ordito)
        if "real" in parts:
            measurements += real.measure(ordito, folder, notes)
        if "atomics" in parts:
            measurements += atomics.measure(ordito, folder)
        if "order" in parts:
            measurements += order.measure(ordito, folder)
        if "turns" in parts:
            measurements += turns.measure(ordito, folder)
        if "rows" in parts:
            measurements += importlib.import_module("rows").measure(arguments.build / "kernels/libordito.so")
        sys.path.append(str(arguments.build / "support/python"))
        if "python" in parts:
            measurements += importlib.import_module("python_calls").measure(folder / "small.obj")
        if "layers" in parts:
            measurements += importlib.import_module("layers").measure(notes)
        if "fit" in parts:
            measurements += importlib.import_module("mesh_fit").measure(folder / "small.obj")
        if "torch" in parts:
            measurements += importlib.import_module("torch_peer").measure(folder / "small.obj")
    print("", table.markdown(measurements), "", *(f"- {note}" for note in notes), sep="\n")


if __name__ == "__main__":
    main()
