"""Which planner serves each primitive."""

from __future__ import annotations

from collections.abc import Callable

from tenferro_kernels.lowering import FOLDS
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives import (
    blocks,
    convolution,
    indexing,
    ordering,
    products,
    reductions,
    shape,
)

from ..lapack_limits import is_generated
from ..libraries import FOURIER, LINEAR_ALGEBRA
from .blocks import block_copy_plan, grouped_matmul_plan
from .builder import Machine, Plan
from .convolution import conv_plan, kernel_transpose_plan
from .copying import compact
from .fourier import fourier_plan
from .fused import fused_plan
from .indexing import scatter_plan, wrap_plan
from .ordering import argsort_plan, argtopk_plan
from .products import dot_general_plan, paired_product_plan
from .reductions import fold_plan
from .shape import concatenate_plan, pad_plan, reshape_plan
from .views import VIEWS


def _view_plan(call: Call, machine: Machine) -> Plan:
    return lambda b, x: VIEWS[call.primitive](call, x)


def _linalg_plan(call: Call, machine: Machine) -> Plan | None:
    # Both are imported here, since few programs need the first, and the second loads SciPy.
    if is_generated(call):
        from .factoring import factoring_plan

        return factoring_plan(call, machine)
    from .lapack import lapack_plan

    return lapack_plan(call, machine)


_PLANNERS: dict[Primitive, Callable[[Call, Machine], Plan | None]] = {
    **dict.fromkeys(VIEWS, _view_plan),
    **dict.fromkeys(FOURIER, fourier_plan),
    **dict.fromkeys((*LINEAR_ALGEBRA, *blocks.FACTORIZATIONS), _linalg_plan),
    **dict.fromkeys((*FOLDS, reductions.reduce_mean, reductions.reduce_sum_squares), fold_plan),
    products.dot_general: dot_general_plan,
    products.paired_product: paired_product_plan,
    convolution.conv: conv_plan,
    convolution.conv_kernel_transpose: kernel_transpose_plan,
    blocks.block_copy: block_copy_plan,
    blocks.grouped_matmul: grouped_matmul_plan,
    ordering.argsort: argsort_plan,
    ordering.argtopk: argtopk_plan,
    shape.contiguous: lambda call, machine: compact,
    shape.reshape: reshape_plan,
    shape.concatenate: concatenate_plan,
    shape.pad: pad_plan,
    indexing.scatter: scatter_plan,
    indexing.wrap_indices: wrap_plan,
}


def plan_of(call: Call, machine: Machine) -> Plan | None:
    """The plan for a call, or `None` to leave it to NumPy or to its decomposition."""
    for spec in (*call.operands, *call.results):
        if 0 in spec.shape:
            return None
    return _PLANNERS.get(call.primitive, fused_plan)(call, machine)
