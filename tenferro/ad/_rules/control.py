"""Derivatives of control flow, which are the same primitives with derived bodies.

Forward mode runs a body whose operands are each followed by their tangent. Reverse mode keeps the
operands and runs a branch again. A scan also stacks its carries, from which each step runs again,
and the results of its matrix factorizations, which are too dear to repeat.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from tenferro_typed.errors import UnsupportedError
from tenferro_typed.primitive import Params
from tenferro_typed.primitives import control
from tenferro_typed.primitives.control import Body
from tenferro_typed.program import Routine, Var
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor

from ..._tracing.bodies import (
    Flags,
    derived,
    either,
    expand_list,
    filter_list,
    flags_of,
    input_specs,
    output_specs,
    propagate_flags,
)
from .._custom_call import filled
from .._graph import leaf, residuals_of
from .._registering import zeros
from .._rule import RULES, Active, Rule, Tangents
from .._tape import Tape
from .._transforms import TapedCall, flat_jvp, linked_call
from .._transposing import transposed
from .kept_factors import giving_factors, taking_factors


def _reached(body: Routine, active: Flags) -> Flags:
    """Which results have a derivative by the active operands."""

    def probe(s: BackendSession, *operands: Tensor) -> Tangents:
        leaves = [leaf() if flag else None for flag in active]
        results, nodes = linked_call(Tape(s), body.run, operands, leaves)
        return [None if node is None else y for y, node in zip(results, nodes, strict=True)]

    return derived(body, ("reached", active), probe, input_specs(body))[1]


def _used(body: Routine) -> set[Var]:
    program = body.program
    return {*program.outputs, *(var for equation in program.equations for var in equation.inputs)}


def _changes(body: Routine, carries: int) -> Flags:
    """Which carries the body does not pass on as they are."""
    program = body.program
    return tuple(program.inputs[at] is not program.outputs[at] for at in range(carries))


def _stacks(body: Routine, carries: int) -> dict[int, int]:
    """For each carry that a step also gives as a `y` as it got it, the position of that result."""
    program = body.program
    ys = {var: at for at, var in enumerate(program.outputs) if at >= carries}
    return {at: ys[var] for at, var in enumerate(program.inputs[:carries]) if var in ys}


def _stacking(body: Routine, results: int, kept: Flags) -> Body:
    """The body with its first `results` results, and then the `kept` carries that it was given."""

    def step(s: BackendSession, *tensors: Tensor) -> list[Tensor]:
        return [*body.run(s, *tensors)[:results], *filter_list(tensors[: len(kept)], kept)]

    return derived(body, ("keep", results, kept), step, input_specs(body))[0]


def _residuals(body: Routine, active: Flags) -> Body:
    """The part of a body that computes a tape's residuals. No `vjp` runs to find them."""

    def probe(s: BackendSession, *operands: Tensor) -> list[Tensor]:
        leaves = [leaf() if flag else None for flag in active]
        return residuals_of(linked_call(Tape(s), body.run, operands, leaves)[1])

    return derived(body, ("residuals", active), probe, input_specs(body))[0]


def _ever_active(body: Routine, active: Flags, carries: int) -> Flags:
    return propagate_flags(active, carries, lambda flags: _reached(body, flags))


def _wanted_tangents(
    tangents: Tangents, like: Sequence[Any], wanted: Flags, s: BackendSession
) -> Any:
    """The wanted tangents, with zeros for `None`."""
    return filled(filter_list(tangents, wanted), filter_list(like, wanted), s)


def _paired(primals: Sequence[Any], tangents: Iterable[Any], has_tangent: Flags) -> list[Any]:
    """Each primal, followed by the next tangent if it has one."""
    pairs = zip(primals, expand_list(tangents, has_tangent), strict=True)
    return [x for pair in pairs for x in pair if x is not None]


def _unpaired(tensors: Iterable[Tensor], has_tangent: Flags) -> tuple[list[Tensor], Tangents]:
    remaining = iter(tensors)
    pairs = [(next(remaining), next(remaining) if flag else None) for flag in has_tangent]
    return [x for x, _ in pairs], [dx for _, dx in pairs]


def _jvp_body(body: Routine, has_tangent: Flags, wanted: Flags, carries: int) -> Body:
    """From paired operands to the first `carries` results, paired, and the others' tangents."""

    def run(s: BackendSession, *tensors: Tensor) -> list[Tensor]:
        operands, tangents = _unpaired(tensors, has_tangent)
        tangents = tangents if any(wanted) else [None] * len(operands)
        results, output_tangents = flat_jvp(body.run, operands, tangents, s)
        found = iter(_wanted_tangents(output_tangents, results, wanted, s))
        return [*_paired(results[:carries], found, wanted[:carries]), *found]

    specs = input_specs(body)
    paired = _paired(specs, filter_list(specs, has_tangent), has_tangent)
    return derived(body, ("jvp", has_tangent, wanted, carries), run, paired)[0]


def _vjp_body(body: Routine, active: Flags, given: Flags, linear: bool) -> tuple[Body, Flags]:
    """From operands and `given` cotangents to the operands' nonzero cotangents, and which."""
    specs = input_specs(body)

    def run(s: BackendSession, *tensors: Tensor) -> Tangents:
        operands, cotangents = tensors[: len(specs)], expand_list(tensors[len(specs) :], given)
        if not linear:
            return TapedCall(body.run, operands, active, s).vjp(cotangents, s)

        def on_tangents(tape: BackendSession, tangents: Tangents) -> Tangents:
            pairs = zip(operands, tangents, strict=True)
            return body.run(tape, *(x if dx is None else dx for x, dx in pairs))

        return transposed(
            on_tangents, expand_list(filter_list(specs, active), active), cotangents, s
        )

    key = ("vjp", active, given, linear)
    return derived(body, key, run, [*specs, *filter_list(output_specs(body), given)])


def _known(operands: Sequence[Tensor], s: BackendSession) -> tuple[list[Tensor], bool]:
    """The operands, with zeros for tangents that have no value, and whether there were any.

    A custom rule that is being transposed applies control flow to such tangents.
    """
    known = [zeros(x.spec, s) if x._data is None else x for x in operands]
    return known, any(x._data is None for x in operands)


class _Control(Rule):
    def is_linear(self, active: Active) -> bool:
        # `vjp` refuses a body that is not.
        return True

    def reads(self, active: Active) -> Collection[int]:
        return range(len(active))


class _Cond(_Control):
    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Tangents:
        branches: dict[str, Any] = dict(params)
        has_tangent = flags_of(tangents)
        wanted = either(*(_reached(body, has_tangent[1:]) for body in branches.values()))
        if not any(wanted):
            return [None] * len(result)
        jvp_bodies = {
            name: _jvp_body(body, has_tangent[1:], wanted, 0) for name, body in branches.items()
        }
        paired = _paired(operands, filter_list(tangents, has_tangent), has_tangent)
        return expand_list(s.apply_many(control.cond, *paired, **jvp_bodies), wanted)

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        branches: dict[str, Any] = dict(params)
        operands, linear = _known(operands, s)
        flags, given = tuple(map(bool, active[1:])), flags_of(cotangent)
        vjp_bodies = {
            name: _vjp_body(body, flags, given, linear) for name, body in branches.items()
        }
        wanted = either(*(present for _, present in vjp_bodies.values()))
        if not any(wanted):
            return [None] * len(operands)

        def completed(back: Body, present: Flags) -> Body:
            def run(s: BackendSession, *tensors: Tensor) -> Any:
                input_cotangents = expand_list(back.run(s, *tensors), present)
                return _wanted_tangents(input_cotangents, tensors[: len(wanted)], wanted, s)

            return derived(back, ("complete", wanted), run, input_specs(back))[0]

        alike = {name: completed(*pair) for name, pair in vjp_bodies.items()}
        input_cotangents = s.apply_many(
            control.cond, *operands, *filter_list(cotangent, given), **alike
        )
        return [None, *expand_list(input_cotangents, wanted)]


class _WhileLoop(_Control):
    def reads(self, active: Active) -> Collection[int]:
        return ()

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Tangents:
        bodies: dict[str, Any] = dict(params)
        count = len(result)
        has_tangent = _ever_active(bodies["body"], flags_of(tangents), count)
        if not any(has_tangent[:count]):
            return [None] * count
        state = s.apply_many(
            control.while_loop,
            *_paired(operands, _wanted_tangents(tangents, operands, has_tangent, s), has_tangent),
            keep_going=_jvp_body(bodies["keep_going"], has_tangent, (False,), 1),
            body=_jvp_body(bodies["body"], has_tangent, has_tangent[:count], count),
        )
        return _unpaired(state, has_tangent[:count])[1]

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        raise UnsupportedError(
            "while_loop: has no derivative in reverse mode, since the number of its steps is not "
            "known beforehand; use scan with a fixed length, tenferro.ad.fixed_point or "
            "tenferro.ad.jvp, or apply `stop_gradient` to its result"
        )


class _Scan(_Control):
    def with_residuals(
        self, active: Active, params: Params
    ) -> tuple[Params, int, Collection[int]] | None:
        options: dict[str, Any] = dict(params)
        body, carries = options["body"], options["carries"]
        try:
            residuals = _residuals(body, _ever_active(body, flags_of(active), carries))
        except UnsupportedError:
            # It is an error only if a gradient comes this way.
            return None
        used = _used(residuals)
        read = [var in used for var in residuals.program.inputs[:carries]]
        wanted = [a and b for a, b in zip(read, _changes(body, carries), strict=True)]
        count, given = len(body.program.outputs), _stacks(body, carries)
        missing = tuple(flag and at not in given for at, flag in enumerate(wanted))
        if any(missing):
            body = _stacking(body, count, missing)
        kept = [result for at, result in _stacks(body, carries).items() if wanted[at]]
        options["body"] = giving_factors(body, residuals)
        kept += range(len(body.program.outputs), len(options["body"].program.outputs))
        return tuple(options.items()), count, kept

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Tangents:
        options: dict[str, Any] = dict(params)
        body, carries, scanned = options["body"], options["carries"], options["scanned"]
        has_tangent = _ever_active(body, flags_of(tangents), carries)
        wanted = has_tangent[:carries] + _reached(body, has_tangent)[carries:]
        if not any(wanted):
            return [None] * len(result)
        options.update(
            body=_jvp_body(body, has_tangent, wanted, carries),
            carries=carries + sum(has_tangent[:carries]),
            scanned=scanned + sum(has_tangent[carries : carries + scanned]),
        )
        paired = _paired(
            operands, _wanted_tangents(tangents, operands, has_tangent, s), has_tangent
        )
        results = iter(s.apply_many(control.scan, *paired, **options))
        return [*_unpaired(results, wanted[:carries])[1], *expand_list(results, wanted[carries:])]

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        operands, linear = _known(operands, s)
        options: dict[str, Any] = dict(params)
        held = tuple(
            at >= options["carries"] and type(y) is TypedTensor for at, y in enumerate(result)
        )
        end = options["carries"] + options["scanned"]
        options["body"], places = taking_factors(options["body"], held, end)
        options["scanned"] += len(places)
        operands[end:end] = [result[at] for at in places]
        flags = (*map(bool, active[:end]), *[False] * len(places), *map(bool, active[end:]))
        backward = _Backward(options, flags, flags_of(cotangent), linear)
        found = backward.run(s, operands, result, cotangent)
        return [*found[:end], *found[end + len(places) :]]


class _Backward:
    """The reverse pass of a scan, which is a scan in the other direction.

    It carries the cotangents of the carry and the sums of those of the shared operands. It scans
    the operands that vary by step and the cotangents of `ys`, and stacks the cotangents of `xs`.
    """

    def __init__(self, options: dict[str, Any], active: Flags, given: Flags, linear: bool) -> None:
        body, carries = options["body"], options["carries"]
        self._options, self._body, self._carries = options, body, carries
        self._end = end = carries + options["scanned"]
        active = _ever_active(body, active, carries)
        self._given = propagate_flags(
            given, carries, lambda now: _vjp_body(body, active, now, linear)[1]
        )
        self._back, self._present = _vjp_body(body, active, self._given, linear)
        used = _used(self._back)
        needed = [var in used for var in self._back.program.inputs[: len(active)]]
        # A carry that the body passes on as it is need not be stacked.
        varies = [*_changes(body, carries), *(at < end for at in range(carries, len(active)))]
        self._stepwise = tuple(a and b for a, b in zip(needed, varies, strict=True))
        self._constant = tuple(a and not b for a, b in zip(needed, varies, strict=True))

    def run(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        results: Sequence[Any],
        cotangents: Tangents,
    ) -> Tangents:
        carries, end, given, present = self._carries, self._end, self._given, self._present
        if not any(present) and not any(given[:carries]):
            return [None] * len(operands)
        carry = [
            *_wanted_tangents(cotangents[:carries], operands[:carries], given[:carries], s),
            *(zeros(x.spec, s) for x in filter_list(operands[end:], present[end:])),
        ]
        xs: list[Any] = [
            *self._stacked_carries(s, operands, results),
            *filter_list(operands[carries:], self._stepwise[carries:]),
            *filter_list(cotangents[carries:], given[carries:]),
        ]
        shared = filter_list(operands, self._constant)
        specs = [
            *(x.spec for x in carry),
            *(x.spec._replace(shape=x.shape[:-1]) for x in xs),
            *(x.spec for x in shared),
        ]
        options = self._options | {
            "body": derived(self._back, ("step", carries, end), self._step, specs)[0],
            "carries": len(carry),
            "scanned": len(xs),
            "reverse": not self._options["reverse"],
        }
        found = iter(s.apply_many(control.scan, *carry, *xs, *shared, **options))
        of_carry, of_shared = (
            expand_list(found, given[:carries]),
            expand_list(found, present[end:]),
        )
        return [*of_carry, *expand_list(found, present[carries:end]), *of_shared]

    def _stacked_carries(
        self, s: BackendSession, operands: Sequence[Tensor], results: Sequence[Any]
    ) -> Sequence[Tensor]:
        """The carries that each step started from, as far as the way back reads them."""
        body, carries = self._body, self._carries
        kept = self._stepwise[:carries]
        stacks = {at: results[result] for at, result in _stacks(body, carries).items()}
        held: list[Any] = [stacks.get(at) for at in filter_list(range(carries), kept)]
        if all(type(x) is TypedTensor for x in held):
            return held
        stacking = _stacking(body, carries, kept)
        return s.apply_many(control.scan, *operands, **self._options | {"body": stacking})[carries:]

    def _step(self, s: BackendSession, *tensors: Tensor) -> list[Tensor]:
        carries, end, given, present = self._carries, self._end, self._given, self._present
        remaining, specs = iter(tensors), input_specs(self._body)
        counts = given[:carries], present[end:], self._stepwise, given[carries:]
        of_carry, sums, stepwise, of_ys = (
            list(itertools.islice(remaining, sum(flags))) for flags in counts
        )
        pairs = zip(
            expand_list(stepwise, self._stepwise),
            expand_list(remaining, self._constant),
            strict=True,
        )
        operands = filled([b if a is None else a for a, b in pairs], specs, s)
        input_cotangents: list[Any] = expand_list(
            self._back.run(s, *operands, *of_carry, *of_ys), present
        )
        added = zip(sums, filter_list(input_cotangents[end:], present[end:]), strict=True)
        return [
            *_wanted_tangents(input_cotangents[:carries], specs[:carries], given[:carries], s),
            *(total.add(input_cotangent, s) for total, input_cotangent in added),
            *filter_list(input_cotangents[carries:end], present[carries:end]),
        ]


RULES.update({control.cond: _Cond(), control.while_loop: _WhileLoop(), control.scan: _Scan()})
