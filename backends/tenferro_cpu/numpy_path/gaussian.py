"""The tail of a Gaussian in float64. SciPy's erfc, erfcx and ndtr all stray past 4 ulp.

G(t) is the integral of exp(-rate u²/2) from t to infinity. About the nearest node t₀ of a grid,
G(t₀ + h) = F(h) exp(-rate t₀ h). Both h and t₀ h are exact, and F is nearly flat, so a short
Taylor series gives it. Its terms follow from F' = rate t₀ F - exp(-rate t₀²/2) exp(-rate h²/2).
"""

from __future__ import annotations

import functools
import math

import numpy as np

from tenferro_typed.values import Array

_NODES_PER_UNIT = 8
_TERMS = 12
# Keeps the table clear of subnormals, so that only the last multiplication can underflow.
_HEADROOM = 2**400


@functools.cache
def _series(rate: int) -> Array:
    """The Taylor terms of F at each node, by rows, scaled so that G(0) is `_HEADROOM`."""
    from decimal import Context, Decimal, localcontext

    with localcontext(Context(prec=40)):
        step = Decimal(1) / _NODES_PER_UNIT
        bell = [
            0 if n % 2 else (Decimal(-rate) / 2) ** (n // 2) / math.factorial(n // 2)
            for n in range(48)
        ]
        # Integrate down to 0 from where G is far below the least float64.
        tail, nodes = Decimal(0), []
        for node in range(math.ceil(math.sqrt(1700 / rate) * _NODES_PER_UNIT), -1, -1):
            slope, height = rate * node * step, (-rate * (node * step) ** 2 / 2).exp()
            terms = [tail]
            for n, term in enumerate(bell, 1):
                terms.append((slope * terms[-1] - height * term) / n)
            nodes.append(terms[:_TERMS])
            below = functools.reduce(lambda total, term: term - total * step, reversed(terms))
            tail = below * (slope * step).exp()
        scale = _HEADROOM / nodes[-1][0]
        return np.array([[float(term * scale) for term in terms] for terms in nodes[::-1]]).T.copy()


def gaussian_tail(t: Array, rate: int, factor: Array | float = 1.0) -> Array:
    """factor G(t) / G(0) for t ≥ 0, where `rate` is 1 or 2. With rate 2 this is erfc."""
    series = _series(rate)
    t = np.minimum(t, (series.shape[1] - 1) / _NODES_PER_UNIT)
    index = np.rint(t * _NODES_PER_UNIT)
    node = index / _NODES_PER_UNIT
    h = t - node
    terms = series.take(index.astype(np.intp), axis=1, mode="clip")
    total: Array = terms[-1]
    for term in terms[-2::-1]:
        total *= h
        total += term
    total *= np.exp(node * h * -rate)
    return total * factor * (1 / _HEADROOM)
