"""Elementwise composites that depend on how a float is laid out: its sign bit, steps and range."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ..dtypes import SIGNED, Floating, float32
from .composing import widened
from .elementwise import always_bool, elementwise_composite

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor


def _bits(x: Tensor, s: BackendSession) -> Tensor:
    """The signed integer with the same bits, whose sign is the float's."""
    return x.bitcast(SIGNED[x.dtype.itemsize.bit_length() - 1], s)


@elementwise_composite(Floating, always_bool)
def signbit(s: BackendSession, x: Tensor) -> Tensor:
    """Whether the top bit is set."""
    return _bits(x, s).lt(0, s)


@elementwise_composite(Floating)
def copysign(s: BackendSession, x: Tensor, y: Tensor) -> Tensor:
    """The top bit of y, and the others of x."""
    top = -(2 ** (8 * x.dtype.itemsize - 1))
    size, sign = _bits(x, s).bitwise_and(~top, s), _bits(y, s).bitwise_and(top, s)
    return size.bitwise_or(sign, s).bitcast(x.dtype, s)


@elementwise_composite(Floating)
def nextafter(s: BackendSession, x: Tensor, y: Tensor) -> Tensor:
    """Floats of one sign are numbered by their bits, outward from zero."""
    top = -(2 ** (8 * x.dtype.itemsize - 1))
    here, there = _bits(x, s), _bits(y, s)
    # Integers are compared, since some devices take a subnormal float for zero.
    size, goal = here.bitwise_and(~top, s), there.bitwise_and(~top, s)
    inward = here.bitwise_xor(there, s).lt(0, s).logical_or(goal.lt(size, s), s)
    stepped = inward.where_select(here.sub(1, s), here.add(1, s), s)
    least = there.bitwise_and(top, s).bitwise_or(goal.minimum(1, s), s)
    moved = size.eq(0, s).where_select(least, here.eq(there, s).where_select(here, stepped, s), s)
    either_nan = x.is_nan(s).logical_or(y.is_nan(s), s)
    return either_nan.where_select(math.nan, moved.bitcast(x.dtype, s), s)


@elementwise_composite(Floating)
@widened
def hypot(s: BackendSession, x: Tensor, y: Tensor) -> Tensor:
    """sqrt(x² + y²), scaled by a power of two where the larger square would leave the range."""
    bound, shrink, grow = (50, -70, 100) if x.dtype is float32 else (400, -600, 800)
    x, y = x.abs(s), y.abs(s)
    larger, one = x.maximum(y, s), s._scalar("hypot", 1, x.dtype)
    scale = larger.lt(2.0**-bound, s).where_select(2.0**grow, one, s)
    scale = larger.gt(2.0**bound, s).where_select(2.0**shrink, scale, s)
    root = x.mul(scale, s).square(s).add(y.mul(scale, s).square(s), s).sqrt(s).div(scale, s)
    return x.eq(math.inf, s).logical_or(y.eq(math.inf, s), s).where_select(math.inf, root, s)
