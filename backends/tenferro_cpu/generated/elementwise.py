"""Elementwise primitives and composites, and random draws: one pass over the result."""

from __future__ import annotations

from collections.abc import Sequence

from tenferro_kernels.layout import axes_of
from tenferro_kernels.lowering import ROW, body_of
from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call
from tenferro_typed.spec import TensorSpec

from .fused import filling, strides_over
from .machine import Launch, Machine
from .schedule import map_elements


def elementwise_kernel(machine: Machine, call: Call) -> Kernel | None:
    """A kernel for an op whose operands broadcast to its result."""
    shape = call.result.shape
    # Only an elementwise primitive's operands count as broadcast; any other's rank 0 is meant.
    rows = tuple(
        TensorSpec(ROW if spec.shape or call.primitive.elementwise else (), spec.dtype)
        for spec in call.operands
    )
    params = {**call.params, "length": ROW[0]} if "length" in call.params else call.params
    body = body_of(call.primitive, rows, tuple(params.items()))
    if body is None:
        return None

    def plan(strides: list[Sequence[int]]) -> Launch:
        pairs = zip((*call.operands, *call.results), strides, strict=True)
        axes = axes_of(shape, [strides_over(shape, *pair) for pair in pairs])
        return map_elements(machine, body, axes)

    return filling(machine, call, plan)
