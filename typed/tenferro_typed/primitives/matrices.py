"""Algebra on stacks of matrices `[m, n, *batch]`, for decompositions and derivative rules."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from ..dtypes import Complex, DType
from ..primitive import Params, Preset
from ..spec import Shape, replaced
from .products import DotGeneralConfig, dot_general
from .shape import iota, reshape

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor


@functools.cache
def product_params(rank: int, left: bool, right: bool, is_complex: bool) -> Params:
    """Those of `dot_general`, where `left` and `right` ask for an operand's adjoint."""
    batch = tuple(range(2, rank))
    config = DotGeneralConfig((int(not left),), (int(right),), batch, batch)
    return Preset([("config", config), ("conj", (left and is_complex, right and is_complex))])


def _product(x: Tensor, y: Tensor, left: bool, right: bool, s: BackendSession) -> Tensor:
    params = product_params(x.ndim, left, right, issubclass(x.dtype, Complex))
    return s._binary(dot_general, x, y, params)


def times(x: Tensor, y: Tensor, s: BackendSession) -> Tensor:
    """x y."""
    return _product(x, y, False, False, s)


def adjoint_times(x: Tensor, y: Tensor, s: BackendSession) -> Tensor:
    """xᴴ y."""
    return _product(x, y, True, False, s)


def times_adjoint(x: Tensor, y: Tensor, s: BackendSession) -> Tensor:
    """x yᴴ."""
    return _product(x, y, False, True, s)


def conjugate(x: Tensor, s: BackendSession) -> Tensor:
    """`conj`, which applies nothing to a real tensor."""
    return x.conj(s) if issubclass(x.dtype, Complex) else x


def real_part(x: Tensor, s: BackendSession) -> Tensor:
    """`real`, which applies nothing to a real tensor."""
    return x.real(s) if issubclass(x.dtype, Complex) else x


def as_dtype(x: Tensor, dtype: DType, s: BackendSession) -> Tensor:
    """`cast`, which applies nothing if the dtype is right."""
    return x if x.dtype is dtype else x.cast(dtype, s)


def transposed(x: Tensor, s: BackendSession) -> Tensor:
    """xᵀ."""
    return x.transpose((1, 0, *range(2, x.ndim)), s)


def adjoint(x: Tensor, s: BackendSession) -> Tensor:
    """xᴴ."""
    return conjugate(transposed(x, s), s)


def hermitian_part(x: Tensor, s: BackendSession) -> Tensor:
    """(x + xᴴ) / 2."""
    return x.add(adjoint(x, s), s).mul(0.5, s)


def in_shape(x: Tensor, shape: Shape, s: BackendSession) -> Tensor:
    """`reshape` with no arguments to tidy, which applies nothing if the shape is right."""
    return x if x._spec[0] == shape else s._unary(reshape, x, (("shape", shape),))


def by_row(vector: Tensor, s: BackendSession) -> Tensor:
    """A vector `[m, *batch]` that broadcasts along rows. As it is, it does so along columns."""
    return in_shape(vector, (vector.shape[0], 1, *vector.shape[1:]), s)


def scaled(x: Tensor, weights: Tensor, s: BackendSession) -> Tensor:
    """x times weights that may be real or bool: one to an entry, to a column or to a matrix."""
    return x.mul(as_dtype(weights, x.dtype, s), s)


def span(x: Tensor, axis: int, start: int, stop: int, s: BackendSession) -> Tensor:
    """A range of one axis, as a view."""
    if stop - start == x.shape[axis]:
        return x
    return x.slice(replaced((0,) * x.ndim, axis, start), replaced(x.shape, axis, stop), s)


def on_diagonal(shape: Shape, s: BackendSession) -> Tensor:
    """A mask of the diagonals, which broadcasts to `shape`."""
    rows, columns = (
        s.apply(iota, length=shape[axis]).reshape(replaced((1,) * len(shape), axis, shape[axis]), s)
        for axis in (0, 1)
    )
    return rows.eq(columns, s)


def identity_like(x: Tensor, s: BackendSession) -> Tensor:
    """Identity matrices with the shape and dtype of x."""
    return on_diagonal(x.shape, s).cast(x.dtype, s).broadcast_to(x.shape, s)


def diagonal_matrix(values: Tensor, dtype: DType, s: BackendSession) -> Tensor:
    """diag(values), in `dtype`."""
    mask = on_diagonal((values.shape[0], *values.shape), s)
    return mask.where_select(as_dtype(values, dtype, s), 0, s)
