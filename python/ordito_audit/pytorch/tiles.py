"""Kernels in Triton, with no atomics: one program owns each tile of a result, and adds its terms in a fixed order.

A tensor of attention comes as its address and the strides of its batch, heads and rows. Its last axis is dense. `i`
numbers queries and `j` keys, each along either axis of the tile.
"""

import triton
import triton.language as tl

LOG2_E = tl.constexpr(1.4426950408889634)
INFINITY = tl.constexpr(float("inf"))


@triton.constexpr_function
def _padded(width):
    return max(16, 1 << (width - 1).bit_length())


@triton.jit
def _place(length, heads, TILE: tl.constexpr, FROM_END: tl.constexpr):
    """A causal mask makes the tiles at one end take longest, and those should start first."""
    count = tl.cdiv(length, TILE)
    number, plane = tl.program_id(0) % count, (tl.program_id(0) // count).to(tl.int64)
    return plane // heads, plane % heads, plane, (count - 1 - number if FROM_END else number) * TILE


@triton.jit
def _rows(tensor, batch, head, first, length, TILE: tl.constexpr, WIDTH: tl.constexpr):
    rows, columns = tl.arange(0, TILE)[:, None], tl.arange(0, _padded(WIDTH))[None, :]
    unit: tl.constexpr = 128 // tensor[0].dtype.element_ty.primitive_bitwidth  # Rows are aligned, and this says so.
    step = tensor[3] // unit * unit
    start = tensor[0] + (batch * tensor[1] + head * tensor[2]) // unit * unit + tl.cast(first, tl.int64) * step
    return start + (rows * step + columns), (rows < length - first) & (columns < WIDTH)


@triton.jit
def _load(tensor, batch, head, first, length, TILE: tl.constexpr, WIDTH: tl.constexpr):
    addresses, is_inside = _rows(tensor, batch, head, first, length, TILE, WIDTH)
    return tl.load(addresses, is_inside, 0.0)


@triton.jit
def _store(tensor, batch, head, first, length, tile, WIDTH: tl.constexpr):
    addresses, is_inside = _rows(tensor, batch, head, first, length, tile.shape[0], WIDTH)
    tl.store(addresses, tile, is_inside)


@triton.jit
def _pairs(tensor, batch, head, first_i, first_j, i, j, queries, keys):
    start = tensor[0] + batch * tensor[1] + head * tensor[2] + tl.cast(first_i, tl.int64) * tensor[3] + first_j
    return start + (i * tensor[3] + j), (i < queries - first_i) & (j < keys - first_j)


@triton.jit
def _dot(a, b, total=None):
    return tl.dot(a, b, total, input_precision="tf32x3" if a.dtype == tl.float32 else None)


@triton.jit
def _scores(
    products, scale, mask, batch, head, first_i, first_j, i, j, queries, keys, is_at_edge,
    CAUSAL: tl.constexpr, BY_KEY: tl.constexpr,
):  # fmt: skip
    """In powers of 2. As in PyTorch's kernels, the least float in a mask then overflows, and hides its key."""
    scores = products * (scale * LOG2_E)
    if BY_KEY:
        addresses = mask[0] + batch * mask[1] + head * mask[2] + first_j + j
        scores += tl.load(addresses, j < keys - first_j, 0.0).to(tl.float32) * LOG2_E
    elif mask is not None:
        addresses, is_inside = _pairs(mask, batch, head, first_i, first_j, i, j, queries, keys)
        scores += tl.load(addresses, is_inside, 0.0).to(tl.float32) * LOG2_E
    if is_at_edge:
        last = tl.minimum(first_i + i, keys - 1) if CAUSAL else keys - 1
        scores = tl.where(j <= last - first_j, scores, -INFINITY)
    return scores


@triton.jit
def _weights(scores, offsets, mask):
    """Where a mask makes a whole row's scores huge, rounding may leave one far above its offset."""
    return tl.exp2(scores - offsets if mask is None else tl.minimum(scores - offsets, 0.0))


@triton.jit
def _is_kept(draws, threshold, plane, i, j, queries, keys):
    """Each query and each key has a random word. A pair's is a mix of the two."""
    draws += plane * (queries + keys)
    word = (tl.load(draws + i, i < queries) ^ tl.load(draws + queries + j, j < keys)).to(tl.uint32) * 0x9E3779B1
    return ((word ^ (word >> 16)) * 0x85EBCA6B).to(tl.int32) >= threshold


@triton.jit(do_not_specialize=["heads", "threshold"])
def forward(
    query, key, value, mask, draws, out, log_sums, heads, queries, keys, scale, threshold, gain,
    GROUP: tl.constexpr, WIDTH: tl.constexpr, VALUES: tl.constexpr, CAUSAL: tl.constexpr, BY_KEY: tl.constexpr,
    OWN: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    batch, head, plane, first = _place(queries, heads, OWN, CAUSAL)
    rows, j = tl.arange(0, OWN), tl.arange(0, STEP)[None, :]
    i = rows[:, None]
    q = _load(query, batch, head, first, queries, OWN, WIDTH)
    largest, sums = tl.full((OWN,), -3.4028234e38, tl.float32), tl.zeros((OWN,), tl.float32)
    total = tl.zeros((OWN, _padded(VALUES)), tl.float32)
    for start in range(0, tl.minimum(keys, first + OWN) if CAUSAL else keys, STEP):
        k = _load(key, batch, head // GROUP, start, keys, STEP, WIDTH)
        is_at_edge = start + STEP > (tl.minimum(keys, first) if CAUSAL else keys)
        scores = _scores(
            _dot(q, k.T), scale, mask, batch, head, first, start, i, j, queries, keys, is_at_edge, CAUSAL, BY_KEY
        )
        before, largest = largest, tl.maximum(largest, tl.max(scores, 1))
        weights, shrink = tl.exp2(scores - largest[:, None]), tl.exp2(before - largest)
        sums = sums * shrink + tl.sum(weights, 1)
        weights = tl.where(_is_kept(draws, threshold, plane, first + i, start + j, queries, keys), weights, 0.0)
        v = _load(value, batch, head // GROUP, start, keys, STEP, VALUES)
        total = _dot(weights.to(v.dtype), v, total * shrink[:, None])
    _store(out, batch, head, first, queries, total * tl.where(sums == 0, 0.0, gain / sums)[:, None], VALUES)
    addresses = log_sums[0] + batch * log_sums[1] + head * log_sums[2] + first + rows
    tl.store(addresses, (largest + tl.log2(sums)) / LOG2_E, first + rows < queries)


@triton.jit(do_not_specialize=["heads", "threshold"])
def by_query(
    query, key, value, mask, draws, upstream, notes, out, log_sums, query_gradient, mask_gradient,
    heads, queries, keys, scale, threshold, gain,
    GROUP: tl.constexpr, WIDTH: tl.constexpr, VALUES: tl.constexpr, CAUSAL: tl.constexpr, BY_KEY: tl.constexpr,
    OWN: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """It also leaves `notes` for `by_key`: each query's offset of its scores, and mean of its weights' gradients."""
    batch, head, plane, first = _place(queries, heads, OWN, CAUSAL)
    rows, j = tl.arange(0, OWN), tl.arange(0, STEP)[None, :]
    i, is_query = rows[:, None], first + rows < queries
    q = _load(query, batch, head, first, queries, OWN, WIDTH)
    up = _load(upstream, batch, head, first, queries, OWN, VALUES)
    means = tl.sum(up.to(tl.float32) * _load(out, batch, head, first, queries, OWN, VALUES).to(tl.float32), 1)
    offsets = tl.load(log_sums[0] + batch * log_sums[1] + head * log_sums[2] + first + rows, is_query, INFINITY)
    offsets = tl.where(offsets == -INFINITY, INFINITY, offsets * LOG2_E)  # A query that sees no key has no weights.
    tl.store(notes + 2 * plane * queries + first + rows, offsets, is_query)
    tl.store(notes + (2 * plane + 1) * queries + first + rows, means, is_query)
    total = tl.zeros(q.shape, tl.float32)
    for start in range(0, tl.minimum(keys, first + OWN) if CAUSAL else keys, STEP):
        k = _load(key, batch, head // GROUP, start, keys, STEP, WIDTH)
        v = _load(value, batch, head // GROUP, start, keys, STEP, VALUES)
        products, pulls = _dot(q, k.T), _dot(up, v.T)
        is_at_edge = start + STEP > (tl.minimum(keys, first) if CAUSAL else keys)
        scores = _scores(
            products, scale, mask, batch, head, first, start, i, j, queries, keys, is_at_edge, CAUSAL, BY_KEY
        )
        if draws is not None:
            pulls = tl.where(_is_kept(draws, threshold, plane, first + i, start + j, queries, keys), pulls * gain, 0.0)
        slopes = (_weights(scores, offsets[:, None], mask) * (pulls - means[:, None])).to(k.dtype)
        if mask_gradient is not None:
            addresses, is_inside = _pairs(mask_gradient, batch, head, first, start, i, j, queries, keys)
            tl.store(addresses, slopes, is_inside)
        total = _dot(slopes, k, total)
    _store(query_gradient, batch, head, first, queries, total * scale, WIDTH)


@triton.jit(do_not_specialize=["heads", "threshold"])
def by_key(
    query, key, value, mask, draws, upstream, notes, key_gradient, value_gradient,
    heads, queries, keys, scale, threshold, gain,
    GROUP: tl.constexpr, WIDTH: tl.constexpr, VALUES: tl.constexpr, CAUSAL: tl.constexpr, BY_KEY: tl.constexpr,
    OWN: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """Its gradients have the queries' heads."""
    batch, head, plane, first = _place(keys, heads, OWN, False)
    i, j = tl.arange(0, STEP)[None, :], tl.arange(0, OWN)[:, None]
    k = _load(key, batch, head // GROUP, first, keys, OWN, WIDTH)
    v = _load(value, batch, head // GROUP, first, keys, OWN, VALUES)
    for_keys, for_values = tl.zeros(k.shape, tl.float32), tl.zeros(v.shape, tl.float32)
    notes += 2 * plane * queries
    for start in range(first if CAUSAL else 0, queries, STEP):
        q = _load(query, batch, head, start, queries, STEP, WIDTH)
        up = _load(upstream, batch, head, start, queries, STEP, VALUES)
        offsets = tl.load(notes + start + i, i < queries - start, INFINITY)
        means = tl.load(notes + queries + start + i, i < queries - start, 0.0)
        products, pulls = _dot(k, q.T), _dot(v, up.T)
        is_at_edge = start < first + OWN if CAUSAL else False
        scores = _scores(
            products, scale, mask, batch, head, start, first, i, j, queries, keys, is_at_edge, CAUSAL, BY_KEY
        )
        weights = _weights(scores, offsets, mask)
        kept = weights
        if draws is not None:
            is_kept = _is_kept(draws, threshold, plane, start + i, first + j, queries, keys)
            kept, pulls = tl.where(is_kept, weights, 0.0), tl.where(is_kept, pulls * gain, 0.0)
        for_values = _dot(kept.to(up.dtype), up, for_values)
        for_keys = _dot((weights * (pulls - means)).to(q.dtype), q, for_keys)
    _store(key_gradient, batch, head, first, keys, for_keys * scale, WIDTH)
    _store(value_gradient, batch, head, first, keys, for_values * gain, VALUES)


@triton.jit
def sparse_product(starts, places, values, dense, out, columns, STEP: tl.constexpr, WIDTH: tl.constexpr):
    """Of a CSR matrix. All its tensors are dense, and come without strides."""
    count = tl.cdiv(columns, WIDTH)
    row, column = (tl.program_id(0) // count).to(tl.int64), tl.program_id(0) % count * WIDTH + tl.arange(0, WIDTH)
    total = tl.zeros((STEP, WIDTH), tl.float64 if out.dtype.element_ty == tl.float64 else tl.float32)
    end = tl.load(starts + row + 1)
    for start in tl.range(tl.load(starts + row), end, STEP, num_stages=4):
        entries = start + tl.arange(0, STEP)[:, None]
        addresses = dense + tl.load(places + entries, entries < end, 0).to(tl.int64) * columns + column[None, :]
        taken = tl.load(addresses, (entries < end) & (column[None, :] < columns), 0.0)
        total += tl.load(values + entries, entries < end, 0.0).to(total.dtype) * taken.to(total.dtype)
    tl.store(out + row * columns + column, tl.sum(total, 0), column < columns)
