"""Fourier transforms of lengths that have only small prime factors."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tenferro_kernels.llvm.builder import PAGE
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

# A group's scratch is 2 vectors a point, and must stay in cache.
_MAX_POINTS = 1 << 13
# Several groups at once use whole runs of each row of a slab, if their scratch fits in this.
_MAX_GROUPS, _SCRATCH_BYTES = 4, 1 << 18
# A few lines leave lanes idle, which costs more than a second launch once they are this long.
_FEW, _MAX_POINTS_OF_FEW = 4, 400
# More lines than this evict each other from L1 if they are whole pages apart.
_CROWDED_LANES = 8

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
def _order(points: int) -> Array:
    """The digit-reversed place of each point, and of one more."""
    order = np.zeros(1, np.int64)
    for radix in radices_of(points) or ():
        order = np.add.outer(order, np.arange(radix) * len(order)).ravel()
    return np.append(order, points)


@functools.lru_cache(maxsize=64)
def _table(points: int, halved: bool, inverse: bool, norm: str, dtype: DType) -> Array:
    """An inverse transform is a forward one between two conjugations."""
    length, divided = points << halved, norm == ("backward" if inverse else "forward")
    scale, sign = length ** (-0.5 if norm == "ortho" else -divided), -1 if inverse else 1
    scale /= 2 if halved and not inverse else 1
    parts, done = [np.array([sign, scale, sign * scale])], 1
    for radix in radices_of(points) or ():
        parts.append(_roots(np.outer(np.arange(done), np.arange(1, radix)), done * radix).ravel())
        done *= radix
    parts.append(_roots(np.arange((points // 2 + 1) * halved), length).ravel())
    return np.concatenate(parts).astype(dtype.numpy)


@functools.lru_cache(maxsize=16)
def _twists(before: int, points: int, lanes: int, dtype: DType) -> Array:
    k, whole = np.arange(points), before * points
    by_lane = _roots(np.outer(k, np.arange(lanes)), whole).swapaxes(1, 2)
    by_task = _roots(np.outer(np.arange(0, before, lanes), k), whole)
    return np.concatenate([by_lane.ravel(), by_task.ravel()]).astype(dtype.numpy)


def _lanes(machine: Machine, call: Call, source: Shape | None = None) -> int:
    """A whole vector only for a source that is known to fill it, and not to crowd the cache."""
    itemsize = real_dtype(call.result.dtype).itemsize
    lanes = machine.target.vector_bytes // itemsize
    if source is not None:
        before, length, after = source
        is_crowded = 2 * length * itemsize % PAGE == 0
        if before >= lanes or (before == 1 and after >= lanes and not is_crowded):
            return lanes
    return min(lanes, _CROWDED_LANES)


def _transform(
    machine: Machine, call: Call, ends: Ends, source: Shape, written: int, lanes: int
) -> _Transform:
    """The transform of the middle axis of a source, to `written` elements."""
    before, read, after = source
    dtype, length = real_dtype(call.result.dtype), max(read, written)
    halved = ends in ("from_real", "to_real") and length % 2 == 0
    n, inverse = length >> halved, call.params.get("inverse", call.primitive is fft.irfft)
    tables = _order(n), _table(n, halved, inverse, call.params["norm"], dtype)
    fitting = _SCRATCH_BYTES // (n * 2 * lanes * dtype.itemsize)
    groups = max(min(_MAX_GROUPS, fitting, before // lanes * after // machine.threads), 1)
    tasks = -(-(before // lanes) // groups) * after - (-(before % lanes * after) // lanes)
    work = -(-before * after // lanes) * n * (100 + 20 * math.log2(n))
    code = print_fourier, dtype.itemsize, ends, halved, lanes, machine.target.system
    words = [*Lines(n, before, after, read, written, groups), *(radices_of(n) or ()), 0]

    def transform(b: Builder, x: View, y: View, *twists: View) -> View:
        header = b.header(tasks, work)
        b.steps.append(Launch(code, header, words, (x, y, *twists), may_fault=True, tables=tables))
        return y

    return transform


def _in_two_halves(machine: Machine, call: Call, points: int, count: int) -> _Transform | None:
    """Contiguous complex lines as matrices, whose rows and columns fill the lanes in turn."""
    lanes = _lanes(machine, call)
    fitting = [n for n in range(lanes, min(points, _MAX_POINTS) + 1, lanes) if points % n == 0]
    rows = min(fitting, key=lambda n: max(n, points // n), default=0)
    if not rows or (columns := points // rows) > _MAX_POINTS:
        return None
    first = _transform(machine, call, "twisted", (rows, columns, count), columns, lanes)
    second = _transform(machine, call, "complex", (columns, rows, count), rows, lanes)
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
    length = max(read, target[axis])
    if radices_of(length) is None:
        return None
    if length <= (_MAX_POINTS_OF_FEW if before * after < _FEW else _MAX_POINTS):
        lanes = _lanes(machine, call, (before, length, after))
        return _transform(machine, call, ends, (before, read, after), target[axis], lanes)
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
