"""Transcendental functions of complex numbers, with errors that are small beside the modulus.

The inverse functions follow Kahan, "Branch cuts for complex elementary functions" (1987), so the
sign of a zero picks the side of a cut.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from tenferro_typed.dtypes import int32
from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives import elementwise

from ..expr import Expr, rarely, select
from ..values import Value
from . import exponential, logarithm, trigonometric
from .complex_arithmetic import (
    binade,
    chosen,
    moderate_modulus,
    modulus,
    product,
    quotient,
    scaled,
    sign,
)
from .floats import LN2, format_of
from .trigonometric import atan2

# From here on, 1 is negligible beside z. The square is still a float32.
_HUGE = 2.0**60
# Whole exponents below 2 to this power are taken by squaring, which keeps i^2 exact.
_WHOLE_BITS = 6


def _seldom(condition: Expr, slow: Value, usual: Value) -> Value:
    return tuple(rarely(condition, *pair) for pair in zip(slow, usual, strict=True))


def _turn(angle: Expr) -> Value:
    return trigonometric.cos(angle), trigonometric.sin(angle)


def _scaled_part(size: Expr, factor: Expr) -> Expr:
    """A product in which an exact zero outweighs an overflow."""
    return select(factor.eq(0), factor * size.like(1).copysign(size), size * factor)


def _grown(x: Expr, z: Value) -> Value:
    """exp(x) z, where exp(x) alone may overflow."""
    root = exponential.exp(x * 0.5)
    return tuple(_scaled_part(root, _scaled_part(root, part)) for part in z)


def _exp(z: Value) -> Value:
    x, turn = z[0], _turn(z[1])
    size = exponential.exp(x)
    usual = tuple(select(x.eq(-math.inf), 0, _scaled_part(size, part)) for part in turn)
    # An infinite modulus makes an infinity even of an angle that is not known.
    real, imag = _grown(x, turn)
    far = select(x.eq(math.inf) & turn[0].ne(turn[0]), x, real), imag
    return _seldom(x > format_of(x).exp_limit, far, usual)


def _expm1(z: Value) -> Value:
    (x, y), far = z, _exp(z)
    half = trigonometric.sin(y * 0.5)
    near = exponential.expm1(x).fma(trigonometric.cos(y), half * half * -2)
    return select(abs(x) < 1, near, far[0] - 1), far[1]


def _log_modulus(z: Value) -> Expr:
    x, y = map(abs, z)
    large, small = select(x < y, y, x), select(x < y, x, y)
    near_one = logarithm.log1p((large - 1).fma(large + 1, small * small)) * 0.5
    k = binade(z)
    rest = logarithm.log(moderate_modulus(scaled(z, -k)))
    elsewhere = k.convert(int32).convert(x.dtype).fma(LN2, rest)
    return select((large > 0.5) & (large < 2), near_one, elsewhere)


def _log(z: Value) -> Value:
    return _log_modulus(z), atan2(z[1], z[0])


def _log1p(z: Value) -> Value:
    (x, y), far = z, _log((z[0] + 1, z[1]))
    near = logarithm.log1p(x.fma(x + 2, y * y)) * 0.5
    return select(x.fma(x, y * y) < 0.25, near, far[0]), far[1]


def _sqrt(z: Value) -> Value:
    (x, y), half = z, binade(z) >> 1
    unit = scaled(z, -(half + half))
    (large,) = scaled((((abs(unit[0]) + moderate_modulus(unit)) * 0.5).sqrt(),), half)
    small = select(large.eq(0), 0, abs(y) / (large + large))
    real, imag = chosen(x < 0, (small, large), (large, small))
    return chosen(abs(y).eq(math.inf), (abs(y), y), (real, imag.copysign(y)))


def _hyperbolic(z: Value, *, odd: bool) -> Value:
    """sinh(z) if `odd`, and otherwise cosh(z)."""
    x, (cos, sin) = z[0], _turn(z[1])
    sinh, cosh, side = exponential.sinh(x), exponential.cosh(x), x.like(0.5).copysign(x)
    usual = (sinh * cos, _scaled_part(cosh, sin)) if odd else (cosh * cos, _scaled_part(sinh, sin))
    halves = (side * cos, sin * 0.5) if odd else (cos * 0.5, side * sin)
    return _seldom(abs(x) > format_of(x).exp_limit, _grown(abs(x), halves), usual)


def _tanh(z: Value) -> Value:
    x, (cos, sin) = z[0], _turn(z[1])
    sinh = exponential.sinh(x)
    size = sinh.fma(sinh, cos * cos)
    usual = sinh * sinh.fma(sinh, 1).sqrt() / size, sin * cos / size
    tail = select(abs(x).eq(math.inf), 0, exponential.exp(abs(x) * -2) * sin * cos * 4)
    return _seldom(abs(x) > 22, (x.like(1).copysign(x), tail), usual)


def _is_huge(z: Value) -> Expr:
    return (abs(z[0]) > _HUGE) | (abs(z[1]) > _HUGE)


def _asin(z: Value) -> Value:
    x, y = z
    (a, b), (c, d) = _sqrt((1 - x, -y)), _sqrt((1 + x, y))
    usual = atan2(x, a * c - b * d), logarithm.asinh(a * d - b * c)
    return _seldom(_is_huge(z), (atan2(x, abs(y)), (_log_modulus(z) + LN2).copysign(y)), usual)


def _acosh(z: Value) -> Value:
    x, y = z
    (a, b), (c, d) = _sqrt((x - 1, y)), _sqrt((x + 1, y))
    usual = logarithm.asinh(a * c + b * d), atan2(b, c) * 2
    return _seldom(_is_huge(z), (_log_modulus(z) + LN2, atan2(y, x)), usual)


def _acos(z: Value) -> Value:
    real, imag = _acosh(z)
    return abs(imag), real.copysign(-z[1])


def _atanh(z: Value) -> Value:
    a, y = abs(z[0]), z[1]
    gap = (1 - a).fma(1 - a, y * y)
    at_pole = (LN2 - _log_modulus((1 - a, y))) * 0.5
    real = rarely(gap < 1 / _HUGE, at_pole, logarithm.log1p(a * 4 / gap) * 0.25)
    usual = real, atan2(y + y, (1 - a).fma(1 + a, -(y * y))) * 0.5
    inverse = select(modulus(z)[0].eq(math.inf), 0, quotient((a.like(1), a.like(0)), (a, y))[0])
    real, imag = _seldom(_is_huge(z), (inverse, y.like(math.pi / 2).copysign(y)), usual)
    return real.copysign(z[0]), imag


def _rotated(function: Callable[[Value], Value]) -> Callable[[Value], Value]:
    """-i f(i z), which takes an odd circular function to a hyperbolic one and back."""

    def rotated(z: Value) -> Value:
        real, imag = function((-z[1], z[0]))
        return imag, -real

    return rotated


def _pow(z: Value, w: Value) -> Value:
    one, zero = (z[0].like(1), z[0].like(0)), z[0].like(0)
    whole = w[1].eq(0) & w[0].eq(w[0].floor()) & (abs(w[0]) < 2**_WHOLE_BITS)
    count = select(whole, abs(w[0]), 0).convert(int32)
    power: Value = chosen((count & 1).ne(0), z, one)
    square = z
    for bit in range(1, _WHOLE_BITS):
        square = product(square, square)
        # Multiplying by 1 + 0i would turn an infinity into NaN.
        longer = chosen((count & (1 << bit) - 1).eq(0), square, product(power, square))
        power = chosen((count & 1 << bit).ne(0), longer, power)
    power = chosen(w[0] < 0, quotient(one, power), power)
    vanishes = z[0].eq(0) & z[1].eq(0) & (w[0] > 0)
    size, angle = _log(z)
    # An infinity with a NaN part has no angle, which must not spoil the modulus of its power.
    general = _exp(product(w, (size, select(size.eq(math.inf) & angle.ne(angle), 0, angle))))
    return chosen(vanishes, (zero, zero), chosen(whole, power, general))


def _sinh(z: Value) -> Value:
    return _hyperbolic(z, odd=True)


COMPLEX_FUNCTIONS: dict[Primitive, Callable[..., Value]] = {
    elementwise.mul: product,
    elementwise.div: quotient,
    elementwise.abs: modulus,
    elementwise.sign: sign,
    elementwise.pow: _pow,
    elementwise.sqrt: _sqrt,
    elementwise.exp: _exp,
    elementwise.expm1: _expm1,
    elementwise.log: _log,
    elementwise.log1p: _log1p,
    elementwise.sinh: _sinh,
    elementwise.cosh: lambda z: _hyperbolic(z, odd=False),
    elementwise.tanh: _tanh,
    elementwise.sin: _rotated(_sinh),
    elementwise.cos: lambda z: _hyperbolic((-z[1], z[0]), odd=False),
    elementwise.tan: _rotated(_tanh),
    elementwise.asin: _asin,
    elementwise.acos: _acos,
    elementwise.atan: _rotated(_atanh),
    elementwise.asinh: _rotated(_asin),
    elementwise.acosh: _acosh,
    elementwise.atanh: _atanh,
}
"""The expression of a primitive on complex operands."""
