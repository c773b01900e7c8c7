"""Reductions, cut into stages where that gives threads more to share."""

from __future__ import annotations

import math
from collections.abc import Callable

from tenferro_kernels.layout import MAX_BLOCK, Axis, axes_of, merged
from tenferro_kernels.lowering import stage_body
from tenferro_kernels.planning import per_layout, result_strides
from tenferro_typed.backend import Kernel, kernel_for
from tenferro_typed.dtypes import Complex, compute_dtype
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import reductions
from tenferro_typed.spec import TensorSpec, compact_strides
from tenferro_typed.values import Array

from ..numpy_backend import NumpyBackend
from .machine import Machine
from .schedule import SEGMENT, launch_rows, row_layout

# With fewer tasks than this, long rows are cut so that threads have something to share.
_ENOUGH_TASKS = 32


def fold_kernel(machine: Machine, call: Call) -> Kernel | None:
    """A kernel for a reduction that can be taken a piece at a time, over any axes."""
    (x,), axes = call.operands, call.params["axes"]
    if call.primitive is reductions.reduce_prod and issubclass(x.dtype, Complex):
        return None
    count = math.prod(x.shape[axis] for axis in axes)

    def plan(array: Array) -> Kernel:
        kept = iter(result_strides(call.result))
        targets = [0 if axis in axes else next(kept) for axis in range(x.ndim)]
        fold = _stage(machine, call, axes_of(x.shape, (array.strides, targets)), count, True)
        return lambda x: kernel_for(NumpyBackend(), call)(x) if (y := fold(x)) is None else y

    return per_layout(plan)


def _stage(
    machine: Machine, call: Call, axes: list[Axis], count: int, first: bool
) -> Callable[[Array], Array | None]:
    """Fold the axes along which the result does not move: the longest now, the rest later.

    A fault in any stage gives `None`.
    """
    dtype = call.result.dtype
    others = merged(sorted(axes, key=lambda axis: abs(axis.strides[0])))
    folded = [axis for axis in others if axis.strides[1] == 0]
    row = max(folded, key=lambda axis: axis.extent, default=Axis(1, (0, 0)))
    if folded:
        others.remove(row)
    body = stage_body(call.primitive, dtype, first=first, last=True)
    layout = row_layout(machine, body, row, others)
    width = 1 if layout.beside is None else layout.beside.extent
    tasks = math.prod(axis.extent for axis in layout.outer) * -(-width // MAX_BLOCK)
    segment = SEGMENT if width == 1 else max(256, 8 * SEGMENT // width)
    segments = -(-row.extent // segment) if tasks < _ENOUGH_TASKS else 1
    finish: Callable[[Array], Array | None] | None = None
    if segments == 1 and len(folded) < 2:
        allocate = machine.allocator(call.result)
    else:
        partial = TensorSpec((*(axis.extent for axis in others), segments), compute_dtype(dtype))
        *steps, between = compact_strides(partial.shape, partial.dtype.itemsize)
        pairs = list(zip(others, steps, strict=True))
        later = [Axis(axis.extent, (step, axis.strides[1])) for axis, step in pairs]
        finish = _stage(machine, call, [*later, Axis(segments, (between, 0))], count, False)
        allocate = machine.allocator(TensorSpec((partial.size,), partial.dtype))
        body = stage_body(call.primitive, dtype, first=first, last=False)
        now = [Axis(axis.extent, (axis.strides[0], step)) for axis, step in pairs]
        layout = row_layout(machine, body, row, now)
        if segments > 1:
            layout = layout._replace(
                block=MAX_BLOCK,
                segment=segment,
                segment_strides=(segment * row.strides[0], between),
            )
    divides = finish is None and call.primitive is reductions.reduce_mean
    launch = launch_rows(machine, body, layout, [count] if divides else [])

    def run(x: Array) -> Array | None:
        result = allocate()
        if launch(x, result):
            return None
        return result if finish is None else finish(result)

    return run
