"""The eigenpairs of greatest magnitude, with derivatives that account for the discarded ones.

The part X of dV outside the kept vectors solves X Λ - A X = (1 - V Vᴴ) dA V (Francuz, Schuch and
Vanhecke, arXiv:2311.11894). As for the SVD, the discarded pairs only serve to solve that equation,
and its solution is differentiated through the equation itself.
"""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, overload

from tenferro_typed.dtypes import complex64, complex128, float32, float64
from tenferro_typed.ops.dispatch import named
from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.matrices import (
    adjoint_times,
    hermitian_part,
    scaled,
    span,
    times,
)
from tenferro_typed.primitives.ordering import gather_along
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec, as_flag
from tenferro_typed.tensor import Tensor, TypedTensor

from .._gaps import inverse_gaps, real_diagonal, resolution
from .._signatures import E, F
from .._tracing.layers import takes_layers
from ..ad._rules.linalg.eigen import turned
from ._calling import checked_shape, step
from ._gauge import fixed_columns
from ._truncation import Truncation, following, moved_source, truncation, weight_tangent, with_zeros


class TruncatedEigh(NamedTuple, Generic[E, F]):
    """a ≈ vectors diag(values) vectorsᴴ, with the values by descending magnitude."""

    values: TypedTensor[F]
    vectors: TypedTensor[E]
    discarded: TypedTensor[F]
    """The sum of the squares of the discarded values, which is the squared Frobenius error."""


def _escape(
    s: BackendSession,
    b: Tensor,
    a: Tensor,
    values: Tensor,
    vectors: Tensor,
    other_values: Tensor,
    others: Tensor,
) -> tuple[Tensor]:
    gaps = inverse_gaps(other_values, values, resolution(values, s), s)
    return (times(others, scaled(adjoint_times(others, b, s), gaps, s), s),)


def _escape_jvp(
    s: BackendSession,
    operands: Sequence[Tensor],
    results: Sequence[Tensor],
    tangents: Sequence[Tensor | None],
) -> tuple[Tensor]:
    b, vectors, (x,) = operands[0], operands[3], results
    da, d_values, d_vectors = with_zeros(tangents[1:4], operands[1:4], s)
    db = moved_source(b, tangents[0], vectors, d_vectors, s).add(times(da, x, s), s)
    (dx,) = s.apply_many(_ESCAPE, db.sub(scaled(x, d_values, s), s), *operands[1:])
    return (following(dx, x, vectors, d_vectors, s),)


_ESCAPE = step(_escape, lambda b, *others: (b,), _escape_jvp, linear_in=1)


def _pairs(
    values: Tensor, vectors: Tensor, order: Tensor, s: BackendSession
) -> tuple[Tensor, Tensor]:
    columns = order.broadcast_to((vectors.shape[0], *order.shape), s)
    return gather_along(values, order, 0, s), gather_along(vectors, columns, 1, s)


def _leading_pairs(
    s: BackendSession, a: Tensor, values: Tensor, vectors: Tensor, kept: Tensor, rest: Tensor
) -> tuple[Tensor, ...]:
    return *_pairs(values, vectors, kept, s), gather_along(values, rest, 0, s).reduce_sum_squares(
        0, s
    )


def _rule(
    a: TensorSpec, values: TensorSpec, vectors: TensorSpec, kept: TensorSpec, rest: TensorSpec
) -> tuple[TensorSpec, ...]:
    columns = TensorSpec((a.shape[0], *kept.shape), a.dtype)
    return TensorSpec(kept.shape, values.dtype), columns, TensorSpec(a.shape[2:], values.dtype)


def _jvp(
    s: BackendSession,
    operands: Sequence[Tensor],
    results: Sequence[Tensor],
    tangents: Sequence[Tensor],
) -> tuple[Tensor, ...]:
    (a, all_values, all_vectors, _, rest), (values, vectors, _) = operands, results
    a, da = hermitian_part(a, s), hermitian_part(tangents[0], s)
    image = times(da, vectors, s)
    projected = hermitian_part(adjoint_times(vectors, image, s), s)
    (x,) = s.apply_many(
        _ESCAPE, image, a, values, vectors, *_pairs(all_values, all_vectors, rest, s)
    )
    slopes = real_diagonal(projected, s)
    return (
        slopes,
        turned(values, vectors, projected, s).add(x, s),
        weight_tangent(a, da, values, slopes, s),
    )


_LEADING = step(_leading_pairs, _rule, _jvp)


def leading_eigenpairs(
    a: Tensor, rule: Truncation, fix_gauge: bool, s: BackendSession, known: Sequence[Tensor] = ()
) -> TruncatedEigh[Any, Any]:
    """`truncated_eigh`, with checked options. `known` may hold all the pairs, as constants."""
    values, vectors = known or s.apply_many(linalg.eigh, a.stop_gradient(s))
    sizes = values.abs(s)
    order = sizes.argsort(0, s, descending=True)
    rank = rule.rank(gather_along(sizes, order, 0, s), s)
    kept, rest = span(order, 0, 0, rank, s), span(order, 0, rank, a.shape[0], s)
    values, vectors, discarded = s.apply_many(_LEADING, a, values, vectors, kept, rest)
    if fix_gauge:
        vectors = fixed_columns(vectors, s)
    return TruncatedEigh(values, vectors, discarded)


@overload
def truncated_eigh(
    a: TypedTensor[complex64],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedEigh[complex64, float32]: ...
@overload
def truncated_eigh(
    a: TypedTensor[complex128],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedEigh[complex128, float64]: ...
@overload
def truncated_eigh(
    a: TypedTensor[F],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedEigh[F, F]: ...
@overload
def truncated_eigh(
    a: TypedTensor[E],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedEigh[E, Any]: ...
@takes_layers
@named
def truncated_eigh(
    a: Tensor,
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedEigh[Any, Any]:
    """The eigenvalues of (a + aᴴ) / 2 of greatest magnitude, their vectors, and the others' weight.

    The options are `truncated_svd`'s, applied to the magnitudes.

    >>> a = tn.TypedTensor.from_list([[3, 0], [0, -4]], tn.float64)
    >>> values, vectors, discarded = tn.linalg.truncated_eigh(a, s, max_rank=1)
    >>> values.to_list(), vectors.shape, discarded.item()
    ([-4.0], (2, 1), 9.0)
    """
    op, s = "truncated_eigh", session
    checked_shape(op, a, s, square=True)
    rule = truncation(op, max_rank, atol, rtol, max_discarded, keep_degenerate)
    return leading_eigenpairs(a, rule, as_flag(op, "fix_gauge", fix_gauge), s)
