"""Primitives whose result at an index depends only on the operands at that index."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ..dtypes import (
    Complex,
    DType,
    Floating,
    Inexact,
    Integer,
    Kinds,
    Number,
    Real,
    Scalar,
    bool_,
    complex64,
    complex128,
    float32,
    float64,
    real_dtype,
    require_kind,
)
from ..errors import InvalidArgumentError, NumericalError, ShapeMismatchError, UnsupportedDTypeError
from ..primitive import Primitive
from ..spec import TensorSpec, check_mask, check_same_dtype, checked_spec


def check_same_shape(op: str, first: TensorSpec, *others: TensorSpec) -> None:
    """Refuse operands that are not yet broadcast."""
    for other in others:
        if other.shape != first.shape:
            raise ShapeMismatchError(
                f"{op}: a primitive does not broadcast, got shapes {first.shape} and {other.shape}"
            )


def _elementwise(
    name: str,
    kinds: Kinds,
    result: Callable[[DType], DType] = lambda dtype: dtype,
    decomposition: Callable[..., Any] | None = None,
    arity: int = 1,
) -> Primitive:
    def rule(first: TensorSpec, *others: TensorSpec) -> TensorSpec:
        if 1 + len(others) != arity:
            raise InvalidArgumentError(f"{name}: takes {arity} operands, got {1 + len(others)}")
        check_same_dtype(name, first.dtype, *(other.dtype for other in others))
        require_kind(name, first.dtype, kinds)
        check_same_shape(name, first, *others)
        return checked_spec(name, first.shape, result(first.dtype))

    return Primitive(name, rule, decomposition=decomposition, elementwise=True)


def elementwise_composite(
    kinds: Kinds, result: Callable[[DType], DType] = lambda dtype: dtype
) -> Callable[[Callable[..., Any]], Primitive]:
    """Turn a decomposition into an elementwise composite of the same name."""

    def define(decomposition: Callable[..., Any]) -> Primitive:
        arity = inspect.unwrap(decomposition).__code__.co_argcount - 1
        return _elementwise(decomposition.__name__, kinds, result, decomposition, arity)

    return define


_binary = functools.partial(_elementwise, arity=2)


def always_bool(dtype: DType) -> DType:
    """The result dtype of a predicate."""
    return bool_


add = _binary("add", Number)
sub = _binary("sub", Number)
mul = _binary("mul", Number)
div = _binary("div", Number)
rem = _binary("rem", Real)
pow = _binary("pow", Number)
maximum = _binary("maximum", Real)
minimum = _binary("minimum", Real)
neg = _elementwise("neg", Number)
abs = _elementwise("abs", Number, real_dtype)
sign = _elementwise("sign", Number)
floor = _elementwise("floor", Floating)
round = _elementwise("round", Floating)

exp = _elementwise("exp", Inexact)
expm1 = _elementwise("expm1", Inexact)
log = _elementwise("log", Inexact)
log1p = _elementwise("log1p", Inexact)
sqrt = _elementwise("sqrt", Inexact)
sin = _elementwise("sin", Inexact)
cos = _elementwise("cos", Inexact)
tan = _elementwise("tan", Inexact)
asin = _elementwise("asin", Inexact)
acos = _elementwise("acos", Inexact)
atan = _elementwise("atan", Inexact)
atan2 = _binary("atan2", Floating)
sinh = _elementwise("sinh", Inexact)
cosh = _elementwise("cosh", Inexact)
tanh = _elementwise("tanh", Inexact)
asinh = _elementwise("asinh", Inexact)
acosh = _elementwise("acosh", Inexact)
atanh = _elementwise("atanh", Inexact)
erf = _elementwise("erf", Floating)
erfc = _elementwise("erfc", Floating)

conj = _elementwise("conj", Number)
real = _elementwise("real", Complex, real_dtype)
imag = _elementwise("imag", Complex, real_dtype)
complex = _binary(
    "complex", (float32, float64), lambda dtype: complex64 if dtype is float32 else complex128
)

eq = _binary("eq", Scalar, always_bool)
ne = _binary("ne", Scalar, always_bool)
lt = _binary("lt", (Real, bool_), always_bool)
le = _binary("le", (Real, bool_), always_bool)
gt = _binary("gt", (Real, bool_), always_bool)
ge = _binary("ge", (Real, bool_), always_bool)

bitwise_and = _binary("bitwise_and", (Integer, bool_))
bitwise_or = _binary("bitwise_or", (Integer, bool_))
bitwise_xor = _binary("bitwise_xor", (Integer, bool_))
bitwise_not = _elementwise("bitwise_not", (Integer, bool_))
shift_left = _binary("shift_left", Integer)
shift_right = _binary("shift_right", Integer)


def _select_rule(mask: TensorSpec, on_true: TensorSpec, on_false: TensorSpec) -> TensorSpec:
    check_mask("where_select", mask.dtype)
    check_same_dtype("where_select", on_true.dtype, on_false.dtype)
    check_same_shape("where_select", mask, on_true, on_false)
    return on_true


def _cast_rule(x: TensorSpec, *, dtype: DType) -> TensorSpec:
    if issubclass(x.dtype, Complex) and not issubclass(dtype, Complex):
        raise UnsupportedDTypeError(
            f"cast: {x.dtype} to {dtype} would drop the imaginary part; take `real` or `abs` first"
        )
    return checked_spec("cast", x.shape, dtype)


where_select = Primitive("where_select", _select_rule, elementwise=True)
cast = Primitive("cast", _cast_rule, elementwise=True)


def zero_divisor(op: str) -> NumericalError:
    """The error that a kernel raises for an integer divisor of zero."""
    return NumericalError(f"{op}: integer division by zero")


def negative_exponent() -> NumericalError:
    """The error that a kernel raises for a negative integer exponent."""
    return NumericalError("pow: an integer exponent is negative; `cast` to a float dtype first")


def cast_out_of_range(source: DType, target: DType) -> NumericalError:
    """The error that a kernel raises for a float with no integer to truncate to."""
    return NumericalError(
        f"cast: a {source} value is NaN or outside the range of {target}; `clamp` it first"
    )
