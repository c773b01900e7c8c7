"""Fourier transforms of lengths that have only small prime factors."""

from __future__ import annotations

import functools
import math

import numpy as np

from tenferro_kernels.llvm.fourier import Ends, Lines, print_fourier, radices_of
from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import DType, real_dtype
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import fft
from tenferro_typed.primitives.linalg import complex_dtype
from tenferro_typed.spec import Shape, TensorSpec
from tenferro_typed.values import Array

from ..native.compiler import kernel_address
from ..numpy_path.planning import around
from .machine import Machine

# A task's scratch is 4 vectors a point, and must stay in cache.
_MAX_POINTS = 1 << 13
# A few lines leave lanes idle, which costs more than a second launch once they are this long.
_FEW, _MAX_POINTS_OF_FEW = 4, 128
# Lines are often a power of two apart, and then more of them would evict each other from L1.
_MAX_LANES = 8


def _roots(powers: Array, points: int) -> Array:
    """exp(-2πi powers / points), with the two parts along a last axis."""
    angles = powers * (-8 * np.arctan(np.longdouble(1)) / points)
    return np.stack([np.cos(angles), np.sin(angles)], -1)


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
    return min(machine.vector_bytes // real_dtype(call.result.dtype).itemsize, _MAX_LANES)


def _transform(machine: Machine, call: Call, ends: Ends, lines: Lines) -> Kernel:
    dtype, lanes, n = real_dtype(call.result.dtype), _lanes(machine, call), lines.points
    inverse = call.params.get("inverse", call.primitive is fft.irfft)
    table, tasks = _table(n, inverse, call.params["norm"], dtype), -(-lines.total // lanes)
    words = [*lines, *(radices_of(n) or ()), 0]
    work = tasks * n * (200 + 40 * math.log2(n))
    launch = machine.launcher(
        kernel_address(print_fourier, dtype.itemsize, ends, lanes), words, tasks, work
    )

    def transform(x: Array, y: Array, *twists: Array) -> Array:
        if launch(x, y, table, *twists):
            raise MemoryError
        return y

    return transform


def _in_two_halves(machine: Machine, call: Call, points: int, count: int) -> Kernel | None:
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
    allocate = machine.allocator(TensorSpec((points * count,), complex_dtype(dtype)))
    # The twists are fetched for each call, so that a plan does not keep a large table alive.
    return lambda x, y: second(first(x, allocate(), _twists(rows, columns, lanes, dtype)), y)


def _along(
    machine: Machine, call: Call, axis: int, ends: Ends, source: Shape, target: Shape
) -> Kernel | None:
    """A function that transforms one axis of a source into a target, which may be the same."""
    before, read, after = around(source, axis)
    lines = Lines(max(read, target[axis]), before, before * after, read, target[axis])
    if radices_of(lines.points) is None:
        return None
    if lines.points <= (_MAX_POINTS_OF_FEW if lines.total < _FEW else _MAX_POINTS):
        return _transform(machine, call, ends, lines)
    return _in_two_halves(machine, call, read, after) if ends == "complex" and before == 1 else None


def fourier_kernel(machine: Machine, call: Call) -> Kernel | None:
    """The kernel for a call, or `None` for lengths that SciPy serves better."""
    (given,), result = call.operands, call.result
    if result.size == 0:
        return None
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
    allocate, allocate_spectrum = machine.allocator(result), machine.allocator(spectrum)

    def last_first(x: Array) -> Array:
        y: Array = main(np.asfortranarray(x), allocate())
        for transform in rest:
            transform(y, y)
        return y

    def last_last(x: Array) -> object:
        x, between = np.asfortranarray(x), allocate_spectrum()
        for transform in rest:
            x = transform(x, between)
        return main(x, allocate())

    return last_last if to_real and rest else last_first
