"""How many values of a spectrum to keep."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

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
    keep_degenerate: bool

    def rank(self, sizes: Tensor, s: BackendSession) -> int:
        """How many of the descending magnitudes to keep. A batch keeps what its neediest does."""
        count = sizes.shape[0]
        rank = count if self.max_rank is None else min(self.max_rank, count)
        if sizes.size == 0 or self[1:] == (None, None, False):
            return rank
        try:
            on_host = s.download(sizes)
        except SessionError as error:
            raise SessionError(
                "truncation: with atol, rtol or keep_degenerate the shape of the result depends on "
                "values, which vmap and compile do not have; truncate by max_rank alone"
            ) from error
        values = on_host.to_numpy().astype(np.float64).reshape(count, -1)
        if self.atol is not None or self.rtol is not None:
            cutoff = np.maximum(self.atol or 0, (self.rtol or 0) * values[0])
            rank = min(rank, max(1, int((values > cutoff).sum(0).max())))
        if not self.keep_degenerate or rank in (0, count):
            return rank
        # Rounding splits a multiplet by an amount set by the largest value; a truncation further
        # up a program splits it in proportion to its own.
        eps = epsilon(sizes.dtype)
        apart = values[:-1] - values[1:] > eps**0.5 * values[:-1] + 8 * eps * values[0]
        cuts = np.flatnonzero(apart[:rank].all(1))
        return int(cuts[-1]) + 1 if cuts.size else rank


def cutoff_option(op: str, what: str, value: float | None) -> float | None:
    """A tolerance, refused if it is negative."""
    if value is not None and (value := as_finite(op, what, value)) < 0:
        raise InvalidArgumentError(f"{op}: {what} must not be negative, got {value}")
    return value


def truncation(
    op: str, max_rank: int | None, atol: float | None, rtol: float | None, keep_degenerate: bool
) -> Truncation:
    """Check the options of a truncation."""
    if max_rank is not None and (max_rank := as_int(op, "max_rank", max_rank)) < 0:
        raise InvalidArgumentError(f"{op}: max_rank must not be negative, got {max_rank}")
    cutoffs = cutoff_option(op, "atol", atol), cutoff_option(op, "rtol", rtol)
    return Truncation(max_rank, *cutoffs, as_flag(op, "keep_degenerate", keep_degenerate))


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
