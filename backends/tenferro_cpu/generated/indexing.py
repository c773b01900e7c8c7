"""Gather, scatter, and the check of indices before them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tenferro_kernels.layout import Axis, RowLayout, axes_of, merged
from tenferro_kernels.movement import bounds_body, gather_body, scatter_body, wrap_body
from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import int64
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.indexing import last_starts
from tenferro_typed.spec import Shape, TensorSpec
from tenferro_typed.values import Array

from .copying import compactor, result_strides
from .fused import filling, strides_over
from .machine import Launch, Machine, per_layout
from .schedule import launch_rows, map_elements


def _indexed(call: Call, domain: Shape, strides: Sequence[int]) -> tuple[list[int], list[int]]:
    """The indexed operand's strides over the domain, and the arguments that its indices need."""
    dims = call.params["dims"]
    walked = [0] * len(domain)
    for dim, stride in zip(dims, strides, strict=True):
        if dim is not None:
            walked[dim] += stride
    last = last_starts(call.operands[0].shape, domain, dims)
    return walked, [word for axis in call.params["axes"] for word in (last[axis], strides[axis])]


def _index_strides(
    domain: Shape, specs: Sequence[TensorSpec], strides: Sequence[Sequence[int]]
) -> list[tuple[int, ...]]:
    return [strides_over(domain, *pair) for pair in zip(specs, strides, strict=True)]


def gather_kernel(machine: Machine, call: Call) -> Kernel:
    """One pass over the result, with each load displaced by its indices."""
    domain, (x, *indices) = call.result.shape, call.operands
    body = gather_body(x.dtype.itemsize, tuple(index.dtype for index in indices))

    def plan(strides: list[Sequence[int]]) -> Launch:
        walked, arguments = _indexed(call, domain, strides[0])
        others = (*_index_strides(domain, indices, strides[1:-1]), strides[-1])
        return map_elements(machine, body, axes_of(domain, (walked, *others)), arguments)

    return filling(machine, call, plan, any_order=True)


def scatter_kernel(machine: Machine, call: Call) -> Kernel | None:
    """A copy of the operand, then the updates in column-major order."""
    x, updates, *indices = call.operands
    domain, dims = updates.shape, call.params["dims"]
    if not updates.size or min(last_starts(x.shape, domain, dims), default=0) < 0:
        return None
    body = scatter_body(x.dtype, tuple(index.dtype for index in indices), call.params["combine"])
    walked, arguments = _indexed(call, domain, result_strides(x))
    # Updates at different places along these axes never meet, so threads can share them out.
    apart = {dim for axis, dim in enumerate(dims) if axis not in call.params["axes"]}
    split = max((dim + 1 for dim, n in enumerate(domain) if dim not in apart and n > 1), default=0)

    def plan(original: Array, *arrays: Array) -> Kernel:
        strides = [array.strides for array in arrays]
        axes = axes_of(domain, (strides[0], *_index_strides(domain, indices, strides[1:]), walked))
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

    def plan(strides: list[Sequence[int]]) -> Launch:
        return map_elements(
            machine, wrap_body(indices.dtype), axes_of(indices.shape, strides), extent
        )

    wrap = filling(machine, call, plan)
    if indices.dtype is not int64:
        return wrap
    is_outside = per_layout(
        lambda x: map_elements(machine, bounds_body(), axes_of(x.shape, [x.strides]), extent)
    )
    return lambda x: wrap(x) if is_outside(x) else x
