"""Recipes for singular values and eigenvalues, with or without their vectors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tenferro_typed.dtypes import Complex
from tenferro_typed.ops.movement import concatenate
from tenferro_typed.primitives import elementwise
from tenferro_typed.primitives.matrices import hermitian_part, span, times, transposed
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array

from . import solver
from .finite_check import balanced, redone_on_host
from .recipe_session import RecipeSession


def _tall_svd(s: RecipeSession, a: Tensor, job: str) -> tuple[list[Tensor], Array]:
    """`gesvd`, which is given only the r of a matrix with more rows than it can take."""
    m, n = a.shape[:2]
    if m <= solver.GESVD_MAX_EXTENT:
        return solver.gesvd(s, a, job)
    q, packed = solver.geqrf(s, a, m if job == "A" else n)
    results, info = solver.gesvd(s, span(packed, 0, 0, n, s).triu(s), job)
    if job != "N":
        results[0] = times(span(q, 1, 0, n, s), results[0], s)
    if job == "A":
        results[0] = concatenate([results[0], span(q, 1, n, m, s)], 1, s)
    return results, info


def svd(s: RecipeSession, a: Tensor, full: bool = False) -> list[Tensor]:
    """`svd` or `svdvals`."""
    with_vectors, is_wide = len(s.call.results) > 1, a.shape[0] < a.shape[1]

    def on_host(matrix: Array) -> Sequence[Array]:
        return np.linalg.svd(matrix, full) if with_vectors else [np.linalg.svdvals(matrix)]

    if min(a.shape[:2]) > solver.GESVD_MAX_EXTENT:
        raise solver.too_large(s)
    # gesvd takes no wide matrix. If aᵀ = u s vh, then a = vhᵀ s uᵀ.
    a, restored = balanced(s, transposed(a, s) if is_wide else a)
    job = "A" if full else "S" if with_vectors else "N"
    results = redone_on_host(s, [a], *_tall_svd(s, a, job), on_host)
    if not with_vectors:
        return [restored(results[0])]
    u, values, vh = results
    u, vh = (transposed(vh, s), transposed(u, s)) if is_wide else (u, vh)
    return [u, restored(values), vh]


def eigh(s: RecipeSession, a: Tensor) -> list[Tensor]:
    """`eigh` or `eigvalsh`."""
    count = len(s.call.results)

    def on_host(matrix: Array) -> Sequence[Array]:
        import scipy.linalg

        # QR iteration, since it is divide and conquer that failed.
        return scipy.linalg.eigh(matrix, driver="ev")[:count]

    a, restored = balanced(s, a)
    a = hermitian_part(a, s)
    values, *vectors = redone_on_host(s, [a], *solver.syevd(s, a, count > 1), on_host)
    return [restored(values), *vectors]


def eig(s: RecipeSession, a: Tensor) -> list[Tensor]:
    """`eig` or `eigvals`."""
    a, restored = balanced(s, a)
    results, info = solver.geev(s, a, len(s.call.results) > 1)
    if len(results) > 1 and not issubclass(a.dtype, Complex):
        results[1] = _unpacked(s, *results)
    values, *vectors = redone_on_host(
        s, [a], results, info, lambda x: np.linalg.eig(x)[: len(results)]
    )
    return [restored(values), *vectors]


def _unpacked(s: RecipeSession, values: Tensor, packed: Tensor) -> Tensor:
    """A conjugate pair x ± iy is held as the columns x and y, and has the positive value first."""
    imaginary = values.imag(s)
    first, second = imaginary.gt(0, s), imaginary.lt(0, s)
    real = second.where_select(packed.roll(1, 1, s), packed, s)
    imag = first.where_select(packed.roll(-1, 1, s), second.where_select(packed.neg(s), 0, s), s)
    return s.apply(elementwise.complex, real, imag)
