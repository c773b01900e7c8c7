"""Gathers and scatters walk the batch as one more axis of their domain."""

from __future__ import annotations

from collections.abc import Sequence

from tenferro_typed.primitives.indexing import Dims, gather, scatter, wrap_indices
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape
from tenferro_typed.tensor import Tensor

from ..rules import Batch, batches, register_batching, repeated

register_batching(wrap_indices)


def _with_batch_axis(indices: Sequence[Tensor], batch: Batch, s: BackendSession) -> list[Tensor]:
    """Indices are the last operands, and have extent 1 where they do not vary."""
    pairs = zip(indices, batch.mapped[len(batch.mapped) - len(indices) :], strict=True)
    return [index if mapped else index.reshape((*index.shape, 1), s) for index, mapped in pairs]


@batches(gather)
def _gather(
    s: BackendSession,
    batch: Batch,
    x: Tensor,
    *indices: Tensor,
    shape: Shape,
    axes: Shape,
    dims: Dims,
) -> Tensor:
    places = _with_batch_axis(indices, batch, s)
    walked = (*dims, len(shape)) if batch.mapped[0] else dims
    return s.apply(gather, x, *places, shape=(*shape, batch.size), axes=axes, dims=walked)


@batches(scatter)
def _scatter(
    s: BackendSession,
    batch: Batch,
    x: Tensor,
    updates: Tensor,
    *indices: Tensor,
    axes: Shape,
    dims: Dims,
    combine: str,
) -> Tensor:
    x = x if batch.mapped[0] else repeated(x, batch.size, s)
    updates = updates if batch.mapped[1] else repeated(updates, batch.size, s)
    places, walked = _with_batch_axis(indices, batch, s), (*dims, updates.ndim - 1)
    return s.apply(scatter, x, updates, *places, axes=axes, dims=walked, combine=combine)
