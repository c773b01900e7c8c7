"""Random tables for the ops on blocks, and what NumPy's loops make of them."""

import numpy as np

from tenferro_typed.primitives.blocks import CopyTable, MatrixBlocks, ProductTable, StridedBlocks


def small_integers(rng, size, dtype):
    """Values whose sums of products are exact, so that equality is the test."""
    real, imaginary = rng.integers(-3, 4, (2, size))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def _end_to_end(rng, sizes, gaps=False):
    """Offsets in a random order, and the total."""
    order = rng.permutation(len(sizes))
    spans = sizes + gaps * rng.integers(0, 3, len(sizes))
    offsets = np.empty_like(sizes)
    offsets[order] = np.cumsum(spans[order]) - sizes[order]
    return offsets, int(spans.sum())


def _strided(rng, extents, is_tiled):
    """Untiled blocks have gaps, overlap, and repeat elements."""
    strides = np.empty_like(extents)
    for entry, shape in enumerate(extents.T):
        step = 1
        for axis in rng.permutation(len(shape)) if rng.random() < 0.4 else range(len(shape)):
            strides[axis, entry] = step if is_tiled or rng.random() < 0.9 else 0
            step = step * shape[axis] + (0 if is_tiled else rng.integers(2))
    spans = 1 + (strides * (extents - 1)).sum(0)
    offsets, size = _end_to_end(rng, spans)
    if not is_tiled:
        offsets = offsets * 3 // 4
        size = int((offsets + spans).max() + rng.integers(2))
    return StridedBlocks(size, offsets, strides, is_tiled)


def copy_table(rng, entries, elements):
    """A table whose largest blocks have about so many elements."""
    rank = rng.integers(1, 6)
    weights = rng.dirichlet(np.full(rank, 0.7), entries).T
    extents = (elements ** (weights * rng.uniform(0.5, 1, entries))).astype(np.int64)
    coefficients = rng.choice([-1.0, 1.0, 0.5], entries) if rng.random() < 0.5 else None
    sides = (_strided(rng, extents, bool(rng.random() < 0.6)) for _ in range(2))
    return CopyTable(extents, coefficients, *sides)


def copied(table, x):
    y = np.zeros(table.target.size, x.dtype)
    for entry, shape in enumerate(table.extents.T):
        places = np.indices(shape).reshape(len(shape), -1)
        source, target = (
            side.offsets[entry] + side.strides[:, entry] @ places
            for side in (table.source, table.target)
        )
        scale = 1 if table.coefficients is None else table.coefficients[entry]
        np.add.at(y, target, x[source] * x.dtype.type(scale))
    return y


def product_table(rng, entries, limits):
    """A table whose m, n and k are within `limits`, and often much less."""
    m, n, k = (
        np.maximum(limit * rng.random(entries) ** 1.5, 1).astype(np.int64) for limit in limits
    )
    sides = []
    for sizes in m * k, k * n, m * n:
        offsets, size = _end_to_end(rng, sizes, rng.random() < 0.5)
        sides.append(MatrixBlocks(size + int(rng.random() < 0.2), offsets, bool(rng.integers(2))))
    return ProductTable(m, n, k, *sides)


def multiplied(table, a, b, conj):
    def matrix(x, blocks, entry, rows, columns):
        stored = x[blocks.offsets[entry] :][: rows * columns]
        return stored.reshape((rows, columns), order="C" if blocks.is_transposed else "F")

    a, b = (x.conj() if flag else x for x, flag in zip((a, b), conj, strict=True))
    c = np.zeros(table.result.size, a.dtype)
    for entry, (m, n, k) in enumerate(zip(table.m, table.n, table.k, strict=True)):
        left, right = matrix(a, table.left, entry, m, k), matrix(b, table.right, entry, k, n)
        matrix(c, table.result, entry, m, n)[...] = left @ right
    return c
