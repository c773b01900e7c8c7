"""Elementwise arithmetic."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ..dtypes import (
    Complex,
    Inexact,
    Integer,
    Number,
    Real,
    compute_dtype,
    integer_range,
    real_dtype,
    require_kind,
)
from ..errors import InvalidArgumentError
from ..primitives import elementwise
from ..primitives import math as composites
from ..tensor_base import ComplexTensor, InexactTensor, NumberTensor, RealTensor, T, TensorBase
from ..values import as_finite
from .dispatch import (
    apply,
    binary,
    broadcasting,
    check_stretches,
    like,
    named,
    operand,
    unary,
    unchanged,
)

if TYPE_CHECKING:
    from ..session import BackendSession


class ArithmeticOps(TensorBase[T]):
    """The arithmetic of `TypedTensor`. Operands broadcast, and a Python number may be one."""

    __slots__ = ()

    def add(
        self: NumberTensor, rhs: NumberTensor | complex, session: BackendSession
    ) -> NumberTensor:
        """x + rhs. Integers wrap on overflow."""
        return binary(elementwise.add, self, rhs, session)

    def sub(
        self: NumberTensor, rhs: NumberTensor | complex, session: BackendSession
    ) -> NumberTensor:
        """x - rhs."""
        return binary(elementwise.sub, self, rhs, session)

    def mul(
        self: NumberTensor, rhs: NumberTensor | complex, session: BackendSession
    ) -> NumberTensor:
        """x times rhs, element by element."""
        return binary(elementwise.mul, self, rhs, session)

    def div(
        self: NumberTensor, rhs: NumberTensor | complex, session: BackendSession
    ) -> NumberTensor:
        """x / rhs. Integers round toward zero, and a zero divisor is a `NumericalError`.

        >>> x = tn.TypedTensor.from_list([7, -7], tn.int64)
        >>> x.div(2, s).to_list(), x.floor_div(2, s).to_list()
        ([3, -3], [3, -4])
        """
        return binary(elementwise.div, self, rhs, session)

    def rem(self: RealTensor, rhs: RealTensor | float, session: BackendSession) -> RealTensor:
        """The remainder of `div`, with the sign of x.

        rem(x, y) = x - y trunc(x / y), whereas mod(x, y) = x - y floor(x / y).

        >>> x = tn.TypedTensor.from_list([7, -7], tn.int64)
        >>> x.rem(3, s).to_list(), x.mod(3, s).to_list()
        ([1, -1], [1, 2])
        """
        return binary(elementwise.rem, self, rhs, session)

    @named
    def floor_div(self: RealTensor, rhs: RealTensor | float, session: BackendSession) -> RealTensor:
        """Python's x // rhs."""
        return binary(composites.floor_div, self, rhs, session)

    @named
    def mod(self: RealTensor, rhs: RealTensor | float, session: BackendSession) -> RealTensor:
        """Python's x % rhs, with the sign of rhs."""
        return binary(composites.mod, self, rhs, session)

    def pow(
        self: NumberTensor, rhs: NumberTensor | complex, session: BackendSession
    ) -> NumberTensor:
        """x to the power rhs. A negative integer exponent is a `NumericalError`."""
        return binary(elementwise.pow, self, rhs, session)

    def maximum(self: RealTensor, rhs: RealTensor | float, session: BackendSession) -> RealTensor:
        """The greater of x and rhs. NaN passes through."""
        return binary(elementwise.maximum, self, rhs, session)

    def minimum(self: RealTensor, rhs: RealTensor | float, session: BackendSession) -> RealTensor:
        """The lesser of x and rhs. NaN passes through."""
        return binary(elementwise.minimum, self, rhs, session)

    def neg(self: NumberTensor, session: BackendSession) -> NumberTensor:
        """-x."""
        return unary(elementwise.neg, self, session)

    def sign(self: NumberTensor, session: BackendSession) -> NumberTensor:
        """x / abs(x). A zero gives itself."""
        return unary(elementwise.sign, self, session)

    @named
    def square(self: NumberTensor, session: BackendSession) -> NumberTensor:
        """x times x."""
        return binary(elementwise.mul, self, self, session)

    @named
    def reciprocal(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """1 / x."""
        require_kind("reciprocal", self.dtype, Inexact)
        one = operand("reciprocal", 1.0, self.dtype, session)
        return like(self, binary(elementwise.div, one, self, session))

    def fma(
        self: NumberTensor,
        factor: NumberTensor | complex,
        addend: NumberTensor | complex,
        session: BackendSession,
    ) -> NumberTensor:
        """x times `factor`, plus `addend`. Built-in backends round a float result once."""
        others = [operand("fma", value, self.dtype, session) for value in (factor, addend)]
        return like(self, broadcasting(composites.fma, session, self, *others))

    @named
    def clamp(
        self: RealTensor,
        lower: RealTensor | float | None,
        upper: RealTensor | float | None,
        session: BackendSession,
    ) -> RealTensor:
        """min(max(x, lower), upper). The bounds broadcast to x, and `None` is no bound."""
        require_kind("clamp", self.dtype, Real)
        given = [bound for bound in (lower, upper) if bound is not None]
        bounds = [operand("clamp", bound, self.dtype, session) for bound in given]
        for bound in bounds:
            check_stretches("clamp", "a bound", bound.shape, self.shape)
        if not bounds:
            return unchanged(self, session)
        if len(bounds) == 2:
            return like(self, broadcasting(composites.clamp, session, self, *bounds))
        limit = elementwise.minimum if lower is None else elementwise.maximum
        return binary(limit, self, bounds[0], session)

    @named
    def scale_real(self: NumberTensor, factor: float, session: BackendSession) -> NumberTensor:
        """x times a finite real number, which for integers is first rounded half away from zero."""
        op, dtype = "scale_real", self._spec.dtype
        require_kind(op, dtype, Number)
        number = as_finite(op, "the factor", factor)
        if not issubclass(dtype, Integer):
            wide = operand(op, number, compute_dtype(real_dtype(dtype)), session)
            return like(self, apply(composites.scale_real, session, self, wide))
        # An integer factor is taken as it is: a float cannot hold every int64.
        whole = int(factor) + int(2 * math.modf(number)[0])
        least, greatest = integer_range(dtype)
        if not least <= whole <= greatest:
            raise InvalidArgumentError(
                f"{op}: the factor {factor} is outside {dtype}'s {least} to {greatest}"
            )
        return binary(elementwise.mul, self, whole, session)

    @named
    def scale_complex(
        self: ComplexTensor, factor: complex, session: BackendSession
    ) -> ComplexTensor:
        """A complex tensor times a complex number."""
        if not issubclass(self.dtype, Complex):
            raise InvalidArgumentError(
                f"scale_complex: needs complex input, got {self.dtype}; "
                "`cast` it first, or use `scale_real`"
            )
        return binary(elementwise.mul, self, factor, session)
