"""The kernel for a call, whether that is one op or a whole program."""

from __future__ import annotations

from tenferro_typed.backend import Kernel
from tenferro_typed.builtin_backend import BuiltinBackend
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import shape
from tenferro_typed.program import Routine
from tenferro_typed.values import Array

from .builder import Machine
from .linking import Allocator, linked_kernel
from .programs import plan_program
from .table import plan_of


def jit_kernel(
    backend: BuiltinBackend, machine: Machine, allocator: Allocator, call: Call
) -> Kernel | None:
    """A kernel that runs a schedule, or `None` to leave the call to NumPy."""
    primitive, extents = call.primitive, call.results[0].shape if call.results else ()
    if isinstance(primitive, Routine):
        program = primitive.program
        return linked_kernel(
            call, lambda b, *xs: plan_program(backend, b, program, xs), machine, allocator
        )
    if (plan := plan_of(call, machine)) is None:
        return None
    kernel = linked_kernel(call, plan, machine, allocator)

    def reshape(x: Array) -> object:
        try:
            return x.reshape(extents, order="F", copy=False)
        except ValueError:
            return kernel(x)

    # These two seldom have anything to do, which NumPy finds out sooner.
    if primitive is shape.contiguous:
        return lambda x: x if x.flags.f_contiguous else kernel(x)
    return reshape if primitive is shape.reshape else kernel
