"""Logarithms, and the inverse hyperbolic functions."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..expr import Expr, rarely, select
from .floats import LN2, LOG2_E, bits, bits_of, format_of, polynomial, table, within

_HUGE = 2.0**60
"""From here on, 1 is negligible beside x. The square is still a float32."""


def log1p_series(f: Expr, name: str = "log") -> Expr:
    """log(1 + f) = 2 atanh(s), where s = f / (2 + f), over the range of the named polynomial."""
    s = f / (f + 2)
    z = s * s
    # 2s = f - sf, which keeps the division's error out of the leading term.
    return s.fma(z.fma(polynomial(z, table(name, f)), -f), f)


def _binade(x: Expr) -> tuple[Expr, Expr]:
    """k with x / 2^k in [sqrt(1/2), sqrt(2)): as a float, and as what it adds to a float's bits."""
    layout, one = format_of(x), bits_of(1, x)
    moved = bits(x) + (one - bits_of(math.sqrt(0.5), x))
    biased = ((moved >> layout.fraction) | bits_of(layout.rounder, x)).bitcast(x.dtype)
    return biased - (layout.rounder + layout.bias), (moved & -(1 << layout.fraction)) - one


def _logarithm(x: Expr, combine: Callable[[Expr, Expr], Expr]) -> Expr:
    """combine(k, log(m)), where x = 2^k m."""
    layout = format_of(x)
    smallest = 2.0 ** (1 - layout.bias)

    def parts(normal: Expr) -> tuple[Expr, Expr]:
        k, step = _binade(normal)
        return k, log1p_series((bits(normal) - step).bitcast(x.dtype) - 1)

    k, rest = parts(x * 2.0**layout.fraction)
    special = select(x.eq(0), -math.inf, select(x < 0, math.nan, x))
    unusual = select((x > 0) & (x < smallest), combine(k - layout.fraction, rest), special)
    return rarely(~within(x, smallest, math.inf), unusual, combine(*parts(x)))


def log(x: Expr) -> Expr:
    """The natural logarithm."""
    return _logarithm(x, lambda k, rest: k.fma(LN2, rest))


def log2(x: Expr) -> Expr:
    """The logarithm to base 2, exact at powers of two."""
    return _logarithm(x, lambda k, rest: rest.fma(LOG2_E, k))


def log10(x: Expr) -> Expr:
    """The logarithm to base 10, exact at powers of ten."""
    high, low = table("log10_2", x)
    return _logarithm(x, lambda k, rest: k.fma(high, rest.fma(math.log10(math.e), k * low)))


def _moderate_log1p(x: Expr) -> Expr:
    """log(1 + x) for x above -1 and well short of overflow."""
    k, step = _binade(x + 1)
    shrink = (bits_of(1, x) - step).bitcast(x.dtype)
    # (1 + x) / 2^k - 1, without rounding 1 + x.
    return k.fma(LN2, log1p_series(x.fma(shrink, shrink - 1)))


def log1p(x: Expr) -> Expr:
    """log(1 + x)."""
    return rarely(~within(x + 1, 1 / _HUGE, _HUGE), log(x + 1), _moderate_log1p(x).copysign(x))


def asinh(x: Expr) -> Expr:
    """log1p(a + a^2 / (1 + sqrt(1 + a^2))), where a = |x|."""
    a = abs(x)
    usual = _moderate_log1p(a.fma(a / (a.fma(a, 1).sqrt() + 1), a))
    return rarely(a > _HUGE, log(a) + LN2, usual).copysign(x)


def acosh(x: Expr) -> Expr:
    """log1p(d + sqrt(d^2 + 2d)), where d = x - 1."""
    d = x - 1
    usual = _moderate_log1p(d + d.fma(d, d + d).sqrt())
    return rarely(~within(x, 1, _HUGE), select(x < 1, math.nan, log(x) + LN2), usual)


def atanh(x: Expr) -> Expr:
    """log1p(2a / (1 - a)) / 2, where a = |x|."""
    a = abs(x)
    usual = _moderate_log1p((a + a) / (1 - a)) * 0.5
    return select(a < 1, usual, select(a.eq(1), math.inf, a.like(math.nan))).copysign(x)
