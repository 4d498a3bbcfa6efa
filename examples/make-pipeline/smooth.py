"""One sweep of smoothing over a ring of nodes, in place."""

import sys
from pathlib import Path

rows = [line.split(",") for line in Path(sys.argv[1]).read_text().split()]
heights = {name: float(height) for name, height in rows}
after = {name: rows[(i + 1) % len(rows)][0] for i, (name, _) in enumerate(rows)}

for name in set(heights):
    heights[name] = (heights[name] + heights[after[name]]) / 2

Path(sys.argv[2]).write_text("".join(f"{name},{height}\n" for name, height in heights.items()))
