"""One trace of a compiled function: how it runs on a backend, and under other transforms."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from tenferro_typed.backend import Backend
from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.builtin_backend import BuiltinBackend
from tenferro_typed.collector import collector_paused
from tenferro_typed.custom_calls import BatchedCall, CustomCall, custom_call
from tenferro_typed.kernel_session import KernelSession, Prepared
from tenferro_typed.preparation import planning
from tenferro_typed.primitive import Call, Params
from tenferro_typed.primitives.control import Body
from tenferro_typed.program import Equation, Program, Routine, decompose, inlined
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._tracing.batch_rules.control import batched_body
from .._tracing.bodies import (
    Flags,
    derived,
    expand_list,
    flags_of,
    output_specs,
    remembered,
)
from .._tracing.rules import Batch
from .._tracing.simplifying import simplified
from ..ad._custom_call import DifferentiableCall
from ..ad._rule import Active, Tangents
from ..ad._transforms import flat_jvp
from .fusing import fused
from .residuals import Split

_MAX_BACKENDS = 8


def optimised(program: Program, folds: bool = True) -> Program:
    """The program as a backend should run it. No transform may be applied to the result."""

    def merged(program: Program) -> Program:
        calls = any(x.call.primitive is custom_call for x in program.equations)
        return simplified(inlined(program, _compiled_program) if calls else program, folds)

    def opened(call: Call) -> Program | None:
        # Simplified apart, so that what `checkpoint` recomputes is not taken for a repeat.
        opens = call.primitive is custom_call or isinstance(call.primitive, Routine)
        return merged(decompose(call)) if opens else None

    flat = inlined(merged(program), opened).pruned()
    equations = tuple([_with_bodies_optimised(equation, folds) for equation in flat.equations])
    return fused(flat._replace(equations=equations))


def _compiled_program(call: Call) -> Program | None:
    function = call.params["function"] if call.primitive is custom_call else None
    return function._routine.program if isinstance(function, Traced) else None


def _with_bodies_optimised(equation: Equation, folds: bool) -> Equation:
    def improved(value: object) -> object:
        return (
            Routine(value.name, optimised(value.program, folds))
            if isinstance(value, Routine)
            else value
        )

    params = {name: improved(value) for name, value in equation.call.params.items()}
    return equation._replace(call=equation.call._replace(params=params))


class Traced(DifferentiableCall):
    """A program whose constants are host tensors. Its derivatives and batches are compiled too."""

    is_compiled = True
    _routine: Body

    def __init__(self, name: str, program: Program) -> None:
        super().__init__(name)
        self._routine = Body("compile", program, reusable=False)
        self._fused: Routine | None = None
        # By id, since a backend need not be hashable. Each entry keeps its own alive.
        self._kernels: BoundedCache[Hashable, Prepared] = BoundedCache(_MAX_BACKENDS)

    @property
    def fused(self) -> Routine:
        """What a backend runs."""
        # Python 3.11's cached_property holds one lock for all instances, even through a fork.
        if self._fused is None:
            with planning, collector_paused():
                self._fused = self._optimised(folds=True)
        return self._fused

    def _optimised(self, *, folds: bool) -> Routine:
        return Routine(self.name, optimised(self._routine.program, folds))

    def run(self, s: BackendSession, /, *operands: Tensor) -> Sequence[Tensor]:
        """The results, op by op."""
        return self._routine.run(s, *operands)

    def _prepared(self, s: KernelSession) -> Prepared:
        prepared = self._kernels.get(key := (id(s._backend), Backend._registrations))
        if prepared is None:
            with planning, collector_paused():
                # Constants are folded with our own kernels, so not where a subclass has others.
                extended = isinstance(s._backend, BuiltinBackend) and s._backend._is_extended()
                routine = self._optimised(folds=False) if extended else self.fused
                prepared = self._kernels.put(key, s._prepared(routine))
        return prepared

    def _compiled(self, name: str, body: Body) -> Traced:
        """A body that was derived from this program, as a call."""
        return remembered(self._routine, body, lambda: Traced(name, body.program))

    def _batched(self, batch: Batch) -> BatchedCall:
        one = output_specs(self._routine)
        body = batched_body(self._routine, batch, (False,) * len(one))
        mapped = [new != old for new, old in zip(output_specs(body), one, strict=True)]
        return self._compiled(self.name, body), mapped

    def value_and_jvp(
        self, call: CustomCall, s: BackendSession, operands: Sequence[Tensor], tangents: Tangents
    ) -> tuple[Sequence[Tensor], Tangents]:
        """The results and their tangents, from one compiled pass."""

        def both(s: BackendSession, operands: Sequence[Tensor], tangents: Tangents) -> Tangents:
            results, output_tangents = flat_jvp(self.run, operands, tangents, s)
            return [*results, *output_tangents]

        found: Any = self._linear("jvp", both, operands, tangents, s)
        return found[: len(found) // 2], found[len(found) // 2 :]

    def for_tape(self, call: CustomCall, active: Flags) -> tuple[Traced, int]:
        """The forward pass that also gives what the backward pass reads."""
        body = self._routine
        forward = remembered(body, active, lambda: _Forward(self.name, body, active))
        return forward, len(body.program.outputs)

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Tangents:
        """The tangents of the results."""
        return self.value_and_jvp(self, s, operands, tangents)[1]

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        """The cotangents of the active operands, for a call that kept no residuals."""
        forward, count = self.for_tape(self, tuple(map(bool, active)))
        results = s.apply_custom_call(forward, *operands)
        padded = [*cotangent, *[None] * (len(results) - count)]
        return forward.vjp(s, padded, operands, results, active, params)

    def _linear(
        self,
        kind: str,
        rule: Callable[[Any, Sequence[Tensor], Tangents], Tangents],
        known: Sequence[Tensor],
        tangents: Tangents,
        s: BackendSession,
    ) -> Tangents:
        """`rule(s, known, tangents)`, compiled for those tangents that are not zero."""
        given = flags_of(tangents)

        def flat(s: BackendSession, *tensors: Tensor) -> Tangents:
            return rule(s, tensors[: len(known)], expand_list(tensors[len(known) :], given))

        tensors = [*known, *(tangent for tangent in tangents if tangent is not None)]
        body, present = derived(self._routine, (kind, given), flat, [x._spec for x in tensors])
        call = self._compiled(f"{kind}({self.name})", body)
        return expand_list(s.apply_custom_call(call, *tensors), present)


class _Forward(Traced):
    """A program's results, and then the residuals of its derivative by the active operands."""

    def __init__(self, name: str, body: Body, active: Flags) -> None:
        self._split, self._count = Split(body, active), len(body.program.outputs)
        super().__init__(name, self._split.forward)

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        # A residual has a cotangent when a backward pass was recorded on this call's own tape.
        if any(flags_of(cotangent[self._count :])):
            return super().vjp(s, cotangent, operands, result, active, params)
        given = cotangent[: self._count]
        return self._linear("vjp", self._split.backward, [*operands, *result], given, s)
