"""Functions of matrices.

For Hermitian A = V Λ Vᴴ and E = Vᴴ δA V, the formula of Daleckii and Krein is

    Vᴴ f(A + δA) V = f(Λ) + f[i, j] Eᵢⱼ + Σₖ f[i, k, j] Eᵢₖ Eₖⱼ + O(E³),

where the divided differences of f over the eigenvalues become derivatives as those meet. With
V and Λ constant and δA the displacement, that gives two derivatives whatever values repeat.
"""

from __future__ import annotations

from collections.abc import Callable

from tenferro_typed.errors import (
    InvalidArgumentError,
    ShapeMismatchError,
)
from tenferro_typed.ops.dispatch import named, tensor_argument, unary
from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.math import absorbing_mul
from tenferro_typed.primitives.matrices import (
    adjoint_times,
    as_dtype,
    by_row,
    hermitian_part,
    identity_like,
    scaled,
    times,
    times_adjoint,
    transposed,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import as_int
from tenferro_typed.tensor import Tensor, TypedTensor

from .._gaps import epsilon, largest
from .._signatures import E
from .._tracing.layers import takes_layers
from ..ad import jvp
from ..ad._taylor import displacement
from ._calling import checked_shape
from ._solving import inv

_Function = Callable[[Tensor, BackendSession], Tensor]
_TOO_DEEP = "hermitian_function: has derivatives to second order; `expm` has them to any"


@takes_layers
def expm(a: TypedTensor[E], session: BackendSession) -> TypedTensor[E]:
    """The matrix exponential, Σ aᵏ / k!."""
    return unary(linalg.expm, tensor_argument("expm", a), session)


@takes_layers
@named
def matrix_power(a: TypedTensor[E], n: int, session: BackendSession) -> TypedTensor[E]:
    """aⁿ for an integer n, by repeated squaring. A negative n takes `inv` first.

    Otherwise inf and NaN pass through, as in any product.
    """
    op, s = "matrix_power", session
    checked_shape(op, a, s, square=True)
    n = as_int(op, "n", n)
    if n == 0:
        return identity_like(a.stop_gradient(s), s).contiguous(s)
    base: Tensor = a if n > 0 else inv(a, s)
    power = base
    for bit in f"{abs(n):b}"[1:]:
        power = times(power, power, s)
        if bit == "1":
            power = times(power, base, s)
    return power.contiguous(s)


def _derivatives(f: _Function, x: Tensor, s: BackendSession) -> tuple[Tensor, Tensor]:
    ones = x.ones_like(s)
    return jvp(lambda y, inner: jvp(f, y, ones, inner)[1], x, ones, s)


def _weighted(weights: Tensor, x: Tensor, s: BackendSession) -> Tensor:
    """A zero stays zero where f has an infinite slope, as `sqrt` has at 0."""
    return s._binary(absorbing_mul, x, weights)


def _corrections(f: _Function, values: Tensor, y: Tensor, e: Tensor, s: BackendSession) -> Tensor:
    """The terms of first and second order, in memory of order n²."""
    eps = epsilon(values.dtype)
    y, slope, bend = (as_dtype(x, e.dtype, s) for x in (y, *_derivatives(f, values, s)))

    def across(x: Tensor) -> Tensor:
        return by_row(x, s).sub(x, s)

    def both(x: Tensor) -> Tensor:
        return by_row(x, s).add(x, s)

    def size(x: Tensor) -> Tensor:
        return x.stop_gradient(s).abs(s)

    def over_gap(x: Tensor, close: Tensor, limit: Tensor) -> Tensor:
        return close.where_select(limit, x.div(close.where_select(1, gap, s), s), s)

    # No threshold on the gap suits both exp and log. The trapezoid rule replaces the quotient
    # where the two agree within the quotient's own rounding.
    gap = as_dtype(across(values), e.dtype, s)
    trapezoid = both(slope).mul(0.5, s)
    rounding = both(size(y).add(size(values).mul(size(slope), s), s)).mul(4 * eps, s)
    agree = size(across(y).sub(trapezoid.mul(gap, s), s)).le(rounding, s)
    top = largest(values, s)
    alike = size(across(slope)).le(both(size(slope)).mul(eps**0.25, s), s)
    near = alike.logical_or(size(gap).le(top.mul(eps**0.25, s), s), s)
    tied = size(gap).le(both(size(values)).mul(eps**0.5, s).add(top.mul(4 * eps, s), s), s)
    close = agree.logical_and(near, s).logical_or(tied, s)

    first = over_gap(across(y), close, trapezoid.sub(across(bend).mul(gap, s).div(12, s), s))
    doubled = over_gap(
        by_row(slope, s).sub(first, s), close, both(bend).add(by_row(bend, s), s).div(6, s)
    )
    linear = _weighted(first, e, s)
    # f[i, k, j] is (f[i, k] - f[k, j]) / (λᵢ - λⱼ), or else the mean of f[i, i, k] and f[j, j, k].
    apart = times(linear, e, s).sub(times(e, linear, s), s)
    together = times(_weighted(doubled, e, s), e, s).add(
        times(e, _weighted(transposed(doubled, s), e, s), s), s
    )
    return linear.add(over_gap(apart, close, together.mul(0.5, s)), s)


@takes_layers
@named
def hermitian_function(
    a: TypedTensor[E], f: Callable[[Tensor, BackendSession], Tensor], session: BackendSession
) -> TypedTensor[E]:
    """V f(Λ) Vᴴ for the Hermitian matrix (a + aᴴ) / 2 = V Λ Vᴴ.

    `f(values, session)` acts on each real eigenvalue alone, as `TypedTensor.exp` does, and gives
    their dtype or a's. First and second derivatives are exact whatever eigenvalues repeat.
    """
    op, s = "hermitian_function", session
    checked_shape(op, a, s, square=True)
    if not callable(f):
        raise InvalidArgumentError(f"{op}: f must be a function (values, session), got {f!r}")
    values, vectors = s.apply_many(linalg.eigh, a.stop_gradient(s))
    y = tensor_argument(op, f(values, s))
    if y.shape != values.shape or y.dtype not in (values.dtype, a.dtype):
        raise ShapeMismatchError(
            f"{op}: f gave {y.spec} for {values.spec}; it must keep the shape, and give the dtype "
            f"of the values or {a.dtype}, so `cast` a real matrix for a complex f"
        )
    result = times_adjoint(scaled(vectors, y, s), vectors, s)
    # A tensor that belongs to a device, and to no transform, has no derivative.
    if isinstance(a._owner, str):
        return result
    moved = hermitian_part(displacement(a, 2, _TOO_DEEP, s), s)
    e = adjoint_times(vectors, times(moved, vectors, s), s)
    return result.add(
        times_adjoint(times(vectors, _corrections(f, values, y, e, s), s), vectors, s), s
    )
