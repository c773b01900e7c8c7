"""Kernels of one body: elementwise ops, draws, row composites, scans and gathers."""

from __future__ import annotations

from collections.abc import Sequence

from tenferro_kernels.cuda.rows import is_printable
from tenferro_kernels.jobs import Job, job_of
from tenferro_kernels.planning import per_layout, result_strides
from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.indexing import gather
from tenferro_typed.spec import TensorSpec

from .copying import CACHED_BYTES, compactor
from .device import DeviceArray, Queue
from .launching import each_row, map_elements


def _is_transposed(spec: TensorSpec, strides: Sequence[int]) -> bool:
    steps = [abs(stride) for extent, stride in zip(spec.shape, strides, strict=True) if extent > 1]
    large = spec.size * spec.dtype.itemsize >= CACHED_BYTES
    return large and 0 not in steps and steps[0] > min(steps)


def fused_kernel(queue: Queue, call: Call) -> Kernel | None:
    """The kernel for a call that one body can do."""
    if any(spec.size == 0 for spec in (*call.operands, *call.results)):
        return None
    # To learn of a fault the host must wait for the GPU, which costs more than scaling.
    job = job_of(call, redoable=False)
    return job_kernel(queue, call, job) if job and is_printable(job.body) else None


def job_kernel(queue: Queue, call: Call, job: Job) -> Kernel:
    """A kernel that allocates the results and fills them."""
    allocators = [queue.allocator(spec) for spec in call.results]
    allocate = allocators[0]
    # Where reads and writes go in step, a transposed operand would scatter one or the other.
    in_step = bool(job.body.stores) and call.primitive is not gather

    def plan(*arrays: DeviceArray) -> Kernel:
        copies, strides = {}, [x.strides for x in arrays]
        for number, spec in enumerate(call.operands):
            if job.needs_compact or (in_step and _is_transposed(spec, strides[number])):
                copies[number] = compactor(queue, spec, strides[number])
                strides[number] = result_strides(spec)
        axes, row, arguments = job.walk([*strides, *map(result_strides, call.results)])
        if row is None:
            launch = map_elements(queue, job.body, axes, arguments)
        else:
            launch = each_row(queue, job.body, row, axes, arguments)

        def run_one(*operands: DeviceArray) -> DeviceArray:
            result = allocate()
            launch(*[x.pointer for x in operands], result.pointer)
            return result

        def run_many(*operands: DeviceArray) -> tuple[DeviceArray, ...]:
            results = tuple([allocator() for allocator in allocators])
            launch(*[x.pointer for x in operands + results])
            return results

        run: Kernel = run_many if call.primitive.multiple_results else run_one
        if not copies:
            return run
        return lambda *xs: run(*[copies[n](x) if n in copies else x for n, x in enumerate(xs)])

    return per_layout(plan)
