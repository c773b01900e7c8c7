"""Matrix norms."""

from __future__ import annotations

import math
from typing import Literal

from tenferro_typed.errors import (
    InvalidArgumentError,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._signatures import gives_real
from .._tracing.layers import takes_layers
from ._calling import checked_shape
from ._svd import svdvals


@takes_layers
@gives_real
def matrix_norm(
    a: Tensor, session: BackendSession, *, ord: float | Literal["fro", "nuc"] = "fro"
) -> Tensor:
    """A norm of each matrix, or 0 for an empty one.

    `ord` is "fro", "nuc" (the sum of the singular values), 2 (the largest), 1 (the largest sum of
    a column's magnitudes) or inf (of a row's). Negated, the last three take the smallest.

    >>> a = tn.TypedTensor.from_list([[1, 2], [3, 4]], tn.float64)
    >>> [tn.linalg.matrix_norm(a, s, ord=p).item() for p in (1, -1, float("inf"))]
    [6.0, 4.0, 7.0]
    """
    m, n, _ = checked_shape("matrix_norm", a, session)
    choices = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
    if isinstance(ord, bool) or not isinstance(ord, str | int | float) or ord not in choices:
        raise InvalidArgumentError(f"matrix_norm: ord must be one of {choices}, got {ord!r}")
    if ord == "fro" or m * n == 0:
        return a.norm((0, 1), session)
    if isinstance(ord, str):
        return svdvals(a, session).reduce_sum(0, session)
    sizes: Tensor = (
        svdvals(a, session)
        if abs(ord) == 2
        else a.abs(session).reduce_sum(int(abs(ord) > 1), session)
    )
    return sizes.reduce_max(0, session) if ord > 0 else sizes.reduce_min(0, session)
