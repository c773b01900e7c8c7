"""The elementwise functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tenferro_typed.dtypes import (
    Complex,
    Floating,
    Inexact,
    Integer,
    Real,
    Scalar,
    bool_,
    float64,
    integer_range,
    require_kind,
)
from tenferro_typed.ops import complex_parts
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor

from . import _signatures as kinds
from ._base import ArrayBase, R, standard
from ._promotion import NUMBERS, binary, converted, innermost, tensor_on, unary

if TYPE_CHECKING:
    from ._array import Array


def _unary(op: str, method: Callable[..., Tensor]) -> Any:
    return staticmethod(unary(op, method))


def _binary(op: str, method: Callable[..., Tensor]) -> Any:
    return staticmethod(binary(op, method))


def _same(x: Tensor, s: BackendSession) -> Tensor:
    """x itself."""
    return x


def _rounded(x: Tensor, s: BackendSession) -> Tensor:
    """Round each part to the nearest whole number, and a half to the even one."""
    if not issubclass(x._spec[1], Complex):
        return x.round(s)
    return complex_parts.complex(x.real(s).round(s), x.imag(s).round(s), s)


def _divided(x: Tensor, y: Tensor, s: BackendSession) -> Tensor:
    """x / rhs. Integers give float64."""
    if issubclass(x._spec[1], Inexact):
        return x.div(y, s)
    return x.cast(float64, s).div(y.cast(float64, s), s)


class Elementwise:
    """The elementwise functions of a namespace."""

    abs: kinds.RealValued = _unary("abs", TypedTensor.abs)
    real: kinds.RealValued = _unary("real", TypedTensor.real)
    imag: kinds.RealValued = _unary("imag", TypedTensor.imag)
    acos: kinds.OfInexact = _unary("acos", TypedTensor.acos)
    acosh: kinds.OfInexact = _unary("acosh", TypedTensor.acosh)
    asin: kinds.OfInexact = _unary("asin", TypedTensor.asin)
    asinh: kinds.OfInexact = _unary("asinh", TypedTensor.asinh)
    atan: kinds.OfInexact = _unary("atan", TypedTensor.atan)
    atanh: kinds.OfInexact = _unary("atanh", TypedTensor.atanh)
    cos: kinds.OfInexact = _unary("cos", TypedTensor.cos)
    cosh: kinds.OfInexact = _unary("cosh", TypedTensor.cosh)
    exp: kinds.OfInexact = _unary("exp", TypedTensor.exp)
    expm1: kinds.OfInexact = _unary("expm1", TypedTensor.expm1)
    log: kinds.OfInexact = _unary("log", TypedTensor.log)
    log1p: kinds.OfInexact = _unary("log1p", TypedTensor.log1p)
    log2: kinds.OfInexact = _unary("log2", TypedTensor.log2)
    log10: kinds.OfInexact = _unary("log10", TypedTensor.log10)
    reciprocal: kinds.OfInexact = _unary("reciprocal", TypedTensor.reciprocal)
    sin: kinds.OfInexact = _unary("sin", TypedTensor.sin)
    sinh: kinds.OfInexact = _unary("sinh", TypedTensor.sinh)
    sqrt: kinds.OfInexact = _unary("sqrt", TypedTensor.sqrt)
    tan: kinds.OfInexact = _unary("tan", TypedTensor.tan)
    tanh: kinds.OfInexact = _unary("tanh", TypedTensor.tanh)
    ceil: kinds.OfReals = _unary("ceil", TypedTensor.ceil)
    floor: kinds.OfReals = _unary("floor", TypedTensor.floor)
    trunc: kinds.OfReals = _unary("trunc", TypedTensor.trunc)
    conj: kinds.OfNumbers = _unary("conj", TypedTensor.conj)
    negative: kinds.OfNumbers = _unary("negative", TypedTensor.neg)
    positive: kinds.OfNumbers = _unary("positive", _same)
    round: kinds.OfNumbers = _unary("round", _rounded)
    sign: kinds.OfNumbers = _unary("sign", TypedTensor.sign)
    square: kinds.OfNumbers = _unary("square", TypedTensor.square)
    bitwise_invert: kinds.OfBits = _unary("bitwise_invert", TypedTensor.bitwise_not)
    isfinite: kinds.Predicate[Scalar] = _unary("isfinite", TypedTensor.is_finite)
    isinf: kinds.Predicate[Scalar] = _unary("isinf", TypedTensor.is_inf)
    isnan: kinds.Predicate[Scalar] = _unary("isnan", TypedTensor.is_nan)
    signbit: kinds.Predicate[Floating] = _unary("signbit", TypedTensor.signbit)
    logical_not: kinds.Predicate[bool_] = _unary("logical_not", TypedTensor.logical_not)

    add: kinds.Arithmetic = _binary("add", TypedTensor.add)
    subtract: kinds.Arithmetic = _binary("subtract", TypedTensor.sub)
    multiply: kinds.Arithmetic = _binary("multiply", TypedTensor.mul)
    pow: kinds.Arithmetic = _binary("pow", TypedTensor.pow)
    divide: kinds.Division = _binary("divide", _divided)
    floor_divide: kinds.RealArithmetic = _binary("floor_divide", TypedTensor.floor_div)
    remainder: kinds.RealArithmetic = _binary("remainder", TypedTensor.mod)
    maximum: kinds.RealArithmetic = _binary("maximum", TypedTensor.maximum)
    minimum: kinds.RealArithmetic = _binary("minimum", TypedTensor.minimum)
    atan2: kinds.FloatArithmetic = _binary("atan2", TypedTensor.atan2)
    copysign: kinds.FloatArithmetic = _binary("copysign", TypedTensor.copysign)
    hypot: kinds.FloatArithmetic = _binary("hypot", TypedTensor.hypot)
    logaddexp: kinds.FloatArithmetic = _binary("logaddexp", TypedTensor.logaddexp)
    nextafter: kinds.FloatArithmetic = _binary("nextafter", TypedTensor.nextafter)
    bitwise_and: kinds.Bitwise = _binary("bitwise_and", TypedTensor.bitwise_and)
    bitwise_or: kinds.Bitwise = _binary("bitwise_or", TypedTensor.bitwise_or)
    bitwise_xor: kinds.Bitwise = _binary("bitwise_xor", TypedTensor.bitwise_xor)
    bitwise_left_shift: kinds.Bitwise = _binary("bitwise_left_shift", TypedTensor.shift_left)
    bitwise_right_shift: kinds.Bitwise = _binary("bitwise_right_shift", TypedTensor.shift_right)
    logical_and: kinds.Logical = _binary("logical_and", TypedTensor.logical_and)
    logical_or: kinds.Logical = _binary("logical_or", TypedTensor.logical_or)
    logical_xor: kinds.Logical = _binary("logical_xor", TypedTensor.logical_xor)
    equal: kinds.Equality = _binary("equal", TypedTensor.eq)
    not_equal: kinds.Equality = _binary("not_equal", TypedTensor.ne)
    greater: kinds.Ordering = _binary("greater", TypedTensor.gt)
    greater_equal: kinds.Ordering = _binary("greater_equal", TypedTensor.ge)
    less: kinds.Ordering = _binary("less", TypedTensor.lt)
    less_equal: kinds.Ordering = _binary("less_equal", TypedTensor.le)

    @standard
    def clip(
        self,
        x: Array[R],
        /,
        min: ArrayBase[Real] | float | None = None,
        max: ArrayBase[Real] | float | None = None,
    ) -> Array[R]:
        """x held between two bounds, in its own dtype. All three broadcast."""
        lead = innermost("clip", (x, min, max))
        s = lead._session
        y = tensor_on("clip", x, s)
        require_kind("clip", y.dtype, Real)
        if min is not None:
            y = y.maximum(_bound(min, y, s), s)
        if max is not None:
            y = y.minimum(_bound(max, y, s), s)
        return lead._holding(y)


def _bound(given: Any, x: Tensor, s: BackendSession) -> Any:
    """A bound in the dtype of x. One beyond the range of an integer dtype stops at its end."""
    exact = issubclass(x.dtype, Integer)
    if isinstance(given, NUMBERS):
        if not (exact and isinstance(given, int | float)):
            return given
        least, greatest = integer_range(x.dtype)
        return min(max(given, least), greatest)
    bound = tensor_on("clip", given, s)
    if exact and bound.dtype is not x.dtype and issubclass(bound.dtype, Integer):
        lows, highs = zip(integer_range(x.dtype), integer_range(bound.dtype), strict=True)
        bound = bound.clamp(max(lows), min(highs), s)
    return converted(bound, x.dtype, s)
