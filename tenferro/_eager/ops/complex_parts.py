"""The methods of `ComplexOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from tenferro_typed.dtypes import Inexact, MadeOf, Number
from tenferro_typed.tensor_base import T, U

from ..base import EagerBase, FloatEager, NumberEager, RealEager

if TYPE_CHECKING:
    from ..tensor import EagerTensor


class EagerComplexOps(EagerBase[T]):
    """The methods of `ComplexOps`, for `EagerTensor`."""

    __slots__ = ()

    def conj(self: NumberEager) -> NumberEager:
        """The complex conjugate."""
        return self._like(self._tensor.conj(self._tape))

    @overload
    def abs(self: EagerBase[MadeOf[U]]) -> EagerTensor[U]: ...
    @overload
    def abs(self: RealEager) -> RealEager: ...
    @overload
    def abs(self: EagerBase[Number]) -> EagerTensor[Any]: ...
    def abs(self: Any) -> Any:
        """The magnitude, in the real dtype."""
        result: Any = self._wrap(self._tensor.abs(self._tape))
        return result

    @overload
    def real(self: EagerBase[MadeOf[U]]) -> EagerTensor[U]: ...
    @overload
    def real(self: RealEager) -> RealEager: ...
    @overload
    def real(self: EagerBase[Number]) -> EagerTensor[Any]: ...
    def real(self: Any) -> Any:
        """The real part."""
        result: Any = self._wrap(self._tensor.real(self._tape))
        return result

    @overload
    def imag(self: EagerBase[MadeOf[U]]) -> EagerTensor[U]: ...
    @overload
    def imag(self: RealEager) -> RealEager: ...
    @overload
    def imag(self: EagerBase[Number]) -> EagerTensor[Any]: ...
    def imag(self: Any) -> Any:
        """The imaginary part."""
        result: Any = self._wrap(self._tensor.imag(self._tape))
        return result

    @overload
    def angle(self: EagerBase[MadeOf[U]]) -> EagerTensor[U]: ...
    @overload
    def angle(self: FloatEager) -> FloatEager: ...
    @overload
    def angle(self: EagerBase[Inexact]) -> EagerTensor[Any]: ...
    def angle(self: Any) -> Any:
        """The phase in radians, from -π to π."""
        result: Any = self._wrap(self._tensor.angle(self._tape))
        return result
