"""The singular value decomposition."""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from typing import Any, Generic, NamedTuple, overload

from tenferro_typed.dtypes import complex64, complex128, float32, float64
from tenferro_typed.ops.dispatch import apply, named, tensor_argument
from tenferro_typed.primitives import linalg
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import as_flag
from tenferro_typed.tensor import Tensor, TypedTensor

from .._signatures import E, F, gives_real
from .._tracing.layers import takes_layers
from ._calling import factors
from ._gauge import column_phases, passed_on


class Svd(NamedTuple, Generic[E, F]):
    """a = u diag(s) vh, with s descending."""

    u: TypedTensor[E]
    s: TypedTensor[F]
    vh: TypedTensor[E]


@overload
def svd(
    a: TypedTensor[complex64],
    session: BackendSession,
    *,
    full: bool = False,
    fix_gauge: bool = False,
) -> Svd[complex64, float32]: ...
@overload
def svd(
    a: TypedTensor[complex128],
    session: BackendSession,
    *,
    full: bool = False,
    fix_gauge: bool = False,
) -> Svd[complex128, float64]: ...
@overload
def svd(
    a: TypedTensor[F], session: BackendSession, *, full: bool = False, fix_gauge: bool = False
) -> Svd[F, F]: ...
@overload
def svd(
    a: TypedTensor[E], session: BackendSession, *, full: bool = False, fix_gauge: bool = False
) -> Svd[E, Any]: ...
@takes_layers
@named
def svd(
    a: Tensor, session: BackendSession, *, full: bool = False, fix_gauge: bool = False
) -> Svd[Any, Any]:
    """a = u diag(s) vh, where the columns of u and the rows of vh are orthonormal.

    `full` makes u and vh square. `fix_gauge` makes the largest entry of each column of u positive.

    For a of `[m, n, *batch]` and k = min(m, n), u is `[m, k, *batch]`, s is `[k, *batch]` and
    vh is `[k, n, *batch]`.

    >>> a = tn.zeros((4, 3, 7), tn.float64, s)
    >>> [part.shape for part in tn.linalg.svd(a, s)]
    [(4, 3, 7), (3, 7), (3, 3, 7)]
    """
    u, values, vh = factors(linalg.svd, a, session, full=as_flag("svd", "full", full))
    if as_flag("svd", "fix_gauge", fix_gauge):
        u, vh = passed_on(u, vh, column_phases(u, session), session)
    return Svd(u, values, vh)


@takes_layers
@gives_real
def svdvals(a: Tensor, session: BackendSession) -> Tensor:
    """The singular values, descending."""
    return apply(linalg.svdvals, session, tensor_argument("svdvals", a))
