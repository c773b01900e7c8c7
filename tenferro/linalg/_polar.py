"""The polar decomposition A = U P, whose derivatives divide by sums of singular values alone.

For tall A, Ω = Uᴴ dU is anti-Hermitian and dP Hermitian, so Ω P + P Ω = Uᴴ dA - dAᴴ U; outside U,
dU is dA P⁻¹. That Lyapunov equation is solved in the constant eigenvectors of P, and its solution
is differentiated through the equation itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple

from tenferro_typed.ops.dispatch import named
from tenferro_typed.primitives.matrices import (
    adjoint,
    adjoint_times,
    hermitian_part,
    identity_like,
    scaled,
    times,
    times_adjoint,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor

from .._gaps import inverse_gaps, resolution
from .._signatures import E
from .._tracing.layers import takes_layers
from ._calling import checked_shape, step
from ._subspaces import constant_svd


class Polar(NamedTuple, Generic[E]):
    """a = u p."""

    u: TypedTensor[E]
    p: TypedTensor[E]


def _lyapunov(s: BackendSession, b: Tensor, p: Tensor, values: Tensor, vh: Tensor) -> tuple[Tensor]:
    """X with X P + P X = b."""
    weights = inverse_gaps(values.neg(s), values, resolution(values, s), s)
    rotated = scaled(times_adjoint(times(vh, b, s), vh, s), weights, s)
    return (adjoint_times(vh, times(rotated, vh, s), s),)


def _lyapunov_jvp(
    s: BackendSession,
    operands: Sequence[Tensor],
    results: Sequence[Tensor],
    tangents: Sequence[Any],
) -> tuple[Tensor, ...]:
    (x,), (db, dp) = results, tangents[:2]
    moved = times(x, dp, s).add(times(dp, x, s), s)
    return s.apply_many(_LYAPUNOV, moved.neg(s) if db is None else db.sub(moved, s), *operands[1:])


def _isometry(
    s: BackendSession, a: Tensor, left: Tensor, values: Tensor, vh: Tensor
) -> tuple[Tensor]:
    return (times(left, vh, s),)


def _isometry_jvp(
    s: BackendSession,
    operands: Sequence[Tensor],
    results: Sequence[Tensor],
    tangents: Sequence[Tensor],
) -> tuple[Tensor]:
    (a, _, values, vh), (u,), da = operands, results, tangents[0]
    p, projected = adjoint_times(u, a, s), adjoint_times(u, da, s)
    (turn,) = s.apply_many(_LYAPUNOV, projected.sub(adjoint(projected, s), s), p, values, vh)
    du = times(u, turn, s)
    if a.shape[0] == a.shape[1]:
        return (du,)
    (inverse,) = s.apply_many(_LYAPUNOV, identity_like(p, s).mul(2, s), p, values, vh)
    return (du.add(times(da.sub(times(u, projected, s), s), inverse, s), s),)


_LYAPUNOV = step(_lyapunov, lambda b, *others: (b,), _lyapunov_jvp, linear_in=1)
_ISOMETRY = step(_isometry, lambda a, *others: (a,), _isometry_jvp)


@takes_layers
@named
def polar(a: TypedTensor[E], session: BackendSession) -> Polar[E]:
    """a = u p, where u is the isometry nearest to a, and p is n by n and positive semidefinite.

    Its derivatives are exact at any matrix of full rank, whatever singular values repeat.
    """
    s = session
    m, n, _ = checked_shape("polar", a, s)
    tall = a if m >= n else adjoint(a, s)
    (u,) = s.apply_many(_ISOMETRY, tall, *constant_svd(tall, s))
    if m < n:
        u = adjoint(u, s).contiguous(s)
    return Polar(u, hermitian_part(adjoint_times(u, a, s), s))
