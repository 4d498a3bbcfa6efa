"""Writes a small simulation result as VTK."""

import numpy as np
from conftest import write

CORNERS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]], float)


HEAT = np.arange(5) + 0.5


def save_vtk(name, cells, points=CORNERS, heat=HEAT):
    """Each cell is its type and its corners."""
    lines = ["# vtk DataFile Version 2.0", name, "ASCII", "DATASET UNSTRUCTURED_GRID", f"POINTS {len(points)} double"]
    lines += [" ".join(map(str, point)) for point in points]
    lines += [f"CELLS {len(cells)} {sum(map(len, cells))}"]
    lines += [" ".join(map(str, [len(cell) - 1, *cell[1:]])) for cell in cells]
    lines += [f"CELL_TYPES {len(cells)}", *(str(cell[0]) for cell in cells)]
    lines += [f"POINT_DATA {len(points)}", "SCALARS heat double", "LOOKUP_TABLE default", *map(str, heat)]
    return write(name, "\n".join(lines) + "\n")
