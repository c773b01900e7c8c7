"""Calls that a transform must not look into, because they bring their own derivative."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

from tenferro_typed.custom_calls import BatchedCall, CustomCall
from tenferro_typed.primitive import Params
from tenferro_typed.program import Routine
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor

from .._tracing.batching import _Batching, run_batched
from .._tracing.rules import Batch
from ._registering import spec_of, zeros
from ._rule import RESULT, Active, Rule, Tangents


class DifferentiableCall(CustomCall, Rule):
    """A custom call that is its own rule. It always has a tuple of results.

    The methods that take a `call` get this one as it reached the session, which may be wrapped.
    """

    recomputes = False
    """Whether its derivatives are just those of `run`, which reverse mode runs again."""

    def check(self, active: Active) -> None:
        """Refuse a derivative by operands that the rule does not handle."""

    def reads(self, active: Active) -> Collection[int]:
        return {RESULT, *range(len(active))}

    def linear_results(self, operands: Sequence[Tensor], active: Active) -> list[TensorSpec] | None:
        """The specs of the results, if the call is linear here and `run` cannot be transposed."""
        return None

    def for_tape(self, call: CustomCall, active: tuple[bool, ...]) -> tuple[CustomCall, int | None]:
        """What reverse mode runs, and the count of its results that precede any residuals."""
        return call, None

    def value_and_jvp(
        self, call: CustomCall, s: BackendSession, operands: Sequence[Tensor], tangents: Tangents
    ) -> tuple[Sequence[Tensor], Tangents]:
        """What forward mode runs: the results, and their tangents."""
        results = s.apply_custom_call(call, *operands)
        return results, self.jvp(s, operands, results, tangents, ())

    def recorded(self, routine: Routine) -> CustomCall:
        """The call that stands in a program, given what a trace of `run` applied."""
        return _Recorded(self, routine)

    def _batched(self, batch: Batch) -> BatchedCall:
        return _Batched(self, batch), None


class _Recorded(CustomCall):
    """A call's rule, with a program in place of its Python."""

    _routine: Routine

    def __init__(self, original: DifferentiableCall, routine: Routine) -> None:
        super().__init__(original.name)
        self._original, self._routine = original, routine

    def run(self, s: BackendSession, /, *operands: Tensor) -> Sequence[Tensor]:
        return self._routine.run(s, *operands)

    @property
    def _rule(self) -> DifferentiableCall:
        return self._original

    def _batched(self, batch: Batch) -> BatchedCall:
        return _Batched(self, batch), None


def filled(tangents: Tangents, primals: Sequence[Any], s: BackendSession) -> list[Tensor]:
    """Tangents with zeros in place of `None`."""
    pairs = zip(tangents, primals, strict=True)
    return [zeros(spec_of(x), s) if tangent is None else tangent for tangent, x in pairs]


class _Batched(DifferentiableCall):
    """Runs a function and its rule for each example."""

    def __init__(self, one: CustomCall, batch: Batch) -> None:
        super().__init__(one.name)
        self._run_one, self._batch = one.run, batch
        self._one: DifferentiableCall = one._rule

    def run(self, s: BackendSession, *operands: Tensor) -> Sequence[Tensor]:
        return run_batched(self._run_one, operands, self._batch.mapped, self._batch.size, s)

    def check(self, active: Active) -> None:
        self._one.check(active)

    def reads(self, active: Active) -> Collection[int]:
        return self._one.reads(active)

    def _each(
        self,
        rule: Callable[..., Tangents],
        groups: Sequence[tuple[Sequence[Any], Sequence[bool]]],
        s: BackendSession,
    ) -> Tangents:
        """`rule(session, *groups)` for each example, given which entries have a batch axis."""
        with _Batching(s, self._batch.size) as inner:

            def example(x: Any, mapped: bool) -> Any:
                if x is None or not mapped:
                    return x
                return x._replace(shape=x.shape[:-1]) if type(x) is TensorSpec else inner.example(x)

            found = rule(inner, *(tuple(map(example, *group)) for group in groups))
            return [None if y is None else inner.whole(y) for y in found]

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Tangents:
        mapped, every = self._batch.mapped, [True] * len(result)
        groups = [(operands, mapped), (result, every), (tangents, mapped)]
        return self._each(lambda *given: self._one.jvp(*given, ()), groups, s)  # type: ignore[call-arg]

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        mapped, every = self._batch.mapped, [True] * len(result)
        groups = [(cotangent, every), (operands, mapped), (result, every)]
        input_cotangents = self._each(lambda *given: self._one.vjp(*given, active, ()), groups, s)  # type: ignore[call-arg]
        return [
            input_cotangent
            if input_cotangent is None or has_axis
            else input_cotangent.reduce_sum(-1, s)
            for input_cotangent, has_axis in zip(input_cotangents, mapped, strict=True)
        ]
