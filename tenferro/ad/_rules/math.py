"""Derivatives of the elementwise composites of arithmetic."""

from __future__ import annotations

import math

from tenferro_typed.dtypes import bool_
from tenferro_typed.primitives import floats, searching
from tenferro_typed.primitives import math as p
from tenferro_typed.primitives.composing import nonzero
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._diagonal import SAME, Term, derivative_term, diagonal, of_operand, of_result, scaled_by
from .._registering import register_transpose
from .._rule import ZERO_DERIVATIVE
from .elementwise import maximum_derivative, remainder_terms


def _weight(s: BackendSession, x: Tensor, rival: Tensor) -> Tensor:
    """exp(x) / (exp(x) + exp(rival)). Equal infinities would give inf - inf."""
    tied = x.eq(rival, s).logical_and(x.is_inf(s), s)
    return tied.where_select(0, x.sub(rival, s), s).sigmoid(s)


def _clamped(s: BackendSession, own: Tensor, other: Tensor, upper: Tensor) -> Tensor:
    """The derivative of min(max(own, other), upper) by own."""
    return maximum_derivative(s, own, other).mul(
        maximum_derivative(s, upper, own.maximum(other, s)), s
    )


def _cosine(s: BackendSession, own: Tensor, other: Tensor) -> Tensor:
    """own / hypot(own, other), even where that overflows or is subnormal, and 0 at the origin."""
    scale = nonzero(own.abs(s).maximum(other.abs(s), s), s).stop_gradient(s)
    own, other = (x.is_inf(s).where_select(x.sign(s), x.div(scale, s), s) for x in (own, other))
    return own.div(nonzero(own.hypot(other, s), s), s)


def _sign_change(s: BackendSession, x: Tensor, y: Tensor) -> Tensor:
    """The derivative of copysign(x, y) by x, which is 0 at 0 as that of `abs` is."""
    return y.signbit(s).where_select(x.sign(s).neg(s), x.sign(s), s)


ZERO_DERIVATIVE.update((p.ceil, p.trunc, p.floor_div, p.is_inf, p.is_finite))
ZERO_DERIVATIVE.update((floats.signbit, searching.searchsorted, searching.isin))

diagonal(p.absorbing_mul, scaled_by(1), scaled_by(0))
diagonal(p.fma, scaled_by(1), scaled_by(0), SAME)
diagonal(p.mod, *remainder_terms("mod"))
of_result(p.rsqrt, lambda s, y: y.mul(-0.5, s).mul(y, s).mul(y, s))
of_operand(p.log2, lambda s, x: x.reciprocal(s).mul(1 / math.log(2), s))
of_operand(p.log10, lambda s, x: x.reciprocal(s).mul(1 / math.log(10), s))

_BY_WEIGHT = derivative_term("logaddexp", (0, 1), _weight)
diagonal(p.logaddexp, _BY_WEIGHT, Term((1, 0), _BY_WEIGHT.apply))

_BY_COSINE = derivative_term("hypot", (0, 1), _cosine)
diagonal(floats.hypot, _BY_COSINE, Term((1, 0), _BY_COSINE.apply))

_NO_EFFECT = Term(
    (), lambda s, tangent: s._scalar("where_select", False, bool_).where_select(tangent, 0, s)
)
diagonal(floats.copysign, derivative_term("copysign", (0, 1), _sign_change), _NO_EFFECT)
diagonal(floats.nextafter, SAME, _NO_EFFECT)

_BY_CLAMPED = derivative_term("clamp", (0, 1, 2), _clamped)
diagonal(
    p.clamp,
    _BY_CLAMPED,
    Term((1, 0, 2), _BY_CLAMPED.apply),
    derivative_term(
        "ceiling", (0, 1, 2), lambda s, x, low, high: maximum_derivative(s, x.maximum(low, s), high)
    ),
)

register_transpose(
    p.scale_real,
    lambda s, ct, operands, wanted: [s.apply(p.scale_real, ct, operands[1]), None],
    linear_in=(0,),
)
