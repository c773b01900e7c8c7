"""Kernels of the elementwise composites that NumPy does faster or more exactly than their parts."""

from __future__ import annotations

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import HALVES, compute_dtype, float64
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import floats
from tenferro_typed.primitives import math as p
from tenferro_typed.values import Array

from .elementwise import checking_divisor
from .exact import fused_multiply_add, odd_float32, odd_sum
from .planning import Maker, Table, by_kind, decomposed, direct, on_vectors, ufunc_kernel, widening


def _fma(call: Call) -> Kernel:
    dtype = call.result.dtype
    if dtype is float64:
        return on_vectors(fused_multiply_add, call)
    # The product of two narrower floats is exact in float64.
    if dtype in HALVES:
        return on_vectors(lambda x, y, addend: odd_float32(odd_sum(x * y, addend)), call, float64)
    return on_vectors(lambda x, y, addend: odd_sum(x * y, addend), call, float64)


def _absorbing_mul(call: Call) -> Kernel:
    multiply = ufunc_kernel(np.multiply, call)

    def kernel(x: Array, y: Array) -> Array:
        product: Array = multiply(x, y)
        lost = np.isnan(product)
        # For a small array, searching its bytes takes half the time of counting.
        if 1 in lost.tobytes("A"):
            np.copyto(product, 0, where=lost & ((x == 0) | (y == 0)))
        return product

    return widening(call, kernel)


def _division(ufunc: np.ufunc) -> Maker:
    return by_kind(checking_divisor(direct(ufunc)), floats=direct(ufunc))


def _unless_half(ufunc: np.ufunc) -> Maker:
    """For a function of a float's own bits, which widening would change."""
    return lambda call: None if call.operands[0].dtype in HALVES else ufunc_kernel(ufunc, call)


def _rsqrt(call: Call) -> Kernel:
    sqrt, reciprocal = ufunc_kernel(np.sqrt, call), ufunc_kernel(np.reciprocal, call)
    return widening(call, lambda x: reciprocal(sqrt(x)))


def _by_parts(ufunc: np.ufunc) -> Maker:
    """A complex operand with a real one, which NumPy would first make complex."""

    def make(call: Call) -> Kernel:
        shape, dtype = call.result

        def kernel(z: Array, real: Array) -> Array:
            result = np.empty(shape, dtype.numpy, "F")
            ufunc(z.real, real, result.real)
            ufunc(z.imag, real, result.imag)
            return result

        return kernel

    return by_kind(direct(ufunc), complexes=make)


def _sech_squared(call: Call) -> Kernel:
    cosh = ufunc_kernel(np.cosh, call)

    def kernel(x: Array) -> Array:
        y: Array = cosh(x)
        np.reciprocal(y, y)
        np.square(y, y)
        return y

    return widening(call, kernel)


def _logistic_density(call: Call) -> Kernel:
    half = np.array(0.5, compute_dtype(call.result.dtype).numpy)

    def kernel(x: Array) -> Array:
        y: Array = np.multiply(x, half, out=..., order="F")
        np.cosh(y, y)
        np.divide(half, y, y)
        np.square(y, y)
        return y

    return widening(call, kernel)


MAKERS: Table = {
    p.logistic_density: by_kind(decomposed, floats=_logistic_density),
    p.mul_real: _by_parts(np.multiply),
    p.div_real: _by_parts(np.divide),
    p.sech_squared: by_kind(decomposed, floats=_sech_squared),
    p.rsqrt: by_kind(decomposed, floats=_rsqrt),
    p.log2: by_kind(decomposed, floats=direct(np.log2)),
    p.log10: by_kind(decomposed, floats=direct(np.log10)),
    floats.hypot: direct(np.hypot),
    floats.signbit: _unless_half(np.signbit),
    floats.copysign: _unless_half(np.copysign),
    floats.nextafter: _unless_half(np.nextafter),
    p.ceil: direct(np.ceil),
    p.trunc: direct(np.trunc),
    p.mod: _division(np.mod),
    p.floor_div: _division(np.floor_divide),
    p.fma: by_kind(decomposed, floats=_fma),
    p.absorbing_mul: _absorbing_mul,
    p.scale_real: by_kind(decomposed, floats=direct(np.multiply)),
    p.is_inf: direct(np.isinf),
    p.is_finite: direct(np.isfinite),
}
