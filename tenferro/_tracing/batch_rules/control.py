"""Control flow over a batch: the same primitive, with bodies that treat the whole batch.

Where the predicate differs among examples, a body runs for all of them if any needs it. Those that
do not need it borrow the operands of one that does, so that they cannot raise an error, loop for
ever or send a NaN to a gradient.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenferro_typed.ops.creation import zeros
from tenferro_typed.primitives import control, indexing
from tenferro_typed.primitives.control import PREDICATE, Body
from tenferro_typed.program import Routine
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor

from .. import batching
from ..bodies import Flags, derived, input_specs, output_specs, propagate_flags
from ..rules import Batch, batches, repeated
from .generic import with_batch


def batched_body(body: Routine, batch: Batch, wanted: Flags) -> Body:
    """The body for a batch. A result has the batch axis if it is `wanted` there, or needs one."""

    def run(s: BackendSession, *operands: Tensor) -> list[Tensor]:
        with batching._Batching(s, batch.size) as inner:
            pairs = zip(operands, batch.mapped, strict=True)
            results = body.run(inner, *(inner.example(x) if has else x for x, has in pairs))
            return [
                inner.whole(y) if has else inner.unwrapped(y)
                for y, has in zip(results, wanted, strict=True)
            ]

    pairs = zip(input_specs(body), batch.mapped, strict=True)
    specs = [with_batch(spec, batch.size) if has else spec for spec, has in pairs]
    return derived(body, ("batch", batch, wanted), run, specs)[0]


def _whole(body: Routine, batch: Batch) -> Body:
    return batched_body(body, batch, (True,) * len(body.program.outputs))


def _looping(body: Routine, batch: Batch, carries: int) -> tuple[Batch, Body]:
    """A loop's body for a batch, and its operands that have the axis at any step."""

    def step(mapped: Flags) -> Body:
        stacked = (True,) * (len(body.program.outputs) - carries)
        return batched_body(body, Batch(batch.size, mapped), mapped[:carries] + stacked)

    def gained(mapped: Flags) -> Flags:
        pairs = zip(output_specs(step(mapped)), output_specs(body), strict=True)
        return tuple(new != old for new, old in pairs)

    mapped = propagate_flags(batch.mapped, carries, gained)
    return Batch(batch.size, mapped), step(mapped)


def _widened(
    operands: Sequence[Tensor], batch: Batch, wanted: Flags, s: BackendSession
) -> list[Tensor]:
    triples = zip(operands, batch.mapped, wanted, strict=True)
    return [repeated(x, batch.size, s) if want and not has else x for x, has, want in triples]


def _borrowing(
    needed: Tensor, operands: Sequence[Tensor], batch: Batch, s: BackendSession
) -> list[Tensor]:
    """The operands, with those of the first example that is `needed` for each that is not."""
    if not batch.size:
        return list(operands)
    first = needed.argmax(0, s)

    def lent(x: Tensor) -> Tensor:
        last, index = x.ndim - 1, first.reshape((1,) * x.ndim, s)
        shape, dims = (*x.shape[:-1], 1), indexing.dims_beside(last, x.ndim)
        one = s.apply(
            indexing.gather, x.stop_gradient(s), index, shape=shape, axes=(last,), dims=dims
        )
        return needed.where_select(x, one, s)

    return [lent(x) if has else x for x, has in zip(operands, batch.mapped, strict=True)]


@batches(control.cond)
def _cond(
    s: BackendSession,
    batch: Batch,
    pred: Tensor,
    *shared: Tensor,
    on_true: Routine,
    on_false: Routine,
) -> Sequence[Tensor]:
    rest = Batch(batch.size, batch.mapped[1:])
    first, second = _whole(on_true, rest), _whole(on_false, rest)
    if not batch.mapped[0]:
        return s.apply_many(control.cond, pred, *shared, on_true=first, on_false=second)
    if_true = _for_some(first, pred, shared, rest, s)
    if_false = _for_some(second, pred.logical_not(s), shared, rest, s)
    return [pred.where_select(*pair, s) for pair in zip(if_true, if_false, strict=True)]


def _for_some(
    branch: Body, needed: Tensor, shared: Sequence[Tensor], batch: Batch, s: BackendSession
) -> Sequence[Tensor]:
    """The results of a batched branch, which are right for the examples that are `needed`."""

    def taken(s: BackendSession, needed: Tensor, *shared: Tensor) -> list[Tensor]:
        return branch.run(s, *_borrowing(needed, shared, batch, s))

    def skipped(s: BackendSession, *operands: Tensor) -> list[Tensor]:
        return [zeros(shape, dtype, s) for shape, dtype in output_specs(branch)]

    specs = [needed.spec, *input_specs(branch)]
    on_true, on_false = (derived(branch, f.__name__, f, specs)[0] for f in (taken, skipped))
    some = needed.reduce_any(0, s)
    return s.apply_many(control.cond, some, needed, *shared, on_true=on_true, on_false=on_false)


@batches(control.while_loop)
def _while_loop(
    s: BackendSession, batch: Batch, *operands: Tensor, keep_going: Routine, body: Routine
) -> Sequence[Tensor]:
    count = len(body.program.outputs)
    looping, step = _looping(body, batch, count)
    test = batched_body(keep_going, looping, (False,))
    if output_specs(test) == [PREDICATE]:
        given = _widened(operands, batch, looping.mapped, s)
        state = s.apply_many(control.while_loop, *given, keep_going=test, body=step)
        return Batch(batch.size, looping.mapped[:count]).spread(state, s)
    every = Batch(batch.size, (True,) * count + batch.mapped[count:])
    given = _widened(operands, batch, every.mapped, s)
    return _until_all_end(_whole(keep_going, every), _whole(body, every), given, every, s)


def _until_all_end(
    test: Body, step: Body, operands: Sequence[Tensor], batch: Batch, s: BackendSession
) -> Sequence[Tensor]:
    """A loop whose state also says which examples go on. The others keep their last state."""
    count = len(step.program.outputs)

    def some(s: BackendSession, going: Tensor, *operands: Tensor) -> list[Tensor]:
        return [going.reduce_any(0, s)]

    def advance(s: BackendSession, going: Tensor, *operands: Tensor) -> list[Tensor]:
        pairs = zip(step.run(s, *_borrowing(going, operands, batch, s)), operands, strict=False)
        state = [going.where_select(new, old, s) for new, old in pairs]
        return [*test.run(s, *state, *operands[count:]), *state]

    specs: list[TensorSpec] = [*output_specs(test), *input_specs(step)]
    # The key names one body and is kept with the other, which must not outlive it.
    owner, other = (test, step) if step.reusable else (step, test)
    keep_going, body = (
        derived(owner, (f.__name__, owner is test, other), f, specs)[0] for f in (some, advance)
    )
    going = test.run(s, *operands)
    return s.apply_many(control.while_loop, *going, *operands, keep_going=keep_going, body=body)[1:]


@batches(control.scan)
def _scan(
    s: BackendSession, batch: Batch, *operands: Tensor, body: Routine, **params: Any
) -> Sequence[Tensor]:
    carries = params["carries"]
    looping, step = _looping(body, batch, carries)
    given = _widened(operands, batch, looping.mapped, s)
    for at in range(carries, carries + params["scanned"]):
        if batch.mapped[at]:
            given[at] = given[at].swapaxes(-1, -2, s)
    results = s.apply_many(control.scan, *given, body=step, **params)
    carry = Batch(batch.size, looping.mapped[:carries]).spread(results[:carries], s)
    return [*carry, *(ys.swapaxes(-1, -2, s) for ys in results[carries:])]
