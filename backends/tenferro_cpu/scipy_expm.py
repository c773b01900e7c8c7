"""The matrix exponential, by SciPy's scaling and squaring."""

from __future__ import annotations

import math

import numpy as np
import scipy.linalg

from tenferro_kernels.error_messages import NOT_FINITE, refusal
from tenferro_typed.primitive import Call
from tenferro_typed.values import Array


def expm(call: Call, a: Array) -> Array:
    """The exponential of each matrix of a stack that is not empty."""
    # SciPy takes row-major matrices with batch axes first, and exp(aᵀ) is exp(a)ᵀ.
    stack = np.array(a.reshape((*a.shape[:2], -1), order="F").T, order="C")
    finite = np.isfinite(stack).all((1, 2))
    if not finite.all():
        raise refusal(call, int(np.argmin(finite)), NOT_FINITE)
    result = np.empty_like(stack)
    for entry, matrix in enumerate(stack):
        is_triangular = sum(map(bool, scipy.linalg.bandwidth(matrix))) == 1
        result[entry] = _of_triangle(matrix) if is_triangular else scipy.linalg.expm(matrix)
    return result.T.reshape(a.shape, order="F")


def _of_triangle(a: Array) -> Array:
    """Square exp(a / 2ᵏ) k times, with the exact diagonal put in after each.

    SciPy would also put in (exp(x) - exp(y)) / (x - y) beside the diagonal, which cancels when x is
    near y. So it gets a matrix of norm 1 or less, which it does not square.
    """
    largest = max(np.abs(a.real).max(), np.abs(a.imag).max())
    norm_over_largest = np.abs(a / largest).sum(0).max() if largest > 1 / len(a) else 1
    squarings = max(0, math.ceil(math.log2(largest) + math.log2(norm_over_largest)))
    result: Array = scipy.linalg.expm(a * 0.5**squarings)
    for left in reversed(range(squarings)):
        result = result @ result
        np.fill_diagonal(result, np.exp(a.diagonal() * 0.5**left))
    # An entry that overflowed has spread NaN over the zeros.
    return np.tril(result) if scipy.linalg.bandwidth(a)[0] else np.triu(result)
