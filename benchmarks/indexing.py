"""Indexing, ordering and data movement at 4M elements. Axis 0 is our contiguous one."""

import jax
import jax.numpy as jnp
import numpy as np
import torch

import tenferro as tn

from .rows import Row, normals, run_rows, with_mask

SHAPE, SIZE, K = (4096, 1024), 4096 * 1024, 10
ODD = (3001, 3003)
_matrix, _vector = normals(np.float32, SHAPE), normals(np.float32, (SIZE,))


def _with_indices(inputs, extent):
    return lambda: (*inputs(), np.random.default_rng(1).integers(extent, size=extent))


def _distinct():
    """Without ties, whose order PyTorch's topk leaves open."""
    return (np.random.default_rng(0).permutation(SIZE).astype(np.float32).reshape(SHAPE),)


def _numpy_scatter_add(x, updates, indices):
    result = x.copy()
    np.add.at(result, indices, updates)
    return result


def _numpy_topk(x, axis):
    best = np.argpartition(x, -K, axis).take(range(-K, 0), axis)
    best = np.take_along_axis(best, np.argsort(-np.take_along_axis(x, best, axis), axis), axis)
    return np.take_along_axis(x, best, axis), best


def _assert_both_normal(ours, theirs):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    for sample in (ours, theirs):
        assert abs(sample.mean()) < 0.01 and abs(sample.std() - 1) < 0.01, "not a standard normal"


def _along(axis, shape=SHAPE):
    theirs, matrix = 1 - axis, normals(np.float32, shape)
    rows = [
        Row(
            "take",
            _with_indices(matrix, shape[theirs]),
            lambda x, indices, s: x.take(indices, axis, s),
            lambda x, indices: x.take(indices, theirs),
            lambda x, indices: x.index_select(theirs, indices),
            lambda x, indices: x.take(indices, theirs),
        ),
        Row("cumsum", matrix, lambda x, s: x.cumsum(axis, s), *[lambda x: x.cumsum(theirs)] * 3),
        Row(
            "sort",
            matrix,
            lambda x, s: x.sort(axis, s),
            lambda x: np.sort(x, theirs),
            lambda x: x.sort(theirs).values,
            lambda x: x.sort(theirs),
        ),
        Row(
            "topk of 10",
            _distinct,
            lambda x, s: x.topk(K, axis, s),
            lambda x: _numpy_topk(x, theirs),
            lambda x: x.topk(K, theirs),
            lambda x: jax.lax.top_k(x, K, axis=theirs),
        ),
        Row("argmax", matrix, lambda x, s: x.argmax(axis, s), *[lambda x: x.argmax(theirs)] * 3),
        Row(
            "concatenate",
            normals(np.float32, (2048, 1024), (2048, 1024)),
            lambda x, y, s: tn.concatenate((x, y), axis, s),
            lambda x, y: np.concatenate((x, y), theirs),
            lambda x, y: torch.cat((x, y), theirs),
            lambda x, y: jnp.concatenate((x, y), theirs),
        ),
    ]
    return [row._replace(name=f"{row.name}, axis {axis}") for row in rows]


_KEY, _GENERATOR = tn.random.key(0), np.random.default_rng(0)

ROWS = [
    *_along(0),
    *_along(1),
    *(
        row._replace(name=f"{row.name}, 3003x3001")
        for axis in (0, 1)
        for row in _along(axis, ODD)
        if row.name.startswith(("take", "cumsum"))
    ),
    Row(
        "take, vector",
        _with_indices(_vector, SIZE),
        lambda x, indices, s: x.take(indices, 0, s),
        *[lambda x, indices: x.take(indices)] * 3,
    ),
    Row(
        "scatter_add, vector",
        _with_indices(normals(np.float32, (SIZE,), (SIZE,)), SIZE),
        lambda x, updates, indices, s: x.scatter_add(indices, updates, 0, s),
        _numpy_scatter_add,
        lambda x, updates, indices: x.scatter_add(0, indices, updates),
        lambda x, updates, indices: x.at[indices].add(updates),
    ),
    Row(
        "sort, vector",
        _vector,
        lambda x, s: x.sort(0, s),
        np.sort,
        lambda x: x.sort().values,
        jnp.sort,
    ),
    Row(
        "stable argsort, vector",
        _vector,
        lambda x, s: x.argsort(0, s),
        *[lambda x: x.argsort(stable=True)] * 3,
    ),
    Row(
        "pad",
        _matrix,
        lambda x, s: x.pad(0.0, (3, 3), (3, 3), s),
        lambda x: np.pad(x, 3),
        lambda x: torch.nn.functional.pad(x, (3, 3, 3, 3)),
        lambda x: jnp.pad(x, 3),
    ),
    Row(
        "where_select",
        with_mask(normals(np.float32, SHAPE, SHAPE)),
        lambda x, y, mask, s: mask.where_select(x, y, s),
        lambda x, y, mask: np.where(mask, x, y),
        lambda x, y, mask: torch.where(mask, x, y),
        lambda x, y, mask: jnp.where(mask, x, y),
    ),
    Row(
        "cast to float64",
        _matrix,
        lambda x, s: x.cast(tn.float64, s),
        lambda x: x.astype(np.float64),
        lambda x: x.double(),
        lambda x: x.astype(np.float64),
    ),
    Row(
        "cast to int32",
        _matrix,
        lambda x, s: x.cast(tn.int32, s),
        lambda x: x.astype(np.int32),
        lambda x: x.int(),
        lambda x: x.astype(np.int32),
    ),
    Row(
        "normal",
        # As an operand, the seed keeps JAX from folding the draw into a constant.
        lambda: (np.array(0),),
        lambda seed, s: tn.random.normal(_KEY, (SIZE,), tn.float32, s),
        lambda seed: _GENERATOR.standard_normal(SIZE, np.float32),
        lambda seed: torch.randn(SIZE),
        lambda seed: jax.random.normal(jax.random.key(seed), (SIZE,), np.float32),
        _assert_both_normal,
    ),
]


def run(options):
    run_rows("Indexing, float32", ROWS, options)
