"""The error functions, and gelu, which is x times the normal distribution function."""

from __future__ import annotations

from ..expr import Expr, rarely, select
from .exponential import exp_of_square, saturating_expm1
from .floats import by_precision, format_of, polynomial, table

_POLE = 3
"""The tails are polynomials in a / (a + _POLE), which maps all a >= 0 into [0, 1)."""


def erf(x: Expr) -> Expr:
    """1 - exp(-a (1 + P(a))), where a = |x|."""
    a = abs(x).at_most(by_precision(x, 4, 6))
    return saturating_expm1(-a.fma(polynomial(a, table("erf", x)), a)).copysign(x)


def erfc(x: Expr) -> Expr:
    """exp(-a^2) P(a / (a + 3) - 1/2) / (a + 3) at a = |x|, reflected for negative x."""

    def tail(bound: float, *, subnormal: bool) -> Expr:
        a = abs(x).at_most(bound)
        inverse = 1 / (a + _POLE)
        power = exp_of_square(a, -1)
        y = power.mantissa_times(polynomial(a.fma(inverse, -0.5), table("erfc", x)) * inverse)
        return power.k.scale(y) if subnormal else y * power.k.power()

    normal, zero = by_precision(x, 9, 26), by_precision(x, 10.1, 27.3)
    y = rarely(x > normal, tail(zero, subnormal=True), tail(normal, subnormal=False))
    # Near 0 this form is exact where the polynomial is only close.
    tiny = abs(x) < 2.0 ** -(format_of(x).fraction + 1)
    return select(tiny, 1 - x, select(x < 0, 2 - y, y))


def gelu(x: Expr) -> Expr:
    """max(x, 0) - exp(-a^2 / 2) t P(t - 1/2), where a = |x| and t = a / (a + 3)."""

    def bounded(bound: float, *, subnormal: bool) -> Expr:
        a = abs(x).at_most(bound)
        # t P flattens out as t nears 1, so the rounding of t does the tail no harm.
        t = a / (a + _POLE)
        power = exp_of_square(a, -0.5)
        y = -power.mantissa_times(t * polynomial(t - 0.5, table("gelu", x)))
        return power.k.scale(y) if subnormal else y.fma(power.k.power(), x.at_least(-0.0))

    normal, zero = by_precision(x, 13, 37), by_precision(x, 14.5, 38.7)
    return rarely(x < -normal, bounded(zero, subnormal=True), bounded(normal, subnormal=False))
