"""A whole program as one schedule: the steps of each equation, one after another."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from tenferro_typed.backend import Kernel, constant_storage, kernel_for
from tenferro_typed.builtin_backend import BuiltinBackend
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import control
from tenferro_typed.program import Program, Routine, decompose
from tenferro_typed.values import Array

from ..lapack_limits import is_threaded
from .builder import Builder
from .control import CONTROL_PLANS
from .placing import placed_plans
from .recurrence import recurrence_plan
from .schedule import Buffer, PythonCall, View, new_view
from .table import plan_of


def plan_program(
    backend: BuiltinBackend, b: Builder, program: Program, operands: Sequence[View]
) -> list[View]:
    """Add a program's steps, and give its results."""
    views = dict(zip(program.inputs, operands, strict=True))
    for var, x in program.constants.items():
        array = constant_storage(backend, x)
        views[var] = View(Buffer(contents=array), 0, x.spec, array.strides)
    placed = placed_plans(
        program, b.machine, lambda call: not (backend._overrides(call) or _is_opened(backend, call))
    )
    for call, inputs, outputs in program.equations:
        given = [views[var] for var in inputs]
        plan = placed.get(outputs[0]) if outputs else None
        results = b.apply(call, plan, given) if plan else _plan_call(backend, b, call, given)
        views.update(zip(outputs, results, strict=True))
    return [views[var] for var in program.outputs]


def _plan_call(
    backend: BuiltinBackend, b: Builder, call: Call, operands: Sequence[View]
) -> Sequence[View]:
    primitive = call.primitive
    if backend._overrides(call):
        return _in_python(b, call, functools.partial(_on_copies, backend, call), operands)
    if primitive is control.scan and (plan := recurrence_plan(backend, call)) is not None:
        return b.apply(call, plan, operands)
    if primitive in CONTROL_PLANS:
        return CONTROL_PLANS[primitive](b, call, operands, functools.partial(plan_program, backend))
    if _is_opened(backend, call):
        return plan_program(backend, b, decompose(call), operands)
    # BLAS's thread count belongs to the process, and is 1 for as long as a native run lasts.
    if not is_threaded(call, b.machine.threads) and (plan := plan_of(call, b.machine)) is not None:
        return b.apply(call, plan, operands)
    if primitive.decomposition is not None and backend.kernel(call) is None:
        return plan_program(backend, b, decompose(call), operands)
    return _in_python(b, call, functools.partial(kernel_for, backend, call), operands)


def _is_opened(backend: BuiltinBackend, call: Call) -> bool:
    """Whether a call must be planned part by part."""
    return isinstance(call.primitive, Routine) or backend._overrides_part(call)


def _in_python(
    b: Builder, call: Call, kernel: functools.partial[Kernel], operands: Sequence[View]
) -> list[View]:
    results = list(map(new_view, call.results))
    b.steps.append(PythonCall(call.primitive.name, kernel, operands, results))
    return results


def _on_copies(backend: BuiltinBackend, call: Call) -> Kernel:
    """A subclass's kernel may keep its operands, whose memory later steps would write again."""
    kernel = kernel_for(backend, call)
    return lambda *operands: kernel(*map(_snapshot, operands))


def _snapshot(x: Array) -> Array:
    unrepeated = x[(*(slice(None if stride else 1) for stride in x.strides), ...)]
    copy = unrepeated.copy("K")
    return copy if copy.shape == x.shape else np.broadcast_to(copy, x.shape)
