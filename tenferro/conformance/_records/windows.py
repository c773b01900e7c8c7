"""Records of StableHLO's windows, with references that loop as its specification does."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Floating, Number, Real, Scalar, int32, int64, uint64
from tenferro_typed.errors import InvalidArgumentError, RankMismatchError, ShapeMismatchError
from tenferro_typed.ops.windows import GatherConfig, ScatterConfig
from tenferro_typed.spec import Shape
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Sample, given, refused
from .reductions import near_one
from .shape import moving
from .writes import Write, positions, writing

_ROWS = GatherConfig((1,), (0,), (0,), 1, (1, 3))
_INTO_ROWS = ScatterConfig((1,), (0,), (0,), 1)


def _clamped(x: Array, starts: Sequence[Any], sizes: Sequence[int]) -> Any:
    corner = [
        min(max(int(at), 0), n - size) for at, n, size in zip(starts, x.shape, sizes, strict=True)
    ]
    return x[tuple(slice(at, at + size) for at, size in zip(corner, sizes, strict=True))]


def _windows(x: Array, indices: Array, config: GatherConfig, drop: bool = False) -> Array:
    """The window of each index vector. With `drop`, one that does not fit holds -1."""
    if config.index_vector_dim == indices.ndim:
        indices = indices[..., None]
    vectors, sizes = np.moveaxis(indices, config.index_vector_dim, -1), config.slice_sizes
    kept = [size for axis, size in enumerate(sizes) if axis not in config.collapsed_slice_dims]
    result = np.full((*vectors.shape[:-1], *kept), -1).astype(x.dtype)
    for batch in np.ndindex(vectors.shape[:-1]):
        starts = [0] * x.ndim
        for axis, start in zip(config.start_index_map, vectors[batch], strict=True):
            starts[axis] = int(start)
        fits = all(0 <= at <= n - size for at, n, size in zip(starts, x.shape, sizes, strict=True))
        if fits or not drop:
            result[batch] = _clamped(x, starts, sizes).reshape(kept)
    return np.moveaxis(result, range(vectors.ndim - 1, result.ndim), config.offset_dims)


def _scatter(
    x: Array, indices: Array, updates: Array, config: ScatterConfig, combine: str
) -> Write:
    extents = (updates.shape[dim] for dim in config.update_window_dims)
    inserted = config.inserted_window_dims
    sizes = [1 if axis in inserted else next(extents) for axis in range(x.ndim)]
    mirror = GatherConfig(
        config.update_window_dims,
        inserted,
        config.scatter_dims_to_operand_dims,
        config.index_vector_dim,
        sizes,
    )
    return Write(x, _windows(positions(x), indices, mirror, drop=True), updates, combine)


def _gathers(d: Draw) -> Iterator[Sample]:
    """Whole slices, then corners of windows, with some starts out of range on both sides."""
    if d.ndim == 0:
        return
    rank, first, last = d.ndim, d.shape[0], d.shape[-1]
    slices = GatherConfig(range(1, rank), (0,), (0,), 1, (1, *d.shape[1:]))
    yield given(d.tensor(), d.integers(-2, first + 1, (min(first + 2, 200),), int32), slices)
    if rank > 1:
        sizes = (first // 2, *d.shape[1:-1], min(last, 2))
        windows = GatherConfig((0, *range(2, rank + 1)), (), (rank - 1, 0), 1, sizes)
        corners = [d.integers(-1, last - 1, (3, 4)), d.integers(-1, first // 2 + 2, (3, 4))]
        yield given(d.tensor(), np.stack(corners, 1), windows)


def _far_starts(d: Draw) -> Iterator[Array]:
    yield np.array([2**63 - 1, -(2**63), 2**32, 1], int64.numpy)
    yield np.array([2**64 - 1, 2**63, 1, 0], uint64.numpy)


def _scatters(d: Draw) -> Iterator[Sample]:
    combines = ["set", *["add", "mul"] * d.holds(Number), *["min", "max"] * d.holds(Real)]
    reads = list(_gathers(d))
    for turn, combine in enumerate(combines * (2 if d.size < 1000 else 1) if reads else ()):
        x, indices, read = reads[(turn + turn // len(combines)) % len(reads)].args
        shape = _windows(x, indices, read).shape
        config = ScatterConfig(
            read.offset_dims, read.collapsed_slice_dims, read.start_index_map, read.index_vector_dim
        )
        updates = near_one(d, shape) if combine == "mul" else d.tensor(shape)
        yield given(x, indices, updates, config, combine=combine)


def _scatter_edges(d: Draw) -> Iterator[Sample]:
    for starts in _far_starts(d):
        yield given(d.tensor((5, 3)), starts, d.tensor((4, 3)), _INTO_ROWS, combine="set")
    if d.holds(Floating):
        for (x, indices, updates, config), options, _ in _scatters(d):
            yield given(x, indices, d.sprinkled(math.nan, into=updates), config, **options)


def _scatter_errors(d: Draw) -> Iterator[Sample]:
    x, rows = d.tensor((5, 3)), d.indices(1, (2,))
    yield refused(ShapeMismatchError, x, rows, d.tensor((3, 3)), _INTO_ROWS)
    yield refused(InvalidArgumentError, x, rows, d.tensor((2, 3)), _INTO_ROWS, combine="mean")


def _corners(d: Draw) -> Iterator[tuple[list[Any], Shape]]:
    sizes = tuple(extent - extent // 3 for extent in d.shape)
    yield [extent // 4 for extent in d.shape], sizes
    # Only the outer axes take tensors, which keeps a deep tensor's case small.
    for first, last in ((1, 10**6), (-5, 1)):
        starts: list[Any] = [np.array(first, np.int32), *[0] * (d.ndim - 2), np.array(last)]
        yield starts[: d.ndim], sizes


def _update_slice(x: Array, update: Array, starts: Sequence[Any]) -> Write:
    return Write(x, _clamped(positions(x), starts, update.shape), update)


RECORDS = [
    moving(
        "dynamic_slice",
        _clamped,
        lambda d: [given(d.tensor(), starts, sizes) for starts, sizes in _corners(d)],
        lambda d: [refused(ShapeMismatchError, d.tensor((3,)), [0], (4,))],
    ),
    writing(
        "dynamic_update_slice",
        Scalar,
        _update_slice,
        lambda d: [given(d.tensor(), d.tensor(sizes), starts) for starts, sizes in _corners(d)],
        errors=lambda d: [refused(RankMismatchError, d.tensor(), d.tensor((1,)), [0])],
        values=1,
        exact=True,
    ),
    moving(
        "gather",
        _windows,
        _gathers,
        lambda d: [refused(ShapeMismatchError, d.tensor((5, 2)), d.indices(1, (2,)), _ROWS)],
        edges=lambda d: [given(d.tensor((5, 3)), starts, _ROWS) for starts in _far_starts(d)],
    ),
    writing("scatter", Scalar, _scatter, _scatters, _scatter_edges, _scatter_errors),
]
