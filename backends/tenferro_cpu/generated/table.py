"""Which planner makes the generated kernel of each primitive."""

from __future__ import annotations

from collections.abc import Callable

from tenferro_kernels.lowering import FOLDS
from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives import indexing, ordering, products, reductions, shape

from .fused import fused_kernel
from .indexing import scatter_kernel, wrap_kernel
from .machine import Machine
from .ordering import argtopk_kernel
from .products import dot_general_kernel, paired_product_kernel
from .reductions import fold_kernel
from .shape import concatenate_kernel, contiguous_kernel, pad_kernel, reshape_kernel

# Routines rehearse these kernels on arrays that hold no data, so each may only allocate through
# the machine, take views and launch.
_PLANNERS: dict[Primitive, Callable[[Machine, Call], Kernel | None]] = {
    **dict.fromkeys((*FOLDS, reductions.reduce_mean, reductions.reduce_sum_squares), fold_kernel),
    products.dot_general: dot_general_kernel,
    products.paired_product: paired_product_kernel,
    ordering.argtopk: argtopk_kernel,
    shape.contiguous: contiguous_kernel,
    shape.reshape: reshape_kernel,
    shape.concatenate: concatenate_kernel,
    shape.pad: pad_kernel,
    indexing.scatter: scatter_kernel,
    indexing.wrap_indices: wrap_kernel,
}


def generated_kernel(machine: Machine, call: Call) -> Kernel | None:
    """The kernel for a call on tensors that are not empty, or `None` to leave it to NumPy."""
    return _PLANNERS.get(call.primitive, fused_kernel)(machine, call)
