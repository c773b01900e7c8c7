"""Recipes for the factorisations into triangles, and for the solvers that use them."""

from __future__ import annotations

from tenferro_kernels.cuda.pivoting import SOURCE_ROWS
from tenferro_kernels.cuda.source import THREADS, divisor_words
from tenferro_kernels.error_messages import (
    NOT_DEFINITE,
    NOT_FINITE,
    RIGHT_SIDE_NOT_FINITE,
    SINGULAR,
)
from tenferro_typed.dtypes import int64
from tenferro_typed.primitives.indexing import dims_beside, gather
from tenferro_typed.primitives.matrices import adjoint, by_row, on_diagonal, span
from tenferro_typed.primitives.shape import iota
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array

from . import small_pivots, solver
from .finite_check import balanced, finite_peaks, made_finite, not_finite, redone_on_host
from .launching import launcher
from .recipe_session import RecipeSession, address

_UNIT_LOWER = {"lower": True, "adjoint": False, "unit_diagonal": True}
_UPPER = {"lower": False, "adjoint": False, "unit_diagonal": False}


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


def _factored(s: RecipeSession, a: Tensor) -> list[Tensor]:
    """`getrf`'s packed factors and swaps, after one wait."""
    packed, swaps, statuses = solver.getrf(s, made_finite(s, a))
    verdicts = not_finite(s, a), statuses, small_pivots.has_unsound_pivot(s, packed)
    spoilt, info, unsound = s.read_together(*verdicts)
    s.refuse(spoilt, NOT_FINITE)
    solver.checked_info(s, info)
    return redone_on_host(s, [a], [packed, swaps], unsound, small_pivots.factored)


def lu(s: RecipeSession, a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A zero pivot is no fault here."""
    packed, swaps = _factored(s, a)
    (m, _, *batch), k = a.shape, swaps.shape[0]
    p = _counting(s, (m, m, *batch)).eq(_source_rows(s, swaps, m), s).cast(a.dtype, s)
    lower = span(packed, 1, 0, k, s).tril(s)
    lower = on_diagonal(lower.shape, s).where_select(1, lower, s)
    return p, lower, span(packed, 0, 0, k, s).triu(s)


def pivots(s: RecipeSession, a: Tensor) -> Tensor:
    """The diagonal of u, negated wherever a row was swapped."""
    packed, swaps = _factored(s, a)
    stayed = swaps.cast(int64, s).eq(_counting(s, swaps.shape).add(1, s), s)
    diagonal = packed.diagonal(s)
    return stayed.where_select(diagonal, diagonal.neg(s), s)


def _swapped(s: RecipeSession, b: Tensor, swaps: Tensor) -> Tensor:
    rows = by_row(_source_rows(s, swaps, b.shape[0]), s)
    return s.apply(gather, b, rows, shape=b.shape, axes=(0,), dims=dims_beside(0, b.ndim))


def _verdicts(s: RecipeSession, a: Tensor, b: Tensor, *more: Tensor) -> list[Array]:
    """Wait, refuse a system that is not finite, and give the values of `more`."""
    left, right, *rest = s.read_together(not_finite(s, a), not_finite(s, b), *more)
    s.refuse(left, NOT_FINITE)
    s.refuse(right, RIGHT_SIDE_NOT_FINITE)
    return rest


def _has_zero_pivot(s: RecipeSession, a: Tensor) -> Tensor:
    return a.diagonal(s).eq(0, s).reduce_any(0, s)


def solve(s: RecipeSession, a: Tensor, b: Tensor) -> Tensor:
    """Partial pivoting, and two triangles. All is started before the one wait for the verdicts."""
    packed, swaps, statuses = solver.getrf(s, made_finite(s, a))
    x = solver.trsm(s, packed, _swapped(s, b, swaps), **_UNIT_LOWER)
    x = solver.trsm(s, packed, x, **_UPPER)
    info, unsound = _verdicts(s, a, b, statuses, small_pivots.has_unsound_pivot(s, packed))
    solver.checked_info(s, info)
    if not unsound.any():
        s.refuse(info, SINGULAR)
        return x
    packed, swaps = redone_on_host(s, [a], [packed, swaps], unsound, small_pivots.factored)
    x = solver.trsm(s, packed, _swapped(s, b, swaps), **_UNIT_LOWER)
    s.refuse(s.read(_has_zero_pivot(s, packed)), SINGULAR)
    return _substituted(s, packed, x, unsound, **_UPPER)


def _substituted(s: RecipeSession, a: Tensor, b: Tensor, unsound: Array, **form: bool) -> Tensor:
    def on_host(triangle: Array, side: Array) -> list[Array]:
        return [small_pivots.substituted(triangle, side, **form)]

    return redone_on_host(s, [a, b], [solver.trsm(s, a, b, **form)], unsound, on_host)[0]


def triangular_solve(s: RecipeSession, a: Tensor, b: Tensor, **form: bool) -> Tensor:
    """cuBLAS would divide by a zero pivot and say nothing."""
    if form["unit_diagonal"]:
        _verdicts(s, a, b)
        return solver.trsm(s, a, b, **form)
    pivots = _has_zero_pivot(s, a), small_pivots.has_unsound_pivot(s, a)
    singular, unsound = _verdicts(s, a, b, *pivots)
    s.refuse(singular, SINGULAR)
    return _substituted(s, a, b, unsound, **form)
