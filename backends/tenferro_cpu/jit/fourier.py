"""Fourier transforms of lengths that have only small prime factors."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tenferro_kernels.llvm.fourier import Ends, Lines, print_fourier, radices_of
from tenferro_typed.dtypes import DType, real_dtype
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import fft
from tenferro_typed.primitives.linalg import complex_dtype
from tenferro_typed.spec import Shape, TensorSpec
from tenferro_typed.values import Array

from ..numpy_path.planning import around
from .builder import Builder, Machine, Plan
from .copying import compact
from .schedule import Launch, View, new_view

# A task's scratch is 4 vectors a point, and must stay in cache.
_MAX_POINTS = 1 << 13
# A few lines leave lanes idle, which costs more than a second launch once they are this long.
_FEW, _MAX_POINTS_OF_FEW = 4, 128
# Lines are often a power of two apart, and then more of them would evict each other from L1.
_MAX_LANES = 8

_Transform: TypeAlias = Callable[..., View]
"""Takes a builder, a source and a target, and gives the target."""


def _roots(powers: Array, points: int) -> Array:
    """exp(-2πi powers / points), with the two parts along a last axis."""
    # Whole quarter turns are taken out exactly, since long double may be only a double.
    quarters = (8 * powers + points) // (2 * points)
    angles = (4 * powers - quarters * points) * (-2 * np.arctan(np.longdouble(1)) / points)
    roots = (np.cos(angles) + 1j * np.sin(angles)) * np.array([1, -1j, -1, 1j])[quarters % 4]
    return np.stack([roots.real, roots.imag], -1)


@functools.lru_cache(maxsize=64)
def _table(points: int, inverse: bool, norm: str, dtype: DType) -> Array:
    """An inverse transform is a forward one between two conjugations."""
    divided = norm == ("backward" if inverse else "forward")
    scale, sign = points ** (-0.5 if norm == "ortho" else -divided), -1 if inverse else 1
    roots = _roots(np.arange(points), points).ravel()
    return np.concatenate([(sign, scale, sign * scale), roots]).astype(dtype.numpy)


@functools.lru_cache(maxsize=16)
def _twists(before: int, points: int, lanes: int, dtype: DType) -> Array:
    k, whole = np.arange(points), before * points
    by_lane = _roots(np.outer(k, np.arange(lanes)), whole).swapaxes(1, 2)
    by_task = _roots(np.outer(np.arange(0, before, lanes), k), whole)
    return np.concatenate([by_lane.ravel(), by_task.ravel()]).astype(dtype.numpy)


def _lanes(machine: Machine, call: Call) -> int:
    return min(machine.target.vector_bytes // real_dtype(call.result.dtype).itemsize, _MAX_LANES)


def _transform(machine: Machine, call: Call, ends: Ends, lines: Lines) -> _Transform:
    dtype, lanes, n = real_dtype(call.result.dtype), _lanes(machine, call), lines.points
    inverse = call.params.get("inverse", call.primitive is fft.irfft)
    table, tasks = _table(n, inverse, call.params["norm"], dtype), -(-lines.total // lanes)
    code = print_fourier, dtype.itemsize, ends, lanes, machine.target.system
    words = [*lines, *(radices_of(n) or ()), 0]

    def transform(b: Builder, x: View, y: View, *twists: View) -> View:
        header = b.header(tasks, tasks * n * (200 + 40 * math.log2(n)))
        views = x, y, new_view(TensorSpec(table.shape, dtype), table), *twists
        b.steps.append(Launch(code, header, words, views, may_fault=True))
        return y

    return transform


def _in_two_halves(machine: Machine, call: Call, points: int, count: int) -> _Transform | None:
    """Contiguous complex lines as matrices, whose rows and columns fill the lanes in turn."""
    lanes = _lanes(machine, call)
    fitting = [n for n in range(lanes, min(points, _MAX_POINTS) + 1, lanes) if points % n == 0]
    rows = min(fitting, key=lambda n: max(n, points // n), default=0)
    if not rows or (columns := points // rows) > _MAX_POINTS:
        return None
    first = _transform(
        machine, call, "twisted", Lines(columns, rows, rows * count, columns, columns)
    )
    second = _transform(machine, call, "complex", Lines(rows, columns, columns * count, rows, rows))
    dtype = real_dtype(call.result.dtype)
    between = TensorSpec((points * count,), complex_dtype(dtype))
    twists = functools.partial(_twists, rows, columns, lanes, dtype)
    table = TensorSpec((2 * columns * (lanes + rows // lanes),), dtype)
    return lambda b, x, y: second(b, first(b, x, new_view(between), new_view(table, twists)), y)


def _along(
    machine: Machine, call: Call, axis: int, ends: Ends, source: Shape, target: Shape
) -> _Transform | None:
    """A function that transforms one axis of a source into a target, which may be the same."""
    before, read, after = around(source, axis)
    lines = Lines(max(read, target[axis]), before, before * after, read, target[axis])
    if radices_of(lines.points) is None:
        return None
    if lines.points <= (_MAX_POINTS_OF_FEW if lines.total < _FEW else _MAX_POINTS):
        return _transform(machine, call, ends, lines)
    return _in_two_halves(machine, call, read, after) if ends == "complex" and before == 1 else None


def fourier_plan(call: Call, machine: Machine) -> Plan | None:
    """The plan for a call, or `None` for lengths that SciPy serves better."""
    (given,), result = call.operands, call.result
    *others, last = call.params["axes"]
    to_real = call.primitive is fft.irfft
    ends: Ends = "to_real" if to_real else "from_real" if call.primitive is fft.rfft else "complex"
    # The other axes are transformed on the complex side of the last.
    spectrum = given if to_real else result
    main = _along(machine, call, last, ends, given.shape, result.shape)
    found = [
        _along(machine, call, axis, "complex", spectrum.shape, spectrum.shape) for axis in others
    ]
    rest = [transform for transform in found if transform is not None]
    if main is None or len(rest) < len(found):
        return None

    def last_first(b: Builder, x: View) -> View:
        y = main(b, compact(b, x), new_view(result))
        for transform in rest:
            transform(b, y, y)
        return y

    def last_last(b: Builder, x: View) -> View:
        x, between = compact(b, x), new_view(spectrum)
        for transform in rest:
            x = transform(b, x, between)
        return main(b, x, new_view(result))

    return last_last if to_real and rest else last_first
