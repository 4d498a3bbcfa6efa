"""sort gives one file for every order of a mesh, and loses nothing."""

import random
import struct
from pathlib import Path

import pytest
from conftest import ordito, refusal


def mesh(seed, copies):
    """Few places and colours, so that many vertices are equal. A corner is its vertex and a texture coordinate."""
    draw = random.Random(seed)
    points = [(draw.randrange(-2, 2) / 2, draw.randrange(3), draw.randrange(2), draw.randrange(2)) for _ in range(40)]
    faces = [
        ([(v, draw.randrange(3)) for v in draw.sample(range(38), draw.choice([3, 3, 4]))], draw.randrange(2))
        for _ in range(50)
    ]
    return points * copies, [([(v + 40 * k, t) for v, t in f], m) for k in range(copies) for f, m in faces]


def shuffled(points, faces, seed):
    draw = random.Random(seed)
    old = draw.sample(range(len(points)), len(points))
    turned = [(f[k:] + f[:k], m) for f, m in draw.sample(faces, len(faces)) for k in [draw.randrange(len(f))]]
    return [points[i] for i in old], [([(old.index(v), t) for v, t in f], m) for f, m in turned]


def as_obj(points, faces):
    lines = ["# a part", *(f"v {x} {y} {z} {c} 0 0" for x, y, z, c in points), "vt 0 0", "vt 0.5 0", "vt 0 1"]
    for corners, material in faces:
        lines += [f"usemtl m{material}", "f " + " ".join(f"{v - len(points)}/{t + 1}" for v, t in corners)]
    return "\r\n".join(lines).encode()


def as_off(points, faces):
    lines = [f"COFF\n{len(points)} {len(faces)} 0", *(f"{x} {y} {z} {c} 0 0 1" for x, y, z, c in points)]
    return "\n".join(lines + [f"{len(f)} {' '.join(str(v) for v, _ in f)} {m} 0 0" for f, m in faces]).encode()


def as_ply(points, faces, text=False):
    def row(form, *values):
        return " ".join(map(str, values)).encode() + b"\n" if text else struct.pack(">" + form, *values)

    head = (
        f"ply\nformat {'ascii' if text else 'binary_big_endian'} 1.0\nelement vertex {len(points)}\nproperty float x\n"
        f"property float y\nproperty float z\nproperty uchar red\nelement face {len(faces)}\nproperty uchar flags\n"
        "property list uchar short vertex_indices\nproperty list uchar float texcoord\nend_header\n"
    )
    rows = [row("fffB", *point) for point in points]
    for f, m in faces:
        n = len(f)
        rows.append(row(f"BB{n}hB{2 * n}f", m, n, *(v for v, _ in f), 2 * n, *(x for _, t in f for x in (t / 2, 1))))
    return head.encode() + b"".join(rows)


def as_stl(points, faces, text=False):
    triangles = [([points[v][:3] for v, _ in f], m) for f, m in faces if len(f) == 3]
    if not text:
        rows = [struct.pack("<12fH", 0, 0, 0, *sum(corners, ()), m) for corners, m in triangles]
        return b"solid".ljust(80) + struct.pack("<I", len(rows)) + b"".join(rows)
    loops = ["".join("  vertex {} {} {}\n".format(*p) for p in corners) for corners, _ in triangles]
    facets = "".join(f" facet normal 0 0 0\n outer loop\n{loop} endloop\n endfacet\n" for loop in loops)
    return f"solid a facet\n{facets}endsolid a facet\n".encode()


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("obj", as_obj),
        ("off", as_off),
        ("ply", as_ply),
        ("ply", lambda *parts: as_ply(*parts, text=True)),
        ("stl", as_stl),
        ("stl", lambda *parts: as_stl(*parts, text=True)),
    ],
)
def test_every_order_gives_the_same_bytes_and_the_same_mesh(suffix, write):
    given, made = Path(f"in.{suffix}"), Path(f"out.{suffix}")
    for seed in range(4):
        results = set()
        for order in range(3):
            given.write_bytes(write(*shuffled(*mesh(seed, 1 + seed % 2), order)))
            ordito("sort", given, made)
            results.add(made.read_bytes())
        ordito("diff", given, made, "--allow", "metadata,reordered")
        ordito("sort", made, made)
        assert results == {made.read_bytes()}


def test_groups_lines_and_comments_are_kept():
    Path("a.obj").write_text("v 2 0 0\nv 1 0 0 # tip\nv 0 1 0\n# note\nf 1 2 3\ng b\nl 1 2\ng a\nusemtl x\nf 2 1 3\n")
    ordito("sort", "a.obj", "b.obj")
    wanted = "# note\nv 0 1 0\nv 1 0 0 # tip\nv 2 0 0\nf 1 3 2\ng b\nl 3 2\ng a\nusemtl x\nf 1 2 3\n"
    assert Path("b.obj").read_text() == wanted


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.obj", "v 0 0 0\nv 1 0 0\ncurv 0 1 1 2\n", "line 3: 'curv'"),
        ("a.obj", "v 0 0 0\nf 1 1 2\n", "the index 2"),
        ("a.ply", "ply\nformat ascii 1.0\nobj_info num_rows 2\nend_header\n", "a grid of 2 rows"),
        ("a.glb", "", "not '.glb'"),
        ("a.ply", "ply\nformat ascii 1.0\nelement edge 1\nproperty int vertex1\nend_header\n0\n", "'vertex1'"),
    ],
)
def test_what_cannot_be_carried_over_is_refused_and_the_file_stays(name, text, cause):
    Path(name).write_text(text)
    assert cause in refusal("sort", name, name)
    assert Path(name).read_text() == text


def test_normals_that_no_face_names_stay_with_their_vertices():
    pairs = [(f"v {i % 3} 0 0", f"vn 0 {(7 * i) % 11} 1") for i in range(9)]
    results = set()
    for seed in range(3):
        Path("a.obj").write_text("".join(f"{vn}\n{v}\n" for v, vn in random.Random(seed).sample(pairs, 9)))
        ordito("sort", "a.obj", "b.obj")
        lines = Path("b.obj").read_text().splitlines()
        assert sorted(zip(lines[:9], lines[9:], strict=True)) == sorted(pairs)
        results.add(tuple(lines))
    assert len(results) == 1
    paired = "grep '^v ' $0 > v; grep '^vn' $0 | paste v - | sort"
    ordito("run", "--runs", 3, "--input", "a.obj", "--vary", "input-order", "--", "sh", "-c", paired, "{in}")


def test_the_padding_of_a_corner_in_stl_goes_with_it():
    corners = ["vertex  1.0 0 0\n", "vertex -1.0 0 0\n", "vertex  0.0 1 0\n"]
    for k in range(2):
        loop = "".join(corners[k:] + corners[:k])
        Path(f"{k}.stl").write_text(f"solid\nfacet normal 0 0 1\nouter loop\n{loop}endloop\nendfacet\nendsolid\n")
        ordito("sort", f"{k}.stl", f"{k}.stl")
    assert Path("0.stl").read_text() == Path("1.stl").read_text()


def test_a_mesh_with_a_camera_is_no_grid_and_the_normals_of_pcl_turn():
    fields = "".join(f"property float {name}\n" for name in ("x", "y", "z", "normal_x", "normal_y", "normal_z"))
    Path("a.ply").write_text(
        f"ply\nformat ascii 1.0\nelement camera 1\nproperty int viewporty\nelement vertex 3\n{fields}"
        "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
        "480\n0 0 0 0 0 1\n1 0 0 0 0 1\n0 1 0 0 0 1\n3 0 1 2\n"
    )
    ordito("sort", "a.ply", "b.ply")
    # The normal stays perpendicular to an edge of each direction.
    slopes = "NF == 6 && !n++ {x = $1; y = $2; z = $3} NF == 6 {print (($1-x)*$4 + ($2-y)*$5 + ($3-z)*$6) ^ 2}"
    ordito("run", "--runs", 6, "--input", "a.ply", "--vary", "input-pose", "--", "awk", slopes, "{in}")
