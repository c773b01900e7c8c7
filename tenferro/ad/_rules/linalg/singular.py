"""Derivatives of the singular value decomposition A = U S Vᴴ."""

from __future__ import annotations

from collections.abc import Sequence

from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.matrices import (
    adjoint,
    adjoint_times,
    by_row,
    conjugate,
    real_part,
    scaled,
    span,
    times,
    times_adjoint,
)
from tenferro_typed.primitives.shape import concatenate
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from ...._gaps import inverse_gaps, real_diagonal, reciprocal_above, resolution
from ..._registering import register_jvp


def _steadied(derivatives: Tensor, values: Tensor, least: Tensor, s: BackendSession) -> Tensor:
    """Slope 0 for an exact zero that is one of several, as `abs` has at 0.

    Its vectors are arbitrary, so its derivative would be too, and `sqrt` would make that infinite.
    """
    count = values.shape[0]
    if count < 2:
        return derivatives
    repeated = span(values, 0, count - 2, count - 1, s).le(least, s)
    return values.eq(0, s).logical_and(repeated, s).where_select(0, derivatives, s)


def within_span(
    u: Tensor, values: Tensor, vh: Tensor, projected: Tensor, s: BackendSession
) -> tuple[Tensor, Tensor, Tensor]:
    """ds, and the parts of dU and dVᴴ that stay within U and V, from P = Uᴴ dA V.

    With dU = U Ω and dV = V Ψ, P = Ω S + dS - S Ψ. Its Hermitian and anti-Hermitian parts give
    Ω + Ψ = (P + Pᴴ) / (sⱼ - sᵢ) and Ω - Ψ = (P - Pᴴ) / (sⱼ + sᵢ). The diagonal of the second is the
    phase that complex U and V gain against each other; they share it equally.
    """
    least, mirrored = resolution(values, s), adjoint(projected, s)
    over_gap = inverse_gaps(values, values, least, s).mul(0.5, s)
    over_sum = reciprocal_above(values.add(by_row(values, s), s), least, s).mul(0.5, s)
    together = scaled(projected.add(mirrored, s), over_gap, s)
    apart = scaled(projected.sub(mirrored, s), over_sum, s)
    derivatives = _steadied(real_diagonal(projected, s), values, least, s)
    return times(u, together.add(apart, s), s), derivatives, times(apart.sub(together, s), vh, s)


def completed(q: Tensor, dq: Tensor, s: BackendSession) -> Tensor:
    """The tangent of a square unitary q from that of its first columns.

    The other columns turn only as much as staying orthogonal to those demands.
    """
    k, width = dq.shape[1], q.shape[1]
    if k == width:
        return dq
    rest = times(span(q, 1, 0, k, s), adjoint_times(dq, span(q, 1, k, width, s), s), s)
    return s.apply(concatenate, dq, rest.neg(s), axis=1)


def _svd(
    s: BackendSession,
    operands: Sequence[object],
    results: Sequence[Tensor],
    tangents: Sequence[Tensor],
    *,
    full: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Outside the spans, (1 - U Uᴴ) dU = (1 - U Uᴴ) dA V / S, and likewise for V."""
    (whole_u, values, whole_vh), (da,) = results, tangents
    (m, n), k = da.shape[:2], values.shape[0]
    u, vh = span(whole_u, 1, 0, k, s), span(whole_vh, 0, 0, k, s)
    if m >= n:
        image = times_adjoint(da, vh, s)
        projected = adjoint_times(u, image, s)
    else:
        image = adjoint_times(u, da, s)
        projected = times_adjoint(image, vh, s)
    du, ds, dvh = within_span(u, values, vh, projected, s)
    if m == n:
        return du, ds, dvh
    inverse = reciprocal_above(values, resolution(values, s), s)
    if m > n:
        du = du.add(scaled(image.sub(times(u, projected, s), s), inverse, s), s)
        return completed(whole_u, du, s), ds, dvh
    dvh = dvh.add(scaled(image.sub(times(projected, vh, s), s), by_row(inverse, s), s), s)
    if full:
        dvh = adjoint(completed(adjoint(whole_vh, s), adjoint(dvh, s), s), s)
    return du, ds, dvh


def _svdvals(
    s: BackendSession, operands: Sequence[Tensor], result: object, tangents: Sequence[Tensor]
) -> Tensor:
    u, values, vh = s.apply_many(linalg.svd, operands[0], full=False)
    products = conjugate(u, s).mul(times_adjoint(tangents[0], vh, s), s)
    return _steadied(real_part(products.reduce_sum(0, s), s), values, resolution(values, s), s)


register_jvp(linalg.svd, _svd, uses_operands=False)
register_jvp(linalg.svdvals, _svdvals, uses_result=False)
