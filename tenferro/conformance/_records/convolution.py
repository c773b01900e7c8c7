"""Records of convolution and pooling. The references take one tap at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Complex, Floating, Number
from tenferro_typed.errors import (
    DTypeMismatchError,
    InvalidArgumentError,
    RankMismatchError,
    ShapeMismatchError,
)
from tenferro_typed.spec import Shape
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Record, Sample, Samples, Tolerance, given, refused
from .elementwise import other_dtype
from .products import matrix_extents
from .reductions import serial_scale


def _each(value: Any, rank: int) -> list[Any]:
    return [value] * rank if isinstance(value, int) else list(value)


def _edges(padding: Any, rank: int) -> list[Any]:
    return [_each(edge, 2) for edge in _each(padding, rank)]


def _taps(
    shape: Shape, window: Shape, strides: Any, dilation: Any
) -> Iterator[tuple[Shape, tuple[slice, ...]]]:
    """Each tap, and the slices that give its element of every window."""
    rank = len(window)
    axes = list(zip(shape, window, _each(strides, rank), _each(dilation, rank), strict=False))
    for tap in np.ndindex(window):
        along = zip(tap, axes, strict=True)
        yield tap, tuple(slice(k * d, n - (w - 1 - k) * d, step) for k, (n, w, step, d) in along)


def _padded(x: Array, padding: Any, rank: int, value: Any = 0) -> Array:
    edges = _edges(padding, rank) + [(0, 0)] * (x.ndim - rank)
    return np.pad(x, edges, constant_values=x.dtype.type(value))


def _conv(
    x: Array, kernel: Array, strides: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1
) -> Any:
    *window, inputs, outputs = kernel.shape
    x = _padded(x, padding, len(window))
    x = x.reshape((*x.shape[:-2], groups, inputs, x.shape[-1]))
    kernel = kernel.reshape((*window, inputs, groups, outputs // groups))
    taps = _taps(x.shape, tuple(window), strides, dilation)
    y: Any = sum(np.einsum("...gin,igo->...gon", x[at], kernel[tap]) for tap, at in taps)
    return y.reshape((*y.shape[:-3], outputs, y.shape[-1]))


def _conv_transpose(
    x: Array,
    kernel: Array,
    strides: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    output_padding: Any = 0,
) -> Any:
    *window, outputs, inputs = kernel.shape
    rank, batch = len(window), x.shape[-1]
    axes = zip(x.shape, window, _each(strides, rank), _each(dilation, rank), strict=False)
    space = tuple((n - 1) * step + (w - 1) * d + 1 for n, w, step, d in axes)
    x = x.reshape((*x.shape[:-2], groups, inputs // groups, batch))
    kernel = kernel.reshape((*window, outputs, groups, inputs // groups))
    y = np.zeros((*space, groups, outputs, batch), x.dtype)
    for tap, at in _taps(space, tuple(window), strides, dilation):
        y[at] += np.einsum("...gin,ogi->...gon", x, kernel[tap])
    longer = [(0, more) for more in _each(output_padding, rank)]
    y = _padded(y.reshape((*space, groups * outputs, batch)), longer, rank)
    edges = zip(y.shape, _edges(padding, rank), strict=False)
    return y[tuple(slice(low, n - high) for n, (low, high) in edges)]


def _convolutions(transposed: bool) -> Samples:
    def samples(d: Draw) -> Iterator[Sample]:
        m, k, n = matrix_extents(d)
        width, length = max(m, 2), max(m * k, 1)

        def call(space: Shape, window: Shape, channels: Shape, **options: Any) -> Sample:
            (inputs, outputs, batch), groups = channels, options.get("groups", 1)
            sides = (outputs, inputs * groups) if transposed else (inputs, outputs * groups)
            x = d.tensor((*space, inputs * groups, batch))
            return given(x, d.tensor((*window, *sides)), **options)

        yield call((width, 3), (3, 2), (k, n, 2), padding=1)
        longer = {"output_padding": (1, 0)} if transposed else {}
        yield call((width, 5), (3, 2), (2, 3, k), strides=(2, 1), padding=((1, 2), 0), **longer)
        if d.size < 1000:
            yield call(
                (length, 1, 2), (3, 1, 2), (1, 2, 1), dilation=2, padding=(2, 0, 1), groups=2
            )

    return samples


def _convolution_errors(d: Draw) -> Iterator[Sample]:
    x, kernel = d.tensor((4, 2, 1)), d.tensor((3, 2, 2))
    yield refused(RankMismatchError, d.tensor((4, 2)), kernel)
    yield refused(ShapeMismatchError, d.tensor((4, 3, 1)), kernel)
    yield refused(DTypeMismatchError, x, other_dtype(d, (3, 2, 2)))
    yield refused(InvalidArgumentError, x, kernel, strides=0)
    yield refused(InvalidArgumentError, x, kernel, groups=0)
    yield refused(InvalidArgumentError, x, kernel, padding="same")
    yield refused(RankMismatchError, x, kernel, padding=(1, 1))


def _convolution(name: str, reference: Callable[..., Any], samples: Samples) -> Record:
    def scale(x: Array, kernel: Array, **options: Any) -> Any:
        terms = reference(np.ones(x.shape), np.ones(kernel.shape), **options)
        sizes = reference(np.abs(x).astype(float), np.abs(kernel).astype(float), **options)
        return serial_scale(reference(x, kernel, **options), sizes, terms)

    def edges(d: Draw) -> Iterator[Sample]:
        if d.holds(Floating):
            x = d.sprinkled(math.inf, math.nan, into=d.tensor((*matrix_extents(d), 1)), count=2)
            yield given(x, d.tensor((3, 3, x.shape[2], x.shape[2])), padding=1)

    tolerance = Tolerance(2, 4, scale, signed_zeros=False)
    return Record(name, Number, reference, samples, tolerance, edges, _convolution_errors, (0, 1))


def _reduce_window(
    x: Array, window: Any, combine: str, strides: Any = 1, padding: Any = 0, dilation: Any = 1
) -> Any:
    window, neutral = tuple(_each(window, x.ndim - 2)), 0.0
    if combine != "add":
        is_integer = x.dtype.kind in "iu"
        ends = (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if is_integer else (-np.inf, np.inf)
        neutral = ends[combine == "min"]
    x = _padded(x, padding, len(window), neutral)
    taps = np.stack([x[at] for _, at in _taps(x.shape, window, strides, dilation)])
    return {"add": np.add, "max": np.maximum, "min": np.minimum}[combine].reduce(taps, 0, x.dtype)


def _pool_scale(x: Array, window: Any, combine: str, **options: Any) -> Any:
    total = _reduce_window(x, window, combine, **options)
    if combine != "add":
        return np.zeros(total.shape)
    sizes, terms = (
        _reduce_window(z, window, combine, **options)
        for z in (np.abs(x).astype(float), np.ones(x.shape))
    )
    return serial_scale(total, sizes, terms)


def _pools(d: Draw) -> Iterator[Sample]:
    m, k, n = matrix_extents(d)
    for combine in ("add",) if d.holds(Complex) else ("max", "add", "min"):
        yield given(d.tensor((m, max(k, 1), n, 2)), 3, combine=combine, strides=2, padding=1)
        if combine == "add":
            x = d.tensor((m + 20, k))
            yield given(x, (11,), combine=combine, strides=3, padding=[(0, 2)], dilation=2)


def _pool_edges(d: Draw) -> Iterator[Sample]:
    for combine in () if d.holds(Complex) else ("max", "min"):
        yield given(d.specials(), (2,), combine=combine, padding=2)


def _pool_errors(d: Draw) -> Iterator[Sample]:
    x = d.tensor((4, 3))
    yield refused(ShapeMismatchError, x, (5,), combine="add")
    yield refused(RankMismatchError, x, 2, combine="add")
    yield refused(RankMismatchError, x, (1, 1, 1), combine="add")
    yield refused(InvalidArgumentError, x, (0,), combine="add")
    yield refused(InvalidArgumentError, x, (2,), combine="mean")


RECORDS = [
    _convolution("conv", _conv, _convolutions(False)),
    _convolution("conv_transpose", _conv_transpose, _convolutions(True)),
    Record(
        "reduce_window",
        Number,
        _reduce_window,
        _pools,
        Tolerance(2, 4, _pool_scale, signed_zeros=False),
        _pool_edges,
        _pool_errors,
        (0,),
    ),
]
