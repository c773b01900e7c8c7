"""Sums that err far less than a float64's rounding of each term would make them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tenferro_typed.values import Array


def precise_sum(x: Array, axes: Any, keepdims: bool = False) -> Any:
    """`np.sum` of floats, which itself adds in pairs only along the contiguous axis."""
    wide = np.result_type(x, np.longdouble)
    plain = np.sum(x, axes, wide, keepdims=keepdims)
    if np.finfo(wide).eps < np.finfo(np.float64).eps or x.size == 0:
        return plain
    # Long double is only a double, as on Windows and Apple silicon.
    summed = normalize_axis_tuple(range(x.ndim) if axes is None else axes, x.ndim)
    terms = np.moveaxis(x.astype(wide), summed, range(len(summed)))
    total = _compensated(terms.reshape(math.prod(terms.shape[: len(summed)]), -1))
    total = total.reshape(np.shape(plain))
    return np.where(np.isfinite(total), total, plain)


def _compensated(terms: Array) -> Array:
    """Adds rows in pairs, and keeps what each addition loses by Knuth's two-sum."""
    lost = np.zeros_like(terms[0])
    while half := len(terms) // 2:
        a, b = terms[:half], terms[half : 2 * half]
        sums = a + b
        kept = sums - a
        lost += np.sum((a - (sums - kept)) + (b - kept), 0)
        terms = np.concatenate([sums, terms[2 * half :]])
    return np.asarray(terms[0] + lost)
