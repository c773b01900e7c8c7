"""The `linalg` extension. Matrices lie along the last two axes, where ours have the first two."""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, overload

from tenferro_typed.dtypes import (
    Floating,
    Inexact,
    MadeOf,
    Number,
    complex64,
    complex128,
    float32,
    float64,
    int64,
    real_dtype,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import broadcast_shapes, check_choice, check_rank
from tenferro_typed.tensor import Tensor
from tenferro_typed.tensor_base import T, U

from .. import linalg
from .._gaps import largest, reciprocal_above
from ._array import Array
from ._base import AnyArray, ArrayBase, Axes, E, F, N, Z, standard
from ._products import Products, batch_first, batch_last
from ._promotion import NUMBERS, converted, innermost, tensor_on, together
from ._statistics import widened

MatrixOrder: TypeAlias = float | Literal["fro", "nuc"]
Tolerance: TypeAlias = float | ArrayBase[Floating] | None


class Eig(NamedTuple, Generic[T, U]):
    """The result of `eig` and `eigh`."""

    eigenvalues: Array[U]
    eigenvectors: Array[T]


class Qr(NamedTuple, Generic[T]):
    """The result of `qr`."""

    Q: Array[T]
    R: Array[T]


class Slogdet(NamedTuple, Generic[T, U]):
    """The result of `slogdet`."""

    sign: Array[T]
    logabsdet: Array[U]


class Svd(NamedTuple, Generic[T, F]):
    """The result of `svd`."""

    U: Array[T]
    S: Array[F]
    Vh: Array[T]


def for_each_matrix(function: Callable[..., Tensor], x: AnyArray, **options: object) -> Array[Any]:
    """A function of trailing batches, for each matrix of x."""
    y, s = x._value, x._session
    result = function(batch_last("linalg", y, s), s, **options)
    return x._holding(batch_first(result, result.ndim - y.ndim + 2, s))


def _factors(
    function: Callable[..., Iterable[Tensor]], x: AnyArray, **options: object
) -> list[Any]:
    """As `for_each_matrix`, for a function with several results."""
    y, s = x._value, x._session
    results = function(batch_last("linalg", y, s), s, **options)
    return [x._holding(batch_first(z, z.ndim - y.ndim + 2, s)) for z in results]


def with_batch(x: Tensor, batch: tuple[int, ...], s: BackendSession) -> Tensor:
    """`[*batch, m, n]` as `[m, n, *batch]`, where its own batch broadcasts to that."""
    whole = x if x.shape[:-2] == batch else x.broadcast_to(batch + x.shape[-2:], s)
    return batch_last("linalg", whole, s)


def _with_tolerances(x: AnyArray, rtol: AnyArray) -> tuple[AnyArray, Tensor, Tensor]:
    """The innermost array, the matrices in our layout, and a tolerance for each."""
    lead = innermost("linalg", (x, rtol))
    s = lead._session
    a, shares = tensor_on("linalg", x, s), tensor_on("linalg", rtol, s)
    check_rank("linalg", a.shape, 2)
    batch = broadcast_shapes("linalg", a.shape[:-2], shares.shape)
    return lead, with_batch(a, batch, s), converted(shares, real_dtype(a.dtype), s)


def _upper_cholesky(a: Tensor, s: BackendSession) -> Tensor:
    return linalg.cholesky(a, s).adjoint(s)


class Linalg(Products):
    """`xp.linalg`."""

    @standard
    def cholesky(self, x: Array[E], /, *, upper: bool = False) -> Array[E]:
        """The lower triangular l with l lᴴ = (x + xᴴ) / 2, or with `upper` its adjoint."""
        return for_each_matrix(_upper_cholesky if upper else linalg.cholesky, x)

    @overload
    def cross(self, x1: Array[N], x2: Array[N], /, *, axis: int = -1) -> Array[N]: ...
    @overload
    def cross(
        self, x1: ArrayBase[Number], x2: ArrayBase[Number], /, *, axis: int = -1
    ) -> Array[Any]: ...
    @standard
    def cross(self, x1: Any, x2: Any, /, *, axis: int = -1) -> Array[Any]:
        """The cross product along an axis of extent 3. The others broadcast."""
        lead, (x, y) = together("cross", (x1, x2))
        return lead._holding(x.cross(y, axis, lead._session))

    @standard
    def det(self, x: Array[E], /) -> Array[E]:
        """The determinant."""
        return for_each_matrix(linalg.det, x)

    @standard
    def diagonal(self, x: Array[T], /, *, offset: int = 0) -> Array[T]:
        """The diagonal `offset` of each matrix."""
        y, s = x._value, x._session
        check_rank("diagonal", y.shape, 2)
        return x._holding(batch_first(y.diagonal(s, offset=offset, axes=(-2, -1)), 1, s))

    @overload
    def eig(self, x: Array[Z], /) -> Eig[Z, Z]: ...
    @overload
    def eig(self, x: Array[float32], /) -> Eig[complex64, complex64]: ...
    @overload
    def eig(self, x: Array[float64], /) -> Eig[complex128, complex128]: ...
    @standard
    def eig(self, x: AnyArray, /) -> Eig[Any, Any]:
        """The complex eigenvalues, in no set order, and right eigenvectors."""
        return Eig(*_factors(linalg.eig, x))

    @overload
    def eigvals(self, x: Array[Z], /) -> Array[Z]: ...
    @overload
    def eigvals(self, x: Array[float32], /) -> Array[complex64]: ...
    @overload
    def eigvals(self, x: Array[float64], /) -> Array[complex128]: ...
    @standard
    def eigvals(self, x: AnyArray, /) -> Array[Any]:
        """The complex eigenvalues, in no set order."""
        return for_each_matrix(linalg.eigvals, x)

    @overload
    def eigh(self, x: Array[F], /) -> Eig[F, F]: ...
    @overload
    def eigh(self, x: Array[complex64], /) -> Eig[complex64, float32]: ...
    @overload
    def eigh(self, x: Array[complex128], /) -> Eig[complex128, float64]: ...
    @standard
    def eigh(self, x: AnyArray, /) -> Eig[Any, Any]:
        """The eigenvalues of (x + xᴴ) / 2, ascending, and orthonormal eigenvectors."""
        return Eig(*_factors(linalg.eigh, x))

    @overload
    def eigvalsh(self, x: Array[F], /) -> Array[F]: ...
    @overload
    def eigvalsh(self, x: ArrayBase[MadeOf[U]], /) -> Array[U]: ...
    @standard
    def eigvalsh(self, x: AnyArray, /) -> Array[Any]:
        """The eigenvalues of (x + xᴴ) / 2, ascending."""
        return for_each_matrix(linalg.eigvalsh, x)

    @standard
    def inv(self, x: Array[E], /) -> Array[E]:
        """The inverse."""
        return for_each_matrix(linalg.inv, x)

    @overload
    def matrix_norm(
        self, x: Array[F], /, *, keepdims: bool = False, ord: MatrixOrder = "fro"
    ) -> Array[F]: ...
    @overload
    def matrix_norm(
        self, x: ArrayBase[MadeOf[U]], /, *, keepdims: bool = False, ord: MatrixOrder = "fro"
    ) -> Array[U]: ...
    @standard
    def matrix_norm(
        self, x: AnyArray, /, *, keepdims: bool = False, ord: MatrixOrder = "fro"
    ) -> Array[Any]:
        """A norm of each matrix: "fro", "nuc", or 1, 2 or inf with either sign."""
        norms = for_each_matrix(linalg.matrix_norm, x, ord=ord)
        return x._holding(norms._value.unsqueeze((-2, -1), x._session)) if keepdims else norms

    @standard
    def matrix_power(self, x: Array[E], n: int, /) -> Array[E]:
        """Each matrix to an integer power, which may be negative."""
        return for_each_matrix(lambda a, s: linalg.matrix_power(a, n, s), x)

    @standard
    def matrix_rank(self, x: ArrayBase[Inexact], /, *, rtol: Tolerance = None) -> Array[int64]:
        """The number of singular values above `rtol` times the largest."""
        if rtol is None or isinstance(rtol, NUMBERS):
            return for_each_matrix(linalg.matrix_rank, x, rtol=rtol)
        lead, a, shares = _with_tolerances(x, rtol)
        s = lead._session
        values = linalg.svdvals(a.stop_gradient(s), s)
        return lead._holding(values.gt(largest(values, s).mul(shares, s), s).count_nonzero(0, s))

    @overload
    def outer(self, x1: Array[N], x2: Array[N], /) -> Array[N]: ...
    @overload
    def outer(self, x1: ArrayBase[Number], x2: ArrayBase[Number], /) -> Array[Any]: ...
    @standard
    def outer(self, x1: Any, x2: Any, /) -> Array[Any]:
        """The matrix of x1[i] x2[j] for two vectors."""
        lead, (x, y) = together("outer", (x1, x2))
        return lead._holding(x.outer(y, lead._session))

    @standard
    def pinv(self, x: Array[E], /, *, rtol: Tolerance = None) -> Array[E]:
        """The pseudoinverse, over the singular values above `rtol` times the largest."""
        if rtol is None or isinstance(rtol, NUMBERS):
            return for_each_matrix(linalg.pinv, x, rtol=rtol)
        lead, a, shares = _with_tolerances(x, rtol)
        s = lead._session
        u, values, vh = linalg.svd(a, s)
        inverses = reciprocal_above(values, largest(values, s).mul(shares, s), s)
        adjoint = u.mul(converted(inverses, a.dtype, s), s).batch_matmul(vh, s)
        return lead._holding(batch_first(adjoint.adjoint(s), 2, s))

    @standard
    def qr(self, x: Array[E], /, *, mode: Literal["reduced", "complete"] = "reduced") -> Qr[E]:
        """x = Q R, where Q has orthonormal columns and R is upper triangular."""
        check_choice("qr", "mode", mode, ("reduced", "complete"))
        return Qr(*_factors(linalg.qr, x, full=mode == "complete"))

    @overload
    def slogdet(self, x: Array[F], /) -> Slogdet[F, F]: ...
    @overload
    def slogdet(self, x: Array[complex64], /) -> Slogdet[complex64, float32]: ...
    @overload
    def slogdet(self, x: Array[complex128], /) -> Slogdet[complex128, float64]: ...
    @standard
    def slogdet(self, x: AnyArray, /) -> Slogdet[Any, Any]:
        """The determinant's sign or phase, and the log of its magnitude."""
        return Slogdet(*_factors(linalg.slogdet, x))

    @overload
    def solve(self, x1: Array[E], x2: Array[E], /) -> Array[E]: ...
    @overload
    def solve(self, x1: ArrayBase[Inexact], x2: ArrayBase[Inexact], /) -> Array[Any]: ...
    @standard
    def solve(self, x1: Any, x2: Any, /) -> Array[Any]:
        """y with x1 y = x2. x2 is one vector, or matrices whose batch broadcasts with x1's."""
        lead, (a, b) = together("solve", (x1, x2))
        s = lead._session
        if a.ndim == 2 and b.ndim <= 2:
            return lead._holding(linalg.solve(a, b, s))
        check_rank("solve", a.shape, 2)
        columns = b.unsqueeze(1, s) if b.ndim == 1 else b
        batch = broadcast_shapes("solve", a.shape[:-2], columns.shape[:-2])
        y = batch_first(
            linalg.solve(with_batch(a, batch, s), with_batch(columns, batch, s), s), 2, s
        )
        return lead._holding(y.squeeze(-1, s) if b.ndim == 1 else y)

    @overload
    def svd(self, x: Array[F], /, *, full_matrices: bool = True) -> Svd[F, F]: ...
    @overload
    def svd(
        self, x: Array[complex64], /, *, full_matrices: bool = True
    ) -> Svd[complex64, float32]: ...
    @overload
    def svd(
        self, x: Array[complex128], /, *, full_matrices: bool = True
    ) -> Svd[complex128, float64]: ...
    @standard
    def svd(self, x: AnyArray, /, *, full_matrices: bool = True) -> Svd[Any, Any]:
        """x = U diag(S) Vh. With `full_matrices`, U and Vh are square."""
        return Svd(*_factors(linalg.svd, x, full=full_matrices))

    @overload
    def svdvals(self, x: Array[F], /) -> Array[F]: ...
    @overload
    def svdvals(self, x: ArrayBase[MadeOf[U]], /) -> Array[U]: ...
    @standard
    def svdvals(self, x: AnyArray, /) -> Array[Any]:
        """The singular values, descending."""
        return for_each_matrix(linalg.svdvals, x)

    @overload
    def trace(self, x: Array[E], /, *, offset: int = 0, dtype: None = None) -> Array[E]: ...
    @overload
    def trace(self, x: ArrayBase[Number], /, *, offset: int = 0, dtype: type[N]) -> Array[N]: ...
    @overload
    def trace(
        self, x: ArrayBase[Number], /, *, offset: int = 0, dtype: None = None
    ) -> Array[Any]: ...
    @standard
    def trace(self, x: AnyArray, /, *, offset: int = 0, dtype: Any = None) -> Array[Any]:
        """The `sum` of `diagonal`."""
        y, s = widened(x, dtype), x._session
        check_rank("trace", y.shape, 2)
        return x._holding(y.trace(s, offset=offset, axes=(-2, -1)))

    @overload
    def vector_norm(
        self, x: Array[F], /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
    ) -> Array[F]: ...
    @overload
    def vector_norm(
        self,
        x: ArrayBase[MadeOf[U]],
        /,
        *,
        axis: Axes = None,
        keepdims: bool = False,
        ord: float = 2,
    ) -> Array[U]: ...
    @standard
    def vector_norm(
        self, x: AnyArray, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
    ) -> Array[Any]:
        """sum(abs(x)^ord)^(1/ord) over all of `axis` together."""
        return x._holding(x._value.norm(axis, x._session, ord=ord, keepdims=keepdims))
