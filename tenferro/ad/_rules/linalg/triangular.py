"""Derivatives of the factorisations with a triangular factor, which must have full rank."""

from __future__ import annotations

from collections.abc import Sequence

from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.matrices import (
    adjoint,
    adjoint_times,
    hermitian_part,
    on_diagonal,
    span,
    times,
)
from tenferro_typed.primitives.shape import concatenate
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from ..._registering import register_jvp
from .singular import completed


def _under_lower(lower: Tensor, x: Tensor, s: BackendSession) -> Tensor:
    """L⁻¹ X."""
    form = {"lower": True, "adjoint": False, "unit_diagonal": False}
    return s.apply(linalg.triangular_solve, lower, x, **form)


def _over_upper(x: Tensor, upper: Tensor, s: BackendSession) -> Tensor:
    """X U⁻¹."""
    form = {"lower": False, "adjoint": True, "unit_diagonal": False}
    return adjoint(s.apply(linalg.triangular_solve, upper, adjoint(x, s), **form), s)


def _lower_half(x: Tensor, s: BackendSession) -> Tensor:
    """The lower triangle, with half of the diagonal."""
    return on_diagonal(x.shape, s).where_select(x.mul(0.5, s), x.tril(s), s)


def _cholesky(s: BackendSession, _: object, factor: Tensor, tangents: Sequence[Tensor]) -> Tensor:
    """L⁻¹ dA L⁻ᴴ = X + Xᴴ, where X = L⁻¹ dL is lower triangular with a real diagonal."""
    half = _under_lower(factor, hermitian_part(tangents[0], s), s)
    return times(factor, _lower_half(_under_lower(factor, adjoint(half, s), s), s), s)


def _qr(
    s: BackendSession,
    operands: object,
    results: Sequence[Tensor],
    tangents: Sequence[Tensor],
    *,
    full: bool,
) -> tuple[Tensor, Tensor]:
    """On the first k columns, Qᴴ dA R⁻¹ = Ω + dR R⁻¹, with Ω = Qᴴ dQ anti-Hermitian.

    The last term is upper triangular with a real diagonal, so the lower triangle gives Ω.
    """
    (whole_q, whole_r), (da,) = results, tangents
    k = min(da.shape[:2])
    q, r = span(whole_q, 1, 0, k, s), span(whole_r, 0, 0, k, s)
    image = _over_upper(span(da, 1, 0, k, s), span(r, 1, 0, k, s), s)
    projected = adjoint_times(q, image, s)
    below = _lower_half(projected, s)
    turn = below.sub(adjoint(below, s), s)
    dq = image.add(times(q, turn.sub(projected, s), s), s)
    dr = adjoint_times(q, da, s).sub(times(turn, r, s), s).triu(s)
    if whole_r.shape[0] > k:
        dr = dr.pad(0, (0,) * dr.ndim, (whole_r.shape[0] - k, *(0,) * (dr.ndim - 1)), s)
    return completed(whole_q, dq, s), dr


def _lu(
    s: BackendSession, operands: object, results: Sequence[Tensor], tangents: Sequence[Tensor]
) -> tuple[None, Tensor, Tensor]:
    """On the leading square, L⁻¹ Pᵀ dA U⁻¹ = L⁻¹ dL + dU U⁻¹: one strictly lower, one upper.

    The rows or columns beyond it follow from Pᵀ dA = dL U + L dU.
    """
    p, lower, upper = results
    da = adjoint_times(p.stop_gradient(s), tangents[0], s)
    (m, n), k = da.shape[:2], upper.shape[0]
    square_l, square_u = span(lower, 0, 0, k, s), span(upper, 1, 0, k, s)
    rows = _under_lower(square_l, span(da, 0, 0, k, s), s)
    below = _over_upper(span(rows, 1, 0, k, s), square_u, s).tril(s, offset=-1)
    dl, du = times(square_l, below, s), rows.sub(times(below, upper, s), s).triu(s)
    if m > n:
        rest = span(da, 0, k, m, s).sub(times(span(lower, 0, k, m, s), du, s), s)
        dl = s.apply(concatenate, dl, _over_upper(rest, upper, s), axis=0)
    return None, dl, du


register_jvp(linalg.cholesky, _cholesky, uses_operands=False)
register_jvp(linalg.qr, _qr, uses_operands=False)
register_jvp(linalg.lu, _lu, uses_operands=False)
