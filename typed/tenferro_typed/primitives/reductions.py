"""Reductions and running totals."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from ..dtypes import (
    Floating,
    Inexact,
    Kinds,
    Number,
    Real,
    Scalar,
    bool_,
    float32,
    int64,
    real_dtype,
    require_kind,
)
from ..errors import InvalidArgumentError
from ..primitive import Primitive
from ..spec import TensorSpec, check_axes, checked_spec, other_axes, without
from . import elementwise
from .composing import by_parts, composite, parts, spread, widened

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor


def reduced_spec(
    op: str,
    x: TensorSpec,
    *,
    axes: tuple[int, ...],
    kinds: Kinds,
    needs_elements: bool = False,
    real: bool = False,
) -> TensorSpec:
    """The rule of a reduction over `axes`."""
    require_kind(op, x.dtype, kinds)
    check_axes(op, axes, x.ndim)
    if needs_elements and any(x.shape[axis] == 0 for axis in axes):
        raise InvalidArgumentError(f"{op}: there are no elements along axes {axes} of {x.shape}")
    return TensorSpec(without(x.shape, axes), real_dtype(x.dtype) if real else x.dtype)


def _reduction(name: str, kinds: Kinds, needs_elements: bool = False) -> Primitive:
    rule = functools.partial(reduced_spec, name, kinds=kinds, needs_elements=needs_elements)
    return Primitive(name, rule)


def _running(name: str) -> Primitive:
    def rule(x: TensorSpec, *, axis: int) -> TensorSpec:
        require_kind(name, x.dtype, Number)
        check_axes(name, (axis,), x.ndim)
        return x

    return Primitive(name, rule)


reduce_sum = _reduction("reduce_sum", Number)
reduce_prod = _reduction("reduce_prod", Number)
reduce_max = _reduction("reduce_max", Real, needs_elements=True)
reduce_min = _reduction("reduce_min", Real, needs_elements=True)
reduce_all = _reduction("reduce_all", bool_)
reduce_any = _reduction("reduce_any", bool_)
cumsum = _running("cumsum")
cumprod = _running("cumprod")


def _total(terms: Iterable[Tensor], s: BackendSession) -> Tensor:
    return functools.reduce(lambda x, y: x.add(y, s), terms)


@composite(functools.partial(reduced_spec, kinds=Inexact), rowwise=True)
@widened
def reduce_mean(s: BackendSession, x: Tensor, *, axes: tuple[int, ...]) -> Tensor:
    """sum(x) / count."""
    count = math.prod(x.shape[axis] for axis in axes)
    return by_parts(lambda part: part.div(count, s), x.reduce_sum(axes, s), s)


@composite(functools.partial(reduced_spec, kinds=Floating), rowwise=True)
@widened
def reduce_sum_squares(s: BackendSession, x: Tensor, *, axes: tuple[int, ...]) -> Tensor:
    """sum(x^2)."""
    return x.square(s).reduce_sum(axes, s)


def _count_rule(op: str, x: TensorSpec, *, axes: tuple[int, ...]) -> TensorSpec:
    return checked_spec(op, reduced_spec(op, x, axes=axes, kinds=Scalar).shape, int64)


@composite(_count_rule, rowwise=True)
def count_nonzero(s: BackendSession, x: Tensor, *, axes: tuple[int, ...]) -> Tensor:
    """sum(x ≠ 0)."""
    return (x if x.dtype is bool_ else x.ne(0, s)).cast(int64, s).reduce_sum(axes, s)


def plain_moment(
    x: Tensor, mean: Tensor | None, axes: tuple[int, ...], s: BackendSession
) -> tuple[Tensor, Tensor]:
    """A real tensor less any `mean`, and its mean square, by the corrected two-pass method."""
    if mean is None:
        return x, x.square(s).reduce_mean(axes, s)
    deviation = x.sub(spread(mean, x.shape, axes, s), s)
    # What rounding the mean left behind; it matters when the mean dwarfs the spread.
    drift = deviation.reduce_mean(axes, s)
    variance = deviation.square(s).reduce_mean(axes, s).sub(drift.square(s), s)
    variance = variance.lt(0, s).where_select(0, variance, s)
    return deviation.sub(spread(drift, x.shape, axes, s), s), variance


def _moderating_scale(size: Tensor, s: BackendSession) -> Tensor:
    """A power of two that brings a size near 1: to within 2^±16 for a normal float32."""
    scale = size.ones_like(s)
    for step in (64, 32, 16) if size.dtype is float32 else (512, 256, 128):
        now = size.mul(scale, s)
        smaller = now.gt(2.0**step, s).where_select(scale.mul(2.0**-step, s), scale, s)
        scale = now.lt(2.0**-step, s).where_select(scale.mul(2.0**step, s), smaller, s)
    return scale


def _scaled_moment(
    s: BackendSession, x: Tensor, *eps: Tensor, axes: tuple[int, ...], centers: bool
) -> tuple[Tensor, Tensor, Tensor]:
    size = s.apply(elementwise.abs, x)
    size = size.reduce_max(axes, s) if x.size else size.reduce_sum(axes, s)
    scale = _moderating_scale(size.maximum(eps[0].sqrt(s), s) if eps else size, s)
    x = x.mul(spread(scale, x.shape, axes, s), s)
    deviation, moment = plain_moment(x, x.reduce_mean(axes, s) if centers else None, axes, s)
    if centers and eps:
        # A constant row has eps alone for its moment, which shrinking could lose.
        is_constant = moment.eq(0, s).logical_and(scale.lt(1, s), s)
        undo = is_constant.where_select(scale.reciprocal(s), 1, s)
        deviation = deviation.mul(spread(undo, x.shape, axes, s), s)
        moment, scale = moment.mul(undo, s).mul(undo, s), scale.mul(undo, s)
    return deviation, moment.add(eps[0].mul(scale, s).mul(scale, s), s) if eps else moment, scale


def _scaled_moment_rule(
    x: TensorSpec, *eps: TensorSpec, axes: tuple[int, ...], centers: bool
) -> tuple[TensorSpec, ...]:
    row = reduced_spec("scaled_moment", x, axes=axes, kinds=Floating)
    return x, row, row


scaled_moment = Primitive(
    "scaled_moment",
    _scaled_moment_rule,
    decomposition=_scaled_moment,
    rowwise=True,
    multiple_results=True,
)
"""c d, c² (mean(d²) + eps) and c, for float32 or float64. d is x, less its mean if `centers`.

For each row a backend picks any power of two c that keeps the squares in range. That is nearly
always 1, so the CPU tries that first. The rank-0 operand eps may be left out.
"""


def _of_moments(
    finish: Callable[[Tensor, Tensor], Tensor],
    x: Tensor,
    axes: tuple[int, ...],
    s: BackendSession,
) -> list[Tensor]:
    """`finish(variance, scale)` for each part of x."""
    moments = (s.apply_many(scaled_moment, part, axes=axes, centers=True) for part in parts(x, s))
    return [finish(variance, scale) for _, variance, scale in moments]


def _over_leading_axes(
    primitive: Primitive, x: Tensor, axes: tuple[int, ...], s: BackendSession
) -> Tensor | None:
    """A reduction of axes that lie apart as one of neighbours, which a backend can fuse."""
    if not axes or max(axes) - min(axes) < len(axes):
        return None
    moved = x.transpose((*axes, *other_axes(x.ndim, axes)), s)
    return s.apply(primitive, moved, axes=tuple(range(len(axes))))


@composite(functools.partial(reduced_spec, kinds=Inexact, real=True), rowwise=True)
@widened
def reduce_var(s: BackendSession, x: Tensor, *, axes: tuple[int, ...]) -> Tensor:
    """mean(|x - mean(x)|^2)."""
    if (result := _over_leading_axes(reduce_var, x, axes, s)) is not None:
        return result
    return _total(_of_moments(lambda v, scale: v.div(scale, s).div(scale, s), x, axes, s), s)


@composite(functools.partial(reduced_spec, kinds=Inexact, real=True), rowwise=True)
@widened
def reduce_std(s: BackendSession, x: Tensor, *, axes: tuple[int, ...]) -> Tensor:
    """The square root of the variance, which need not itself be in range."""
    if (result := _over_leading_axes(reduce_std, x, axes, s)) is not None:
        return result
    roots = _of_moments(lambda v, scale: v.sqrt(s).div(scale, s), x, axes, s)
    if len(roots) == 1:
        return roots[0]
    return s.apply(elementwise.abs, s.apply(elementwise.complex, *roots))


@composite(functools.partial(reduced_spec, kinds=Floating), rowwise=True)
@widened
def logsumexp(s: BackendSession, x: Tensor, *, axes: tuple[int, ...]) -> Tensor:
    """max + log(sum(exp(x - max)))."""
    if x.size == 0:
        return x.reduce_sum(axes, s).log(s)
    top = x.reduce_max(axes, s)
    shift = top.is_finite(s).where_select(top, 0, s)
    return x.sub(spread(shift, x.shape, axes, s), s).exp(s).reduce_sum(axes, s).log(s).add(shift, s)


@composite(functools.partial(reduced_spec, kinds=Inexact, real=True), rowwise=True)
@widened
def norm(s: BackendSession, x: Tensor, *, axes: tuple[int, ...]) -> Tensor:
    """sqrt(sum(|x|^2)), scaled by a power of two where the squares would leave the range."""
    pieces = parts(x, s)
    if x.size == 0:
        return pieces[0].reduce_sum(axes, s)
    sizes = [s.apply(elementwise.abs, piece) for piece in pieces]
    top = functools.reduce(lambda a, b: a.maximum(b, s), sizes).reduce_max(axes, s)
    # Exponents: above the first, scale by the second; below the third, by the fourth.
    high, shrink, low, grow = (40, -84, -50, 92) if top.dtype is float32 else (400, -600, -400, 600)
    scale = top.lt(2.0**low, s).where_select(2.0**grow, top.ones_like(s), s)
    scale = top.gt(2.0**high, s).where_select(2.0**shrink, scale, s)
    squares = (piece.mul(spread(scale, x.shape, axes, s), s).square(s) for piece in pieces)
    return _total(squares, s).reduce_sum(axes, s).sqrt(s).div(scale, s)
