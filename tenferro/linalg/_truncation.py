"""How many values of a spectrum to keep."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tenferro_typed.errors import (
    InvalidArgumentError,
    SessionError,
)
from tenferro_typed.primitives.matrices import (
    adjoint_times,
    conjugate,
    real_part,
    times,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import as_flag, as_int
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import as_finite

from .._gaps import epsilon
from ..ad._registering import zeros


class Truncation(NamedTuple):
    """Checked options. Each that is given can only lower the rank."""

    max_rank: int | None
    atol: float | None
    rtol: float | None
    max_discarded: float | None
    keep_degenerate: bool

    @property
    def reads_values(self) -> bool:
        """Whether the rank depends on more than the number of values."""
        return self[1:] != (None, None, None, False)

    def limited(self, count: int) -> int:
        """How many of `count` values `max_rank` allows."""
        return count if self.max_rank is None else min(self.max_rank, count)

    def rank(self, sizes: Tensor, s: BackendSession, beyond: Tensor | None = None) -> int:
        """`rank_on_host` of a tensor, which is downloaded only if its values matter."""
        if sizes.size == 0 or not self.reads_values:
            return self.limited(sizes.shape[0])
        others = 0.0 if beyond is None else host_values(beyond, s).ravel()
        return self.rank_on_host(host_values(sizes, s), epsilon(sizes.dtype), others)

    def rank_on_host(
        self, sizes: NDArray[np.floating[Any]], eps: float, beyond: ArrayLike = 0.0
    ) -> int:
        """How many to keep of descending magnitudes `[count, *batch]`, of precision `eps`.

        `beyond` is the norm of any smaller ones that were not computed. A batch keeps what its
        neediest does.
        """
        count = len(sizes)
        if (rank := self.limited(count)) == 0:
            return 0
        values = sizes.astype(np.float64, copy=False).reshape(count, -1)
        if self.atol is not None or self.rtol is not None:
            cutoff = np.maximum(self.atol or 0, (self.rtol or 0) * values[0])
            rank = min(rank, _most_above(values, cutoff))
        enough = count
        if self.max_discarded is not None:
            unit = np.where(values[0] > 0, values[0], 1)
            tails = np.square(values[::-1] / unit).cumsum(0) + np.square(beyond / unit)
            enough = _most_above(tails, self.max_discarded * tails[-1])
        if not self.keep_degenerate:
            return min(rank, enough)
        # Rounding splits a multiplet by an amount set by the largest value; a truncation further
        # up a program splits it in proportion to its own.
        apart = values[:-1] - values[1:] > eps**0.5 * values[:-1] + 8 * eps * values[0]
        ends = np.append(np.flatnonzero(apart.all(1)) + 1, count)
        allowed = ends[ends <= min(rank, ends[ends >= enough][0])]
        return int(allowed[-1]) if allowed.size else rank


def _most_above(values: NDArray[np.float64], cutoff: NDArray[np.float64]) -> int:
    """The most entries that a column of monotonic values has above its cutoff, and at least 1."""
    return max(1, int(np.count_nonzero((values > cutoff).any(1))))


def host_values(sizes: Tensor, s: BackendSession) -> NDArray[np.floating[Any]]:
    """The magnitudes that a truncation chooses from."""
    try:
        return s.download(sizes).to_numpy()
    except SessionError as error:
        raise SessionError(
            "truncation: with atol, rtol, max_discarded or keep_degenerate the shape of the result "
            "depends on values, which vmap and compile do not have; truncate by max_rank alone"
        ) from error


def cutoff_option(op: str, what: str, value: float | None) -> float | None:
    """A tolerance, refused if it is negative."""
    if value is not None and (value := as_finite(op, what, value)) < 0:
        raise InvalidArgumentError(f"{op}: {what} must not be negative, got {value}")
    return value


def truncation(
    op: str,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
) -> Truncation:
    """Check the options of a truncation."""
    if max_rank is not None and (max_rank := as_int(op, "max_rank", max_rank)) < 0:
        raise InvalidArgumentError(f"{op}: max_rank must not be negative, got {max_rank}")
    cutoffs = cutoff_option(op, "atol", atol), cutoff_option(op, "rtol", rtol)
    if (share := cutoff_option(op, "max_discarded", max_discarded)) is not None and share > 1:
        raise InvalidArgumentError(
            f"{op}: max_discarded is a share of the squared norm, from 0 to 1; got {share}"
        )
    return Truncation(max_rank, *cutoffs, share, as_flag(op, "keep_degenerate", keep_degenerate))


def weight_tangent(
    a: Tensor, da: Tensor, values: Tensor, slopes: Tensor, s: BackendSession
) -> Tensor:
    """The tangent of the discarded weight, which is ‖A‖² less the squares of the kept values."""
    whole = real_part(da.mul(conjugate(a, s), s).reduce_sum((0, 1), s), s)
    return whole.sub(slopes.mul(values, s).reduce_sum(0, s), s).mul(2, s)


def outside(basis: Tensor, x: Tensor, s: BackendSession) -> Tensor:
    """x, less its part along orthonormal columns."""
    return x.sub(times(basis, adjoint_times(basis, x, s), s), s)


def moved_source(
    source: Tensor, d_source: Tensor | None, basis: Tensor, d_basis: Tensor, s: BackendSession
) -> Tensor:
    """The tangent of `outside(basis, source)`, but for a part along the basis."""
    turn = times(d_basis, adjoint_times(basis, source, s), s)
    return turn.neg(s) if d_source is None else d_source.sub(turn, s)


def following(dx: Tensor, x: Tensor, basis: Tensor, d_basis: Tensor, s: BackendSession) -> Tensor:
    """dx, with the part along the basis that keeps x orthogonal to it."""
    return dx.sub(times(basis, adjoint_times(d_basis, x, s), s), s)


def with_zeros(
    tangents: Sequence[Tensor | None], operands: Sequence[Tensor], s: BackendSession
) -> list[Tensor]:
    """The tangents, with zeros for `None`."""
    pairs = zip(tangents, operands, strict=True)
    return [zeros(x.spec, s) if tangent is None else tangent for tangent, x in pairs]
