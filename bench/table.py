"""The targets, and the table that holds measurements against them."""

import re
from collections.abc import Iterator

from measurement import Measurement

HARD_LIMIT = 5.0
MANY_GROUPS = r"10M into 1M|corners, .*"
FEW_GROUPS = r"200k into 16|10M into 1,000"

# The work, the peer, and the most that our time may be of the peer's.
TARGETS = [
    (r"volume, small", "our block atomics", 1.15),
    (r"volume, large", "our block atomics", 1.0),
    (r"sum, 2\^28", "CUB", 1.05),
    (r"sum of 1 GB, .*", "CUB", 1.15),
    (r"volume, .*|sum, 2\^28", "CUB gpu_to_gpu", 1.0),
    (r"sample, small", "our float scan and search", 1.1),
    (r"sample, large", "our float scan and search", 1.15),
    (FEW_GROUPS, "our atomicAdd", 1.0),
    (r"10M into 1,000", "our shared atomics", 1.25),
    (FEW_GROUPS, "our shared atomics", 1.5),
    (FEW_GROUPS, "sort and reduce", 1 / 3),
    (FEW_GROUPS, "PyTorch", 1 / 30),
    (r".* by Topology, .*", "our atomicAdd", 0.9),
    (r"(corners|normals), .*", "our atomicAdd", 1.35),
    (r"gradient, .*", "our atomicAdd", 1.3),
    (r"cumsum of .*, float32", "CUB", 1.5),
    (r".* from Python, .*", "from C", 1.05),
    (r"a step of a mesh fit", "plain PyTorch", 0.5),
    (MANY_GROUPS, "our atomicAdd", 1.5),
    (MANY_GROUPS, "sort and reduce", 1 / 1.8),
    (MANY_GROUPS, "PyTorch", 1 / 10),
    (r"cpu (volume|sum).*", "plain float loop", 1.5),
    (r"cpu corners, large, 1 threads", "our mode off", 1.3),
    (r"cpu .*", "our mode off", 1.5),
    (r"Python .*, float32", "np.sum", 1.5),
    (r"Python .*, float32", "np.bincount", 1.5),
    (r"Python .*, float64", "np.sum", 3),
    (r"Python .*, float64", "np.bincount", 3),
    (r"Python .* of 100", "np.sum", 2),
    (r"Python scatter, 10M .*", "np.bincount", 2.5),
    (r"Python scatter, 1M .*", "np.bincount", 5),
    (r"OpenMP sum, .*", "reduction(+)", 2),
    (r"Python normals by Topology, .*", "no Topology", 0.8),
    (r"Python volume, .*", "float32 and int32", 5),
    (r"Python normals, .*", "float32 and int32", 2),
    (r"Python normals by Topology, .*", "libigl", 1),
    (r"load OBJ, 1 threads", "tinyobjloader", 1 / 5),
    (r"diff, .*", "ordito, a tenth of the size", 13),
    (r"diff, .*, (identical|metadata)", "cmp, on an equal pair", 2),
    (r"diff, .* HDF5, .*", "h5diff", 1),
    (r"diff, VTU .*", "fieldcompare", 1),
    (r"step, .*", "no preset", 1.8),
    (r"real step, .*", "no preset", 2),
    (r"(attention|host's time|first start), .*", "no preset", 1.5),
    (r"attention by grid_sample", "PyTorch's default", 1.3),
    (r"interpolate .*, (bi|tri)linear", "PyTorch's default", 1.2),
    (r".*", "PyTorch's default", 1.5),
    (r".* into .*, float32", "PyTorch's atomics", 1.1),
    (r".* into .*, float32", "PyTorch, deterministic", 0.9),
    (r".* into .*", "PyTorch's atomics", 1.3),
    (r"splatting, .* small splats", "its own atomics", 1.15),
    (r"splatting, .* large splats", "its own atomics", 0.4),
    (r"material points .*|.*, accumulator", "its own atomics", 1.2),
    (r"deformable attention", "its own atomics", 2.5),
    (r"1M into 65k", "its own atomics", 1.6),
    (r"65k into 65k", "its own atomics", 2),
    (r".*, unedited", "its own atomics", 1.5),
    (r"compaction, (1|16)M", "its own atomics", 1.0),
    (r"contacts, .*", "its own atomics", 2),
    (r"cell lists, .*", "its own atomics", 3.5),
    (r"(hash insertion|spin locks), .*", "its own atomics", 5),
    (r"(conjugate gradients|dynamic schedule|tbb::parallel_reduce), .*", "no turns", 1.2),
    (r"(pool of threads|appends under a lock), .*", "no turns", 1.6),
    (r"(scatter by atomics|tree of tasks), .*", "one core", 1.0),
    (r"trace, whole job.*", "no trace", 3),
    (r"trace, steps.*", "no trace", 1.2),
    (r"ordito volume.*", "trimesh", 1 / 10),
]


def shown(seconds: float) -> str:
    if seconds < 1e-2:
        return f"{seconds * 1e6:,.1f} us" if seconds < 1e-4 else f"{seconds * 1e6:,.0f} us"
    return f"{seconds * 1e3:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def verdict(ratio: float, limit: float | None) -> str:
    return "" if limit is None else f"{limit:.3g}: {'met' if ratio <= limit else '**missed**'}"


def rows(measurements: list[Measurement]) -> Iterator[list[str]]:
    """A peer that was measured in several forms counts at its fastest."""
    works: dict[str, dict[str, Measurement]] = {}
    for each in measurements:
        methods = works.setdefault(each.work, {})
        if each.method not in methods or each.seconds < methods[each.method].seconds:
            methods[each.method] = each
    copy = works.pop("copy", {}).get("cudaMemcpy")
    for work, methods in works.items():
        ours = methods.pop("ordito", None)
        if ours is None:
            continue
        rate = f"{ours.bytes / ours.seconds / 1e9:,.2f} GB/s" if ours.bytes else ""
        if copy and ours.bytes and not work.startswith(("cpu", "load", "upload")):
            rate = f"{(ours.bytes / ours.seconds) / (copy.bytes / copy.seconds):.0%}"
        start = [work, shown(ours.seconds), rate]
        if not methods:
            yield [*start, "", "", "", ""]
        for name, other in sorted(methods.items(), key=lambda item: item[0].startswith("hard")):
            if name.startswith("hard"):
                ratio = other.seconds / ours.seconds
                yield [*start, f"ordito, {name[6:]}", shown(other.seconds), f"{ratio:.2f}", verdict(ratio, HARD_LIMIT)]
            else:
                ratio = ours.seconds / other.seconds
                limit = next(
                    (most for which, peer, most in TARGETS if peer == name and re.fullmatch(which, work)), None
                )
                yield [*start, name, shown(other.seconds), f"{ratio:.3g}", verdict(ratio, limit)]
            start = ["", "", ""]


def markdown(measurements: list[Measurement]) -> str:
    header = [
        ["Work", "ordito", "Bandwidth", "Against", "Its time", "Ratio", "Target"],
        ["---", "---:", "---:", "---", "---:", "---:", "---"],
    ]
    lines = ["| " + " | ".join(row) + " |" for row in [*header, *rows(measurements)]]
    lines += [
        f"\n100% of bandwidth is a device-to-device copy: {m.bytes / m.seconds / 1e9:,.0f} GB/s."
        for m in measurements
        if m.work == "copy"
    ]
    return "\n".join(lines)
