"""The methods of `SearchOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, Self

from tenferro_typed.dtypes import bool_, int64
from tenferro_typed.ops.shape import Order
from tenferro_typed.tensor_base import T

from ..base import EagerBase, EagerUnique, OrderedEager

if TYPE_CHECKING:
    from ..tensor import EagerTensor


class EagerSearchOps(EagerBase[T]):
    """The methods of `SearchOps`, for `EagerTensor`."""

    __slots__ = ()

    def searchsorted(
        self: OrderedEager, values: OrderedEager | float, *, side: Literal["left", "right"] = "left"
    ) -> EagerTensor[int64]:
        """For each v of `values`, the i with x[i - 1] < v ≤ x[i], in an ascending vector x.

        "right" gives x[i - 1] ≤ v < x[i]. NaN ranks highest, as in `sort`. x is not checked.
        """
        self = self._joined("searchsorted", values)
        return self._wrap(
            self._tensor.searchsorted(self._operand("searchsorted", values), self._tape, side=side)
        )

    def isin(self, members: Self | complex) -> EagerTensor[bool_]:
        """Where x equals some element of `members`, which has any shape. NaN equals nothing."""
        self = self._joined("isin", members)
        return self._wrap(self._tensor.isin(self._operand("isin", members), self._tape))

    def unique(self) -> Self:
        """A vector of the distinct elements, ascending. Its size depends on values.

        Each NaN is distinct, and the two zeros are one. Complex numbers ascend by real part, and
        then by imaginary part.
        """
        return self._like(self._tensor.unique(self._tape))

    def unique_all(self, *, order: Order = "F") -> EagerUnique[Self]:
        """`unique`, with where and how often each value occurs: x = values[inverse_indices].

        `indices` count through x in `order`.
        """
        return EagerUnique._make(map(self._wrap, self._tensor.unique_all(self._tape, order=order)))
