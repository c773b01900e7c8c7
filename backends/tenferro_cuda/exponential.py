"""The recipe for `expm`, which cuSOLVER lacks: scaling, a Padé approximant, and squaring.

See Al-Mohy and Higham, SIAM J. Matrix Anal. Appl. 31 (2009), 970.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from tenferro_typed.dtypes import bool_, real_dtype
from tenferro_typed.primitives.matrices import identity_like, on_diagonal, scaled, times
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array

from .finite_check import finite_peaks
from .recipe_session import RecipeSession
from .triangular import solve

_DEGREE = 13
_COEFFICIENTS = [math.comb(_DEGREE, j) / math.perm(2 * _DEGREE, j) for j in range(_DEGREE + 1)]
# Up to this size of matrix, the approximant's backward error is below float64's rounding.
_REACH = 4.25


def _squarings(s: RecipeSession, a: Tensor) -> Array:
    """For each matrix, how many halvings bring it within reach.

    The size that counts is the larger of ‖|a|ᵏ‖^(1/k) at k = 8 and 10. For a matrix near a triangle
    that is far below ‖a‖, and needless squarings would cost accuracy.
    """
    magnitudes = a.abs(s)
    sums = [magnitudes.reduce_sum(0, s, keepdims=True)]
    for _ in range(9):
        sums.append(times(sums[-1], magnitudes, s))
    norm, eighth, tenth = (s.read(sums[k - 1].reduce_max((0, 1), s)) for k in (1, 8, 10))
    # Powers that overflowed leave the norm to decide.
    size = np.fmin(np.maximum(eighth ** (1 / 8), tenth ** (1 / 10)), norm)
    return np.asarray(np.ceil(np.log2(np.clip(size, _REACH, np.finfo(size.dtype).max) / _REACH)))


def expm(s: RecipeSession, a: Tensor) -> Tensor:
    """Each matrix of a batch is squared as often as it needs itself."""
    finite_peaks(s, a)
    squarings = _squarings(s, a)
    a = scaled(a, s.put(np.asarray(0.5**squarings), real_dtype(a.dtype)), s)
    second = times(a, a, s)
    fourth = times(second, second, s)
    powers = [identity_like(a, s), second, fourth, times(second, fourth, s)]

    def combined(terms: list[Tensor], weights: list[float]) -> Tensor:
        products = [term.mul(weight, s) for term, weight in zip(terms, weights, strict=True)]
        return functools.reduce(lambda x, y: x.add(y, s), products)

    def in_squares(weights: list[float]) -> Tensor:
        high = times(powers[-1], combined(powers[1:], weights[4:]), s)
        return combined(powers, weights[:4]).add(high, s)

    even, odd = in_squares(_COEFFICIENTS[::2]), times(a, in_squares(_COEFFICIENTS[1::2]), s)
    result = solve(s, even.sub(odd, s), even.add(odd, s))
    if not squarings.any():
        return result
    # Squaring doubles the error of a diagonal near 1, and a triangle's is known exactly.
    above, below = (
        x.eq(0, s).reduce_all((0, 1), s) for x in (a.triu(s, offset=1), a.tril(s, offset=-1))
    )
    is_known = on_diagonal(a.shape, s).logical_and(above.logical_or(below, s), s)
    diagonal = a.diagonal(s)
    for done in range(int(squarings.max())):
        unfinished = s.put(np.asarray(squarings > done), bool_)
        diagonal = diagonal.add(diagonal, s)
        square = is_known.where_select(diagonal.exp(s), times(result, result, s), s)
        result = unfinished.where_select(square, result, s)
    return result
