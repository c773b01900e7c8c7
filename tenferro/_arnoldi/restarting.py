"""What the linear solvers share: cycles that each correct x from its true residual.

A cycle tracks the residual by a recurrence, which drifts from b - A x by rounding. So the residual
is computed after each, and the next cycle starts from it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from tenferro_typed.errors import InvalidArgumentError, NumericalError
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .vectors import Limits

Product: TypeAlias = Callable[[Tensor], Tensor]
"""An operator that is bound to a session."""

Cycle: TypeAlias = Callable[[Tensor, float, int], tuple[Tensor, int]]
"""`cycle(r, tol, max_steps)` gives a d with ‖r - A d‖ ≤ tol if it can, and its steps. ‖r‖ is 1."""


class Solved(NamedTuple):
    """operator(x) ≈ b, for flat vectors."""

    x: Tensor
    residual: float
    steps: int


def length(x: Tensor, s: BackendSession) -> float:
    """‖x‖."""
    return float(s.item(x.norm(None, s)))


def restarted(
    op: str,
    cycle: Cycle,
    product: Product,
    b: Tensor,
    start: Tensor | None,
    limits: Limits,
    s: BackendSession,
    *,
    fix: str,
) -> Solved:
    """Run cycles until ‖b - A x‖ ≤ tol ‖b‖. `fix` is the advice for when they gain nothing."""
    residual = size = length(b, s)
    for name, norm in (("b", size), ("the start", 0 if start is None else length(start, s))):
        if not math.isfinite(norm):
            raise InvalidArgumentError(f"{op}: {name} must be finite; its norm is {norm}")
    if size == 0:
        return Solved(b, 0.0, 0)

    def rest(x: Tensor) -> tuple[Tensor, float]:
        r = b.sub(product(x), s)
        if not math.isfinite(norm := length(r, s)):
            raise NumericalError(f"{op}: the operator gave inf or NaN, or the solution overflows")
        return r, norm

    x, r, steps, before = start, b, 0, math.inf
    if x is not None:
        r, residual = rest(x)
    while limits.tol < residual / size and residual < before and steps < limits.max_steps:
        tol, before = limits.tol * (size / residual), residual
        # One name for the residual and its correction, so that neither outlives its use.
        r = r.div(residual, s)
        r, taken = cycle(r, tol, limits.max_steps - steps)
        r, steps = r.mul(residual, s), steps + taken
        x = r if x is None else x.add(r, s)
        r, residual = rest(x)
    if limits.must_converge and residual / size > limits.tol:
        advice = fix if steps < limits.max_steps else "raise max_steps or the tolerance"
        raise NumericalError(
            f"{op}: the residual is still {residual:.3g} after {steps} steps, where b's norm is "
            f"{size:.3g}; {advice}"
        )
    return Solved(b.full_like(0, s) if x is None else x, residual, steps)
