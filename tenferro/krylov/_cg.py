"""Conjugate gradients, for a Hermitian positive definite A (Hestenes and Stiefel, 1952).

Each step minimises the error's A-norm along a direction p, and the directions are A-orthogonal.
With a preconditioner M, and rho = <r, M r>:

    p ← M r + (rho / the last rho) p,    alpha = rho / <p, A p>,
    x ← x + alpha p,                     r ← r - alpha A p.

This is the Lanczos process with its tridiagonal matrix factored as it grows, so no basis is kept.
"""

from __future__ import annotations

import cmath

from tenferro_typed.errors import NumericalError
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._arnoldi.restarting import Product, Solved, length, restarted
from .._arnoldi.vectors import Limits
from .._gaps import epsilon

# The steps in which the operator is tested for symmetry, at the price of a few more sums.
_CHECKED_STEPS = 6
_FIX = "it has stopped falling, so the operator may be singular; else raise tol"


def solve(
    op: str,
    limits: Limits,
    product: Product,
    b: Tensor,
    start: Tensor | None,
    preconditioner: Product | None,
    s: BackendSession,
) -> Solved:
    """Conjugate gradients on values."""
    noise = max(4 * limits.tol, epsilon(b.dtype) ** 0.5)

    def inner(x: Tensor, y: Tensor) -> complex:
        return complex(s.item(x.vdot(y, s)))

    def positive(what: str, x: Tensor, image: Tensor) -> float:
        value = inner(x, image)
        if not cmath.isfinite(value):
            raise NumericalError(f"{op}: the {what} gave inf or NaN")
        if not value.real > abs(value.imag):
            raise NumericalError(
                f"{op}: the {what} is not Hermitian and positive definite: <x, {what}(x)> is "
                f"{value if value.imag else value.real:.3g} for some x; use gmres"
            )
        return value.real

    def check_hermitian(pairs: list[tuple[Tensor, Tensor]], scale: float) -> None:
        (x, x_image), (y, y_image) = pairs[0], pairs[-1]
        gap = abs(inner(x, y_image) - inner(x_image, y)) / length(x, s) / length(y, s)
        if gap > noise * scale:
            raise NumericalError(
                f"{op}: the operator is not Hermitian: <x, operator(y)> and <operator(x), y> "
                f"differ by {gap:.3g} for unit vectors; use gmres, or raise tol if that is noise"
            )

    def cycle(r: Tensor, tol: float, max_steps: int) -> tuple[Tensor, int]:
        x = p = r.full_like(0, s)
        rho, square, scale, steps = 1.0, 1.0, 0.0, 0
        latest: list[tuple[Tensor, Tensor]] = []
        while square > tol * tol and steps < max_steps:
            z, before = r if preconditioner is None else preconditioner(r), rho
            rho = square if preconditioner is None else positive("preconditioner", r, z)
            p = z.add(p.mul(rho / before, s), s)
            image, steps = product(p), steps + 1
            alpha = rho / positive("operator", p, image)
            latest = [*latest[-1:], (p, image)] if steps <= _CHECKED_STEPS else []
            if latest:
                scale = max(scale, length(image, s) / length(p, s))
            if len(latest) == 2:
                check_hermitian(latest, scale)
            x, r = x.add(p.mul(alpha, s), s), r.sub(image.mul(alpha, s), s)
            square = inner(r, r).real
        return x, steps

    return restarted(op, cycle, product, b, start, limits, s, fix=_FIX)
