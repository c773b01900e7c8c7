"""Kernels of one nest: elementwise ops, draws, row composites, scans and gathers."""

from __future__ import annotations

from collections.abc import Sequence

from tenferro_kernels.jobs import Job, job_of
from tenferro_kernels.planning import per_layout, result_strides
from tenferro_typed.backend import Kernel, kernel_for
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.indexing import gather
from tenferro_typed.values import Array

from ..numpy_backend import NumpyBackend
from .copying import compactor
from .machine import Machine
from .schedule import each_row, map_elements

# An operand smaller than this stays in the cache, whatever order it is read in.
_SCATTERED_BYTES = 1 << 15


def _is_transposed(x: Array) -> bool:
    steps = [abs(stride) for extent, stride in zip(x.shape, x.strides, strict=True) if extent > 1]
    return x.nbytes > _SCATTERED_BYTES and 0 not in steps and steps[0] > min(steps)


def fused_kernel(machine: Machine, call: Call) -> Kernel | None:
    """The kernel for a call that one nest can do."""
    job = job_of(call)
    return None if job is None else job_kernel(machine, call, job)


def job_kernel(machine: Machine, call: Call, job: Job) -> Kernel:
    """A kernel that allocates the results and fills them."""
    allocators = [machine.allocator(spec) for spec in call.results]
    allocate = allocators[0]
    in_step = bool(job.body.stores) and call.primitive is not gather

    def is_copied_first(x: Array) -> bool:
        return not x.flags.f_contiguous if job.needs_compact else in_step and _is_transposed(x)

    def on_fault(operands: tuple[Array, ...]) -> object:
        # A generated kernel knows only that something was wrong. NumPy's says what, and raises.
        return kernel_for(NumpyBackend(), call)(*operands)

    def for_layout(*arrays: Array) -> Kernel:
        copies = {
            number: compactor(machine, spec, x.strides)
            for number, (x, spec) in enumerate(zip(arrays, call.operands, strict=True))
            if is_copied_first(x)
        }
        strides: list[Sequence[int]] = [
            result_strides(call.operands[number]) if number in copies else x.strides
            for number, x in enumerate(arrays)
        ]
        axes, row, arguments = job.walk([*strides, *map(result_strides, call.results)])
        if row is None:
            launch = map_elements(machine, job.body, axes, arguments)
        else:
            launch = each_row(machine, job.body, row, axes, arguments)

        def run_one(*operands: Array) -> object:
            result = allocate()
            return on_fault(operands) if launch(*operands, result) else result

        def run_many(*operands: Array) -> object:
            results = tuple([allocator() for allocator in allocators])
            return on_fault(operands) if launch(*operands, *results) else results

        run = run_many if call.primitive.multiple_results else run_one
        if not copies:
            return run
        return lambda *xs: run(*[copies[n](x) if n in copies else x for n, x in enumerate(xs)])

    return per_layout(for_layout)
