"""Kernels of the activations, as functions of float64 vectors."""

from __future__ import annotations

import math

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import float64
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import activations as p
from tenferro_typed.values import Array

from .exact import product_error, sum_error
from .gaussian import gaussian_tail
from .planning import Table, fortran, in_double, on_vectors, widening

# Every gate is shut below this, so raising x to it changes nothing but -inf times 0.
_SHUT = -800.0
# gelu_tanh is x sigmoid(x (a + b x²)), with a = √(8/π) and b = 0.044715 a, each as two floats.
_LINEAR, _LINEAR_REST = 1.5957691216057308, -9.96930880911092e-17
_CUBIC, _CUBIC_REST = 0.07135481627260025, -6.175149918155315e-19


def _sigmoid(x: Array) -> Array:
    result: Array = np.exp(np.minimum(x, 0.0)) / (1 + np.exp(-np.abs(x)))
    return result


def _softplus(x: Array) -> Array:
    result: Array = np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x)))
    return result


def _times_decay(factor: Array, z: Array) -> Array:
    """factor exp(min(z, 0)), which keeps its digits where the exponential alone is subnormal."""
    result: Array = factor * np.exp(np.minimum(z, 0.0))
    if np.count_nonzero(deep := z < -700):
        result[deep] = factor[deep] * np.exp(z[deep] + 64) * math.exp(-64)
    return result


def _silu(x: Array) -> Array:
    x = np.maximum(x, _SHUT)
    result: Array = x / (1 + np.exp(-x))
    return result


def _silu64(x: Array) -> Array:
    x = np.maximum(x, _SHUT)
    return _times_decay(x / (1 + np.exp(-np.abs(x))), x)


def _gelu_tanh(x: Array) -> Array:
    x = np.maximum(x, _SHUT)
    result: Array = x / (1 + np.exp(x * (-_LINEAR - _CUBIC * x * x)))
    return result


def _gelu_tanh64(x: Array) -> Array:
    # exp magnifies the rounding of its argument hundreds of times, so that is carried along.
    t = np.minimum(np.abs(x), 30.0)
    square = t * t
    cubic = _CUBIC * square
    slope = _LINEAR + cubic
    z = slope * t
    slope_rest = (
        sum_error(_LINEAR, cubic, slope)
        + product_error(np.asarray(_CUBIC), square, cubic)
        + (_CUBIC * product_error(t, t, square) + _CUBIC_REST * square + _LINEAR_REST)
    )
    z_rest = product_error(slope, t, z) + slope_rest * t
    decay = np.exp(-z)
    # x sigmoid(z) is max(x, 0) - |x| sigmoid(-|z|).
    shortfall = _times_decay(t - t * (decay + z_rest) / (1 + decay + z_rest), -z)
    result: Array = np.copysign(np.maximum(x, 0.0) - shortfall, x)
    return result


def _gelu64(x: Array) -> Array:
    t = np.minimum(np.abs(x), -_SHUT)
    result: Array = np.copysign(np.maximum(x, 0.0) - gaussian_tail(t, 1, t / 2), x)
    return result


def _gelu(call: Call) -> Kernel:
    if call.result.dtype is float64:
        return on_vectors(_gelu64, call)
    from scipy.special import ndtr

    return on_vectors(lambda x: np.maximum(x, _SHUT) * ndtr(x), call, float64)


def _mish(x: Array) -> Array:
    # With e = exp(x), the gate is 1 - 2/d, and also e (1 - e (e + 1)/d), where d = e² + 2e + 2.
    x = np.maximum(x, _SHUT)
    e = np.exp(x)
    loss = np.where(x < 0, e * (e + 1), 2.0) / (e * (e + 2) + 2)
    result: Array = np.copysign(_times_decay(x - np.minimum(x, -_SHUT) * loss, x), x)
    return result


def _relu(call: Call) -> Kernel:
    # Adding zero turns -0 into +0.
    return widening(call, lambda x: fortran(np.maximum(x, 0) + 0))


MAKERS: Table = {
    p.sigmoid: in_double(_sigmoid),
    p.silu: in_double(_silu, _silu64),
    p.softplus: in_double(_softplus),
    p.gelu: _gelu,
    p.gelu_tanh: in_double(_gelu_tanh, _gelu_tanh64),
    p.mish: in_double(_mish),
    p.relu: _relu,
}
