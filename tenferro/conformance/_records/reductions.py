"""Records of reductions, running totals and statistics."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import (
    HALVES,
    Complex,
    Floating,
    Inexact,
    Kinds,
    Number,
    Real,
    Scalar,
    bool_,
)
from tenferro_typed.errors import (
    AxisOutOfBoundsError,
    DuplicateAxisError,
    InvalidArgumentError,
    RankMismatchError,
)
from tenferro_typed.spec import Shape
from tenferro_typed.values import Array

from .._drawing import Draw, float_info
from .._record import EXACT_BUT_FOR_ZEROS, Record, Sample, Samples, Tolerance, given, refused
from .summation import precise_sum

# Long enough that adding in sequence errs far more than adding in pairs.
_LONG = 2**16 + 7


def _count(x: Array, axes: Any) -> int:
    return x.size if axes is None else math.prod(x.shape[a] for a in np.ravel(axes).astype(int))


def depth(count: int) -> float:
    """How many roundings a term meets in pairwise summation, with room for a short serial run."""
    return 4 + math.log2(max(count, 1))


def serial_scale(total: Any, total_size: Any, count: Any) -> Any:
    """The error scale of a sum added in sequence, given also the sum of its terms' sizes.

    With terms of either sign the roundings mostly cancel; with one sign each can add to the last.
    """
    one_signed = np.abs(total) / np.where(total_size > 0, total_size, 1)
    return 2 * total_size + count * np.abs(total) * one_signed / 4


def _sum(x: Array, axes: Any, keepdims: bool = False) -> Any:
    if x.dtype.kind in "iu":
        return np.sum(x, axes, x.dtype, keepdims=keepdims)
    return precise_sum(x, axes, keepdims)


def _mean(x: Array, axes: Any, keepdims: bool = False) -> Any:
    return _sum(x, axes, keepdims) / np.float64(_count(x, axes))


def _pairwise(reference: Callable[..., Any]) -> Tolerance:
    def scale(x: Array, axes: Any, **options: Any) -> Any:
        return reference(np.abs(x), axes, **options) * depth(_count(x, axes))

    return Tolerance(1, 1.5, scale, signed_zeros=False)


def _relative(reference: Callable[..., Any], growth: Callable[[int], float]) -> Tolerance:
    def scale(x: Array, axes: Any, **options: Any) -> Any:
        return np.abs(reference(x, axes, **options)) * growth(_count(x, axes))

    return Tolerance(2, 4, scale, signed_zeros=False)


def _over_axes(d: Draw, x: Array | None = None) -> Iterator[Sample]:
    x = d.tensor() if x is None else x
    yield given(x, None)
    yield from (given(x, axis) for axis in d.axes)
    if d.ndim > 2:
        yield given(x, (-1, 0), keepdims=True)
    if d.size < 100:
        yield given(x, ())


def along_axes(d: Draw, x: Array | None = None) -> Iterator[Sample]:
    """One tensor with each axis that is worth trying."""
    x = d.tensor() if x is None else x
    return (given(x, axis) for axis in d.axes)


def bad_axis(d: Draw) -> Iterator[Sample]:
    """An axis just past either end."""
    yield refused(AxisOutOfBoundsError, d.tensor(), d.ndim)
    yield refused(AxisOutOfBoundsError, d.tensor(), -d.ndim - 1)


def bad_axes(d: Draw) -> Iterator[Sample]:
    """An axis that does not exist, and one named twice."""
    yield from bad_axis(d)
    yield refused(DuplicateAxisError, d.tensor(), (0, -d.ndim))


def near_one(d: Draw, shape: Shape | None = None) -> Array:
    """Factors of either sign, whose product stays in range however many are taken."""
    if not d.holds(Inexact):
        return d.tensor(shape) | d.array(1)
    shape = d.shape if shape is None else shape
    sizes = np.exp(d.rng.uniform(-4, 4, shape) / max(d.size, 8))
    turns = np.exp(1j * d.rng.uniform(0, 7, shape)) if d.holds(Complex) else d.mask(shape) * 2 - 1
    return d.array(sizes * turns)


def _with_nonfinite(d: Draw) -> Iterator[Sample]:
    if d.holds(Floating):
        yield from along_axes(d, d.sprinkled(math.nan, math.inf, -math.inf))


def _sum_edges(d: Draw) -> Iterator[Sample]:
    yield from _with_nonfinite(d)
    if d.holds(Inexact):
        long = _LONG if d.size > 10_000 else d.size
        yield given(d.array(np.full((2, long), 0.1)), 1)
        yield given(d.array(np.full((long, 2), 0.1)), 0)


def _extremes(d: Draw) -> Iterator[Sample]:
    if d.size:
        yield from _over_axes(d)
    else:
        yield given(d.tensor(), 0)
        yield refused(InvalidArgumentError, d.tensor(), None)


def _extreme_edges(d: Draw) -> Iterator[Sample]:
    yield from _with_nonfinite(d)
    if d.holds(Floating):
        yield given(d.sprinkled(math.nan, count=1), None)
    # A wrong starting value shows when every element is the least, or the greatest.
    pool = d.specials()[~np.isnan(d.specials())]
    yield from (given(np.full(d.shape, value), 0) for value in (pool.min(), pool.max()))


def _mostly(value: bool) -> Samples:
    return lambda d: _over_axes(d, d.mask(share=1 / max((*d.shape, 1))) != value)


def _variance(x: Array, axes: Any, ddof: int = 0, keepdims: bool = False) -> Any:
    deviations = x - _mean(x, axes, True)
    deviations = deviations - _mean(deviations, axes, True)
    return _sum(np.abs(deviations) ** 2, axes, keepdims) / max(_count(x, axes) - ddof, 0)


def _std(x: Array, axes: Any, **options: Any) -> Any:
    return np.sqrt(_variance(x, axes, **options))


def _spreads(d: Draw) -> Iterator[Sample]:
    yield from _over_axes(d)
    if d.size > 1:
        yield given(d.tensor(), 0, ddof=1)


def offset_values(d: Draw) -> Array:
    """Values whose mean dwarfs their spread, which one pass over them cannot resolve."""
    return d.array((100 if d.dtype in HALVES else 40_000) + d.integers(0, 3))


def _spread_edges(d: Draw) -> Iterator[Sample]:
    yield from _with_nonfinite(d)
    yield from along_axes(d, offset_values(d))


def _logsumexp(x: Array, axes: Any, keepdims: bool = False) -> Any:
    top = np.max(x, axes, keepdims=True, initial=-np.inf)
    shift = np.where(np.isfinite(top), top, 0)
    result = np.log(_sum(np.exp(x - shift), axes, True)) + shift
    return result if keepdims else np.squeeze(result, axes)


def _logsumexp_scale(x: Array, axes: Any, keepdims: bool = False) -> Any:
    return np.abs(_logsumexp(x, axes, keepdims)) + depth(_count(x, axes))


def _logsumexp_edges(d: Draw) -> Iterator[Sample]:
    yield from _with_nonfinite(d)
    yield given(d.tensor(None, 900, 1000), 0)
    yield given(d.array(np.full(d.shape, -math.inf)), -1)


def _norm(x: Array, axes: Any, ord: float = 2, keepdims: bool = False) -> Any:
    sizes = np.abs(x)
    if ord == 0:
        return _sum(np.sign(sizes), axes, keepdims)
    top = np.max(sizes, axes, keepdims=True, initial=0)
    scale = np.where(np.isfinite(top) & (top > 0), top, 1)
    power = np.longdouble(ord)
    result = (
        top if ord == math.inf else scale * _sum((sizes / scale) ** ord, axes, True) ** (1 / power)
    )
    return result if keepdims else np.squeeze(result, axes)


def _norms(d: Draw) -> Iterator[Sample]:
    yield from _over_axes(d)
    if 1 < d.size < 10_000:
        yield from (given(d.tensor(), 0, ord=order) for order in (0, 1, 3, math.inf))


def _norm_edges(d: Draw) -> Iterator[Sample]:
    yield from _with_nonfinite(d)
    large = float(float_info(d.dtype.numpy).max) ** 0.7
    for size, axis in ((large, 0), (1 / large, -1), (0, 1)):
        yield given(d.tensor(None, -size, size), axis)


def _running_scale(x: Array, axis: int) -> Any:
    return serial_scale(np.cumsum(x, axis), np.cumsum(np.abs(x), axis), x.shape[axis])


def _centered(x: Array) -> Array:
    shifted = x - x[..., :1]
    return np.asarray(shifted - _mean(shifted, -1, True))


def _cov(x: Array, ddof: int = 1) -> Any:
    return _centered(x) @ _centered(x).conj().T / (x.shape[-1] - ddof)


def _spread_products(x: Array, ddof: int = 1) -> Any:
    return np.multiply.outer(_std(x, -1, ddof=ddof), _std(x, -1, ddof=ddof))


def _observations(d: Draw) -> Iterator[Sample]:
    if d.size > 1:
        rows = d.shape[-1] if d.ndim > 1 else 3
        yield given(d.tensor((rows, min(d.size // rows, 500))))
        yield given(d.tensor((9,)))


def _statistic(name: str, reference: Callable[..., Any], scale: Callable[..., Any]) -> Record:
    return Record(
        name,
        Inexact,
        reference,
        _observations,
        Tolerance(4, 4, lambda x: scale(x) * math.sqrt(x.shape[-1]), signed_zeros=False),
        errors=lambda d: [refused(RankMismatchError, d.tensor())],
        differentiable=(0,),
    )


def _reduction(
    name: str,
    kinds: Kinds,
    reference: Callable[..., Any],
    tolerance: Tolerance,
    edges: Samples,
    samples: Samples = _over_axes,
) -> Record:
    return Record(name, kinds, reference, samples, tolerance, edges, bad_axes, (0,))


def _sum_squares(x: Array, axes: Any, keepdims: bool = False) -> Any:
    return _sum(x * x, axes, keepdims)


def _prod(x: Array, axes: Any, keepdims: bool = False) -> Any:
    return np.prod(x, axes, x.dtype, keepdims=keepdims)


def _cumprod(x: Array, axis: int) -> Any:
    return np.cumprod(x, axis, x.dtype)


def _factor_edges(d: Draw) -> Iterator[Sample]:
    values = (0, math.inf, math.nan) if d.holds(Floating) else (0,)
    return along_axes(d, d.sprinkled(*values, into=near_one(d)))


RECORDS = [
    _reduction("reduce_sum", Number, _sum, _pairwise(_sum), _sum_edges),
    _reduction("reduce_mean", Inexact, _mean, _pairwise(_mean), _sum_edges),
    _reduction("reduce_sum_squares", Floating, _sum_squares, _pairwise(_sum_squares), _sum_edges),
    _reduction(
        "reduce_prod",
        Number,
        _prod,
        _relative(_prod, lambda count: max(count, 1) / 2),
        _factor_edges,
        lambda d: _over_axes(d, near_one(d)),
    ),
    _reduction("reduce_max", Real, np.max, EXACT_BUT_FOR_ZEROS, _extreme_edges, _extremes),
    _reduction("reduce_min", Real, np.min, EXACT_BUT_FOR_ZEROS, _extreme_edges, _extremes),
    Record("reduce_all", bool_, np.all, _mostly(True), errors=bad_axes),
    Record("reduce_any", bool_, np.any, _mostly(False), errors=bad_axes),
    Record(
        "count_nonzero",
        Scalar,
        lambda x, axes, keepdims=False: np.sum(x != 0, axes, np.int64, keepdims=keepdims),
        lambda d: _over_axes(d, np.where(d.mask(), d.tensor(), d.array(0))),
        edges=lambda d: _over_axes(d, d.specials()),
        errors=bad_axes,
    ),
    _reduction(
        "reduce_var", Inexact, _variance, _relative(_variance, depth), _spread_edges, _spreads
    ),
    _reduction("reduce_std", Inexact, _std, _relative(_std, depth), _spread_edges, _spreads),
    _reduction(
        "logsumexp",
        Floating,
        _logsumexp,
        Tolerance(2, 0, _logsumexp_scale, False),
        _logsumexp_edges,
    ),
    _reduction("norm", Inexact, _norm, _relative(_norm, depth), _norm_edges, _norms),
    Record(
        "cumsum",
        Number,
        lambda x, axis: np.cumsum(x, axis, x.dtype),
        along_axes,
        Tolerance(2, 2, _running_scale, signed_zeros=False),
        _with_nonfinite,
        bad_axis,
        differentiable=(0,),
    ),
    Record(
        "cumprod",
        Number,
        _cumprod,
        lambda d: along_axes(d, near_one(d)),
        _relative(_cumprod, lambda count: max(count, 1) / 2),
        _factor_edges,
        bad_axis,
        differentiable=(0,),
    ),
    _statistic("cov", _cov, _spread_products),
    _statistic("corrcoef", lambda x: _cov(x) / _spread_products(x), lambda x: 1),
]
