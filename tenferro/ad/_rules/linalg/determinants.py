"""Derivatives of determinants: d det A = tr(adj A dA), and d log det A = tr(A⁻¹ dA)."""

from __future__ import annotations

from collections.abc import Sequence

from tenferro_typed.dtypes import Complex
from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.composing import nonzero
from tenferro_typed.primitives.matrices import (
    adjoint_times,
    by_row,
    conjugate,
    diagonal_matrix,
    identity_like,
    on_diagonal,
    real_part,
    scaled,
    times,
    times_adjoint,
    transposed,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from ..._registering import register_jvp
from ..._taylor import displacement

_TOO_DEEP = "det: has derivatives to second order; `slogdet` has them to any, where a is regular"


def _products_without(values: Tensor, extra: Tensor, s: BackendSession) -> tuple[Tensor, Tensor]:
    """exp(extra) times the product of all values but one, and of all but two."""
    zero, logs = values.eq(0, s).cast(values.dtype, s), nonzero(values, s).log(s)
    zeros_left = zero.reduce_sum(0, s).sub(zero, s)
    logs_left = logs.reduce_sum(0, s).add(extra, s).sub(logs, s)
    but_one = zeros_left.eq(0, s).where_select(logs_left.exp(s), 0, s)
    pairs = by_row(logs_left, s).sub(logs, s).exp(s)
    but_two = by_row(zeros_left, s).eq(zero, s).where_select(pairs, 0, s)
    return but_one, on_diagonal(but_two.shape, s).where_select(0, but_two, s)


def _cofactors(a: Tensor, s: BackendSession) -> Tensor:
    """(adj A)ᵀ and its first derivative, with no division by a singular value.

    About a diagonal S, adj(S + E) = diag(cᵢ + Σⱼ cᵢⱼ Eⱼⱼ) - cᵢⱼ Eᵢⱼ + O(E²), where cᵢ and cᵢⱼ are
    the products of the other values. Rows and columns are first brought to one size, since the
    SVD would lose the small ones.
    """
    fixed = a.stop_gradient(s)
    rows = nonzero(fixed.abs(s).reduce_max(1, s), s)
    columns = nonzero(fixed.abs(s).div(by_row(rows, s), s).reduce_max(0, s), s)
    shrink = by_row(rows, s).mul(columns, s).reciprocal(s)
    volume = rows.log(s).add(columns.log(s), s).reduce_sum(0, s)
    u, values, vh = s.apply_many(linalg.svd, scaled(fixed, shrink, s), full=False)
    phase = s.apply_many(linalg.slogdet, times(u, vh, s))[0]
    but_one, but_two = _products_without(values, volume, s)
    step = scaled(displacement(a, 1, _TOO_DEEP, s), shrink, s)
    e = times_adjoint(adjoint_times(u, step, s), vh, s)
    diagonal = scaled(e.diagonal(s), but_two.cast(e.dtype, s), s).reduce_sum(1, s)
    diagonal = diagonal.add(but_one.cast(e.dtype, s), s)
    core = diagonal_matrix(diagonal, e.dtype, s).sub(scaled(transposed(e, s), but_two, s), s)
    cofactors = times(times(conjugate(u, s), core, s), conjugate(vh, s), s)
    return scaled(cofactors, shrink, s).mul(phase, s)


def _det(
    s: BackendSession, operands: Sequence[Tensor], result: object, tangents: Sequence[Tensor]
) -> Tensor | None:
    (a,), (da,) = operands, tangents
    return da.mul(_cofactors(a, s), s).reduce_sum((0, 1), s) if a.size else None


def _slogdet(
    s: BackendSession,
    operands: Sequence[Tensor],
    results: Sequence[Tensor],
    tangents: Sequence[Tensor],
) -> tuple[Tensor | None, Tensor]:
    (a,), (da,) = operands, tangents
    inverse = s.apply(linalg.solve, transposed(a, s), identity_like(a, s))
    trace = da.mul(inverse, s).reduce_sum((0, 1), s)
    if not issubclass(a.dtype, Complex):
        return None, trace
    return scaled(results[0].mul(1j, s), trace.imag(s), s), real_part(trace, s)


register_jvp(linalg.det, _det, uses_result=False)
register_jvp(linalg.slogdet, _slogdet)
