"""Derivatives of the activations, in forms that are right at 0, in the tails and at infinity."""

from __future__ import annotations

import math

from tenferro_typed.primitives import activations as p
from tenferro_typed.primitives.math import logistic_density, sech_squared
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._diagonal import absorbing_product, derivative_term, diagonal, fused_term, of_operand
from .._rule import RESULT
from .elementwise import subtracted_from


def _gated(x: Tensor, gate: Tensor, gate_derivative: Tensor, s: BackendSession) -> Tensor:
    """The derivative of x times a gate."""
    return gate.add(absorbing_product(x, gate_derivative, s), s)


def _logistic(x: Tensor, s: BackendSession) -> tuple[Tensor, Tensor]:
    """sigmoid(x) and its derivative, from the lesser of sigmoid(±x), which never saturates."""
    is_positive = x.gt(0, s)
    lesser = is_positive.where_select(x.neg(s), x, s).sigmoid(s)
    greater = subtracted_from(1, lesser, s)
    return is_positive.where_select(greater, lesser, s), lesser.mul(greater, s)


def _silu(s: BackendSession, x: Tensor) -> Tensor:
    return _gated(x, *_logistic(x, s), s)


def _gelu(s: BackendSession, x: Tensor) -> Tensor:
    gate = x.mul(-math.sqrt(0.5), s).erfc(s).mul(0.5, s)
    density = x.square(s).mul(-0.5, s).exp(s).mul(1 / math.sqrt(2 * math.pi), s)
    return _gated(x, gate, density, s)


def _gelu_tanh(s: BackendSession, x: Tensor) -> Tensor:
    steepness, square = math.sqrt(8 / math.pi), x.square(s).mul(0.044715, s)
    gate, derivative = _logistic(square.add(1, s).mul(x, s).mul(steepness, s), s)
    inner_derivative = square.mul(3 * steepness, s).add(steepness, s)
    return _gated(x, gate, absorbing_product(derivative, inner_derivative, s), s)


def _mish(s: BackendSession, x: Tensor) -> Tensor:
    inner = x.softplus(s)
    return _gated(x, inner.tanh(s), s._unary(sech_squared, inner).mul(x.sigmoid(s), s), s)


def _hard_swish(s: BackendSession, x: Tensor) -> Tensor:
    rising = x.ge(3, s).where_select(1, x.div(3, s).add(0.5, s), s)
    return x.le(-3, s).where_select(0, rising, s)


def _above_zero(x: Tensor, above: float, elsewhere: Tensor, s: BackendSession) -> Tensor:
    return x.gt(0, s).where_select(above, elsewhere, s)


of_operand(p.sigmoid, lambda s, x: s._unary(logistic_density, x))
of_operand(p.silu, _silu)
of_operand(p.softplus, lambda s, x: x.sigmoid(s))
of_operand(p.gelu, _gelu)
of_operand(p.gelu_tanh, _gelu_tanh)
of_operand(p.mish, _mish)
of_operand(p.hard_swish, _hard_swish)
# Reads the result, which the next layer keeps anyway.
diagonal(
    p.relu,
    fused_term(
        "relu_derivative", (RESULT,), lambda s, tangent, y: y.le(0, s).where_select(0, tangent, s)
    ),
)
diagonal(
    p.prelu,
    derivative_term("prelu", (0, 1), lambda s, x, leak: _above_zero(x, 1, leak, s)),
    derivative_term("leak", (0,), lambda s, x: _above_zero(x, 0, x, s)),
)
diagonal(
    p.elu,
    derivative_term(
        "elu", (0, 1), lambda s, x, alpha: _above_zero(x, 1, x.exp(s).mul(alpha, s), s)
    ),
    derivative_term("alpha", (0,), lambda s, x: _above_zero(x, 0, x.expm1(s), s)),
)
