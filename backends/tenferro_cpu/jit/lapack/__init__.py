"""Linear algebra as calls of SciPy's LAPACK, made for each matrix of a batch."""

from __future__ import annotations

import math

from tenferro_typed.primitive import Call

from ...lapack import has_32_bit_integers
from ...lapack_limits import blas_threads, fits_lapack, volume_of
from ...memory_check import BLAS_BYTES, check_memory
from ..builder import Builder, Machine, Plan
from ..copying import compact
from ..schedule import ParallelLoop, View, new_view
from .calls import Calls
from .drivers import DRIVERS


def lapack_plan(call: Call, machine: Machine) -> Plan | None:
    """The plan for a call, or `None` to leave it to SciPy's own functions."""
    if call.primitive not in DRIVERS or not fits_lapack(call) or not has_32_bit_integers():
        return None
    check_memory("LAPACK", BLAS_BYTES)
    m, n, *batch = call.operands[0].shape
    count, threads = math.prod(batch), blas_threads(call, machine.threads, machine.threads)

    def plan(b: Builder, *operands: View) -> list[View]:
        # Only helpers read the operands, and they need no alignment.
        results = list(map(new_view, call.results))
        views = [compact(b, x) for x in operands] + results
        calls = Calls(views, count)
        DRIVERS[call.primitive](calls, m, n, **call.params)
        work = count * (10_000 + 20 * volume_of(call))
        header = b.header(count, work, serial=(threads or 1) > 1)
        b.steps.append(ParallelLoop(header, calls.cursors, calls.steps, views, threads))
        return results

    return plan
