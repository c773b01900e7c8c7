"""`cond`, `while_loop` and `scan` as steps.

A carry has room for two values. Each iteration reads one and writes the other, and then the two
change places, so nothing is copied from one iteration to the next.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives import control
from tenferro_typed.program import Program
from tenferro_typed.spec import TensorSpec

from ..pool import ALIGNMENT, POOLED_BYTES
from .builder import Builder
from .copying import copy
from .schedule import Branch, Buffer, Cursor, Loop, Schedule, Step, View, new_view

PlanProgram: TypeAlias = Callable[[Builder, Program, Sequence[View]], list[View]]


def _filling(
    b: Builder,
    plan_program: PlanProgram,
    program: Program,
    operands: Sequence[View],
    targets: Sequence[View],
) -> list[Step]:
    """A program's steps, which leave its results in compact targets."""
    inner, outer = Builder(b.machine), {x.buffer for x in operands}
    for result, target in zip(plan_program(inner, program, operands), targets, strict=True):
        buffer, size = result.buffer, target.nbytes
        is_own = buffer not in outer and buffer.contents is None and buffer.within is None
        # A kernel may take a large result to be aligned, which only such targets are.
        aligned = size < POOLED_BYTES or size % ALIGNMENT == 0
        if is_own and aligned and buffer.size == size and result.is_compact:
            buffer.within = target
        elif result is not target:
            copy(inner, result, target, whole=size)
    return inner.steps


def _carried(
    b: Builder, body: Program, starts: Sequence[View], cursors: list[Cursor]
) -> tuple[list[View], list[View]]:
    """The carries that an iteration reads, and those that it writes."""
    old, new = list(starts), list(starts)
    for number, start in enumerate(starts):
        if body.inputs[number] is not body.outputs[number]:
            half = -(-start.nbytes // ALIGNMENT) * ALIGNMENT
            first = copy(b, start, new_view(start.spec)._replace(buffer=Buffer(2 * half)))
            cursors.append(Cursor(within=first, stride=half, mask=1))
            cursors.append(Cursor(within=first._replace(offset=half), stride=-half, mask=1))
            old[number], new[number] = (first._replace(buffer=cursor) for cursor in cursors[-2:])
    return old, new


def first_slice(x: View, reverse: bool) -> tuple[View, int]:
    """The slice along the last axis that a scan takes first, and the bytes to the next."""
    (*shape, length), (*strides, stride) = x.spec.shape, x.strides
    offset = x.offset + (length - 1) * stride * reverse
    first = View(x.buffer, offset, TensorSpec(tuple(shape), x.spec.dtype), tuple(strides))
    return first, -stride if reverse else stride


def _scan(b: Builder, call: Call, operands: Sequence[View], plan: PlanProgram) -> list[View]:
    params, body = call.params, call.params["body"].program
    carries, end = params["carries"], params["carries"] + params["scanned"]
    stacked = list(map(new_view, call.results[carries:]))
    if not params["length"]:
        return [*operands[:carries], *stacked]
    cursors: list[Cursor] = []

    def moving(x: View) -> View:
        first, stride = first_slice(x, params["reverse"])
        cursors.append(Cursor(within=first, stride=stride))
        return first._replace(buffer=cursors[-1], offset=0)

    old, new = _carried(b, body, operands[:carries], cursors)
    inputs = [*old, *map(moving, operands[carries:end]), *operands[end:]]
    steps = _filling(b, plan, body, inputs, [*new, *map(moving, stacked)])
    b.steps.append(Loop(params["length"], cursors, steps))
    return [*old, *stacked]


def _while_loop(b: Builder, call: Call, operands: Sequence[View], plan: PlanProgram) -> list[View]:
    body, count, test = call.params["body"].program, len(call.results), Builder(b.machine)
    cursors: list[Cursor] = []
    old, new = _carried(b, body, operands[:count], cursors)
    inputs = [*old, *operands[count:]]
    keep_going = Schedule(test.steps, plan(test, call.params["keep_going"].program, inputs))
    b.steps.append(Loop(keep_going, cursors, _filling(b, plan, body, inputs, new)))
    return old


def _cond(b: Builder, call: Call, operands: Sequence[View], plan: PlanProgram) -> list[View]:
    results = list(map(new_view, call.results))
    on_true, on_false = (
        _filling(b, plan, call.params[name].program, operands[1:], results)
        for name in ("on_true", "on_false")
    )
    b.steps.append(Branch(operands[0], on_true, on_false))
    return results


CONTROL_PLANS: dict[Primitive, Callable[[Builder, Call, Sequence[View], PlanProgram], list[View]]]
CONTROL_PLANS = {control.cond: _cond, control.while_loop: _while_loop, control.scan: _scan}
