"""Data movement leaves the batch axis last and whole."""

from __future__ import annotations

from tenferro_typed.dtypes import DType, bool_
from tenferro_typed.ops.creation import ones
from tenferro_typed.primitives import shape as primitives
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape
from tenferro_typed.tensor import Tensor

from ..rules import Batch, batches, register_batching, repeated

# The decomposition of stop_gradient is an identity, which would hide it from an enclosing `grad`.
for _primitive in (
    primitives.contiguous,
    primitives.stop_gradient,
    primitives.reverse,
    primitives.concatenate,
):
    register_batching(_primitive)


@batches(primitives.reshape)
def _reshape(s: BackendSession, batch: Batch, x: Tensor, *, shape: Shape) -> Tensor:
    return x.reshape((*shape, batch.size), s)


@batches(primitives.transpose)
def _transpose(s: BackendSession, batch: Batch, x: Tensor, *, perm: Shape) -> Tensor:
    return x.transpose((*perm, len(perm)), s)


@batches(primitives.broadcast_in_dim)
def _broadcast(s: BackendSession, batch: Batch, x: Tensor, *, shape: Shape, dims: Shape) -> Tensor:
    return x.broadcast_in_dim((*shape, batch.size), (*dims, len(shape)), s)


@batches(primitives.slice)
def _slice(
    s: BackendSession, batch: Batch, x: Tensor, *, starts: Shape, limits: Shape, strides: Shape
) -> Tensor:
    return x.slice((*starts, 0), (*limits, batch.size), s, strides=(*strides, 1))


@batches(primitives.pad)
def _pad(
    s: BackendSession,
    batch: Batch,
    x: Tensor,
    value: Tensor,
    *,
    low: Shape,
    high: Shape,
    interior: Shape,
) -> Tensor:
    x = x if batch.mapped[0] else repeated(x, batch.size, s)
    fill = 0 if batch.mapped[1] else value
    padded = x.pad(fill, (*low, 0), (*high, 0), s, interior=(*interior, 0))
    if not batch.mapped[1]:
        return padded
    inside = ones(x.shape[:-1], bool_, s).pad(False, low, high, s, interior=interior)
    return repeated(inside, batch.size, s).where_select(padded, value, s)


@batches(primitives.bitcast)
def _bitcast(s: BackendSession, batch: Batch, x: Tensor, *, dtype: DType) -> Tensor:
    # The pieces of an element lie along the last axis, which is where the batch is.
    if dtype.itemsize > x.dtype.itemsize:
        x = x.swapaxes(-2, -1, s)
    result = s.apply(primitives.bitcast, x, dtype=dtype)
    return result.swapaxes(-2, -1, s) if result.ndim > x.ndim else result
