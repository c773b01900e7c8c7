"""Derivatives of reductions and running totals. Zeros among the elements are safe."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenferro_typed.dtypes import HALVES, Complex, Inexact, float32, real_dtype
from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives import reductions as p
from tenferro_typed.primitives.composing import nonzero, spread
from tenferro_typed.primitives.elementwise import elementwise_composite
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, other_axes, replaced, without
from tenferro_typed.tensor import Tensor

from .._diagonal import absorbing_product
from .._registering import register_jvp, register_transpose, spread_over
from .._rule import Active, Tangents
from .elementwise import component, over
from .shape import part, permuted, reshaped


def _reduction(
    *primitives: Primitive, uses_result: bool = False
) -> Callable[[Callable[..., Tensor | None]], None]:
    """Register `rule(s, x, y, dx, axes)`. Half types are widened first, as the op widens them."""

    def register(rule: Callable[..., Tensor | None]) -> None:
        def jvp(
            s: BackendSession,
            operands: Sequence[Tensor],
            y: Any,
            tangents: Sequence[Tensor],
            *,
            axes: Shape,
        ) -> Tensor | None:
            (x,), (dx,) = operands, tangents
            if x.size == 0:
                return None
            if x.dtype not in HALVES:
                return rule(s, x, y, dx, axes)
            wide = y.cast(float32, s) if uses_result else y
            dy = rule(s, x.cast(float32, s), wide, dx.cast(float32, s), axes)
            return None if dy is None else dy.cast(x.dtype, s)

        for primitive in primitives:
            register_jvp(primitive, jvp, uses_result=uses_result)

    return register


def _as_rows(x: Tensor, axes: Shape, s: BackendSession) -> tuple[Tensor, int]:
    """x with the reduced axes made into one, and which axis that is."""
    if len(axes) == 1:
        return x, axes[0]
    front = permuted(x, (*axes, *other_axes(x.ndim, axes)), s)
    return reshaped(front, (math.prod(x.shape[at] for at in axes), *without(x.shape, axes)), s), 0


def _padded(
    x: Tensor, axis: int, value: float, edges: tuple[int, int, int], s: BackendSession
) -> Tensor:
    low, high, interior = (replaced((0,) * x.ndim, axis, edge) for edge in edges)
    return x.pad(value, low, high, s, interior=interior)


def _shifted(x: Tensor, axis: int, first: float, s: BackendSession) -> Tensor:
    """Each element moved one place on, with `first` in front."""
    return _padded(x, axis, first, (1, -1, 0), s)


def hits(x: Tensor, extreme: Tensor, s: BackendSession) -> Tensor:
    """Where x gave the maximum or minimum, which is at every NaN if there is one."""
    return x.eq(extreme, s).logical_or(x.ne(x, s), s)


@_reduction(p.reduce_max, p.reduce_min, uses_result=True)
def _extreme(s: BackendSession, x: Tensor, y: Tensor, dx: Tensor, axes: Shape) -> Tensor:
    filter_list = hits(x, spread(y, x.shape, axes, s), s)
    ties = filter_list.cast(x.dtype, s).reduce_sum(axes, s)
    return filter_list.where_select(dx, 0, s).reduce_sum(axes, s).div(ties, s)


def _is_normal(x: Tensor, s: BackendSession) -> Tensor:
    least = float(np.finfo(real_dtype(x.dtype).numpy.char).tiny)
    return x.is_finite(s).logical_and(x.abs(s).ge(least, s), s)


@elementwise_composite(Inexact)
def product_of_others(
    s: BackendSession, x: Tensor, before: Tensor, after: Tensor, whole: Tensor
) -> Tensor:
    """before after, or whole / x where one of those two left the range."""
    product = before.mul(after, s)
    is_sound = _is_normal(before, s).logical_and(_is_normal(after, s), s)
    divides = _is_normal(whole, s).logical_and(is_sound.logical_not(s), s)
    divides = divides.logical_or(product.ne(product, s).logical_and(x.ne(0, s), s), s)
    return divides.where_select(whole.div(nonzero(x, s), s), product, s)


@_reduction(p.reduce_prod, uses_result=True)
def _product(s: BackendSession, x: Tensor, y: Any, dx: Tensor, axes: Shape) -> Tensor:
    """The derivative by an element is the product of those before it and those after it."""
    rows, axis = _as_rows(x, axes, s)
    before = _shifted(rows, axis, 1, s).cumprod(axis, s)
    after = _shifted(rows.reverse(axis, s), axis, 1, s).cumprod(axis, s).reverse(axis, s)
    others = s.apply(product_of_others, rows, before, after, spread(y, rows.shape, (axis,), s))
    return absorbing_product(_as_rows(dx, axes, s)[0], others, s).reduce_sum(axis, s)


@_reduction(p.reduce_sum_squares)
def _sum_squares(s: BackendSession, x: Tensor, y: Any, dx: Tensor, axes: Shape) -> Tensor:
    return absorbing_product(dx, x, s).reduce_sum(axes, s).mul(2, s)


def _deviations(x: Tensor, axes: Shape, s: BackendSession) -> Tensor:
    # The second pass removes what rounding the mean left behind.
    for _ in range(2):
        x = x.sub(spread(x.reduce_mean(axes, s), x.shape, axes, s), s)
    return x


@_reduction(p.reduce_var)
def _variance(s: BackendSession, x: Tensor, y: Any, dx: Tensor, axes: Shape) -> Tensor | None:
    if x.size == y.size:
        return None
    return component(dx, _deviations(x, axes, s), s).reduce_mean(axes, s).mul(2, s)


@_reduction(p.reduce_std, uses_result=True)
def _standard_deviation(
    s: BackendSession, x: Tensor, y: Tensor, dx: Tensor, axes: Shape
) -> Tensor | None:
    if x.size == y.size:
        return None
    direction = over(_deviations(x, axes, s), spread(nonzero(y, s), x.shape, axes, s), s)
    return component(dx, direction, s).reduce_mean(axes, s)


@_reduction(p.logsumexp)
def _logsumexp(s: BackendSession, x: Tensor, y: Any, dx: Tensor, axes: Shape) -> Tensor:
    # exp(x - y) would lose the digits that rounding a large y dropped.
    rows, axis = _as_rows(x, axes, s)
    return absorbing_product(_as_rows(dx, axes, s)[0], rows.softmax(axis, s), s).reduce_sum(axis, s)


@_reduction(p.norm, uses_result=True)
def _norm(s: BackendSession, x: Tensor, y: Tensor, dx: Tensor, axes: Shape) -> Tensor:
    direction = over(x, spread(nonzero(y, s), x.shape, axes, s), s)
    return component(dx, direction, s).reduce_sum(axes, s)


def _recurrence(factors: Tensor, terms: Tensor, axis: int, s: BackendSession) -> Tensor:
    """The z with z[i] = factors[i] z[i - 1] + terms[i], by halving: linear work, in log n steps."""
    length = terms.shape[axis]
    if length == 1:
        return terms
    half, rest = length // 2, length % 2
    firsts = [part(x, axis, 0, 2 * half, s, 2) for x in (factors, terms)]
    seconds = [part(x, axis, 1, length, s, 2) for x in (factors, terms)]
    paired = absorbing_product(firsts[1], seconds[0], s).add(seconds[1], s)
    odd = _recurrence(firsts[0].mul(seconds[0], s), paired, axis, s)
    carried = absorbing_product(
        _padded(odd, axis, 0, (1, rest - 1, 0), s), part(factors, axis, 0, length, s, 2), s
    )
    even = carried.add(part(terms, axis, 0, length, s, 2), s)
    return _padded(even, axis, 0, (0, 1 - rest, 1), s).add(
        _padded(odd, axis, 0, (1, rest, 1), s), s
    )


def _cumprod(
    s: BackendSession, operands: Sequence[Tensor], y: Tensor, tangents: Sequence[Tensor], axis: int
) -> Tensor | None:
    """From y[i] = x[i] y[i - 1]: dy[i] = x[i] dy[i - 1] + y[i - 1] dx[i]."""
    if y.size == 0:
        return None
    return _recurrence(
        operands[0], absorbing_product(tangents[0], _shifted(y, axis, 1, s), s), axis, s
    )


@functools.lru_cache(maxsize=1024)
def _folded(shape: Shape, axes: Shape) -> tuple[int, Shape]:
    """How many elements go into each result of a reduction, and the axes that stay."""
    return math.prod(shape[axis] for axis in axes), other_axes(len(shape), axes)


def _sum(
    s: BackendSession, ct: Tensor, operands: Sequence[Any], wanted: Active, *, axes: Shape
) -> Tangents:
    shape = operands[0].shape
    return [spread_over(ct, shape, _folded(shape, axes)[1], s)]


def _mean(
    s: BackendSession, ct: Tensor, operands: Sequence[Any], wanted: Active, *, axes: Shape
) -> Tangents:
    shape, dtype = operands[0].shape, ct._spec[1]
    count, kept = _folded(shape, axes)
    # A count can be too large for a half type, and scale_real takes its factor in float32.
    if dtype in HALVES:
        input_cotangent = ct.scale_real(1 / max(count, 1), s)
    else:
        input_cotangent = ct.div_real(count, s) if issubclass(dtype, Complex) else ct.div(count, s)
    return [spread_over(input_cotangent, shape, kept, s)]


def _cumsum(
    s: BackendSession, ct: Tensor, operands: Sequence[Any], wanted: Active, *, axis: int
) -> Tangents:
    return [ct.reverse(axis, s).cumsum(axis, s).reverse(axis, s)]


register_jvp(p.cumprod, _cumprod)
register_transpose(p.reduce_sum, _sum)
register_transpose(p.reduce_mean, _mean)
register_transpose(p.cumsum, _cumsum)
