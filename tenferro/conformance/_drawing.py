"""`Draw`: the seeded source of a case's arrays."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from tenferro_typed.dtypes import Complex, DType, Floating, Inexact, bool_, int64, integer_range
from tenferro_typed.spec import Shape
from tenferro_typed.values import Array

float_info: Callable[[np.dtype[Any]], Any] = ml_dtypes.finfo
"""`np.finfo`, for bfloat16 too."""


class Draw:
    """Gives a record arrays of one dtype, by default of the shape that the case is about."""

    dtype: DType
    shape: Shape
    ndim: int
    size: int

    def __init__(self, dtype: DType, shape: Shape, seed: int) -> None:
        self.dtype = dtype
        self.shape = shape
        self.ndim = len(shape)
        self.size = math.prod(shape)
        self._seed = seed

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        """The generator behind every draw."""
        return np.random.default_rng(self._seed)

    @property
    def axes(self) -> list[int]:
        """The axes worth trying: the first, a middle one, and the last as -1."""
        return [0, self.ndim // 2, -1] if self.ndim > 2 else [0, -1][: self.ndim]

    def holds(self, *kinds: DType) -> bool:
        """Whether the dtype is of one of these kinds."""
        return issubclass(self.dtype, kinds)

    def resized(self, axis: int, extent: int) -> Shape:
        """The case's shape with another extent along one axis."""
        shape = list(self.shape)
        shape[axis] = extent
        return tuple(shape)

    def array(self, values: Any) -> Array:
        """Literal values in the dtype."""
        return np.asarray(values, self.dtype.numpy)

    def tensor(self, shape: Shape | None = None, low: float = -3, high: float = 3) -> Array:
        """Floats, or both parts of complex numbers, in [low, high); integers of any size."""
        shape = self.shape if shape is None else shape
        if self.dtype is bool_:
            return self.mask(shape)
        if not self.holds(Inexact):
            return self.integers(*integer_range(self.dtype), shape, self.dtype)
        values: Array = self.rng.uniform(low, high, shape)
        if self.holds(Complex):
            values = values + 1j * self.rng.uniform(low, high, shape)
        return self.array(values)

    def number(self) -> complex:
        """A Python number that the dtype holds exactly."""
        if self.holds(Inexact):
            return 1.5 - 0.25j if self.holds(Complex) else 1.5
        return True if self.dtype is bool_ else 3

    def integers(
        self, least: int, greatest: int, shape: Shape | None = None, dtype: DType = int64
    ) -> Array:
        """Integers between two bounds, both included."""
        shape = self.shape if shape is None else shape
        stored_as: Any = dtype.numpy
        return np.asarray(self.rng.integers(least, greatest, shape, stored_as, endpoint=True))

    def indices(self, extent: int, shape: Shape | None = None, dtype: DType = int64) -> Array:
        """Valid indices into an axis, with repeats, half of them negative."""
        return self.integers(-extent, max(extent - 1, 0), shape, dtype)

    def mask(self, shape: Shape | None = None, share: float = 0.5) -> Array:
        """Bools of which about `share` are true."""
        return np.asarray(self.rng.random(self.shape if shape is None else shape) < share)

    def specials(self, operand: int = 0, values: Any = None) -> Array:
        """The dtype's awkward values, repeated so that operands 0 and 1 meet in every pair."""
        pool = _special_values(self.dtype) if values is None else self.array(values)
        if operand > 1:
            return np.asarray(pool[self.integers(0, len(pool) - 1)])
        positions = np.arange(self.size) // len(pool) ** operand % len(pool)
        return np.reshape(pool[positions], self.shape, order="F")

    def sprinkled(self, *values: complex, into: Array | None = None, count: int = 3) -> Array:
        """An ordinary tensor with each value in a few places, so that most slices have none."""
        array = self.tensor() if into is None else into
        flat = array.flatten()
        for value in values:
            flat[self.rng.integers(0, flat.size, count)] = value
        return flat.reshape(array.shape)


@functools.cache
def _special_values(dtype: DType) -> Array:
    values: list[Any]
    if dtype is bool_:
        values = [False, True]
    elif issubclass(dtype, Floating):
        info = float_info(dtype.numpy)
        sizes = [0, 0.5, 1, 2.5, 3, 11, 90, 720, math.inf, info.smallest_subnormal, info.max]
        values = [sign * float(size) for size in sizes for sign in (1, -1)]
        values += [math.nan, float(info.eps), float(info.smallest_normal)]
    elif issubclass(dtype, Complex):
        values = [0, 1, -1, 1j, -2j, 0.5 + 2j, 0.5 - 2j, -3 + 4j, 1e-10 + 1e-10j, -2e-6 + 3e-5j]
    else:
        least, greatest = integer_range(dtype)
        nearby = (0, 1, 2, 7, -1, -2, -7, least, least + 1, greatest - 1, greatest)
        values = [value for value in dict.fromkeys(nearby) if value >= least]
    return np.array(values, dtype.numpy)
