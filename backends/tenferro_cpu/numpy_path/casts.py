"""The kernel of `cast`."""

from __future__ import annotations

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import HALVES, DType, Floating, Integer, bfloat16, float32, integer_range
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import elementwise as p
from tenferro_typed.values import Array

from .exact import odd_float32
from .planning import Table, on_vectors, widening


def _truncating(source: DType, target: DType) -> Kernel:
    least, greatest = integer_range(target)

    def kernel(x: Array) -> Array:
        # Python compares a float with an int exactly, and NaN fails both tests.
        if not (least - 1 < float(x.min()) and float(x.max()) < greatest + 1):
            raise p.cast_out_of_range(source, target)
        return x.astype(target.numpy, "F")

    return kernel


def _before_bfloat16(x: Array) -> Array:
    """float32 that rounds to the bfloat16 nearest x. ml_dtypes alone would round twice."""
    if x.dtype.kind in "iu" and x.itemsize == 8:
        # Fold the bits that float64 would round away into one sticky bit.
        sticky = (x | (x & 0x7FF) + 0x7FF) >> 11 << 11
        x = np.where(np.abs(x.astype(np.float64)) < 2.0**53, x, sticky)
    return odd_float32(x.astype(np.float64))


def _cast(call: Call) -> Kernel:
    source, target = call.operands[0].dtype, call.result.dtype
    if issubclass(source, Floating) and issubclass(target, Integer):
        return widening(call, _truncating(source, target))
    if target is bfloat16 and source.itemsize >= 4 and source is not float32:
        return on_vectors(_before_bfloat16, call)
    dtype = target.numpy
    if source in HALVES and target not in (source, float32):
        return widening(call, lambda x: x)
    return lambda x: np.asarray(x, dtype, "F")


MAKERS: Table = {p.cast: _cast}
