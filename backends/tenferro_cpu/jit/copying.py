"""Copies between layouts, which other planners build on."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

from tenferro_kernels.layout import Axis, axes_of, merged
from tenferro_kernels.llvm.tiles import print_tiles
from tenferro_kernels.movement import copy_body
from tenferro_kernels.nests import Tiles
from tenferro_kernels.tiling import Tiling, matrix_tiling, tiling_of

from .builder import Builder
from .rows import STREAMED_BYTES, map_elements
from .schedule import ForeignCall, Launch, View, new_view

# A shared run of this many bytes is long enough to copy directly, with no tiles.
_DIRECT_BYTES = 128
# One run up to this long takes less time to copy than a kernel takes to find its place.
_SHORT_BYTES = 1 << 13
# A line that two tiles share is fetched twice, unless the whole target stays near the core.
# Written runs that end in such lines are made this long.
_NEAR_BYTES, _RAGGED_BYTES = 1 << 20, 1536
# From this size up, the two sides overflow the second level of cache, and tiles wait for lines.
_PREFETCHED_BYTES = 1 << 21
_MEMMOVE = ctypes.cast(ctypes.memmove, ctypes.c_void_p).value or 0


def copy(b: Builder, source: View, target: View, *, whole: int = 0) -> View:
    """Fill `target`, which is a new buffer or else a window of `whole` bytes of one."""
    itemsize, size = target.spec.dtype.itemsize, target.nbytes
    if not size or source == target:
        return target
    axes = axes_of(target.spec.shape, (source.strides, target.strides))
    axes = merged(sorted(axes, key=lambda axis: abs(axis.strides[1])))
    if size <= _SHORT_BYTES and all(axis.strides == (itemsize, itemsize) for axis in axes):
        b.steps.append(ForeignCall(_MEMMOVE, (target, source, size)))
        return target
    direct = len(axes) < 2 or (
        abs(axes[0].strides[0]) <= itemsize and axes[0].extent * itemsize >= _DIRECT_BYTES
    )
    tiles = None if direct else _tiles(axes, itemsize, size, whole)
    if tiles is None:
        # Streamed stores wait for nothing, so it is the loads that should go in order.
        if size >= STREAMED_BYTES and axes[0].extent * itemsize >= _RAGGED_BYTES:
            axes[1:] = sorted(axes[1:], key=lambda axis: abs(axis.strides[0]))
        map_elements(b, copy_body(itemsize), axes, (source, target), whole=whole)
        return target
    nest, tiling = tiles
    header = b.even_header(tiling.tasks, 20 * target.spec.size)
    code = print_tiles, nest, b.machine.target
    b.steps.append(Launch(code, header, tiling.words(), (source, target)))
    return target


def _tiles(
    axes: Sequence[Axis], itemsize: int, size: int, whole: int
) -> tuple[Tiles, Tiling] | None:
    """How to copy `size` bytes by tiles, if both sides have contiguous runs."""
    run, streaming = 32 if itemsize > 4 else 64, max(size, whole) >= STREAMED_BYTES
    if itemsize >= 4 and (tiling := matrix_tiling(axes, itemsize, (run, run))):
        if size >= _NEAR_BYTES and not tiling.writes_whole_lines(itemsize):
            tiling = matrix_tiling(axes, itemsize, (run, _RAGGED_BYTES // itemsize)) or tiling
        buffered = streaming or tiling.is_crowded()
        nest = Tiles(itemsize, streaming, True, buffered, streaming or size >= _PREFETCHED_BYTES)
    elif tiling := tiling_of(axes, itemsize, run):
        nest = Tiles(itemsize, streaming and not whole and tiling.writes_whole_lines(itemsize))
    else:
        return None
    return nest, tiling.along_source() if nest.streaming else tiling


def copied(b: Builder, x: View) -> View:
    """A compact copy."""
    return copy(b, x, new_view(x.spec))


def compact(b: Builder, x: View) -> View:
    """The view itself if it is compact, and otherwise a copy."""
    return x if x.is_compact else copied(b, x)
