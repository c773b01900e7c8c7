"""Elementwise composites of arithmetic and logic."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..dtypes import (
    Complex,
    Floating,
    Inexact,
    Integer,
    Number,
    Real,
    compute_dtype,
    real_dtype,
    require_kind,
)
from ..errors import DTypeMismatchError
from ..primitive import Primitive
from ..spec import TensorSpec, check_rank, check_same_dtype
from . import elementwise
from .composing import by_parts, composite, parts, widened
from .elementwise import always_bool, check_same_shape, elementwise_composite

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor


@elementwise_composite(Inexact)
@widened
def rsqrt(s: BackendSession, x: Tensor) -> Tensor:
    """1 / sqrt(x)."""
    return x.sqrt(s).reciprocal(s)


@elementwise_composite(Inexact)
@widened
def log2(s: BackendSession, x: Tensor) -> Tensor:
    """log(x) / log(2)."""
    return by_parts(lambda part: part.div(math.log(2), s), x.log(s), s)


@elementwise_composite(Inexact)
@widened
def log10(s: BackendSession, x: Tensor) -> Tensor:
    """log(x) / log(10)."""
    return by_parts(lambda part: part.div(math.log(10), s), x.log(s), s)


@elementwise_composite(Inexact)
@widened
def sech_squared(s: BackendSession, x: Tensor) -> Tensor:
    """1 / cosh²(x). The same from the result, as 1 - tanh²(x), would cancel in the tails."""
    cosh = x.cosh(s)
    square = cosh.reciprocal(s).square(s)
    return cosh.is_inf(s).where_select(0, square, s) if issubclass(x.dtype, Complex) else square


@elementwise_composite(Inexact)
@widened
def logistic_density(s: BackendSession, x: Tensor) -> Tensor:
    """sech²(x / 2) / 4, which is y (1 - y) for y = sigmoid(x) but does not cancel."""
    return s._unary(sech_squared, x.mul(0.5, s)).mul(0.25, s)


@elementwise_composite(Floating)
def ceil(s: BackendSession, x: Tensor) -> Tensor:
    """-floor(-x)."""
    return x.neg(s).floor(s).neg(s)


@elementwise_composite(Floating)
def trunc(s: BackendSession, x: Tensor) -> Tensor:
    """Round toward zero."""
    return x.lt(0, s).where_select(x.ceil(s), x.floor(s), s)


def _crosses_zero(remainder: Tensor, divisor: Tensor, s: BackendSession) -> Tensor:
    """Where a truncated remainder has the other sign than Python's."""
    return remainder.ne(0, s).logical_and(remainder.lt(0, s).ne(divisor.lt(0, s), s), s)


@elementwise_composite(Real)
@widened
def mod(s: BackendSession, x: Tensor, y: Tensor) -> Tensor:
    """The remainder with the divisor's sign."""
    remainder = x.rem(y, s)
    result = _crosses_zero(remainder, y, s).where_select(remainder.add(y, s), remainder, s)
    if issubclass(x.dtype, Integer):
        return result
    return result.eq(0, s).where_select(y.sign(s).mul(0, s), result, s)


@elementwise_composite(Real)
@widened
def floor_div(s: BackendSession, x: Tensor, y: Tensor) -> Tensor:
    """The quotient that goes with `mod`."""
    plain, remainder = x.div(y, s), x.rem(y, s)
    borrow = _crosses_zero(remainder, y, s).cast(x.dtype, s)
    if issubclass(x.dtype, Integer):
        return plain.sub(borrow, s)
    # floor(x / y) is wrong when the division rounds up to an integer, as 1 / 0.1 does.
    quotient = x.sub(remainder, s).div(y, s).sub(borrow, s)
    below = quotient.floor(s)
    quotient = below.add(quotient.sub(below, s).gt(0.5, s).cast(x.dtype, s), s)
    signed = quotient.eq(0, s).where_select(plain.mul(0, s), quotient, s)
    return y.eq(0, s).where_select(plain, signed, s)


@elementwise_composite(Floating)
@widened
def logaddexp(s: BackendSession, x: Tensor, y: Tensor) -> Tensor:
    """max(x, y) + log1p(exp(-|x - y|))."""
    # Equal infinities would give inf - inf.
    gap = x.eq(y, s).where_select(0, x.sub(y, s).abs(s), s)
    return x.maximum(y, s).add(gap.neg(s).exp(s).log1p(s), s)


@elementwise_composite(Number)
@widened
def fma(s: BackendSession, x: Tensor, y: Tensor, addend: Tensor) -> Tensor:
    """x y + addend."""
    return x.mul(y, s).add(addend, s)


@elementwise_composite(Inexact)
def absorbing_mul(s: BackendSession, x: Tensor, y: Tensor) -> Tensor:
    """x y, except that zero times inf or NaN is zero."""
    product = x.mul(y, s)
    absorbed = x.eq(0, s).logical_or(y.eq(0, s), s).logical_and(product.ne(product, s), s)
    return absorbed.where_select(0, product, s)


@elementwise_composite(Real)
def clamp(s: BackendSession, x: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    """min(max(x, lower), upper)."""
    return x.maximum(lower, s).minimum(upper, s)


def _scale_rule(op: str, x: TensorSpec, factor: TensorSpec) -> TensorSpec:
    check_rank(op, factor.shape, 0, 0)
    check_same_dtype(op, compute_dtype(real_dtype(x.dtype)), factor.dtype)
    return x


@composite(_scale_rule)
@widened
def scale_real(s: BackendSession, x: Tensor, factor: Tensor) -> Tensor:
    """Each part of x times a rank-0 factor of the real dtype that x computes in."""
    return by_parts(lambda part: part.mul(factor, s), x, s)


def _by_real(decomposition: Callable[..., Tensor]) -> Primitive:
    """An elementwise composite of a tensor and another of its real dtype."""
    op = decomposition.__name__

    def rule(x: TensorSpec, real: TensorSpec) -> TensorSpec:
        require_kind(op, x.dtype, Inexact)
        if real.dtype is not real_dtype(x.dtype):
            raise DTypeMismatchError(
                f"{op}: a {x.dtype} tensor takes a {real_dtype(x.dtype)} one, got {real.dtype}; "
                "`cast` it"
            )
        check_same_shape(op, x, real)
        return x

    return Primitive(op, rule, decomposition=decomposition, elementwise=True)


@_by_real
def mul_real(s: BackendSession, x: Tensor, factor: Tensor) -> Tensor:
    """Each part of x times a real factor."""
    return by_parts(lambda part: part.mul(factor, s), x, s)


@_by_real
def div_real(s: BackendSession, x: Tensor, divisor: Tensor) -> Tensor:
    """Each part of x over a real divisor."""
    return by_parts(lambda part: part.div(divisor, s), x, s)


@elementwise_composite(Inexact, always_bool)
def is_inf(s: BackendSession, x: Tensor) -> Tensor:
    """Whether either part is infinite."""
    flags = [s.apply(elementwise.abs, part).eq(math.inf, s) for part in parts(x, s)]
    return flags[0].logical_or(flags[1], s) if len(flags) == 2 else flags[0]


@elementwise_composite(Inexact, always_bool)
def is_finite(s: BackendSession, x: Tensor) -> Tensor:
    """x - x = 0, which fails for both inf and NaN."""
    return x.sub(x, s).eq(0, s)
