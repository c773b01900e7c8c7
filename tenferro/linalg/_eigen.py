"""Eigenvalues and eigenvectors."""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from typing import Any, Generic, NamedTuple, overload

from tenferro_typed.dtypes import Inexact, complex64, complex128, float32, float64
from tenferro_typed.ops.dispatch import apply, named, tensor_argument
from tenferro_typed.primitives import linalg
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import as_flag
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import TensorBase

from .._signatures import E, F, gives_complex, gives_real
from .._tracing.layers import takes_layers
from ._calling import factors
from ._gauge import fixed_columns


class Eigh(NamedTuple, Generic[E, F]):
    """a = vectors diag(values) vectorsᴴ, with the values ascending."""

    values: TypedTensor[F]
    vectors: TypedTensor[E]


class Eig(NamedTuple, Generic[E]):
    """a vectors = vectors diag(values), with each vector of unit length."""

    values: TypedTensor[E]
    vectors: TypedTensor[E]


@overload
def eigh(
    a: TypedTensor[complex64], session: BackendSession, *, fix_gauge: bool = False
) -> Eigh[complex64, float32]: ...
@overload
def eigh(
    a: TypedTensor[complex128], session: BackendSession, *, fix_gauge: bool = False
) -> Eigh[complex128, float64]: ...
@overload
def eigh(a: TypedTensor[F], session: BackendSession, *, fix_gauge: bool = False) -> Eigh[F, F]: ...
@overload
def eigh(
    a: TypedTensor[E], session: BackendSession, *, fix_gauge: bool = False
) -> Eigh[E, Any]: ...
@takes_layers
@named
def eigh(a: Tensor, session: BackendSession, *, fix_gauge: bool = False) -> Eigh[Any, Any]:
    """The eigenvalues and orthonormal eigenvectors of the Hermitian matrix (a + aᴴ) / 2.

    `fix_gauge` makes the largest entry of each vector positive.

    The values ascend, and column j of the vectors belongs to value j.

    >>> a = tn.TypedTensor.from_list([[5, 0], [0, 2]], tn.float64)
    >>> values, vectors = tn.linalg.eigh(a, s, fix_gauge=True)
    >>> values.to_list(), vectors.to_list()
    ([2.0, 5.0], [[0.0, 1.0], [1.0, 0.0]])
    """
    values, vectors = factors(linalg.eigh, a, session)
    if as_flag("eigh", "fix_gauge", fix_gauge):
        vectors = fixed_columns(vectors, session)
    return Eigh(values, vectors)


@takes_layers
@gives_real
def eigvalsh(a: Tensor, session: BackendSession) -> Tensor:
    """The eigenvalues of (a + aᴴ) / 2, ascending."""
    return apply(linalg.eigvalsh, session, tensor_argument("eigvalsh", a))


@overload
def eig(
    a: TensorBase[float32 | complex64], session: BackendSession, *, fix_gauge: bool = False
) -> Eig[complex64]: ...
@overload
def eig(
    a: TensorBase[float64 | complex128], session: BackendSession, *, fix_gauge: bool = False
) -> Eig[complex128]: ...
@overload
def eig(
    a: TensorBase[Inexact], session: BackendSession, *, fix_gauge: bool = False
) -> Eig[Any]: ...
@takes_layers
@named
def eig(a: Any, session: BackendSession, *, fix_gauge: bool = False) -> Eig[Any]:
    """The complex eigenvalues, in no set order, and right eigenvectors of any square matrix.

    `fix_gauge` makes the largest entry of each vector positive.
    """
    values, vectors = factors(linalg.eig, a, session)
    if as_flag("eig", "fix_gauge", fix_gauge):
        vectors = fixed_columns(vectors, session)
    return Eig(values, vectors)


@takes_layers
@gives_complex
def eigvals(a: Tensor, session: BackendSession) -> Tensor:
    """The complex eigenvalues of any square matrix, in no set order."""
    return apply(linalg.eigvals, session, tensor_argument("eigvals", a))
