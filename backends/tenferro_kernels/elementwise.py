"""The expression for each elementwise primitive."""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np

from tenferro_typed.dtypes import (
    HALVES,
    SIGNED,
    Complex,
    DType,
    Floating,
    Integer,
    compute_dtype,
    float32,
    integer_range,
    real_dtype,
)
from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives import elementwise, math

from .expr import Expr, constant, select
from .functions import FUNCTIONS
from .functions.complex_functions import COMPLEX_FUNCTIONS
from .functions.powers import power
from .functions.rounding import odd_float32, odd_fma
from .values import Value, narrowed, signed_like, unsigned_of, widened


def _extreme(x: Expr, y: Expr, *, larger: bool) -> Expr:
    picked = x.at_least(y) if larger else x.at_most(y)
    if not issubclass(x.dtype, Floating):
        return picked
    # Equal values can differ in the sign of zero alone, and -0 is the smaller.
    bits = x.bitcast(signed_like(x.dtype)), y.bitcast(signed_like(x.dtype))
    tie = (bits[0] & bits[1] if larger else bits[0] | bits[1]).bitcast(x.dtype)
    return select(y.eq(y), select(x.eq(y), tie, picked), y)


def _sign(x: Expr) -> Expr:
    return select(x > 0, 1, select(x < 0, -1, x))


def _shift(x: Expr, count: Expr, *, left: bool) -> Expr:
    width = 8 * x.dtype.itemsize
    if count.op == "constant" and 0 <= count.value < width:
        return x << count if left else x >> count
    fits = count.bitcast(unsigned_of(x.dtype.itemsize)) < width
    safe = select(fits, count, width - 1)
    if x.dtype in SIGNED and not left:
        return x >> safe
    return select(fits, x << safe if left else x >> safe, 0)


def _divide(x: Expr, y: Expr, *, remainder: bool) -> Expr:
    if issubclass(x.dtype, Floating):
        return x % y if remainder else x / y
    # The hardware traps on a zero divisor, and on the least integer over -1.
    negates = y.eq(-1) if x.dtype in SIGNED else y.eq(0)
    safe = select(y.eq(0) | negates, 1, y)
    return x % safe if remainder else select(negates, -x, x / safe)


REAL: dict[Primitive, Callable[..., Expr]] = {
    elementwise.add: operator.add,
    elementwise.sub: operator.sub,
    elementwise.mul: operator.mul,
    elementwise.div: lambda x, y: _divide(x, y, remainder=False),
    elementwise.rem: lambda x, y: _divide(x, y, remainder=True),
    elementwise.pow: power,
    elementwise.maximum: lambda x, y: _extreme(x, y, larger=True),
    elementwise.minimum: lambda x, y: _extreme(x, y, larger=False),
    elementwise.neg: operator.neg,
    elementwise.abs: abs,
    elementwise.sign: _sign,
    elementwise.floor: Expr.floor,
    elementwise.round: Expr.round,
    elementwise.sqrt: Expr.sqrt,
    elementwise.conj: lambda x: x,
    elementwise.eq: Expr.eq,
    elementwise.ne: Expr.ne,
    elementwise.lt: operator.lt,
    elementwise.le: operator.le,
    elementwise.gt: operator.gt,
    elementwise.ge: operator.ge,
    elementwise.bitwise_and: operator.and_,
    elementwise.bitwise_or: operator.or_,
    elementwise.bitwise_xor: operator.xor,
    elementwise.bitwise_not: operator.invert,
    elementwise.shift_left: lambda x, count: _shift(x, count, left=True),
    elementwise.shift_right: lambda x, count: _shift(x, count, left=False),
    math.fma: lambda x, y, z: x.fma(y, z) if issubclass(x.dtype, Floating) else x * y + z,
}

COMPLEX: dict[Primitive, Callable[..., Value]] = {
    **COMPLEX_FUNCTIONS,
    elementwise.add: lambda x, y: (x[0] + y[0], x[1] + y[1]),
    elementwise.sub: lambda x, y: (x[0] - y[0], x[1] - y[1]),
    elementwise.neg: lambda x: (-x[0], -x[1]),
    elementwise.conj: lambda x: (x[0], -x[1]),
    elementwise.real: lambda x: x[:1],
    elementwise.imag: lambda x: x[1:],
    elementwise.eq: lambda x, y: (x[0].eq(y[0]) & x[1].eq(y[1]),),
    elementwise.ne: lambda x, y: (x[0].ne(y[0]) | x[1].ne(y[1]),),
}


def _truncated(x: Expr, dtype: DType, faults: list[Expr]) -> Expr:
    least, greatest = integer_range(dtype)
    # Below 2^precision the bound is least - 1; above, least itself is the last float that fits.
    exact = -least < 2 ** np.finfo(x.dtype.numpy.char).nmant
    fits = (x > least - 1 if exact else x >= least) & (x < greatest + 1)
    faults.append(~fits)
    return select(fits, x, 0).convert(dtype)


def cast(x: Value, source: DType, target: DType, faults: list[Expr]) -> Value:
    """An element in another dtype."""
    if source is target:
        return x
    if target in HALVES and source.itemsize > 2 and source is not float32:
        return (narrowed(odd_float32(x[0]), target),)
    wide = [widened(part, source) for part in x]
    if issubclass(source, Floating) and issubclass(target, Integer):
        return (_truncated(wide[0], target, faults),)
    held = compute_dtype(real_dtype(target))
    parts = tuple(narrowed(part.convert(held), target) for part in wide)
    return (*parts, constant(0, held))[:2] if issubclass(target, Complex) else parts


def lowered(
    primitive: Primitive, operands: list[Value], dtype: DType, result: DType, faults: list[Expr]
) -> Value | None:
    """The result for operands of `dtype`, or `None` where there is no direct expression."""
    if primitive is elementwise.where_select:
        (mask,), *choices = operands
        return tuple(select(mask, *pair) for pair in zip(*choices, strict=True))
    if primitive is elementwise.cast:
        return cast(operands[0], dtype, result, faults)
    if primitive is elementwise.complex:
        return operands[0] + operands[1]
    if issubclass(dtype, Complex):
        return COMPLEX[primitive](*operands) if primitive in COMPLEX else None
    function = REAL.get(primitive) or FUNCTIONS.get(primitive)
    if function is None or (primitive in FUNCTIONS and not issubclass(dtype, Floating)):
        return None
    if primitive in (elementwise.div, elementwise.rem) and issubclass(dtype, Integer):
        faults.append(operands[1][0].eq(0))
    if primitive is elementwise.pow and dtype in SIGNED:
        faults.append(operands[1][0] < 0)
    if primitive is math.fma and dtype in HALVES:
        function = odd_fma
    return (narrowed(function(*(widened(x, dtype) for (x,) in operands)), result),)
