"""`cond`, `while_loop` and `scan`: each traces and checks its bodies, and applies a primitive."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tenferro_typed.dtypes import bool_
from tenferro_typed.errors import (
    DTypeMismatchError,
    InvalidArgumentError,
    RankMismatchError,
    ShapeMismatchError,
)
from tenferro_typed.ops.dispatch import check_session, names_left_out
from tenferro_typed.primitives import control
from tenferro_typed.program import Program
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec, as_flag, as_int
from tenferro_typed.tensor import Tensor, TypedTensor

from .._tracing import trees
from .._tracing.arguments import Argument, fixing_keys_if_needed
from .._tracing.bodies import closed, input_specs
from .._tracing.boundary import check_callable
from .._tracing.layers import Layer, keeps_history
from .._tracing.programs import Tracing

_Carry = TypeVar("_Carry")
_X = TypeVar("_X")
_Y = TypeVar("_Y")


class _Nested(NamedTuple):
    """The specs of nested tensors."""

    specs: list[TensorSpec]
    structure: trees.Structure
    attributes: tuple[tuple[str, Hashable], ...]

    def check(self, op: str, what: str, found: _Nested, source: str) -> None:
        if found.structure != self.structure:
            raise InvalidArgumentError(
                f"{op}: {what} is nested as {trees.describe(found.structure)}, but {source} as "
                f"{trees.describe(self.structure)}; they must be alike"
            )
        for attribute, _ in sorted({*found.attributes} ^ {*self.attributes}, key=str):
            raise InvalidArgumentError(
                f"{op}: {attribute} differs between {what} and {source}; it is not a field, so "
                "it is fixed: set it alike in both, or make it a field that holds a tensor"
            )
        for position, (have, want) in enumerate(zip(found.specs, self.specs, strict=True)):
            if have != want:
                error = DTypeMismatchError if have.shape == want.shape else ShapeMismatchError
                fix = "`cast` one" if have.shape == want.shape else "pad or broadcast one"
                raise error(
                    f"{op}: {what}{trees.place(self.structure, position)} is {have}, but {source} "
                    f"is {want}; they must be alike, so {fix}"
                )


def _flattened(op: str, what: str, tree: object) -> tuple[list[Tensor], _Nested]:
    leaves, structure = trees.flatten(f"{op} ({what})", tree)
    return leaves, _Nested([x._spec for x in leaves], structure, trees.attribute_keys(structure))


def _traced(
    op: str, function: Callable[..., Sequence[Tensor]], specs: list[TensorSpec], s: BackendSession
) -> Program:
    with Tracing(op, s.device, s) as tracing:
        return tracing.record(function, specs)


def _differ_in_order(first: trees.Structure, second: trees.Structure) -> bool:
    """For structures that `_Nested.check` has found alike, whether a dict's keys are reordered."""
    return trees.outline(first) != trees.outline(second)


def _warn_of_order(op: str, first: trees.Structure, second: trees.Structure, why: str) -> None:
    if _differ_in_order(first, second):
        warnings.warn(
            f"{op}: the result is ordered as {trees.describe(first)}, where Python would give "
            f"{trees.describe(second)} if {why}; write the keys in one order",
            stacklevel=5,
        )


def _loop_bodies(
    op: str,
    functions: Sequence[Callable[..., Sequence[Tensor]]],
    specs: list[TensorSpec],
    carries: list[trees.Structure],
    session: BackendSession,
) -> tuple[list[control.Body], list[Tensor], list[Tensor]]:
    """A loop's bodies, the operands that they carry before the user's, and what they capture.

    Each function takes the carry's structure first. `carries` holds the given one, and the last
    function, the step, appends the one that it returns. If that reorders a dict, later steps may
    do other work than the first, and the loop then carries a flag that picks between the two.
    """

    def programs(carry: trees.Structure) -> list[Program]:
        return [_traced(op, functools.partial(f, carry), specs, session) for f in functions]

    traced = programs(carries[0])
    if _differ_in_order(*carries):
        traced += programs(carries[1])
        if _differ_in_order(*carries[1:]):
            raise InvalidArgumentError(
                f"{op}: body reorders keys again at each step, from {trees.describe(carries[1])} "
                f"to {trees.describe(carries[2])}; return them in one order"
            )
    bodies, captured = closed(op, traced)
    first, later = bodies[: len(functions)], bodies[-len(functions) :]
    if first == later:
        return first, [], captured

    def either(number: int, s: BackendSession, *tensors: Tensor) -> list[Tensor]:
        results = s.apply_many(
            control.cond, *tensors, on_true=first[number], on_false=later[number]
        )
        is_step = number == len(functions) - 1
        return [s._scalar(op, False, bool_), *results] if is_step else list(results)

    flagged = [TensorSpec((), bool_), *input_specs(first[0])]
    traced = [
        _traced(op, functools.partial(either, n), flagged, session) for n in range(len(first))
    ]
    return closed(op, traced)[0], [session._scalar(op, True, bool_)], captured


def _predicate(op: str, what: str, pred: Any, s: BackendSession) -> Tensor:
    if isinstance(pred, bool | np.bool_):
        return s._scalar(op, bool(pred), bool_)
    if isinstance(pred, Layer):
        (pred,), _ = trees.flatten(op, pred)
    if type(pred) is not TypedTensor:
        raise InvalidArgumentError(f"{op}: {what} must be a bool tensor, got {type(pred).__name__}")
    if pred.dtype is not bool_:
        raise DTypeMismatchError(
            f"{op}: {what} must be one bool, got {pred.spec}; compare it, as in x.ne(0, s)"
        )
    if pred.size != 1:
        raise ShapeMismatchError(
            f"{op}: {what} must be one bool, got {pred.spec}; use reduce_any or reduce_all, "
            "or where_select to choose for each element"
        )
    return pred.reshape((), s) if pred.shape else pred


@names_left_out
@keeps_history
def cond(
    pred: TypedTensor[bool_] | Layer[bool_] | bool,
    on_true: Callable[[_X, BackendSession], _Y],
    on_false: Callable[[_X, BackendSession], _Y],
    operand: _X,
    session: BackendSession,
) -> _Y:
    """`on_true(operand, session)` if `pred`, which is one bool, and otherwise `on_false(...)`.

    Both are traced, and must give the same nesting, shapes and dtypes. Only one is computed.
    """
    op = "cond"
    check_session(op, session)
    taken = _predicate(op, "pred", pred, session)
    returned = list[_Nested]()

    def branch(name: str, f: Callable[..., object], argument: Argument) -> Program:
        def flat(s: BackendSession, *tensors: Tensor) -> list[Tensor]:
            given = argument.with_tensors(iter(tensors), s)
            results, nested = _flattened(op, f"the result of {name}", f(given, s))
            returned.append(nested)
            return results

        check_callable(op, f)
        return _traced(op, flat, [x._spec for x in argument.tensors], session)

    def branches(fixes_keys: bool) -> tuple[Argument, list[Program]]:
        returned.clear()
        given = Argument(op, operand, fixes_keys)
        return given, [branch("on_true", on_true, given), branch("on_false", on_false, given)]

    _, (argument, programs) = fixing_keys_if_needed(branches, operand)
    returned[0].check(op, "the result of on_false", returned[1], "that of on_true")
    _warn_of_order(op, returned[0].structure, returned[1].structure, "pred is false")
    (first, second), captured = closed(op, programs)
    operands = (taken, *argument.operands(session), *map(session.upload, captured))
    results: Sequence[Tensor] = ()
    if returned[0].specs:
        results = session.apply_many(control.cond, *operands, on_true=first, on_false=second)
    result: _Y = trees.unflatten(returned[0].structure, results, session)
    return result


@names_left_out
@keeps_history
def while_loop(
    keep_going: Callable[[_Carry, BackendSession], TypedTensor[bool_] | Layer[bool_]],
    body: Callable[[_Carry, BackendSession], _Carry],
    state: _Carry,
    session: BackendSession,
) -> _Carry:
    """Repeat `state = body(state, session)` while `keep_going(state, session)`, and give `state`.

    The state keeps its nesting, shapes and dtypes. It has a derivative in forward mode only.
    """
    op = "while_loop"
    check_session(op, session)
    check_callable(op, keep_going)
    check_callable(op, body)
    leaves, given = _flattened(op, "the state", state)
    if not leaves:
        raise InvalidArgumentError(f"{op}: the state holds no tensor, so no step could change it")

    states = [given.structure]

    def test(structure: trees.Structure, s: BackendSession, *tensors: Tensor) -> list[Tensor]:
        pred = keep_going(trees.unflatten(structure, tensors, s), s)
        return [_predicate(op, "the result of keep_going", pred, s)]

    def step(structure: trees.Structure, s: BackendSession, *tensors: Tensor) -> list[Tensor]:
        returned = body(trees.unflatten(structure, tensors, s), s)
        results, found = _flattened(op, "the result of body", returned)
        given.check(op, "the state that body returns", found, "the state given")
        states.append(found.structure)
        return results

    (tested, stepped), flags, captured = _loop_bodies(
        op, (test, step), given.specs, states, session
    )
    _warn_of_order(op, states[-1], states[0], "no step is taken")
    operands = (*flags, *Argument(op, state).operands(session), *map(session.upload, captured))
    results = session.apply_many(control.while_loop, *operands, keep_going=tested, body=stepped)
    final: _Carry = trees.unflatten(states[-1], results[len(flags) :], session)
    return final


@names_left_out
@keeps_history
def scan(
    body: Callable[[_Carry, _X, BackendSession], tuple[_Carry, _Y]],
    carry: _Carry,
    xs: _X,
    session: BackendSession,
    *,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[_Carry, _Y]:
    """`carry, ys[..., i] = body(carry, xs[..., i], session)` for each i, giving `(carry, ys)`.

    The carry keeps its nesting, shapes and dtypes. Any of the three may be `None`; with no `xs`,
    `length` counts the steps. With `reverse`, i counts down.

    >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
    >>> start = tn.zeros((2,), tn.int64, s)
    >>> last, before = tn.scan(lambda total, x, s: (total.add(x, s), total), start, x, s)
    >>> last.to_list(), before.to_list()
    ([6, 15], [[0, 1, 3], [0, 4, 9]])
    """
    op = "scan"
    check_session(op, session)
    check_callable(op, body)
    reverse = as_flag(op, "reverse", reverse)
    carried, given = _flattened(op, "the carry", carry)
    scanned, whole = _flattened(op, "xs", xs)
    length, count = _length(whole, length), len(carried)
    carries, outputs = [given.structure], list[_Nested]()

    def step(structure: trees.Structure, s: BackendSession, *tensors: Tensor) -> list[Tensor]:
        x = trees.unflatten(whole.structure, tensors[count:], s)
        returned: object = body(trees.unflatten(structure, tensors[:count], s), x, s)
        if not (isinstance(returned, tuple) and len(returned) == 2):
            size = f" of {len(returned)}" if isinstance(returned, tuple) else ""
            raise InvalidArgumentError(
                f"{op}: body must return a pair (carry, y), got {type(returned).__name__}{size}; "
                "y may be None"
            )
        new, found = _flattened(op, "the carry that body returns", returned[0])
        given.check(op, "the carry that body returns", found, "the carry given")
        ys, nested = _flattened(op, "the y that body returns", returned[1])
        carries.append(found.structure)
        outputs.append(nested)
        outputs[0].check(op, "the y of a later step", nested, "that of the first")
        return [*new, *ys]

    specs = [*given.specs, *(TensorSpec(x.shape[:-1], x.dtype) for x in scanned)]
    (stepped,), flags, captured = _loop_bodies(op, [step], specs, carries, session)
    results: Sequence[Tensor] = ()
    if stepped.program.outputs:
        results = session.apply_many(
            control.scan,
            *(*flags, *Argument(op, (carry, xs)).operands(session), *map(session.upload, captured)),
            body=stepped,
            carries=len(flags) + count,
            scanned=len(scanned),
            length=length,
            reverse=reverse,
        )[len(flags) :]
    final = trees.unflatten(carries[-1 if length else 0], results[:count], session)
    return final, trees.unflatten(outputs[0].structure, results[count:], session)


def _length(xs: _Nested, length: object) -> int:
    """The number of steps, on which `length` and every tensor of `xs` must agree."""
    lengths = {} if length is None else {as_int("scan", "length", length): "length is"}
    if min(lengths, default=0) < 0:
        raise InvalidArgumentError(f"scan: length must be 0 or more, got {length}")
    for position, spec in enumerate(xs.specs):
        if not spec.shape or spec.shape[-1] not in lengths:
            what = f"xs{trees.place(xs.structure, position)}"
            if not spec.shape:
                raise RankMismatchError(
                    f"scan: {what} is {spec}, with no axis to scan; let body capture it instead"
                )
            lengths[spec.shape[-1]] = f"the last axis of {what}, a {spec} tensor, has"
    if not lengths:
        raise InvalidArgumentError(
            "scan: xs holds no tensor, so give the number of steps as length"
        )
    if len(lengths) > 1:
        listed = ", but ".join(f"{source} {extent}" for extent, source in lengths.items())
        raise ShapeMismatchError(f"scan: {listed}; each must be the number of steps")
    return next(iter(lengths))
