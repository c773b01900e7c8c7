"""Which planner makes the generated kernel of each primitive."""

from __future__ import annotations

from collections.abc import Callable

from tenferro_kernels.lowering import FOLDS
from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives import indexing, normalization, ordering, random, reductions, shape

from .elementwise import elementwise_kernel
from .indexing import gather_kernel, scatter_kernel, wrap_kernel
from .machine import Machine
from .reductions import fold_kernel, row_kernel
from .shape import concatenate_kernel, contiguous_kernel, pad_kernel, reshape_kernel

_PLANNERS: dict[Primitive, Callable[[Machine, Call], Kernel | None]] = {
    **dict.fromkeys((*FOLDS, reductions.reduce_mean, reductions.reduce_sum_squares), fold_kernel),
    **dict.fromkeys(
        (
            *(reductions.cumsum, reductions.cumprod),
            *(reductions.reduce_var, reductions.logsumexp, reductions.norm),
            *(normalization.softmax, normalization.log_softmax),
            *(normalization.masked_softmax, normalization.masked_log_softmax),
            *(normalization.layer_norm, normalization.rms_norm),
            *(ordering.argmax, ordering.argmin),
        ),
        row_kernel,
    ),
    **dict.fromkeys(
        (shape.iota, random.random_uniform, random.random_normal, random.random_integers),
        elementwise_kernel,
    ),
    shape.contiguous: contiguous_kernel,
    shape.reshape: reshape_kernel,
    shape.concatenate: concatenate_kernel,
    shape.pad: pad_kernel,
    indexing.gather: gather_kernel,
    indexing.scatter: scatter_kernel,
    indexing.wrap_indices: wrap_kernel,
}


def generated_kernel(machine: Machine, call: Call) -> Kernel | None:
    """The kernel for a call on tensors that are not empty, or `None` to leave it to NumPy."""
    planner = elementwise_kernel if call.primitive.elementwise else _PLANNERS.get(call.primitive)
    return None if planner is None else planner(machine, call)
