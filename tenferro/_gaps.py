"""Division by the gaps of a spectrum, some of which are zero."""

from __future__ import annotations

import numpy as np

from tenferro_typed.dtypes import DType
from tenferro_typed.primitives.matrices import by_row, real_part
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor


def epsilon(dtype: DType) -> float:
    """The gap between 1 and the next number of a dtype."""
    return float(np.finfo(dtype.numpy).eps)  # type: ignore[type-var, unused-ignore]


def largest(values: Tensor, s: BackendSession) -> Tensor:
    """The greatest magnitude along axis 0, or zero if there is none, as a constant."""
    sizes = values.stop_gradient(s).abs(s)
    return sizes.reduce_max(0, s) if values.shape[0] else sizes.reduce_sum(0, s)


def resolution(values: Tensor, s: BackendSession) -> Tensor:
    """The gap below which two values of a spectrum count as equal.

    It is well above one rounding, since a value that symmetry repeats is split by the roundings of
    a whole program. A cut, unlike a Lorentzian, leaves every other gap and its derivatives exact.
    """
    return largest(values, s).mul(epsilon(values.dtype) ** 0.75, s)


def reciprocal_above(x: Tensor, least: Tensor, s: BackendSession) -> Tensor:
    """1 / x, or zero where |x| is no more than `least`."""
    resolved = x.stop_gradient(s).abs(s).gt(least, s)
    return resolved.cast(x.dtype, s).div(resolved.where_select(x, 1, s), s)


def inverse_gaps(rows: Tensor, columns: Tensor, least: Tensor, s: BackendSession) -> Tensor:
    """1 / (columns[j] - rows[i]), or zero where the two count as equal."""
    return reciprocal_above(columns.sub(by_row(rows, s), s), least, s)


def real_diagonal(x: Tensor, s: BackendSession) -> Tensor:
    """The real part of the diagonal."""
    return real_part(x.diagonal(s), s)
