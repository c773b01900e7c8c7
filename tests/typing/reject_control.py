"""Mistakes with `cond`, `while_loop` and `scan`."""

# The variables are declared and never assigned, since this file is only checked.
# ruff: noqa: F821

from collections.abc import Callable
from typing import TypeAlias

import tenferro as tn
from tenferro import BackendSession, TypedTensor

Narrow: TypeAlias = TypedTensor[tn.float32]
Wide: TypeAlias = TypedTensor[tn.float64]

s: BackendSession
x: Narrow
wide: Wide
pred: TypedTensor[tn.bool_]
same: Callable[[Narrow, BackendSession], Narrow]
widen: Callable[[Narrow, BackendSession], Wide]
test: Callable[[Narrow, BackendSession], TypedTensor[tn.bool_]]
step: Callable[[Narrow, Narrow, BackendSession], tuple[Narrow, Wide]]
drifting: Callable[[Narrow, Narrow, BackendSession], tuple[Wide, Wide]]


def flow() -> None:
    tn.cond(x, same, same, x, s)
    tn.cond(pred, same, same, wide, s)
    tn.cond(pred, same, same, x)
    tn.cond(pred, same, same, x, s).add(wide, s)
    tn.while_loop(same, same, x, s)
    tn.while_loop(test, widen, x, s)
    tn.while_loop(test, same, wide, s)
    tn.scan(step, x, wide, s)
    tn.scan(drifting, x, x, s)
    tn.scan(same, x, x, s)
    tn.scan(step, x, x, s)[1].add(x, s)
