"""What the kernel makers share. A maker is never asked for an empty result."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import HALVES, Complex, DType, Floating, complex128, float64
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.spec import Shape
from tenferro_typed.values import Array

Maker: TypeAlias = Callable[[Call], Kernel | None]
Table: TypeAlias = dict[Primitive, Maker]

# Temporaries of this many elements stay in cache, and below malloc's threshold for mmap.
_CHUNK = 8000


def fortran(array: Any) -> Array:
    """A column-major array. Unlike `np.asfortranarray`, this keeps rank 0."""
    return np.asarray(array, order="F")


def around(shape: Shape, axis: int) -> Shape:
    """Three extents: all that precedes an axis, the axis, and all that follows it."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def double_dtype(dtype: DType) -> DType:
    """The double-precision dtype of the same kind."""
    return complex128 if issubclass(dtype, Complex) else float64


def widening(call: Call, kernel: Kernel) -> Kernel:
    """A kernel that sees float32 in place of a half type, and whose result is rounded once."""
    if call.operands[0].dtype not in HALVES:
        return kernel
    result = call.result.dtype.numpy
    return lambda *operands: kernel(*[x.astype(np.float32) for x in operands]).astype(result, "F")


def ufunc_kernel(ufunc: Any, call: Call) -> Kernel:
    """The cheapest call of a ufunc that gives a column-major array."""
    rank = call.result.ndim
    if rank == 1:
        kernel: Kernel = ufunc
        return kernel
    if rank == 0:
        return lambda *operands: ufunc(*operands, out=...)
    if len(call.operands) == 1:
        return lambda x: ufunc(x, order="F")
    return lambda x, y: ufunc(x, y, order="F")


def direct(ufunc: Any) -> Callable[[Call], Kernel]:
    """The maker for a primitive that is one ufunc."""
    return lambda call: widening(call, ufunc_kernel(ufunc, call))


def on_vectors(function: Kernel, call: Call, work: DType | None = None) -> Kernel:
    """An elementwise kernel from a function of equally long vectors, of dtype `work` if given."""
    shape, size, dtype = call.result.shape, call.result.size, call.result.dtype.numpy
    work_dtype = None if work is None else work.numpy

    def flat(x: Array) -> Array:
        return (x if x.shape == shape else np.broadcast_to(x, shape)).reshape(size, order="F")

    def at_once(*operands: Array) -> Array:
        values = function(*[np.asarray(flat(x), work_dtype) for x in operands])
        return np.asarray(values, dtype).reshape(shape, order="F")

    def in_chunks(*operands: Array) -> Array:
        vectors, result = [flat(x) for x in operands], np.empty(size, dtype)
        for start in range(0, size, _CHUNK):
            chunk = slice(start, start + _CHUNK)
            result[chunk] = function(*[np.asarray(x[chunk], work_dtype) for x in vectors])
        return result.reshape(shape, order="F")

    return at_once if size <= _CHUNK else in_chunks


def in_double(function: Kernel, for_float64: Kernel | None = None) -> Maker:
    """The maker that computes in double precision, which hides the rounding of narrower types.

    float64 has no wider type to hide in, so it may have a more careful function of its own.
    """

    def make(call: Call) -> Kernel:
        dtype = call.operands[0].dtype
        chosen = for_float64 if for_float64 and dtype is float64 else function
        return on_vectors(chosen, call, double_dtype(dtype))

    return make


def decomposed(call: Call) -> None:
    """The maker that leaves a composite to its decomposition."""


def by_kind(others: Maker, *, floats: Maker | None = None, complexes: Maker | None = None) -> Maker:
    """The maker that chooses another by the first operand's dtype."""

    def make(call: Call) -> Kernel | None:
        dtype = call.operands[0].dtype
        if floats and issubclass(dtype, Floating):
            return floats(call)
        return complexes(call) if complexes and issubclass(dtype, Complex) else others(call)

    return make
