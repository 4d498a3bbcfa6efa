#!/usr/bin/env python3
"""Runs clang-tidy on the C++ that build/compile_commands.json lists, and on the files given, which borrow its flags.

The .cu files answer to nvcc's warnings alone. What they share with the CPU is checked through the .cpp files.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build").resolve()
# Most of a unit's time goes to headers and templates that all share, so the targets in these folders are read as one.
TOGETHER = {"lib": "lib|app", "inject": "inject(/twins)?"}
# Their functions replace the C library's own.
APART = "inject/libc/"
# libstdc++ 12 calls a function that it has deprecated itself. The others are for GCC's flags.
FLAGS = [
    "-Wno-deprecated-declarations",
    "-Wno-unknown-warning-option",
    "-Qunused-arguments",
    f"-I{BUILD.parent}/kernels/include",
]


def sources_in(unit: str) -> list[str]:
    return re.findall(r'#include "(.*)"', Path(unit).read_text()) if unit.endswith(".cxx") else [unit]


def joined(name: str, entries: list[dict[str, str]]) -> list[str]:
    """Writes one unit with all their sources, and gives it with all their definitions and include folders."""
    sources = sorted({source for entry in entries for source in sources_in(entry["file"])})
    (unit := BUILD / f"whole_{name}.cpp").write_text("".join(f'#include "{source}"\n' for source in sources))
    words = [word for entry in entries for word in shlex.split(entry["command"].replace("-isystem ", "-isystem"))]
    return [
        str(unit),
        "--",
        *dict.fromkeys(word for word in words if word.startswith(("-D", "-I", "-isystem", "-std"))),
    ]


def passes(arguments: list[str]) -> bool:
    command = ["clang-tidy-22", "-p", str(BUILD), "--quiet", *(f"--extra-arg={flag}" for flag in FLAGS), *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        print(done.stdout, flush=True)
    return done.returncode == 0


def main() -> int:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    entries = [each for each in entries if each["file"].endswith((".cpp", ".cxx")) and "/embedded/" not in each["file"]]
    jobs = []
    for name, folders in TOGETHER.items():
        chosen = [
            each
            for each in entries
            if re.search(f" -o ({folders})/CMakeFiles/", each["command"]) and APART not in each["file"]
        ]
        jobs.append(joined(name, chosen))
        entries = [each for each in entries if each not in chosen]
    jobs += [[file] for file in sorted({*(each["file"] for each in entries), *map(os.path.abspath, sys.argv[1:])})]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(passes, jobs))) else 1


if __name__ == "__main__":
    sys.exit(main())
