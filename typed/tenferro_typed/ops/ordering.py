"""Sorting, and the positions of extremes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from ..dtypes import Real, bool_, int64
from ..primitives import ordering
from ..spec import as_axes, as_axis, as_flag, as_int
from ..tensor_base import OrderedTensor, T, TensorBase
from .dispatch import along, erased, like, named, unary
from .reductions import with_kept_axes

if TYPE_CHECKING:
    from ..primitive import Primitive
    from ..session import BackendSession
    from ..tensor import Tensor, TypedTensor

_Values = TypeVar("_Values")


class TopK(NamedTuple, Generic[_Values]):
    """The result of `topk`: the chosen elements, and their indices along the axis."""

    values: _Values
    indices: TypedTensor[int64]


def _position(
    primitive: Primitive, x: Tensor, axis: int | None, keepdims: bool, s: BackendSession
) -> Tensor:
    op = primitive.name
    keepdims = as_flag(op, "keepdims", keepdims)
    if axis is None:
        found = along(primitive, x.reshape((x.size,), s), 0, s)
    else:
        found = along(primitive, x, axis, s)
    return with_kept_axes(found, x.shape, as_axes(op, axis, x.ndim), s) if keepdims else found


def _ordered(
    primitive: Primitive, x: OrderedTensor, axis: int, descending: bool, s: BackendSession
) -> OrderedTensor:
    op = primitive.name
    axis, descending = as_axis(op, axis, x.ndim), as_flag(op, "descending", descending)
    return unary(primitive, x, s, axis=axis, descending=descending)


class OrderingOps(TensorBase[T]):
    """The ordering ops of `TypedTensor`. NaN ranks above every number, and ties keep order."""

    __slots__ = ()

    @named
    def argmax(
        self: TensorBase[Real | bool_],
        axis: int | None,
        session: BackendSession,
        *,
        keepdims: bool = False,
    ) -> TypedTensor[int64]:
        """The index of the first NaN or greatest element. `None` gives a column-major flat one.

        >>> x = tn.TypedTensor.from_list([[1, 9, 3], [4, 5, 6]], tn.int64)
        >>> x.argmax(0, s).to_list(), x.argmax(None, s).item()
        ([1, 0, 1], 2)
        """
        return _position(ordering.argmax, erased(self), axis, keepdims, session)

    @named
    def argmin(
        self: TensorBase[Real | bool_],
        axis: int | None,
        session: BackendSession,
        *,
        keepdims: bool = False,
    ) -> TypedTensor[int64]:
        """The index of the first NaN or least element. `None` gives a column-major flat one."""
        return _position(ordering.argmin, erased(self), axis, keepdims, session)

    @named
    def sort(
        self: OrderedTensor, axis: int, session: BackendSession, *, descending: bool = False
    ) -> OrderedTensor:
        """The elements in order along an axis."""
        return _ordered(ordering.sort, self, axis, descending, session)

    @named
    def argsort(
        self: TensorBase[Real | bool_],
        axis: int,
        session: BackendSession,
        *,
        descending: bool = False,
    ) -> TypedTensor[int64]:
        """The indices that `sort` takes along the axis.

        Equal elements keep their order, descending too, and NaN ranks highest.

        >>> x = tn.TypedTensor.from_list([2, 1, 2], tn.int64)
        >>> x.argsort(0, s).to_list(), x.argsort(0, s, descending=True).to_list()
        ([1, 0, 2], [0, 2, 1])
        """
        return _ordered(ordering.argsort, erased(self), axis, descending, session)

    @named
    def topk(
        self: OrderedTensor, k: int, axis: int, session: BackendSession, *, largest: bool = True
    ) -> TopK[OrderedTensor]:
        """The k greatest elements along an axis, greatest first, or else the k least.

        >>> x = tn.TypedTensor.from_list([3, 9, 4], tn.int64)
        >>> values, indices = x.topk(2, 0, s)
        >>> values.to_list(), indices.to_list()
        ([9, 4], [1, 2])
        """
        op, x = "topk", erased(self)
        k, axis, largest = (
            as_int(op, "k", k),
            as_axis(op, axis, x.ndim),
            as_flag(op, "largest", largest),
        )
        indices = unary(ordering.argtopk, x, session, k=k, axis=axis, descending=largest)
        return TopK(like(self, ordering.gather_along(x, indices, axis, session)), indices)
