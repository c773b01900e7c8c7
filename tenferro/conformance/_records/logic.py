"""Records of comparisons, selection, bit operations and tests for NaN."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import SIGNED, Complex, Inexact, Integer, Real, Scalar, bool_
from tenferro_typed.errors import DTypeMismatchError, ShapeMismatchError, UnsupportedDTypeError
from tenferro_typed.ops.logic import CompareDir
from tenferro_typed.values import Array

from .._drawing import Draw, float_info
from .._record import Record, Sample, given, refused
from .elementwise import binary, other_dtype, pairs, special_values, unary, unequal_operands
from .masking import nonzero

_RELATIONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_BITS = (Integer, bool_)
_relation = functools.partial(binary, differentiable=())
_test = functools.partial(unary, differentiable=())


def _often_equal(d: Draw) -> Iterator[Sample]:
    x = d.tensor()
    return pairs(d, x, np.where(d.mask(), x, d.tensor()))


def _directions(d: Draw) -> Iterator[Sample]:
    x, y = next(_often_equal(d)).args
    for direction in CompareDir:
        if direction.value in ("eq", "ne") or not d.holds(Complex):
            yield given(x, y, direction)


def _unordered(d: Draw) -> Iterator[Sample]:
    if d.holds(Complex):
        yield refused(UnsupportedDTypeError, d.tensor(), d.tensor(), CompareDir.LT)
    yield given(d.specials(0), d.specials(1), CompareDir.NE)


def _selections(d: Draw) -> Iterator[Sample]:
    yield given(d.mask(), d.tensor(), d.tensor())
    yield given(d.mask(d.shape[1:]), d.tensor(), d.number())


def _selection_errors(d: Draw) -> Iterator[Sample]:
    yield refused(DTypeMismatchError, d.tensor(), d.tensor(), d.tensor())
    yield refused(DTypeMismatchError, d.mask(), d.tensor(), other_dtype(d))
    yield refused(ShapeMismatchError, d.mask((2,)), d.tensor((2, 3)), d.tensor((2, 3)))


def _shifts(d: Draw) -> Iterator[Sample]:
    return pairs(d, d.tensor(), d.integers(0, 8 * d.dtype.itemsize - 1, None, d.dtype))


def _shift_edges(d: Draw) -> Iterator[Sample]:
    width = 8 * d.dtype.itemsize
    counts = [0, 1, width - 1, width, width + 1, 127, -1 if d.dtype in SIGNED else 255]
    yield given(d.specials(0), d.specials(1, counts))


def _nonfinite(d: Draw) -> Iterator[Sample]:
    yield from special_values(d)
    if d.holds(Complex):
        inf, nan = math.inf, math.nan
        yield given(d.specials(0, [1, complex(1, inf), complex(-inf, 1), complex(2, nan), nan]))


def _nan_to_num(x: Array, nan: float = 0, posinf: Any = None, neginf: Any = None) -> Array:
    if x.dtype.kind in "biuc":
        return np.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)
    top = float(float_info(x.dtype).max)
    return np.nan_to_num(x.astype(np.float64), nan=nan, posinf=posinf or top, neginf=neginf or -top)


def _replacements(d: Draw) -> Iterator[Sample]:
    for sample in _nonfinite(d):
        yield sample
        yield given(*sample.args, nan=1.5, posinf=2.0, neginf=-4.0)


def _nearby(d: Draw) -> Iterator[Sample]:
    # Gaps of 0, 1 and 4 against a limit from 1.5 to 3: no rounding decides an answer.
    x = d.integers(0, 1 if d.dtype is bool_ else 12)
    yield given(d.array(x), d.array(x))
    gaps = np.square(d.integers(0, 2))
    yield given(d.array(x + gaps), d.array(x), rtol=0.125, atol=1.5)


def _nearby_edges(d: Draw) -> Iterator[Sample]:
    if d.holds(Inexact):
        x, y = (d.specials(k, [0, 1, math.inf, -math.inf, math.nan]) for k in range(2))
        yield from (given(x, y), given(x, y, equal_nan=True), given(x, x, equal_nan=True))


def _isclose(x: Array, y: Array, **options: Any) -> Any:
    wide = np.complex128 if x.dtype.kind == "c" else np.float64
    return np.isclose(x.astype(wide), y.astype(wide), **options)


def _nonfinite_report(x: Array) -> tuple[Any, ...]:
    nans, infs = nonzero(np.isnan(x)), nonzero(np.isinf(x))
    return len(nans), len(infs), nans, infs


RECORDS = [
    *(
        _relation(name, Scalar if name in ("eq", "ne") else (Real, bool_), f, samples=_often_equal)
        for name, f in _RELATIONS.items()
    ),
    Record(
        "compare",
        Scalar,
        lambda x, y, direction: _RELATIONS[direction.value](x, y),
        _directions,
        edges=_unordered,
    ),
    Record(
        "where_select",
        Scalar,
        lambda mask, x, y: np.where(mask, x, np.asarray(y, x.dtype)),
        _selections,
        edges=lambda d: [given(d.mask(), d.specials(0), d.specials(1))],
        errors=_selection_errors,
        differentiable=(1, 2),
    ),
    _relation("logical_and", bool_, np.logical_and),
    _relation("logical_or", bool_, np.logical_or),
    _relation("logical_xor", bool_, np.logical_xor),
    _test("logical_not", bool_, np.logical_not),
    _relation("bitwise_and", _BITS, np.bitwise_and),
    _relation("bitwise_or", _BITS, np.bitwise_or),
    _relation("bitwise_xor", _BITS, np.bitwise_xor),
    _test("bitwise_not", _BITS, np.invert),
    _relation("shift_left", Integer, np.left_shift, samples=_shifts, edges=_shift_edges),
    _relation("shift_right", Integer, np.right_shift, samples=_shifts, edges=_shift_edges),
    _test("is_nan", Scalar, np.isnan, edges=_nonfinite),
    _test("is_inf", Scalar, np.isinf, edges=_nonfinite),
    _test("is_finite", Scalar, np.isfinite, edges=_nonfinite),
    unary("nan_to_num", Scalar, _nan_to_num, edges=_replacements),
    Record("isclose", Scalar, _isclose, _nearby, edges=_nearby_edges, errors=unequal_operands),
    Record(
        "allclose",
        Scalar,
        lambda x, y, **options: _isclose(x, y, **options).all(),
        _nearby,
        edges=_nearby_edges,
        errors=unequal_operands,
    ),
    _test("nonfinite_report", Scalar, _nonfinite_report, edges=_nonfinite),
]
