"""Exact sums, running sums and group sums."""

import math
import operator
from collections.abc import Iterable
from typing import Any, TypeVar, cast

from . import native
from .arrays import FLOATS, INTEGERS, Operand, autograd, is_tracked

Array = TypeVar("Array")
Axis = tuple[int, int]  # A size and a stride.


def _merged(axes: Iterable[Axis]) -> list[Axis]:
    """The fewest axes that give the same elements in the same order."""
    merged: list[Axis] = []
    for size, stride in axes:
        if merged and merged[-1][1] == size * stride:
            merged[-1] = (merged[-1][0] * size, stride)
        elif size != 1:
            merged.append((size, stride))
    return merged


def _matrix(operand: Operand, rows: Axis = (1, 0), columns: Axis = (1, 1)) -> native.Array:
    return native.Array(operand.view.address, native.TYPES[operand.dtype], rows[0], columns[0], rows[1], columns[1])


def _axes(operand: Operand) -> list[Axis]:
    return list(zip(operand.shape, operand.view.strides, strict=True))


def _in_memory_order(operand: Operand) -> list[Axis]:
    return [(0, 1)] if 0 in operand.shape else _merged(sorted(_axes(operand), key=lambda axis: -abs(axis[1])))


def _rows(operand: Operand) -> native.Array:
    first, *others = _axes(operand)
    return _matrix(operand, first, *([(0, 1)] if 0 in operand.shape[1:] else _merged(others)))


def count_of(name: str, value: Any, limit: int) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {type(value).__name__}")
    if not 0 <= operator.index(value) <= limit:
        raise ValueError(f"{name} must be from 0 to {limit:,}, not {value}")
    return operator.index(value)


def sum(values: Array) -> Array:
    """The exact sum of all the values, rounded once, as an array without axes."""
    if is_tracked(values):
        return cast(Array, autograd().Sum.apply(sum, values))
    terms = Operand("values", values, FLOATS)
    if len(_in_memory_order(terms)) > 2:
        terms = terms.contiguous()
    *_, rows, columns = (1, 0), (1, 0), *_in_memory_order(terms)
    out = terms.result(())
    terms.call("ordito_sum", False, _matrix(terms, rows, columns), out.address)
    return cast(Array, out.array)


def cumsum(values: Array) -> Array:
    """Element i is the exact sum of the values up to and including i, rounded once. Several axes count as one."""
    if is_tracked(values):
        return cast(Array, autograd().Cumsum.apply(cumsum, values))
    terms = Operand("values", values, FLOATS).contiguous()
    count = math.prod(terms.shape)
    out = terms.result((count,))
    terms.call("ordito_cumsum", False, _matrix(terms, (count, 1)), out.address)
    return cast(Array, out.array)


def scatter(values: Array, index: Any, groups: int, *, check: bool = True) -> Array:
    """Row g of the result is the exact sum, rounded once, of the rows of `values` whose `index` is g.

    On a GPU the check of the index waits for the stream. Without it a bad index leaves the result unspecified.
    """
    if is_tracked(values):
        return cast(Array, autograd().Scatter.apply(scatter, values, index, groups, check))
    terms = Operand("values", values, FLOATS)
    places = Operand("index", index, INTEGERS, beside=terms)
    groups = count_of("groups", groups, 2_000_000_000)
    if not terms.shape or places.shape != terms.shape[:1]:
        raise ValueError(
            f"index must have one entry for each row of values, but the shapes are {places.shape} and {terms.shape}"
        )
    if len(_merged(_axes(terms)[1:])) > 1:
        terms = terms.contiguous()
    out = terms.result((groups, *terms.shape[1:]))
    terms.call("ordito_scatter", check, _rows(terms), _rows(places), _rows(out))
    return cast(Array, out.array)
