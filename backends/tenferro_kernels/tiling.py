"""Cutting a permuted copy into tiles that are read, and written, in long contiguous runs.

A tile spans the source's fastest axes and the target's fastest axes, however many those are. Its
runs are read into a buffer, and tables of offsets say how to write them out in the other order.
Where the two sides' runs share no axis the tile is a matrix, which a CPU transposes by squares.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .layout import Axis, Field

MAX_TILE_BYTES = 1 << 16
SQUARE_BYTES = 32
"""The side of a square."""

_SOURCE, _TARGET = 0, 1
# Those of a usual first-level cache.
_LINE, _SETS, _WAYS = 64, 64, 8
# A smaller matrix takes less time to copy than to find.
_LEAST_MATRIX = 256


class TilesHeader(NamedTuple, Generic[Field]):
    """The first words of a tile kernel's plan. The axes follow, and then the tables of offsets."""

    source_run: Field
    source_runs: Field
    target_run: Field
    target_runs: Field
    axes: Field


class Tiling(NamedTuple):
    """How one tile is copied, and where the tiles are. Offsets are in bytes."""

    source_run: int
    """Elements in each contiguous read. A buffer holds these runs, or a matrix's columns."""
    source_offsets: NDArray[np.int64]
    target_offsets: NDArray[np.int64]
    buffer_offsets: NDArray[np.int64]
    """Where in the buffer each written run begins."""
    run_offsets: NDArray[np.int64]
    """Where in the buffer each element of a written run is, from the run's first."""
    steps: list[tuple[Axis, int]]
    """Each axis that tiles repeat along, with a tile's extent there. The last tile may overlap."""

    @property
    def tasks(self) -> int:
        """The number of tiles."""
        return math.prod(-(-axis.extent // step) for axis, step in self.steps)

    def writes_whole_lines(self, itemsize: int) -> bool:
        """Whether each written run is whole cache lines, in a target that begins on one."""
        starts = (
            start * axis.strides[_TARGET]
            for axis, step in self.steps
            for start in (step, axis.extent - step)
        )
        length = len(self.run_offsets) * itemsize
        return math.gcd(length, *starts, *self.target_offsets.tolist()) % _LINE == 0

    def is_crowded(self) -> bool:
        """Whether a side's runs begin in so few sets of the cache that they evict each other."""
        tables = self.source_offsets, self.target_offsets
        return any(np.bincount(offsets // _LINE % _SETS).max() > _WAYS for offsets in tables)

    def along_source(self) -> Tiling:
        """The same tiles, in the order in which the source holds them."""
        return self._replace(steps=sorted(self.steps, key=lambda x: abs(x[0].strides[_SOURCE])))

    def words(self) -> NDArray[np.int64]:
        """The plan that a tile kernel reads."""
        tables = (self.source_offsets, self.target_offsets, self.buffer_offsets, self.run_offsets)
        runs = len(self.source_offsets), len(self.run_offsets), len(self.target_offsets)
        sizes = [*TilesHeader(self.source_run, *runs, len(self.steps))]
        for axis, step in self.steps:
            sizes += [-(-axis.extent // step), step, axis.extent - step, *axis.strides]
        return np.concatenate([sizes, *tables])


def _contiguous_axes(axes: Sequence[Axis], side: int, itemsize: int) -> list[int]:
    """The axes that make one side's longest contiguous run, fastest first."""
    by_stride = {axis.strides[side]: number for number, axis in enumerate(axes)}
    found = []
    while (number := by_stride.get(itemsize)) is not None:
        found.append(number)
        itemsize *= axes[number].extent
    return found


def _extents(axes: Sequence[Axis], runs: Sequence[list[int]], wanted: int) -> list[int]:
    """A tile's extent along each axis, so that both sides' runs hold about `wanted` elements."""
    extents = [1] * len(axes)
    for run in runs:
        have = 1
        for number in run:
            whole = axes[number].extent
            pieces = max(1, round(whole * have / wanted))
            extents[number] = max(extents[number], -(-whole // pieces))
            have *= whole
            if pieces > 1:
                break
    return extents


def _offsets(steps: Sequence[tuple[int, int]]) -> NDArray[np.int64]:
    offsets = np.zeros(1, np.int64)
    for extent, stride in steps:
        offsets = np.add.outer(np.arange(extent) * stride, offsets).ravel()
    return offsets


def tiling_of(axes: Sequence[Axis], itemsize: int, run_length: int) -> Tiling | None:
    """Tiles for merged axes of a source and a target, or `None` if either has no contiguous run."""
    runs = [_contiguous_axes(axes, side, itemsize) for side in (_SOURCE, _TARGET)]
    if not all(runs):
        return None
    extents = _extents(axes, runs, run_length)
    # Where the two sides share fast axes a tile is small, and can afford longer runs.
    for wanted in (run_length << doubling for doubling in range(1, 6)):
        if math.prod(larger := _extents(axes, runs, wanted)) <= run_length**2:
            extents = larger
    if math.prod(extents) * itemsize > MAX_TILE_BYTES:
        return tiling_of(axes, itemsize, run_length // 2)
    for run in runs:
        cut = (
            place + 1 for place, number in enumerate(run) if extents[number] < axes[number].extent
        )
        del run[next(cut, len(run)) :]
    inside = [number for number, extent in enumerate(extents) if extent > 1]
    others = [[number for number in inside if number not in run] for run in runs]
    buffer_strides, stride = {}, itemsize
    for number in runs[_SOURCE] + others[_SOURCE]:
        buffer_strides[number] = stride
        stride *= extents[number]
    return Tiling(
        math.prod(extents[number] for number in runs[_SOURCE]),
        _offsets([(extents[n], axes[n].strides[_SOURCE]) for n in others[_SOURCE]]),
        _offsets([(extents[n], axes[n].strides[_TARGET]) for n in others[_TARGET]]),
        _offsets([(extents[n], buffer_strides[n]) for n in others[_TARGET]]),
        _offsets([(extents[n], buffer_strides.get(n, 0)) for n in runs[_TARGET]]),
        [(axis, step) for axis, step in zip(axes, extents, strict=True) if step < axis.extent],
    )


def _piece(whole: int, wanted: int, unit: int) -> int:
    """An extent near `wanted` whose copies cover `whole` with little overlap."""
    if 2 * whole <= 3 * wanted:
        return whole
    choices = range(-(-2 * wanted // (3 * unit)) * unit, min(3 * wanted // 2, whole) + 1, unit)
    # Overlap is work done twice, which matters more than missing the length.
    return min(
        choices or [wanted],
        key=lambda step: -(-whole // step) * step / whole + abs(step / wanted - 1) / 8,
    )


def matrix_tiling(axes: Sequence[Axis], itemsize: int, lengths: Sequence[int]) -> Tiling | None:
    """Tiles whose runs share no axis and are about `lengths` long, if squares fit in them."""
    candidates = [_contiguous_axes(axes, side, itemsize) for side in (_SOURCE, _TARGET)]
    runs: list[dict[int, int]] = [{}, {}]
    sizes = [1, 1]
    while growing := [side for side in (_SOURCE, _TARGET) if candidates[side]]:
        side = min(growing, key=sizes.__getitem__)
        number, wanted = candidates[side].pop(0), round(lengths[side] / sizes[side])
        if number in runs[1 - side] or wanted < 2:
            candidates[side].clear()
            continue
        whole, step = axes[number].extent, sizes[side] * itemsize
        # Pieces are whole lines where the axis is, and otherwise whole squares.
        unit = SQUARE_BYTES if whole * step % _LINE else _LINE
        runs[side][number] = extent = _piece(whole, wanted, unit // math.gcd(unit, step))
        sizes[side] *= extent
        if extent < whole:
            candidates[side].clear()
    if min(sizes) * itemsize < SQUARE_BYTES or math.prod(sizes) < _LEAST_MATRIX:
        return None
    # An odd number of lines spreads the buffer's runs over all the cache's sets.
    pitch = (-(-sizes[_TARGET] * itemsize // _LINE) | 1) * _LINE
    if sizes[_SOURCE] * pitch > MAX_TILE_BYTES:
        return matrix_tiling(axes, itemsize, [3 * length // 4 for length in lengths])
    extents = runs[_SOURCE] | runs[_TARGET]
    steps = [(axis, extents.get(number, 1)) for number, axis in enumerate(axes)]
    steps = [(axis, step) for axis, step in steps if step < axis.extent]
    return Tiling(
        sizes[_SOURCE],
        _offsets([(extent, axes[n].strides[_SOURCE]) for n, extent in runs[_TARGET].items()]),
        _offsets([(extent, axes[n].strides[_TARGET]) for n, extent in runs[_SOURCE].items()]),
        _offsets([(sizes[_SOURCE], pitch)]),
        _offsets([(sizes[_TARGET], itemsize)]),
        steps,
    )
