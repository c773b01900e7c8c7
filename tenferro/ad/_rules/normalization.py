"""Derivatives of softmax and the norms.

Each linear map and its transpose is a rowwise composite, so a backend fuses it as it fuses the op.
Their own derivatives, which higher orders need, come from their decompositions.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

from tenferro_typed.primitive import Params, Primitive
from tenferro_typed.primitives import normalization as p
from tenferro_typed.primitives.composing import spread, widened
from tenferro_typed.primitives.reductions import scaled_moment
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._diagonal import absorbing_product
from .._registering import register_jvp, register_transpose, total
from .._rule import RESULT, RULES, Active, Rule, Tangents

_MIRRORS: dict[Primitive, Primitive] = {}


def _rowwise(name: str, function: Callable[..., Tensor]) -> Primitive:
    def rule(tangent: Any, *values: Any, **params: object) -> Any:
        return tangent

    return Primitive(name, rule, decomposition=widened(function), rowwise=True)


def _linear(
    name: str, forward: Callable[..., Tensor], backward: Callable[..., Tensor] | None = None
) -> Primitive:
    """The composite `forward(s, tangent, *values)`, whose transpose is `backward` or itself."""
    derivative = _rowwise(f"{name}_derivative", forward)
    mirror = derivative if backward is None else _rowwise(f"{name}_derivative_transposed", backward)
    _MIRRORS[derivative] = mirror
    for one, other in {derivative: mirror, mirror: derivative}.items():
        register_transpose(one, functools.partial(_apply_other, other), linear_in=(0,))
    return derivative


def _apply_other(
    other: Primitive,
    s: BackendSession,
    ct: Tensor,
    operands: Sequence[Any],
    wanted: Active,
    **params: object,
) -> Tangents:
    return [s.apply(other, ct, *operands[1:], **params), *[None] * (len(operands) - 1)]


def _row_sum(x: Tensor, axis: int, s: BackendSession) -> Tensor:
    return spread(x.reduce_sum(axis, s), x.shape, (axis,), s)


def _row_mean(x: Tensor, axis: int, s: BackendSession) -> Tensor:
    return spread(x.reduce_mean(axis, s), x.shape, (axis,), s)


def _softmax(s: BackendSession, t: Tensor, y: Tensor, *, axis: int) -> Tensor:
    """y (t - sum(y t)). A masked entry has y = 0, which absorbs whatever t is there."""
    return absorbing_product(t.sub(_row_sum(absorbing_product(t, y, s), axis, s), s), y, s)


def _unmasked(t: Tensor, masks: Sequence[Tensor], s: BackendSession) -> Tensor:
    return masks[0].where_select(t, 0, s) if masks else t


def _log_softmax(s: BackendSession, t: Tensor, y: Tensor, *masks: Tensor, axis: int) -> Tensor:
    return _unmasked(t.sub(_row_sum(absorbing_product(t, y.exp(s), s), axis, s), s), masks, s)


def _log_softmax_back(s: BackendSession, t: Tensor, y: Tensor, *masks: Tensor, axis: int) -> Tensor:
    t = _unmasked(t, masks, s)
    return t.sub(absorbing_product(_row_sum(t, axis, s), y.exp(s), s), s)


def _normalized(
    s: BackendSession, t: Tensor, x: Tensor, eps: Tensor, axis: int, centers: bool
) -> Tensor:
    """r (t - mean(t) - u mean(u t)), where u = r x is the normalized row: a symmetric map."""
    x, power, scale = s.apply_many(scaled_moment, x, eps, axes=(axis,), centers=centers)
    root = power.rsqrt(s)
    unit = x.mul(spread(root, x.shape, (axis,), s), s)
    scale = spread(root.mul(scale, s), x.shape, (axis,), s)
    across = t.sub(absorbing_product(_row_mean(absorbing_product(t, unit, s), axis, s), unit, s), s)
    return absorbing_product(across.sub(_row_mean(t, axis, s), s) if centers else across, scale, s)


def _weighted(t: Tensor, weights: Sequence[Tensor], axis: int, s: BackendSession) -> Tensor:
    return (
        absorbing_product(t, weights[0].broadcast_in_dim(t.shape, (axis,), s), s) if weights else t
    )


def _norm(
    s: BackendSession, t: Tensor, x: Tensor, eps: Tensor, *weights: Tensor, axis: int, centers: bool
) -> Tensor:
    return _weighted(_normalized(s, t, x, eps, axis, centers), weights, axis, s)


def _norm_back(
    s: BackendSession, t: Tensor, x: Tensor, eps: Tensor, *weights: Tensor, axis: int, centers: bool
) -> Tensor:
    return _normalized(s, _weighted(t, weights, axis, s), x, eps, axis, centers)


_SOFTMAX = _linear("softmax", _softmax)
_LOG_SOFTMAX = _linear("log_softmax", _log_softmax, _log_softmax_back)
_NORM = _linear("norm", _norm, _norm_back)


class _Softmax(Rule):
    """A JVP that is one linear composite of the tangent, the result and perhaps the mask.

    Its transpose is that composite's, so nothing need be recorded to find it.
    """

    def __init__(self, derivative: Primitive, *masks: int) -> None:
        self._derivative, self._masks = derivative, masks

    def reads(self, active: Active) -> Collection[int]:
        return (RESULT, *self._masks)

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Any,
        params: Params,
    ) -> Tensor:
        masks = [operands[at] for at in self._masks]
        return s.apply(self._derivative, tangents[0], result, *masks, **dict(params))

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        mirror = _MIRRORS[self._derivative]
        if not self._masks:
            return (s._binary(mirror, cotangent, result, params),)
        masks = [operands[at] for at in self._masks]
        return (s.apply(mirror, cotangent, result, *masks, **dict(params)),)


def _norm_jvp(
    primitive: Primitive,
    s: BackendSession,
    operands: Sequence[Tensor],
    y: Any,
    tangents: Tangents,
    *,
    axis: int,
    weighted: bool,
) -> Tensor | None:
    x, eps, *affine = operands
    dx, _, *affine_tangents = tangents
    terms = [
        None if tangent is None else tangent.broadcast_in_dim(x.shape, (axis,), s)
        for tangent in affine_tangents
    ]
    if weighted and terms[0] is not None:
        terms[0] = absorbing_product(
            terms[0], s.apply(primitive, x, eps, axis=axis, weighted=False), s
        )
    if dx is not None:
        centers = primitive is p.layer_norm
        terms.append(s.apply(_NORM, dx, x, eps, *affine[:weighted], axis=axis, centers=centers))
    return total(terms, s)


RULES[p.softmax] = RULES[p.masked_softmax] = _Softmax(_SOFTMAX)
RULES[p.log_softmax] = _Softmax(_LOG_SOFTMAX)
RULES[p.masked_log_softmax] = _Softmax(_LOG_SOFTMAX, 1)
for _primitive in (p.layer_norm, p.rms_norm):
    register_jvp(
        _primitive, functools.partial(_norm_jvp, _primitive), by=(0, 2, 3), uses_result=False
    )
