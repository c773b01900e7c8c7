"""Kernels made of NumPy calls: all of `kernels="numpy"`, and the path of small tensors."""

from __future__ import annotations

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call

from . import (
    activations,
    casts,
    elementwise,
    indexing,
    math,
    normalization,
    ordering,
    products,
    reductions,
    shape,
)
from .planning import Table

__all__ = ["numpy_kernel"]

_MAKERS: Table = {
    **activations.MAKERS,
    **casts.MAKERS,
    **elementwise.MAKERS,
    **indexing.MAKERS,
    **math.MAKERS,
    **normalization.MAKERS,
    **ordering.MAKERS,
    **products.MAKERS,
    **reductions.MAKERS,
    **shape.MAKERS,
}


def numpy_kernel(call: Call) -> Kernel | None:
    """The kernel for a call, or `None` for a composite that its decomposition serves well."""
    make = _MAKERS.get(call.primitive)
    if make is None:
        return None
    extents, dtype = call.result
    if 0 in extents:
        return lambda *operands: np.empty(extents, dtype.numpy, "F")
    return make(call)
