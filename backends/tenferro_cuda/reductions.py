"""Reductions over any axes, one run of adjacent axes at a time, and complex running products."""

from __future__ import annotations

from tenferro_kernels.cuda.bodies import complex_product_body
from tenferro_kernels.jobs import IterationSpace, Job, Strides
from tenferro_kernels.layout import Axis, axes_of, merged
from tenferro_kernels.lowering import stage_body
from tenferro_kernels.planning import per_layout, result_strides
from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import Complex, Inexact, compute_dtype
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import reductions
from tenferro_typed.spec import TensorSpec, other_axes

from .copying import Arrange, rearranger, strides_in_order
from .device import DeviceArray, Queue
from .fused import fused_kernel, job_kernel
from .launching import each_row


def fold_kernel(queue: Queue, call: Call) -> Kernel:
    """A kernel for a reduction that can be taken a piece at a time."""
    (x,), axes = call.operands, call.params["axes"]
    is_product = call.primitive is reductions.reduce_prod and issubclass(x.dtype, Inexact)
    kept = iter(result_strides(call.result))
    targets = [0 if axis in axes else next(kept) for axis in range(x.ndim)]

    def plan(array: DeviceArray) -> Kernel:
        walked = axes_of(x.shape, (array.strides, targets))
        if x.size == 0:
            walked = [Axis(0, (0, 0)), *(axis for axis in walked if axis.strides[1])]
        elif is_product and sum(not axis.strides[1] for axis in _in_memory_order(walked)) > 1:
            # Between stages a product would lose its exponent, so its factors are made one row.
            strides = strides_in_order(x, (*axes, *other_axes(x.ndim, axes)))
            gather = rearranger(queue, x, array.strides, strides)
            fold = _stage(queue, call, axes_of(x.shape, (strides, targets)), first=True)
            return lambda array: fold(gather(array))
        return _stage(queue, call, walked, first=True)

    return per_layout(plan)


def _in_memory_order(axes: list[Axis]) -> list[Axis]:
    return merged(sorted(axes, key=lambda axis: abs(axis.strides[0])))


def _stage(queue: Queue, call: Call, axes: list[Axis], *, first: bool) -> Arrange:
    """Fold the longest of the axes along which the result does not move, and then the rest."""
    dtype, spec = call.result.dtype, call.result
    others = _in_memory_order(axes)
    folded = sorted((axis for axis in others if not axis.strides[1]), key=lambda a: a.extent)
    row = others.pop(others.index(folded.pop())) if folded else Axis(1, (0, 0))
    finish: Arrange | None = None
    if folded:
        spec = TensorSpec(tuple(axis.extent for axis in others), compute_dtype(dtype))
        pairs = list(zip(others, result_strides(spec), strict=True))
        others = [Axis(axis.extent, (axis.strides[0], step)) for axis, step in pairs]
        rest = [Axis(axis.extent, (step, axis.strides[1])) for axis, step in pairs]
        finish = _stage(queue, call, rest, first=False)
    if call.primitive is reductions.reduce_prod and issubclass(dtype, Complex):
        body = complex_product_body(dtype, scan=False)
    else:
        body = stage_body(call.primitive, dtype, first=first, last=not folded, redoable=False)
    allocate, launch = queue.allocator(spec), each_row(queue, body, row, others)

    def run(x: DeviceArray) -> DeviceArray:
        result = allocate()
        launch(x.pointer, result.pointer)
        return result if finish is None else finish(result)

    return run


def cumprod_kernel(queue: Queue, call: Call) -> Kernel | None:
    """Running products."""
    (shape, dtype), axis = call.result, call.params["axis"]
    if not issubclass(dtype, Complex):
        return fused_kernel(queue, call)

    def walk(strides: Strides) -> IterationSpace:
        axes = axes_of(shape, strides)
        return IterationSpace(axes, axes.pop(axis))

    return job_kernel(queue, call, Job(complex_product_body(dtype, scan=True), walk))
