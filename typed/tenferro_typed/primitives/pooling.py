"""Sums, maxima and minima of sliding windows, as composites."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..dtypes import Floating, Kinds, Number, Real, require_kind
from ..errors import ShapeMismatchError
from ..primitive import Primitive
from ..spec import Shape, TensorSpec, replaced
from .composing import composite, spread, widened
from .elementwise import add, maximum, minimum
from .reductions import reduce_max, reduce_min, reduce_sum
from .sliding import Windows, cut, in_pieces

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor

# Up to this many taps are the operands of one elementwise kernel.
_FEW_TAPS = 9


def _of_taps(decomposition: Callable[..., Tensor]) -> Primitive:
    """An elementwise composite of any number of operands, which all have its result's spec."""
    return Primitive(
        decomposition.__name__.lstrip("_"),
        lambda x, *others, **params: x,
        decomposition=decomposition,
        elementwise=True,
    )


def _taps(x: Tensor, windows: Windows, s: BackendSession) -> list[Tensor]:
    """For each tap, its element of every window."""
    counts = windows.counts("reduce_window", x.shape)
    axes = zip(windows.spans, windows.dilation, strict=True)
    starts = itertools.product(*(range(0, span, step) for span, step in axes))
    return [cut(x, start, counts, s, windows.strides) for start in starts]


@_of_taps
def _fold_taps(s: BackendSession, *taps: Tensor, combine: Primitive) -> Tensor:
    return functools.reduce(lambda x, y: s.apply(combine, x, y), taps)


def _pool_rule(kinds: Kinds, op: str, x: TensorSpec, *, windows: Windows) -> TensorSpec:
    require_kind(op, x.dtype, kinds)
    counts = windows.counts(op, x.shape)
    return TensorSpec((*counts, *x.shape[len(counts) :]), x.dtype)


def _pooled(
    s: BackendSession, x: Tensor, windows: Windows, combine: Primitive, fold: Primitive
) -> Tensor:
    """One axis at a time. The first comes last, since a stride along it makes reading slow."""
    rank = len(windows.window)

    def folded(first: Shape, view: Tensor) -> Tensor:
        return s.apply(fold, view, axes=tuple(range(rank, 2 * rank)))

    for axis in reversed(range(rank)):
        along = Windows(*(replaced((1,) * rank, axis, values[axis]) for values in windows))
        if along.window[axis] > _FEW_TAPS:
            x = in_pieces(s, [x], along, 0, folded, combine)
        else:
            taps = _taps(x, along, s)
            x = s.apply(_fold_taps, *taps, combine=combine) if taps[1:] else taps[0]
    return x.contiguous(s)


@composite(functools.partial(_pool_rule, Number))
@widened
def reduce_window_sum(s: BackendSession, x: Tensor, *, windows: Windows) -> Tensor:
    """The sum of each window."""
    return _pooled(s, x, windows, add, reduce_sum)


@composite(functools.partial(_pool_rule, Real))
def reduce_window_max(s: BackendSession, x: Tensor, *, windows: Windows) -> Tensor:
    """The greatest element of each window."""
    return _pooled(s, x, windows, maximum, reduce_max)


@composite(functools.partial(_pool_rule, Real))
def reduce_window_min(s: BackendSession, x: Tensor, *, windows: Windows) -> Tensor:
    """The least element of each window."""
    return _pooled(s, x, windows, minimum, reduce_min)


def _matched(value: Tensor, key: Tensor, target: Tensor, s: BackendSession) -> Tensor:
    both_nan = key.ne(key, s).logical_and(target.ne(target, s), s)
    return key.eq(target, s).logical_or(both_nan, s).where_select(value, 0, s)


@_of_taps
@widened
def _sum_matched(s: BackendSession, target: Tensor, *taps: Tensor) -> Tensor:
    pairs = zip(taps[: len(taps) // 2], taps[len(taps) // 2 :], strict=True)
    return functools.reduce(lambda x, y: x.add(y, s), (_matched(*x, target, s) for x in pairs))


def _matches_rule(
    op: str, values: TensorSpec, keys: TensorSpec, targets: TensorSpec, *, windows: Windows
) -> TensorSpec:
    if keys != values or _pool_rule(Floating, op, keys, windows=windows) != targets:
        raise ShapeMismatchError(f"{op}: {values}, {keys} and {targets} do not fit {windows}")
    return targets


@composite(_matches_rule)
@widened
def sum_of_matches(
    s: BackendSession, values: Tensor, keys: Tensor, targets: Tensor, *, windows: Windows
) -> Tensor:
    """For each window, the sum of the values whose key is its target. NaN matches NaN.

    The derivatives of maxima and minima are made of this, and so is its own transpose.
    """
    if math.prod(windows.window) <= _FEW_TAPS:
        return s.apply(_sum_matched, targets, *_taps(values, windows, s), *_taps(keys, windows, s))
    axes = tuple(range(len(windows.window), 2 * len(windows.window)))

    def summed(first: Shape, *views: Tensor) -> Tensor:
        target = spread(targets, views[0].shape, axes, s)
        return s.apply(_sum_matched, target, *views).reduce_sum(axes, s)

    return in_pieces(s, [values, keys], windows, 0, summed, add)
