"""Elimination on the host, for a matrix with a subnormal pivot.

cuSOLVER and cuBLAS multiply by a pivot's reciprocal, which then overflows, and so does OpenBLAS.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from tenferro_typed.dtypes import bool_
from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives.composing import parts
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array

# Brings any subnormal into the normal range.
_LIFT = 2.0**64


def _is_unsound(s: BackendSession, pivot: Tensor) -> Tensor:
    size = functools.reduce(lambda x, y: x.maximum(y, s), [x.abs(s) for x in parts(pivot, s)])
    is_normal = size.ge(float(np.finfo(size.dtype.numpy).tiny), s)
    return (
        is_normal.logical_or(size.eq(0, s), s).logical_and(size.lt(math.inf, s), s).logical_not(s)
    )


_IS_UNSOUND = Primitive(
    "is_unsound_pivot",
    lambda x: TensorSpec(x.shape, bool_),
    decomposition=_is_unsound,
    elementwise=True,
)


def has_unsound_pivot(s: BackendSession, a: Tensor) -> Tensor:
    """For each matrix, whether its diagonal holds a subnormal, or the inf or NaN that one left."""
    return s.apply(_IS_UNSOUND, a.diagonal(s)).reduce_any(0, s)


def _divided(x: Array, pivot: Array) -> Array:
    # NumPy divides by a complex number through a reciprocal too.
    is_small = abs(pivot) < np.finfo(pivot.dtype).tiny
    quotient: Array = (x * _LIFT) / (pivot * _LIFT) if is_small else x / pivot
    return quotient


@np.errstate(all="ignore")
def factored(matrix: Array) -> tuple[Array, Array]:
    """What `getrf` gives: l and u in one matrix, and the row swaps counted from 1."""
    a, swaps = np.array(matrix, order="F"), np.zeros(min(matrix.shape), np.int32)
    for j in range(len(swaps)):
        a[j:, j] -= a[j:, :j] @ a[:j, j]
        row = j + int(np.argmax(abs(a[j:, j].real) + abs(a[j:, j].imag)))
        a[[j, row]], swaps[j] = a[[row, j]], row + 1
        a[j, j + 1 :] -= a[j, :j] @ a[:j, j + 1 :]
        if a[j, j]:
            a[j + 1 :, j] = _divided(a[j + 1 :, j], a[j, j])
    return a, swaps


@np.errstate(all="ignore")
def substituted(a: Array, b: Array, lower: bool, adjoint: bool, unit_diagonal: bool) -> Array:
    """What `trsm` gives."""
    a, x = a.conj().T if adjoint else a, b.copy()
    # An upper triangle is a lower one with its rows and columns reversed.
    triangle, rows = (a, x) if lower != adjoint else (a[::-1, ::-1], x[::-1])
    for j in range(len(a)):
        rest = rows[j] - triangle[j, :j] @ rows[:j]
        rows[j] = rest if unit_diagonal else _divided(rest, triangle[j, j])
    return x
