"""`finfo` and `iinfo`: what a dtype can hold, as Python numbers."""

from __future__ import annotations

from typing import NamedTuple

import ml_dtypes

from .dtypes import Floating, Inexact, Integer, check_dtype, integer_range, real_dtype
from .errors import UnsupportedDTypeError


class FloatInfo(NamedTuple):
    """The limits of the float dtype `dtype`. `eps` is the gap between 1 and the next number."""

    bits: int
    eps: float
    min: float
    max: float
    smallest_normal: float
    smallest_subnormal: float
    dtype: type[Floating]


class IntegerInfo(NamedTuple):
    """The limits of the integer dtype `dtype`."""

    bits: int
    min: int
    max: int
    dtype: type[Integer]


def finfo(dtype: type[Inexact]) -> FloatInfo:
    """The limits of a float dtype, or of the parts of a complex one."""
    check_dtype("finfo", dtype)
    part = real_dtype(dtype)
    if not issubclass(part, Floating):
        raise UnsupportedDTypeError(
            f"finfo: needs a float or complex dtype, got {dtype}; see iinfo"
        )
    info = ml_dtypes.finfo(part.numpy)  # type: ignore[no-untyped-call]
    limits = info.eps, info.min, info.max, info.smallest_normal, info.smallest_subnormal
    return FloatInfo._make((info.bits, *map(float, limits), part))


def iinfo(dtype: type[Integer]) -> IntegerInfo:
    """The limits of an integer dtype."""
    check_dtype("iinfo", dtype)
    if not issubclass(dtype, Integer):
        raise UnsupportedDTypeError(f"iinfo: needs an integer dtype, got {dtype}; see finfo")
    return IntegerInfo(8 * dtype.itemsize, *integer_range(dtype), dtype)
