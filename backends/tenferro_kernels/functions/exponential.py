"""exp, and the functions that are a few steps from it."""

from __future__ import annotations

from typing import NamedTuple

from ..expr import Expr, rarely
from .floats import LN2, LOG2_E, bits, format_of, polynomial, table, within


class Exponent(NamedTuple):
    """An integer k, held in the low bits of a float with the format's bias added."""

    biased: Expr

    @classmethod
    def nearest(cls, x: Expr, factor: Expr | float) -> Exponent:
        """The integer nearest to x * factor."""
        return cls(x.fma(factor, format_of(x).rounder + format_of(x).bias))

    def value(self) -> Expr:
        """k as a float."""
        layout = format_of(self.biased)
        return self.biased - (layout.rounder + layout.bias)

    def power(self) -> Expr:
        """2^k. One step below the normal range it is 0, and one step above it is inf."""
        return (bits(self.biased) << format_of(self.biased).fraction).bitcast(self.biased.dtype)

    def scale(self, x: Expr) -> Expr:
        """x 2^k in two steps, so that k may be far outside the normal range."""
        first = Exponent.nearest(self.value(), 0.5)
        return x * first.power() * Exponent(self.biased - first.value()).power()


class Power(NamedTuple):
    """An exponential as (1 + r * slope) 2^k, which lets a caller fuse its own last steps."""

    k: Exponent
    r: Expr
    slope: Expr

    def mantissa(self) -> Expr:
        """The exponential over 2^k."""
        return self.r.fma(self.slope, 1)

    def mantissa_times(self, factor: Expr) -> Expr:
        """The mantissa times `factor`, without rounding the mantissa first."""
        return factor.fma(self.r * self.slope, factor)


def _reduced(x: Expr) -> tuple[Exponent, Expr]:
    """k and r in x = k ln 2 + r."""
    k = Exponent.nearest(x, LOG2_E)
    whole, (high, low) = k.value(), table("ln2", x)
    return k, whole.fma(-low, whole.fma(-high, x))


def exp_parts(x: Expr) -> Power:
    """exp(x), for |x| up to about twice where it overflows."""
    k, r = _reduced(x)
    return Power(k, r, polynomial(r, table("exp", x)))


def exp_floor(x: Expr) -> float:
    """A bound below which even x exp(x) rounds to zero."""
    layout = format_of(x)
    return -(layout.bias + layout.fraction + 12) * LN2


def exp(x: Expr) -> Expr:
    """e^x."""
    layout = format_of(x)
    # The bounds make 2^k exactly 0 and inf, so that -inf meets no subnormal on its way to 0.
    bottom, top = -layout.bias * LN2, (layout.bias + 1) * LN2
    usual = exp_parts(x.at_least(bottom).at_most(top))
    edge = exp_parts(x.at_least(exp_floor(x)).at_most(top + 1))
    # Only results near the ends of the range need 2^k in two steps.
    near_an_end = within(abs(x), layout.exp_limit, -exp_floor(x))
    return rarely(near_an_end, edge.k.scale(edge.mantissa()), usual.mantissa() * usual.k.power())


def _expm1_from(k: Exponent, r: Expr) -> Expr:
    power = k.power()
    return (r * r).fma(polynomial(r, table("expm1", r)), r).fma(power, power - 1)


def saturating_expm1(x: Expr) -> Expr:
    """expm1 with one word of ln 2, for callers whose result flattens out as |x| grows."""
    k = Exponent.nearest(x, LOG2_E)
    return _expm1_from(k, k.value().fma(-LN2, x))


def expm1(x: Expr) -> Expr:
    """e^x - 1."""
    limit = format_of(x).exp_limit
    return rarely(x > limit, exp(x), _expm1_from(*_reduced(x.at_least(-limit))).copysign(x))


def tanh(x: Expr) -> Expr:
    """e / (e + 2), where e = expm1(2|x|)."""
    a = abs(x).at_most(20)
    e = saturating_expm1(a + a)
    return (e / (e + 2)).copysign(x)


def _hyperbolic(a: Expr, usual: Expr) -> Expr:
    """`usual`, or exp(a) / 2 where exp(a) could overflow before the result does."""
    large = exp_parts(a.at_most(-exp_floor(a)))
    return rarely(a > format_of(a).exp_limit, large.k.scale(large.mantissa() * 0.5), usual)


def sinh(x: Expr) -> Expr:
    """(e + e / (e + 1)) / 2, where e = expm1(|x|)."""
    a = abs(x)
    e = _expm1_from(*_reduced(a))
    return _hyperbolic(a, (e + e / (e + 1)) * 0.5).copysign(x)


def cosh(x: Expr) -> Expr:
    """(e + 1 / e) / 2, where e = exp(|x|)."""
    a = abs(x)
    power = exp_parts(a)
    e = power.mantissa() * power.k.power()
    return _hyperbolic(a, e.fma(0.5, 0.5 / e).at_least(1))
