"""The exact static types of `cond`, `while_loop` and `scan`."""

# mypy: disallow-any-expr

from typing import TypeAlias, TypeVar, assert_type

import tenferro as tn
from tenferro import BackendSession, TypedTensor, bool_, float32, int32

F = TypeVar("F", bound=tn.Floating)
State: TypeAlias = tuple[TypedTensor[int32], TypedTensor[float32]]


def step(
    state: State, x: TypedTensor[float32], s: BackendSession
) -> tuple[State, TypedTensor[bool_]]:
    return (state[0].add(1, s), state[1].add(x, s)), x.gt(0, s)


def tick(x: TypedTensor[F], _: None, s: BackendSession) -> tuple[TypedTensor[F], None]:
    return x.exp(s), None


def flow(
    state: State, x: TypedTensor[float32], pred: TypedTensor[bool_], s: BackendSession
) -> None:
    picked = tn.cond(pred, lambda v, s: v[1].exp(s), lambda v, s: x, state, s)
    assert_type(picked, TypedTensor[float32])
    last = tn.while_loop(lambda v, s: v[0].lt(3, s), lambda v, s: step(v, x, s)[0], state, s)
    assert_type(last, State)
    assert_type(tn.scan(step, state, x, s, reverse=True), tuple[State, TypedTensor[bool_]])
    sums = tn.scan(lambda c, v, s: (c.add(v, s), c.cast(int32, s)), x, x, s)
    assert_type(sums, tuple[TypedTensor[float32], TypedTensor[int32]])


def generic(x: TypedTensor[F], s: BackendSession) -> None:
    assert_type(tn.scan(tick, x, None, s, length=3)[0], TypedTensor[F])
    assert_type(tn.cond(True, lambda v, s: v.sin(s), lambda v, s: v, x, s), TypedTensor[F])
