"""Diagonals and triangles of the matrices in a tensor.

The matrices lie along `axes`, by default the first two, so that batch axes trail. A positive
`offset` names a diagonal above the main one, and a negative one a diagonal below.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from ..dtypes import Number, require_kind
from ..errors import RankMismatchError
from ..primitives.shape import iota
from ..spec import Shape, as_axes, as_int, as_ints, check_rank, other_axes, replaced, without
from ..tensor_base import NumberTensor, T, TensorBase
from .dispatch import check_session, erased, like, named, operand
from .movement import cut_along
from .walks import Walk, constant, window_at

if TYPE_CHECKING:
    from ..primitives.indexing import Dims
    from ..session import BackendSession
    from ..tensor import Tensor


class DiagonalOps(TensorBase[T]):
    """The methods of `TypedTensor` for diagonals and triangles."""

    __slots__ = ()

    @named
    def tril(
        self, session: BackendSession, *, offset: int = 0, axes: Sequence[int] = (0, 1)
    ) -> Self:
        """With zeros above the diagonal `offset` of each matrix along `axes`.

        y[i, j] = x[i, j] where j ≤ i + offset.

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> x.tril(s, offset=1).to_list()
        [[1, 2, 0], [4, 5, 6]]
        """
        return like(self, _triangle("tril", erased(self), offset, axes, session))

    @named
    def triu(
        self, session: BackendSession, *, offset: int = 0, axes: Sequence[int] = (0, 1)
    ) -> Self:
        """With zeros below the diagonal `offset` of each matrix along `axes`.

        y[i, j] = x[i, j] where j ≥ i + offset.

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> x.triu(s, offset=1).to_list()
        [[0, 2, 3], [0, 0, 6]]
        """
        return like(self, _triangle("triu", erased(self), offset, axes, session))

    @named
    def diagonal(
        self, session: BackendSession, *, offset: int = 0, axes: Sequence[int] = (0, 1)
    ) -> Self:
        """y[i, ...] = x[i, i + offset, ...]. The diagonal is axis 0, and the other axes follow.

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> x.diagonal(s, offset=1).to_list()
        [2, 6]
        >>> batch = tn.zeros((3, 3, 5), tn.float64, s)
        >>> batch.diagonal(s).shape
        (3, 5)
        """
        return like(self, _diagonal("diagonal", erased(self), offset, axes, session))

    @named
    def trace(
        self: NumberTensor,
        session: BackendSession,
        *,
        offset: int = 0,
        axes: Sequence[int] = (0, 1),
    ) -> NumberTensor:
        """The sum of `diagonal`.

        y[...] = Σ x[i, i + offset, ...].

        >>> x = tn.TypedTensor.from_list([[1, 2], [3, 4]], tn.int64)
        >>> x.trace(s).item()
        5
        """
        require_kind("trace", self.dtype, Number)
        entries = _diagonal("trace", erased(self), offset, axes, session)
        return like(self, entries.reduce_sum(0, session))

    @named
    def embed_diagonal(
        self, session: BackendSession, *, offset: int = 0, axes: Sequence[int] = (0, 1)
    ) -> Self:
        """Square matrices along the result's `axes`, zero but for axis 0 on their diagonal.

        y[i, i + offset, ...] = x[i, ...].

        >>> x = tn.TypedTensor.from_list([1, 2], tn.int64)
        >>> x.embed_diagonal(s, offset=1).to_list()
        [[0, 1, 0], [0, 0, 2], [0, 0, 0]]
        """
        op = "embed_diagonal"
        check_session(op, session)
        check_rank(op, self.shape, 1)
        side, shape = self.shape[0] + abs(as_int(op, "offset", offset)), list(self.shape[1:])
        for axis in sorted(_matrix_axes(op, (1, *self.shape), axes)):
            shape.insert(axis, side)
        zeros = constant(op, 0, tuple(shape), self.dtype, session)
        return like(self, _with_diagonal(op, zeros, self, offset, axes, session))

    @named
    def diagonal_scatter(
        self,
        values: Self | complex,
        session: BackendSession,
        *,
        offset: int = 0,
        axes: Sequence[int] = (0, 1),
    ) -> Self:
        """With `values` at the places that `diagonal` reads.

        y[i, i + offset, ...] = values[i, ...].

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> values = tn.TypedTensor.from_list([-1, -2], tn.int64)
        >>> x.diagonal_scatter(values, s).to_list()
        [[-1, 2, 3], [4, -2, 6]]
        """
        written = _with_diagonal("diagonal_scatter", erased(self), values, offset, axes, session)
        return like(self, written)


def _matrix_axes(op: str, shape: Shape, axes: Sequence[int]) -> Shape:
    check_rank(op, shape, 2)
    given = as_ints(op, "axes", axes)
    if len(given) != 2:
        raise RankMismatchError(f"{op}: axes must name the rows and the columns, got {given}")
    return as_axes(op, given, len(shape))


def _triangle(op: str, x: Tensor, offset: int, axes: Sequence[int], s: BackendSession) -> Tensor:
    check_session(op, s)
    pair = _matrix_axes(op, x.shape, axes)
    height, width = (x.shape[axis] for axis in pair)
    offset = min(max(as_int(op, "offset", offset), -height), width)
    if x.size == 0:
        return x.contiguous(s)
    rows, columns = (
        s.apply(iota, length=x.shape[axis]).reshape(replaced((1,) * x.ndim, axis, x.shape[axis]), s)
        for axis in pair
    )
    edge = rows.add(offset, s)
    kept = columns.le(edge, s) if op == "tril" else columns.ge(edge, s)
    return kept.where_select(x, operand(op, 0, x.dtype, s), s)


def _locate(
    op: str, shape: Shape, offset: int, axes: Sequence[int]
) -> tuple[Shape, dict[int, int], Dims]:
    """A diagonal's shape, its start on the axis where that is not 0, and how it walks `shape`."""
    rows, columns = pair = _matrix_axes(op, shape, axes)
    offset = as_int(op, "offset", offset)
    shifted, other = (columns, rows) if offset > 0 else (rows, columns)
    start = min(abs(offset), shape[shifted])
    length = min(shape[shifted] - start, shape[other])
    batch = other_axes(len(shape), pair)
    dims = tuple(0 if axis in pair else batch.index(axis) + 1 for axis in range(len(shape)))
    return (length, *without(shape, pair)), {shifted: start} if start else {}, dims


def _diagonal(op: str, x: Tensor, offset: int, axes: Sequence[int], s: BackendSession) -> Tensor:
    check_session(op, s)
    domain, starts, dims = _locate(op, x.shape, offset, axes)
    for axis, start in starts.items():
        x = cut_along(x, start, x.shape[axis], axis, s)
    return Walk(domain, (), (), dims).read(x, s)


def _with_diagonal(
    op: str, x: Tensor, values: object, offset: int, axes: Sequence[int], s: BackendSession
) -> Tensor:
    check_session(op, s)
    return window_at(op, *_locate(op, x.shape, offset, axes), s).write(op, x, values, "set", s)
