"""Powers of real numbers."""

from __future__ import annotations

from tenferro_typed.dtypes import Floating

from ..expr import Expr, library_call, rarely, select

# Exponents are nearly always below 2 to this power.
_USUAL_BITS = 6


def _by_squaring(x: Expr, exponent: Expr, bits: int) -> Expr:
    power = x.like(1)
    for bit in range(bits):
        power = select((exponent >> bit & 1).ne(0), power * x, power)
        x = x * x
    return power


def power(x: Expr, exponent: Expr) -> Expr:
    """x to a power. For integers it wraps, and the exponent must not be negative."""
    if issubclass(x.dtype, Floating):
        return rarely(exponent.ne(2), library_call("pow", x, exponent), x * x)
    every_bit = _by_squaring(x, exponent, 8 * x.dtype.itemsize)
    return rarely(exponent >= 2**_USUAL_BITS, every_bit, _by_squaring(x, exponent, _USUAL_BITS))
