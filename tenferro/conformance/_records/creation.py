"""Records of tensors made on the device."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import DType, Floating, Inexact, Number, Real, Scalar
from tenferro_typed.errors import AxisOutOfBoundsError, IntegerOverflowError, InvalidArgumentError
from tenferro_typed.ops import creation
from tenferro_typed.spec import Shape
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Record, Sample, Tolerance, given, refused

_EXACT_IN_EVERY_DTYPE = 127


def _impossible_shapes(d: Draw) -> Iterator[Sample]:
    yield refused(InvalidArgumentError, (2, -1), d.dtype)
    yield refused(InvalidArgumentError, (1,) * 65, d.dtype)
    yield refused(IntegerOverflowError, (2**40, 2**40), d.dtype)


def _constant(function: Callable[..., Any], value: int) -> Record:
    return Record(
        function.__name__,
        Scalar,
        lambda shape, dtype: np.full(shape, value, dtype.numpy),
        lambda d: [given(d.shape, d.dtype)],
        errors=_impossible_shapes,
        function=function,
    )


def _iotas(d: Draw) -> Iterator[Sample]:
    for axis in d.axes:
        if d.shape[axis] <= _EXACT_IN_EVERY_DTYPE or d.dtype.itemsize > 2:
            yield given(d.shape, axis, d.dtype)


def _iota(shape: Shape, axis: int, dtype: DType) -> Array:
    return np.broadcast_to(np.indices(shape, sparse=True)[axis], shape).astype(dtype.numpy)


def _ranges(d: Draw) -> Iterator[Sample]:
    length = min(d.size, _EXACT_IN_EVERY_DTYPE) if d.dtype.itemsize < 4 else d.size
    yield given(0, length, 1, d.dtype)
    yield given(100, 2, -7, d.dtype)
    if d.holds(Floating):
        yield given(-1.5, 2, 0.25, d.dtype)


def _spaced(start: float, stop: float, num: int, dtype: DType, endpoint: bool = True) -> Array:
    values = np.linspace(np.longdouble(start), stop, num, endpoint=endpoint)
    return values if issubclass(dtype, Floating) else values + 0j


RECORDS = [
    _constant(creation.zeros, 0),
    _constant(creation.ones, 1),
    Record(
        "full",
        Scalar,
        lambda shape, value, dtype: np.full(shape, value, dtype.numpy),
        lambda d: [given(d.shape, d.number(), d.dtype)],
        edges=lambda d: [given(d.shape, -0.0, d.dtype)],
        function=creation.full,
    ),
    Record(
        "eye",
        Scalar,
        lambda n, dtype: np.eye(n, dtype=dtype.numpy),
        lambda d: [given(math.isqrt(d.size), d.dtype)],
        function=creation.eye,
    ),
    Record(
        "iota",
        Number,
        _iota,
        _iotas,
        errors=lambda d: [refused(AxisOutOfBoundsError, d.shape, d.ndim, d.dtype)],
        function=creation.iota,
    ),
    Record(
        "arange",
        Real,
        lambda start, stop, step, dtype: np.arange(start, stop, step).astype(dtype.numpy),
        _ranges,
        errors=lambda d: [refused(InvalidArgumentError, 0, 5, 0, d.dtype)],
        function=creation.arange,
    ),
    Record(
        "linspace",
        Inexact,
        _spaced,
        lambda d: [given(-1.5, 2.0, d.size, d.dtype), given(3.0, 0.5, 7, d.dtype, endpoint=False)],
        Tolerance(2, 2, lambda start, stop, *_, **__: abs(start) + abs(stop), signed_zeros=False),
        function=creation.linspace,
    ),
]
