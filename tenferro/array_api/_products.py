"""Products of matrices and vectors, whose batch axes lead."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, overload

from tenferro_typed.dtypes import Number
from tenferro_typed.errors import ShapeMismatchError
from tenferro_typed.primitives.products import DotGeneralConfig
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import broadcast_shapes, check_rank
from tenferro_typed.tensor import Tensor
from tenferro_typed.tensor_base import T

from ._base import ArrayBase, N, standard
from ._promotion import binary, together

if TYPE_CHECKING:
    from ._array import Array
    from ._signatures import Product

Contracted: TypeAlias = int | tuple[Sequence[int], Sequence[int]]


def batch_last(op: str, x: Tensor, s: BackendSession) -> Tensor:
    """`[*batch, m, n]` as `[m, n, *batch]`."""
    rank = x.ndim
    if rank == 2:
        return x
    check_rank(op, x.shape, 2)
    return x.transpose((rank - 2, rank - 1, *range(rank - 2)), s)


def batch_first(x: Tensor, count: int, s: BackendSession) -> Tensor:
    """With the first `count` axes moved behind the batch."""
    rank = x.ndim
    return x if rank == count else x.transpose((*range(count, rank), *range(count)), s)


def _multiplied(x: Tensor, y: Tensor, s: BackendSession) -> Tensor:
    """The matrix product over the last two axes. A vector has no rows, or no columns."""
    op, left, right = "matmul", x._spec[0], y._spec[0]
    if len(left) == len(right) == 2:
        return x.matmul(y, s)
    check_rank(op, left, 1)
    check_rank(op, right, 1)
    inner = max(len(right) - 2, 0)
    if left[-1] != right[inner]:
        raise ShapeMismatchError(
            f"{op}: the last axis of {left} must match axis {inner} of {right}"
        )
    if len(left) <= 2 or len(right) <= 2:
        z = x.dot_general(y, DotGeneralConfig((len(left) - 1,), (inner,)), s)
        return z.moveaxis(0, -2, s) if len(left) == 2 and inner else z
    batch = broadcast_shapes(op, left[:-2], right[:-2])
    x, y = (z if z.shape[:-2] == batch else z.broadcast_to(batch + z.shape[-2:], s) for z in (x, y))
    paired = range(len(batch))
    config = DotGeneralConfig((len(batch) + 1,), (len(batch),), paired, paired)
    return batch_first(x.dot_general(y, config, s), 2, s)


class Products:
    """The functions that a namespace shares with its `linalg`."""

    matmul: Product = staticmethod(binary("matmul", _multiplied))

    @standard
    def matrix_transpose(self, x: Array[T], /) -> Array[T]:
        """With the last two axes exchanged."""
        check_rank("matrix_transpose", x._value.shape, 2)
        return x._holding(x._value.swapaxes(-1, -2, x._session))

    @overload
    def tensordot(self, x1: Array[N], x2: Array[N], /, *, axes: Contracted = 2) -> Array[N]: ...
    @overload
    def tensordot(
        self, x1: ArrayBase[Number], x2: ArrayBase[Number], /, *, axes: Contracted = 2
    ) -> Array[Any]: ...
    @standard
    def tensordot(self, x1: Any, x2: Any, /, *, axes: Contracted = 2) -> Array[Any]:
        """Contract the last `axes` axes of x1 with the first of x2, or a pair of lists of axes."""
        lead, (x, y) = together("tensordot", (x1, x2))
        return lead._holding(x.tensordot(y, axes, lead._session))

    @overload
    def vecdot(self, x1: Array[N], x2: Array[N], /, *, axis: int = -1) -> Array[N]: ...
    @overload
    def vecdot(
        self, x1: ArrayBase[Number], x2: ArrayBase[Number], /, *, axis: int = -1
    ) -> Array[Any]: ...
    @standard
    def vecdot(self, x1: Any, x2: Any, /, *, axis: int = -1) -> Array[Any]:
        """The sum of conj(x1) x2 along an axis. The others broadcast."""
        lead, (x, y) = together("vecdot", (x1, x2))
        return lead._holding(x.vecdot(y, axis, lead._session))
