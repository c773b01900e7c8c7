"""The gradient of a run of slices, with the intermediates of only one slice held at a time."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from ..ad import vjp
from .execution import Execution, added


def sum_and_gradients(
    execution: Execution,
    run: range,
    operands: Sequence[Tensor],
    cotangent: Tensor,
    s: BackendSession,
) -> list[Tensor]:
    """The run's sum, then its share of each operand's gradient, given the result's cotangent."""
    shared, to_operands = vjp(execution.shared, list(operands), s)
    block = execution.block_of(cotangent, run.start, s)
    totals: list[Tensor] = []
    for number in run:
        one = functools.partial(execution.sum_of, range(number, number + 1))
        value, to_shared = vjp(one, shared, s)
        pulled = to_shared(block if block.dtype is value.dtype else block.cast(value.dtype, s), s)
        del to_shared
        terms = [value, *(pulled[node] for node in shared)]
        totals = [added(pair, s) for pair in zip(totals, terms, strict=True)] if totals else terms
    return [totals[0], *to_operands(dict(zip(shared, totals[1:], strict=True)), s)]
