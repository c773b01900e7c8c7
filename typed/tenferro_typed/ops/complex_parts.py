"""Complex numbers from their parts, and their parts."""

# Overloads on dtypes overlap only where a dtype is `Any`, and those give `Tensor`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from ..dtypes import (
    Complex,
    Inexact,
    MadeOf,
    Number,
    complex64,
    complex128,
    float32,
    float64,
    real_dtype,
    require_kind,
)
from ..primitives import elementwise, matrices
from ..primitives import math as composites
from ..spec import check_rank, check_same_dtype
from ..tensor_base import FloatTensor, NumberTensor, RealTensor, T, TensorBase, U
from .dispatch import binary, erased, like, named, operand, tensor_argument, unary, unchanged

if TYPE_CHECKING:
    from ..primitive import Primitive
    from ..session import BackendSession
    from ..tensor import Tensor, TypedTensor


class ComplexOps(TensorBase[T]):
    """The ops of `TypedTensor` that take a complex number apart. Real input has no imaginary part.

    Python cannot spell "the real type of T", so overloads list the cases.
    """

    __slots__ = ()

    def conj(self: NumberTensor, session: BackendSession) -> NumberTensor:
        """The complex conjugate."""
        return unary(elementwise.conj, self, session)

    @named
    def adjoint(self: NumberTensor, session: BackendSession) -> NumberTensor:
        """The conjugate transpose of each matrix in `[m, n, *batch]`.

        y[i, j, ...] = conj(x[j, i, ...]).

        >>> x = tn.TypedTensor.from_list([[1 + 2j, 3 - 4j]], tn.complex128)
        >>> x.adjoint(s).to_list()
        [[(1-2j)], [(3+4j)]]
        """
        require_kind("adjoint", self.dtype, Number)
        check_rank("adjoint", self.shape, 2)
        return like(self, matrices.adjoint(erased(self), session))

    @overload
    def abs(self: TensorBase[MadeOf[U]], session: BackendSession) -> TypedTensor[U]: ...
    @overload
    def abs(self: RealTensor, session: BackendSession) -> RealTensor: ...
    @overload
    def abs(self: TensorBase[Number], session: BackendSession) -> Tensor: ...
    def abs(self: Any, session: BackendSession) -> Any:
        """The magnitude, in the real dtype."""
        return unary(elementwise.abs, self, session)

    @overload
    def real(self: TensorBase[MadeOf[U]], session: BackendSession) -> TypedTensor[U]: ...
    @overload
    def real(self: RealTensor, session: BackendSession) -> RealTensor: ...
    @overload
    def real(self: TensorBase[Number], session: BackendSession) -> Tensor: ...
    @named
    def real(self: Any, session: BackendSession) -> Any:
        """The real part."""
        if issubclass(self.dtype, Complex):
            return unary(elementwise.real, self, session)
        require_kind("real", self.dtype, Number)
        return unchanged(self, session)

    @overload
    def imag(self: TensorBase[MadeOf[U]], session: BackendSession) -> TypedTensor[U]: ...
    @overload
    def imag(self: RealTensor, session: BackendSession) -> RealTensor: ...
    @overload
    def imag(self: TensorBase[Number], session: BackendSession) -> Tensor: ...
    @named
    def imag(self: Any, session: BackendSession) -> Any:
        """The imaginary part."""
        if issubclass(self.dtype, Complex):
            return unary(elementwise.imag, self, session)
        require_kind("imag", self.dtype, Number)
        return unchanged(self, session).zeros_like(session)

    @overload
    def angle(self: TensorBase[MadeOf[U]], session: BackendSession) -> TypedTensor[U]: ...
    @overload
    def angle(self: FloatTensor, session: BackendSession) -> FloatTensor: ...
    @overload
    def angle(self: TensorBase[Inexact], session: BackendSession) -> Tensor: ...
    @named
    def angle(self: Any, session: BackendSession) -> Any:
        """The phase in radians, from -π to π."""
        require_kind("angle", self.dtype, Inexact)
        return self.imag(session).atan2(self.real(session), session)

    @overload
    def mul_real(
        self: TensorBase[complex64], factor: TypedTensor[float32] | float, session: BackendSession
    ) -> TypedTensor[complex64]: ...
    @overload
    def mul_real(
        self: TensorBase[complex128], factor: TypedTensor[float64] | float, session: BackendSession
    ) -> TypedTensor[complex128]: ...
    @overload
    def mul_real(
        self: FloatTensor, factor: FloatTensor | float, session: BackendSession
    ) -> FloatTensor: ...
    @named
    def mul_real(self: Any, factor: TensorBase[Inexact] | float, session: BackendSession) -> Any:
        """Each part of x times a tensor of x's real dtype. The two broadcast."""
        return _by_real(composites.mul_real, elementwise.mul, self, factor, session)

    @overload
    def div_real(
        self: TensorBase[complex64], divisor: TypedTensor[float32] | float, session: BackendSession
    ) -> TypedTensor[complex64]: ...
    @overload
    def div_real(
        self: TensorBase[complex128], divisor: TypedTensor[float64] | float, session: BackendSession
    ) -> TypedTensor[complex128]: ...
    @overload
    def div_real(
        self: FloatTensor, divisor: FloatTensor | float, session: BackendSession
    ) -> FloatTensor: ...
    @named
    def div_real(self: Any, divisor: TensorBase[Inexact] | float, session: BackendSession) -> Any:
        """Each part of x over a tensor of x's real dtype. The two broadcast."""
        return _by_real(composites.div_real, elementwise.div, self, divisor, session)


def _by_real(
    of_complex: Primitive, of_real: Primitive, x: Tensor, given: object, session: BackendSession
) -> Tensor:
    op, dtype = of_complex.name, x._spec[1]
    require_kind(op, dtype, Inexact)
    real = operand(op, given, real_dtype(dtype), session)
    return binary(of_complex if issubclass(dtype, Complex) else of_real, x, real, session)


@overload
def complex(
    re: TypedTensor[float32], im: TypedTensor[float32] | float, session: BackendSession
) -> TypedTensor[complex64]: ...
@overload
def complex(
    re: TypedTensor[float64], im: TypedTensor[float64] | float, session: BackendSession
) -> TypedTensor[complex128]: ...
def complex(re: Tensor, im: Tensor | float, session: BackendSession) -> Tensor:
    """re + i im. The parts broadcast."""
    return binary(elementwise.complex, tensor_argument("complex", re), im, session)


@overload
def polar(
    magnitude: TypedTensor[float32], phase: TypedTensor[float32] | float, session: BackendSession
) -> TypedTensor[complex64]: ...
@overload
def polar(
    magnitude: TypedTensor[float64], phase: TypedTensor[float64] | float, session: BackendSession
) -> TypedTensor[complex128]: ...
@named
def polar(magnitude: Tensor, phase: Tensor | float, session: BackendSession) -> Tensor:
    """magnitude exp(i phase). The two broadcast."""
    dtype = tensor_argument("polar", magnitude).dtype
    require_kind("polar", dtype, (float32, float64))
    angle = operand("polar", phase, dtype, session)
    check_same_dtype("polar", dtype, angle.dtype)
    re, im = (magnitude.mul(part, session) for part in (angle.cos(session), angle.sin(session)))
    return binary(elementwise.complex, re, im, session)
