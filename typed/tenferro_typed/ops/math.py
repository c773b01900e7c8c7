"""Elementwise transcendental functions and rounding."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..dtypes import Floating, Integer, Real, bool_, require_kind
from ..primitives import elementwise, floats
from ..primitives import math as composites
from ..tensor_base import FloatTensor, InexactTensor, RealTensor, T, TensorBase
from .dispatch import binary, erased, named, unary, unchanged

if TYPE_CHECKING:
    from ..primitive import Primitive
    from ..session import BackendSession
    from ..tensor import TypedTensor


def _rounded(primitive: Primitive, x: RealTensor, session: BackendSession) -> RealTensor:
    require_kind(primitive.name, x.dtype, Real)
    return unchanged(x, session) if issubclass(x.dtype, Integer) else unary(primitive, x, session)


class MathOps(TensorBase[T]):
    """The functions of `TypedTensor` that the `math` and `cmath` modules have for numbers."""

    __slots__ = ()

    def exp(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """e to the power x."""
        return unary(elementwise.exp, self, session)

    def expm1(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """exp(x) - 1, accurate near 0."""
        return unary(elementwise.expm1, self, session)

    def log(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The natural logarithm. A negative float gives NaN."""
        return unary(elementwise.log, self, session)

    def log1p(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """log(1 + x), accurate near 0."""
        return unary(elementwise.log1p, self, session)

    def log2(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The logarithm to base 2."""
        return unary(composites.log2, self, session)

    def log10(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The logarithm to base 10."""
        return unary(composites.log10, self, session)

    def sqrt(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The square root. A negative float gives NaN."""
        return unary(elementwise.sqrt, self, session)

    def rsqrt(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """1 / sqrt(x)."""
        return unary(composites.rsqrt, self, session)

    def sin(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The sine of x radians."""
        return unary(elementwise.sin, self, session)

    def cos(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The cosine of x radians."""
        return unary(elementwise.cos, self, session)

    def tan(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The tangent of x radians."""
        return unary(elementwise.tan, self, session)

    def asin(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The inverse sine, in radians."""
        return unary(elementwise.asin, self, session)

    def acos(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The inverse cosine, in radians."""
        return unary(elementwise.acos, self, session)

    def atan(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The inverse tangent, in radians."""
        return unary(elementwise.atan, self, session)

    def sinh(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The hyperbolic sine."""
        return unary(elementwise.sinh, self, session)

    def cosh(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The hyperbolic cosine."""
        return unary(elementwise.cosh, self, session)

    def tanh(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The hyperbolic tangent."""
        return unary(elementwise.tanh, self, session)

    def asinh(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The inverse hyperbolic sine."""
        return unary(elementwise.asinh, self, session)

    def acosh(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The inverse hyperbolic cosine."""
        return unary(elementwise.acosh, self, session)

    def atanh(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """The inverse hyperbolic tangent."""
        return unary(elementwise.atanh, self, session)

    def erf(self: FloatTensor, session: BackendSession) -> FloatTensor:
        """The error function."""
        return unary(elementwise.erf, self, session)

    def erfc(self: FloatTensor, session: BackendSession) -> FloatTensor:
        """1 - erf(x), accurate for large x."""
        return unary(elementwise.erfc, self, session)

    def atan2(self: FloatTensor, rhs: FloatTensor | float, session: BackendSession) -> FloatTensor:
        """The angle of the point with ordinate x and abscissa rhs, from -π to π."""
        return binary(elementwise.atan2, self, rhs, session)

    def logaddexp(
        self: FloatTensor, rhs: FloatTensor | float, session: BackendSession
    ) -> FloatTensor:
        """log(exp(x) + exp(rhs)), which never overflows."""
        return binary(composites.logaddexp, self, rhs, session)

    def hypot(self: FloatTensor, rhs: FloatTensor | float, session: BackendSession) -> FloatTensor:
        """sqrt(x² + rhs²), even where the squares leave the range. An infinity outweighs a NaN."""
        return binary(floats.hypot, self, rhs, session)

    def copysign(
        self: FloatTensor, rhs: FloatTensor | float, session: BackendSession
    ) -> FloatTensor:
        """abs(x) with the sign bit of rhs, which a zero and a NaN have too."""
        return binary(floats.copysign, self, rhs, session)

    def nextafter(
        self: FloatTensor, rhs: FloatTensor | float, session: BackendSession
    ) -> FloatTensor:
        """The float next to x in the direction of rhs, or rhs if they are equal."""
        return binary(floats.nextafter, self, rhs, session)

    def signbit(self: TensorBase[Floating], session: BackendSession) -> TypedTensor[bool_]:
        """Where the sign bit is set: below zero, at -0.0, and in a NaN that has it."""
        return unary(floats.signbit, erased(self), session)

    @named
    def floor(self: RealTensor, session: BackendSession) -> RealTensor:
        """Round down."""
        return _rounded(elementwise.floor, self, session)

    @named
    def ceil(self: RealTensor, session: BackendSession) -> RealTensor:
        """Round up."""
        return _rounded(composites.ceil, self, session)

    @named
    def round(self: RealTensor, session: BackendSession) -> RealTensor:
        """Round to the nearest whole number, and a half to the even one."""
        return _rounded(elementwise.round, self, session)

    @named
    def trunc(self: RealTensor, session: BackendSession) -> RealTensor:
        """Round toward zero."""
        return _rounded(composites.trunc, self, session)
