"""Python numbers and lists as NumPy arrays of a dtype, refusing what does not fit."""

from __future__ import annotations

import contextvars
import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .dtypes import DTYPES, Complex, DType, Inexact, bfloat16, float64, integer_range
from .errors import IntegerOverflowError, InvalidArgumentError
from .limits import finfo
from .tensor_base import TensorBase, way_to_tensor

Array: TypeAlias = NDArray[Any]

# NumPy keeps its error state in a context variable. Running in a copy of this context silences
# floating-point warnings at a tenth of the cost of np.errstate, and from any thread.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")
quiet = _QUIET.copy

_LARGEST: dict[DType, float] = {
    dtype: finfo(dtype).max for dtype in DTYPES if issubclass(dtype, Inexact)
}


def scalar_array(op: str, value: object, dtype: DType) -> Array:
    """A Python or NumPy number as a rank-0 array."""
    if type(value) is float and abs(value) <= _LARGEST.get(dtype, -1.0):
        return np.array(value, dtype.numpy)
    number = _fitted(op, value, dtype)
    array = quiet().run(np.array, number, dtype.numpy)
    if dtype in _LARGEST and math.isfinite(number.real + number.imag * 0) and np.isinf(array):
        raise InvalidArgumentError(f"{op}: {value!r} is too large for {dtype}")
    return array


def _fitted(op: str, value: object, dtype: DType) -> complex:
    number = value.item() if isinstance(value, np.generic) else value
    if not isinstance(number, int | float | complex):
        fix = "; read it with s.item(x)" if isinstance(value, TensorBase) else way_to_tensor(value)
        raise InvalidArgumentError(f"{op}: cannot use {type(value).__name__} as {dtype} data{fix}")
    if isinstance(number, complex) and not issubclass(dtype, Complex):
        raise InvalidArgumentError(f"{op}: the complex number {number} does not fit {dtype}")
    if isinstance(number, int) and number.bit_length() > 1023:
        raise IntegerOverflowError(f"{op}: a {number.bit_length()}-bit integer is too large")
    if dtype in _LARGEST:
        return float(number) if isinstance(number, int) else number
    if isinstance(number, float) and not number.is_integer():
        raise InvalidArgumentError(f"{op}: {number} does not fit {dtype}; `cast` to a float dtype")
    whole, (least, greatest) = int(number.real), integer_range(dtype)
    if not least <= whole <= greatest:
        raise IntegerOverflowError(f"{op}: {number} is outside {dtype}'s {least} to {greatest}")
    return whole


def as_float(op: str, what: str, value: object) -> float:
    """An option that is a real number, as a plain float."""
    if type(value) is float:
        return value
    number = value.item() if isinstance(value, np.generic) else value
    if not isinstance(number, int | float):
        raise InvalidArgumentError(f"{op}: {what} must be a real number, got {value!r}")
    return float(_fitted(op, number, float64).real)


def as_finite(op: str, what: str, value: object, least: float = -math.inf) -> float:
    """An option that is a finite real number, `least` or more."""
    number = as_float(op, what, value)
    if not (math.isfinite(number) and number >= least):
        bound = f" and at least {least}" if math.isfinite(least) else ""
        raise InvalidArgumentError(f"{op}: {what} must be finite{bound}, got {number}")
    return number


def largest(dtype: DType) -> float:
    """The greatest finite value of a float dtype, or of a complex dtype's parts."""
    return _LARGEST[dtype]


def data_array(op: str, data: Any, dtype: DType) -> Array:
    """Nested sequences, an iterator or an array as a new column-major array."""
    if isinstance(data, Iterator):
        data = list(data)
    try:
        given = np.asarray(data)
    except ValueError as error:
        raise InvalidArgumentError(f"{op}: the rows differ in length or nest too deep") from error
    if given.dtype == bfloat16.numpy:
        given = given.astype(np.float32)
    if given.dtype.kind in ("biufc" if issubclass(dtype, Complex) else "biuf"):
        array: Array = quiet().run(given.astype, dtype.numpy, "F")
        if quiet().run(_kept_values, given, array, dtype):
            return array
    # One at a time, either to name the value at fault or because NumPy guessed a lossy dtype.
    objects = np.asarray(data, dtype=object)
    values = [scalar_array(op, value, dtype) for value in objects.ravel("F")]
    return np.array(values, dtype.numpy).reshape(objects.shape, order="F")


def _kept_values(given: Array, array: Array, dtype: DType) -> bool:
    if given.dtype == array.dtype:
        return True
    if dtype in _LARGEST:
        return bool(np.array_equal(np.isfinite(given), np.isfinite(array)))
    if given.dtype.kind == "f" and np.any(np.abs(given) >= 2.0**53):
        return False
    return bool(np.array_equal(given, array))
