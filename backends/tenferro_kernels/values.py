"""Elements of every dtype as expressions: halves as their bits, complex numbers as pairs."""

from __future__ import annotations

from typing import TypeAlias

from tenferro_typed.dtypes import (
    HALVES,
    SIGNED,
    UNSIGNED,
    Complex,
    DType,
    Floating,
    bfloat16,
    float16,
    float32,
    real_dtype,
    uint16,
    uint32,
    uint64,
)

from .expr import Expr, Source, constant, from_half, load, select, to_half

Value: TypeAlias = tuple[Expr, ...]
"""One element: a single expression, or the real and imaginary parts."""


class NotLoweredError(Exception):
    """No nest computes this, so the backend must."""


def held_as(dtype: DType) -> tuple[DType, int]:
    """The dtype of the expressions that hold an element, and how many there are."""
    return uint16 if dtype in HALVES else real_dtype(dtype), 1 + issubclass(dtype, Complex)


def loaded(operand: int, dtype: DType, *, fixed: bool = False, offset: Expr | None = None) -> Value:
    """An operand's element."""
    held, parts = held_as(dtype)
    return tuple(load(Source(operand, part, parts, fixed), held, offset) for part in range(parts))


def raw_bits(operand: int, itemsize: int, offset: Expr | None = None) -> Value:
    """An operand's element as unsigned words, so that dtypes of one size share their copies."""
    held, parts = (uint64, 2) if itemsize == 16 else (unsigned_of(itemsize), 1)
    return tuple(load(Source(operand, part, parts), held, offset) for part in range(parts))


def widened(x: Expr, dtype: DType) -> Expr:
    """What an element of `dtype` computes as."""
    if dtype is bfloat16:
        return (x.convert(uint32) << 16).bitcast(float32)
    return from_half(x) if dtype is float16 else x


def narrowed(x: Expr, dtype: DType) -> Expr:
    """A computed value as an element of `dtype`, rounded to nearest even."""
    if dtype is bfloat16:
        bits = x.bitcast(uint32)
        rounded = bits + ((bits >> 16) & 1) + 0x7FFF
        return (select(x.eq(x), rounded, bits | 0x400000) >> 16).convert(uint16)
    return to_half(x) if dtype is float16 else x


def unsigned_of(itemsize: int) -> DType:
    """The unsigned integer dtype of this many bytes."""
    return UNSIGNED[itemsize.bit_length() - 1]


def signed_like(dtype: DType) -> DType:
    """The signed integer dtype of the same size."""
    return SIGNED[dtype.itemsize.bit_length() - 1]


def _flipped(bits: Expr) -> Expr:
    width = 8 * bits.dtype.itemsize
    return bits ^ ((bits >> (width - 1)) & ((1 << width - 1) - 1))


def order_key(x: Expr) -> Expr:
    """An integer that sorts as `x` does, with -0 below 0 and NaN last."""
    if not issubclass(x.dtype, Floating):
        return x
    key = _flipped(x.bitcast(signed_like(x.dtype)))
    end = (1 << 8 * x.dtype.itemsize - 1) - 1
    return select(x.eq(x), key, constant(end, key.dtype))
