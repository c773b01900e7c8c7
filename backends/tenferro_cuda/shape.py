"""The shape primitives. Those that can give a view do."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from tenferro_kernels.layout import axes_of, merged
from tenferro_kernels.planning import per_layout, result_strides
from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call
from tenferro_typed.spec import Shape, TensorSpec

from .copying import compactor, copier, rearranger, strides_in_order
from .device import DeviceArray, Queue


class _Window(NamedTuple):
    """Evenly spaced indices along each axis."""

    spans: Sequence[range]

    def offset(self, strides: Sequence[int]) -> int:
        return sum(span.start * stride for span, stride in zip(self.spans, strides, strict=True))

    def strides(self, strides: Sequence[int]) -> tuple[int, ...]:
        # A step that is never taken may be of any size.
        steps = (span.step if len(span) > 1 else 1 for span in self.spans)
        return tuple(step * stride for step, stride in zip(steps, strides, strict=True))

    def viewer(self) -> Kernel:
        def plan(x: DeviceArray) -> Kernel:
            strides, offset = self.strides(x.strides), self.offset(x.strides)
            return lambda x: x.view(strides, offset)

        return per_layout(plan)


def transpose_kernel(queue: Queue, call: Call) -> Kernel:
    """A view."""
    perm = call.params["perm"]
    return lambda x: x.view(tuple([x.strides[axis] for axis in perm]))


def broadcast_kernel(queue: Queue, call: Call) -> Kernel:
    """A view, with a stride of 0 along each stretched axis."""
    shape, dims = call.operands[0].shape, call.params["dims"]
    walked = {dim: axis for axis, dim in enumerate(dims) if shape[axis] > 1}
    sources = [walked.get(dim) for dim in range(call.result.ndim)]
    return lambda x: x.view(tuple([0 if axis is None else x.strides[axis] for axis in sources]))


def slice_kernel(queue: Queue, call: Call) -> Kernel:
    """A view."""
    bounds = (call.params[name] for name in ("starts", "limits", "strides"))
    return _Window(list(map(range, *bounds))).viewer()


def reverse_kernel(queue: Queue, call: Call) -> Kernel:
    """A view."""
    axes, extents = call.params["axes"], enumerate(call.result.shape)
    return _Window([range(n)[:: -1 if axis in axes else 1] for axis, n in extents]).viewer()


def sliding_windows_kernel(queue: Queue, call: Call) -> Kernel:
    """A view, whose windows overlap."""
    return lambda x: x.view(call.params["windows"].view_strides(call.result.shape, x.strides))


def contiguous_kernel(queue: Queue, call: Call) -> Kernel:
    """The operand itself if it is compact, and otherwise a copy."""
    return per_layout(lambda x: compactor(queue, call.result, x.strides))


def _reshaped_strides(spec: TensorSpec, strides: Sequence[int], shape: Shape) -> Shape | None:
    """The strides that walk an array in `shape`, if each new axis lies within one merged run."""
    runs = iter(merged(axes_of(spec.shape, [strides])))
    found, left, stride = [], 1, spec.dtype.itemsize
    for extent in shape:
        if left == 1 and extent > 1:
            left, (stride,) = next(runs)
        if left % extent:
            return None
        found.append(stride)
        left, stride = left // extent, stride * extent
    return tuple(found)


def reshape_kernel(queue: Queue, call: Call) -> Kernel:
    """A view where strides allow one, and otherwise a view of a compact copy."""
    (spec,), compact_strides = call.operands, result_strides(call.result)

    def plan(x: DeviceArray) -> Kernel:
        if (strides := _reshaped_strides(spec, x.strides, call.result.shape)) is not None:
            return lambda x: x.view(strides)
        compact = compactor(queue, spec, x.strides)
        return lambda x: compact(x).view(compact_strides)

    return per_layout(plan)


def bitcast_kernel(queue: Queue, call: Call) -> Kernel:
    """A compact array of the same bits. The pieces of an element lie along the last axis."""
    (source,), result = call.operands, call.result
    if result.ndim < source.ndim:
        pieces_first = strides_in_order(source, (result.ndim, *range(result.ndim)))
        gather = per_layout(lambda x: rearranger(queue, source, x.strides, pieces_first))
        return lambda x: gather(x).view(result_strides(result))
    pieces = (result.dtype.itemsize,) * (result.ndim - source.ndim)
    compact = contiguous_kernel(queue, call)
    return lambda x: compact(x.view(x.strides + pieces))


def _assembler(queue: Queue, result: TensorSpec, windows: list[tuple[_Window, _Window]]) -> Kernel:
    """A kernel that copies a window of each operand, in turn, into a window of a new array."""
    allocate, target = queue.allocator(result), result_strides(result)

    def plan(*pieces: DeviceArray) -> Kernel:
        copies = []
        for number, (piece, (read, written)) in enumerate(zip(pieces, windows, strict=True)):
            spec = TensorSpec(tuple(map(len, written.spans)), result.dtype)
            source = piece.strides or (0,) * result.ndim
            if math.prod(spec.shape):
                copy = copier(queue, spec, read.strides(source), written.strides(target))
                copies.append((copy, number, read.offset(source), written.offset(target)))

        def run(*pieces: DeviceArray) -> DeviceArray:
            whole = allocate()
            for copy, number, start, place in copies:
                copy(pieces[number].pointer + start, whole.pointer + place)
            return whole

        return run

    return per_layout(plan)


def concatenate_kernel(queue: Queue, call: Call) -> Kernel:
    """Each operand copied into its stretch of the axis."""
    axis, windows = call.params["axis"], []
    edges = itertools.accumulate((spec.shape[axis] for spec in call.operands), initial=0)
    for spec, stretch in zip(call.operands, itertools.pairwise(edges), strict=True):
        spans = list(map(range, spec.shape))
        windows.append(
            (_Window(spans), _Window([*spans[:axis], range(*stretch), *spans[axis + 1 :]]))
        )
    return _assembler(queue, call.result, windows)


def pad_kernel(queue: Queue, call: Call) -> Kernel:
    """The value everywhere, and then whatever of the operand lands inside."""
    read, written = [], []
    edges = call.operands[0].shape, call.result.shape, call.params["low"], call.params["interior"]
    for extent, padded, low, interior in zip(*edges, strict=True):
        step = interior + 1
        kept = range(max(-(low // step), 0), min(-((low - padded) // step), extent))
        read.append(kept)
        written.append(range(low + kept.start * step, low + kept.stop * step, step))
    whole = _Window(list(map(range, call.result.shape)))
    assemble = _assembler(queue, call.result, [(whole, whole), (_Window(read), _Window(written))])
    return lambda x, value: assemble(value, x)
