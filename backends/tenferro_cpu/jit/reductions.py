"""Reductions, cut into stages where that gives threads more to share."""

from __future__ import annotations

import math

from tenferro_kernels.layout import MAX_BLOCK, Axis, axes_of, merged
from tenferro_kernels.lowering import stage_body
from tenferro_kernels.planning import result_strides
from tenferro_typed.dtypes import Complex, compute_dtype
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import reductions
from tenferro_typed.spec import TensorSpec

from .builder import Builder, Machine, Plan
from .rows import SEGMENT, launch_rows, row_layout
from .schedule import View, new_view

# With fewer tasks than this, long rows are cut so that threads have something to share.
_ENOUGH_TASKS = 32


def fold_plan(call: Call, machine: Machine) -> Plan | None:
    """A plan for a reduction that can be taken a piece at a time, over any axes."""
    (x,), axes = call.operands, call.params["axes"]
    if call.primitive is reductions.reduce_prod and issubclass(x.dtype, Complex):
        return None
    count = math.prod(x.shape[axis] for axis in axes)

    def plan(b: Builder, operand: View) -> View:
        kept = iter(result_strides(call.result))
        targets = [0 if axis in axes else next(kept) for axis in range(x.ndim)]
        return _fold(b, call, operand, axes_of(x.shape, (operand.strides, targets)), count, True)

    return plan


def _fold(b: Builder, call: Call, x: View, axes: list[Axis], count: int, first: bool) -> View:
    """Fold the axes along which the result does not move: the longest now, the rest later."""
    dtype = call.result.dtype
    others = merged(sorted(axes, key=lambda axis: abs(axis.strides[0])))
    folded = [axis for axis in others if axis.strides[1] == 0]
    row = max(folded, key=lambda axis: axis.extent, default=Axis(1, (0, 0)))
    if folded:
        others.remove(row)
    body = stage_body(call.primitive, dtype, first=first, last=True)
    layout = row_layout(b.machine.threads, body, row, others)
    width = 1 if layout.beside is None else layout.beside.extent
    tasks = math.prod(axis.extent for axis in layout.outer) * -(-width // MAX_BLOCK)
    segment = SEGMENT if width == 1 else max(256, 8 * SEGMENT // width)
    segments = -(-row.extent // segment) if tasks < _ENOUGH_TASKS else 1
    if segments == 1 and len(folded) < 2:
        result, divides = new_view(call.result), call.primitive is reductions.reduce_mean
        launch_rows(b, body, layout, (x, result), [count] if divides else [])
        return result
    partial = new_view(TensorSpec((*(a.extent for a in others), segments), compute_dtype(dtype)))
    *steps, between = partial.strides
    pairs = list(zip(others, steps, strict=True))
    body = stage_body(call.primitive, dtype, first=first, last=False)
    now = [Axis(axis.extent, (axis.strides[0], step)) for axis, step in pairs]
    layout = row_layout(b.machine.threads, body, row, now)
    if segments > 1:
        strides = segment * row.strides[0], between
        layout = layout._replace(block=MAX_BLOCK, segment=segment, segment_strides=strides)
    launch_rows(b, body, layout, (x, partial))
    later = [Axis(axis.extent, (step, axis.strides[1])) for axis, step in pairs]
    return _fold(b, call, partial, [*later, Axis(segments, (between, 0))], count, False)
