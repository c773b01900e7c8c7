"""Square linear systems. A pivot that is exactly zero is a `NumericalError`."""

from __future__ import annotations

from tenferro_typed.ops.dispatch import named
from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.matrices import (
    identity_like,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import as_flag
from tenferro_typed.tensor import TypedTensor

from .._signatures import E
from .._tracing.layers import takes_layers
from ._calling import checked_shape, solved


@takes_layers
@named
def solve(a: TypedTensor[E], b: TypedTensor[E], session: BackendSession) -> TypedTensor[E]:
    """x with a x = b. With one axis fewer than a, b is a vector.

    Σ a[i, j, ...] x[j, r, ...] = b[i, r, ...].

    >>> a = tn.TypedTensor.from_list([[2, 1], [0, 4]], tn.float64)
    >>> b = tn.TypedTensor.from_list([4, 8], tn.float64)
    >>> tn.linalg.solve(a, b, s).to_list()
    [1.0, 2.0]
    """
    return solved("solve", a, b, session, lambda columns: session.apply(linalg.solve, a, columns))


@takes_layers
@named
def triangular_solve(
    a: TypedTensor[E],
    b: TypedTensor[E],
    session: BackendSession,
    *,
    lower: bool = False,
    adjoint: bool = False,
    unit_diagonal: bool = False,
) -> TypedTensor[E]:
    """x with t x = b, where t is the upper triangle of a, or the `lower` one.

    `adjoint` solves tᴴ x = b, and `unit_diagonal` takes ones for the diagonal of t.

    >>> a = tn.TypedTensor.from_list([[2, 1], [99, 4]], tn.float64)
    >>> b = tn.TypedTensor.from_list([4, 8], tn.float64)
    >>> tn.linalg.triangular_solve(a, b, s).to_list()
    [1.0, 2.0]
    """
    op, given = (
        "triangular_solve",
        {"lower": lower, "adjoint": adjoint, "unit_diagonal": unit_diagonal},
    )
    form = {name: as_flag(op, name, flag) for name, flag in given.items()}
    return solved(
        op,
        a,
        b,
        session,
        lambda columns: session.apply(linalg.triangular_solve, a, columns, **form),
    )


@takes_layers
@named
def inv(a: TypedTensor[E], session: BackendSession) -> TypedTensor[E]:
    """The inverse. To apply it to a few vectors, `solve` is quicker and more accurate."""
    checked_shape("inv", a, session, square=True)
    return session.apply(linalg.solve, a, identity_like(a, session))
