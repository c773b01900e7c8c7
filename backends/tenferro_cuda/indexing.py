"""Scatter, the check of indices that comes before it or a gather, and the indices of a mask."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tenferro_kernels.cuda.bodies import true_positions_body
from tenferro_kernels.cuda.scattering import print_combining, routing_body
from tenferro_kernels.cuda.source import THREADS, axes_words
from tenferro_kernels.jobs import IterationSpace, Job, indexed_walk
from tenferro_kernels.layout import Axis, axes_of, merged
from tenferro_kernels.movement import scatter_body, wrap_body
from tenferro_kernels.planning import per_layout, result_strides
from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.indexing import index_out_of_bounds, last_starts
from tenferro_typed.spec import compact_strides

from .copying import compactor, rearranger
from .device import DeviceArray, Queue
from .fused import job_kernel
from .launching import FaultError, Launch, Table, each_row, launcher, map_elements
from .ordering import sorter
from .transfer import downloader


def scatter_kernel(queue: Queue, call: Call) -> Kernel:
    """A copy of the operand, then the updates, as if one at a time in column-major order."""
    x, updates, *indices = call.operands
    domain, dims = updates.shape, call.params["dims"]
    if not updates.size or min(last_starts(x.shape, domain, dims), default=0) < 0:
        return per_layout(lambda original, *rest: _first(compactor(queue, x, original.strides)))
    # Along these axes of the domain the indices stay the same, and no two updates meet.
    window = {
        dim
        for axis, dim in enumerate(dims)
        if dim is not None
        and all(index.shape[dim] == 1 for index in indices)
        and (axis not in call.params["axes"] or all(index.size == 1 for index in indices))
    }

    def plan(original: DeviceArray, *arrays: DeviceArray) -> Kernel:
        strides = [array.strides for array in arrays]
        axes, _, arguments = indexed_walk(call, domain, result_strides(x), strides)
        if all(dim in window or extent == 1 for dim, extent in enumerate(domain)):
            body = scatter_body(x.dtype, tuple(i.dtype for i in indices), call.params["combine"])
            launch = map_elements(queue, body, axes, arguments)
        else:
            inside = [axis for dim, axis in enumerate(axes) if dim in window]
            meeting = [axis for dim, axis in enumerate(axes) if dim not in window]
            launch = _in_order(queue, call, inside, meeting, arguments)
        copy = rearranger(queue, x, original.strides)

        def run(original: DeviceArray, *arrays: DeviceArray) -> DeviceArray:
            result = copy(original)
            launch(*[array.pointer for array in arrays], result.pointer)
            return result

        return run

    return per_layout(plan)


def _first(kernel: Kernel) -> Kernel:
    return lambda x, *others: kernel(x)


def _in_order(
    queue: Queue, call: Call, window: list[Axis], meeting: list[Axis], arguments: Sequence[int]
) -> Launch:
    """Sort the positions along the axes where updates can meet, and move whole windows."""
    x, updates, *indices = call.operands
    extents = tuple(axis.extent for axis in meeting)
    count = math.prod(extents)
    routes = [
        Axis(axis.extent, (*axis.strides, step, step))
        for axis, step in zip(meeting, compact_strides(extents, 8), strict=True)
    ]
    body = routing_body(x.dtype, tuple(index.dtype for index in indices))
    route, sort = map_elements(queue, body, routes, arguments), sorter(queue, count, 1)
    axes = merged(Axis(axis.extent, (axis.strides[0], axis.strides[-1], 0)) for axis in window)
    # Neighbouring threads go along the window only if that is the target's fastest axis.
    along_window = bool(axes) and axes[0].strides[1] == x.dtype.itemsize
    axes.insert(len(axes) if along_window else 0, Axis(count, (0, 0, 1)))
    near, far = axes_words(axes, 3)
    code, table = print_combining(x.dtype, call.params["combine"]), Table(queue, far)
    combine = launcher(queue, code, [updates.size, count, *near], -(-updates.size // THREADS))

    def launch(*pointers: int) -> None:
        keys, sources = queue.empty(8 * count), queue.empty(8 * count)
        route(*pointers, keys.pointer, sources.pointer)
        keys, order = sort(keys)
        combine(
            pointers[0], pointers[-1], keys.pointer, order.pointer, sources.pointer, table.pointer
        )

    return launch


def true_positions_kernel(queue: Queue, call: Call) -> Kernel | None:
    """One scan of the mask."""
    length, count = call.operands[0].size, call.result.size

    def plan(mask: DeviceArray) -> Kernel:
        row = Axis(length, (*mask.strides, 0))
        launch = each_row(queue, true_positions_body(), row, [], [count])

        def run(mask: DeviceArray) -> DeviceArray:
            result = queue.empty(8 * (count + 1), (8,))
            launch(mask.pointer, result.pointer)
            return result

        return run

    return per_layout(plan) if length else None


def wrap_kernel(queue: Queue, call: Call) -> Kernel:
    """Indices made non-negative. It waits, to raise for one that is out of range."""
    (spec,), op, extent = call.operands, call.params["op"], call.params["extent"]
    job = Job(
        wrap_body(spec.dtype),
        lambda steps: IterationSpace(axes_of(spec.shape, steps), None, [extent]),
    )
    wrap = job_kernel(queue, call, job)

    def run(indices: DeviceArray) -> object:
        try:
            return wrap(indices)
        except FaultError:
            values = downloader(queue, spec)(indices)
        greatest = int(values.max())
        raise index_out_of_bounds(op, greatest if greatest >= extent else int(values.min()), extent)

    return run
