"""Krylov methods for `fixed_point`, where the derivative J of a step has eigenvalues near ±1.

A derivative solves u = J u + source, which GMRES does whatever J's eigenvalues are.

The fixed point itself is not left to Newton's method, which is as glad of one that repels: from
a power iteration it may give the second eigenvector. Instead a *leap* takes N steps at once of the
iteration linearised at z,

    z ← z + (1 + J + ... + Jᴺ⁻¹) f,    f = step(z) - z,

in the Krylov space of f, where J is a small matrix. So it goes where the plain iteration would.
Its steps are taken in pairs, which turns a slowly dying oscillation into a slow drift.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from tenferro_typed.dtypes import Complex, float32, float64, real_dtype
from tenferro_typed.errors import NumericalError, TenferroError
from tenferro_typed.ops.movement import concatenate
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array, quiet

from .._arnoldi import gmres
from .._arnoldi.basis import Basis
from .._arnoldi.restarting import length
from .._arnoldi.vectors import Limits
from .._gaps import epsilon

Step = Callable[..., Sequence[Tensor]]

_OP = "fixed_point"
_CAPACITY = 30
# A step that contracts well needs only short cycles of GMRES, which keep few vectors.
_SHORT, _SHORT_STEPS = 4, 48
# How far a leap may first go, beside the length of z, and the defect that it may leave, beside f.
_RADIUS, _DEFECT = 0.25, 0.05


class Coordinates:
    """Tensors of any float dtypes as one real vector, since a step need not be holomorphic.

    `scale` has an entry for each example of a batch, by which that example is divided.
    """

    def __init__(self, like: Sequence[Tensor], scale: Tensor, s: BackendSession) -> None:
        self._specs, self._s = [x.spec for x in like], s
        is_double = any(real_dtype(x.dtype) is float64 for x in like)
        self.dtype = float64 if is_double else float32
        self._scale = scale.gt(0, s).where_select(scale, 1, s).cast(self.dtype, s)
        self.examples = scale.size

    def vector(self, tensors: Sequence[Tensor]) -> Tensor:
        s, parts = self._s, []
        for x in tensors:
            for part in (x.real(s), x.imag(s)) if issubclass(x.dtype, Complex) else (x,):
                parts.append(part.cast(self.dtype, s).div(self._scale, s).reshape((x.size,), s))
        return concatenate(parts, 0, s) if parts[1:] else parts[0]

    def tensors(self, vector: Tensor) -> list[Tensor]:
        s, found, stop = self._s, [], 0
        for shape, dtype in self._specs:
            parts: list[Tensor] = []
            for _ in range(2 if issubclass(dtype, Complex) else 1):
                start, stop = stop, stop + math.prod(shape)
                part = vector.slice((start,), (stop,), s).reshape(shape, s)
                parts.append(part.mul(self._scale, s).cast(dtype, s))
            found.append(parts[0].add(parts[1].mul(1j, s), s) if parts[1:] else parts[0])
        return found

    def through(self, step: Step) -> Callable[[Tensor], Tensor]:
        """A step as a function of vectors."""
        return lambda x: self.vector(step(*self.tensors(x)))


def solved(
    derivative: Step,
    source: Sequence[Tensor],
    coordinates: Coordinates,
    rtol: float,
    max_steps: int,
    s: BackendSession,
) -> Sequence[Tensor]:
    """GMRES's best u with u = derivative(u) + source."""
    b, apply = coordinates.vector(source), coordinates.through(derivative)
    if not 0 < (size := length(b, s)) < math.inf:
        return source
    # The whole residual may lie in one example.
    tol, u = max(rtol / 4 / math.sqrt(coordinates.examples), 4 * epsilon(b.dtype)), None
    for restart, steps in ((_SHORT, min(_SHORT_STEPS, max_steps)), (gmres.RESTART, max_steps)):
        limits = Limits(tol, steps, must_converge=False)
        u, residual, _ = gmres.solve(
            _OP, limits, lambda v: v.sub(apply(v), s), b, u, None, s, restart=restart
        )
        if residual <= tol * size:
            break
    assert u is not None
    return coordinates.tensors(u)


class Leaps:
    """Leaps of one iteration. They may go further once its linearisation has proved good."""

    def __init__(self, step: Step, s: BackendSession) -> None:
        self._step: Step = lambda *z: step(*step(*z))
        self._s, self._radius = s, _RADIUS

    def __call__(self, z: Sequence[Tensor], coordinates: Coordinates) -> Sequence[Tensor] | None:
        """A much later iterate than z, if one can be foreseen."""
        try:
            return self._leap(z, coordinates)
        except TenferroError:
            # The step was tried outside its domain, which the plain iteration may never leave.
            self._radius /= 4
            return None

    def _leap(self, tensors: Sequence[Tensor], coordinates: Coordinates) -> Sequence[Tensor] | None:
        s, step, z = self._s, coordinates.through(self._step), coordinates.vector(tensors)
        image, size = step(z), length(z, s) / math.sqrt(coordinates.examples)
        f, noise = image.sub(z, s), math.sqrt(epsilon(z.dtype))
        if not (0 < (change := length(f, s)) < math.inf and size):
            return None

        # By differences, since a step that is not being differentiated may have no derivative.
        def derivative(v: Tensor, s: BackendSession) -> Tensor:
            return step(z.add(v.mul(noise * size, s), s)).sub(image, s).div(noise * size, s)

        basis = Basis(_OP, derivative, f, s, capacity=_CAPACITY, tol=noise)
        while not (basis.is_full or basis.is_invariant):
            basis.extend()
        count, total, last = quiet().run(_geometric_sum, basis, self._radius * size / change)
        if count < _CAPACITY:
            return None
        z = z.add(basis.combined(total * change), s)
        image = step(z)
        miss = length(image.sub(z, s).sub(basis.combined(last * change), s), s)
        if not math.isfinite(miss):
            raise NumericalError(f"{_OP}: the step gave inf or NaN")
        self._radius = (
            4 * self._radius if miss < 2 * _DEFECT * change else min(self._radius, _RADIUS)
        )
        return coordinates.tensors(image)


def _geometric_sum(basis: Basis, longest: float) -> tuple[int, Array, Array]:
    """N, (1 + H + ... + Hᴺ⁻¹) e₁ and Hᴺ e₁, for the greatest power of two that can be trusted."""
    count, power, total = 1, basis.projection, np.eye(basis.count)[0]
    while count < 2**40:
        doubled = total + power @ total
        if not (np.linalg.norm(doubled) <= longest and abs(basis.coupling @ doubled) <= _DEFECT):
            break
        count, power, total = 2 * count, power @ power, doubled
    return count, total, power[:, 0]
