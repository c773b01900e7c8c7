"""Which planner makes the kernel of each primitive."""

from __future__ import annotations

from collections.abc import Callable

from tenferro_kernels.lowering import FOLDS
from tenferro_typed.backend import Backend, Kernel, replay
from tenferro_typed.errors import NumericalError
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives import (
    blocks,
    elementwise,
    indexing,
    math,
    ordering,
    products,
    reductions,
    shape,
    sliding,
)
from tenferro_typed.program import decompose

from . import shape as views
from .blocks import block_copy_kernel, grouped_matmul_kernel
from .device import DeviceArray, Queue
from .fused import fused_kernel
from .indexing import scatter_kernel, true_positions_kernel, wrap_kernel
from .launching import FaultError
from .ordering import argsort_kernel
from .products import dot_general_kernel
from .recipes import RECIPES, recipe_kernel
from .reductions import cumprod_kernel, fold_kernel

PLANNERS: dict[Primitive, Callable[[Queue, Call], Kernel | None]] = {
    **dict.fromkeys((*FOLDS, reductions.reduce_mean, reductions.reduce_sum_squares), fold_kernel),
    reductions.cumprod: cumprod_kernel,
    shape.bitcast: views.bitcast_kernel,
    shape.broadcast_in_dim: views.broadcast_kernel,
    shape.concatenate: views.concatenate_kernel,
    shape.contiguous: views.contiguous_kernel,
    shape.pad: views.pad_kernel,
    shape.reshape: views.reshape_kernel,
    shape.reverse: views.reverse_kernel,
    shape.slice: views.slice_kernel,
    shape.transpose: views.transpose_kernel,
    sliding.sliding_windows: views.sliding_windows_kernel,
    indexing.scatter: scatter_kernel,
    indexing.true_positions: true_positions_kernel,
    indexing.wrap_indices: wrap_kernel,
    ordering.argsort: argsort_kernel,
    products.dot_general: dot_general_kernel,
    blocks.block_copy: block_copy_kernel,
    blocks.grouped_matmul: grouped_matmul_kernel,
}
"""Planners of primitives that are more than one body, or that call a library as `blas` does.

A planner, and then its kernel, run with the queue's GPU current and the operands ready on its
stream. Neither sees a call whose results are all empty.
"""

_DIVISIONS = (elementwise.div, elementwise.rem, math.floor_div, math.mod)


def _fault_of(call: Call) -> NumericalError | None:
    """The error, for a call that can fail in only one way."""
    if call.primitive is elementwise.cast:
        return elementwise.cast_out_of_range(call.operands[0].dtype, call.result.dtype)
    if call.primitive is elementwise.pow:
        return elementwise.negative_exponent()
    return elementwise.zero_divisor(call.primitive.name) if call.primitive in _DIVISIONS else None


def cuda_kernel(backend: Backend, queue: Queue, call: Call) -> Kernel | None:
    """The kernel for a call, or `None` to leave it to its decomposition."""
    several = call.primitive.multiple_results
    if not any(spec.size for spec in call.results):
        empties = tuple(queue.run(queue.allocator(spec)) for spec in call.results)
        return lambda *operands: empties if several else empties[0]
    if call.primitive in RECIPES:
        return queue.guarded(recipe_kernel(backend, queue, call))
    kernel = queue.run(PLANNERS.get(call.primitive, fused_kernel), queue, call)
    if kernel is None:
        return None

    def explained(*operands: DeviceArray) -> object:
        try:
            return kernel(*operands)
        except FaultError:
            if (error := _fault_of(call)) is not None:
                raise error from None
        # One op at a time, so that the one at fault raises in its own name.
        return replay(backend, decompose(call), several)(*operands)

    return queue.guarded(explained)
