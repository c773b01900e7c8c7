"""What a sample must give, and whether a result is close enough to it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tenferro_typed.dtypes import (
    DTYPES,
    HALVES,
    Complex,
    DType,
    Floating,
    Inexact,
    complex64,
    complex128,
    compute_dtype,
    dtype_from_numpy,
    float64,
    real_dtype,
)
from tenferro_typed.values import Array

from ._drawing import float_info
from ._layouts import map_arrays
from ._record import Record, Sample

_WIDER: dict[np.dtype[Any], Any] = {
    dtype.numpy: np.float64 for dtype in DTYPES if issubclass(dtype, Floating)
} | {float64.numpy: np.longdouble, complex64.numpy: np.complex128, complex128.numpy: np.clongdouble}
# Where long double is only a double, a float64 reference errs as much as what it checks.
_FLOAT64_SLACK = 1 if np.finfo(np.longdouble).eps < np.finfo(np.float64).eps else 2
_SHOWN = 4


class Expected(NamedTuple):
    """One result of a reference."""

    values: Array
    dtype: DType
    allowed: Array | None
    """The error allowed in each element, or `None` for none."""
    signed_zeros: bool


def widened(sample: Sample) -> Sample:
    """A sample whose float and complex arrays have more precision."""
    return map_arrays(lambda x: x.astype(_WIDER.get(x.dtype, x.dtype), copy=False), sample)


def expected_results(record: Record, sample: Sample, dtype: DType) -> list[Expected]:
    """Run the reference, and work out each result's dtype and tolerance."""
    tolerance = record.tolerance
    ulps = tolerance.complex_ulps if issubclass(dtype, Complex) else tolerance.ulps
    args, options, _ = widened(sample) if ulps else sample
    # An op that is told a dtype, as `cast` is, gives that one.
    precision = real_dtype(next((arg for arg in args if isinstance(arg, type)), dtype))
    results = record.reference(*args, **options)
    expected = []
    for values in map(np.asarray, results if isinstance(results, tuple) else (results,)):
        result_dtype, allowed = _result_dtype(values, precision), None
        if ulps and issubclass(result_dtype, Inexact):
            scale = tolerance.scale(*args, **options) if tolerance.scale else values
            allowed = ulps * _ulp(scale, compute_dtype(precision))
            if precision in HALVES:
                allowed = allowed + _ulp(values, precision)
            elif precision is float64:
                allowed = allowed * _FLOAT64_SLACK
        expected.append(Expected(values, result_dtype, allowed, tolerance.signed_zeros))
    return expected


def _result_dtype(values: Array, precision: DType) -> DType:
    if values.dtype.kind in "biu":
        return dtype_from_numpy("reference", values.dtype)
    if values.dtype.kind == "c":
        return complex128 if precision is float64 else complex64
    return precision


def _ulp(magnitude: Any, dtype: DType) -> Array:
    """The gap between neighbouring values of `dtype` at a magnitude."""
    info = float_info(dtype.numpy)
    size = np.abs(magnitude).astype(np.float64)
    size = np.fmin(np.fmax(size, float(info.smallest_normal)), float(info.max))
    gap: Array = np.ldexp(float(info.eps), np.frexp(size)[1] - 1)
    return gap


def _same(actual: Array, wanted: Array) -> Array:
    if actual.dtype.kind == "c":
        return _same(actual.real, wanted.real) & _same(actual.imag, wanted.imag)
    return np.asarray((actual == wanted) | ((actual != actual) & (wanted != wanted)))


def _same_nonfinite(actual: Array, wanted: Array) -> Array:
    """Where complex numbers are both NaN, or both infinite and not in different directions.

    As in C, one infinite part makes an infinity, and it is left open whether the other is NaN.
    """
    same = ~(np.isfinite(actual) | np.isfinite(wanted)) & (np.isinf(actual) == np.isinf(wanted))
    for x, y in ((actual.real, wanted.real), (actual.imag, wanted.imag)):
        same = same & ((x == y) | np.isnan(x) | np.isnan(y) | (np.isfinite(x) & np.isfinite(y)))
    return np.asarray(same)


def mismatch(actual: Array, expected: Expected, inputs: list[Array]) -> str | None:
    """The wrong elements of a result as text, beside those of inputs of the same shape."""
    values, allowed = expected.values, expected.allowed
    rounded = values.astype(actual.dtype, copy=False)
    right = _same(actual, rounded)
    if allowed is not None:
        right = right | (np.abs(actual.astype(values.dtype) - values) <= allowed)
        if issubclass(expected.dtype, Complex):
            right = right | _same_nonfinite(actual, rounded)
    if expected.signed_zeros and issubclass(expected.dtype, Floating):
        right = right & ~(
            (actual == 0) & (rounded == 0) & (np.signbit(actual) != np.signbit(rounded))
        )
    if right.all():
        return None
    lines = [f"{right.size - np.count_nonzero(right)} of {right.size} values are wrong"]
    for index in np.argwhere(~right.T)[:_SHOWN, ::-1]:
        place = tuple(map(int, index))
        line = f"at {place}: expected {rounded[place]!s}, actual {actual[place]!s}"
        if allowed is not None:
            line += f", allowed error {np.broadcast_to(allowed, right.shape)[place]:.2g}"
        beside = [str(x[place]) for x in inputs if x.shape == actual.shape]
        lines.append(line + (f" (input there: {', '.join(beside)})" if beside else ""))
    return "\n".join(lines)
