"""Scaling by powers of two, for calls whose plain intermediates left the range of floats."""

from __future__ import annotations

import math

import numpy as np

from tenferro_typed.values import Array

# Past this exponent any float overflows or vanishes, and `ldexp` takes a C int.
_FAR = 1 << 12


def is_between(least: float, x: Array) -> bool:
    """Whether every element is finite and at least `least`."""
    if x.size == 1:
        return bool(least <= x.item() < math.inf)
    return bool(least <= np.minimum.reduce(x, None) and np.maximum.reduce(x, None) < math.inf)


def scaled(x: Array, exponents: Array | int) -> Array:
    """Real or complex x times 2^exponents."""
    exponents = np.clip(exponents, -_FAR, _FAR).astype(np.intc)
    result = np.array(x, order="F")
    for part in (result.real, result.imag) if x.dtype.kind == "c" else (result,):
        np.ldexp(part, exponents, out=part)
    return result


def balanced(x: Array) -> tuple[Array, Array]:
    """Factors whose running products along axis 1 stay near 1, and the exponents they lack."""
    # The logarithm of a complex number is finite even where its magnitude overflows.
    sizes = np.log(x if x.dtype.kind == "c" else np.abs(x)).real / math.log(2)
    sizes[~np.isfinite(sizes)] = 0
    exponents = np.rint(np.add.accumulate(sizes, 1, np.float64))
    return scaled(x, -np.diff(exponents, axis=1, prepend=0)), exponents
