"""The best k eigenvalues of an operator, by the Krylov-Schur method with locking.

A *run* extends a basis from one vector, and restarts it on its best Ritz vectors, until the wanted
ones have converged. Those are then *locked*: they stay as the first columns and count as exact.

A Krylov space holds one vector of each eigenspace, and none that its start lacks. So if k > 1, or
the start's space is invariant, another run begins from a random vector outside the locked ones.
It need not converge. The next vector is v = p(A) start, for a polynomial p whose roots are the Ritz
values, dropped ones included, and whose leading coefficient is one over the product of the rests'
lengths. As v has unit length, the start's weight on an eigenvalue λ is at most 1 / |p(λ)|. Once
that is far less than a random vector has, for every λ that would be among the best, none is left.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tenferro_typed.errors import InvalidArgumentError, NumericalError
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import as_flag, as_int
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array, quiet

from .basis import Basis
from .ritz import HermitianRitz, Ritz, nearest_of_rank, rank_of
from .small import length_of, serially
from .vectors import Limits, Operator, Space, limits

_MISS = 1e-4
"""About the chance that a run from a random vector overlooks an eigenvalue."""
_LONG = 1 << 16
"""From this length of vector, solving the small problem costs little beside a step."""


class Goal(NamedTuple):
    """What a search looks for, and when it stops. Errors open with `op`."""

    op: str
    k: int
    which: str
    limits: Limits
    confined: bool = False
    """Whether the start's Krylov space is all that is searched."""
    tol_name: str = "tol"
    asymmetry: float = 0.0
    """How far from Hermitian the operator may be, beside its size, whatever the tolerance."""

    @property
    def capacity(self) -> int:
        """The columns that the basis needs: a run's, and the locked ones."""
        return 28 + 4 * self.k


def checked_goal(
    op: str,
    space: Space,
    k: int,
    which: str,
    tol: float | None,
    max_steps: int,
    must_converge: bool,
    confined: bool,
) -> Goal:
    """Check the options of a search in a space."""
    stops = limits(op, space.dtype, tol, max_steps, must_converge)
    if not 1 <= (k := as_int(op, "k", k)) <= space.size:
        raise InvalidArgumentError(
            f"{op}: k must be from 1 to {space.size}, the dimension of the vectors; got {k}"
        )
    if k > max_steps:
        raise InvalidArgumentError(f"{op}: max_steps must be at least k, {k}; got {max_steps}")
    return Goal(op, k, which, stops, as_flag(op, "confined", confined))


class Found(NamedTuple):
    """The best values, and the weights that make their vectors from the basis."""

    values: Array
    weights: Array
    left_weights: Array
    """Those of the left singular vectors, or the same again."""
    residuals: Array
    """As the projection gives them."""
    size: float
    """A lower bound on ‖A‖, to which the tolerance is relative."""
    is_converged: bool


class Search:
    """The runs on one basis."""

    def __init__(self, basis: Basis, ritz: type[Ritz], goal: Goal) -> None:
        self._basis, self._ritz, self._goal = basis, ritz, goal
        self._locked = np.zeros(0)
        """The keys of the locked values, best first."""
        self._size, self._least_rest = 0.0, math.inf
        self._fix = f"use `krylov.eigs`, or raise {goal.tol_name} if that is noise"

    def found(self) -> Found:
        """Search until the goal is reached or the steps are spent."""
        basis, goal = self._basis, self._goal
        while True:
            ritz, wanted, is_converged = self._run()
            is_last = not is_converged or not self._may_have_missed(ritz, wanted)
            if not is_last and basis.steps >= goal.limits.max_steps:
                is_last, is_converged = True, False
            if is_last:
                basis.check_hermitian(self._fix, goal.asymmetry)
            values, *best = serially(self._best, ritz, wanted, is_last)
            if is_last:
                residuals = np.abs(basis.coupling @ best[1])
                return Found(values, best[0], best[1], residuals, self._size, is_converged)
            basis.restart(*best)
            self._locked = rank_of(goal.which, values)
            basis.renew_at_random()

    def _best(self, ritz: Ritz, wanted: int, is_last: bool) -> Sequence[Array]:
        """The best k of the locked values and a run's, with their subspace or at last vectors."""
        kept: Sequence[Array] = ()
        if self._locked.size:
            kept = self._with_locked(*ritz.subspace(wanted))
            ritz = self._ritz(kept[0].conj().T @ self._basis.projection @ kept[1], self._goal.which)
        count = min(self._goal.k, len(ritz.values))
        if is_last:
            values, *best = ritz.pairs(count, self._noise)
        else:
            best = list(ritz.subspace(count))
            values = ritz.values[: best[0].shape[1]]
        return [values, *(map(np.matmul, kept, best) if kept else best)]

    @property
    def _noise(self) -> float:
        """The residual of each vector at which all of them together meet the tolerance."""
        return self._goal.limits.tol * self._size / math.sqrt(self._goal.k)

    def _run(self) -> tuple[Ritz, int, bool]:
        """The Ritz values of a run, how many of them are wanted, and whether those converged."""
        basis, goal, locked = self._basis, self._goal, len(self._locked)
        dropped: list[Array] = []
        log_lengths, schedule = 0.0, _Schedule(basis, goal.k - locked)
        while True:
            basis.extend()
            rest = basis.rest
            log_lengths += math.log(rest) if rest else -math.inf
            is_spent = basis.steps >= goal.limits.max_steps
            is_closed = basis.is_invariant or rest <= goal.limits.tol * basis.scale / goal.k
            # The first rest is small for any good start.
            if is_closed or basis.steps > 1:
                self._least_rest = min(self._least_rest, rest)
            if basis.count == locked + 1 and not is_closed:
                # The residual of one vector is its rest.
                schedule.update(math.log(rest / basis.scale / goal.limits.tol))
            if not (is_spent or is_closed or basis.is_full or basis.steps >= schedule.due):
                continue
            ritz = serially(self._ritz, basis.projection[locked:, locked:], goal.which)
            self._size = max(self._size, basis.scale, float(np.abs(ritz.values).max()))
            wanted = self._wanted(ritz)
            if is_closed:
                return ritz, wanted, True
            leading = ritz.subspace(max(wanted, 1))[1]
            residual = float(np.abs(basis.coupling[locked:] @ leading).max())
            remaining = math.log(residual) - math.log(self._noise) if residual else 0.0
            if not wanted:
                roots = np.concatenate([ritz.values, *dropped])
                weight = log_lengths - quiet().run(self._least_growth, ritz, roots)
                remaining = min(remaining, weight - math.log(_MISS / math.sqrt(basis.dimension)))
            if remaining <= 0 or is_spent:
                return ritz, wanted, remaining <= 0
            schedule.update(remaining)
            if basis.is_full:
                basis.check_hermitian(self._fix, goal.asymmetry)
                room = basis.capacity - locked
                kept = ritz.subspace(wanted + (room - wanted) // 3)
                dropped.append(ritz.values[kept[0].shape[1] :] if locked else ritz.values[:0])
                basis.restart(*self._with_locked(*kept))

    def _wanted(self, ritz: Ritz) -> int:
        """How many of a run's values are among the best k. A tie goes to the locked value."""
        k = self._goal.k
        if not self._locked.size:
            return min(k, len(ritz.values))
        ranks = rank_of(self._goal.which, ritz.values[:k]) + 2 * self._noise
        places = np.searchsorted(self._locked, ranks, "right") + np.arange(len(ranks))
        return int(np.count_nonzero(places < k))

    def _least_growth(self, ritz: Ritz, roots: Array) -> float:
        """The least of log |p|, less its leading coefficient, where a value would be wanted."""
        edge = float(self._locked[self._goal.k - 1])
        points = nearest_of_rank(self._goal.which, edge, ritz.values)
        return float(ritz.log_factors(np.unique(points)[:, None], roots).sum(1).min())

    def _may_have_missed(self, ritz: Ritz, wanted: int) -> bool:
        basis, goal = self._basis, self._goal
        if basis.count == basis.dimension or not wanted:
            return False
        if self._locked.size + wanted < goal.k:
            return True
        if goal.confined:
            return False
        if not self._locked.size:
            # Rounding leaks out of an invariant subspace and grows, so a small rest counts too.
            return goal.k > 1 or self._least_rest <= basis.eps**0.25 * self._size
        # This run began at random, so it missed only copies of what it found.
        ranks = rank_of(goal.which, ritz.values[:wanted])
        edge = np.sort(np.concatenate([self._locked, ranks]))[goal.k - 1]
        return bool(ranks[0] + 2 * self._noise < edge)

    def _with_locked(self, *weights: Array) -> Sequence[Array]:
        """Weights of a run's columns, as weights that also keep the locked ones."""
        locked = len(self._locked)
        if not locked:
            return weights
        whole = np.zeros((2, *(locked + extent for extent in weights[0].shape)), weights[0].dtype)
        whole[:, :locked, :locked], whole[:, locked:, locked:] = np.eye(locked), weights
        return list(whole)


def lanczos_search(
    operator: Operator, start: Tensor, goal: Goal, s: BackendSession
) -> tuple[Basis, Found]:
    """A basis that holds the wanted vectors, and their weights in it."""
    basis = Basis(
        goal.op, operator, start, s, capacity=goal.capacity, tol=goal.limits.tol, hermitian=True
    )
    return basis, Search(basis, HermitianRitz, goal).found()


class _Schedule:
    """When to solve the small problem next: most of the way to where convergence is expected."""

    def __init__(self, basis: Basis, least: int) -> None:
        self._basis, self._first = basis, basis.steps
        self.due = self._earliest = basis.steps + least
        self._last: tuple[int, float] | None = None

    def update(self, remaining: float) -> None:
        """Note the logarithm of the factor by which the residual has still to fall."""
        steps, rate = self._basis.steps, 2.5
        if self._last is not None and steps > self._last[0]:
            rate = max((self._last[1] - remaining) / (steps - self._last[0]), 0.01)
        self._last = steps, remaining
        # Convergence speeds up as it goes, so the steps so far bound how far to look ahead.
        wait = min(0.8 * remaining / rate + 0.5, 6 + steps - self._first)
        if self._basis.dimension >= _LONG:
            wait /= 2
        self.due = max(self._earliest, steps + max(int(wait), 1))


def unconverged(goal: Goal, residual: float, size: float, steps: int) -> NumericalError:
    """The error for a search whose steps are spent."""
    cause = f"the residual is still {residual:.3g} after {steps} steps"
    if residual <= goal.limits.tol * size:
        cause = (
            f"the residual is {residual:.3g}, but after {steps} steps a value that the start "
            "lacks, or a repeated one, is not ruled out"
        )
    return NumericalError(
        f"{goal.op}: {cause}; raise max_steps or {goal.tol_name}, or pass must_converge=False"
    )


def check_residuals(goal: Goal, found: Found, residuals: Sequence[float], basis: Basis) -> None:
    """Refuse a result that has not converged, if it must, given the true residuals."""
    if not goal.limits.must_converge:
        return
    worst = max(residuals)
    if not found.is_converged:
        raise unconverged(goal, worst, found.size, basis.steps)
    rounding = 16 * basis.eps * math.sqrt(basis.steps)
    if not worst <= (2 * goal.limits.tol + rounding) * found.size:
        raise NumericalError(
            f"{goal.op}: the residual is {worst:.3g}, though the iteration reached "
            f"{length_of(found.residuals):.3g}; the operator is not linear, or its noise needs a "
            f"higher {goal.tol_name}"
        )
