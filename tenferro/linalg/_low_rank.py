"""Functions of the leading singular subspaces alone, which equal singular values do not disturb."""

from __future__ import annotations

from tenferro_typed.dtypes import int64
from tenferro_typed.ops.dispatch import named
from tenferro_typed.primitives.composing import nonzero
from tenferro_typed.primitives.linalg import svdvals
from tenferro_typed.primitives.matrices import (
    adjoint_times,
    by_row,
    diagonal_matrix,
    scaled,
    times,
    times_adjoint,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor

from .._gaps import epsilon, largest, real_diagonal
from .._signatures import E
from .._tracing.layers import takes_layers
from ._calling import checked_shape, solved, step
from ._subspaces import Triplets, constant_svd, subspaces
from ._truncation import cutoff_option, truncation


@takes_layers
@named
def low_rank(
    a: TypedTensor[E],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
) -> TypedTensor[E]:
    """u diag(s) vh of `truncated_svd`: the nearest matrix of that rank.

    Its derivatives are exact whatever values repeat, unless the cut itself parts equal ones.
    """
    count = min(checked_shape("low_rank", a, session)[:2])
    rule = truncation("low_rank", max_rank, atol, rtol, max_discarded, keep_degenerate)
    whole = constant_svd(a, session)
    rank = rule.rank(whole.values, session)
    if rank == count:
        return a.contiguous(session)
    u, m, vh = subspaces(
        a, whole.between(0, rank, session), whole.between(rank, count, session), session
    )
    return times(times(u, m, session), vh, session)


def _diagonal_inverse(s: BackendSession, m: Tensor) -> tuple[Tensor]:
    return (diagonal_matrix(real_diagonal(m, s).reciprocal(s), m.dtype, s),)


_INVERSE = step(
    _diagonal_inverse,
    lambda m: (m,),
    lambda s, _, results, tangents: (
        times(times(results[0], tangents[0], s), results[0], s).neg(s),
    ),
)


def _cutoffs(op: str, a: Tensor, atol: float | None, rtol: float | None) -> tuple[float, float]:
    """`atol` and `rtol`, checked and with their defaults."""
    atol, rtol = cutoff_option(op, "atol", atol), cutoff_option(op, "rtol", rtol)
    if rtol is None:
        rtol = 0 if atol else max(a.shape[:2]) * epsilon(a.dtype)
    return atol or 0, rtol


@takes_layers
@named
def matrix_rank(
    a: TypedTensor[E],
    session: BackendSession,
    *,
    atol: float | None = None,
    rtol: float | None = None,
) -> TypedTensor[int64]:
    """The number of singular values above `atol` and `rtol` times the largest, as in `pinv`."""
    s = session
    checked_shape("matrix_rank", a, s)
    atol, rtol = _cutoffs("matrix_rank", a, atol, rtol)
    values = s.apply(svdvals, a.stop_gradient(s))
    return values.gt(largest(values, s).mul(rtol, s).maximum(atol, s), s).count_nonzero(0, s)


def _inverse_factors(
    op: str, a: Tensor, atol: float | None, rtol: float | None, s: BackendSession
) -> tuple[Tensor, Tensor, Tensor]:
    """Vᴴ, M⁻¹ and U. Vectors are discarded by zeroing them, so that no shape depends on values."""
    atol, rtol = _cutoffs(op, a, atol, rtol)
    u, values, vh = constant_svd(a, s)
    top = largest(values, s)
    keep = values.gt(top.mul(rtol, s).maximum(atol, s), s)
    kept, rest = (
        Triplets(scaled(u, mask, s), sizes, scaled(vh, by_row(mask, s), s))
        for mask, sizes in (
            (keep, keep.where_select(values, nonzero(top, s), s)),
            (keep.logical_not(s), values),
        )
    )
    u, m, vh = subspaces(a, kept, rest, s)
    return vh, s.apply_many(_INVERSE, m)[0], u


@takes_layers
@named
def pinv(
    a: TypedTensor[E],
    session: BackendSession,
    *,
    atol: float | None = None,
    rtol: float | None = None,
) -> TypedTensor[E]:
    """The pseudoinverse, over the singular values above `atol` and `rtol` times the largest.

    With neither, `rtol` is max(m, n) times the dtype's epsilon.
    """
    checked_shape("pinv", a, session)
    vh, inverse, u = _inverse_factors("pinv", a, atol, rtol, session)
    return adjoint_times(vh, times_adjoint(inverse, u, session), session)


@takes_layers
@named
def lstsq(
    a: TypedTensor[E],
    b: TypedTensor[E],
    session: BackendSession,
    *,
    atol: float | None = None,
    rtol: float | None = None,
) -> TypedTensor[E]:
    """The shortest x that minimises ‖a x - b‖, which is `pinv(a)` times b. b may be a vector."""

    def solver(columns: Tensor) -> Tensor:
        vh, inverse, u = _inverse_factors("lstsq", a, atol, rtol, session)
        return adjoint_times(
            vh, times(inverse, adjoint_times(u, columns, session), session), session
        )

    return solved("lstsq", a, b, session, solver)
