"""Rounding to odd, after which rounding to a half type is the same as rounding once."""

from __future__ import annotations

from tenferro_typed.dtypes import Integer, float32, float64

from ..expr import Expr, select
from ..nests import add_exactly
from .floats import bits


def _to_odd(rounded: Expr, lost: Expr) -> Expr:
    """Of the two floats around `rounded + lost`, the one whose last bit is set."""
    overshot = (lost < 0) ^ (rounded.like(1).copysign(rounded) < 0)
    odd = select(overshot, bits(rounded) - 1, bits(rounded)) | 1
    return select(abs(lost) > 0, odd.bitcast(rounded.dtype), rounded)


def odd_float32(x: Expr) -> Expr:
    """A float64 or an integer as a float32, rounded to odd."""
    if issubclass(x.dtype, Integer) and x.dtype.itemsize == 8:
        # The bits that float64 would round away become one sticky bit.
        sticky = (x | ((x & 0x7FF) + 0x7FF)) & -0x800
        x = select(abs(x.convert(float64)) < 2.0**53, x, sticky)
    wide = x.convert(float64)
    rounded = wide.convert(float32)
    lost = wide - rounded.convert(float64)
    return _to_odd(rounded, select(lost > 0, 1, select(lost < 0, -1, rounded.like(0))))


def odd_fma(x: Expr, y: Expr, addend: Expr) -> Expr:
    """x y + addend for halves held in float32, rounded to odd."""
    x, y, addend = (value.convert(float64) for value in (x, y, addend))
    return odd_float32(_to_odd(*add_exactly(x * y, x.like(0), addend)))
