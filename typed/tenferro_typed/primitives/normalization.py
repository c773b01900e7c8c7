"""Softmax and the norms, as composites."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ..dtypes import Floating, compute_dtype, require_kind
from ..errors import ShapeMismatchError
from ..spec import TensorSpec, check_axes, check_mask, check_rank, check_same_dtype
from .composing import composite, spread, widened
from .reductions import scaled_moment

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor


def _softmax_rule(op: str, x: TensorSpec, *masks: TensorSpec, axis: int) -> TensorSpec:
    require_kind(op, x.dtype, Floating)
    check_axes(op, (axis,), x.ndim)
    for mask in masks:
        check_mask(op, mask.dtype)
        if mask.shape != x.shape:
            raise ShapeMismatchError(f"{op}: the mask {mask.shape} must have shape {x.shape}")
    return x


def _exponentials(x: Tensor, axis: int, s: BackendSession) -> tuple[Tensor, Tensor, Tensor]:
    """x less its maximum, the exponential of that, and its sum along the axis."""
    top = x.reduce_max(axis, s)
    # A slice of -inf alone is shifted by 0 and divided by 1, which leaves zeros and not NaN.
    shift = top.eq(-math.inf, s).where_select(0, top, s)
    shifted = x.sub(spread(shift, x.shape, (axis,), s), s)
    powers = shifted.exp(s)
    total = powers.reduce_sum(axis, s)
    return shifted, powers, total.eq(0, s).where_select(1, total, s)


@composite(_softmax_rule, rowwise=True)
@widened
def softmax(s: BackendSession, x: Tensor, *, axis: int) -> Tensor:
    """exp(x - max) / sum(exp(x - max))."""
    if x.size == 0:
        return x
    _, powers, total = _exponentials(x, axis, s)
    return powers.mul(spread(total.reciprocal(s), x.shape, (axis,), s), s)


@composite(_softmax_rule, rowwise=True)
@widened
def log_softmax(s: BackendSession, x: Tensor, *, axis: int) -> Tensor:
    """x - max - log(sum(exp(x - max)))."""
    if x.size == 0:
        return x
    shifted, _, total = _exponentials(x, axis, s)
    return shifted.sub(spread(total.log(s), x.shape, (axis,), s), s)


@composite(_softmax_rule, rowwise=True)
def masked_softmax(s: BackendSession, x: Tensor, mask: Tensor, *, axis: int) -> Tensor:
    """Softmax of the unmasked entries. The rest are 0 even in a slice that holds NaN."""
    return mask.where_select(mask.where_select(x, -math.inf, s).softmax(axis, s), 0, s)


@composite(_softmax_rule, rowwise=True)
def masked_log_softmax(s: BackendSession, x: Tensor, mask: Tensor, *, axis: int) -> Tensor:
    """Log-softmax of the unmasked entries. The rest are -inf."""
    return mask.where_select(mask.where_select(x, -math.inf, s).log_softmax(axis, s), -math.inf, s)


def _norm_rule(
    op: str, x: TensorSpec, eps: TensorSpec, *affine: TensorSpec, axis: int, weighted: bool
) -> TensorSpec:
    require_kind(op, x.dtype, Floating)
    check_axes(op, (axis,), x.ndim)
    check_rank(op, eps.shape, 0, 0)
    check_same_dtype(op, compute_dtype(x.dtype), eps.dtype)
    for what, vector in zip(("weight", "bias")[not weighted :], affine, strict=False):
        check_same_dtype(op, x.dtype, vector.dtype)
        if vector.shape != (x.shape[axis],):
            raise ShapeMismatchError(
                f"{op}: the {what} has shape {vector.shape}, "
                f"but axis {axis} of {x.shape} needs ({x.shape[axis]},)"
            )
    return x


def _rescaled(
    x: Tensor,
    power: Tensor,
    affine: tuple[Tensor, ...],
    axis: int,
    weighted: bool,
    s: BackendSession,
) -> Tensor:
    """x / sqrt(power) * weight + bias, where `affine` holds whichever of the two are given."""
    y = x.mul(spread(power.rsqrt(s), x.shape, (axis,), s), s)
    vectors = [vector.broadcast_in_dim(x.shape, (axis,), s) for vector in affine]
    if weighted:
        y = y.mul(vectors.pop(0), s)
    return y.add(vectors[0], s) if vectors else y


@composite(_norm_rule, rowwise=True)
@widened
def layer_norm(
    s: BackendSession, x: Tensor, eps: Tensor, *affine: Tensor, axis: int, weighted: bool
) -> Tensor:
    """(x - mean) / sqrt(variance + eps) * weight + bias."""
    deviation, power, _ = s.apply_many(scaled_moment, x, eps, axes=(axis,), centers=True)
    return _rescaled(deviation, power, affine, axis, weighted, s)


@composite(_norm_rule, rowwise=True)
@widened
def rms_norm(
    s: BackendSession, x: Tensor, eps: Tensor, *affine: Tensor, axis: int, weighted: bool
) -> Tensor:
    """x / sqrt(mean(x^2) + eps) * weight + bias."""
    x, power, _ = s.apply_many(scaled_moment, x, eps, axes=(axis,), centers=False)
    return _rescaled(x, power, affine, axis, weighted, s)
