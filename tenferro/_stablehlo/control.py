"""`cond`, `while_loop` and `scan`. Regions read shared operands from the enclosing scope."""

from __future__ import annotations

import functools

from tenferro_typed.dtypes import int64
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import control as p
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor, TypedTensor

from .syntax import integers
from .writer import Rules, Writer

_ZERO = TypedTensor.scalar(0, int64)


def _cond(w: Writer, call: Call, pred: Tensor, *shared: Tensor) -> list[Tensor]:
    bodies = call.params["on_true"], call.params["on_false"]
    branches = [w.region([], functools.partial(body.run, w, *shared)) for body in bodies]
    return w.op_many("if", [pred], call.results, *branches)


def _while_loop(w: Writer, call: Call, *operands: Tensor) -> list[Tensor]:
    shared = operands[len(call.results) :]
    return w.loop(
        operands[: len(call.results)],
        lambda *state: call.params["keep_going"].run(w, *state, *shared),
        lambda *state: call.params["body"].run(w, *state, *shared),
    )


def _read(w: Writer, stack: Tensor, place: Tensor) -> Tensor:
    shape = stack.shape[1:]
    spec, starts = TensorSpec((1, *shape), stack.dtype), [place, *[_ZERO] * len(shape)]
    piece = w.op("dynamic_slice", [stack, *starts], spec, slice_sizes=integers(spec.shape))
    return piece.reshape(shape, w)


def _written(w: Writer, stack: Tensor, place: Tensor, y: Tensor) -> Tensor:
    operands = [stack, y.unsqueeze(0, w), place, *[_ZERO] * y.ndim]
    return w.op("dynamic_update_slice", operands, stack.spec)


def _scan(w: Writer, call: Call, *operands: Tensor) -> list[Tensor]:
    """A counted loop, with the steps on the first axis, where XLA keeps each one compact."""
    carries, length = call.params["carries"], call.params["length"]
    end = carries + call.params["scanned"]
    xs = [x.moveaxis(-1, 0, w) for x in operands[carries:end]]

    def step(done: Tensor, *state: Tensor) -> list[Tensor]:
        place = done.neg(w).add(length - 1, w) if call.params["reverse"] else done
        pieces = [_read(w, x, place) for x in xs]
        results = call.params["body"].run(w, *state[:carries], *pieces, *operands[end:])
        pairs = zip(state[carries:], results[carries:], strict=True)
        return [done.add(1, w), *results[:carries], *(_written(w, ys, place, y) for ys, y in pairs)]

    state = list(operands[:carries])
    for shape, dtype in call.results[carries:]:
        state.append(_ZERO.cast(dtype, w).broadcast_to((length, *shape[:-1]), w))
    if length:
        state = w.loop([_ZERO, *state], lambda done, *_: [done.lt(length, w)], step)[1:]
    return [*state[:carries], *(ys.moveaxis(0, -1, w) for ys in state[carries:])]


RULES: Rules = {p.cond: _cond, p.while_loop: _while_loop, p.scan: _scan}
