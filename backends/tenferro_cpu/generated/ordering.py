"""The first few of a long sorted row. Whole sorts are NumPy's."""

from __future__ import annotations

import math

from tenferro_kernels.llvm.selection import LANES, MAX_SELECTED, print_selection
from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import bool_
from tenferro_typed.primitive import Call
from tenferro_typed.values import Array

from ..native.compiler import kernel_address
from .machine import Machine
from .shape import contiguous_kernel


def argtopk_kernel(machine: Machine, call: Call) -> Kernel | None:
    """A kernel for a small k along the fastest axis."""
    (x,), k, axis = call.operands, call.params["k"], call.params["axis"]
    length = x.shape[axis]
    suits = k <= MAX_SELECTED and length >= LANES * k and math.prod(x.shape[:axis]) == 1
    if not suits or x.dtype is bool_:
        return None
    kernel = kernel_address(print_selection, x.dtype, call.params["descending"])
    launch = machine.launcher(kernel, [length, k], x.size // length, 16 * x.size)
    compact, allocate = contiguous_kernel(machine, call), machine.allocator(call.result)

    def run(operand: Array) -> Array:
        result = allocate()
        launch(compact(operand), result)
        return result

    return run
