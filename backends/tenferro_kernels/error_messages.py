"""How a backend words its refusal of one matrix in a batch."""

from __future__ import annotations

import numpy as np

from tenferro_typed.errors import NumericalError
from tenferro_typed.primitive import Call

NOT_FINITE = "holds inf or NaN"
RIGHT_SIDE_NOT_FINITE = f"has a right-hand side that {NOT_FINITE}"
NOT_CONVERGED = "could not be decomposed: LAPACK did not converge"
NOT_DEFINITE = "is not positive definite"
SINGULAR = "is singular; `lstsq` and `pinv` accept that"


def refusal(call: Call, entry: int, reason: str) -> NumericalError:
    """The error for a linalg call's matrix number `entry`, counted in column-major order."""
    batch = call.operands[0].shape[2:]
    index = tuple(map(int, np.unravel_index(entry, batch, "F")))
    where = f" at batch index {index}" if batch else ""
    return NumericalError(f"{call.primitive}: the matrix{where} {reason}")
