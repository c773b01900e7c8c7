"""The shape primitives that copy."""

from __future__ import annotations

from collections.abc import Sequence

from tenferro_typed.primitive import Call
from tenferro_typed.primitives.shape import pad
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


def operand_windows(call: Call, result: View) -> list[View]:
    """Where the operands of `concatenate` lie in its result, or that of `pad` if it has no gaps."""
    ones = (1,) * result.spec.ndim
    if call.primitive is pad:
        has_gaps = any(call.params["interior"])
        return [] if has_gaps else [window(result, call.operands[0], call.params["low"], ones)]
    axis, offset, windows = call.params["axis"], 0, []
    for spec in call.operands:
        windows.append(View(result.buffer, offset, spec, result.strides))
        offset += spec.shape[axis] * result.strides[axis]
    return windows


def concatenate_plan(call: Call, machine: Machine) -> Plan:
    """Each operand copied into its part of the axis, unless it is there already."""

    def plan(b: Builder, *pieces: View, into: View | None = None) -> View:
        result = into or new_view(call.result)
        for piece, part in zip(pieces, operand_windows(call, result), strict=True):
            copy(b, piece, part, whole=result.nbytes)
        return result

    return plan


def pad_plan(call: Call, machine: Machine) -> Plan | None:
    """A plan for padding that cuts nothing."""
    low, high, interior = (call.params[name] for name in ("low", "high", "interior"))
    if not low or min((*low, *high)) < 0:
        return None
    axes = zip(call.result.shape, low, high, interior, strict=True)
    middle = [range(before, n - after, between + 1) for n, before, after, between in axes]

    def plan(b: Builder, x: View, value: View, into: View | None = None) -> View:
        return surrounded(b, x, value, into or new_view(call.result), middle)

    return plan


def surrounded(b: Builder, x: View, value: View, result: View, middle: Sequence[range]) -> View:
    """Fill a new tensor with x at the indices `middle`, and with the value everywhere else."""
    spec = result.spec
    whole = [range(extent) for extent in spec.shape]
    margins = [
        [*middle[:axis], margin, *whole[axis + 1 :]]
        for axis, part in enumerate(middle)
        for margin in (whole[axis][: part.start], whole[axis][part.stop :])
    ]
    filler = value._replace(strides=(0,) * len(whole))
    for spans in (*([whole] if any(part.step > 1 for part in middle) else margins), middle):
        part = TensorSpec(tuple(map(len, spans)), spec.dtype)
        target = window(result, part, [s.start for s in spans], [s.step for s in spans])
        copy(b, x if spans is middle else filler, target, whole=result.nbytes)
    return result
