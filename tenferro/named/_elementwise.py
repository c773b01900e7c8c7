"""The elementwise methods of `Named`."""

# Written by tools/generate.py. Change the op itself, and run that again.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, overload

from tenferro_typed.dtypes import (
    Complex,
    Floating,
    Inexact,
    Integer,
    MadeOf,
    Number,
    Real,
    Scalar,
    bool_,
    complex64,
    complex128,
    float32,
    float64,
)
from tenferro_typed.ops.logic import CompareDir
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor_base import T, U

from ._base import Of, Within
from ._labels import X

if TYPE_CHECKING:
    from ._tensor import Named


class ElementwiseOps(Within[T, X], Generic[T, X]):
    """The elementwise methods of `Named`."""

    __slots__ = ()

    def sigmoid(self: Of[Floating], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.sigmoid`."""
        return self._like(self._tensor.sigmoid(session))

    def silu(self: Of[Floating], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.silu`."""
        return self._like(self._tensor.silu(session))

    def softplus(self: Of[Floating], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.softplus`."""
        return self._like(self._tensor.softplus(session))

    def gelu(self: Of[Floating], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.gelu`."""
        return self._like(self._tensor.gelu(session))

    def gelu_tanh(self: Of[Floating], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.gelu_tanh`."""
        return self._like(self._tensor.gelu_tanh(session))

    def mish(self: Of[Floating], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.mish`."""
        return self._like(self._tensor.mish(session))

    def hard_swish(self: Of[Floating], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.hard_swish`."""
        return self._like(self._tensor.hard_swish(session))

    def relu(self: Of[Real], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.relu`."""
        return self._like(self._tensor.relu(session))

    def leaky_relu(
        self: Of[Floating], session: BackendSession, *, slope: float = 0.01
    ) -> Named[T, X]:
        """`TypedTensor.leaky_relu`."""
        return self._like(self._tensor.leaky_relu(session, slope=slope))

    def prelu(
        self: Of[Floating], slope: Within[T, X] | float, session: BackendSession
    ) -> Named[T, X]:
        """`TypedTensor.prelu`."""
        return self._like(self._tensor.prelu(self._operand("prelu", slope, session), session))

    def elu(self: Of[Floating], session: BackendSession, *, alpha: float = 1.0) -> Named[T, X]:
        """`TypedTensor.elu`."""
        return self._like(self._tensor.elu(session, alpha=alpha))

    def add(self: Of[Number], rhs: Within[T, X] | complex, session: BackendSession) -> Named[T, X]:
        """`TypedTensor.add`."""
        return self._like(self._tensor.add(self._operand("add", rhs, session), session))

    def sub(self: Of[Number], rhs: Within[T, X] | complex, session: BackendSession) -> Named[T, X]:
        """`TypedTensor.sub`."""
        return self._like(self._tensor.sub(self._operand("sub", rhs, session), session))

    def mul(self: Of[Number], rhs: Within[T, X] | complex, session: BackendSession) -> Named[T, X]:
        """`TypedTensor.mul`."""
        return self._like(self._tensor.mul(self._operand("mul", rhs, session), session))

    def div(self: Of[Number], rhs: Within[T, X] | complex, session: BackendSession) -> Named[T, X]:
        """`TypedTensor.div`."""
        return self._like(self._tensor.div(self._operand("div", rhs, session), session))

    def rem(self: Of[Real], rhs: Within[T, X] | float, session: BackendSession) -> Named[T, X]:
        """`TypedTensor.rem`."""
        return self._like(self._tensor.rem(self._operand("rem", rhs, session), session))

    def floor_div(
        self: Of[Real], rhs: Within[T, X] | float, session: BackendSession
    ) -> Named[T, X]:
        """`TypedTensor.floor_div`."""
        return self._like(self._tensor.floor_div(self._operand("floor_div", rhs, session), session))

    def mod(self: Of[Real], rhs: Within[T, X] | float, session: BackendSession) -> Named[T, X]:
        """`TypedTensor.mod`."""
        return self._like(self._tensor.mod(self._operand("mod", rhs, session), session))

    def pow(self: Of[Number], rhs: Within[T, X] | complex, session: BackendSession) -> Named[T, X]:
        """`TypedTensor.pow`."""
        return self._like(self._tensor.pow(self._operand("pow", rhs, session), session))

    def maximum(self: Of[Real], rhs: Within[T, X] | float, session: BackendSession) -> Named[T, X]:
        """`TypedTensor.maximum`."""
        return self._like(self._tensor.maximum(self._operand("maximum", rhs, session), session))

    def minimum(self: Of[Real], rhs: Within[T, X] | float, session: BackendSession) -> Named[T, X]:
        """`TypedTensor.minimum`."""
        return self._like(self._tensor.minimum(self._operand("minimum", rhs, session), session))

    def neg(self: Of[Number], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.neg`."""
        return self._like(self._tensor.neg(session))

    def sign(self: Of[Number], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.sign`."""
        return self._like(self._tensor.sign(session))

    def square(self: Of[Number], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.square`."""
        return self._like(self._tensor.square(session))

    def reciprocal(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.reciprocal`."""
        return self._like(self._tensor.reciprocal(session))

    def fma(
        self: Of[Number],
        factor: Within[T, X] | complex,
        addend: Within[T, X] | complex,
        session: BackendSession,
    ) -> Named[T, X]:
        """`TypedTensor.fma`."""
        return self._like(
            self._tensor.fma(
                self._operand("fma", factor, session),
                self._operand("fma", addend, session),
                session,
            )
        )

    def clamp(
        self: Of[Real],
        lower: Within[T, X] | float | None,
        upper: Within[T, X] | float | None,
        session: BackendSession,
    ) -> Named[T, X]:
        """`TypedTensor.clamp`."""
        return self._like(
            self._tensor.clamp(
                self._operand("clamp", lower, session),
                self._operand("clamp", upper, session),
                session,
            )
        )

    def scale_real(self: Of[Number], factor: float, session: BackendSession) -> Named[T, X]:
        """`TypedTensor.scale_real`."""
        return self._like(self._tensor.scale_real(factor, session))

    def scale_complex(self: Of[Complex], factor: complex, session: BackendSession) -> Named[T, X]:
        """`TypedTensor.scale_complex`."""
        return self._like(self._tensor.scale_complex(factor, session))

    def conj(self: Of[Number], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.conj`."""
        return self._like(self._tensor.conj(session))

    @overload
    def abs(self: Of[MadeOf[U]], session: BackendSession) -> Named[U, X]: ...
    @overload
    def abs(self: Of[Real], session: BackendSession) -> Named[T, X]: ...
    @overload
    def abs(self: Of[Number], session: BackendSession) -> Named[Any, X]: ...
    def abs(self: Of[Any], session: BackendSession) -> Any:
        """`TypedTensor.abs`."""
        return self._like(self._tensor.abs(session))

    @overload
    def real(self: Of[MadeOf[U]], session: BackendSession) -> Named[U, X]: ...
    @overload
    def real(self: Of[Real], session: BackendSession) -> Named[T, X]: ...
    @overload
    def real(self: Of[Number], session: BackendSession) -> Named[Any, X]: ...
    def real(self: Of[Any], session: BackendSession) -> Any:
        """`TypedTensor.real`."""
        return self._like(self._tensor.real(session))

    @overload
    def imag(self: Of[MadeOf[U]], session: BackendSession) -> Named[U, X]: ...
    @overload
    def imag(self: Of[Real], session: BackendSession) -> Named[T, X]: ...
    @overload
    def imag(self: Of[Number], session: BackendSession) -> Named[Any, X]: ...
    def imag(self: Of[Any], session: BackendSession) -> Any:
        """`TypedTensor.imag`."""
        return self._like(self._tensor.imag(session))

    @overload
    def angle(self: Of[MadeOf[U]], session: BackendSession) -> Named[U, X]: ...
    @overload
    def angle(self: Of[Floating], session: BackendSession) -> Named[T, X]: ...
    @overload
    def angle(self: Of[Inexact], session: BackendSession) -> Named[Any, X]: ...
    def angle(self: Of[Any], session: BackendSession) -> Any:
        """`TypedTensor.angle`."""
        return self._like(self._tensor.angle(session))

    @overload
    def mul_real(
        self: Of[complex64], factor: Within[float32, X] | float, session: BackendSession
    ) -> Named[complex64, X]: ...
    @overload
    def mul_real(
        self: Of[complex128], factor: Within[float64, X] | float, session: BackendSession
    ) -> Named[complex128, X]: ...
    @overload
    def mul_real(
        self: Of[Floating], factor: Within[T, X] | float, session: BackendSession
    ) -> Named[T, X]: ...
    def mul_real(self: Of[Any], factor: Within[Any, X] | float, session: BackendSession) -> Any:
        """`TypedTensor.mul_real`."""
        return self._like(
            self._tensor.mul_real(self._operand("mul_real", factor, session), session)
        )

    @overload
    def div_real(
        self: Of[complex64], divisor: Within[float32, X] | float, session: BackendSession
    ) -> Named[complex64, X]: ...
    @overload
    def div_real(
        self: Of[complex128], divisor: Within[float64, X] | float, session: BackendSession
    ) -> Named[complex128, X]: ...
    @overload
    def div_real(
        self: Of[Floating], divisor: Within[T, X] | float, session: BackendSession
    ) -> Named[T, X]: ...
    def div_real(self: Of[Any], divisor: Within[Any, X] | float, session: BackendSession) -> Any:
        """`TypedTensor.div_real`."""
        return self._like(
            self._tensor.div_real(self._operand("div_real", divisor, session), session)
        )

    def cast(self: Of[Scalar], dtype: type[U], session: BackendSession) -> Named[U, X]:
        """`TypedTensor.cast`."""
        return self._like(self._tensor.cast(dtype, session))

    def zeros_like(self: Of[Scalar], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.zeros_like`."""
        return self._like(self._tensor.zeros_like(session))

    def ones_like(self: Of[Scalar], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.ones_like`."""
        return self._like(self._tensor.ones_like(session))

    def full_like(self: Of[Scalar], value: complex, session: BackendSession) -> Named[T, X]:
        """`TypedTensor.full_like`."""
        return self._like(self._tensor.full_like(value, session))

    def stop_gradient(self: Of[Scalar], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.stop_gradient`."""
        return self._like(self._tensor.stop_gradient(session))

    def compare(
        self: Of[Scalar],
        rhs: Within[T, X] | complex,
        direction: CompareDir,
        session: BackendSession,
    ) -> Named[bool_, X]:
        """`TypedTensor.compare`."""
        return self._like(
            self._tensor.compare(self._operand("compare", rhs, session), direction, session)
        )

    def eq(
        self: Of[Scalar], rhs: Within[T, X] | complex, session: BackendSession
    ) -> Named[bool_, X]:
        """`TypedTensor.eq`."""
        return self._like(self._tensor.eq(self._operand("eq", rhs, session), session))

    def ne(
        self: Of[Scalar], rhs: Within[T, X] | complex, session: BackendSession
    ) -> Named[bool_, X]:
        """`TypedTensor.ne`."""
        return self._like(self._tensor.ne(self._operand("ne", rhs, session), session))

    def lt(
        self: Of[Real | bool_], rhs: Within[T, X] | float, session: BackendSession
    ) -> Named[bool_, X]:
        """`TypedTensor.lt`."""
        return self._like(self._tensor.lt(self._operand("lt", rhs, session), session))

    def le(
        self: Of[Real | bool_], rhs: Within[T, X] | float, session: BackendSession
    ) -> Named[bool_, X]:
        """`TypedTensor.le`."""
        return self._like(self._tensor.le(self._operand("le", rhs, session), session))

    def gt(
        self: Of[Real | bool_], rhs: Within[T, X] | float, session: BackendSession
    ) -> Named[bool_, X]:
        """`TypedTensor.gt`."""
        return self._like(self._tensor.gt(self._operand("gt", rhs, session), session))

    def ge(
        self: Of[Real | bool_], rhs: Within[T, X] | float, session: BackendSession
    ) -> Named[bool_, X]:
        """`TypedTensor.ge`."""
        return self._like(self._tensor.ge(self._operand("ge", rhs, session), session))

    @overload
    def where_select(
        self: Of[bool_],
        on_true: Within[U, X],
        on_false: Within[U, X] | complex,
        session: BackendSession,
    ) -> Named[U, X]: ...
    @overload
    def where_select(
        self: Of[bool_], on_true: complex, on_false: Within[U, X], session: BackendSession
    ) -> Named[U, X]: ...
    def where_select(
        self: Of[bool_],
        on_true: Within[Any, X] | complex,
        on_false: Within[Any, X] | complex,
        session: BackendSession,
    ) -> Named[Any, X]:
        """`TypedTensor.where_select`."""
        return self._like(
            self._tensor.where_select(
                self._operand("where_select", on_true, session),
                self._operand("where_select", on_false, session),
                session,
            )
        )

    def logical_and(
        self: Of[bool_], rhs: Within[bool_, X] | bool, session: BackendSession
    ) -> Named[bool_, X]:
        """`TypedTensor.logical_and`."""
        return self._like(
            self._tensor.logical_and(self._operand("logical_and", rhs, session), session)
        )

    def logical_or(
        self: Of[bool_], rhs: Within[bool_, X] | bool, session: BackendSession
    ) -> Named[bool_, X]:
        """`TypedTensor.logical_or`."""
        return self._like(
            self._tensor.logical_or(self._operand("logical_or", rhs, session), session)
        )

    def logical_xor(
        self: Of[bool_], rhs: Within[bool_, X] | bool, session: BackendSession
    ) -> Named[bool_, X]:
        """`TypedTensor.logical_xor`."""
        return self._like(
            self._tensor.logical_xor(self._operand("logical_xor", rhs, session), session)
        )

    def logical_not(self: Of[bool_], session: BackendSession) -> Named[bool_, X]:
        """`TypedTensor.logical_not`."""
        return self._like(self._tensor.logical_not(session))

    def bitwise_and(
        self: Of[Integer | bool_], rhs: Within[T, X] | int, session: BackendSession
    ) -> Named[T, X]:
        """`TypedTensor.bitwise_and`."""
        return self._like(
            self._tensor.bitwise_and(self._operand("bitwise_and", rhs, session), session)
        )

    def bitwise_or(
        self: Of[Integer | bool_], rhs: Within[T, X] | int, session: BackendSession
    ) -> Named[T, X]:
        """`TypedTensor.bitwise_or`."""
        return self._like(
            self._tensor.bitwise_or(self._operand("bitwise_or", rhs, session), session)
        )

    def bitwise_xor(
        self: Of[Integer | bool_], rhs: Within[T, X] | int, session: BackendSession
    ) -> Named[T, X]:
        """`TypedTensor.bitwise_xor`."""
        return self._like(
            self._tensor.bitwise_xor(self._operand("bitwise_xor", rhs, session), session)
        )

    def bitwise_not(self: Of[Integer | bool_], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.bitwise_not`."""
        return self._like(self._tensor.bitwise_not(session))

    def shift_left(
        self: Of[Integer], rhs: Within[T, X] | int, session: BackendSession
    ) -> Named[T, X]:
        """`TypedTensor.shift_left`."""
        return self._like(
            self._tensor.shift_left(self._operand("shift_left", rhs, session), session)
        )

    def shift_right(
        self: Of[Integer], rhs: Within[T, X] | int, session: BackendSession
    ) -> Named[T, X]:
        """`TypedTensor.shift_right`."""
        return self._like(
            self._tensor.shift_right(self._operand("shift_right", rhs, session), session)
        )

    def is_nan(self: Of[Scalar], session: BackendSession) -> Named[bool_, X]:
        """`TypedTensor.is_nan`."""
        return self._like(self._tensor.is_nan(session))

    def is_inf(self: Of[Scalar], session: BackendSession) -> Named[bool_, X]:
        """`TypedTensor.is_inf`."""
        return self._like(self._tensor.is_inf(session))

    def is_finite(self: Of[Scalar], session: BackendSession) -> Named[bool_, X]:
        """`TypedTensor.is_finite`."""
        return self._like(self._tensor.is_finite(session))

    def nan_to_num(
        self: Of[Scalar],
        session: BackendSession,
        *,
        nan: float = 0.0,
        posinf: float | None = None,
        neginf: float | None = None,
    ) -> Named[T, X]:
        """`TypedTensor.nan_to_num`."""
        return self._like(self._tensor.nan_to_num(session, nan=nan, posinf=posinf, neginf=neginf))

    def isclose(
        self: Of[Scalar],
        rhs: Within[T, X] | complex,
        session: BackendSession,
        *,
        rtol: float = 1e-05,
        atol: float = 1e-08,
        equal_nan: bool = False,
    ) -> Named[bool_, X]:
        """`TypedTensor.isclose`."""
        return self._like(
            self._tensor.isclose(
                self._operand("isclose", rhs, session),
                session,
                rtol=rtol,
                atol=atol,
                equal_nan=equal_nan,
            )
        )

    def allclose(
        self: Of[Scalar],
        rhs: Within[T, X] | complex,
        session: BackendSession,
        *,
        rtol: float = 1e-05,
        atol: float = 1e-08,
        equal_nan: bool = False,
    ) -> bool:
        """`TypedTensor.allclose`."""
        return self._tensor.allclose(
            self._operand("allclose", rhs, session),
            session,
            rtol=rtol,
            atol=atol,
            equal_nan=equal_nan,
        )

    def masked_fill(
        self: Of[Scalar],
        mask: Within[bool_, X],
        value: Within[T, X] | complex,
        session: BackendSession,
    ) -> Named[T, X]:
        """`TypedTensor.masked_fill`."""
        return self._like(
            self._tensor.masked_fill(
                self._operand("masked_fill", mask, session),
                self._operand("masked_fill", value, session),
                session,
            )
        )

    def exp(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.exp`."""
        return self._like(self._tensor.exp(session))

    def expm1(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.expm1`."""
        return self._like(self._tensor.expm1(session))

    def log(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.log`."""
        return self._like(self._tensor.log(session))

    def log1p(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.log1p`."""
        return self._like(self._tensor.log1p(session))

    def log2(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.log2`."""
        return self._like(self._tensor.log2(session))

    def log10(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.log10`."""
        return self._like(self._tensor.log10(session))

    def sqrt(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.sqrt`."""
        return self._like(self._tensor.sqrt(session))

    def rsqrt(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.rsqrt`."""
        return self._like(self._tensor.rsqrt(session))

    def sin(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.sin`."""
        return self._like(self._tensor.sin(session))

    def cos(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.cos`."""
        return self._like(self._tensor.cos(session))

    def tan(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.tan`."""
        return self._like(self._tensor.tan(session))

    def asin(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.asin`."""
        return self._like(self._tensor.asin(session))

    def acos(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.acos`."""
        return self._like(self._tensor.acos(session))

    def atan(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.atan`."""
        return self._like(self._tensor.atan(session))

    def sinh(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.sinh`."""
        return self._like(self._tensor.sinh(session))

    def cosh(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.cosh`."""
        return self._like(self._tensor.cosh(session))

    def tanh(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.tanh`."""
        return self._like(self._tensor.tanh(session))

    def asinh(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.asinh`."""
        return self._like(self._tensor.asinh(session))

    def acosh(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.acosh`."""
        return self._like(self._tensor.acosh(session))

    def atanh(self: Of[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.atanh`."""
        return self._like(self._tensor.atanh(session))

    def erf(self: Of[Floating], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.erf`."""
        return self._like(self._tensor.erf(session))

    def erfc(self: Of[Floating], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.erfc`."""
        return self._like(self._tensor.erfc(session))

    def atan2(
        self: Of[Floating], rhs: Within[T, X] | float, session: BackendSession
    ) -> Named[T, X]:
        """`TypedTensor.atan2`."""
        return self._like(self._tensor.atan2(self._operand("atan2", rhs, session), session))

    def logaddexp(
        self: Of[Floating], rhs: Within[T, X] | float, session: BackendSession
    ) -> Named[T, X]:
        """`TypedTensor.logaddexp`."""
        return self._like(self._tensor.logaddexp(self._operand("logaddexp", rhs, session), session))

    def hypot(
        self: Of[Floating], rhs: Within[T, X] | float, session: BackendSession
    ) -> Named[T, X]:
        """`TypedTensor.hypot`."""
        return self._like(self._tensor.hypot(self._operand("hypot", rhs, session), session))

    def copysign(
        self: Of[Floating], rhs: Within[T, X] | float, session: BackendSession
    ) -> Named[T, X]:
        """`TypedTensor.copysign`."""
        return self._like(self._tensor.copysign(self._operand("copysign", rhs, session), session))

    def nextafter(
        self: Of[Floating], rhs: Within[T, X] | float, session: BackendSession
    ) -> Named[T, X]:
        """`TypedTensor.nextafter`."""
        return self._like(self._tensor.nextafter(self._operand("nextafter", rhs, session), session))

    def signbit(self: Of[Floating], session: BackendSession) -> Named[bool_, X]:
        """`TypedTensor.signbit`."""
        return self._like(self._tensor.signbit(session))

    def floor(self: Of[Real], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.floor`."""
        return self._like(self._tensor.floor(session))

    def ceil(self: Of[Real], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.ceil`."""
        return self._like(self._tensor.ceil(session))

    def round(self: Of[Real], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.round`."""
        return self._like(self._tensor.round(session))

    def trunc(self: Of[Real], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.trunc`."""
        return self._like(self._tensor.trunc(session))
