"""Which products are left to BLAS, on a system where it has hardware that we cannot use."""

from __future__ import annotations

import math

from tenferro_typed.dtypes import complex64, complex128, float32, float64
from tenferro_typed.primitive import Call, call_of
from tenferro_typed.primitives import products

from ..builder import Machine

_DTYPES = (float32, float64, complex64, complex128)
# A thinner product is bound by memory, and NumPy may have to copy its operands first.
_THINNEST = 16


def suits_blas(call: Call, machine: Machine) -> bool:
    """Whether each matrix product of a `dot_general` or `paired_product` is large enough."""
    least = machine.target.system.blas_volume
    if least == math.inf or call.result.dtype not in _DTYPES:
        return False
    if call.primitive is products.paired_product:
        swapped, params, _ = products.as_dot_general(call.params["labels"])
        operands = call.operands[::-1] if swapped else call.operands
        call = call_of(products.dot_general, *operands, **dict(params))
    (lhs, rhs), config = call.operands, call.params["config"]
    rows, columns = products.free_axes(config, lhs.ndim, rhs.ndim)
    groups = (lhs, rows), (rhs, columns), (lhs, config[0])
    sides = [math.prod([x.shape[axis] for axis in axes]) for x, axes in groups]
    return min(sides) >= _THINNEST and math.prod(sides) >= least
