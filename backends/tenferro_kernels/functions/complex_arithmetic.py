"""Arithmetic on pairs of expressions, scaled by powers of two so that no step leaves the range."""

from __future__ import annotations

import math

from ..expr import Expr, select
from ..values import Value, signed_like
from .floats import format_of


def chosen(condition: Expr, on_true: Value, on_false: Value) -> Value:
    """`select` on both parts."""
    return tuple(select(condition, *pair) for pair in zip(on_true, on_false, strict=True))


def product(x: Value, y: Value) -> Value:
    """x y."""
    return x[0] * y[0] - x[1] * y[1], x[0] * y[1] + x[1] * y[0]


def binade(z: Value) -> Expr:
    """The exponent of the larger part, kept to where 2^k and 2^-k are both normal."""
    layout = format_of(z[0])
    x, y = (abs(part).bitcast(signed_like(part.dtype)) for part in z)
    k = (x.at_least(y) >> layout.fraction) - layout.bias
    return k.at_least(1 - layout.bias).at_most(layout.bias - 1)


def scaled(z: Value, k: Expr) -> Value:
    """z 2^k, where 2^k is normal."""
    layout = format_of(z[0])
    power = ((k + layout.bias) << layout.fraction).bitcast(z[0].dtype)
    return tuple(part * power for part in z)


def moderate_modulus(z: Value) -> Expr:
    """|z|, where the squares stay in range. An infinite part outweighs a NaN."""
    x, y = z
    return select(abs(x).eq(math.inf) | abs(y).eq(math.inf), math.inf, x.fma(x, y * y).sqrt())


def modulus(z: Value) -> Value:
    """|z|."""
    k = binade(z)
    return scaled((moderate_modulus(scaled(z, -k)),), k)


def sign(z: Value) -> Value:
    """z / |z|, and 0 at 0. With one infinite part, that part's direction."""
    unit = scaled(z, -binade(z))
    size = moderate_modulus(unit)
    infinite = [abs(part).eq(math.inf) for part in z]
    axis = tuple(select(far, x.like(1).copysign(x), 0) for far, x in zip(infinite, z, strict=True))
    usual = chosen(size.eq(0), z, (unit[0] / size, unit[1] / size))
    return chosen(infinite[0] ^ infinite[1], axis, usual)


def quotient(x: Value, y: Value) -> Value:
    """x / y, by Smith's method on operands near 1 in size."""
    top, bottom = binade(x), binade(y)
    (a, b), (c, d) = scaled(x, -top), scaled(y, -bottom)
    # Multiplying both by -i puts the divisor's larger part first.
    steep = abs(c) < abs(d)
    (a, b), (c, d) = chosen(steep, (b, -a), (a, b)), chosen(steep, (d, -c), (c, d))
    ratio = select(d.eq(0), d, d / c)
    size = d.fma(ratio, c)
    unit = b.fma(ratio, a) / size, (-a).fma(ratio, b) / size
    half = (top - bottom) >> 1
    return scaled(scaled(unit, half), top - bottom - half)
