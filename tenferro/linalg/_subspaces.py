"""The leading singular subspaces A V = U M, Aᴴ U = V Mᴴ, and how they move.

The parts of dU and dV outside the subspaces, X and Y, solve the Sylvester equations

    X M - A Y = (1 - U Uᴴ) dA V,    Y Mᴴ - Aᴴ X = (1 - V Vᴴ) dAᴴ U

(Francuz, Schuch and Vanhecke, arXiv:2311.11894). The discarded triplets make these diagonal, but
they enter only as constants, to solve them. The solution is differentiated through the equations
themselves, so no order of derivative divides by a gap between two discarded values.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.matrices import (
    adjoint,
    adjoint_times,
    diagonal_matrix,
    scaled,
    span,
    times,
    times_adjoint,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._gaps import inverse_gaps, real_diagonal, reciprocal_above, resolution
from ._calling import step
from ._truncation import following, moved_source, outside, with_zeros


class Triplets(NamedTuple):
    """Some singular values with their vectors, as constants."""

    u: Tensor
    values: Tensor
    vh: Tensor

    def between(self, start: int, stop: int, s: BackendSession) -> Triplets:
        """A range of the triplets."""
        return Triplets(
            *(span(x, axis, start, stop, s) for x, axis in zip(self, (1, 0, 0), strict=True))
        )


def constant_svd(a: Tensor, s: BackendSession) -> Triplets:
    """The thin SVD, with no derivative."""
    return Triplets(*s.apply_many(linalg.svd, a.stop_gradient(s), full=False))


def _escape(
    s: BackendSession,
    b: Tensor,
    c: Tensor,
    a: Tensor,
    u: Tensor,
    m: Tensor,
    v: Tensor,
    *constants: Tensor,
) -> tuple[Tensor, Tensor]:
    """X and Y for sources b and c. Along a discarded triplet, x ± y = (b ± c) / (sₖ ∓ s)."""
    kept, rest = real_diagonal(m, s), Triplets(*constants)
    least = resolution(kept, s)
    left, right = adjoint_times(rest.u, b, s), times(rest.vh, c, s)
    over_gap = inverse_gaps(rest.values, kept, least, s).mul(0.5, s)
    over_sum = inverse_gaps(rest.values.neg(s), kept, least, s).mul(0.5, s)
    together = scaled(left.add(right, s), over_gap, s)
    apart = scaled(left.sub(right, s), over_sum, s)
    x = times(rest.u, together.add(apart, s), s)
    y = adjoint_times(rest.vh, together.sub(apart, s), s)
    # The longer side also has directions that a thin SVD leaves out, where A is zero.
    if a.shape[0] > a.shape[1]:
        beyond = outside(u, b, s).sub(times(rest.u, left, s), s)
        x = x.add(scaled(beyond, reciprocal_above(kept, least, s), s), s)
    elif a.shape[0] < a.shape[1]:
        beyond = outside(v, c, s).sub(adjoint_times(rest.vh, right, s), s)
        y = y.add(scaled(beyond, reciprocal_above(kept, least, s), s), s)
    return x, y


def _escape_jvp(
    s: BackendSession,
    operands: Sequence[Tensor],
    results: Sequence[Tensor],
    tangents: Sequence[Tensor | None],
) -> tuple[Tensor, Tensor]:
    (b, c, _, u, _, v), (x, y) = operands[:6], results
    da, du, dm, dv = with_zeros(tangents[2:6], operands[2:6], s)
    db = moved_source(b, tangents[0], u, du, s).add(times(da, y, s), s).sub(times(x, dm, s), s)
    dc = moved_source(c, tangents[1], v, dv, s).add(adjoint_times(da, x, s), s)
    dx, dy = s.apply_many(_ESCAPE, db, dc.sub(times_adjoint(y, dm, s), s), *operands[2:])
    return following(dx, x, u, du, s), following(dy, y, v, dv, s)


_ESCAPE = step(_escape, lambda b, c, *others: (b, c), _escape_jvp, linear_in=2, mirrored=4)


def motion(
    a: Tensor,
    da: Tensor,
    u: Tensor,
    m: Tensor,
    vh: Tensor,
    rest: Sequence[Tensor],
    s: BackendSession,
) -> tuple[Tensor, Tensor, Tensor]:
    """X, Uᴴ dA V and Yᴴ: the tangents of U, M and Vᴴ if no vector turns within its subspace."""
    image = times_adjoint(da, vh, s)
    x, y = s.apply_many(_ESCAPE, image, adjoint_times(da, u, s), a, u, m, adjoint(vh, s), *rest)
    return x, adjoint_times(u, image, s), adjoint(y, s)


def _subspaces(
    s: BackendSession, a: Tensor, u: Tensor, m: Tensor, vh: Tensor, *rest: Tensor
) -> tuple[Tensor, ...]:
    return u, m, vh


_SUBSPACES = step(
    _subspaces,
    lambda a, u, m, vh, *rest: (u, m, vh),
    lambda s, operands, results, tangents: motion(
        operands[0], tangents[0], results[0], results[1], results[2], operands[4:], s
    ),
)


def subspaces(a: Tensor, kept: Triplets, rest: Triplets, s: BackendSession) -> tuple[Tensor, ...]:
    """U, M and Vᴴ as functions of a. M is diagonal, but its tangent is not.

    So no gap between two kept values enters either, and U M Vᴴ has exact derivatives of all orders.
    """
    return s.apply_many(
        _SUBSPACES, a, kept.u, diagonal_matrix(kept.values, a.dtype, s), kept.vh, *rest
    )
