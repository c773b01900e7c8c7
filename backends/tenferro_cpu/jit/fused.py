"""Plans of one nest: elementwise ops, draws, row composites, scans and gathers."""

from __future__ import annotations

import math

from tenferro_kernels.jobs import Job, job_of
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.indexing import gather

from .builder import Builder, Machine, Plan
from .copying import copied
from .rows import each_row, map_elements
from .schedule import View, new_view

# An operand smaller than this stays in the cache, whatever order it is read in.
_SCATTERED_BYTES = 1 << 15
# From this size up, most reads at random places wait for main memory.
_FAR_BYTES = 1 << 23


def _is_transposed(x: View) -> bool:
    if x.nbytes <= _SCATTERED_BYTES:
        return False
    steps = [abs(step) for extent, step in zip(x.spec.shape, x.strides, strict=True) if extent > 1]
    return 0 not in steps and steps[0] > min(steps)


def _indexed_bytes(call: Call) -> int:
    x = call.operands[0]
    return math.prod(x.shape[axis] for axis in call.params["axes"]) * x.dtype.itemsize


def fused_plan(call: Call, machine: Machine) -> Plan | None:
    """The plan for a call that one nest can do."""
    job = job_of(call)
    return None if job is None else job_plan(call, job)


def job_plan(call: Call, job: Job) -> Plan:
    """One launch that fills the results, after copies of operands that would slow it.

    The plan of an elementwise op may be given a window of a new tensor to write `into`.
    """
    in_step = bool(job.body.stores) and call.primitive is not gather

    def is_copied_first(x: View) -> bool:
        return not x.is_compact if job.needs_compact else in_step and _is_transposed(x)

    def plan(b: Builder, *operands: View, into: View | None = None) -> list[View]:
        results = [into] if into else list(map(new_view, call.results))
        views = [copied(b, x) if is_copied_first(x) else x for x in operands] + results
        axes, row, arguments = job.walk([x.strides for x in views])
        if row is None:
            far_apart = call.primitive is gather and _indexed_bytes(call) >= _FAR_BYTES
            whole = into.buffer.size if into else 0
            map_elements(b, job.body, axes, views, arguments, whole=whole, far_apart=far_apart)
        else:
            each_row(b, job.body, row, axes, views, arguments)
        return results

    return plan
