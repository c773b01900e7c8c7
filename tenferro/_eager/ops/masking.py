"""The methods of `MaskOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from tenferro_typed.dtypes import bool_, int64
from tenferro_typed.ops.shape import Order
from tenferro_typed.tensor_base import T, TensorBase

from ..base import EagerBase

if TYPE_CHECKING:
    from ..tensor import EagerTensor


class EagerMaskOps(EagerBase[T]):
    """The methods of `MaskOps`, for `EagerTensor`."""

    __slots__ = ()

    def masked_fill(
        self, mask: EagerBase[bool_] | TensorBase[bool_], value: Self | complex
    ) -> Self:
        """With `value` wherever `mask` is true."""
        self = self._joined("masked_fill", mask, value)
        return self._like(
            self._tensor.masked_fill(
                self._operand("masked_fill", mask), self._operand("masked_fill", value), self._tape
            )
        )

    def masked_select(
        self, mask: EagerBase[bool_] | TensorBase[bool_], *, order: Order = "F"
    ) -> Self:
        """A vector of the elements where `mask` is true, in `order`. Its size depends on values."""
        self = self._joined("masked_select", mask)
        return self._like(
            self._tensor.masked_select(
                self._operand("masked_select", mask), self._tape, order=order
            )
        )

    def masked_scatter(
        self, mask: EagerBase[bool_] | TensorBase[bool_], source: Self, *, order: Order = "F"
    ) -> Self:
        """With the first elements of `source`, one by one, where `mask` is true, both in `order`.

        A source that runs out is an `IndexOutOfBoundsError`.
        """
        self = self._joined("masked_scatter", mask, source)
        return self._like(
            self._tensor.masked_scatter(
                self._operand("masked_scatter", mask),
                self._operand("masked_scatter", source),
                self._tape,
                order=order,
            )
        )

    def nonzero(self, *, order: Order = "F") -> EagerTensor[int64]:
        """The index of each element that is not zero, as the rows of a `[count, ndim]` tensor.

        The rows come in `order`. Their number depends on values.
        """
        return self._wrap(self._tensor.nonzero(self._tape, order=order))
