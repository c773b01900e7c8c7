"""Finding the elementwise results that can be written straight into a larger tensor."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable

from tenferro_typed.primitive import Call
from tenferro_typed.primitives import shape
from tenferro_typed.program import Equation, Program, Var

from .builder import Machine, Plan
from .schedule import View, new_view
from .shape import operand_windows
from .table import plan_of

# Lanes along a shorter run would stand idle through all of the op's arithmetic.
_LEAST_RUN_BYTES = 128


def placed_plans(
    program: Program, machine: Machine, is_ours: Callable[[Call], bool]
) -> dict[Var, Plan]:
    """By result, the plans of ops whose one use is to be joined or padded, and of those uses."""
    joins = [x for x in program.equations if x.call.primitive in (shape.concatenate, shape.pad)]
    if not joins:
        return {}
    uses = collections.Counter(var for x in program.equations for var in x.inputs)
    uses.update(program.outputs)
    makers = {x.outputs[0]: x for x in program.equations if _is_one_nest(x)}
    plans: dict[Var, Plan] = {}

    def place(equation: Equation, into: View) -> None:
        if is_ours(equation.call) and (plan := plan_of(equation.call, machine)) is not None:
            plans[equation.outputs[0]] = functools.partial(plan, into=into)

    for join in joins:
        whole = new_view(join.call.result)
        place(join, whole)
        windows = operand_windows(join.call, whole) if join.outputs[0] in plans else ()
        for var, window in zip(join.inputs, windows, strict=False):
            if var in makers and uses[var] == 1 and _has_long_runs(window):
                place(makers[var], window)
    return plans


def _is_one_nest(equation: Equation) -> bool:
    return equation.call.primitive.elementwise and len(equation.outputs) == 1


def _has_long_runs(x: View) -> bool:
    run = x.spec.dtype.itemsize
    for extent, stride in zip(x.spec.shape, x.strides, strict=True):
        if stride == run:
            run *= extent
    return run >= _LEAST_RUN_BYTES
