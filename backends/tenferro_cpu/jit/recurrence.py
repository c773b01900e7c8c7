"""A scan over scalars as one kernel, whose carries stay in registers."""

from __future__ import annotations

from tenferro_kernels.llvm.recurrence import print_recurrence
from tenferro_kernels.lowering import scalar_body
from tenferro_typed.backend import constant_storage
from tenferro_typed.builtin_backend import BuiltinBackend
from tenferro_typed.primitive import Call, call_of
from tenferro_typed.program import Routine

from .builder import Builder, Plan
from .control import first_slice
from .copying import copied
from .schedule import Launch, View, new_view

# Past this the kernel takes long to compile, and a launch for each op costs little beside the op.
_MAX_NODES = 2000
_WORK_PER_NODE = 30


def recurrence_plan(backend: BuiltinBackend, call: Call) -> Plan | None:
    """The plan for a scan whose body is arithmetic on tensors of rank 0."""
    params, program = call.params, call.params["body"].program
    carries, end = params["carries"], params["carries"] + params["scanned"]
    # Constants are operands, so that other values find the same machine code.
    inputs = (*program.inputs, *program.constants)
    values = (*inputs, *(var for equation in program.equations for var in equation.outputs))
    if not params["length"] or any(var.spec.shape for var in values):
        return None
    step = Routine("step", program._replace(inputs=inputs, constants={}))
    step_call = call_of(step, *(var.spec for var in inputs))
    body = None if backend._overrides_part(step_call) else scalar_body(step_call)
    if body is None or (nodes := len(body.nodes())) > _MAX_NODES:
        return None

    def plan(b: Builder, *operands: View) -> list[View]:
        state = [copied(b, x) for x in operands[:carries]]
        stacked = list(map(new_view, call.results[carries:]))
        constants = [
            new_view(x.spec, constant_storage(backend, x)) for x in program.constants.values()
        ]
        xs, ys = (
            [first_slice(x, params["reverse"]) for x in side]
            for side in (operands[carries:end], stacked)
        )
        read, shared = ([(x, 0) for x in side] for side in (state, (*operands[end:], *constants)))
        views, strides = zip(*read, *xs, *shared, *read, *ys, strict=True)
        header = b.header(params["length"], params["length"] * nodes * _WORK_PER_NODE, serial=True)
        code = print_recurrence, body, carries
        b.steps.append(Launch(code, header, strides, views, body.fault is not None))
        return [*state, *stacked]

    return plan
