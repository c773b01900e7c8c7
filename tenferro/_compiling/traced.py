"""One trace of a compiled function: how it runs on a backend, and under other transforms."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

from tenferro_typed.backend import Backend, KernelSession, Prepared
from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.builtin_backend import BuiltinBackend
from tenferro_typed.collector import collector_paused
from tenferro_typed.primitive import Call, Params
from tenferro_typed.program import Equation, Program, Routine, decompose, inlined
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor

from .._tracing.bodies import expand_list
from .._tracing.programs import Tracing
from .._tracing.rules import Batch
from ..ad._custom_call import CustomCall, apply_custom_call, custom_call
from ..ad._rule import Active, Tangents
from ..ad._transforms import TapedCall, flat_jvp
from .fusing import fused
from .simplifying import simplified

# Of each kind: backends that it has run on, and traces derived from it.
_MAX_KEPT = 8


def optimised(program: Program, folds: bool = True) -> Program:
    """The program as a backend should run it. No transform may be applied to the result."""

    def opened(call: Call) -> Program | None:
        # Simplified apart, so that what `checkpoint` recomputes is not taken for a repeat.
        opens = call.primitive is custom_call or isinstance(call.primitive, Routine)
        return simplified(decompose(call), folds) if opens else None

    flat = inlined(simplified(program, folds), opened).pruned()
    equations = tuple([_with_bodies_optimised(equation, folds) for equation in flat.equations])
    return fused(flat._replace(equations=equations))


def _with_bodies_optimised(equation: Equation, folds: bool) -> Equation:
    def improved(value: object) -> object:
        return (
            Routine(value.name, optimised(value.program, folds))
            if isinstance(value, Routine)
            else value
        )

    params = {name: improved(value) for name, value in equation.call.params.items()}
    return equation._replace(call=equation.call._replace(params=params))


class Traced(CustomCall):
    """A program whose constants are host tensors. Its derivatives and batches are compiled too.

    The reverse rule computes again what it needs of the forward pass, so nothing is kept between
    the two but the operands.
    """

    def __init__(self, name: str, program: Program) -> None:
        super().__init__(name)
        self.plain = Routine(name, program)
        self._fused: Routine | None = None
        # By id, since a backend need not be hashable. Each entry keeps its own alive.
        self._prepared: BoundedCache[Hashable, Prepared] = BoundedCache(_MAX_KEPT)
        self._derived: BoundedCache[Hashable, tuple[Traced, list[bool]]] = BoundedCache(_MAX_KEPT)

    @property
    def fused(self) -> Routine:
        """What a backend runs."""
        # Python 3.11's cached_property holds one lock for all instances, even through a fork.
        if self._fused is None:
            with collector_paused():
                self._fused = self._optimised(folds=True)
        return self._fused

    def _optimised(self, *, folds: bool) -> Routine:
        return Routine(self.name, optimised(self.plain.program, folds))

    def run(self, s: BackendSession, *operands: Tensor) -> Sequence[Tensor]:
        """The results: fused on a backend's own session, and op by op on any other."""
        if not isinstance(s, KernelSession):
            return self.plain.run(s, *operands)
        return self.prepared(s).run(operands)

    def prepared(self, s: KernelSession) -> Prepared:
        """The fused program as one kernel of the session's backend."""
        prepared = self._prepared.get(key := (id(s._backend), Backend._registrations))
        if prepared is None:
            with collector_paused():
                # Constants are folded with our own kernels, so not where a subclass has others.
                extended = isinstance(s._backend, BuiltinBackend) and s._backend._is_extended()
                routine = self._optimised(folds=False) if extended else self.fused
                prepared = self._prepared.put(key, s._prepared(routine))
        return prepared

    def reads(self, active: Active) -> Collection[int]:
        """Every operand, and not the result."""
        return range(len(active))

    def batched(self, batch: Batch) -> CustomCall:
        """The trace for operands that have a batch axis where mapped."""
        pairs = zip(self.plain.program.inputs, batch.mapped, strict=True)
        specs = [
            TensorSpec((*var.spec.shape, batch.size), var.spec.dtype) if mapped else var.spec
            for var, mapped in pairs
        ]
        return self._trace((batch.size, *batch.mapped), super().batched(batch).run, specs)[0]

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Tangents:
        """The tangents of the results."""

        def forward(s: BackendSession, operands: Sequence[Tensor], tangents: Tangents) -> Tangents:
            return flat_jvp(self.plain.run, operands, tangents, s)[1]

        return self._linear("jvp", forward, operands, tangents, s)

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        """The cotangents of the active operands."""
        flags = tuple(map(bool, active))

        def backward(s: BackendSession, operands: Sequence[Tensor], given: Tangents) -> Tangents:
            return TapedCall(self.plain.run, operands, flags, s).vjp(given, s)

        return self._linear(flags, backward, operands, cotangent, s)

    def _linear(
        self,
        key: Hashable,
        rule: Callable[[BackendSession, Sequence[Tensor], Tangents], Tangents],
        operands: Sequence[Tensor],
        tangents: Tangents,
        s: BackendSession,
    ) -> Tangents:
        """`rule(s, operands, tangents)`, compiled for those tangents that are not zero."""
        given = [tangent is not None for tangent in tangents]

        def flat(s: BackendSession, *tensors: Tensor) -> Tangents:
            return rule(s, tensors[: len(operands)], expand_list(tensors[len(operands) :], given))

        tensors = [*operands, *(tangent for tangent in tangents if tangent is not None)]
        derived, present = self._trace((key, *given), flat, [x.spec for x in tensors])
        return expand_list(apply_custom_call(derived, tensors, s), present)

    def _trace(
        self, key: Hashable, function: Callable[..., Tangents], specs: Sequence[TensorSpec]
    ) -> tuple[Traced, list[bool]]:
        """A trace of the results of `function` that are not `None`, and which those are."""
        found = self._derived.get(key)
        if found is None:
            present: list[bool] = []

            def flat(s: BackendSession, *tensors: Tensor) -> list[Tensor]:
                results = function(s, *tensors)
                present.extend(y is not None for y in results)
                return [y for y in results if y is not None]

            program = Tracing("compile").record(flat, specs)
            found = self._derived.put(key, (Traced(self.name, program), present))
        return found
