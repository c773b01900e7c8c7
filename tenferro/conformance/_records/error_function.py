"""erf and erfc in the precision of their argument. SciPy's stop at float64."""

from __future__ import annotations

import numpy as np

from tenferro_typed.values import Array

# With this step the trapezoid rule errs by exp(-(pi / step)^2), which is below 1e-22.
_STEP = 0.4375
_NODES = 16
_SERIES_TERMS = 22


def pi_like(x: Array) -> Array:
    """Pi in the dtype of `x`."""
    return np.asarray(4 * np.arctan(np.ones((), x.dtype)))


def _erf_by_series(x: Array) -> Array:
    """2 x exp(-x^2) / sqrt(pi) times the sum of (2 x^2)^n / (2n + 1)!!."""
    total, ratio = np.ones_like(x), 2 * x * x
    for n in range(_SERIES_TERMS, 0, -1):
        total = 1 + total * ratio / (2 * n + 1)
    return np.asarray(2 / np.sqrt(pi_like(x)) * x * np.exp(-x * x) * total)


def _erfc_by_quadrature(x: Array) -> Array:
    """The trapezoid rule on (x / pi) exp(-x^2 - t^2) / (x^2 + t^2), less its pole's share."""
    pi, square = pi_like(x), x * x
    total = 0.5 / square
    for node in _STEP * np.arange(1, _NODES, dtype=x.dtype):
        total += np.exp(-node * node) / (square + node * node)
    # Rounding x^2 would cost hundreds of ulps in the tail, so its leading part is kept exact.
    head = x.astype(np.float32).astype(x.dtype)
    decay = np.exp(-head * head) * np.exp((head - x) * (head + x))
    pole = np.where(x < pi / _STEP, 2 / np.expm1(2 * pi / _STEP * np.minimum(x, 8)), 0)
    return np.asarray(2 * _STEP / pi * x * decay * total - pole)


def _erf_and_erfc(size: Array) -> tuple[Array, Array]:
    # Each is found while it is about the smaller, so that taking it from 1 loses nothing.
    near = size < 0.5
    smaller = np.empty_like(size)
    smaller[near] = _erf_by_series(size[near])
    smaller[~near] = _erfc_by_quadrature(np.minimum(size[~near], 40))
    return np.where(near, smaller, 1 - smaller), np.where(near, 1 - smaller, smaller)


def erf(x: Array) -> Array:
    """The error function."""
    return np.asarray(np.copysign(_erf_and_erfc(np.asarray(np.abs(x)))[0], x))


def erfc(x: Array) -> Array:
    """1 - erf(x), without cancellation."""
    tail = _erf_and_erfc(np.asarray(np.abs(x)))[1]
    return np.where(x < 0, 2 - tail, tail)
