"""The plans of convolutions."""

from __future__ import annotations

from tenferro_typed.primitive import Call

from ..builder import Machine, Plan
from . import direct, winograd


def conv_plan(call: Call, machine: Machine) -> Plan:
    """The plan of `conv`."""
    method = winograd if winograd.suits(call, call.operands[1], call.result) else direct
    return lambda b, x, kernel: method.convolved(b, call, x, kernel)


def kernel_transpose_plan(call: Call, machine: Machine) -> Plan:
    """The plan of `conv_kernel_transpose`."""
    method = winograd if winograd.suits(call, call.result, call.operands[1]) else direct
    return lambda b, x, y: method.kernel_transposed(b, call, x, y)
