"""The shape primitives that copy."""

from __future__ import annotations

import itertools

from tenferro_kernels.planning import per_layout, result_strides
from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call
from tenferro_typed.spec import TensorSpec
from tenferro_typed.values import Array

from .copying import compactor, copier
from .machine import Machine


def contiguous_kernel(machine: Machine, call: Call) -> Kernel:
    """The operand itself if it is compact, and otherwise a copy."""
    compact = per_layout(lambda x: compactor(machine, call.operands[0], x.strides))
    return lambda x: x if x.flags.f_contiguous else compact(x)


def reshape_kernel(machine: Machine, call: Call) -> Kernel:
    """A view where strides allow one, and otherwise a view of a compact copy."""
    shape = call.result.shape

    def view(x: Array) -> Array:
        return x.reshape(shape, order="F", copy=False)

    def plan(x: Array) -> Kernel:
        try:
            view(x)
        except ValueError:
            compact = compactor(machine, call.operands[0], x.strides)
            return lambda x: view(compact(x))
        return view

    planned = per_layout(plan)
    return lambda x: view(x) if x.flags.f_contiguous else planned(x)


def _assembler(machine: Machine, result: TensorSpec, windows: list[tuple[slice, ...]]) -> Kernel:
    """A kernel that copies each operand, broadcast if need be, into its window of a new array."""
    allocate, size = machine.allocator(result), result.size * result.dtype.itemsize

    def plan(*pieces: Array) -> Kernel:
        copies = []
        for number, (piece, window) in enumerate(zip(pieces, windows, strict=True)):
            spans = [range(extent)[part] for extent, part in zip(result.shape, window, strict=True)]
            spec = TensorSpec(tuple(map(len, spans)), result.dtype)
            target = [s * span.step for s, span in zip(result_strides(result), spans, strict=True)]
            source = piece.strides or (0,) * result.ndim
            if spec.size:
                copies.append((number, window, copier(machine, spec, source, target, whole=size)))

        def run(*pieces: Array) -> Array:
            whole = allocate()
            for number, window, copy in copies:
                copy(pieces[number], whole[window])
            return whole

        return run

    return per_layout(plan)


def concatenate_kernel(machine: Machine, call: Call) -> Kernel:
    """Each operand copied into its stretch of the axis."""
    axis, whole = call.params["axis"], (slice(None),) * call.result.ndim
    edges = itertools.accumulate((spec.shape[axis] for spec in call.operands), initial=0)
    windows = [
        (*whole[:axis], slice(*pair), *whole[axis + 1 :]) for pair in itertools.pairwise(edges)
    ]
    return _assembler(machine, call.result, windows)


def pad_kernel(machine: Machine, call: Call) -> Kernel | None:
    """The value copied into the margins, and the operand between them."""
    low, high, interior = (call.params[name] for name in ("low", "high", "interior"))
    if not low or min((*low, *high)) < 0:
        return None
    shape, whole = call.result.shape, (slice(None),) * call.result.ndim
    middle = tuple(
        slice(before, extent - after, between + 1)
        for extent, before, after, between in zip(shape, low, high, interior, strict=True)
    )
    margins = [
        (*middle[:axis], margin, *whole[axis + 1 :])
        for axis, part in enumerate(middle)
        for margin in (slice(part.start), slice(part.stop, None))
    ]
    fills = [whole] if any(interior) else margins
    assemble = _assembler(machine, call.result, [*fills, middle])
    return lambda x, value: assemble(*[value] * len(fills), x)
