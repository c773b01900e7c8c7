"""The methods of `ConversionOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from typing import TYPE_CHECKING

from tenferro_typed.dtypes import Number
from tenferro_typed.ops.conversion import _Number
from tenferro_typed.tensor_base import T, U

from ..base import AnyEager, EagerBase

if TYPE_CHECKING:
    from ..tensor import EagerTensor


class EagerConversionOps(EagerBase[T]):
    """The methods of `ConversionOps`, for `EagerTensor`."""

    __slots__ = ()

    def cast(self, dtype: type[U]) -> EagerTensor[U]:
        """The values in another dtype.

        A float truncates to an integer, and NaN or a value out of range is a `NumericalError`.
        An integer wraps to another integer. Complex to real is refused: use `real` or `abs`.
        """
        return self._wrap(self._tensor.cast(dtype, self._tape))

    def bitcast(self: EagerBase[Number], dtype: type[_Number]) -> EagerTensor[_Number]:
        """The same bits as another dtype. A narrower one adds a last axis; a wider one takes it.

        Along that axis the least significant part comes first.
        """
        return self._wrap(self._tensor.bitcast(dtype, self._tape))

    def zeros_like(self: AnyEager) -> AnyEager:
        """Zeros with the shape and dtype of x."""
        result: AnyEager = self._like(self._tensor.zeros_like(self._tape))
        return result

    def ones_like(self: AnyEager) -> AnyEager:
        """Ones with the shape and dtype of x."""
        result: AnyEager = self._like(self._tensor.ones_like(self._tape))
        return result

    def full_like(self: AnyEager, value: complex) -> AnyEager:
        """`value` everywhere, with the shape and dtype of x."""
        result: AnyEager = self._like(self._tensor.full_like(value, self._tape))
        return result

    def stop_gradient(self: AnyEager) -> AnyEager:
        """x, which differentiation treats as a constant."""
        result: AnyEager = self._like(self._tensor.stop_gradient(self._tape))
        return result
