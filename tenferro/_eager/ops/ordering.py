"""The methods of `OrderingOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from typing import TYPE_CHECKING

from tenferro_typed.dtypes import Real, bool_, int64
from tenferro_typed.tensor_base import T

from ..base import EagerBase, EagerTopK, OrderedEager

if TYPE_CHECKING:
    from ..tensor import EagerTensor


class EagerOrderingOps(EagerBase[T]):
    """The methods of `OrderingOps`, for `EagerTensor`."""

    __slots__ = ()

    def argmax(
        self: EagerBase[Real | bool_], axis: int | None, *, keepdims: bool = False
    ) -> EagerTensor[int64]:
        """The index of the first NaN or greatest element. `None` gives a column-major flat one."""
        return self._wrap(self._tensor.argmax(axis, self._tape, keepdims=keepdims))

    def argmin(
        self: EagerBase[Real | bool_], axis: int | None, *, keepdims: bool = False
    ) -> EagerTensor[int64]:
        """The index of the first NaN or least element. `None` gives a column-major flat one."""
        return self._wrap(self._tensor.argmin(axis, self._tape, keepdims=keepdims))

    def sort(self: OrderedEager, axis: int, *, descending: bool = False) -> OrderedEager:
        """The elements in order along an axis."""
        return self._like(self._tensor.sort(axis, self._tape, descending=descending))

    def argsort(
        self: EagerBase[Real | bool_], axis: int, *, descending: bool = False
    ) -> EagerTensor[int64]:
        """The indices that `sort` takes along the axis.

        Equal elements keep their order, descending too, and NaN ranks highest.
        """
        return self._wrap(self._tensor.argsort(axis, self._tape, descending=descending))

    def topk(
        self: OrderedEager, k: int, axis: int, *, largest: bool = True
    ) -> EagerTopK[OrderedEager]:
        """The k greatest elements along an axis, greatest first, or else the k least."""
        return EagerTopK._make(
            map(self._wrap, self._tensor.topk(k, axis, self._tape, largest=largest))
        )
