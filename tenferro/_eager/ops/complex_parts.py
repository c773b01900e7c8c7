"""The methods of `ComplexOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from tenferro_typed.dtypes import Inexact, MadeOf, Number, complex64, complex128, float32, float64
from tenferro_typed.tensor_base import T, TensorBase, U

from ..base import EagerBase, FloatEager, NumberEager, RealEager

if TYPE_CHECKING:
    from ..tensor import EagerTensor


class EagerComplexOps(EagerBase[T]):
    """The methods of `ComplexOps`, for `EagerTensor`."""

    __slots__ = ()

    def conj(self: NumberEager) -> NumberEager:
        """The complex conjugate."""
        return self._like(self._tensor.conj(self._tape))

    def adjoint(self: NumberEager) -> NumberEager:
        """The conjugate transpose of each matrix in `[m, n, *batch]`.

        y[i, j, ...] = conj(x[j, i, ...]).
        """
        return self._like(self._tensor.adjoint(self._tape))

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

    @overload
    def mul_real(
        self: EagerBase[complex64], factor: EagerTensor[float32] | float
    ) -> EagerTensor[complex64]: ...
    @overload
    def mul_real(
        self: EagerBase[complex128], factor: EagerTensor[float64] | float
    ) -> EagerTensor[complex128]: ...
    @overload
    def mul_real(self: FloatEager, factor: FloatEager | float) -> FloatEager: ...
    def mul_real(self: Any, factor: EagerBase[Inexact] | float | TensorBase[Inexact]) -> Any:
        """Each part of x times a tensor of x's real dtype. The two broadcast."""
        self = self._joined("mul_real", factor)
        result: Any = self._wrap(
            self._tensor.mul_real(self._operand("mul_real", factor), self._tape)
        )
        return result

    @overload
    def div_real(
        self: EagerBase[complex64], divisor: EagerTensor[float32] | float
    ) -> EagerTensor[complex64]: ...
    @overload
    def div_real(
        self: EagerBase[complex128], divisor: EagerTensor[float64] | float
    ) -> EagerTensor[complex128]: ...
    @overload
    def div_real(self: FloatEager, divisor: FloatEager | float) -> FloatEager: ...
    def div_real(self: Any, divisor: EagerBase[Inexact] | float | TensorBase[Inexact]) -> Any:
        """Each part of x over a tensor of x's real dtype. The two broadcast."""
        self = self._joined("div_real", divisor)
        result: Any = self._wrap(
            self._tensor.div_real(self._operand("div_real", divisor), self._tape)
        )
        return result
