"""Calls that a transform must not look into, because they bring their own derivative."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any

from tenferro_typed.backend import KernelSession
from tenferro_typed.errors import SessionError
from tenferro_typed.primitive import Params, Primitive
from tenferro_typed.program import record
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor
from tenferro_typed.tensor_base import Trace

from .._tracing.batching import _Batching, run_batched
from .._tracing.rules import Batch, register_batching
from ._registering import spec_of, zeros
from ._rule import BY_PARAMS, RESULT, Active, Rule, Tangents
from ._session import Differentiating
from ._transposing import LinearTape


class CustomCall(Rule):
    """A function of tensors, and its rule. It always has a tuple of results."""

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def run(self, s: BackendSession, *operands: Tensor) -> Sequence[Tensor]:
        """The results, on a session that takes no derivative of them."""

    def check(self, active: Active) -> None:
        """Refuse a derivative by operands that the rule does not handle."""

    def covers(self, active: Active) -> bool:
        self.check(active)
        return True

    def reads(self, active: Active) -> Collection[int]:
        return {RESULT, *range(len(active))}

    def batched(self, batch: Batch) -> CustomCall:
        """The same for operands that have a batch axis where mapped. Each result has one."""
        return _Batched(self, batch)

    def __repr__(self) -> str:
        return self.name


def apply_custom_call(
    function: CustomCall, operands: Sequence[Tensor], s: BackendSession
) -> tuple[Tensor, ...]:
    """Run a function below every transform of `s`, and apply each of them to it as a whole.

    No session plans or records the function on the way, so it may branch on values.
    """
    if isinstance(s, Differentiating):
        values, links = s.split(operands)
        active = [link is not None for link in links]
        # A function of tangents is linear, and what is wanted is its own transpose.
        if any(active) and isinstance(s, LinearTape):
            return tuple(function.run(s, *operands))
        function.check(active)
        results = apply_custom_call(function, values, s.inner)
        return tuple(s.attach(function, values, results, links, ())) if any(active) else results
    if isinstance(s, _Batching):
        batch = Batch(s._size, tuple(map(s.is_mapped, operands)))
        if not any(batch.mapped):
            return apply_custom_call(function, operands, s._parent)
        wholes = [s.unwrapped(x) for x in operands]
        return tuple(map(s.example, apply_custom_call(function.batched(batch), wholes, s._parent)))
    if not isinstance(s, KernelSession):
        return s.apply_many(custom_call, *operands, function=function)
    try:
        results = tuple(function.run(s, *operands))
        if any(isinstance(y._owner, Trace) for y in results):
            raise SessionError(f"{function}: the function returned a tensor that is traced")
    except SessionError as error:
        if "is traced" in str(error):
            error.add_note(
                f"A function under {function} must take each traced tensor as an argument, "
                "not from an enclosing scope."
            )
        raise
    return results


def _result_specs(*specs: TensorSpec, function: CustomCall) -> tuple[TensorSpec, ...]:
    return tuple(var.spec for var in record(function.run, specs).outputs)


# How such a call appears in a recorded program, which may be transformed later.
custom_call = Primitive(
    "custom_call",
    _result_specs,
    decomposition=lambda s, *operands, function: tuple(function.run(s, *operands)),
    multiple_results=True,
)
BY_PARAMS[custom_call] = lambda params: params["function"]
register_batching(
    custom_call,
    lambda s, batch, *operands, function: apply_custom_call(function.batched(batch), operands, s),
)


def filled(tangents: Tangents, primals: Sequence[Any], s: BackendSession) -> list[Tensor]:
    """Tangents with zeros in place of `None`."""
    pairs = zip(tangents, primals, strict=True)
    return [zeros(spec_of(x), s) if tangent is None else tangent for tangent, x in pairs]


class _Batched(CustomCall):
    """Runs a function and its rule for each example."""

    def __init__(self, one: CustomCall, batch: Batch) -> None:
        super().__init__(one.name)
        self._one, self._batch = one, batch

    def run(self, s: BackendSession, *operands: Tensor) -> Sequence[Tensor]:
        return run_batched(self._one.run, operands, self._batch.mapped, self._batch.size, s)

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
