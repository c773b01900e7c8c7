"""Records of sorting and the positions of extremes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Floating, Real, bool_
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Record, Sample, given, refused
from .reductions import along_axes, bad_axis

_ORDERED = (Real, bool_)


def sort_keys(x: Array) -> Array:
    """The values in a dtype that NumPy can order."""
    return x if x.dtype.kind in "biu" else x.astype(np.float64)


def _argsort(x: Array, axis: int, descending: bool = False) -> Array:
    if not descending:
        # NumPy sorts no more than 32 axes.
        lanes = np.moveaxis(sort_keys(x), axis, -1)
        rows = lanes.reshape(math.prod(lanes.shape[:-1]), lanes.shape[-1])
        return np.moveaxis(np.argsort(rows, kind="stable").reshape(lanes.shape), -1, axis)
    # Sorting the reversed axis and reversing the answer keeps ties in order.
    return np.asarray(x.shape[axis] - 1 - np.flip(_argsort(np.flip(x, axis), axis), axis))


def _sort(x: Array, axis: int, descending: bool = False) -> Array:
    return np.take_along_axis(x, _argsort(x, axis, descending), axis)


def _topk(x: Array, k: int, axis: int, largest: bool = True) -> tuple[Array, Array]:
    indices = _argsort(x, axis, largest).take(np.arange(k), axis)
    return np.take_along_axis(x, indices, axis), indices


def _sorts(d: Draw, x: Array | None = None) -> Iterator[Sample]:
    for turn, sample in enumerate(along_axes(d, x)):
        yield given(*sample.args, descending=turn == 1)


def _selections(d: Draw, x: Array | None = None) -> Iterator[Sample]:
    for turn, (values, axis) in enumerate(sample.args for sample in along_axes(d, x)):
        yield given(values, min(d.shape[axis], 2 + 3 * turn), axis, largest=turn != 1)


def _positions(d: Draw) -> Iterator[Sample]:
    if d.size == 0:
        yield given(d.tensor(), 0)
        yield refused(InvalidArgumentError, d.tensor(), None)
        return
    yield given(d.tensor(), None, keepdims=True)
    yield from along_axes(d)


def _position_edges(d: Draw) -> Iterator[Sample]:
    ties = d.array(d.integers(0, 3))
    x = d.sprinkled(math.nan, math.inf, -math.inf, into=ties) if d.holds(Floating) else ties
    yield given(x, None)
    yield from along_axes(d, x)
    yield given(d.specials(2), 0)


def _position(name: str, find: Callable[..., Any]) -> Record:
    def reference(x: Array, axis: int | None, keepdims: bool = False) -> Any:
        # The transpose's row-major order is the tensor's column-major one.
        return find(sort_keys(x).T if axis is None else sort_keys(x), axis, keepdims=keepdims)

    return Record(name, _ORDERED, reference, _positions, edges=_position_edges, errors=bad_axis)


def _ties(d: Draw) -> Iterator[Sample]:
    return _sorts(d, d.specials(2))


RECORDS = [
    _position("argmax", np.argmax),
    _position("argmin", np.argmin),
    Record("sort", _ORDERED, _sort, _sorts, edges=_ties, errors=bad_axis, differentiable=(0,)),
    Record("argsort", _ORDERED, _argsort, _sorts, edges=_ties, errors=bad_axis),
    Record(
        "topk",
        _ORDERED,
        _topk,
        _selections,
        edges=lambda d: _selections(d, d.specials(2)),
        errors=lambda d: [refused(InvalidArgumentError, d.tensor(), d.shape[0] + 1, 0)],
        differentiable=(0,),
    ),
]
