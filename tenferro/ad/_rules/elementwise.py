"""Derivatives of the elementwise primitives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tenferro_typed.dtypes import Complex, DType, real_dtype
from tenferro_typed.primitives import elementwise as p
from tenferro_typed.primitives.composing import by_parts, nonzero, parts
from tenferro_typed.primitives.math import sech_squared
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._diagonal import (
    NEGATED,
    SAME,
    Term,
    absorbing_product,
    derivative_term,
    diagonal,
    fused_term,
    of_operand,
    of_result,
    scaled_by,
)
from .._registering import register_jvp, register_transpose
from .._rule import RESULT, ZERO_DERIVATIVE, Active, Tangents


def subtracted_from(number: float, x: Tensor, s: BackendSession) -> Tensor:
    """number - x."""
    return s._scalar("sub", number, x._spec[1]).sub(x, s)


def over(x: Tensor, divisor: Tensor, s: BackendSession) -> Tensor:
    """A real or complex tensor divided by a real one."""
    return by_parts(lambda part: part.div(divisor, s), x, s)


def component(tangent: Tensor, direction: Tensor, s: BackendSession) -> Tensor:
    """Re(conj(direction) tangent)."""
    if issubclass(tangent.dtype, Complex):
        return s.apply(p.real, absorbing_product(tangent, direction.conj(s), s))
    return absorbing_product(tangent, direction, s)


def maximum_derivative(s: BackendSession, x: Tensor, rival: Tensor) -> Tensor:
    """The derivative of max(x, rival) by x: 1 above the rival, 0 below it, and a half at a tie."""
    half = s._scalar("maximum", 0.5, x.dtype)
    return x.lt(rival, s).where_select(0, x.eq(rival, s).where_select(half, 1, s), s)


def remainder_terms(name: str) -> tuple[Term, Term]:
    """The terms of r = x - q y, where q is a whole number."""
    quotient = derivative_term(
        name, (0, 1, RESULT), lambda s, x, y, r: r.sub(x, s).div(y, s).round(s)
    )
    return SAME, quotient


def _one_less_square(x: Tensor, s: BackendSession) -> Tensor:
    """1 - x², factored so that it does not cancel near ±1."""
    return subtracted_from(1, x, s).mul(x.add(1, s), s)


def _tan_derivative(s: BackendSession, x: Tensor) -> Tensor:
    if issubclass(x.dtype, Complex):
        return s.apply(sech_squared, x.mul(1j, s))
    return x.cos(s).square(s).reciprocal(s)


def _gaussian(x: Tensor, height: float, s: BackendSession) -> Tensor:
    return x.square(s).neg(s).exp(s).mul(height, s)


def _base_derivative(s: BackendSession, x: Tensor, exponent: Tensor) -> Tensor:
    return absorbing_product(exponent, x.pow(exponent.sub(1, s), s), s)


def _exponent_derivative(s: BackendSession, x: Tensor, power: Tensor) -> Tensor:
    return absorbing_product(power, nonzero(x, s).log(s), s)


def _angle_derivative(s: BackendSession, own: Tensor, other: Tensor) -> Tensor:
    """other / (own² + other²), scaled so that the squares stay in range, and 0 at the origin."""
    scale = nonzero(own.abs(s).maximum(other.abs(s), s), s).stop_gradient(s)
    own, other = own.div(scale, s), other.div(scale, s)
    return other.div(nonzero(own.square(s).add(other.square(s), s), s), s).div(scale, s)


def _asinh_derivative(s: BackendSession, x: Tensor, y: Tensor) -> Tensor:
    # 1 + x² overflows long before the derivative underflows.
    if issubclass(x.dtype, Complex):
        return y.cosh(s).reciprocal(s)
    size = x.abs(s)
    return size.gt(1e10, s).where_select(size.reciprocal(s), x.square(s).add(1, s).rsqrt(s), s)


ZERO_DERIVATIVE.update((p.floor, p.round, p.eq, p.ne, p.lt, p.le, p.gt, p.ge))

diagonal(p.add, SAME, SAME)
diagonal(p.sub, SAME, NEGATED)
diagonal(p.neg, NEGATED)
diagonal(p.mul, scaled_by(1), scaled_by(0))
diagonal(
    p.div,
    derivative_term("dividend", (1,), lambda s, y: y.reciprocal(s)),
    derivative_term("divisor", (1, RESULT), lambda s, y, quotient: quotient.div(y, s).neg(s)),
)
diagonal(p.rem, *remainder_terms("rem"))
diagonal(
    p.pow,
    derivative_term("base", (0, 1), _base_derivative),
    derivative_term("exponent", (0, RESULT), _exponent_derivative),
)
_BY_WINNER = derivative_term("maximum", (0, 1), maximum_derivative).apply
diagonal(p.maximum, Term((0, 1), _BY_WINNER), Term((1, 0), _BY_WINNER))
diagonal(p.minimum, Term((1, 0), _BY_WINNER), Term((0, 1), _BY_WINNER))
diagonal(
    p.where_select,
    None,
    Term((0,), lambda s, tangent, mask: mask.where_select(tangent, 0, s)),
    Term((0,), lambda s, tangent, mask: mask.where_select(0, tangent, s)),
)
diagonal(
    p.atan2,
    derivative_term("ordinate", (0, 1), _angle_derivative),
    derivative_term("abscissa", (1, 0), lambda s, x, y: _angle_derivative(s, x, y).neg(s)),
)

diagonal(p.exp, scaled_by(RESULT))
diagonal(p.asinh, derivative_term("asinh", (0, RESULT), _asinh_derivative))
of_operand(p.expm1, lambda s, x: x.exp(s))
of_operand(p.log, lambda s, x: x.reciprocal(s))
of_operand(p.log1p, lambda s, x: x.add(1, s).reciprocal(s))
of_result(p.sqrt, lambda s, y: s._scalar("sqrt", 0.5, y._spec[1]).div(y, s))
of_operand(p.sin, lambda s, x: x.cos(s))
of_operand(p.cos, lambda s, x: x.sin(s).neg(s))
of_operand(p.tan, _tan_derivative)
of_operand(p.asin, lambda s, x: _one_less_square(x, s).rsqrt(s))
of_operand(p.acos, lambda s, x: _one_less_square(x, s).rsqrt(s).neg(s))
of_operand(p.atan, lambda s, x: x.mul(x, s).add(1, s).reciprocal(s))
of_operand(p.sinh, lambda s, x: x.cosh(s))
of_operand(p.cosh, lambda s, x: x.sinh(s))
of_operand(p.tanh, lambda s, x: s._unary(sech_squared, x))
of_operand(sech_squared, lambda s, x: s._unary(sech_squared, x).mul(x.tanh(s), s).mul(-2, s))
of_operand(p.acosh, lambda s, x: x.sub(1, s).rsqrt(s).mul(x.add(1, s).rsqrt(s), s))
of_operand(p.atanh, lambda s, x: _one_less_square(x, s).reciprocal(s))
of_operand(p.erf, lambda s, x: _gaussian(x, 2 / math.sqrt(math.pi), s))
of_operand(p.erfc, lambda s, x: _gaussian(x, -2 / math.sqrt(math.pi), s))

_BY_SIGN = fused_term(
    "abs_derivative", (0,), lambda s, tangent, x: absorbing_product(tangent, x.sign(s), s)
)


def _abs(s: BackendSession, operands: Sequence[Tensor], y: Any, tangents: Sequence[Tensor]) -> Any:
    (x,), (dx,) = operands, tangents
    if issubclass(x.dtype, Complex):
        return component(dx, x.sign(s), s)
    return _BY_SIGN.apply(s, dx, x)


def _sign(
    s: BackendSession, operands: Sequence[Tensor], unit: Tensor, tangents: Sequence[Tensor]
) -> Tensor | None:
    """A unit complex number can only turn: du = i u Im(conj(u) dz) / |z|."""
    (z,), (dz,) = operands, tangents
    if not issubclass(z.dtype, Complex):
        return None
    across = unit.mul(1j, s)
    turn = absorbing_product(component(dz, across, s), nonzero(z.abs(s), s).reciprocal(s), s)
    return absorbing_product(turn.cast(z.dtype, s), across, s)


def _cast(
    s: BackendSession, cotangent: Tensor, operands: Sequence[Any], wanted: Active, *, dtype: DType
) -> Tangents:
    source = operands[0].dtype
    if issubclass(dtype, Complex) and real_dtype(source) is source:
        cotangent = s.apply(p.real, cotangent)
    return [cotangent.cast(source, s)]


def _from_parts(s: BackendSession, re: Tensor | None, im: Tensor | None, dtype: DType) -> Tensor:
    zero = s._scalar("complex", 0, dtype)
    return s._binary(p.complex, zero if re is None else re, zero if im is None else im)


register_jvp(p.abs, _abs, uses_result=False)
register_jvp(p.sign, _sign)
register_transpose(p.cast, _cast)
register_transpose(p.conj, lambda s, ct, operands, wanted: [ct.conj(s)])
register_transpose(p.real, lambda s, ct, operands, wanted: [_from_parts(s, ct, None, ct.dtype)])
register_transpose(p.imag, lambda s, ct, operands, wanted: [_from_parts(s, None, ct, ct.dtype)])
register_transpose(p.complex, lambda s, ct, operands, wanted: parts(ct, s))
