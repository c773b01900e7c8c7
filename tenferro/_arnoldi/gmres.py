"""GMRES: the x of least residual in a Krylov space (Saad and Schultz, 1986).

With the Arnoldi relation A V = V₊ H₊ from a unit r, the correction V y leaves the residual
V₊ (e₁ - H₊ y). The least of these is along the unit row q with q H₊ = 0, and has the length |q₁|.
A new column (h, η) of H₊ turns q into (-η q, q h), scaled to length 1. So a step learns its
residual from one short product, and y is solved for once in a cycle.

A preconditioner M acts on the right, as A M u = b with x = M u, which leaves the residual as it is.
"""

from __future__ import annotations

import math

import numpy as np

from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array, quiet

from .._gaps import epsilon
from .basis import Basis
from .restarting import Product, Solved, restarted
from .vectors import Limits

RESTART = 30
# A basis this far from orthogonal leaves a residual within a few percent of the least.
_LOSS = 1e-3
_FIX = (
    "it has stopped falling, so the operator may be singular; else raise restart or tol, or give "
    "a preconditioner"
)


def solve(
    op: str,
    limits: Limits,
    product: Product,
    b: Tensor,
    start: Tensor | None,
    preconditioner: Product | None,
    s: BackendSession,
    *,
    restart: int = RESTART,
    fix: str = _FIX,
) -> Solved:
    """Restarted GMRES on values, with a basis of at most `restart` vectors."""
    inverse = preconditioner or (lambda x: x)
    basis: Basis | None = None

    def operator(x: Tensor, s: BackendSession) -> Tensor:
        return product(inverse(x))

    def cycle(r: Tensor, tol: float, max_steps: int) -> tuple[Tensor, int]:
        nonlocal basis
        if basis is None:
            capacity = min(restart, max_steps)
            basis = Basis(op, operator, r, s, capacity=capacity, tol=tol, loss=_LOSS)
        else:
            basis.renew(r)
        _extend(basis, tol, min(basis.capacity, max_steps))
        weights = quiet().run(_least_squares, basis.hessenberg, epsilon(b.dtype))
        return inverse(basis.combined(weights)), basis.count

    return restarted(op, cycle, product, b, start, limits, s, fix=fix)


def _extend(basis: Basis, tol: float, count: int) -> None:
    """Grow a new basis to `count` vectors, or until the least residual is `tol`."""
    q = np.zeros(count + 1, basis.hessenberg.dtype)
    q[0] = 1
    for k in range(1, count + 1):
        basis.extend()
        if basis.is_invariant:
            return
        column = basis.hessenberg[:, -1]
        along, rest = q[:k].dot(column[:k]), float(column[k].real)
        size = math.hypot(abs(along), rest)
        q[:k] *= -rest / size
        q[k] = along / size
        if abs(q[0]) <= tol:
            return


def _least_squares(hessenberg: Array, eps: float) -> Array:
    """The shortest y that minimises ‖e₁ - H₊ y‖, so that a singular operator does no harm."""
    return np.linalg.lstsq(hessenberg, np.eye(len(hessenberg), 1)[:, 0], rcond=eps)[0]
