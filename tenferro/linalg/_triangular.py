"""Factorisations with a triangular factor."""

from __future__ import annotations

from typing import Generic, NamedTuple

from tenferro_typed.ops.dispatch import named, tensor_argument, unary
from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.matrices import (
    transposed,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import as_flag
from tenferro_typed.tensor import TypedTensor

from .._signatures import E
from .._tracing.layers import takes_layers
from ._calling import checked_shape, factors
from ._gauge import passed_on, phases_of


class Qr(NamedTuple, Generic[E]):
    """a = q r."""

    q: TypedTensor[E]
    r: TypedTensor[E]


class Lq(NamedTuple, Generic[E]):
    """a = l q."""

    l: TypedTensor[E]  # noqa: E741
    q: TypedTensor[E]


class Lu(NamedTuple, Generic[E]):
    """a = p l u."""

    p: TypedTensor[E]
    l: TypedTensor[E]  # noqa: E741
    u: TypedTensor[E]


@takes_layers
@named
def qr(
    a: TypedTensor[E], session: BackendSession, *, full: bool = False, fix_gauge: bool = False
) -> Qr[E]:
    """a = q r, where q has orthonormal columns and r is upper triangular.

    `full` makes q square. `fix_gauge` leaves no negative entry on the diagonal of r.

    >>> a = tn.TypedTensor.from_list([[0, 2], [3, 1]], tn.float64)
    >>> q, r = tn.linalg.qr(a, s, fix_gauge=True)
    >>> r.diagonal(s).to_list(), q.matmul(r, s).allclose(a, s)
    ([3.0, 2.0], True)
    """
    q, r = factors(linalg.qr, a, session, full=as_flag("qr", "full", full))
    if as_flag("qr", "fix_gauge", fix_gauge):
        q, r = passed_on(q, r, phases_of(r.diagonal(session), session), session)
    return Qr(q, r)


@takes_layers
@named
def lq(
    a: TypedTensor[E], session: BackendSession, *, full: bool = False, fix_gauge: bool = False
) -> Lq[E]:
    """a = l q, where l is lower triangular and q has orthonormal rows. Options are `qr`'s."""
    checked_shape("lq", a, session)
    q, r = qr(transposed(a, session), session, full=full, fix_gauge=fix_gauge)
    return Lq(*(transposed(x, session).contiguous(session) for x in (r, q)))


@takes_layers
def lu(a: TypedTensor[E], session: BackendSession) -> Lu[E]:
    """a = p l u, where p permutes rows and l has a unit diagonal. a may be singular.

    >>> a = tn.TypedTensor.from_list([[1, 3], [2, 4]], tn.float64)
    >>> [part.to_list() for part in tn.linalg.lu(a, s)]
    [[[0.0, 1.0], [1.0, 0.0]], [[1.0, 0.0], [0.5, 1.0]], [[2.0, 4.0], [0.0, 1.0]]]
    """
    return Lu(*factors(linalg.lu, a, session))


@takes_layers
def cholesky(a: TypedTensor[E], session: BackendSession) -> TypedTensor[E]:
    """The lower triangular l with l lᴴ = (a + aᴴ) / 2, which must be positive definite.

    >>> a = tn.TypedTensor.from_list([[4, 2], [2, 10]], tn.float64)
    >>> tn.linalg.cholesky(a, s).to_list()
    [[2.0, 0.0], [1.0, 3.0]]
    """
    return unary(linalg.cholesky, tensor_argument("cholesky", a), session)
