"""Recipes for the factorisations into triangles, and for the solvers that use them."""

from __future__ import annotations

from tenferro_kernels.cuda.pivoting import SOURCE_ROWS
from tenferro_kernels.cuda.source import THREADS, divisor_words
from tenferro_kernels.error_messages import NOT_DEFINITE, RIGHT_SIDE_NOT_FINITE, SINGULAR
from tenferro_typed.dtypes import int64
from tenferro_typed.primitives.indexing import dims_beside, gather
from tenferro_typed.primitives.matrices import adjoint, by_row, on_diagonal, span
from tenferro_typed.primitives.shape import iota
from tenferro_typed.tensor import Tensor

from . import solver
from .finite_check import balanced, finite_peaks
from .launching import launcher
from .recipe_session import RecipeSession, address


def qr(s: RecipeSession, a: Tensor, full: bool) -> tuple[Tensor, Tensor]:
    """Householder reflections."""
    a, restored = balanced(s, a)
    width = a.shape[0] if full else min(a.shape[:2])
    q, packed = solver.geqrf(s, a, width)
    return q, restored(span(packed, 0, 0, width, s).triu(s))


def cholesky(s: RecipeSession, a: Tensor) -> Tensor:
    """The factor of the Hermitian part, which is halved first so that it cannot overflow."""
    finite_peaks(s, a)
    half = a.mul(0.5, s)
    packed, info = solver.potrf(s, half.add(adjoint(half, s), s))
    s.refuse(info, NOT_DEFINITE)
    return packed.tril(s)


def _source_rows(s: RecipeSession, swaps: Tensor, m: int) -> Tensor:
    """`[m, *batch]`: the row of a that each row of l u equals."""
    rows = s.blank((m, *swaps.shape[1:]), int64)
    words = [rows.size, swaps.shape[0], *divisor_words(m)]
    launcher(s.queue, SOURCE_ROWS, words, -(-rows.size // THREADS))(address(swaps), address(rows))
    return rows


def _counting(s: RecipeSession, shape: tuple[int, ...]) -> Tensor:
    return s.apply(iota, length=shape[0]).broadcast_in_dim(shape, (0,), s)


def lu(s: RecipeSession, a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A zero pivot is no fault here."""
    finite_peaks(s, a)
    packed, swaps, _ = solver.getrf(s, a)
    (m, _, *batch), k = a.shape, swaps.shape[0]
    p = _counting(s, (m, m, *batch)).eq(_source_rows(s, swaps, m), s).cast(a.dtype, s)
    lower = span(packed, 1, 0, k, s).tril(s)
    lower = on_diagonal(lower.shape, s).where_select(1, lower, s)
    return p, lower, span(packed, 0, 0, k, s).triu(s)


def pivots(s: RecipeSession, a: Tensor) -> Tensor:
    """The diagonal of u, negated wherever a row was swapped."""
    finite_peaks(s, a)
    packed, swaps, _ = solver.getrf(s, a)
    stayed = swaps.cast(int64, s).eq(_counting(s, swaps.shape).add(1, s), s)
    diagonal = packed.diagonal(s)
    return stayed.where_select(diagonal, diagonal.neg(s), s)


def solve_unchecked(s: RecipeSession, a: Tensor, b: Tensor) -> Tensor:
    """`solve`, for operands that are known to be finite."""
    packed, swaps, info = solver.getrf(s, a)
    s.refuse(info, SINGULAR)
    rows = by_row(_source_rows(s, swaps, a.shape[0]), s)
    b = s.apply(gather, b, rows, shape=b.shape, axes=(0,), dims=dims_beside(0, b.ndim))
    b = solver.trsm(s, packed, b, lower=True, adjoint=False, unit_diagonal=True)
    return solver.trsm(s, packed, b, lower=False, adjoint=False, unit_diagonal=False)


def _check_system(s: RecipeSession, a: Tensor, b: Tensor) -> None:
    finite_peaks(s, a)
    finite_peaks(s, b, RIGHT_SIDE_NOT_FINITE)


def solve(s: RecipeSession, a: Tensor, b: Tensor) -> Tensor:
    """Partial pivoting, and two triangles."""
    _check_system(s, a, b)
    return solve_unchecked(s, a, b)


def triangular_solve(s: RecipeSession, a: Tensor, b: Tensor, **form: bool) -> Tensor:
    """cuBLAS would divide by a zero pivot and say nothing."""
    _check_system(s, a, b)
    if not form["unit_diagonal"]:
        s.refuse(s.read(a.diagonal(s).eq(0, s).reduce_any(0, s)), SINGULAR)
    return solver.trsm(s, a, b, **form)
