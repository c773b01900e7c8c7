"""The first few of a long sorted row, and the order of a few elements. Other sorts are NumPy's."""

from __future__ import annotations

from tenferro_kernels.llvm.selection import (
    LANES,
    MAX_SELECTED,
    MAX_SORTED,
    SelectionHeader,
    print_selection,
)
from tenferro_typed.dtypes import bool_, int64
from tenferro_typed.primitive import Call
from tenferro_typed.spec import TensorSpec

from .builder import Builder, Machine, Plan
from .copying import compact
from .schedule import Launch, View, new_view


def argtopk_plan(call: Call, machine: Machine) -> Plan | None:
    """A plan for a small k of a long row."""
    k, length = call.params["k"], call.operands[0].shape[call.params["axis"]]
    return _selection_plan(call, k) if k <= MAX_SELECTED and length >= LANES * k else None


def argsort_plan(call: Call, machine: Machine) -> Plan | None:
    """A plan for so few elements that a return to Python would cost more, as for a spectrum."""
    (x,) = call.operands
    return _selection_plan(call, x.shape[call.params["axis"]]) if x.size <= MAX_SORTED else None


def _selection_plan(call: Call, k: int) -> Plan | None:
    (x,), axis = call.operands, call.params["axis"]
    length = x.shape[axis]
    if x.dtype is bool_:
        return None

    def plan(b: Builder, operand: View) -> View:
        rows = compact(b, _axis_moved(operand, axis, 0))
        found = new_view(TensorSpec((k, *rows.spec.shape[1:]), int64))
        code = print_selection, x.dtype, call.params["descending"]
        header = b.header(x.size // length, 16 * x.size)
        b.steps.append(Launch(code, header, SelectionHeader(length, k), (rows, found)))
        return compact(b, _axis_moved(found, 0, axis))

    return plan


def _axis_moved(x: View, source: int, target: int) -> View:
    order = [axis for axis in range(x.spec.ndim) if axis != source]
    order.insert(target, source)
    spec = TensorSpec(tuple(x.spec.shape[axis] for axis in order), x.spec.dtype)
    return View(x.buffer, x.offset, spec, tuple(x.strides[axis] for axis in order))
