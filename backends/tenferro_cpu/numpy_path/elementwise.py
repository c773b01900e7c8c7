"""Kernels of the elementwise primitives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import SIGNED
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import elementwise as p
from tenferro_typed.values import Array

from . import complex_math
from .gaussian import gaussian_tail
from .planning import (
    Maker,
    Table,
    by_kind,
    direct,
    fortran,
    in_double,
    on_vectors,
    ufunc_kernel,
    widening,
)


def checking_divisor(make: Callable[[Call], Kernel]) -> Maker:
    """An integer division that refuses a divisor of zero."""

    def checked(call: Call) -> Kernel:
        divide, name = make(call), call.primitive.name

        def kernel(x: Array, y: Array) -> Any:
            if np.count_nonzero(y) != y.size:
                raise p.zero_divisor(name)
            return divide(x, y)

        return kernel

    return checked


def _truncating_div(call: Call) -> Kernel:
    floor_div = ufunc_kernel(np.floor_divide, call)
    if call.result.dtype not in SIGNED:
        return floor_div
    return lambda x, y: floor_div(x - np.fmod(x, y), y)


def _integer_pow(call: Call) -> Kernel:
    power = ufunc_kernel(np.power, call)

    def kernel(x: Array, y: Array) -> Any:
        if y.min() < 0:
            raise p.negative_exponent()
        return power(x, y)

    return kernel


def _float_pow(call: Call) -> Kernel:
    power = ufunc_kernel(np.power, call)

    def kernel(x: Array, y: Array) -> Array:
        result: Array = power(x, y)
        # NumPy takes a broadcast exponent of 1/2 for sqrt, which differs at -0 and -inf.
        if np.count_nonzero(root := y == 0.5):
            np.copyto(result, np.abs(x), where=root & ((x == 0) | (x == -np.inf)))
        return result

    return widening(call, kernel)


def _extreme(ufunc: np.ufunc, of_zeros: Kernel) -> Maker:
    """maximum or minimum. NumPy's give either operand for zeros of opposite sign."""

    def make(call: Call) -> Kernel:
        choose = ufunc_kernel(ufunc, call)

        def kernel(x: Array, y: Array) -> Array:
            result: Array = choose(x, y)
            if np.count_nonzero(tied := x == y):
                np.copyto(result, of_zeros(x, y), where=tied & (result == 0))
            return result

        return widening(call, kernel)

    return by_kind(direct(ufunc), floats=make)


def _float_sign(call: Call) -> Kernel:
    return widening(call, lambda x: fortran(np.copysign(np.sign(x), x)))


def _erf(call: Call) -> Kernel:
    from scipy.special import erf

    return direct(erf)(call)


def _erfc64(x: Array) -> Array:
    tail = gaussian_tail(np.abs(x), 2)
    return np.where(x < 0, 2 - tail, tail)


def _erfc(call: Call) -> Kernel | None:
    from scipy.special import erfc

    return in_double(erfc, _erfc64)(call)


def _transcendental(ufunc: np.ufunc, of_complex: Kernel | None = None) -> Maker:
    return by_kind(direct(ufunc), complexes=in_double(of_complex or ufunc))


MAKERS: Table = {
    p.add: direct(np.add),
    p.sub: direct(np.subtract),
    p.mul: direct(np.multiply),
    p.div: by_kind(
        checking_divisor(_truncating_div),
        floats=direct(np.divide),
        complexes=in_double(complex_math.div),
    ),
    p.rem: by_kind(checking_divisor(direct(np.fmod)), floats=direct(np.fmod)),
    p.pow: by_kind(_integer_pow, floats=_float_pow, complexes=in_double(np.power)),
    p.maximum: _extreme(np.maximum, np.add),
    p.minimum: _extreme(np.minimum, lambda x, y: -(-x - y)),
    p.neg: direct(np.negative),
    p.abs: direct(np.absolute),
    p.sign: by_kind(direct(np.sign), floats=_float_sign, complexes=in_double(complex_math.sign)),
    p.floor: direct(np.floor),
    p.round: direct(np.rint),
    p.exp: _transcendental(np.exp),
    p.expm1: _transcendental(np.expm1, complex_math.expm1),
    p.log: _transcendental(np.log),
    p.log1p: _transcendental(np.log1p, complex_math.log1p),
    p.sqrt: _transcendental(np.sqrt),
    p.sin: _transcendental(np.sin),
    p.cos: _transcendental(np.cos),
    p.tan: _transcendental(np.tan),
    p.asin: _transcendental(np.arcsin),
    p.acos: _transcendental(np.arccos),
    p.atan: _transcendental(np.arctan),
    p.atan2: direct(np.arctan2),
    p.sinh: _transcendental(np.sinh),
    p.cosh: _transcendental(np.cosh),
    p.tanh: _transcendental(np.tanh),
    p.asinh: _transcendental(np.arcsinh),
    p.acosh: _transcendental(np.arccosh),
    p.atanh: _transcendental(np.arctanh),
    p.erf: _erf,
    p.erfc: _erfc,
    p.conj: direct(np.conjugate),
    p.real: lambda call: lambda z: z.real.copy("F"),
    p.imag: lambda call: lambda z: z.imag.copy("F"),
    p.complex: lambda call: on_vectors(complex_math.from_parts, call),
    p.eq: direct(np.equal),
    p.ne: direct(np.not_equal),
    p.lt: direct(np.less),
    p.le: direct(np.less_equal),
    p.gt: direct(np.greater),
    p.ge: direct(np.greater_equal),
    p.bitwise_and: direct(np.bitwise_and),
    p.bitwise_or: direct(np.bitwise_or),
    p.bitwise_xor: direct(np.bitwise_xor),
    p.bitwise_not: direct(np.invert),
    # NumPy reads the count as unsigned and shifts every bit out past the width, as StableHLO does.
    p.shift_left: direct(np.left_shift),
    p.shift_right: direct(np.right_shift),
    p.where_select: lambda call: lambda mask, x, y: fortran(np.where(mask, x, y)),
}
