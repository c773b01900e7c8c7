"""Elementwise primitives, and the composites that StableHLO has an op for."""

from __future__ import annotations

from tenferro_typed.dtypes import (
    SIGNED,
    UNSIGNED,
    Complex,
    Integer,
    bool_,
    float64,
    int32,
    int64,
    real_dtype,
)
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import elementwise as p
from tenferro_typed.primitives import math
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor

from .syntax import choice
from .writer import Rule, Rules, Writer

_EXACT = {
    **{p.add: "add", p.sub: "subtract", p.mul: "multiply", p.div: "divide", p.neg: "negate"},
    **{p.maximum: "maximum", p.minimum: "minimum", p.where_select: "select"},
    **{p.floor: "floor", math.ceil: "ceil", p.round: "round_nearest_even"},
    **{p.real: "real", p.imag: "imag", p.complex: "complex", p.shift_left: "shift_left"},
    **{p.bitwise_and: "and", p.bitwise_or: "or", p.bitwise_xor: "xor", p.bitwise_not: "not"},
}
_FUNCTIONS = {
    **{p.exp: "exponential", p.expm1: "exponential_minus_one", p.rem: "remainder"},
    **{p.log: "log", p.log1p: "log_plus_one", p.sqrt: "sqrt", p.tanh: "tanh", p.pow: "power"},
    **{p.sin: "sine", p.cos: "cosine", p.tan: "tan", p.atan2: "atan2"},
    **{f: f"chlo.{f}" for f in (p.asin, p.acos, p.atan, p.asinh, p.acosh, p.atanh)},
    **{f: f"chlo.{f}" for f in (p.sinh, p.cosh, p.erf, p.erfc)},
}


def _exact(name: str) -> Rule:
    return lambda w, call, *operands: w.op(name, operands, call.result)


def _function(w: Writer, call: Call, *operands: Tensor) -> Tensor:
    wide = list(map(w.wide, operands))
    return w.op(_FUNCTIONS[call.primitive], wide, wide[0].spec).cast(call.result.dtype, w)


def _sine(w: Writer, call: Call, z: Tensor) -> Tensor:
    """sin, cos, sinh or cosh. XLA's complex ones subtract exponentials, which cancel near 0."""
    primitive = call.primitive
    if not issubclass(z.dtype, Complex):
        return _function(w, call, z)
    x, y = z.real(w), z.imag(w)
    own, other = (p.sin, p.cos), (p.sinh, p.cosh)
    if primitive in other:
        own, other = other, own
    slope = w.apply(own[primitive is own[0]], x)
    real = w.apply(math.absorbing_mul, w.apply(primitive, x), w.apply(other[1], y))
    imag = w.apply(math.absorbing_mul, slope, w.apply(other[0], y))
    return w.apply(p.complex, real, imag.neg(w) if primitive is p.cos else imag)


def _asinh(w: Writer, call: Call, z: Tensor) -> Tensor:
    result = _function(w, call, z)
    if not issubclass(z.dtype, Complex):
        return result
    # On the branch cut XLA takes -0 for +0. The real part has the sign of the operand's.
    size: Tensor = result.real(w).abs(w)
    negative = z.real(w).bitcast(int64 if size.dtype is float64 else int32, w).lt(0, w)
    return w.apply(p.complex, negative.where_select(size.neg(w), size, w), result.imag(w))


def _compare(w: Writer, call: Call, x: Tensor, y: Tensor) -> Tensor:
    direction = choice("comparison_direction", call.primitive.name.upper())
    return w.op("compare", [x, y], call.result, comparison_direction=direction)


def _pow(w: Writer, call: Call, x: Tensor, y: Tensor) -> Tensor:
    if not issubclass(x.dtype, Integer):
        return _function(w, call, x, y)

    # XLA reads only the low bits of an integer exponent, where ours wraps: square and multiply.
    def unfinished(product: Tensor, base: Tensor, bits: Tensor) -> list[Tensor]:
        return [bits.gt(0, w).reduce_any(None, w)]

    def step(product: Tensor, base: Tensor, bits: Tensor) -> list[Tensor]:
        odd = bits.bitwise_and(1, w).ne(0, w)
        product = odd.where_select(product.mul(base, w), product, w)
        return [product, base.square(w), bits.shift_right(1, w)]

    return w.loop([x.ones_like(w), x, y], unfinished, step)[0]


def _abs(w: Writer, call: Call, x: Tensor) -> Tensor:
    return x if x.dtype in UNSIGNED else w.op("abs", [x], call.result)


def _sign(w: Writer, call: Call, x: Tensor) -> Tensor:
    return x.minimum(1, w) if x.dtype in UNSIGNED else w.op("sign", [x], call.result)


def _conj(w: Writer, call: Call, x: Tensor) -> Tensor:
    return w.apply(p.complex, x.real(w), x.imag(w).neg(w)) if issubclass(x.dtype, Complex) else x


def _shift_right(w: Writer, call: Call, x: Tensor, count: Tensor) -> Tensor:
    kind = "arithmetic" if x.dtype in SIGNED else "logical"
    return w.op(f"shift_right_{kind}", [x, count], call.result)


def _cast(w: Writer, call: Call, x: Tensor) -> Tensor:
    dtype = call.result.dtype
    if x.dtype is dtype:
        return x
    if dtype is bool_:
        return x.ne(0, w)
    if issubclass(dtype, Complex) and not issubclass(x.dtype, Complex):
        real: Tensor = x.cast(real_dtype(dtype), w)
        return w.apply(p.complex, real, real.zeros_like(w))
    return w.op("convert", [x], TensorSpec(x.shape, dtype))


RULES: Rules = {
    **{primitive: _exact(name) for primitive, name in _EXACT.items()},
    **dict.fromkeys(_FUNCTIONS, _function),
    **dict.fromkeys((p.eq, p.ne, p.lt, p.le, p.gt, p.ge), _compare),
    **dict.fromkeys((p.sin, p.cos, p.sinh, p.cosh), _sine),
    p.asinh: _asinh,
    p.pow: _pow,
    p.abs: _abs,
    p.sign: _sign,
    p.conj: _conj,
    p.shift_right: _shift_right,
    p.cast: _cast,
}
