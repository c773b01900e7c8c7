"""Determinants."""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from typing import Any, Generic, NamedTuple, overload

from tenferro_typed.dtypes import complex64, complex128, float32, float64
from tenferro_typed.ops.dispatch import apply, named, tensor_argument
from tenferro_typed.primitives import linalg
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor

from .._signatures import E, F
from .._tracing.layers import takes_layers
from ._calling import factors


class Slogdet(NamedTuple, Generic[E, F]):
    """det a = sign exp(logabsdet)."""

    sign: TypedTensor[E]
    logabsdet: TypedTensor[F]


@takes_layers
@named
def det(a: TypedTensor[E], session: BackendSession) -> TypedTensor[E]:
    """The determinant. Its first and second derivatives are right at singular matrices too."""
    return apply(linalg.det, session, tensor_argument("det", a))


@overload
def slogdet(a: TypedTensor[complex64], session: BackendSession) -> Slogdet[complex64, float32]: ...
@overload
def slogdet(
    a: TypedTensor[complex128], session: BackendSession
) -> Slogdet[complex128, float64]: ...
@overload
def slogdet(a: TypedTensor[F], session: BackendSession) -> Slogdet[F, F]: ...
@overload
def slogdet(a: TypedTensor[E], session: BackendSession) -> Slogdet[E, Any]: ...
@takes_layers
@named
def slogdet(a: Tensor, session: BackendSession) -> Slogdet[Any, Any]:
    """The determinant's sign or phase, and the log of its magnitude: 0 and -inf if it is zero."""
    return Slogdet(*factors(linalg.slogdet, a, session))
