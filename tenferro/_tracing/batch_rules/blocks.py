"""A batch of vectors is one longer vector, so an op on its blocks stays one call."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives.blocks import (
    CopyTable,
    Integers,
    MatrixBlocks,
    MatrixShapes,
    ProductTable,
    StridedBlocks,
    block_copy,
    block_eigh,
    block_qr,
    block_svd,
    grouped_matmul,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor

from ..rules import Batch, batches, register_batching

# A table keys its kernel by identity, so a derived one must be found again.
_kept = functools.lru_cache(maxsize=1024)


def _flat(x: Tensor, s: BackendSession) -> Tensor:
    return x.reshape((x.size,), s)


def _entries(values: Any, size: int) -> Any:
    """An array whose last axis runs over entries. An empty batch has none: no extent may be 0."""
    return values if size or values is None else values[..., :0]


def _with_axis(by_axis: Integers, value: int, size: int) -> Integers:
    return np.vstack([_entries(x, size) for x in (by_axis, np.full_like(by_axis[0], value))])


@_kept
def _copy_of_each(table: CopyTable, size: int) -> CopyTable:
    def repeated(x: StridedBlocks) -> StridedBlocks:
        strides = _with_axis(x.strides, x.size, size)
        return StridedBlocks(x.size * size, _entries(x.offsets, size), strides, x.is_tiled)

    extents, coefficients = (
        _with_axis(table.extents, size, size),
        _entries(table.coefficients, size),
    )
    return CopyTable(extents, coefficients, repeated(table.source), repeated(table.target))


@batches(block_copy)
def _block_copy(s: BackendSession, batch: Batch, x: Tensor, *, table: CopyTable) -> Tensor:
    y = s.apply(block_copy, _flat(x, s), table=_copy_of_each(table, batch.size))
    return y.reshape((table.target.size, batch.size), s)


@_kept
def _product_of_each(table: ProductTable, size: int) -> ProductTable:
    def repeated(x: MatrixBlocks) -> MatrixBlocks:
        offsets = np.add.outer(x.size * np.arange(size), x.offsets).ravel()
        return x._replace(size=x.size * size, offsets=offsets)

    m, n, k = (np.tile(extents, size) for extents in (table.m, table.n, table.k))
    return ProductTable(m, n, k, *map(repeated, (table.left, table.right, table.result)))


def _fusing(blocks: MatrixBlocks, shape: Sequence[Integers], axis: int, size: int) -> CopyTable:
    """The copy that fuses the batch into one axis of each matrix."""
    rows, columns = shape[::-1] if blocks.is_transposed else shape
    ones, areas = np.ones_like(rows), rows * columns
    fused = (ones, rows * size, rows) if axis == blocks.is_transposed else (ones, rows, areas)
    whole, is_tiled = blocks.size * size, int(areas.sum()) == blocks.size
    return CopyTable(
        np.stack([rows, columns, ones * size]),
        None,
        StridedBlocks(whole, blocks.offsets, np.stack([ones, rows, ones * blocks.size]), is_tiled),
        StridedBlocks(whole, blocks.offsets * size, np.stack(fused), is_tiled),
    )


@_kept
def _widened(
    table: ProductTable, side: int, size: int
) -> tuple[CopyTable, ProductTable, CopyTable]:
    """The steps of products whose free axis on one side takes in the batch."""
    free, factors = [table.m, table.n], [table.left, table.right]
    shape = (table.k, table.n) if side else (table.m, table.k)
    before = _fusing(factors[side], shape, side, size)
    after = _fusing(table.result, free, side, size).transposed()
    factors[side], result = (
        x._replace(size=x.size * size, offsets=x.offsets * size)
        for x in (factors[side], table.result)
    )
    free[side] = free[side] * size
    return before, ProductTable(free[0], free[1], table.k, factors[0], factors[1], result), after


@batches(grouped_matmul)
def _grouped_matmul(
    s: BackendSession, batch: Batch, *factors: Tensor, table: ProductTable, conj: tuple[bool, bool]
) -> Tensor:
    if all(batch.mapped) or not batch.size:
        vectors = [_flat(x, s) for x in batch.spread(factors, s)]
        c = s.apply(grouped_matmul, *vectors, table=_product_of_each(table, batch.size), conj=conj)
    else:
        # This makes one large product of many small ones, and never repeats the shared operand.
        side, vectors = batch.mapped.index(True), list(factors)
        before, wide, after = _widened(table, side, batch.size)
        vectors[side] = s.apply(block_copy, _flat(factors[side], s), table=before)
        c = s.apply(
            block_copy, s.apply(grouped_matmul, *vectors, table=wide, conj=conj), table=after
        )
    return c.reshape((table.result.size, batch.size), s)


def _factorization(
    primitive: Primitive, s: BackendSession, batch: Batch, x: Tensor, *, shapes: MatrixShapes
) -> list[Tensor]:
    specs = primitive.result_specs(TensorSpec(x.shape[:1], x.dtype), shapes=shapes)
    factors = s.apply_many(primitive, _flat(x, s), shapes=shapes * batch.size)
    return [y.reshape((spec.size, batch.size), s) for y, spec in zip(factors, specs, strict=True)]


for _primitive in (block_svd, block_qr, block_eigh):
    register_batching(_primitive, functools.partial(_factorization, _primitive))
