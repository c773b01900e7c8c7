"""`gmres` and `cg`, as users call them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import as_int

from .._arnoldi import gmres as _gmres
from .._arnoldi.restarting import Solved
from .._arnoldi.vectors import flattened, limits
from .._tracing.layers import keeps_history
from . import _cg
from ._implicit import linear_solve

_V = TypeVar("_V")


class Solution(NamedTuple, Generic[_V]):
    """operator(x) ≈ b."""

    x: _V
    residual: float
    """The length of b - operator(x), computed from x. Under `vmap`, that of the worst example."""
    steps: int
    """The iterations. Each applied the operator once, as did each check of the residual."""


@keeps_history
def gmres(
    operator: Callable[[_V, BackendSession], _V],
    b: _V,
    session: BackendSession,
    *,
    start: _V | None = None,
    preconditioner: Callable[[_V, BackendSession], _V] | None = None,
    restart: int = _gmres.RESTART,
    tol: float | None = None,
    max_steps: int = 10_000,
    must_converge: bool = True,
) -> Solution[_V]:
    """The x with `operator(x, session) = b`, for any linear operator, by restarted GMRES.

    It ends once the residual is at most `tol` (by default the dtype's epsilon to the power 2/3)
    times the length of b. After `max_steps`, or when the residual stops falling, it raises a
    `NumericalError`, or without `must_converge` gives what it has. `preconditioner` is a linear
    operator near the inverse. At most `restart` vectors are kept.

    x has derivatives of every order, by b and by whatever the operator closes over.
    """
    if (restart := as_int("gmres", "restart", restart)) < 1:
        raise InvalidArgumentError(f"gmres: needs a restart of 1 or more, got {restart}")
    solve = functools.partial(_gmres.solve, restart=restart)
    stopping = tol, max_steps, must_converge
    return _solution("gmres", solve, operator, b, start, preconditioner, stopping, session)


@keeps_history
def cg(
    operator: Callable[[_V, BackendSession], _V],
    b: _V,
    session: BackendSession,
    *,
    start: _V | None = None,
    preconditioner: Callable[[_V, BackendSession], _V] | None = None,
    tol: float | None = None,
    max_steps: int = 10_000,
    must_converge: bool = True,
) -> Solution[_V]:
    """As `gmres`, by conjugate gradients, which keep no basis.

    The operator and the preconditioner must be Hermitian and positive definite. One that the
    iteration finds not to be is always a `NumericalError`.
    """
    stopping = tol, max_steps, must_converge
    return _solution("cg", _cg.solve, operator, b, start, preconditioner, stopping, session)


def _solution(
    op: str,
    solve: Callable[..., Solved],
    operator: Callable[..., object],
    b: object,
    start: object,
    preconditioner: Callable[..., object] | None,
    stopping: tuple[float | None, int, bool],
    s: BackendSession,
) -> Solution[Any]:
    flat, space = flattened(op, "b", b, s)
    x, residual, steps = linear_solve(
        op,
        functools.partial(solve, op, limits(op, space.dtype, *stopping)),
        space.operator(operator),
        flat,
        s,
        hermitian=solve is _cg.solve,
        start=None if start is None else space.flatten("the start", start, s),
        preconditioner=(
            None if preconditioner is None else space.operator(preconditioner, "preconditioner")
        ),
    )
    return Solution(space.unflatten(x, s), residual, steps)
