"""`dot_general`, whose batch axes lead in StableHLO and trail in ours."""

from __future__ import annotations

from tenferro_typed.dtypes import compute_dtype
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import products as p
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor

from .syntax import choice, dimension_numbers
from .writer import Rules, Writer

_HIGHEST = choice("precision", "HIGHEST")
HIGHEST_PRECISION = f"[{_HIGHEST}, {_HIGHEST}]"


def _dot_general(w: Writer, call: Call, *operands: Tensor) -> Tensor:
    lhs_summed, rhs_summed, lhs_batch, rhs_batch = call.params["config"]
    (shape, dtype), batch = call.result, len(lhs_batch)
    free = len(shape) - batch
    product = w.op(
        "dot_general",
        [x.conj(w) if conj else x for x, conj in zip(operands, call.params["conj"], strict=True)],
        TensorSpec(shape[free:] + shape[:free], compute_dtype(dtype)),
        dot_dimension_numbers=dimension_numbers(
            "dot",
            lhs_batching_dimensions=lhs_batch,
            rhs_batching_dimensions=rhs_batch,
            lhs_contracting_dimensions=lhs_summed,
            rhs_contracting_dimensions=rhs_summed,
        ),
        precision_config=HIGHEST_PRECISION,
    )
    return product.cast(dtype, w).transpose((*range(batch, len(shape)), *range(batch)), w)


RULES: Rules = {p.dot_general: _dot_general}
