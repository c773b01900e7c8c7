"""Random numbers, as composites over Threefry-2x64-20 (Salmon, Moraes, Dror and Shaw, 2011).

Element `i` of a draw is a function of the block with counter `(i, 0)`, so it is the same on every
backend and thread count. The key's two words are rank-0 uint64 operands.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ..dtypes import (
    Complex,
    DType,
    bfloat16,
    compute_dtype,
    float16,
    float32,
    float64,
    int32,
    int64,
    real_dtype,
    uint64,
)
from ..primitive import Primitive
from ..spec import TensorSpec, check_rank, check_same_dtype, checked_spec
from . import elementwise
from .composing import composite
from .shape import iota

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor

ROTATIONS = (16, 42, 12, 31, 16, 32, 24, 21)
KEY_PARITY = 0x1BD11BDAA9FC1A22
ROUNDS = 20
# The second counter word of the blocks that become new keys, which no draw uses.
SPLIT_STREAM, FOLD_STREAM = 1, 2
_PRECISION: dict[DType, int] = {bfloat16: 8, float16: 11, float32: 24, float64: 53}


def threefry(
    key: tuple[Tensor, Tensor], counter: tuple[Tensor, Tensor], s: BackendSession
) -> tuple[Tensor, Tensor]:
    """The two words of the block for each counter."""
    schedule = (*key, key[0].bitwise_xor(key[1], s).bitwise_xor(KEY_PARITY, s))
    x, y = counter[0].add(key[0], s), counter[1].add(key[1], s)
    for done in range(1, ROUNDS + 1):
        bits = ROTATIONS[(done - 1) % 8]
        x = x.add(y, s)
        y = y.shift_left(bits, s).bitwise_or(y.shift_right(64 - bits, s), s).bitwise_xor(x, s)
        if done % 4 == 0:
            injection = done // 4
            x = x.add(schedule[injection % 3], s)
            y = y.add(schedule[(injection + 1) % 3].add(injection, s), s)
    return x, y


def blocks(low: Tensor, high: Tensor, length: int, s: BackendSession) -> tuple[Tensor, Tensor]:
    """The two words of the blocks with counters `(0, 0)` to `(length - 1, 0)`."""
    counter = s.apply(iota, length=length).cast(uint64, s)
    return threefry((low, high), (counter, low.full_like(0, s)), s)


def _block_rule(*words: TensorSpec, stream: int) -> tuple[TensorSpec, ...]:
    for word in words:
        check_same_dtype("threefry_block", uint64, word.dtype)
    return words[0], words[0]


def _block(
    s: BackendSession, low: Tensor, high: Tensor, counter: Tensor, *, stream: int
) -> tuple[Tensor, Tensor]:
    return threefry((low, high), (counter, counter.full_like(stream, s)), s)


threefry_block = Primitive(
    "threefry_block", _block_rule, decomposition=_block, elementwise=True, multiple_results=True
)
"""The two words of the block with counter `(counter, stream)`, for each key and counter."""


def _fraction(word: Tensor, dtype: DType, s: BackendSession) -> Tensor:
    """The word's top bits as a multiple of 2^-precision in [0, 1), in the dtype to compute in."""
    bits = _PRECISION[dtype]
    whole = word.shift_right(64 - bits, s).cast(int64 if dtype is float64 else int32, s)
    exact: Tensor = whole.cast(compute_dtype(dtype), s)
    return exact.mul(2.0**-bits, s)


def _sum_with_ties_down(start: Tensor, offset: Tensor, dtype: DType, s: BackendSession) -> Tensor:
    """The sum rounded to `dtype`, held in the dtype to compute in.

    Offsets lie on a grid, so up to half the sums are ties. Rounded to even they would make even
    floats three times as likely as odd ones. A start of 0 leaves the offset's own rounding alone.
    """

    def rounded(x: Tensor) -> Tensor:
        return x.cast(dtype, s).cast(x.dtype, s)

    total = start.add(offset, s)
    taken, nearest = total.sub(start, s), rounded(total)
    lost = start.sub(total.sub(taken, s), s).add(offset.sub(taken, s), s)
    # At a tie, twice the error is the step to the other neighbour.
    step = total.sub(nearest, s).add(lost, s).mul(2, s)
    other = rounded(nearest.add(step, s))
    went_up = other.sub(nearest, s).eq(step, s).logical_and(step.lt(0, s), s)
    return went_up.logical_and(start.ne(0, s), s).where_select(other, nearest, s)


def _draw_rule(op: str, *operands: TensorSpec, length: int, dtype: DType) -> TensorSpec:
    for word in operands[:2]:
        check_same_dtype(op, uint64, word.dtype)
    for operand in operands:
        check_rank(op, operand.shape, 0, 0)
    return checked_spec(op, (length,), dtype)


@composite(_draw_rule)
def random_uniform(
    s: BackendSession,
    low_key: Tensor,
    high_key: Tensor,
    low: Tensor,
    high: Tensor,
    *,
    length: int,
    dtype: DType,
) -> Tensor:
    """low + fraction (high - low), with both bounds given in `dtype`, and `high` made `low`."""
    fraction = _fraction(blocks(low_key, high_key, length, s)[0], dtype, s)
    start, stop = low.cast(fraction.dtype, s), high.cast(fraction.dtype, s)
    # Where the width would overflow, everything is halved.
    scale = stop.sub(start, s).is_finite(s).where_select(start.ones_like(s), 0.5, s)
    start, stop = start.mul(scale, s), stop.mul(scale, s)
    value = _sum_with_ties_down(start, fraction.mul(stop.sub(start, s), s), dtype, s)
    value = value.mul(scale.reciprocal(s), s).cast(dtype, s)
    return value.lt(high, s).where_select(value, low, s)


@composite(_draw_rule)
def random_normal(
    s: BackendSession,
    low_key: Tensor,
    high_key: Tensor,
    mean: Tensor,
    std: Tensor,
    *,
    length: int,
    dtype: DType,
) -> Tensor:
    """Box and Muller's transform. `mean` has the dtype to compute in, and `std` its real dtype."""
    first, second = blocks(low_key, high_key, length, s)
    real = compute_dtype(real_dtype(dtype))
    energy = _fraction(first, real, s).neg(s).add(1, s).log(s)
    angle = _fraction(second, real, s).mul(2 * math.pi, s)
    if issubclass(dtype, Complex):
        radius = energy.neg(s).sqrt(s).mul(std, s)
        point = radius.mul(angle.cos(s), s), radius.mul(angle.sin(s), s)
        return s.apply(elementwise.complex, *point).add(mean, s)
    radius = energy.mul(-2, s).sqrt(s).mul(std, s)
    return radius.mul(angle.cos(s), s).add(mean, s).cast(dtype, s)


def _high_product(x: Tensor, y: Tensor, s: BackendSession) -> Tensor:
    """The upper word of the 128-bit product."""
    (x0, x1), (y0, y1) = ((v.bitwise_and(2**32 - 1, s), v.shift_right(32, s)) for v in (x, y))
    middle = x1.mul(y0, s).add(x0.mul(y0, s).shift_right(32, s), s)
    other = x0.mul(y1, s).add(middle.bitwise_and(2**32 - 1, s), s)
    return x1.mul(y1, s).add(middle.shift_right(32, s), s).add(other.shift_right(32, s), s)


@composite(_draw_rule)
def random_integers(
    s: BackendSession,
    low_key: Tensor,
    high_key: Tensor,
    low: Tensor,
    span: Tensor,
    *,
    length: int,
    dtype: DType,
) -> Tensor:
    """low + floor(block * span / 2^128), in uint64 where a span of 0 means 2^64.

    All 128 bits are used, so the bias is below 2^-64 with no rejection loop.
    """
    first, second = blocks(low_key, high_key, length, s)
    below = _high_product(second, span, s)
    carry = first.mul(span, s).add(below, s).lt(below, s).cast(uint64, s)
    offset = span.eq(0, s).where_select(first, _high_product(first, span, s).add(carry, s), s)
    return offset.add(low, s).cast(dtype, s)
