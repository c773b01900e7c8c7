"""The leading singular triplets, with derivatives that account for the discarded ones.

For a few triplets of a large matrix, only those are asked of the backend. The others are then
computed if a derivative needs them.
"""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, overload

from tenferro_typed.dtypes import complex64, complex128, float32, float64
from tenferro_typed.ops.dispatch import named
from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.composing import nonzero
from tenferro_typed.primitives.matrices import diagonal_matrix, scaled, span, times
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec, as_flag, replaced
from tenferro_typed.tensor import Tensor, TypedTensor

from .._gaps import largest
from .._signatures import E, F
from .._tracing.layers import takes_layers
from ..ad._rules.linalg.singular import within_span
from ._calling import checked_shape, step
from ._gauge import column_phases, passed_on
from ._subspaces import Triplets, constant_svd, motion
from ._truncation import Truncation, truncation, weight_tangent


class TruncatedSvd(NamedTuple, Generic[E, F]):
    """a ≈ u diag(s) vh."""

    u: TypedTensor[E]
    s: TypedTensor[F]
    vh: TypedTensor[E]
    discarded: TypedTensor[F]
    """The sum of the squares of the discarded values, which is the squared Frobenius error."""


# From this ratio of the shorter side to the count, and this side, iterating is worth a try.
_PARTIAL_RATIO, _PARTIAL_SIDE = 32, 384


def _leading_triplets(
    s: BackendSession, a: Tensor, *known: Tensor, rank: int
) -> tuple[Tensor, ...]:
    """`known` holds the results of `svd`, or those of `partial_svd`."""
    kept = Triplets(*known[:3]).between(0, rank, s)
    discarded = span(known[1], 0, rank, known[1].shape[0], s).reduce_sum_squares(0, s)
    for beyond in known[3:]:
        discarded = discarded.add(beyond.square(s), s)
    return *(x.contiguous(s) for x in kept), discarded


def _rule(a: TensorSpec, *known: TensorSpec, rank: int) -> tuple[TensorSpec, ...]:
    kept = [
        TensorSpec(replaced(x.shape, axis, rank), x.dtype)
        for x, axis in zip(known[:3], (1, 0, 0), strict=True)
    ]
    return *kept, TensorSpec(a.shape[2:], known[1].dtype)


def _others(a: Tensor, known: Triplets, rank: int, s: BackendSession) -> Triplets:
    """The triplets after the first `rank`."""
    count = min(a.shape[:2])
    if known.values.shape[0] < count:
        # Raising the kept values parts them from any equal ones, whose vectors could mix in.
        u, _, vh = known.between(0, rank, s)
        raised = times(scaled(u, nonzero(largest(known.values, s), s), s), vh, s)
        known = constant_svd(a.add(raised, s), s)
    return known.between(rank, count, s)


def _jvp(
    s: BackendSession,
    operands: Sequence[Tensor],
    results: Sequence[Tensor],
    tangents: Sequence[Tensor],
    *,
    rank: int,
) -> tuple[Tensor, ...]:
    """The subspaces move, and within them the vectors turn so that S stays diagonal."""
    (a, *known), (u, values, vh, _), da = operands, results, tangents[0]
    rest = _others(a, Triplets(*known[:3]), rank, s)
    x, projected, yh = motion(a, da, u, diagonal_matrix(values, a.dtype, s), vh, rest, s)
    du, ds, dvh = within_span(u, values, vh, projected, s)
    return du.add(x, s), ds, dvh.add(yh, s), weight_tangent(a, da, values, ds, s)


_LEADING = step(_leading_triplets, _rule, _jvp)


def leading_triplets(
    a: Tensor, rule: Truncation, fix_gauge: bool, s: BackendSession, known: Sequence[Tensor] = ()
) -> TruncatedSvd[Any, Any]:
    """`truncated_svd`, with checked options. `known` may hold the thin SVD, as constants."""
    side = min(a.shape[:2])
    # A cut through equal values shows only in the one after it.
    count = rule.limited(side) + rule.keep_degenerate
    if not known and side >= _PARTIAL_SIDE and 0 < count * _PARTIAL_RATIO <= side:
        known = s.apply_many(linalg.partial_svd, a.stop_gradient(s), count=count)
    known = known or constant_svd(a, s)
    rank = rule.rank(known[1], s, *known[3:])
    u, values, vh, discarded = s.apply_many(_LEADING, a, *known, rank=rank)
    if fix_gauge:
        u, vh = passed_on(u, vh, column_phases(u, s), s)
    return TruncatedSvd(u, values, vh, discarded)


@overload
def truncated_svd(
    a: TypedTensor[complex64],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedSvd[complex64, float32]: ...
@overload
def truncated_svd(
    a: TypedTensor[complex128],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedSvd[complex128, float64]: ...
@overload
def truncated_svd(
    a: TypedTensor[F],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedSvd[F, F]: ...
@overload
def truncated_svd(
    a: TypedTensor[E],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedSvd[E, Any]: ...
@takes_layers
@named
def truncated_svd(
    a: Tensor,
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedSvd[Any, Any]:
    """The largest singular values, their vectors, and the weight of the others.

    It keeps at most `max_rank` values, and only those above `atol` and above `rtol` times the
    largest. It also drops as many as make up `max_discarded`, a share of the squared norm. The
    cutoffs leave at least one. With `keep_degenerate`, a cut through equal values moves up to
    discard them all, unless they are the largest or `max_discarded` alone made the cut: then it
    moves down. `fix_gauge` is `svd`'s.

    >>> a = tn.TypedTensor.from_list([[3, 0], [0, 4]], tn.float64)
    >>> u, values, vh, discarded = tn.linalg.truncated_svd(a, s, max_rank=1)
    >>> u.shape, values.to_list(), vh.shape, discarded.item()
    ((2, 1), [4.0], (1, 2), 9.0)
    """
    op = "truncated_svd"
    checked_shape(op, a, session)
    rule = truncation(op, max_rank, atol, rtol, max_discarded, keep_degenerate)
    return leading_triplets(a, rule, as_flag(op, "fix_gauge", fix_gauge), session)
