"""The layout of float32 and float64, and the steps that the functions share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from tenferro_typed.dtypes import DType, float32, float64, uint32, uint64

from ..expr import Expr, constant
from .coefficients import FLOAT32, FLOAT64

LN2 = math.log(2)
LOG2_E = 1 / LN2


class Format(NamedTuple):
    """One float dtype's bits, and the polynomials fitted to its precision."""

    unsigned: DType
    width: int
    fraction: int
    bias: int
    tables: dict[str, tuple[float, ...]]

    @property
    def rounder(self) -> float:
        """Adding this rounds a small float to an integer and leaves that in the sum's low bits."""
        return 1.5 * 2.0**self.fraction

    @property
    def exp_limit(self) -> float:
        """A bound on |x| within which exp(x) is normal, with a binade to spare."""
        return (self.bias - 2) * LN2


_FORMATS: dict[DType, Format] = {
    float32: Format(uint32, 32, 23, 127, FLOAT32),
    float64: Format(uint64, 64, 52, 1023, FLOAT64),
}


def format_of(x: Expr) -> Format:
    """The format of a float expression."""
    return _FORMATS[x.dtype]


def table(name: str, x: Expr) -> tuple[float, ...]:
    """The named coefficients for the dtype of `x`."""
    return format_of(x).tables[name]


def by_precision(x: Expr, single: float, double: float) -> float:
    """The number that goes with the dtype of `x`."""
    return single if x.dtype is float32 else double


def bits(x: Expr) -> Expr:
    """A float's bits, unsigned."""
    return x.bitcast(format_of(x).unsigned)


def bits_of(value: float, x: Expr) -> int:
    """The bits of a number in the dtype of `x`."""
    return int(x.dtype.numpy.type(value).view(format_of(x).unsigned.numpy))


def within(x: Expr, inner: float, outer: float) -> Expr:
    """Whether `x` is from `inner` up to `outer`, which has the same sign and is farther from 0."""
    return bits(x) - bits_of(inner, x) < bits_of(outer, x) - bits_of(inner, x)


def flipped(x: Expr, sign: Expr) -> Expr:
    """`x`, negated where the top bit of `sign` is set."""
    return (bits(x) ^ (sign & bits_of(-0.0, x))).bitcast(x.dtype)


def polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    """The polynomial with these coefficients, from the constant up."""
    terms = [constant(coefficient, x.dtype) for coefficient in coefficients]
    if len(terms) > 8:
        # Two chains in x^2 halve the latency. The low terms decide the error and stay in one.
        square = x * x
        terms[3:] = [_horner(square, terms[4::2]).fma(x, _horner(square, terms[3::2]))]
    return _horner(x, terms)


def _horner(x: Expr, terms: Sequence[Expr]) -> Expr:
    total = terms[-1]
    for term in reversed(terms[:-1]):
        total = total.fma(x, term)
    return total


def odd_series(name: str, x: Expr, square: Expr) -> Expr:
    """x + x^3 P(x^2), for the named polynomial."""
    return (x * square).fma(polynomial(square, table(name, x)), x)
