"""Records of reads and writes at integer indices."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Complex, Inexact, Number, Scalar, int32
from tenferro_typed.errors import (
    IndexOutOfBoundsError,
    RankMismatchError,
    ShapeMismatchError,
    UnsupportedDTypeError,
)
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Record, Sample, Samples, Tolerance, given, refused
from .reductions import near_one
from .shape import moving
from .writes import Write, positions, writing

_COMBINE = {"sum": "add", "mean": "add", "prod": "mul", "amax": "max", "amin": "min"}


def _filled_axes(d: Draw) -> list[int]:
    return [axis for axis in d.axes if d.shape[axis]]


def _out_of_range(
    samples: Samples, extent: Callable[[Draw], int] = lambda d: d.shape[0]
) -> Samples:
    """The first sample, with one index just past either end, or valid only if cut to 32 bits."""

    def edges(d: Draw) -> Iterator[Sample]:
        (x, indices, *rest), options, _ = next(iter(samples(d)))
        listed = isinstance(indices, list)
        for index in (extent(d), -extent(d) - 1, 2**32):
            wrong = np.array(indices[0] if listed else indices)
            wrong[(-1,) * wrong.ndim] = index
            yield refused(IndexOutOfBoundsError, x, [wrong] if listed else wrong, *rest, **options)

    return edges


def _takes(d: Draw) -> Iterator[Sample]:
    for axis in _filled_axes(d):
        extent = d.shape[axis]
        yield given(d.tensor(), d.indices(extent, (2, 3) if axis > 0 else (extent + 1,)), axis)
    yield given(d.tensor(), d.indices(d.size, dtype=int32), None)


def _take(x: Array, indices: Array, axis: int | None) -> Any:
    return x.ravel("F")[indices] if axis is None else np.take(x, indices, axis)


def _lanes(d: Draw) -> Iterator[Sample]:
    for axis in _filled_axes(d):
        extent = d.shape[axis]
        yield given(d.tensor(), d.indices(extent, d.resized(axis, extent + 1)), axis)


def _with_values(reads: Samples, read: Callable[..., Any], operand: Any = Draw.tensor) -> Samples:
    """Each read as a write of as many values as it gives."""

    def samples(d: Draw) -> Iterator[Sample]:
        for x, indices, axis in (sample.args for sample in reads(d)):
            if axis is not None:
                yield given(x, indices, operand(d, read(x, indices, axis).shape), axis)

    return samples


_lane_writes = _with_values(_lanes, np.take_along_axis)
_slice_writes = _with_values(_takes, _take)
_fills = _with_values(_takes, _take, lambda d, shape: d.tensor(()))


def _plan(read: Callable[..., Any], combine: str) -> Callable[..., Write]:
    return lambda x, at, values, axis: Write(x, read(positions(x), at, axis), values, combine)


def _lane_errors(d: Draw) -> Iterator[Sample]:
    yield refused(RankMismatchError, d.tensor(), d.indices(2, (2,)), 1, 0)
    yield refused(ShapeMismatchError, d.tensor((2, 3)), d.indices(2, (2, 4)), 1, 0)


def _reductions(d: Draw) -> Iterator[Sample]:
    names = [
        "sum",
        "prod",
        *["mean"] * d.holds(Inexact),
        *["amax", "amin"] * (not d.holds(Complex)),
    ]
    writes = list(_with_values(_lanes, np.take_along_axis, near_one)(d))
    for turn, name in enumerate(names if writes else ()):
        x, indices, values, axis = writes[turn % len(writes)].args
        values = values if name == "prod" else d.tensor(values.shape)
        yield given(x, indices, values, axis, reduce=name, include_self=bool(d.mask(())))


def _scatter_reduce(
    x: Array, indices: Array, values: Array, axis: int, reduce: str, include_self: bool
) -> Array:
    write = _plan(np.take_along_axis, _COMBINE[reduce])(x, indices, values, axis)
    if not include_self:
        start = {"add": 0, "mul": 1}.get(write.combine, values)
        write = write._replace(x=Write(x, write.places, start).result())
    counts = np.maximum(write.counts() + include_self, 1)
    return write.result() / counts if reduce == "mean" else write.result()


def _scatter_reduce_scale(
    x: Array, indices: Array, values: Array, axis: int, **options: Any
) -> Any:
    counts = _plan(np.take_along_axis, "add")(x, indices, values, axis).counts()
    return _scatter_reduce(np.abs(x), indices, np.abs(values), axis, **options) * (counts + 1)


def _index_puts(d: Draw) -> Iterator[Sample]:
    if d.ndim and d.size:
        rows = d.indices(d.shape[0], d.shape[:1])
        yield given(d.tensor(), [rows], d.tensor(), accumulate=d.holds(Number))
    if d.ndim > 1 and d.size:
        pair = [d.indices(d.shape[0], (d.shape[0], 1)), d.indices(d.shape[1], (3,))]
        yield given(d.tensor(), pair, d.tensor((3, *d.shape[2:])))


def _puts(d: Draw) -> Iterator[Sample]:
    yield given(d.tensor(), d.indices(d.size), d.tensor())
    yield given(d.tensor(), d.indices(d.size), d.tensor(), accumulate=d.holds(Number), order="C")


def _put(
    x: Array, indices: Array, values: Array, accumulate: bool = False, order: Any = "F"
) -> Write:
    return Write(x, positions(x).ravel(order)[indices], values, "add" if accumulate else "set")


def _index_put(x: Array, indices: list[Array], values: Array, accumulate: bool = False) -> Write:
    return Write(x, positions(x)[tuple(indices)], values, "add" if accumulate else "set")


def _select_scatters(d: Draw) -> Iterator[Sample]:
    for axis in _filled_axes(d):
        x = d.tensor()
        yield given(x, d.shape[axis] // 2 if axis else -1, d.tensor(x.take(0, axis).shape), axis)


def _slice_places(x: Array, axis: int, **bounds: int) -> Any:
    chosen = slice(bounds.get("start"), bounds.get("stop"), bounds.get("step"))
    return positions(x).take(np.arange(x.shape[axis])[chosen], axis)


def _slice_scatters(d: Draw) -> Iterator[Sample]:
    choices = [{"start": 1, "step": 2}, {"stop": -1}, {"step": -1}]
    for axis, bounds in zip(d.axes, choices, strict=False):
        x = d.tensor()
        yield given(x, d.tensor(_slice_places(x, axis, **bounds).shape), axis, **bounds)


RECORDS = [
    moving(
        "take",
        _take,
        _takes,
        lambda d: [refused(UnsupportedDTypeError, d.tensor(), d.tensor(), 0)],
        edges=_out_of_range(_takes),
    ),
    moving(
        "take_along_axis",
        np.take_along_axis,
        _lanes,
        lambda d: [refused(RankMismatchError, d.tensor(), d.indices(2, (2,)), 0)],
        edges=_out_of_range(_lanes),
    ),
    *(
        writing(
            name,
            kinds,
            _plan(read, combine),
            samples,
            _out_of_range(samples),
            exact=kinds is Scalar,
        )
        for name, kinds, read, combine, samples in (
            ("put_along_axis", Scalar, np.take_along_axis, "set", _lane_writes),
            ("scatter_add", Number, np.take_along_axis, "add", _lane_writes),
            ("index_add", Number, _take, "add", _slice_writes),
            ("index_copy", Scalar, _take, "set", _slice_writes),
            ("index_fill", Scalar, _take, "set", _fills),
        )
    ),
    Record(
        "scatter_reduce",
        Number,
        _scatter_reduce,
        _reductions,
        Tolerance(2, 4, _scatter_reduce_scale, signed_zeros=False),
        _out_of_range(_reductions),
        _lane_errors,
        differentiable=(0, 2),
    ),
    writing("index_put", Scalar, _index_put, _index_puts, _out_of_range(_index_puts)),
    writing("put", Scalar, _put, _puts, _out_of_range(_puts, lambda d: d.size)),
    writing(
        "select_scatter",
        Scalar,
        lambda x, index, values, axis: Write(x, positions(x).take(index, axis), values),
        _select_scatters,
        errors=lambda d: [refused(IndexOutOfBoundsError, d.tensor(), d.shape[0], 1, 0)],
        exact=True,
    ),
    writing(
        "slice_scatter",
        Scalar,
        lambda x, values, axis, **bounds: Write(x, _slice_places(x, axis, **bounds), values),
        _slice_scatters,
        errors=lambda d: [refused(ShapeMismatchError, d.tensor(), d.tensor(), 0, start=1)],
        values=1,
        exact=True,
    ),
]
