"""Transcendental functions of float32 and float64 expressions, each within 4 ulp."""

from __future__ import annotations

from collections.abc import Callable

from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives import activations, elementwise, math

from ..expr import Expr
from . import exponential, gaussian, logarithm, logistic, trigonometric

FUNCTIONS: dict[Primitive, Callable[..., Expr]] = {
    elementwise.exp: exponential.exp,
    elementwise.expm1: exponential.expm1,
    elementwise.sinh: exponential.sinh,
    elementwise.cosh: exponential.cosh,
    elementwise.tanh: exponential.tanh,
    math.sech_squared: logistic.sech_squared,
    elementwise.log: logarithm.log,
    elementwise.log1p: logarithm.log1p,
    math.log2: logarithm.log2,
    math.log10: logarithm.log10,
    elementwise.asinh: logarithm.asinh,
    elementwise.acosh: logarithm.acosh,
    elementwise.atanh: logarithm.atanh,
    elementwise.erf: gaussian.erf,
    elementwise.erfc: gaussian.erfc,
    activations.gelu: gaussian.gelu,
    activations.sigmoid: logistic.sigmoid,
    activations.silu: logistic.silu,
    activations.gelu_tanh: logistic.gelu_tanh,
    activations.softplus: logistic.softplus,
    activations.mish: logistic.mish,
    elementwise.sin: trigonometric.sin,
    elementwise.cos: trigonometric.cos,
    elementwise.tan: trigonometric.tan,
    elementwise.asin: trigonometric.asin,
    elementwise.acos: trigonometric.acos,
    elementwise.atan: trigonometric.atan,
    elementwise.atan2: trigonometric.atan2,
}
"""The expression of a primitive or an elementwise composite, from those of its operands."""
