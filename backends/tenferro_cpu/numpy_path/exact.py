"""Error-free transformations of float64 arrays: a rounded result and what the rounding lost."""

from __future__ import annotations

import numpy as np

from tenferro_typed.values import Array


def sum_error(x: Array | float, y: Array, total: Array) -> Array:
    """x + y - total, where total is their rounded sum (Knuth)."""
    from_y = total - x
    error: Array = (x - (total - from_y)) + (y - from_y)
    return error


def _split(x: Array) -> tuple[Array, Array]:
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def product_error(x: Array, y: Array, product: Array) -> Array:
    """x y - product, where product is their rounded product and nothing overflows (Dekker)."""
    (x_high, x_low), (y_high, y_low) = _split(x), _split(y)
    error: Array = ((x_high * y_high - product) + x_high * y_low + x_low * y_high) + x_low * y_low
    return error


def to_odd(rounded: Array, error: Array) -> Array:
    """`rounded + error` rounded to the neighbour whose last bit is set, unless it is exact.

    Rounding that again, to two or more bits fewer, is the same as rounding once.
    """
    even = rounded.view(f"i{rounded.itemsize}") & 1 == 0
    toward = np.copysign(np.inf, error).astype(rounded.dtype)
    return np.where(even & (np.abs(error) > 0), np.nextafter(rounded, toward), rounded)


def odd_sum(x: Array, y: Array) -> Array:
    """x + y, rounded to odd."""
    total = x + y
    return to_odd(total, sum_error(x, y, total))


def odd_float32(x: Array) -> Array:
    """float64 as float32, rounded to odd."""
    rounded = x.astype(np.float32)
    return to_odd(rounded, x - rounded)


def fused_multiply_add(x: Array, y: Array, addend: Array) -> Array:
    """x y + addend rounded once (Boldo and Melquiond, 2008), on mantissas, against overflow."""
    (x_part, x_power), (y_part, y_power), (part, power) = map(np.frexp, (x, y, addend))
    scale = x_power + y_power
    # Past this gap the smaller term only decides which way a tie goes.
    gap = 200
    aligned = np.ldexp(part, np.clip(power - scale, -gap, gap))
    product = x_part * y_part
    high = aligned + product
    low = odd_sum(sum_error(aligned, product, high), product_error(x_part, y_part, product))
    total = high + low
    result = np.ldexp(total, scale)

    # A subnormal result was rounded twice, which is wrong only if the first rounding made a tie.
    lost = total - np.ldexp(result, -scale)
    tie = np.abs(lost) == np.ldexp(1.0, -1075 - scale)
    wrong = tie & (lost * sum_error(high, low, total) > 0)
    result = np.where(wrong, result + np.copysign(5e-324, lost), result)

    dominant = ~np.isfinite(addend) | ((power - scale > gap) & (addend != 0))
    ordinary = np.isfinite(product) & (product != 0)
    return np.where(ordinary, np.where(dominant, addend, result), x * y + addend)
