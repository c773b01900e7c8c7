"""Functions of complex128 vectors, where NumPy's own overflow or cancel."""

from __future__ import annotations

import numpy as np

from tenferro_typed.values import Array


def from_parts(real: Array, imag: Array) -> Array:
    """real + i imag, without the arithmetic that would turn an infinite part into NaN."""
    result = np.empty(real.shape, np.result_type(real.dtype, np.complex64))
    result.real, result.imag = real, imag
    return result


def _scaled(z: Array, power: Array) -> Array:
    return from_parts(np.ldexp(z.real, power), np.ldexp(z.imag, power))


def _normalized(z: Array) -> tuple[Array, Array]:
    """A number near 1 in size, and the power of two that takes it to z."""
    power = np.frexp(np.maximum(np.abs(z.real), np.abs(z.imag)))[1]
    return _scaled(z, -power), power


def sign(z: Array) -> Array:
    """z / |z|, also where |z| would overflow or be subnormal."""
    unit: Array = np.sign(_normalized(z)[0])
    return unit


def div(x: Array, y: Array) -> Array:
    """x / y, also where a step of Smith's method would leave the range."""
    quotient: Array = x / y
    suspect = ~np.isfinite(quotient) | (quotient == 0)
    if np.count_nonzero(suspect):
        (top, top_power), (bottom, bottom_power) = _normalized(x[suspect]), _normalized(y[suspect])
        quotient[suspect] = _scaled(top / bottom, top_power - bottom_power)
    return quotient


def expm1(z: Array) -> Array:
    """exp(z) - 1."""
    x, y = z.real, z.imag
    near = from_parts(np.expm1(x) * np.cos(y) - 2 * np.sin(y / 2) ** 2, np.exp(x) * np.sin(y))
    return np.where(np.abs(x) < 1, near, np.exp(z) - 1)


def log1p(z: Array) -> Array:
    """log(1 + z)."""
    x, y = z.real, z.imag
    result: Array = np.log(from_parts(1 + x, y))
    np.copyto(result.real, np.log1p(x * (2 + x) + y * y) / 2, where=np.abs(z) < 0.5)
    return result
