"""Records of random draws, which give one stream on every backend."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenferro import random
from tenferro_typed.dtypes import (
    Complex,
    DType,
    Floating,
    Inexact,
    Integer,
    Kinds,
    compute_dtype,
    integer_range,
)
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.spec import Shape
from tenferro_typed.values import Array

from .._drawing import Draw, float_info
from .._record import EXACT, Record, Sample, Tolerance, given, refused
from .error_function import pi_like

_SEED = 0x0123456789ABCDEF_FEDCBA9876543210


def threefry(seed: int, shape: Shape) -> list[Array]:
    """The two words of Threefry-2x64-20 for the counters 0, 1, 2, ... in column-major order."""
    high, low = divmod(seed, 2**64)
    keys = [low, high, low ^ high ^ 0x1BD11BDAA9FC1A22]
    x = np.arange(np.prod(shape, dtype=int), dtype=np.uint64) + low
    y = np.full_like(x, high)
    for step in range(1, 6):
        for bits in (16, 42, 12, 31) if step % 2 else (16, 32, 24, 21):
            x = x + y
            y = (y << bits | y >> 64 - bits) ^ x
        x, y = x + keys[step % 3], y + (keys[(step + 1) % 3] + step) % 2**64
    return [word.reshape(shape, order="F") for word in (x, y)]


def _fraction(word: Array, dtype: DType) -> Array:
    bits = float_info(dtype.numpy).nmant + 1
    return np.asarray((word >> 64 - bits).astype(np.longdouble) / 2**bits)


def _uniform(seed: int, shape: Shape, dtype: DType, low: float = 0, high: float = 1) -> Any:
    return (low + (high - low) * _fraction(threefry(seed, shape)[0], dtype)).astype(np.float64)


def _box_muller(seed: int, shape: Shape, dtype: DType, std: float) -> tuple[Array, Array]:
    first, second = (_fraction(word, compute_dtype(dtype)) for word in threefry(seed, shape))
    radius = std * np.sqrt(-np.log1p(-first) * (1 if issubclass(dtype, Complex) else 2))
    return radius, 2 * pi_like(second) * second


def _normal(seed: int, shape: Shape, dtype: DType, mean: complex, std: float) -> Any:
    radius, angle = _box_muller(seed, shape, dtype, std)
    return mean + radius * (np.exp(1j * angle) if issubclass(dtype, Complex) else np.cos(angle))


def _normal_scale(seed: int, shape: Shape, dtype: DType, mean: complex, std: float) -> Any:
    return abs(mean) + _box_muller(seed, shape, dtype, std)[0]


def _integers(seed: int, shape: Shape, dtype: DType, low: int, high: int) -> Array:
    first, second = (word.astype(object) for word in threefry(seed, shape))
    return np.asarray(low + (((first << 64) + second) * (high - low) >> 128), dtype.numpy)


def _integer_ranges(d: Draw) -> Iterator[Sample]:
    least, greatest = integer_range(d.dtype)
    yield given(_SEED, d.shape, d.dtype, low=3, high=100)
    yield given(7, d.shape, d.dtype, low=least, high=greatest + 1)


def _draw(
    function: Callable[..., Any],
    kinds: Kinds,
    reference: Callable[..., Any],
    samples: Callable[[Draw], Any],
    tolerance: Tolerance = EXACT,
    **wrong: float,
) -> Record:
    return Record(
        f"random.{function.__name__}",
        kinds,
        reference,
        samples,
        tolerance,
        errors=lambda d: [refused(InvalidArgumentError, 0, d.shape, d.dtype, **wrong)],
        function=lambda seed, *args, **options: function(random.key(seed), *args, **options),
    )


RECORDS = [
    _draw(
        random.uniform,
        Floating,
        _uniform,
        lambda d: [given(_SEED, d.shape, d.dtype), given(7, d.shape, d.dtype, low=-1, high=3)],
        low=2,
    ),
    _draw(
        random.normal,
        Inexact,
        _normal,
        lambda d: [given(_SEED, d.shape, d.dtype, mean=d.number(), std=2.0)],
        Tolerance(16, 16, _normal_scale, signed_zeros=False),
        std=-1,
    ),
    _draw(random.integers, Integer, _integers, _integer_ranges, high=0),
]
