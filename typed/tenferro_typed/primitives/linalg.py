"""Factorisations of stacks of matrices `[m, n, *batch]`, with k = min(m, n).

Every kernel raises a `NumericalError` that names the batch entry for an operand that holds inf or
NaN, and for an algorithm that does not converge. Signs and phases of vectors are the backend's.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..dtypes import DType, complex64, complex128, float32, float64, int64, real_dtype
from ..errors import RankMismatchError, ShapeMismatchError, UnsupportedDTypeError
from ..primitive import Primitive
from ..spec import Shape, TensorSpec, check_same_dtype, checked_spec
from .composing import composite
from .matrices import adjoint_times, by_row, scaled, span

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor

FULL_PRECISION: tuple[DType, ...] = (float32, float64, complex64, complex128)


def complex_dtype(dtype: DType) -> DType:
    """The complex dtype of the same precision."""
    return complex128 if real_dtype(dtype) is float64 else complex64


def check_precision(op: str, dtype: DType) -> None:
    """Refuse the dtypes that LAPACK and FFT libraries lack."""
    if dtype not in FULL_PRECISION:
        raise UnsupportedDTypeError(
            f"{op}: needs float32, float64, complex64 or complex128, got {dtype}; `cast` it first"
        )


def matrix_shape(op: str, a: TensorSpec, *, square: bool = False) -> tuple[int, int, Shape]:
    """The rows, the columns and the batch shape of a valid operand."""
    check_precision(op, a.dtype)
    if a.ndim < 2:
        raise RankMismatchError(f"{op}: needs matrices [m, n, *batch], got shape {a.shape}")
    if square and a.shape[0] != a.shape[1]:
        raise ShapeMismatchError(
            f"{op}: needs square matrices [n, n, *batch], got shape {a.shape}; batch axes come last"
        )
    return a.shape[0], a.shape[1], a.shape[2:]


def check_system(op: str, a: TensorSpec, b: TensorSpec) -> None:
    """Refuse right-hand sides `[m, r, *batch]` that do not fit the matrices."""
    check_same_dtype(op, a.dtype, b.dtype)
    if b.ndim != a.ndim or b.shape[0] != a.shape[0] or b.shape[2:] != a.shape[2:]:
        raise ShapeMismatchError(
            f"{op}: b of shape {b.shape} needs the rows and the batch shape of a, {a.shape}"
        )


def _primitive(rule: Callable[..., Any], *, several: bool = True) -> Primitive:
    name = rule.__name__.strip("_").removesuffix("_rule")
    return Primitive(name, functools.partial(rule, name), multiple_results=several)


def _svdvals_rule(op: str, a: TensorSpec) -> TensorSpec:
    m, n, batch = matrix_shape(op, a)
    return TensorSpec((min(m, n), *batch), real_dtype(a.dtype))


def _svd_rule(op: str, a: TensorSpec, *, full: bool) -> tuple[TensorSpec, ...]:
    m, n, batch = matrix_shape(op, a)
    u = checked_spec(op, (m, m if full else min(m, n), *batch), a.dtype)
    vh = checked_spec(op, (n if full else min(m, n), n, *batch), a.dtype)
    return u, _svdvals_rule(op, a), vh


def _partial_svd_rule(a: TensorSpec, *, count: int) -> tuple[TensorSpec, ...]:
    (m, n, batch), real = matrix_shape("partial_svd", a), real_dtype(a.dtype)
    u, vh = TensorSpec((m, count, *batch), a.dtype), TensorSpec((count, n, *batch), a.dtype)
    return u, TensorSpec((count, *batch), real), vh, TensorSpec(batch, real)


def _qr_rule(op: str, a: TensorSpec, *, full: bool) -> tuple[TensorSpec, ...]:
    m, n, batch = matrix_shape(op, a)
    k = m if full else min(m, n)
    return checked_spec(op, (m, k, *batch), a.dtype), TensorSpec((k, n, *batch), a.dtype)


def _lu_rule(op: str, a: TensorSpec) -> tuple[TensorSpec, ...]:
    m, _, batch = matrix_shape(op, a)
    return checked_spec(op, (m, m, *batch), a.dtype), *_qr_rule(op, a, full=False)


def _square_rule(op: str, a: TensorSpec) -> TensorSpec:
    matrix_shape(op, a, square=True)
    return a


def _eigvalsh_rule(op: str, a: TensorSpec) -> TensorSpec:
    return _svdvals_rule(op, _square_rule(op, a))


def _eigh_rule(op: str, a: TensorSpec) -> tuple[TensorSpec, ...]:
    return _eigvalsh_rule(op, a), a


def _eigvals_rule(op: str, a: TensorSpec) -> TensorSpec:
    return TensorSpec(_square_rule(op, a).shape[1:], complex_dtype(a.dtype))


def _eig_rule(op: str, a: TensorSpec) -> tuple[TensorSpec, ...]:
    return _eigvals_rule(op, a), checked_spec(op, a.shape, complex_dtype(a.dtype))


def _solve_rule(op: str, a: TensorSpec, b: TensorSpec) -> TensorSpec:
    check_system(op, _square_rule(op, a), b)
    return b


def _triangular_solve_rule(
    op: str, a: TensorSpec, b: TensorSpec, *, lower: bool, adjoint: bool, unit_diagonal: bool
) -> TensorSpec:
    return _solve_rule(op, a, b)


def _pivots_rule(op: str, a: TensorSpec) -> TensorSpec:
    return TensorSpec(_square_rule(op, a).shape[1:], a.dtype)


def _det_rule(op: str, a: TensorSpec) -> TensorSpec:
    return TensorSpec(_square_rule(op, a).shape[2:], a.dtype)


def _slogdet_rule(a: TensorSpec) -> tuple[TensorSpec, ...]:
    sign = _det_rule("slogdet", a)
    return sign, TensorSpec(sign.shape, real_dtype(a.dtype))


svd = _primitive(_svd_rule)
"""u, s, vh with a = u diag(s) vh and s descending. With `full`, u and vh are square."""

qr = _primitive(_qr_rule)
"""q, r with a = q r, where r is upper triangular with a real diagonal. With `full`, q is square."""

lu = _primitive(_lu_rule)
"""p, l, u with a = p l u by partial pivoting, where l has a unit diagonal. a may be singular."""

eigh = _primitive(_eigh_rule)
"""The ascending values and orthonormal vectors of (a + aᴴ) / 2."""

eig = _primitive(_eig_rule)
"""Complex values in any order, and right eigenvectors of unit length."""

cholesky = Primitive("cholesky", functools.partial(_square_rule, "cholesky"))
"""The lower factor of (a + aᴴ) / 2. One that is not positive definite is a `NumericalError`."""

triangular_solve = _primitive(_triangular_solve_rule, several=False)
"""x with t x = b, or tᴴ x = b, for a triangle t of a. A zero pivot is a `NumericalError`."""

expm = Primitive("expm", functools.partial(_square_rule, "expm"))
"""The matrix exponential. How often it squares depends on values, so it is no composite."""


@composite(_svdvals_rule)
def svdvals(s: BackendSession, a: Tensor) -> Tensor:
    """The values of `svd`."""
    return s.apply_many(svd, a, full=False)[1]


def _partial_svd(s: BackendSession, a: Tensor, *, count: int) -> tuple[Tensor, ...]:
    u, values, vh = s.apply_many(svd, a, full=False)
    kept = [span(x, axis, 0, count, s).contiguous(s) for x, axis in ((u, 1), (values, 0), (vh, 0))]
    return *kept, span(values, 0, count, values.shape[0], s).norm(0, s)


partial_svd = Primitive(
    "partial_svd", _partial_svd_rule, decomposition=_partial_svd, multiple_results=True
)
"""The first `count` triplets of `svd`, and the norm of the other values. A kernel may iterate."""


@composite(_eigvalsh_rule)
def eigvalsh(s: BackendSession, a: Tensor) -> Tensor:
    """The values of `eigh`."""
    return s.apply_many(eigh, a)[0]


@composite(_eigvals_rule)
def eigvals(s: BackendSession, a: Tensor) -> Tensor:
    """The values of `eig`."""
    return s.apply_many(eig, a)[0]


@composite(_solve_rule)
def solve(s: BackendSession, a: Tensor, b: Tensor) -> Tensor:
    """x with a x = b."""
    p, lower, upper = s.apply_many(lu, a)
    b = adjoint_times(p, b, s)
    b = s.apply(triangular_solve, lower, b, lower=True, adjoint=False, unit_diagonal=True)
    return s.apply(triangular_solve, upper, b, lower=False, adjoint=False, unit_diagonal=False)


@composite(_pivots_rule)
def pivots(s: BackendSession, a: Tensor) -> Tensor:
    """The diagonal of `lu`'s u, with any signs that make its product the determinant."""
    p, _, upper = s.apply_many(lu, a)
    if a.size == 0:
        return upper.diagonal(s)
    # Each pair of rows that the permutation puts out of order flips the sign once.
    rows = p.abs(s).argmax(0, s)
    flips = by_row(rows, s).gt(rows, s).cast(int64, s).triu(s).reduce_sum(0, s)
    return scaled(upper.diagonal(s), flips.rem(2, s).mul(-2, s).add(1, s), s)


def _sign_and_logarithm(factors: Tensor, s: BackendSession) -> tuple[Tensor, Tensor]:
    return factors.sign(s).reduce_prod(0, s), factors.abs(s).log(s).reduce_sum(0, s)


@composite(_det_rule)
def det(s: BackendSession, a: Tensor) -> Tensor:
    """The product of the pivots, through logarithms where it left the range on the way."""
    factors = s.apply(pivots, a)
    product = factors.reduce_prod(0, s)
    sign, logarithm = _sign_and_logarithm(factors, s)
    in_range = product.is_finite(s).logical_and(product.ne(0, s), s)
    return in_range.where_select(product, scaled(sign, logarithm.exp(s), s), s)


slogdet = Primitive(
    "slogdet",
    _slogdet_rule,
    decomposition=lambda s, a: _sign_and_logarithm(s.apply(pivots, a), s),
    multiple_results=True,
)
