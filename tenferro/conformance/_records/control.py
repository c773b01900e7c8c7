"""Records of the ops that take a function. The functions only move values, so all are exact."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from tenferro_typed.dtypes import Scalar
from tenferro_typed.errors import (
    DTypeMismatchError,
    NumericalError,
    RankMismatchError,
    ShapeMismatchError,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array

from ..._control.functions import cond, scan, while_loop
from ..._control.host_call import host_call
from .._drawing import Draw
from .._record import Record, Sample, given, refused

_State: TypeAlias = tuple[Tensor, Tensor, Tensor]


def _pick(divisor: Tensor, x: Tensor, y: Tensor, s: BackendSession, *, above: int = 0) -> Tensor:
    """x if the divisor is `above` a bound, by a branch that divides, and otherwise y."""

    def divided(x: Tensor, s: BackendSession) -> Tensor:
        return divisor.div(divisor, s).eq(1, s).where_select(x, y, s)

    return cond(divisor.gt(above, s), divided, lambda x, s: y, x, s)


def _picks(d: Draw) -> Iterator[Sample]:
    # With 0 the branch that is not taken would raise.
    for divisor in (2, 0):
        yield given(np.array(divisor, np.int32), d.tensor(), d.tensor())


def _pick_edges(d: Draw) -> Iterator[Sample]:
    yield refused(NumericalError, np.array(0, np.int32), d.tensor(), d.tensor(), above=-1)


def _pick_errors(d: Draw) -> Iterator[Sample]:
    x = d.tensor((2, 3))
    yield refused(ShapeMismatchError, np.ones(2, np.int32), x, x)
    yield refused(ShapeMismatchError, np.array(1, np.int32), x, d.tensor((3,)))


def _swap(count: Tensor, x: Tensor, y: Tensor, s: BackendSession) -> tuple[Tensor, ...]:
    """x and y, exchanged `count` times."""

    def step(state: _State, s: BackendSession) -> _State:
        return state[0].sub(1, s), state[2], state[1]

    return while_loop(lambda state, s: state[0].gt(0, s), step, (count, x, y), s)[1:]


def _swaps(d: Draw) -> Iterator[Sample]:
    for count in (0, d.rng.integers(1, 3), 3):
        yield given(np.array(count, np.int32), d.tensor(), d.tensor())


def _swap_errors(d: Draw) -> Iterator[Sample]:
    x, once = d.tensor((2, 3)), np.array(1, np.int32)
    yield refused(ShapeMismatchError, once, x, d.tensor((3,)))
    yield refused(DTypeMismatchError, once, x, np.zeros((2, 3), "u1" if x.dtype != "u1" else "i1"))


def _delay(first: Tensor, xs: Tensor, s: BackendSession, *, reverse: bool) -> Any:
    """Each step gives what the step before it read."""
    return scan(lambda carry, x, s: (x, carry), first, xs, s, reverse=reverse)


def _delayed(first: Array, xs: Array, *, reverse: bool) -> tuple[Array, Array]:
    if reverse:
        last, ys = _delayed(first, xs[..., ::-1], reverse=False)
        return last, ys[..., ::-1]
    joined = np.concatenate([first[..., None], xs], -1)
    return joined[..., -1], joined[..., :-1]


def _delays(d: Draw) -> Iterator[Sample]:
    for length, reverse in ((3, False), (2, True), (0, False)):
        yield given(d.tensor(), d.tensor((*d.shape, length)), reverse=reverse)


def _delay_errors(d: Draw) -> Iterator[Sample]:
    yield refused(ShapeMismatchError, d.tensor((3,)), d.tensor((2, 3)), reverse=False)
    yield refused(RankMismatchError, d.tensor(()), d.tensor(()), reverse=False)


def _turn(x: Array, y: Array) -> tuple[Array, Array]:
    return y.T, x


def _turn_on_host(x: Tensor, y: Tensor, s: BackendSession) -> tuple[Tensor, ...]:
    return host_call(_turn, (TensorSpec(y.shape[::-1], y.dtype), x.spec), [x, y], s)


RECORDS = [
    Record(
        "host_call",
        Scalar,
        _turn,
        lambda d: [given(d.tensor(), d.tensor())],
        function=_turn_on_host,
    ),
    Record(
        "cond",
        Scalar,
        lambda divisor, x, y: x if divisor > 0 else y,
        _picks,
        edges=_pick_edges,
        errors=_pick_errors,
        differentiable=(1, 2),
        function=_pick,
    ),
    Record(
        "while_loop",
        Scalar,
        lambda count, x, y: (y, x) if count % 2 else (x, y),
        _swaps,
        errors=_swap_errors,
        function=_swap,
    ),
    Record(
        "scan",
        Scalar,
        _delayed,
        _delays,
        errors=_delay_errors,
        differentiable=(0, 1),
        function=_delay,
    ),
]
