"""The size from which an op is worth a generated kernel."""

from __future__ import annotations

from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives import activations, elementwise, indexing, products, random, shape
from tenferro_typed.primitives import normalization as norms
from tenferro_typed.primitives import reductions as folds

# One NumPy call that is already vectorised: only threads and pooled memory beat it.
_ONE_CALL = 1 << 15
_LEAST: dict[Primitive, int] = {
    # Many NumPy calls each.
    **dict.fromkeys(
        (
            *(norms.softmax, norms.log_softmax, norms.masked_softmax, norms.masked_log_softmax),
            *(norms.layer_norm, norms.rms_norm),
        ),
        256,
    ),
    # One call that is slow per element, or several.
    **dict.fromkeys(
        (
            *(elementwise.exp, elementwise.expm1, elementwise.log, elementwise.log1p),
            *(
                elementwise.sin,
                elementwise.cos,
                elementwise.tanh,
                elementwise.erf,
                elementwise.erfc,
            ),
            *(activations.sigmoid, activations.silu, activations.softplus, activations.mish),
            *(activations.gelu, activations.gelu_tanh),
            *(folds.reduce_var, folds.logsumexp, folds.norm, folds.reduce_sum_squares),
            *(random.random_uniform, random.random_normal, random.random_integers),
        ),
        1 << 10,
    ),
    **dict.fromkeys(
        (
            *(
                folds.reduce_sum,
                folds.reduce_mean,
                folds.reduce_max,
                folds.reduce_min,
                folds.cumsum,
            ),
            *(shape.contiguous, shape.reshape, indexing.gather, indexing.scatter),
            products.dot_general,
            *(elementwise.where_select, elementwise.maximum, elementwise.minimum, activations.relu),
        ),
        1 << 12,
    ),
}


def least_size(call: Call) -> int:
    """The elements that a call's largest tensor must have."""
    return _LEAST.get(call.primitive, _ONE_CALL)
