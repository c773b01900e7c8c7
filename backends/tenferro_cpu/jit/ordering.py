"""The first few of a long sorted row, and the order of a few elements. Other sorts are NumPy's."""

from __future__ import annotations

import math

from tenferro_kernels.llvm.selection import (
    LANES,
    MAX_SELECTED,
    MAX_SORTED,
    SelectionHeader,
    print_selection,
)
from tenferro_typed.dtypes import bool_
from tenferro_typed.primitive import Call

from .builder import Builder, Machine, Plan
from .copying import compact
from .schedule import Launch, View, new_view


def argtopk_plan(call: Call, machine: Machine) -> Plan | None:
    """A plan for a small k along the fastest axis."""
    k, length = call.params["k"], call.operands[0].shape[call.params["axis"]]
    return _selection_plan(call, k) if k <= MAX_SELECTED and length >= LANES * k else None


def argsort_plan(call: Call, machine: Machine) -> Plan | None:
    """A plan for so few elements that a return to Python would cost more, as for a spectrum."""
    (x,) = call.operands
    return _selection_plan(call, x.shape[call.params["axis"]]) if x.size <= MAX_SORTED else None


def _selection_plan(call: Call, k: int) -> Plan | None:
    (x,), axis = call.operands, call.params["axis"]
    length = x.shape[axis]
    if math.prod(x.shape[:axis]) != 1 or x.dtype is bool_:
        return None

    def plan(b: Builder, operand: View) -> View:
        views = compact(b, operand), new_view(call.result)
        code = print_selection, x.dtype, call.params["descending"]
        b.steps.append(
            Launch(code, b.header(x.size // length, 16 * x.size), SelectionHeader(length, k), views)
        )
        return views[1]

    return plan
