"""The methods of `ArithmeticOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from tenferro_typed.tensor_base import T

from ..base import ComplexEager, EagerBase, InexactEager, NumberEager, RealEager


class EagerArithmeticOps(EagerBase[T]):
    """The methods of `ArithmeticOps`, for `EagerTensor`."""

    __slots__ = ()

    def add(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        """x + rhs. Integers wrap on overflow."""
        self = self._joined("add", rhs)
        return self._like(self._tensor.add(self._operand("add", rhs), self._tape))

    def sub(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        """x - rhs."""
        self = self._joined("sub", rhs)
        return self._like(self._tensor.sub(self._operand("sub", rhs), self._tape))

    def mul(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        """x times rhs, element by element."""
        self = self._joined("mul", rhs)
        return self._like(self._tensor.mul(self._operand("mul", rhs), self._tape))

    def div(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        """x / rhs. Integers round toward zero, and a zero divisor is a `NumericalError`."""
        self = self._joined("div", rhs)
        return self._like(self._tensor.div(self._operand("div", rhs), self._tape))

    def rem(self: RealEager, rhs: RealEager | float) -> RealEager:
        """The remainder of `div`, with the sign of x.

        rem(x, y) = x - y trunc(x / y), whereas mod(x, y) = x - y floor(x / y).
        """
        self = self._joined("rem", rhs)
        return self._like(self._tensor.rem(self._operand("rem", rhs), self._tape))

    def floor_div(self: RealEager, rhs: RealEager | float) -> RealEager:
        """Python's x // rhs."""
        self = self._joined("floor_div", rhs)
        return self._like(self._tensor.floor_div(self._operand("floor_div", rhs), self._tape))

    def mod(self: RealEager, rhs: RealEager | float) -> RealEager:
        """Python's x % rhs, with the sign of rhs."""
        self = self._joined("mod", rhs)
        return self._like(self._tensor.mod(self._operand("mod", rhs), self._tape))

    def pow(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        """x to the power rhs. A negative integer exponent is a `NumericalError`."""
        self = self._joined("pow", rhs)
        return self._like(self._tensor.pow(self._operand("pow", rhs), self._tape))

    def maximum(self: RealEager, rhs: RealEager | float) -> RealEager:
        """The greater of x and rhs. NaN passes through."""
        self = self._joined("maximum", rhs)
        return self._like(self._tensor.maximum(self._operand("maximum", rhs), self._tape))

    def minimum(self: RealEager, rhs: RealEager | float) -> RealEager:
        """The lesser of x and rhs. NaN passes through."""
        self = self._joined("minimum", rhs)
        return self._like(self._tensor.minimum(self._operand("minimum", rhs), self._tape))

    def neg(self: NumberEager) -> NumberEager:
        """-x."""
        return self._like(self._tensor.neg(self._tape))

    def sign(self: NumberEager) -> NumberEager:
        """x / abs(x). A zero gives itself."""
        return self._like(self._tensor.sign(self._tape))

    def square(self: NumberEager) -> NumberEager:
        """x times x."""
        return self._like(self._tensor.square(self._tape))

    def reciprocal(self: InexactEager) -> InexactEager:
        """1 / x."""
        return self._like(self._tensor.reciprocal(self._tape))

    def fma(
        self: NumberEager, factor: NumberEager | complex, addend: NumberEager | complex
    ) -> NumberEager:
        """x times `factor`, plus `addend`. Built-in backends round a float result once."""
        self = self._joined("fma", factor, addend)
        return self._like(
            self._tensor.fma(self._operand("fma", factor), self._operand("fma", addend), self._tape)
        )

    def clamp(
        self: RealEager, lower: RealEager | float | None, upper: RealEager | float | None
    ) -> RealEager:
        """min(max(x, lower), upper). The bounds broadcast to x, and `None` is no bound."""
        self = self._joined("clamp", lower, upper)
        return self._like(
            self._tensor.clamp(
                self._operand("clamp", lower), self._operand("clamp", upper), self._tape
            )
        )

    def scale_real(self: NumberEager, factor: float) -> NumberEager:
        """x times a finite real number, which for integers is first rounded half away from zero."""
        return self._like(self._tensor.scale_real(factor, self._tape))

    def scale_complex(self: ComplexEager, factor: complex) -> ComplexEager:
        """A complex tensor times a complex number."""
        return self._like(self._tensor.scale_complex(factor, self._tape))
