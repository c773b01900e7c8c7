"""The circular functions and their inverses."""

from __future__ import annotations

import math

from ..expr import Expr, library_call, rarely, select
from .floats import bits, by_precision, flipped, format_of, odd_series, polynomial, table


def _quadrant(a: Expr) -> tuple[Expr, Expr, Expr]:
    """An integer that ends in the bits of k, then sin(r) and cos(r), where a = k pi/2 + r."""
    rounder = format_of(a).rounder
    shifted = a.fma(2 / math.pi, rounder)
    k, r = shifted - rounder, a
    for word in table("half_pi", a):
        r = k.fma(-word, r)
    z = r * r
    return bits(shifted), odd_series("sin", r, z), polynomial(z, (1, *table("cos", a)))


def _unless_huge(name: str, x: Expr, usual: Expr) -> Expr:
    """`usual`, or the library's function where three words of pi/2 are too few."""
    return rarely(abs(x) > by_precision(x, 2.0**19, 2.0**40), library_call(name, x), usual)


def _sine(k: Expr, sine: Expr, cosine: Expr) -> Expr:
    """sin(k pi/2 + r)."""
    return flipped(select((k & 1).eq(0), sine, cosine), k << (format_of(sine).width - 2))


def sin(x: Expr) -> Expr:
    """The sine."""
    return _unless_huge("sin", x, flipped(_sine(*_quadrant(abs(x))), bits(x)))


def cos(x: Expr) -> Expr:
    """The sine, one quadrant on."""
    k, sine, cosine = _quadrant(abs(x))
    return _unless_huge("cos", x, _sine(k + 1, sine, cosine))


def tan(x: Expr) -> Expr:
    """sin(r) / cos(r) in even quadrants, and -cos(r) / sin(r) in odd ones."""
    k, sine, cosine = _quadrant(abs(x))
    even = (k & 1).eq(0)
    ratio = select(even, sine, -cosine) / select(even, cosine, sine)
    return _unless_huge("tan", x, flipped(ratio, bits(x)))


def _angle(rise: Expr, run: Expr) -> Expr:
    """The angle of a point in the first quadrant. 0 / 0 and inf / inf give NaN."""
    steep = rise > run
    slope = select(steep, run, rise) / select(steep, rise, run)
    angle = odd_series("atan", slope, slope * slope)
    return select(steep, math.pi / 2 - angle, angle)


def atan(x: Expr) -> Expr:
    """The inverse tangent."""
    return _angle(abs(x), x.like(1)).copysign(x)


def atan2(y: Expr, x: Expr) -> Expr:
    """The angle of the point (x, y)."""
    rise, run = abs(y), abs(x)
    angle = select(rise.eq(run), select(rise.eq(0), rise, math.pi / 4), _angle(rise, run))
    return select(x.like(1).copysign(x) < 0, math.pi - angle, angle).copysign(y)


def _arcsine(a: Expr) -> tuple[Expr, Expr]:
    """Whether a is above 1/2; there acos(a) / 2, and elsewhere asin(a)."""
    high = a > 0.5
    z = select(high, a.fma(-0.5, 0.5), a * a)
    return high, odd_series("asin", select(high, z.sqrt(), a), z)


def asin(x: Expr) -> Expr:
    """The inverse sine."""
    high, angle = _arcsine(abs(x))
    return select(high, angle.fma(-2, math.pi / 2), angle).copysign(x)


def acos(x: Expr) -> Expr:
    """The inverse cosine."""
    high, angle = _arcsine(abs(x))
    outer = select(x < 0, angle.fma(-2, math.pi), angle + angle)
    return select(high, outer, math.pi / 2 - angle.copysign(x))
