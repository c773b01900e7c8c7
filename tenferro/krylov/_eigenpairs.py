"""Eigenpairs A X = X Λ as a custom call, and their derivatives from that equation alone.

Write dX = X Ω + Y with Y orthogonal to X, let X⁺ be the pseudo-inverse, and Q = 1 - X X⁺. The parts
of dA X + A dX = dX Λ + X dΛ outside and inside the span of X are

    Q (A - λᵢ) yᵢ = -Q dA xᵢ,        P = X⁺ (dA X + A Y) = Ω Λ - Λ Ω + dΛ.

So each vector costs one linear solve, in which the gaps among the k values do not enter. The rest
is as for a matrix: dλ = diag P, and Ωᵢⱼ = Pᵢⱼ / (λⱼ - λᵢ). If A is Hermitian, X⁺ A Y is zero, so
the values need no solve. The values left out lie to one side of λᵢ, so with the right sign, or
phase, the system is positive definite, or has its spectrum in the right half-plane.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tenferro_typed.dtypes import DType
from tenferro_typed.errors import NumericalError
from tenferro_typed.ops.movement import stack
from tenferro_typed.primitive import Params
from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.matrices import (
    adjoint,
    adjoint_times,
    as_dtype,
    conjugate,
    scaled,
    times,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, host_tensor
from tenferro_typed.tensor_base import is_eager
from tenferro_typed.values import Array

from .._arnoldi import gmres as _gmres
from .._arnoldi.restarting import Product, Solved, length
from .._arnoldi.search import Goal
from .._arnoldi.vectors import Limits
from .._gaps import epsilon, inverse_gaps, real_diagonal
from .._tracing import trees
from ..ad._custom_call import filled
from ..ad._registering import total, zeros
from ..ad._rule import Active, Tangents
from ..ad._transforms import FlatFunction, TapedCall
from . import _cg
from ._implicit import Closed, Iteration, linear_solve

_LEAST_BUDGET = 10_000
"""A good start lets a search end in a few steps, but is of no help to the derivative."""


class Pairs(NamedTuple):
    """Eigenvalues, with flat vectors of unit length."""

    values: Tensor
    vectors: Sequence[Tensor]
    residuals: list[float]
    steps: int
    size: float = 0.0
    """A lower bound on ‖A‖."""


def on_device(values: Array | float, dtype: DType, s: BackendSession) -> Tensor:
    """Numbers of the small problem as a tensor."""
    return s.upload(host_tensor(np.array(values, dtype.numpy), dtype))


def beside(start: object, values: Tensor, s: BackendSession) -> Any:
    """The values as an eager tensor, if the vectors are made of those."""
    if type(start) is not type(values):
        for leaf in trees.flatten_any(start, is_eager)[0]:
            if is_eager(leaf):
                return trees.unflatten(trees.flatten_any(leaf)[1], [values], s)
    return values


class Eigenproblem(Iteration):
    """It takes the start and the parameters, and gives the values, ‖A‖ and the vectors."""

    hermitian = True

    def __init__(self, goal: Goal, function: FlatFunction) -> None:
        super().__init__(goal.op)
        self._goal, self._function = goal, function
        self._residuals, self._steps = [0.0] * goal.k, 0

    def search(self, operator: Closed, start: Tensor, s: BackendSession) -> Pairs:
        """The pairs, on a session that has values."""
        raise NotImplementedError

    def operator(self, parameters: Sequence[Tensor]) -> Closed:
        """The A whose eigenvectors `search` gives."""
        return Closed(self._function, parameters)

    def pairs(self, start: Tensor, parameters: Sequence[Tensor], s: BackendSession) -> Pairs:
        """The pairs, under any transform. With `vmap`, the figures are the worst example's."""
        values, _, *vectors = self(s, start, *parameters)
        return Pairs(values, vectors, self._residuals, self._steps)

    def iterate(self, s: BackendSession, /, *operands: Tensor) -> Sequence[Tensor]:
        found = self.search(Closed(self._function, operands[1:]), operands[0], s)
        self._residuals = list(map(max, self._residuals, found.residuals))
        self._steps = max(self._steps, found.steps)
        return [found.values, on_device(found.size or 1.0, found.values.dtype, s), *found.vectors]

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Tangents:
        operator, vectors = self.operator(operands[1:]), result[2:]
        changes = [operator.jvp(x, tangents[1:], s) for x in vectors]
        if all(change is None for change in changes):
            return [None] * len(result)
        values, *moved = self._response(operator, result, s, *filled(changes, vectors, s))
        return [values, None, *moved]

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        operator, vectors = self.operator(operands[1:]), result[2:]
        # The response is linear, so its reverse pass may be taken at zero, where no solve iterates.
        origin = [zeros(x.spec, s) for x in vectors]
        response = functools.partial(self._response, operator, result)
        pulled = TapedCall(response, origin, [True] * len(origin), s).vjp(
            [cotangent[0], *cotangent[2:]], s
        )
        pairs = zip(vectors, filled(pulled, vectors, s), strict=True)
        parts = [operator.vjp(x, y, active[1:], s) for x, y in pairs]
        return [None, *(total(column, s) for column in zip(*parts, strict=True))]

    def _response(
        self, operator: Closed, result: Sequence[Tensor], s: BackendSession, *changes: Tensor
    ) -> list[Tensor]:
        """dλ and each dxᵢ, from each dA xᵢ."""
        values, size, x = result[0], result[1].stop_gradient(s), stack(result[2:], 1, s)
        dual = x
        if not self.hermitian:
            dual = adjoint(s.apply(linalg.solve, adjoint_times(x, x, s), adjoint(x, s)), s)
        outside = [
            self._outside(operator, value, size, x, dual, change, s)
            for value, change in zip(values.unstack(0, s), changes, strict=True)
        ]
        if not self.hermitian:
            pairs = zip(changes, outside, strict=True)
            changes = tuple(change.add(operator(y, s), s) for change, y in pairs)
        projected = adjoint_times(dual, stack(changes, 1, s), s)
        least = size.abs(s).mul(max(2 * self._goal.limits.tol, epsilon(x.dtype) ** 0.75), s)
        within = times(x, scaled(projected, inverse_gaps(values, values, least, s), s), s)
        dx = within.add(stack(outside, 1, s), s)
        if self.hermitian:
            return [real_diagonal(projected, s), *dx.unstack(1, s)]
        # A vector keeps its length and its phase if it moves only across itself.
        along = conjugate(x, s).mul(dx, s).reduce_sum(0, s)
        return [projected.diagonal(s), *dx.sub(x.mul(along, s), s).unstack(1, s)]

    def _outside(
        self,
        operator: Closed,
        value: Tensor,
        size: Tensor,
        x: Tensor,
        dual: Tensor,
        change: Tensor,
        s: BackendSession,
    ) -> Tensor:
        """yᵢ. The system is scaled to ‖A‖ = 1, and is the identity on the span of X."""
        which, function = self._goal.which, operator.function
        factor = size.ones_like(s).div(size, s).mul(1 if which == "smallest" else -1, s)
        if which == "magnitude":
            fixed = value.stop_gradient(s)
            phase = fixed.eq(0, s).where_select(1, fixed, s).sign(s)
            factor = factor.mul(conjugate(phase, s), s)
        factor, value = as_dtype(factor, x.dtype, s), as_dtype(value, x.dtype, s)

        def system(s: BackendSession, y: Tensor, *parameters: Tensor) -> list[Tensor]:
            value, factor, x, dual, *own = parameters
            inside = _along(x, dual, y, s)
            y = y.sub(inside, s)
            image = function(s, y, *own)[0].sub(y.mul(value, s), s).mul(factor, s)
            return [image.sub(_along(x, dual, image, s), s).add(inside, s)]

        shifted = Closed(system, (value, factor, x, dual, *operator.parameters))
        # Projecting afterwards keeps the tolerance relative to all of dA x, and not to a part of
        # it that may be only rounding.
        source = change.mul(factor.neg(s), s)
        y = linear_solve(self.name, self._solve, shifted, source, s, hermitian=self.hermitian).x
        return y.sub(_along(x, dual, y, s), s)

    def _solve(
        self,
        product: Product,
        b: Tensor,
        start: Tensor | None,
        preconditioner: Product | None,
        s: BackendSession,
    ) -> Solved:
        """A `Solver` for the systems of `_outside`."""
        tol, max_steps, _ = self._goal.limits
        solve = _cg.solve if self.hermitian else _gmres.solve
        stops = Limits(tol, max(max_steps, _LEAST_BUDGET), must_converge=False)
        failure = (
            f"{self.name}: the derivative of a vector was not found; it needs vectors that have "
            "converged, and a gap after the last value, so raise k if that value is repeated"
        )
        try:
            solved = solve(self.name, stops, product, b, start, preconditioner, s)
        except NumericalError as error:
            raise NumericalError(failure) from error
        # A small gap makes the solution long, and its rounding is a floor for the residual.
        size, floor = length(b, s), 64 * epsilon(b.dtype) * length(solved.x, s)
        if solved.residual > min(tol * size + floor, tol**0.5 * size):
            raise NumericalError(f"{failure}; the residual is {solved.residual / size:.3g}")
        return solved


def _along(x: Tensor, dual: Tensor, y: Tensor, s: BackendSession) -> Tensor:
    """X X⁺ y."""
    return times(x, adjoint_times(dual, y.reshape((y.size, 1), s), s), s).reshape(y.shape, s)
