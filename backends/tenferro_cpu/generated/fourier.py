"""Fourier transforms of many lines at once, or of a short one."""

from __future__ import annotations

import functools
import math

import numpy as np

from tenferro_kernels.llvm.fourier import Ends, Lines, print_fourier, radices_of
from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import DType, real_dtype
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import fft
from tenferro_typed.spec import Shape
from tenferro_typed.values import Array

from ..native.compiler import load
from ..numpy_path.planning import around
from .machine import Machine

# A task's scratch is 4 vectors a point, and must stay in cache. Lanes that few lines leave idle
# cost more than SciPy's overhead once lines are long.
_MAX_POINTS, _MAX_POINTS_OF_FEW, _FEW = 1 << 13, 512, 4


@functools.cache
def _address(itemsize: int, ends: Ends, vector_bytes: int) -> int:
    return load(print_fourier(itemsize, ends, vector_bytes), "kernel")[0]


@functools.lru_cache(maxsize=64)
def _table(points: int, inverse: bool, norm: str, dtype: DType) -> Array:
    """An inverse transform is a forward one between two conjugations."""
    divided = norm == ("backward" if inverse else "forward")
    scale, sign = points ** (-0.5 if norm == "ortho" else -divided), -1 if inverse else 1
    angles = np.arange(points) * (-8 * np.arctan(np.longdouble(1)) / points)
    roots = np.stack([np.cos(angles), np.sin(angles)], 1).ravel()
    return np.concatenate([(sign, scale, sign * scale), roots]).astype(dtype.numpy)


def _along(
    machine: Machine, call: Call, axis: int, ends: Ends, source: Shape, target: Shape
) -> Kernel | None:
    """A function that transforms one axis of a source into a target, which may be the same."""
    before, read, after = around(source, axis)
    lines = Lines(max(read, target[axis]), before, before * after, read, target[axis])
    radices = radices_of(lines.points)
    if radices is None or lines.points > (
        _MAX_POINTS_OF_FEW if lines.total < _FEW else _MAX_POINTS
    ):
        return None
    dtype = real_dtype(call.result.dtype)
    inverse = call.params.get("inverse", call.primitive is fft.irfft)
    table = _table(lines.points, inverse, call.params["norm"], dtype)
    tasks = -(-lines.total * dtype.itemsize // machine.vector_bytes)
    work = tasks * lines.points * (200 + 40 * math.log2(lines.points))
    address = _address(dtype.itemsize, ends, machine.vector_bytes)
    launch = machine.launcher(address, [*lines, *radices, 0], tasks, work)

    def transform(x: Array, y: Array) -> Array:
        if launch(x, y, table):
            raise MemoryError
        return y

    return transform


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
