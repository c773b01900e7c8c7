"""The kernel for a call, whether that is one op or a whole program."""

from __future__ import annotations

import functools

from tenferro_typed.backend import Kernel, kernel_for, replay
from tenferro_typed.builtin_backend import BuiltinBackend
from tenferro_typed.dtypes import int64, uint64
from tenferro_typed.primitive import Call, call_of
from tenferro_typed.primitives import indexing, reductions, shape
from tenferro_typed.program import Program, Routine
from tenferro_typed.spec import TensorSpec
from tenferro_typed.values import Array

from ..native.compiler import LinkError, link_failures
from .builder import Machine
from .linking import Allocator, linked_kernel
from .programs import plan_program
from .table import plan_of


def jit_kernel(
    backend: BuiltinBackend, machine: Machine, allocator: Allocator, call: Call
) -> Kernel | None:
    """A kernel that runs a schedule, or `None` to leave the call to NumPy."""
    try:
        return None if link_failures else _new_kernel(backend, machine, allocator, call)
    except LinkError:
        return None


def _new_kernel(
    backend: BuiltinBackend, machine: Machine, allocator: Allocator, call: Call
) -> Kernel | None:
    primitive = call.primitive
    if isinstance(primitive, Routine):
        return _program_kernel(backend, machine, allocator, call, primitive.program)
    if (plan := plan_of(call, machine)) is None:
        return None
    kernel = linked_kernel(call, plan, machine, allocator)
    # These three seldom have anything to do, and then give their operand.
    if primitive is shape.contiguous:
        return lambda x: x if x.flags.f_contiguous else kernel(x)
    if primitive is indexing.wrap_indices and call.operands[0].dtype is int64:
        # Read as unsigned, a negative index is greater than any extent.
        spec, extent = TensorSpec(call.result.shape, uint64), call.params["extent"]
        greatest = call_of(reductions.reduce_max, spec, axes=tuple(range(spec.ndim)))
        find = _new_kernel(backend, machine, allocator, greatest)
        assert find is not None
        return lambda x: x if find(x.view(uint64.numpy)) < extent else kernel(x)
    return functools.partial(_reshape, call, kernel) if primitive is shape.reshape else kernel


def _reshape(call: Call, kernel: Kernel, x: Array) -> object:
    try:
        return x.reshape(call.result.shape, order="F", copy=False)
    except ValueError:
        return kernel(x)


def _program_kernel(
    backend: BuiltinBackend, machine: Machine, allocator: Allocator, call: Call, program: Program
) -> Kernel:
    if len(program.equations) == 1:
        only, *variables = program.equations[0]
        # One op has nothing to gain from a schedule, and a small one is quicker through NumPy.
        if not only.primitive.multiple_results and variables == [program.inputs, program.outputs]:
            kernel = kernel_for(backend, only)
            return lambda *operands: (kernel(*operands),)
    return linked_kernel(
        call,
        lambda b, *operands: plan_program(backend, b, program, operands),
        machine,
        allocator,
        unlinked=lambda call: replay(backend, program),
    )
