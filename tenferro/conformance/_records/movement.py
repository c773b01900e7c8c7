"""Records of ops that cut, pad, join and repeat."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Number
from tenferro_typed.errors import (
    DTypeMismatchError,
    IndexOutOfBoundsError,
    InvalidArgumentError,
    RankMismatchError,
    ShapeMismatchError,
)
from tenferro_typed.ops import movement
from tenferro_typed.spec import Shape
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Record, Sample, given, refused
from .elementwise import other_dtype
from .reductions import along_axes, bad_axes, bad_axis
from .shape import moving


def _slices(d: Draw) -> Iterator[Sample]:
    starts = tuple(extent // 3 for extent in d.shape)
    yield given(d.tensor(), starts, tuple(extent - extent // 4 for extent in d.shape))
    yield given(d.tensor(), starts, d.shape, strides=tuple(2 + a % 2 for a in range(d.ndim)))


def _slice(x: Array, starts: Shape, limits: Shape, strides: Shape | None = None) -> Any:
    return x[tuple(map(slice, starts, limits, strides or (1,) * x.ndim))]


def _slice_errors(d: Draw) -> Iterator[Sample]:
    yield refused(IndexOutOfBoundsError, d.tensor((3,)), (0,), (4,))
    yield refused(RankMismatchError, d.tensor((3, 2)), (0,), (1,))
    yield refused(InvalidArgumentError, d.tensor((3,)), (0,), (3,), strides=(0,))


def _paddings(d: Draw) -> Iterator[Sample]:
    def ends(first: int, last: int) -> Shape:
        return (first, *[0] * (d.ndim - 2), last)[: d.ndim]

    yield given(d.tensor(), d.tensor(()), ends(1, 2), ends(3, 0))
    yield given(d.tensor(), d.number(), ends(-1, 1), ends(2, -2), interior=ends(1, 2))


def _pad(x: Array, value: Any, low: Shape, high: Shape, interior: Shape | None = None) -> Array:
    for axis, between in enumerate(interior or (0,) * x.ndim):
        lanes = np.moveaxis(x, axis, 0)
        places = low[axis] + (between + 1) * np.arange(len(lanes))
        extent = low[axis] + len(lanes) + between * max(len(lanes) - 1, 0) + high[axis]
        padded = np.full((extent, *lanes.shape[1:]), value, x.dtype)
        kept = (places >= 0) & (places < extent)
        padded[places[kept]] = lanes[kept]
        x = np.moveaxis(padded, 0, axis)
    return x


def _pad_errors(d: Draw) -> Iterator[Sample]:
    yield refused(InvalidArgumentError, d.tensor((3,)), 0, (-2,), (-2,))
    yield refused(InvalidArgumentError, d.tensor((3,)), 0, (0,), (0,), interior=(-1,))
    yield refused(DTypeMismatchError, d.tensor((3,)), other_dtype(d, ()), (1,), (1,))


def _repeats(d: Draw) -> Iterator[Sample]:
    yield given(d.tensor(), 2, None)
    for axis in d.axes[-2:]:
        yield given(d.tensor(), 3 if axis == -1 else d.integers(0, 3, (d.shape[axis],)), axis)


def _repeat(x: Array, counts: Any, axis: int | None) -> Array:
    return np.repeat(x.T if axis is None else x, counts, axis)


def _rolls(d: Draw) -> Iterator[Sample]:
    yield given(d.tensor(), 5, None)
    if d.ndim > 1:
        yield given(d.tensor(), (1, -8), (0, -1))


def _roll(x: Array, shifts: Any, axes: Any) -> Array:
    return np.roll(x.T, shifts).T if axes is None else np.roll(x, shifts, axes)


def _splits(d: Draw) -> Iterator[Sample]:
    for axis in d.axes[-2:]:
        extent = d.shape[axis]
        yield given(d.tensor(), (extent // 3, 0, extent - extent // 3), axis)
    yield given(d.tensor((4, *d.shape[1:])), 2, 0)


def _split(x: Array, parts: Any, axis: int) -> tuple[Array, ...]:
    return tuple(np.split(x, parts if isinstance(parts, int) else np.cumsum(parts)[:-1], axis))


def _pieces(d: Draw) -> Iterator[Sample]:
    for axis in d.axes:
        yield given([d.tensor(), d.tensor(d.resized(axis, 0)), d.tensor(d.resized(axis, 2))], axis)


def _unjoinable(d: Draw) -> Iterator[Sample]:
    yield refused(ShapeMismatchError, [d.tensor((2, 3)), d.tensor((2, 4))], 0)
    yield refused(DTypeMismatchError, [d.tensor(), other_dtype(d)], 0)
    yield refused(InvalidArgumentError, [], 0)


def _differences(d: Draw) -> Iterator[Sample]:
    yield from (given(*x.args, n=n) for x, n in zip(along_axes(d), (1, 9, 2), strict=False))
    yield given(d.tensor((4,)), 0, n=0)


def _grids(d: Draw) -> Iterator[Sample]:
    vectors = [d.tensor((extent,)) for extent in d.shape[:3] or (1,)]
    yield from (given(vectors), given(vectors, indexing="ij"))


def _bad_grids(d: Draw) -> Iterator[Sample]:
    yield refused(RankMismatchError, [d.tensor((2, 3))])
    yield refused(DTypeMismatchError, [d.tensor((2,)), other_dtype(d, (2,))])
    yield refused(InvalidArgumentError, [d.tensor((2,))], indexing="ji")


RECORDS = [
    moving("slice", _slice, _slices, _slice_errors),
    moving("pad", _pad, _paddings, _pad_errors, differentiable=(0, 1)),
    moving("reverse", np.flip, lambda d: [given(d.tensor(), None), *along_axes(d)], bad_axes),
    moving(
        "tile",
        np.tile,
        lambda d: [given(d.tensor(), 2), given(d.tensor(d.shape[1:]), (2, 3, *[1] * d.ndim))],
        lambda d: [refused(InvalidArgumentError, d.tensor(), -1)],
    ),
    moving(
        "repeat", _repeat, _repeats, lambda d: [refused(InvalidArgumentError, d.tensor(), -1, 0)]
    ),
    moving("roll", _roll, _rolls),
    Record(
        "diff",
        Number,
        lambda x, axis, n=1: np.diff(x, n, axis),
        _differences,
        edges=lambda d: along_axes(d, d.specials(2)),
        errors=lambda d: [*bad_axis(d), refused(InvalidArgumentError, d.tensor(), 0, n=-1)],
        differentiable=(0,),
    ),
    moving(
        "meshgrid",
        lambda vectors, **options: np.meshgrid(*vectors, **options),
        _grids,
        _bad_grids,
        function=movement.meshgrid,
    ),
    moving("split", _split, _splits, lambda d: [refused(ShapeMismatchError, d.tensor((5,)), 2, 0)]),
    moving(
        "unstack",
        lambda x, axis: tuple(np.moveaxis(x, axis, 0)),
        lambda d: [given(d.tensor((*d.shape[:-1], 3)), -1), given(d.tensor((2, *d.shape[1:])), 0)],
        bad_axis,
    ),
    moving("concatenate", np.concatenate, _pieces, _unjoinable, function=movement.concatenate),
    moving(
        "stack",
        np.stack,
        lambda d: [given([d.tensor(), d.tensor()], axis) for axis in (0, -1)],
        _unjoinable,
        function=movement.stack,
    ),
]
