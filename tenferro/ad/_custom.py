"""Functions that say how they are differentiated: `custom_jvp`, `custom_vjp` and `checkpoint`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

from tenferro_typed.custom_calls import BatchedCall, CustomCall
from tenferro_typed.errors import UnsupportedError
from tenferro_typed.primitive import Params
from tenferro_typed.program import Routine
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._tracing import trees
from .._tracing.arguments import Argument
from .._tracing.batching import run_batched
from .._tracing.boundary import check_callable
from .._tracing.captures import Pinned
from .._tracing.rules import Batch
from ._custom_call import DifferentiableCall, filled
from ._registering import spec_of
from ._rule import INEXACT, Active, Tangents
from ._transforms import FlatFunction, TapedCall, flat_jvp, like_f, matching, specs_of, split_first
from ._transposing import transposed

_X = TypeVar("_X")
_Y = TypeVar("_Y")
_P = ParamSpec("_P")


class _UserCall:
    """One call of `f(x, *more, session, **options)`, as a function of all the tensors in it."""

    def __init__(
        self, name: str, f: Callable[..., Any], given: Sequence[Any], options: Mapping[str, Any]
    ) -> None:
        self.name = name
        self._f, self._keywords = f, tuple(options)
        # No trace is kept, so nothing is gained by taking a host key as data.
        self._arguments = [Argument(name, x, fixes_keys=True) for x in (*given, *options.values())]
        self._structure: trees.Structure = None

    def apply(self, call: CustomCall, s: BackendSession) -> Any:
        """The result of f, from a custom call that runs this."""
        operands = [x for argument in self._arguments for x in argument.tensors]
        results = s.apply_custom_call(call, *operands)
        return trees.unflatten(self._structure, results, s)

    def pin(self) -> None:
        """Have later runs of f refuse to read other tensors than its first run does."""
        if not isinstance(self._f, Pinned):
            fixed = [part for argument in self._arguments for part in argument.fixed_parts()]
            self._f = Pinned(self.name, self._f, fixed)

    def _rebuilt(
        self, operands: Sequence[Tensor], s: BackendSession
    ) -> tuple[list[Any], dict[str, Any]]:
        tensors = iter(operands)
        arguments = [argument.with_tensors(tensors, s) for argument in self._arguments]
        count = len(arguments) - len(self._keywords)
        return arguments[:count], dict(zip(self._keywords, arguments[count:], strict=True))

    def run(self, s: BackendSession, *operands: Tensor) -> Sequence[Tensor]:
        given, options = self._rebuilt(operands, s)
        returned = self._f(*given, s, **options)
        results, self._structure = trees.flatten(f"{self.name} (the result of f)", returned)
        return results


class _Checkpoint(DifferentiableCall):
    """`pin` is called before the first run of a function that will run again."""

    recomputes = True

    def __init__(self, function: FlatFunction, pin: Callable[[], None] = lambda: None) -> None:
        super().__init__("checkpoint")
        self._function, self._pin = function, pin

    def run(self, s: BackendSession, /, *operands: Tensor) -> Sequence[Tensor]:
        return self._function(s, *operands)

    def for_tape(self, call: CustomCall, active: tuple[bool, ...]) -> tuple[CustomCall, None]:
        self._pin()
        return call, None

    def recorded(self, routine: Routine) -> CustomCall:
        call = _Checkpoint(routine.run)
        call._routine = routine
        return call

    def _batched(self, batch: Batch) -> BatchedCall:
        def each(s: BackendSession, *operands: Tensor) -> Sequence[Tensor]:
            return run_batched(self.run, operands, batch.mapped, batch.size, s)

        return _Checkpoint(each, self._pin), None

    def reads(self, active: Active) -> Collection[int]:
        return range(len(active))

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Tangents:
        return flat_jvp(self.run, operands, tangents, s)[1]

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        recorded = TapedCall(self.run, operands, active, s)
        if specs_of(recorded.results) != list(map(spec_of, result)):
            raise UnsupportedError(
                f"checkpoint: f gave {list(map(spec_of, result))}, then "
                f"{specs_of(recorded.results)} when run again; it must use only its arguments"
            )
        return recorded.vjp(cotangent, s)


class _UserRuleCall(_UserCall, DifferentiableCall):
    """A call with a linear map of the user's: its derivative, or else the transpose of that."""

    def __init__(
        self,
        name: str,
        f: Callable[..., Any],
        rule: Callable[..., Any],
        given: Sequence[Any],
        options: Mapping[str, Any],
    ) -> None:
        super().__init__(name, f, given, options)
        self._linear_map = rule
        # A tangent is nested as the first argument is, keys and all.
        self._arguments[0] = Argument(name, given[0])
        first, self._first = trees.flatten(name, given[0])
        self._count = len(first)

    def check(self, active: Active) -> None:
        if any(active[self._count :]):
            raise UnsupportedError(
                f"{self}: the rule gives the derivative by the first argument only, but a later "
                "one is being differentiated; move it into the first, or apply `stop_gradient`"
            )

    def _apply_rule(
        self, s: BackendSession, operands: Sequence[Tensor], results: Sequence[Tensor], d: Tangents
    ) -> Tangents:
        """The rule on the tangents of one side, which gives those of the other."""
        (x, *more), options = self._rebuilt(operands, s)
        sides = [(operands[: self._count], self._first), (results, self._structure)]
        (source, given_as), (target, wanted_as) = (
            sides if self.name == "custom_jvp" else sides[::-1]
        )
        y = trees.unflatten(self._structure, results, s)
        returned = self._linear_map(
            x, y, trees.unflatten(given_as, filled(d, source, s), s), *more, s, **options
        )
        found = matching(self.name, "what the rule returns", returned, specs_of(target), wanted_as)
        return [tangent if tangent.dtype in INEXACT else None for tangent in found]

    def _apply_transpose(
        self, s: BackendSession, operands: Sequence[Tensor], results: Sequence[Tensor], d: Tangents
    ) -> Tangents:
        source = operands[: self._count] if self.name == "custom_jvp" else results
        specs = [x.spec if x.dtype in INEXACT else None for x in source]
        return transposed(
            lambda t, tangents: self._apply_rule(t, operands, results, tangents), specs, d, s
        )

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Tangents:
        apply = self._apply_rule if self.name == "custom_jvp" else self._apply_transpose
        return apply(s, operands, result, tangents[: self._count])

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        apply = self._apply_transpose if self.name == "custom_jvp" else self._apply_rule
        later = itertools.repeat(None, len(operands) - self._count)
        return [*apply(s, operands, result, cotangent), *later]


def _with_rule(name: str, f: Callable[..., Any], rule: Callable[..., Any]) -> Any:
    check_callable(name, f)
    check_callable(name, rule)

    def custom(*arguments: Any, **options: Any) -> Any:
        given, session = split_first(name, arguments)
        call = _UserRuleCall(name, f, rule, given, options)
        return call.apply(call, session)

    return like_f(f, custom)


def custom_jvp(
    f: Callable[Concatenate[_X, _P], _Y], rule: Callable[Concatenate[_X, _Y, _X, _P], _Y]
) -> Callable[Concatenate[_X, _P], _Y]:
    """`y = f(x, *more, s)` with the derivative `dy = rule(x, y, dx, *more, s)`.

    The rule must be linear in `dx`, and reverse mode is its transpose. f itself is never
    differentiated, and gets tensors that no derivative is attached to.
    """
    custom: Callable[Concatenate[_X, _P], _Y] = _with_rule("custom_jvp", f, rule)
    return custom


def custom_vjp(
    f: Callable[Concatenate[_X, _P], _Y], rule: Callable[Concatenate[_X, _Y, _Y, _P], _X]
) -> Callable[Concatenate[_X, _P], _Y]:
    """`y = f(x, *more, s)` with the pullback `dx = rule(x, y, dy, *more, s)`.

    The rule may do anything to `dy`, such as clip it. Forward mode works if it is linear in `dy`.
    """
    custom: Callable[Concatenate[_X, _P], _Y] = _with_rule("custom_vjp", f, rule)
    return custom


def checkpoint(f: Callable[_P, _Y]) -> Callable[_P, _Y]:
    """`f`, of which reverse mode keeps only the arguments, to run it again on the way back.

    f must take every tensor that is being differentiated as an argument, and do the same work
    when called twice.
    """
    check_callable("checkpoint", f)

    def recomputed(*arguments: Any, **options: Any) -> Any:
        given, session = split_first("checkpoint", arguments)
        call = _UserCall("checkpoint", f, given, options)
        return call.apply(_Checkpoint(call.run, call.pin), session)

    checkpointed: Callable[_P, _Y] = like_f(f, recomputed)
    return checkpointed
