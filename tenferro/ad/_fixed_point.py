"""`fixed_point`, differentiated through its defining equation and not through its iterations.

From z = g(z, x), a tangent solves dz = A dz + B dx, where A and B are g's derivatives at the
solution. A cotangent solves u = A^H u + ct, and then x gets B^H u. Both are fixed points again,
which is what gives higher orders, and both are linear, so GMRES solves them.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from tenferro_typed.custom_calls import BatchedCall
from tenferro_typed.dtypes import real_dtype
from tenferro_typed.errors import InvalidArgumentError, NumericalError
from tenferro_typed.ops.dispatch import check_session
from tenferro_typed.primitive import Params
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import as_flag, as_int
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import as_finite

from .._tracing import trees
from .._tracing.batching import run_batched
from .._tracing.boundary import check_callable
from .._tracing.captures import Pinned
from .._tracing.layers import keeps_history
from .._tracing.rules import Batch, repeated
from ._acceleration import Coordinates, Leaps, solved
from ._custom_call import DifferentiableCall, filled
from ._registering import zeros
from ._rule import Active, Tangents
from ._transforms import FlatFunction, TapedCall, differentiable, flat_jvp, matching, specs_of

_X = TypeVar("_X")
_Z = TypeVar("_Z")

# The steps over which the rate of convergence is measured, and the least between two leaps.
_STRIDE = 20
# A derivative whose change shrinks by this factor in each step does not need GMRES.
_QUICK_RATE = 0.4


class _Limits(NamedTuple):
    rtol: float
    atol: float
    max_steps: int


def _usual_rtol(tensors: Sequence[Tensor]) -> float:
    width = min((real_dtype(x.dtype).itemsize for x in tensors), default=8)
    return {8: 1e-12, 4: 1e-5, 2: 1e-2}[width]


class _FixedPoint(DifferentiableCall):
    """Iterates `step(s, *z, *fixed) -> z`. Its operands are the first z, then the fixed tensors."""

    _is_linear = False

    def __init__(
        self, step: FlatFunction, count: int, limits: _Limits, batch_rank: int = 0
    ) -> None:
        super().__init__("fixed_point")
        self._step, self._count, self._limits, self._batch_rank = step, count, limits, batch_rank

    def _stepper(self, s: BackendSession, fixed: Sequence[Tensor]) -> FlatFunction:
        return lambda *z: self._step(s, *z, *fixed)

    def _size(self, tensors: Sequence[Tensor], s: BackendSession) -> Tensor | None:
        """Each example's largest element, if it has any."""
        tops = [x.abs(s).reduce_max(range(x.ndim - self._batch_rank), s) for x in tensors if x.size]
        if not tops:
            return None
        widest = max((top.dtype for top in tops), key=lambda dtype: dtype.itemsize)
        return functools.reduce(lambda a, b: a.maximum(b, s), (x.cast(widest, s) for x in tops))

    def _excess(self, old: Sequence[Tensor], new: Sequence[Tensor], s: BackendSession) -> float:
        """How far the worst example's change lies above what is allowed."""
        change = self._size([b.sub(a, s) for a, b in zip(old, new, strict=True)], s)
        if change is None or (scale := self._size(new, s)) is None:
            return 0.0
        worst = change.sub(scale.mul(self._limits.rtol, s), s).reduce_max(None, s)
        return float(s.item(worst)) - self._limits.atol

    def run(self, s: BackendSession, *operands: Tensor) -> Sequence[Tensor]:
        z, fixed = operands[: self._count], operands[self._count :]
        if not self._is_linear or (scale := self._size(z, s)) is None:
            return self._iterated(self._stepper(s, fixed), z, s)
        # A linear problem starts at its source.
        no_source = [zeros(x.spec, s) for x in fixed[: self._count]]
        derivative = self._stepper(s, (*no_source, *fixed[self._count :]))

        def step(*u: Tensor) -> list[Tensor]:
            return [x.add(y, s) for x, y in zip(z, derivative(*u), strict=True)]

        if (u := self._if_quick(step, z, s)) is not None:
            return u
        rtol, _, max_steps = self._limits
        u = solved(derivative, z, Coordinates(z, scale, s), rtol, max_steps, s)
        # Plain steps hold GMRES's answer to the limits.
        return self._iterated(step, u, s)

    def _if_quick(
        self, step: FlatFunction, z: Sequence[Tensor], s: BackendSession
    ) -> Sequence[Tensor] | None:
        """The fixed point, unless plain steps converge so slowly that GMRES's dearer ones pay."""
        bound = math.inf
        for _ in range(self._limits.max_steps):
            before, z = z, step(*z)
            if (excess := self._excess(before, z, s)) <= 0:
                return z
            if not excess < bound:
                break
            bound = min(bound, 2 * excess) * _QUICK_RATE
        return None

    def _iterated(
        self, step: FlatFunction, z: Sequence[Tensor], s: BackendSession
    ) -> Sequence[Tensor]:
        max_steps, rtol = self._limits.max_steps, self._limits.rtol or _usual_rtol(z)
        leaps, is_slow, earlier, due = Leaps(step, s), False, math.inf, 3 * _STRIDE
        for steps in range(1, max_steps + 1):
            before, z = z, step(*z)
            excess = self._excess(before, z, s)
            if excess <= 0:
                return z
            if not math.isfinite(excess):
                raise NumericalError(
                    "fixed_point: the iteration, or that of its derivative, reached inf or NaN; "
                    "damp the step so that it contracts"
                )
            if steps % _STRIDE or steps == max_steps:
                continue
            rate, earlier = min(excess / earlier, 1), excess
            if steps >= due and (is_slow or rate ** ((max_steps - steps) / _STRIDE) > rtol):
                scale = self._size(z, s)
                assert scale is not None
                is_slow, later = True, leaps(z, Coordinates(z, scale, s))
                z, due = (z, steps * 3 // 2) if later is None else (later, steps)
        flips = self._excess([x.abs(s) for x in before], [x.abs(s) for x in z], s) <= 0
        raise NumericalError(
            f"fixed_point: after {max_steps} steps the iteration, or that of its derivative, still "
            f"changes by {excess:.3g} too much; "
            + (
                "only signs or phases change, so fix those in the step, or pass up_to_phase=True"
                if flips and not self._is_linear
                else "raise max_steps, rtol or atol, or damp the step so that it contracts"
            )
        )

    def _batched(self, batch: Batch) -> BatchedCall:
        return _EachExample(self, batch), None

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Tangents:
        count, fixed, fixed_tangents = self._count, operands[self._count :], tangents[self._count :]
        source = flat_jvp(self._step, (*result, *fixed), (*[None] * count, *fixed_tangents), s)[1]
        return self._solve(_Tangent, filled(source, result, s), (*result, *fixed), s)

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        count = self._count
        point = (*result, *operands[count:])
        u = self._solve(_Cotangent, filled(cotangent, result, s), point, s)
        return TapedCall(self._step, point, (*[False] * count, *active[count:]), s).vjp(u, s)

    def _solve(
        self,
        kind: type[_Tangent],
        source: Sequence[Tensor],
        point: Sequence[Tensor],
        s: BackendSession,
    ) -> Sequence[Tensor]:
        # A linear problem has no scale of its own, so only the relative tolerance carries over.
        limits = self._limits._replace(rtol=self._limits.rtol or _usual_rtol(source), atol=0.0)
        return s.apply_custom_call(
            kind(self._step, self._count, limits, self._batch_rank), *source, *source, *point
        )


class _Tangent(_FixedPoint):
    """Solves u = A u + source. Its fixed operands are the source, then those of g."""

    _is_linear = True

    def __init__(self, g: FlatFunction, count: int, limits: _Limits, batch_rank: int) -> None:
        super().__init__(self._linear_step, count, limits, batch_rank)
        self._g = g

    def _linear_step(self, s: BackendSession, *operands: Tensor) -> Sequence[Tensor]:
        return self._stepper(s, operands[self._count :])(*operands[: self._count])

    def _derivative(self, s: BackendSession, point: Sequence[Tensor]) -> Callable[..., Tangents]:
        rest = [None] * (len(point) - self._count)
        return lambda u: flat_jvp(self._g, point, (*u, *rest), s)[1]

    def _stepper(self, s: BackendSession, fixed: Sequence[Tensor]) -> FlatFunction:
        source, derivative = fixed[: self._count], self._derivative(s, fixed[self._count :])
        return lambda *u: [
            term if image is None else term.add(image, s)
            for term, image in zip(source, derivative(u), strict=False)
        ]


class _Cotangent(_Tangent):
    """Solves u = A^H u + source. One recording of g serves every iteration."""

    def _derivative(self, s: BackendSession, point: Sequence[Tensor]) -> Callable[..., Tangents]:
        recorded = TapedCall(self._g, point, [at < self._count for at in range(len(point))], s)
        return lambda u: recorded.vjp(u, s, retain=True)


class _EachExample(_FixedPoint):
    """Iterates a batch until every example has converged."""

    def __init__(self, one: _FixedPoint, batch: Batch) -> None:
        count = one._count
        mapped = (*[True] * count, *batch.mapped[count:])

        def step(s: BackendSession, *operands: Tensor) -> Sequence[Tensor]:
            return run_batched(one._step, operands, mapped, batch.size, s)

        super().__init__(step, count, one._limits, one._batch_rank + 1)
        self._batch, self._is_linear = batch, one._is_linear

    def run(self, s: BackendSession, *operands: Tensor) -> Sequence[Tensor]:
        first = zip(operands[: self._count], self._batch.mapped, strict=False)
        z = [x if has_axis else repeated(x, self._batch.size, s) for x, has_axis in first]
        return super().run(s, *z, *operands[self._count :])


def _aligned(new: Tensor, old: Tensor, s: BackendSession) -> Tensor:
    """`new` times the phase that brings it nearest to `old`."""
    overlap = new.vdot(old, s)
    overlap = overlap.ne(0, s).where_select(overlap, 1, s)
    return new.mul(overlap.div(overlap.abs(s).cast(overlap.dtype, s), s), s)


@keeps_history
def fixed_point(
    step: Callable[[_Z, _X, BackendSession], _Z],
    start: _Z,
    x: _X,
    session: BackendSession,
    *,
    rtol: float | None = None,
    atol: float = 0.0,
    max_steps: int = 1000,
    up_to_phase: bool = False,
) -> _Z:
    """The z with `z = step(z, x, session)`, found by iterating from `start`.

    It stops when no element changes by more than `atol` plus `rtol` times the largest element,
    and raises `NumericalError` after `max_steps`. `rtol` is by default 1e-12 in double precision,
    1e-5 in single and 1e-2 in half. An iteration that is too slow for `max_steps` is extrapolated,
    with further calls of `step`. With `up_to_phase`, a step may also change the sign or phase of
    each tensor, as a power iteration does whose leading eigenvalue is not positive.

    The derivative by x is implicit, so memory does not grow with the steps; that by `start` is
    zero. `step` must contract near z, and take every tensor that is being differentiated in x.
    """
    op = "fixed_point"
    check_session(op, session)
    check_callable(op, step)
    first, nesting = differentiable(op, start)
    fixed, structure = trees.flatten(op, x)
    count, specs = len(first), specs_of(first)
    limits = _Limits(
        _usual_rtol(first) if rtol is None else as_finite(op, "rtol", rtol, 0),
        as_finite(op, "atol", atol, 0),
        as_int(op, "max_steps", max_steps),
    )
    if limits.max_steps < 1:
        raise InvalidArgumentError(f"{op}: max_steps must be 1 or more, got {max_steps}")
    pinned, aligns = Pinned(op, step), as_flag(op, "up_to_phase", up_to_phase)

    def flat(s: BackendSession, *operands: Tensor) -> Sequence[Tensor]:
        z, rest = trees.unflatten(nesting, operands[:count], s), operands[count:]
        stepped = pinned(z, trees.unflatten(structure, rest, s), s)
        leaves = matching(op, "the result of step", stepped, specs, nesting)
        return (
            [_aligned(*pair, s) for pair in zip(leaves, operands, strict=False)]
            if aligns
            else leaves
        )

    first = [z.stop_gradient(session) for z in first]
    solution: _Z = trees.unflatten(
        nesting,
        session.apply_custom_call(_FixedPoint(flat, count, limits), *first, *fixed),
        session,
    )
    return solution
