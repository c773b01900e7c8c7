"""`cond`, `while_loop` and `scan`, whose bodies are parameters.

A body is a `Routine` that captures only host scalars. Whatever else it reads comes last among the
operands, as `shared` below.

    cond(pred, *shared, on_true=, on_false=)
        each branch: (*shared) -> results
    while_loop(*state, *shared, keep_going=, body=)
        keep_going: (*state, *shared) -> pred;  body: (*state, *shared) -> state
    scan(*carry, *xs, *shared, body=, carries=, scanned=, length=, reverse=) -> (*carry, *ys)
        body: (*carry, *x, *shared) -> (*carry, *y)

A `pred` is a rank-0 bool. `carries` and `scanned` count the tensors of `carry` and of `xs`. Step
`i` reads `xs[..., i]` and writes `ys[..., i]`; with `reverse`, `i` counts down.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

from ..bounded_cache import BoundedCache
from ..dtypes import bool_
from ..errors import DTypeMismatchError, InvalidArgumentError, ShapeMismatchError
from ..primitive import Primitive
from ..program import Program, Routine
from ..spec import TensorSpec, checked_spec

_Specs: TypeAlias = tuple[TensorSpec, ...]

_MAX_DERIVED = 32
PREDICATE = TensorSpec((), bool_)


class Body(Routine):
    """A body as it was traced, which a backend runs op by op, with nothing to compile first.

    One that is not `reusable` may refer to a user's tensors, so no cache may keep it alive.
    """

    __slots__ = ("derived", "reusable")

    def __init__(self, name: str, program: Program, *, reusable: bool) -> None:
        super().__init__(name, program)
        self.reusable = reusable
        # What transforms have made of it.
        self.derived: BoundedCache[Hashable, Any] = BoundedCache(_MAX_DERIVED)


def check_specs(op: str, what: str, found: Sequence[TensorSpec], wanted: _Specs) -> None:
    """Refuse specs other than those wanted."""
    if tuple(found) != wanted:
        same_shapes = [x.shape for x in found] == [x.shape for x in wanted]
        error = DTypeMismatchError if same_shapes else ShapeMismatchError
        raise error(f"{op}: {what} must be {wanted}, got {tuple(found)}")


def _results(op: str, name: str, body: Routine, operands: _Specs) -> _Specs:
    inputs = tuple(var.spec for var in body.program.inputs)
    check_specs(op, f"the operands of {name}", operands, inputs)
    return tuple(var.spec for var in body.program.outputs)


def _cond_rule(
    pred: TensorSpec, *shared: TensorSpec, on_true: Routine, on_false: Routine
) -> _Specs:
    check_specs("cond", "the predicate", [pred], (PREDICATE,))
    results = _results("cond", "on_true", on_true, shared)
    others = _results("cond", "on_false", on_false, shared)
    check_specs("cond", "the results of on_false", others, results)
    return results


def _while_rule(*operands: TensorSpec, keep_going: Routine, body: Routine) -> _Specs:
    op = "while_loop"
    check_specs(op, "the predicate", _results(op, "keep_going", keep_going, operands), (PREDICATE,))
    state = _results(op, "body", body, operands)
    check_specs(op, "the new state", state, operands[: len(state)])
    return state


def _scan_rule(
    *operands: TensorSpec, body: Routine, carries: int, scanned: int, length: int, reverse: bool
) -> _Specs:
    end = carries + scanned
    if min(carries, scanned, length) < 0 or end > len(operands):
        raise InvalidArgumentError(
            f"scan: carries={carries}, scanned={scanned} and length={length} do not fit "
            f"{len(operands)} operands"
        )
    carry, xs = operands[:carries], operands[carries:end]
    if any(x.shape[-1:] != (length,) for x in xs):
        raise ShapeMismatchError(f"scan: each of {xs} must have a last axis of {length}")
    steps = (TensorSpec(x.shape[:-1], x.dtype) for x in xs)
    results = _results("scan", "body", body, (*carry, *steps, *operands[end:]))
    check_specs("scan", "the new carry", results[:carries], carry)
    return (*carry, *(checked_spec("scan", (*y.shape, length), y.dtype) for y in results[carries:]))


cond = Primitive("cond", _cond_rule, multiple_results=True)
while_loop = Primitive("while_loop", _while_rule, multiple_results=True)
scan = Primitive("scan", _scan_rule, multiple_results=True)
