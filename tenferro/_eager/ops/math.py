"""The methods of `MathOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from typing import TYPE_CHECKING

from tenferro_typed.dtypes import Floating, bool_
from tenferro_typed.tensor_base import T

from ..base import EagerBase, FloatEager, InexactEager, RealEager

if TYPE_CHECKING:
    from ..tensor import EagerTensor


class EagerMathOps(EagerBase[T]):
    """The methods of `MathOps`, for `EagerTensor`."""

    __slots__ = ()

    def exp(self: InexactEager) -> InexactEager:
        """e to the power x."""
        return self._like(self._tensor.exp(self._tape))

    def expm1(self: InexactEager) -> InexactEager:
        """exp(x) - 1, accurate near 0."""
        return self._like(self._tensor.expm1(self._tape))

    def log(self: InexactEager) -> InexactEager:
        """The natural logarithm. A negative float gives NaN."""
        return self._like(self._tensor.log(self._tape))

    def log1p(self: InexactEager) -> InexactEager:
        """log(1 + x), accurate near 0."""
        return self._like(self._tensor.log1p(self._tape))

    def log2(self: InexactEager) -> InexactEager:
        """The logarithm to base 2."""
        return self._like(self._tensor.log2(self._tape))

    def log10(self: InexactEager) -> InexactEager:
        """The logarithm to base 10."""
        return self._like(self._tensor.log10(self._tape))

    def sqrt(self: InexactEager) -> InexactEager:
        """The square root. A negative float gives NaN."""
        return self._like(self._tensor.sqrt(self._tape))

    def rsqrt(self: InexactEager) -> InexactEager:
        """1 / sqrt(x)."""
        return self._like(self._tensor.rsqrt(self._tape))

    def sin(self: InexactEager) -> InexactEager:
        """The sine of x radians."""
        return self._like(self._tensor.sin(self._tape))

    def cos(self: InexactEager) -> InexactEager:
        """The cosine of x radians."""
        return self._like(self._tensor.cos(self._tape))

    def tan(self: InexactEager) -> InexactEager:
        """The tangent of x radians."""
        return self._like(self._tensor.tan(self._tape))

    def asin(self: InexactEager) -> InexactEager:
        """The inverse sine, in radians."""
        return self._like(self._tensor.asin(self._tape))

    def acos(self: InexactEager) -> InexactEager:
        """The inverse cosine, in radians."""
        return self._like(self._tensor.acos(self._tape))

    def atan(self: InexactEager) -> InexactEager:
        """The inverse tangent, in radians."""
        return self._like(self._tensor.atan(self._tape))

    def sinh(self: InexactEager) -> InexactEager:
        """The hyperbolic sine."""
        return self._like(self._tensor.sinh(self._tape))

    def cosh(self: InexactEager) -> InexactEager:
        """The hyperbolic cosine."""
        return self._like(self._tensor.cosh(self._tape))

    def tanh(self: InexactEager) -> InexactEager:
        """The hyperbolic tangent."""
        return self._like(self._tensor.tanh(self._tape))

    def asinh(self: InexactEager) -> InexactEager:
        """The inverse hyperbolic sine."""
        return self._like(self._tensor.asinh(self._tape))

    def acosh(self: InexactEager) -> InexactEager:
        """The inverse hyperbolic cosine."""
        return self._like(self._tensor.acosh(self._tape))

    def atanh(self: InexactEager) -> InexactEager:
        """The inverse hyperbolic tangent."""
        return self._like(self._tensor.atanh(self._tape))

    def erf(self: FloatEager) -> FloatEager:
        """The error function."""
        return self._like(self._tensor.erf(self._tape))

    def erfc(self: FloatEager) -> FloatEager:
        """1 - erf(x), accurate for large x."""
        return self._like(self._tensor.erfc(self._tape))

    def atan2(self: FloatEager, rhs: FloatEager | float) -> FloatEager:
        """The angle of the point with ordinate x and abscissa rhs, from -π to π."""
        self = self._joined("atan2", rhs)
        return self._like(self._tensor.atan2(self._operand("atan2", rhs), self._tape))

    def logaddexp(self: FloatEager, rhs: FloatEager | float) -> FloatEager:
        """log(exp(x) + exp(rhs)), which never overflows."""
        self = self._joined("logaddexp", rhs)
        return self._like(self._tensor.logaddexp(self._operand("logaddexp", rhs), self._tape))

    def hypot(self: FloatEager, rhs: FloatEager | float) -> FloatEager:
        """sqrt(x² + rhs²), even where the squares leave the range. An infinity outweighs a NaN."""
        self = self._joined("hypot", rhs)
        return self._like(self._tensor.hypot(self._operand("hypot", rhs), self._tape))

    def copysign(self: FloatEager, rhs: FloatEager | float) -> FloatEager:
        """abs(x) with the sign bit of rhs, which a zero and a NaN have too."""
        self = self._joined("copysign", rhs)
        return self._like(self._tensor.copysign(self._operand("copysign", rhs), self._tape))

    def nextafter(self: FloatEager, rhs: FloatEager | float) -> FloatEager:
        """The float next to x in the direction of rhs, or rhs if they are equal."""
        self = self._joined("nextafter", rhs)
        return self._like(self._tensor.nextafter(self._operand("nextafter", rhs), self._tape))

    def signbit(self: EagerBase[Floating]) -> EagerTensor[bool_]:
        """Where the sign bit is set: below zero, at -0.0, and in a NaN that has it."""
        return self._wrap(self._tensor.signbit(self._tape))

    def floor(self: RealEager) -> RealEager:
        """Round down."""
        return self._like(self._tensor.floor(self._tape))

    def ceil(self: RealEager) -> RealEager:
        """Round up."""
        return self._like(self._tensor.ceil(self._tape))

    def round(self: RealEager) -> RealEager:
        """Round to the nearest whole number, and a half to the even one."""
        return self._like(self._tensor.round(self._tape))

    def trunc(self: RealEager) -> RealEager:
        """Round toward zero."""
        return self._like(self._tensor.trunc(self._tape))
