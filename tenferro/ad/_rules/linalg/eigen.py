"""Derivatives of A V = V Λ.

With dV = V Ω, P = V⁻¹ dA V is Ω Λ - Λ Ω + dΛ: so dλ = diag P, and Ωᵢⱼ = Pᵢⱼ / (λⱼ - λᵢ).
"""

from __future__ import annotations

from collections.abc import Sequence

from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.matrices import (
    adjoint_times,
    as_dtype,
    conjugate,
    hermitian_part,
    real_part,
    scaled,
    times,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from ...._gaps import inverse_gaps, real_diagonal, resolution
from ..._registering import register_jvp


def turned(values: Tensor, vectors: Tensor, projected: Tensor, s: BackendSession) -> Tensor:
    """V Ω."""
    gaps = inverse_gaps(values, values, resolution(values, s), s)
    return times(vectors, scaled(projected, gaps, s), s)


def _eigh(
    s: BackendSession, operands: object, results: Sequence[Tensor], tangents: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    values, vectors = results
    projected = hermitian_part(adjoint_times(vectors, times(tangents[0], vectors, s), s), s)
    return real_diagonal(projected, s), turned(values, vectors, projected, s)


def _eigvalsh(
    s: BackendSession, operands: Sequence[Tensor], result: object, tangents: Sequence[Tensor]
) -> Tensor:
    _, vectors = s.apply_many(linalg.eigh, operands[0])
    products = conjugate(vectors, s).mul(times(tangents[0], vectors, s), s)
    return real_part(products.reduce_sum(0, s), s)


def _eig(
    s: BackendSession, operands: object, results: Sequence[Tensor], tangents: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    values, vectors = results
    image = times(as_dtype(tangents[0], vectors.dtype, s), vectors, s)
    projected = s.apply(linalg.solve, vectors, image)
    dvectors = turned(values, vectors, projected, s)
    # A vector keeps its length and its phase if it has one only across itself.
    along = conjugate(vectors, s).mul(dvectors, s).reduce_sum(0, s)
    return projected.diagonal(s), dvectors.sub(vectors.mul(along, s), s)


register_jvp(linalg.eigh, _eigh, uses_operands=False)
register_jvp(linalg.eigvalsh, _eigvalsh, uses_result=False)
register_jvp(linalg.eig, _eig, uses_operands=False)
