"""The first few of a long sorted row. Whole sorts are NumPy's."""

from __future__ import annotations

import math

from tenferro_kernels.llvm.selection import LANES, MAX_SELECTED, SelectionHeader, print_selection
from tenferro_typed.dtypes import bool_
from tenferro_typed.primitive import Call

from .builder import Builder, Machine, Plan
from .copying import compact
from .schedule import Launch, View, new_view


def argtopk_plan(call: Call, machine: Machine) -> Plan | None:
    """A plan for a small k along the fastest axis."""
    (x,), k, axis = call.operands, call.params["k"], call.params["axis"]
    length = x.shape[axis]
    suits = k <= MAX_SELECTED and length >= LANES * k and math.prod(x.shape[:axis]) == 1
    if not suits or x.dtype is bool_:
        return None

    def plan(b: Builder, operand: View) -> View:
        views = compact(b, operand), new_view(call.result)
        code = print_selection, x.dtype, call.params["descending"]
        b.steps.append(
            Launch(code, b.header(x.size // length, 16 * x.size), SelectionHeader(length, k), views)
        )
        return views[1]

    return plan
