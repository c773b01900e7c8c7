"""Kernels made of NumPy calls: all of `kernels="numpy"`, and the path of small tensors."""

from __future__ import annotations

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.blocks import FACTORIZATIONS

from ..libraries import SERVED, library_kernel
from . import (
    activations,
    blocks,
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
    **blocks.MAKERS,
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


def numpy_kernel(call: Call, threads: int = 1) -> Kernel | None:
    """The kernel for a call, or `None` for a composite that its decomposition serves well.

    Only sorting, linear algebra and FFTs use more than one of `threads`.
    """
    primitive = call.primitive
    if primitive in SERVED:
        return library_kernel(call, threads)
    if primitive in FACTORIZATIONS:
        return blocks.factors_kernel(call, threads)
    if primitive not in _MAKERS and primitive not in ordering.THREADED_MAKERS:
        return None
    extents, dtype = call.result
    if 0 in extents:
        # Other results may have elements, which the decomposition fills.
        if primitive.multiple_results:
            return None
        return lambda *operands: np.empty(extents, dtype.numpy, "F")
    if primitive in _MAKERS:
        return _MAKERS[primitive](call)
    return ordering.THREADED_MAKERS[primitive](call, threads)
