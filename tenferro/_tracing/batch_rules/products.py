"""A batch of products is one `dot_general`."""

from __future__ import annotations

from tenferro_typed.primitives.products import DotGeneralConfig, dot_general, free_axes
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from ..rules import Batch, batches, move_axis


@batches(dot_general)
def _dot_general(
    s: BackendSession,
    batch: Batch,
    lhs: Tensor,
    rhs: Tensor,
    *,
    config: DotGeneralConfig,
    conj: tuple[bool, bool],
) -> Tensor:
    if all(batch.mapped):
        paired = config._replace(
            lhs_batch_dims=(*config.lhs_batch_dims, lhs.ndim - 1),
            rhs_batch_dims=(*config.rhs_batch_dims, rhs.ndim - 1),
        )
        return s.apply(dot_general, lhs, rhs, config=paired, conj=conj)
    # On one side alone the batch is a free axis, which makes one large product of many small ones.
    lhs_free, rhs_free = map(len, free_axes(config, lhs.ndim, rhs.ndim))
    place = (lhs_free if batch.mapped[0] else lhs_free + rhs_free) - 1
    return move_axis(s.apply(dot_general, lhs, rhs, config=config, conj=conj), place, -1, s)
