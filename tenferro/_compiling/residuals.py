"""A trace whose reverse rule reuses the decompositions behind its truncations.

A truncation takes the whole spectrum of a constant, and has a rule of its own for the rest. That
spectrum is the costliest thing to compute again, and since it has no derivative it can be handed to
the backward pass as one more operand.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from tenferro_typed.primitive import Params
from tenferro_typed.primitives import linalg, shape
from tenferro_typed.program import Equation, Program
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from ..ad._rule import RESULT, Active, Tangents
from .traced import Traced


class _WithResiduals(Traced):
    """Its results are the program's, then those of the decompositions."""

    def __init__(self, name: str, program: Program, decompositions: Sequence[Equation]) -> None:
        residuals = tuple(var for equation in decompositions for var in equation.outputs)
        super().__init__(name, program._replace(outputs=program.outputs + residuals))
        skipped = set(residuals)
        rest = tuple(x for x in program.equations if skipped.isdisjoint(x.outputs))
        resumed = program._replace(inputs=program.inputs + residuals, equations=rest)
        self._resumed, self._count = Traced(name, resumed.pruned()), len(program.outputs)

    def reads(self, active: Active) -> Collection[int]:
        return {RESULT, *range(len(active))}

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        residuals: list[Tensor] = [x.stop_gradient(s) for x in result[self._count :]]
        flags = [*active, *[False] * len(residuals)]
        given = cotangent[: self._count]
        return self._resumed.vjp(s, given, [*operands, *residuals], None, flags, params)[
            : len(active)
        ]


def with_residuals(traced: Traced) -> Traced:
    """The trace to differentiate. It may have further results after those of `traced`."""
    program = traced.plain.program
    constant = {x.outputs[0] for x in program.equations if x.call.primitive is shape.stop_gradient}
    found = [
        x
        for x in program.equations
        if x.call.primitive in (linalg.svd, linalg.eigh) and x.inputs[0] in constant
    ]
    return _WithResiduals(traced.name, program, found) if found else traced
