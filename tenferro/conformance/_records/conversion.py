"""Records of conversions, and of moving tensors to and from the device."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tenferro_typed.dtypes import (
    DTYPES,
    HALVES,
    SIGNED,
    UNSIGNED,
    Complex,
    DType,
    Floating,
    Integer,
    Number,
    Scalar,
    bool_,
    complex64,
    float16,
    float32,
    float64,
    int8,
    int32,
    int64,
    uint8,
    uint64,
)
from tenferro_typed.errors import NumericalError, ShapeMismatchError, UnsupportedDTypeError
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Record, Sample, given, refused
from .elementwise import unary


def _some(d: Draw, dtypes: Sequence[DType]) -> Sequence[DType]:
    """Every dtype for a small tensor, and a few for one whose kernels take time to compile."""
    return dtypes if d.size < 1000 else [dtypes[i] for i in d.rng.permutation(len(dtypes))[:3]]


def _casts(d: Draw) -> Iterator[Sample]:
    targets = [dtype for dtype in DTYPES if issubclass(dtype, Complex) or not d.holds(Complex)]
    for target in _some(d, targets):
        x = d.tensor(None, -0.9 if target in UNSIGNED else -120, 120)
        if target in HALVES and d.dtype.itemsize > 2:
            # Values that float32 holds, since rounding through it is allowed.
            x = d.array(x.astype(np.float32) if d.holds(Floating) else x >> (8 * x.itemsize - 20))
        yield given(x, target)


def _cast_edges(d: Draw) -> Iterator[Sample]:
    if d.holds(Complex):
        yield given(d.specials(), complex64)
        yield refused(UnsupportedDTypeError, d.tensor(), float32)
        return
    for target in _some(d, (bool_, float16, float32, float64, complex64)):
        yield given(d.specials(), target)
    if d.holds(Floating):
        yield given(d.specials(0, [-128, -127.5, -0.5, 0.99, 127, 127.25]), int8)
        outside = [(math.nan, int32), (math.inf, int64), (128, int8), (-1, uint8), (-1, uint64)]
        for value, target in outside:
            yield refused(NumericalError, d.sprinkled(value, into=d.tensor(None, 0, 9)), target)
    if d.dtype in (float32, float64):
        yield given(d.specials(0, [-(2.0**63), 2.0**62]), int64)
        yield given(d.specials(0, [2.0**63, 1.5 * 2.0**63]), uint64)
        yield refused(NumericalError, d.specials(0, [1, 2.0**31]), int32)
        yield refused(NumericalError, d.specials(0, [1, 2.0**63]), int64)
    if d.holds(Integer):
        yield from (given(d.specials(), target) for target in _some(d, (*SIGNED, *UNSIGNED)))


def _bitcasts(d: Draw) -> Iterator[Sample]:
    for target in _some(d, (uint8, float16, int32, float64, complex64)):
        pieces = target.itemsize // d.dtype.itemsize
        yield given(d.tensor((*d.shape, pieces) if pieces > 1 else None), target)


def _bitcast(x: Array, dtype: DType) -> Array:
    pieces = x.itemsize // dtype.itemsize
    shape = x.shape[:-1] if pieces == 0 else x.shape if pieces == 1 else (*x.shape, pieces)
    return np.frombuffer(x.ravel().tobytes(), dtype.numpy).reshape(shape)


def _round_trip(x: Any, session: Any) -> Any:
    return session.upload(session.download(x))


RECORDS = [
    Record(
        "cast",
        Scalar,
        lambda x, dtype: x.astype(dtype.numpy),
        _casts,
        edges=_cast_edges,
    ),
    Record(
        "bitcast",
        Number,
        _bitcast,
        _bitcasts,
        errors=lambda d: [refused(ShapeMismatchError, d.tensor((2, 3)), float64)],
    ),
    unary("zeros_like", Scalar, np.zeros_like, differentiable=()),
    unary("ones_like", Scalar, np.ones_like, differentiable=()),
    Record("full_like", Scalar, np.full_like, lambda d: [given(d.tensor(), d.number())]),
    unary("stop_gradient", Scalar, lambda x: x, differentiable=()),
    unary("download", Scalar, lambda x: x, differentiable=())._replace(function=_round_trip),
    Record(
        "item",
        Scalar,
        lambda x: np.asarray(x.item()),
        lambda d: [given(d.integers(0, 1, (1,) * d.ndim).astype(d.dtype.numpy))],
        function=lambda x, session: session.item(x),
    ),
]
