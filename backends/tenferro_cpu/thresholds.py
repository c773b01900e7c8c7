"""The size from which an op is worth a generated kernel."""

from __future__ import annotations

import math

from tenferro_typed.dtypes import Floating
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives import blocks, elementwise, indexing, products, random, shape
from tenferro_typed.primitives import reductions as folds
from tenferro_typed.primitives.sliding import sliding_windows
from tenferro_typed.program import Routine

from .libraries import SERVED

_VIEWS = (shape.transpose, shape.broadcast_in_dim, shape.slice, shape.reverse, sliding_windows)
_TRANSCENDENTAL = (
    *(elementwise.exp, elementwise.expm1, elementwise.log, elementwise.log1p, elementwise.tanh),
    *(elementwise.sin, elementwise.cos, elementwise.erf, elementwise.erfc),
)
_DRAWS = (random.random_uniform, random.random_normal, random.random_integers)
_SLOW_CALLS = (
    *(folds.reduce_sum, folds.reduce_mean, folds.reduce_max, folds.reduce_min, folds.cumsum),
    *(shape.contiguous, shape.reshape, indexing.gather, indexing.scatter, products.dot_general),
    products.paired_product,
    *(elementwise.where_select, elementwise.maximum, elementwise.minimum),
)
_LEAST: dict[Primitive, int] = {
    **dict.fromkeys((*_TRANSCENDENTAL, *_DRAWS), 1 << 10),
    **dict.fromkeys(_SLOW_CALLS, 1 << 12),
    **dict.fromkeys((blocks.block_copy, blocks.grouped_matmul, *blocks.FACTORIZATIONS), 0),
}
# A composite is several NumPy calls. A primitive is one, which only threads and the pool beat.
_COMPOSITE, _PRIMITIVE = 1 << 10, 1 << 15
_NORMALIZING = 64


def least_size(call: Call) -> float:
    """The elements that a call's largest tensor must have."""
    primitive = call.primitive
    if isinstance(primitive, Routine) or primitive in SERVED:
        return 0
    if primitive in _VIEWS:
        return math.inf
    if primitive is elementwise.pow and issubclass(call.result.dtype, Floating):
        return math.inf  # NumPy's is vectorised, and ours calls the C library.
    # Softmax, the norms and their derivatives are each many NumPy calls.
    if primitive.rowwise and call.result.shape == call.operands[0].shape:
        return _NORMALIZING
    return _LEAST.get(primitive, _PRIMITIVE if primitive.decomposition is None else _COMPOSITE)
