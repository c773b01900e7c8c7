"""Reads and writes at the places where a mask is true."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from ..dtypes import bool_, int64
from ..primitives.indexing import true_positions
from ..spec import check_mask, check_same_dtype, compact_strides
from ..tensor_base import T, TensorBase
from .dispatch import check_session, erased, like, named, operand, tensor_argument
from .shape import Order, fitted, flat, reshaped
from .walks import constant, index_tensor, positions, slices_at

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor, TypedTensor


class MaskOps(TensorBase[T]):
    """The methods of `TypedTensor` that take a bool mask, which broadcasts to the tensor."""

    __slots__ = ()

    @named
    def masked_fill(
        self, mask: TensorBase[bool_], value: Self | complex, session: BackendSession
    ) -> Self:
        """With `value` wherever `mask` is true."""
        op, x = "masked_fill", erased(self)
        chosen, fill = _mask_for(op, x, mask, session), operand(op, value, x.dtype, session)
        check_same_dtype(op, x.dtype, fill.dtype)
        fill = fitted(op, "the value", fill, x.shape, session)
        return like(self, chosen.where_select(fill, x, session))

    @named
    def masked_select(
        self, mask: TensorBase[bool_], session: BackendSession, *, order: Order = "F"
    ) -> Self:
        """A vector of the elements where `mask` is true, in `order`. Its size depends on values.

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> x.masked_select(x.gt(1, s), s).to_list()
        [4, 2, 5, 3, 6]
        >>> x.masked_select(x.gt(1, s), s, order="C").to_list()
        [2, 3, 4, 5, 6]
        """
        op = "masked_select"
        places = true_places(op, _mask_for(op, erased(self), mask, session), order, session)
        x = flat(op, erased(self), order, session)
        return like(self, slices_at(op, x, places, 0, session).read(x, session))

    @named
    def masked_scatter(
        self, mask: TensorBase[bool_], source: Self, session: BackendSession, *, order: Order = "F"
    ) -> Self:
        """With the first elements of `source`, one by one, where `mask` is true, both in `order`.

        A source that runs out is an `IndexOutOfBoundsError`.

        >>> x = tn.TypedTensor.from_list([[1, 2], [3, 4]], tn.int64)
        >>> source = tn.TypedTensor.from_list([10, 20, 30, 40], tn.int64)
        >>> x.masked_scatter(x.gt(1, s), source, s).to_list()
        [[1, 20], [10, 30]]
        """
        op, x = "masked_scatter", erased(self)
        chosen = _mask_for(op, x, mask, session)
        values = flat(op, tensor_argument(op, source), order, session)
        check_same_dtype(op, x.dtype, values.dtype)
        seen = flat(op, chosen, order, session).cast(int64, session).cumsum(0, session)
        if values.size:
            seen = seen.sub(1, session)
        else:
            # The places where the mask is false still need something to read.
            values = constant(op, 0, (1,), x.dtype, session)
        places = positions(f"{op}: the source has too few values", seen, values.size, session)
        spread = slices_at(op, values, places, 0, session).read(values, session)
        fill = reshaped(op, spread, x.shape, order, session)
        return like(self, chosen.where_select(fill, x, session))

    @named
    def nonzero(self, session: BackendSession, *, order: Order = "F") -> TypedTensor[int64]:
        """The index of each element that is not zero, as the rows of a `[count, ndim]` tensor.

        The rows come in `order`. Their number depends on values.

        >>> x = tn.TypedTensor.from_list([[0, 1], [1, 0]], tn.int64)
        >>> x.nonzero(s).to_list()
        [[1, 0], [0, 1]]
        """
        op, x = "nonzero", erased(self)
        check_session(op, session)
        places = true_places(op, x if x.dtype is bool_ else x.ne(0, session), order, session)
        extents = tuple(max(extent, 1) for extent in x.shape)
        steps = compact_strides(extents) if order == "F" else compact_strides(extents[::-1])[::-1]
        along = places.unsqueeze(1, session).div(index_tensor(op, x, steps, session), session)
        return along.rem(index_tensor(op, x, extents, session), session)


def _mask_for(op: str, x: Tensor, mask: Any, session: BackendSession) -> Tensor:
    given = tensor_argument(op, mask)
    check_mask(op, given.dtype)
    return fitted(op, "the mask", given, x.shape, session)


def true_places(op: str, mask: Tensor, order: Order, session: BackendSession) -> Tensor:
    """The flat positions at which a mask is true. It waits to learn how many there are."""
    vector = flat(op, mask, order, session)
    count = session.item(vector.cast(int64, session).reduce_sum(0, session))
    return session.apply(true_positions, vector, count=count)
