"""The ops on blocks. Their decompositions would be traced again for each table."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import compute_dtype
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import blocks
from tenferro_typed.values import Array

from ..libraries import library_kernel
from .planning import Table

# A block of about this many elements takes as long to index as a NumPy call on it does.
_SMALL_BLOCK = 100


def _by_elements(table: blocks.CopyTable, x: Any) -> Array:
    """Indices take more memory than the vector, so they are not kept between calls."""
    entry, source, target = blocks.element_indices(table)
    y, values = np.zeros(table.target.size, x.dtype), x[source]
    if table.coefficients is not None:
        values *= table.coefficients[entry]
    if table.target.is_tiled:
        y[target] = values
    else:
        np.add.at(y, target, values)
    return y


def _by_blocks(table: blocks.CopyTable, x: Array) -> Array:
    x, y = np.ascontiguousarray(x), np.empty(table.target.size, x.dtype)
    shapes = table.extents.T.tolist()
    sources, targets = (
        zip(
            (side.offsets * x.itemsize).tolist(),
            (side.strides.T * x.itemsize).tolist(),
            strict=True,
        )
        for side in (table.source, table.target)
    )
    scales = [1] * len(shapes) if table.coefficients is None else table.coefficients.tolist()
    for shape, source, target, scale in zip(shapes, sources, targets, scales, strict=True):
        block: Any = np.ndarray(shape, x.dtype, x, *source)
        np.ndarray(shape, x.dtype, y, *target)[...] = block if scale == 1 else block * scale
    return y


def _block_copy(call: Call) -> Kernel | None:
    table: blocks.CopyTable = call.params["table"]
    if compute_dtype(call.result.dtype) is not call.result.dtype:
        return None
    is_coarse = table.target.is_tiled and table.target.size > _SMALL_BLOCK * table.extents.shape[1]
    return functools.partial(_by_blocks if is_coarse else _by_elements, table)


def _matrix(x: Array, side: blocks.MatrixBlocks, start: int, rows: int, columns: int) -> Any:
    stored = x[start : start + rows * columns]
    return stored.reshape(rows, columns) if side.is_transposed else stored.reshape(columns, rows).T


def _grouped_matmul(call: Call) -> Kernel | None:
    table: blocks.ProductTable = call.params["table"]
    if compute_dtype(call.result.dtype) is not call.result.dtype:
        return None
    left, right, result = table.left, table.right, table.result
    columns = table.m, table.n, table.k, left.offsets, right.offsets, result.offsets

    def run(*operands: Array) -> Array:
        pairs = zip(operands, call.params["conj"], strict=True)
        a, b = (x.conj() if flag else x for x, flag in pairs)
        c = np.zeros(result.size, a.dtype)
        for m, n, k, in_a, in_b, in_c in np.transpose(columns).tolist():
            factors = _matrix(a, left, in_a, m, k), _matrix(b, right, in_b, k, n)
            np.matmul(*factors, out=_matrix(c, result, in_c, m, n))
        return c

    return run


def factors_kernel(call: Call, threads: int) -> Kernel:
    """The kernel of a factorization, which takes one matrix at a time."""
    shapes = call.params["shapes"]
    parts = {shape: blocks.matrix_call(call, *shape) for shape in dict.fromkeys(shapes)}
    kernels: dict[object, Any] = {key: library_kernel(part, threads) for key, part in parts.items()}

    def run(x: Array) -> list[Array]:
        factors = [[np.empty(0, spec.dtype.numpy) for spec in call.results]]
        for m, n in shapes:
            a, x = x[: m * n].reshape((m, n), order="F"), x[m * n :]
            factors.append([y.ravel("F") for y in kernels[m, n](a)])
        return list(map(np.concatenate, zip(*factors, strict=True)))

    return run


MAKERS: Table = {blocks.block_copy: _block_copy, blocks.grouped_matmul: _grouped_matmul}
