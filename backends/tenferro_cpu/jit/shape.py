"""The shape primitives that copy."""

from __future__ import annotations

from collections.abc import Sequence

from tenferro_typed.primitive import Call
from tenferro_typed.spec import TensorSpec

from .builder import Builder, Machine, Plan
from .copying import copied, copy
from .schedule import View, new_view
from .views import reshaped, window


def reshape_plan(call: Call, machine: Machine) -> Plan:
    """A view where strides allow one, and otherwise a compact copy."""

    def plan(b: Builder, x: View) -> View:
        return reshaped(x, call.result) or copy_into(b, x)

    def copy_into(b: Builder, x: View) -> View:
        return new_view(call.result)._replace(buffer=copied(b, x).buffer)

    return plan


def concatenate_plan(call: Call, machine: Machine) -> Plan:
    """Each operand copied into its part of the axis."""
    axis = call.params["axis"]

    def plan(b: Builder, *pieces: View) -> View:
        result, offset = new_view(call.result), 0
        for piece in pieces:
            part = View(result.buffer, offset, piece.spec, result.strides)
            copy(b, piece, part, whole=result.nbytes)
            offset += piece.spec.shape[axis] * result.strides[axis]
        return result

    return plan


def pad_plan(call: Call, machine: Machine) -> Plan | None:
    """A plan for padding that cuts nothing."""
    low, high, interior = (call.params[name] for name in ("low", "high", "interior"))
    if not low or min((*low, *high)) < 0:
        return None
    axes = zip(call.result.shape, low, high, interior, strict=True)
    middle = [range(before, n - after, between + 1) for n, before, after, between in axes]
    return lambda b, x, value: surrounded(b, x, value, call.result, middle)


def surrounded(b: Builder, x: View, value: View, spec: TensorSpec, middle: Sequence[range]) -> View:
    """A new tensor that has x at the indices `middle`, and the value everywhere else."""
    whole = [range(extent) for extent in spec.shape]
    margins = [
        [*middle[:axis], margin, *whole[axis + 1 :]]
        for axis, part in enumerate(middle)
        for margin in (whole[axis][: part.start], whole[axis][part.stop :])
    ]
    result, filler = new_view(spec), value._replace(strides=(0,) * len(whole))
    for spans in (*([whole] if any(part.step > 1 for part in middle) else margins), middle):
        part = TensorSpec(tuple(map(len, spans)), spec.dtype)
        target = window(result, part, [s.start for s in spans], [s.step for s in spans])
        copy(b, x if spans is middle else filler, target, whole=result.nbytes)
    return result
