"""The largest singular triplets of a matrix, by block Golub-Kahan bidiagonalisation.

Orthonormal bases U and V grow by a block each step, from products with A and Aᴴ in turn, so that

    Aᴴ U = V T,    A V = U Tᴴ + W Eᴴ,    W ⟂ U,

where E picks the last block. A triplet T x = s y gives u = U x and v = V y with Aᴴ u = s v, and
‖A v - s u‖ = ‖W Eᴴ y‖. The steps go on until that is rounding, so the triplets are exact for a
matrix as near to A as LAPACK's is. A block is wider than the count, so that a repeated value is
found as often as it is wanted. Its start is random, from a fixed seed.

Products go through SciPy's BLAS, whose threads the backend limits. It may give its own for A.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg

from tenferro_typed.values import Array

_EXTRA_COLUMNS = 4
# Beyond this share of the shorter side, the bases cost about as much as the whole SVD.
_LARGEST_SHARE = 0.5


def _product(x: Array, y: Array, *, adjoint: bool = False, out_of: Array | None = None) -> Any:
    """x y or xᴴ y. With `out_of`, that array less the product, which may overwrite it."""
    gemm: Any = scipy.linalg.get_blas_funcs("gemm", (x,))
    if out_of is None:
        return gemm(1, x, y, trans_a=2 * adjoint)
    return gemm(-1, x, y, 1, out_of, overwrite_c=True)


def _qr(x: Array) -> Any:
    # Unlike geqrf, geqrt works on a narrow block by matrix products.
    routines: Any = scipy.linalg.get_lapack_funcs(("geqrt", "gemqrt"), (x,))
    (geqrt, gemqrt), width = routines, x.shape[1]
    packed, reflection, _ = geqrt(width, x)
    q, _ = gemqrt(packed, reflection, np.eye(*x.shape, dtype=x.dtype, order="F"), overwrite_c=True)
    return q, np.triu(packed[:width])


class _Basis:
    """Orthonormal columns."""

    def __init__(self, length: int, capacity: int, dtype: np.dtype[Any]) -> None:
        self._room = np.empty((length, capacity), dtype, "F")
        self.columns = self._room[:, :0]

    def extend(self, block: Array) -> tuple[Array, Array]:
        """Add columns for what is new in a block. Give them, and the block in the longer basis."""
        known, count, width = self.columns, self.columns.shape[1], block.shape[1]
        if count == 0:
            block, weights = _qr(block)
        else:
            weights = np.eye(count + width, width, -count, block.dtype)
            # Where the block is nearly dependent, QR makes up columns, which the next pass clears.
            for done in range(4):
                overlaps = _product(known, block, adjoint=True)
                block = _product(known, overlaps, out_of=block)
                weights[:count] += _product(overlaps, weights[count:])
                # How far this pass took orthonormal columns from being so.
                loss = np.square(np.abs(overlaps)).sum() if done else 1
                if loss > np.finfo(block.dtype).eps:
                    block, r = _qr(block)
                    weights[count:] = _product(r, weights[count:])
                if loss < 0.25:
                    break
            else:
                raise np.linalg.LinAlgError
        self._room[:, count : count + width] = block
        self.columns = self._room[:, : count + width]
        return block, weights


def _iterated(a: Array, count: int, times: Callable[..., Any]) -> tuple[Array, Array, Array]:
    (m, n), width, limits = a.shape, count + _EXTRA_COLUMNS, np.finfo(a.dtype)
    steps = int(_LARGEST_SHARE * min(m, n)) // width
    left, right = (_Basis(length, (steps + 1) * width, a.dtype) for length in (m, n))
    projection = np.zeros((steps * width, steps * width), a.dtype, "F")
    start = np.random.default_rng(0).standard_normal((width, n)).T.astype(a.dtype)
    block, _ = left.extend(times(a, start))
    next_check, checked, earlier = 1.0, 0, math.inf
    for step in range(1, steps + 1):
        size = step * width
        block, projection[:size, size - width : size] = right.extend(times(a, block, adjoint=True))
        block, weights = left.extend(times(a, block))
        if step < min(next_check, steps):
            continue
        y, values, xh = scipy.linalg.svd(projection[:size, :size], check_finite=False)
        if not limits.tiny / limits.eps**2 < values[0] < limits.max * limits.eps:
            break
        residual = np.abs(_product(weights[size:], y[-width:, :count])).max() / values[0]
        if residual <= limits.eps * math.sqrt(max(m, n)) / 4:
            u = _product(left.columns[:, :size], xh[:count].conj().T)
            return u, values[:count], _product(right.columns, y[:, :count]).conj().T
        # The SVD of T is costly, so the residual's fall so far says when to look again. The fall
        # quickens as the bases grow, and only a hopeless one is given up.
        excess = math.log(residual / limits.eps)
        needed = excess * (step - checked) / max(earlier - excess, 1e-3)
        if step > 3 and step + needed > 2 * steps:
            break
        next_check, checked, earlier = step + min(needed / 2, step), step, excess
    raise np.linalg.LinAlgError


def partial_svd(
    a: Array, count: int, times: Callable[..., Any] = _product
) -> tuple[Array, Array, Array, float] | None:
    """u, s, vh and ‖a - u s vh‖, or `None` if the whole SVD is the quicker way to them."""
    a = np.asfortranarray(a)
    try:
        u, values, vh = _iterated(a, count, times)
    except ValueError:  # A LinAlgError, or SciPy's refusal of the NaN from an overflow.
        return None
    # The norm of a less that of the values would lose a small rest to cancellation.
    rest = _product(u * values, vh, out_of=a.copy("F"))
    return u, values, vh, float(scipy.linalg.norm(rest.ravel("F"), check_finite=False))
