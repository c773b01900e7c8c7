"""Scatter, and the check of indices that comes before it or a gather."""

from __future__ import annotations

import math

from tenferro_kernels.jobs import IterationSpace, Job, indexed_walk
from tenferro_kernels.layout import Axis, RowLayout, axes_of, merged
from tenferro_kernels.movement import scatter_body, wrap_body
from tenferro_kernels.planning import result_strides
from tenferro_typed.dtypes import HALVES
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.indexing import last_starts

from .builder import Builder, Machine, Plan
from .copying import copied
from .fused import job_plan
from .rows import launch_rows
from .schedule import View


def scatter_plan(call: Call, machine: Machine) -> Plan | None:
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

    def plan(b: Builder, original: View, *others: View) -> View:
        strides = [view.strides for view in others]
        axes, _, arguments = indexed_walk(call, domain, result_strides(x), strides)
        ordered = merged(axes[:split])
        row, *outer = ordered + merged(axes[split:]) or [Axis(1, body.itemsizes)]
        lanes_meet = any(row.strides[1:-1]) or not row.strides[-1]
        together = math.prod(axis.extent for axis in ordered[1:])
        layout, views = RowLayout(row, tuple(outer)), (*others, copied(b, original))
        launch_rows(b, body, layout, views, arguments, serial=lanes_meet, together=together)
        return views[-1]

    return plan


def wrap_plan(call: Call, machine: Machine) -> Plan:
    """Indices made non-negative."""
    (indices,), extent = call.operands, [call.params["extent"]]
    job = Job(
        wrap_body(indices.dtype),
        lambda strides: IterationSpace(axes_of(indices.shape, strides), None, extent),
    )
    return job_plan(call, job)
