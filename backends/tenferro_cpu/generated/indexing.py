"""Scatter, and the check of indices that comes before it or a gather."""

from __future__ import annotations

import math

from tenferro_kernels.jobs import Job, Walk, indexed_walk
from tenferro_kernels.layout import Axis, RowLayout, axes_of, merged
from tenferro_kernels.movement import bounds_body, scatter_body, wrap_body
from tenferro_kernels.planning import per_layout, result_strides
from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import HALVES, int64
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.indexing import last_starts
from tenferro_typed.values import Array

from .copying import compactor
from .fused import job_kernel
from .machine import Machine
from .schedule import launch_rows, map_elements


def scatter_kernel(machine: Machine, call: Call) -> Kernel | None:
    """A copy of the operand, then the updates in column-major order."""
    x, updates, *indices = call.operands
    domain, dims = updates.shape, call.params["dims"]
    if min(last_starts(x.shape, domain, dims), default=0) < 0:
        return None
    if x.dtype in HALVES and call.params["combine"] in ("add", "mul"):
        return None  # These accumulate in float32, and so not in the result.
    body = scatter_body(x.dtype, tuple(index.dtype for index in indices), call.params["combine"])
    # Updates at different places along these axes never meet, so threads can share them out.
    apart = {dim for axis, dim in enumerate(dims) if axis not in call.params["axes"]}
    split = max((dim + 1 for dim, n in enumerate(domain) if dim not in apart and n > 1), default=0)

    def plan(original: Array, *arrays: Array) -> Kernel:
        strides = [array.strides for array in arrays]
        axes, _, arguments = indexed_walk(call, domain, result_strides(x), strides)
        ordered = merged(axes[:split])
        row, *outer = ordered + merged(axes[split:]) or [Axis(1, body.itemsizes)]
        lanes_meet = any(row.strides[1:-1]) or not row.strides[-1]
        together = math.prod(axis.extent for axis in ordered[1:])
        layout = RowLayout(row, tuple(outer))
        launch = launch_rows(machine, body, layout, arguments, serial=lanes_meet, together=together)
        compact = compactor(machine, x, original.strides)

        def run(original: Array, *arrays: Array) -> Array:
            result = compact(original)
            launch(*arrays, result)
            return result

        return run

    return per_layout(plan)


def wrap_kernel(machine: Machine, call: Call) -> Kernel:
    """Indices made non-negative. Those that need no change are only read."""
    (indices,), extent = call.operands, [call.params["extent"]]

    job = Job(
        wrap_body(indices.dtype),
        lambda strides: Walk(axes_of(indices.shape, strides), None, extent),
    )
    wrap = job_kernel(machine, call, job)
    if indices.dtype is not int64:
        return wrap
    is_outside = per_layout(
        lambda x: map_elements(machine, bounds_body(), axes_of(x.shape, [x.strides]), extent)
    )
    return lambda x: wrap(x) if is_outside(x) else x
