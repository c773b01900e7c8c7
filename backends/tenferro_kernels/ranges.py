"""Folds whose intermediates can leave the range of floats though their results fit.

A backend that can redo a call takes them plainly, and these faults tell it when to. Each may be
true with no need, as for operands that hold inf or NaN, but is never false wrongly.
"""

from __future__ import annotations

import math

from tenferro_typed.dtypes import bool_

from .expr import Expr, constant, rarely, reduced, row_length, select
from .functions.floats import bits, format_of, within

# No row is long enough for its sum to overflow at this scale.
_SHRINK = 2.0**-64
# Beside a mean this large, a deviation is 0 or has a square far above the subnormals.
_COARSE_MEAN = 2.0**-16


def _least_normal(x: Expr) -> float:
    return 2.0 ** (1 - format_of(x).bias)


def overflowed(x: Expr) -> Expr:
    """Whether a float is inf or NaN, as a sum or a product stays once it has overflowed."""
    return ~(abs(x) < math.inf)


def mean(x: Expr) -> Expr:
    """The plain mean of a row."""
    return reduced("add", x) / row_length().convert(x.dtype)


def mean_in_range(x: Expr) -> Expr:
    """The mean of a row, from a second sum of smaller terms where the first overflows."""
    plain = mean(x)
    return select(overflowed(plain), mean(x * _SHRINK) / _SHRINK, plain)


def product_fault(x: Expr, product: Expr) -> Expr:
    """Whether a partial product may have left the range.

    In any order, none is smaller than the product of the factors below 1. Zeros are exact.
    """
    smallest = reduced("mul", select(x.eq(0), 1, abs(x).at_most(1)))
    return overflowed(product) | (smallest < _least_normal(x))


def running_product_fault(x: Expr, product: Expr) -> Expr:
    """Whether the factor `x` would have brought a running product back toward the range."""
    size, least = abs(x), _least_normal(x)
    # The least product that the one before, if normal, allows. Subnormal arithmetic is slow.
    floor = size.at_least(1) * least
    returns = select(size < 1, overflowed(product), (size > 1) & (abs(product) < floor))
    return rarely(~within(abs(product) - floor, 0.0, math.inf), returns, constant(0, bool_))


def moment_fault(moment: Expr, x: Expr, mean: Expr | None) -> Expr:
    """Whether a mean of squares overflowed, or lost digits to squares that underflowed.

    With the row's `mean`, a constant row is told from one whose squares vanished.
    """
    small = moment < _least_normal(x) * 2.0 ** format_of(x).fraction
    if mean is not None:
        small &= (abs(mean) < _COARSE_MEAN) & (reduced("or", bits(x)) << 1).ne(0)
    return overflowed(moment) | small
