"""The error functions, and gelu, which is x times the normal distribution function.

The tails are exp of a square times a polynomial in t = a / (a + pole), which maps all a >= 0 into
[0, 1). Each function's `reach` is where its tail rounds to zero.
"""

from __future__ import annotations

from ..expr import Expr, rarely, select
from .exponential import exp_of_square, saturating_expm1
from .floats import by_precision, format_of, polynomial, table


def erf(x: Expr) -> Expr:
    """1 - exp(-a (1 + P(a))), where a = |x|."""
    a = abs(x).at_most(*table("erf_reach", x))
    return saturating_expm1(-a.fma(polynomial(a, table("erf", x)), a)).copysign(x)


def erfc(x: Expr) -> Expr:
    """exp(-a^2) P(t - 1/2) / (a + pole) at a = |x|, reflected for negative x."""
    pole, reach = table("erfc_pole_and_reach", x)

    def tail(bound: float, *, subnormal: bool) -> Expr:
        a = abs(x).at_most(bound)
        inverse = 1 / (a + pole)
        p = polynomial(a.fma(inverse, -0.5), table("erfc", x))
        # The relative error of `inverse`, faded out as P's slope begins to cancel it.
        error = (-inverse).fma(a, inverse.fma(-pole, 1)) * (inverse * pole)
        power = exp_of_square(a, -1)
        y = p.fma(inverse, p * inverse * power.r.fma(power.slope, error))
        return power.k.scale(y) if subnormal else y * power.k.power()

    normal = by_precision(x, 9, 26)
    y = rarely(x > normal, tail(reach, subnormal=True), tail(normal, subnormal=False))
    # Near 0 this form is exact where the polynomial is only close.
    tiny = abs(x) < 2.0 ** -(format_of(x).fraction + 2)
    return select(tiny, 1, select(x < 0, 2 - y, y))


def gelu(x: Expr) -> Expr:
    """max(x, 0) - exp(-a^2 / 2) t P(t - 1/2), where a = |x|."""
    pole, reach = table("gelu_pole_and_reach", x)

    def bounded(bound: float, *, subnormal: bool) -> Expr:
        a = abs(x).at_most(bound)
        # t P flattens out as t nears 1, so the rounding of t does the tail no harm.
        t = a / (a + pole)
        p = polynomial(t - 0.5, table("gelu", x))
        power = exp_of_square(a, -0.5)
        y = -t.fma(p, t * (power.r * power.slope) * p)
        return power.k.scale(y) if subnormal else y.fma(power.k.power(), x.at_least(-0.0))

    normal = by_precision(x, 13, 37)
    return rarely(x < -normal, bounded(reach, subnormal=True), bounded(normal, subnormal=False))
