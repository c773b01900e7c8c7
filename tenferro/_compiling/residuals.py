"""Partial evaluation: a program split into a forward pass, and the backward pass that follows it.

The program runs on a tape over a trace. What the tape then holds are the residuals, which become
further results of the forward pass and operands of the backward pass. The split is by time and not
by dependence on the cotangents, so what `checkpoint` computes again stays in the backward pass.
"""

from __future__ import annotations

from collections.abc import Sequence

from tenferro_typed.primitives import elementwise, shape
from tenferro_typed.program import Program, Routine, Var
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._tracing.bodies import Flags, input_specs
from .._tracing.programs import Tracing
from ..ad._rule import Tangents
from ..ad._transforms import TapedCall

# The backward pass takes these again, which is free and lets it fold them into its products.
_VIEWS = frozenset(
    {shape.broadcast_in_dim, shape.transpose, shape.reshape, shape.slice, shape.reverse}
    | {shape.stop_gradient, elementwise.conj}
)


class Split:
    """The two passes of a routine, for a derivative by its `active` operands."""

    forward: Program
    """From the operands to the routine's results, and then any other residuals."""

    def __init__(self, routine: Routine, active: Flags) -> None:
        def taped(s: BackendSession, *operands: Tensor) -> list[Tensor]:
            self._taped = TapedCall(routine.run, operands, active, s)
            return self._taped.results

        with Tracing(routine.name) as tracing:
            program = tracing.record(taped, input_specs(routine))
        self._held = [x for x in self._taped.residuals() if x._owner is tracing.trace]
        held = tuple(map(tracing.var, self._held))
        residuals = _sources(program, held)
        self.forward = program._replace(outputs=program.outputs + residuals)
        views = tuple(x for x in program.equations if x.call.primitive in _VIEWS)
        known = program.inputs + self.forward.outputs
        # A result may repeat an operand, a constant or another result, and is then not read.
        seen, inputs = {*program.constants, *(x.outputs[0] for x in views)}, []
        for var in known:
            inputs.append(Var(var.spec) if var in seen else var)
            seen.add(var)
        self._restore = Routine(
            routine.name, Program(tuple(inputs), program.constants, views, held).pruned()
        )

    def backward(self, s: Tracing, known: Sequence[Tensor], cotangents: Tangents) -> Tangents:
        """The operands' cotangents. `known` has the operands and the results of `forward`."""
        for held, restored in zip(self._held, self._restore.run(s, *known), strict=True):
            s.substitute(held, restored)
        return self._taped.vjp(cotangents, s, retain=True)


def _sources(program: Program, held: Sequence[Var]) -> tuple[Var, ...]:
    """The values that the held ones are, or are views of, unless the caller has them anyway."""
    viewed = {x.outputs[0]: x.inputs[0] for x in program.equations if x.call.primitive in _VIEWS}
    given, sources = {*program.inputs, *program.constants, *program.outputs}, []
    for var in held:
        while var in viewed:
            var = viewed[var]
        if var not in given:
            given.add(var)
            sources.append(var)
    return tuple(sources)
