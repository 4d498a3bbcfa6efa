"""Exact sums, running sums and group sums."""

import math
import operator
from typing import Any, TypeVar, cast

from . import native, small
from .arrays import FLOATS, INTEGERS, Operand, autograd, is_tracked

Array = TypeVar("Array")


def count_of(name: str, value: Any, limit: int) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {type(value).__name__}")
    if not 0 <= operator.index(value) <= limit:
        raise ValueError(f"{name} must be from 0 to {limit:,}, not {value}")
    return operator.index(value)


def sum(values: Array) -> Array:
    """The exact sum of all the values, rounded once, as an array without axes."""
    if (quick := small.sum(values)) is not None:
        return cast(Array, quick)
    if is_tracked(values):
        return cast(Array, autograd().Sum.apply(sum, values))
    terms = Operand("values", values, FLOATS)
    out = terms.result(())
    terms.call("ordito_sum", False, terms.matrix(native.ANY_ORDER), out.address)
    return cast(Array, out.array)


def cumsum(values: Array) -> Array:
    """Element i is the exact sum of the values up to and including i, rounded once. Several axes count as one."""
    if (quick := small.cumsum(values)) is not None:
        return cast(Array, quick)
    if is_tracked(values):
        return cast(Array, autograd().Cumsum.apply(cumsum, values))
    terms = Operand("values", values, FLOATS).contiguous()
    out = terms.result((math.prod(terms.shape),))
    terms.call("ordito_cumsum", False, terms.matrix(0), out.address)
    return cast(Array, out.array)


def scatter(values: Array, index: Any, groups: int, *, check: bool = True) -> Array:
    """Row g of the result is the exact sum, rounded once, of the rows of `values` whose `index` is g.

    On a GPU the check of the index waits for the stream. Without it a bad index leaves the result unspecified.
    """
    if (quick := small.scatter(values, index, groups)) is not None:
        return cast(Array, quick)
    if is_tracked(values):
        return cast(Array, autograd().Scatter.apply(scatter, values, index, groups, check))
    terms = Operand("values", values, FLOATS)
    places = Operand("index", index, INTEGERS, beside=terms)
    groups = count_of("groups", groups, 2_000_000_000)
    if not terms.shape or places.shape != terms.shape[:1]:
        raise ValueError(
            f"index must have one entry for each row of values, but the shapes are {places.shape} and {terms.shape}"
        )
    out = terms.result((groups, *terms.shape[1:]))
    terms.call("ordito_scatter", check, terms.matrix(1), places.matrix(1), out.matrix(1))
    return cast(Array, out.array)
