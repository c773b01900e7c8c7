"""What the records of elementwise ops share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Complex, Kinds, float32, float64
from tenferro_typed.errors import DTypeMismatchError, ShapeMismatchError
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import EXACT, Record, Sample, Samples, Tolerance, given, refused

TRANSCENDENTAL = Tolerance(4, 8)
_PARTS = (np.inf, -np.inf, np.nan, 0.0, 1.0, -2.0)
NONFINITE = [complex(x, y) for x in _PARTS for y in _PARTS if not np.isfinite(x + y)]
"""Complex numbers with an infinite or a NaN part."""


def other_dtype(d: Draw, shape: tuple[int, ...] | None = None) -> Array:
    """Ones of a float dtype that is not the case's."""
    dtype = float32 if d.dtype is float64 else float64
    return np.ones(d.shape if shape is None else shape, dtype.numpy)


def special_values(d: Draw) -> Iterator[Sample]:
    """Each awkward value of the dtype."""
    yield given(d.specials())
    if d.holds(Complex):
        yield given(d.specials(0, NONFINITE))


def special_pairs(d: Draw) -> Iterator[Sample]:
    """Each pair of awkward values."""
    yield given(d.specials(0), d.specials(1))


def pairs(d: Draw, x: Array | None = None, y: Array | None = None) -> Iterator[Sample]:
    """Two operands of one shape, two that both broadcast, and a Python number on the right."""
    x, y = d.tensor() if x is None else x, d.tensor() if y is None else y
    yield given(x, y)
    yield given(x, d.number())
    if d.ndim > 1:
        yield given(x[..., :1], y[0])


def unequal_operands(d: Draw) -> Iterator[Sample]:
    """Nothing is promoted, and only an extent of 1 stretches."""
    yield refused(ShapeMismatchError, d.tensor((2, 3)), d.tensor((2,)))
    yield refused(DTypeMismatchError, d.tensor(), other_dtype(d))


def unary(
    name: str,
    kinds: Kinds,
    reference: Callable[..., Any],
    tolerance: Tolerance = EXACT,
    *,
    domain: tuple[float, float] = (-3, 3),
    edges: Samples = special_values,
    differentiable: tuple[int, ...] = (0,),
) -> Record:
    """The record of an op of one operand, with samples in `domain`."""

    def samples(d: Draw) -> Iterator[Sample]:
        yield given(d.tensor(None, *domain))

    return Record(name, kinds, reference, samples, tolerance, edges, differentiable=differentiable)


def binary(
    name: str,
    kinds: Kinds,
    reference: Callable[..., Any],
    tolerance: Tolerance = EXACT,
    *,
    samples: Samples = pairs,
    edges: Samples = special_pairs,
    differentiable: tuple[int, ...] = (0, 1),
) -> Record:
    """The record of an op of two operands that broadcast."""
    return Record(
        name, kinds, reference, samples, tolerance, edges, unequal_operands, differentiable
    )
