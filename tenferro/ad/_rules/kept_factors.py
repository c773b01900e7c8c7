"""The matrix factorizations in a scan's body, stacked on the way out and read on the way back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenferro_typed.custom_calls import custom_call
from tenferro_typed.primitive import Call, Params, call_of
from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.control import Body
from tenferro_typed.program import Equation, Routine, Var
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from ..._tracing.bodies import Flags, remembered
from .._custom_call import DifferentiableCall
from .._rule import RULES, Active, Tangents

_FACTORIZATIONS = (linalg.svd, linalg.eigh, linalg.eig, linalg.qr, linalg.lu)


class _Known(DifferentiableCall):
    """A factorization that takes its own results after its matrix, and just gives them back.

    The derivative is by the matrix alone, so at every order it is the factorization's own.
    """

    def __init__(self, call: Call) -> None:
        super().__init__(call.primitive.name)
        self._factorization, self._params = RULES[call.primitive], tuple(call.params.items())

    def run(self, s: BackendSession, /, *operands: Tensor) -> Sequence[Tensor]:
        return operands[1:]

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Any:
        if tangents[0] is None:
            return [None] * len(result)
        return self._factorization.jvp(s, operands[:1], result, tangents[:1], self._params)

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        if not active[0]:
            return [None] * len(operands)
        found = self._factorization.vjp(s, cotangent, operands[:1], result, [True], self._params)
        return [*found, *[None] * len(result)]


def _factorizations(body: Routine) -> list[Equation]:
    return [x for x in body.program.equations if x.call.primitive in _FACTORIZATIONS]


def giving_factors(body: Routine, residuals: Routine) -> Routine:
    """The body with further results: those of its factorizations that `residuals` runs too."""
    repeated = [x.call for x in _factorizations(residuals)]
    if not repeated:
        return body

    def make() -> Body:
        factors = [var for x in _factorizations(body) if x.call in repeated for var in x.outputs]
        program = body.program._replace(outputs=(*body.program.outputs, *factors))
        return Body(body.name, program, reusable=isinstance(body, Body) and body.reusable)

    return remembered(body, ("giving factors", residuals), make)


def taking_factors(body: Routine, held: Flags, position: int) -> tuple[Routine, list[int]]:
    """The body with its `held` factors as inputs at `position`, and which results those were."""

    def make() -> tuple[Routine, list[int]]:
        program, taken, places, equations = body.program, list[Var](), list[int](), []
        place = {var: at for at, var in enumerate(program.outputs) if held[at]}
        for call, inputs, outputs in program.equations:
            if call.primitive in _FACTORIZATIONS and place.keys() >= set(outputs):
                factors = tuple(map(Var, call.results))
                taken += factors
                places += [place[var] for var in outputs]
                call = call_of(custom_call, *call.operands, *call.results, function=_Known(call))
                inputs += factors
            equations.append(Equation(call, inputs, outputs))
        if not taken:
            return body, []
        inputs = (*program.inputs[:position], *taken, *program.inputs[position:])
        program = program._replace(inputs=inputs, equations=tuple(equations))
        return Body(body.name, program, reusable=False), places

    return remembered(body, ("taking factors", held, position), make)
