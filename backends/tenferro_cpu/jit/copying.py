"""Copies between layouts, which other planners build on."""

from __future__ import annotations

import ctypes
import math

from tenferro_kernels.layout import axes_of, merged
from tenferro_kernels.llvm.tiles import print_tiles
from tenferro_kernels.movement import copy_body
from tenferro_kernels.nests import Tiles
from tenferro_kernels.tiling import tiling_of

from ..pool import ALIGNMENT
from .builder import Builder
from .rows import STREAMED_BYTES, map_elements
from .schedule import ForeignCall, Launch, View, new_view

# A shared run of this many bytes is long enough to copy directly, with no tiles.
_DIRECT_BYTES = 128
# One run up to this long takes less time to copy than a kernel takes to find its place.
_SHORT_BYTES = 1 << 13
_MEMMOVE = ctypes.cast(ctypes.memmove, ctypes.c_void_p).value or 0


def copy(b: Builder, source: View, target: View, *, whole: int = 0) -> View:
    """Fill `target`, which is a new buffer or else a window of `whole` bytes of one."""
    itemsize, size = target.spec.dtype.itemsize, target.nbytes
    if not size:
        return target
    axes = axes_of(target.spec.shape, (source.strides, target.strides))
    axes = merged(sorted(axes, key=lambda axis: abs(axis.strides[1])))
    if size <= _SHORT_BYTES and all(axis.strides == (itemsize, itemsize) for axis in axes):
        b.steps.append(ForeignCall(_MEMMOVE, (target, source, size)))
        return target
    direct = len(axes) < 2 or (
        abs(axes[0].strides[0]) <= itemsize and axes[0].extent * itemsize >= _DIRECT_BYTES
    )
    tiling = None if direct else tiling_of(axes, itemsize, 32 if itemsize > 4 else 64)
    if tiling is None:
        map_elements(b, copy_body(itemsize), axes, (source, target), whole=whole)
        return target
    starts = (
        start * axis.strides[1]
        for axis, step in tiling.steps
        for start in (step, axis.extent - step)
    )
    aligned = math.gcd(len(tiling.run_offsets) * itemsize, *starts, *tiling.target_offsets.tolist())
    nest = Tiles(itemsize, not whole and size >= STREAMED_BYTES and aligned % ALIGNMENT == 0)
    header = b.header(tiling.tasks, 20 * target.spec.size)
    code = print_tiles, nest, b.machine.target
    b.steps.append(Launch(code, header, tiling.words(), (source, target)))
    return target


def copied(b: Builder, x: View) -> View:
    """A compact copy."""
    return copy(b, x, new_view(x.spec))


def compact(b: Builder, x: View) -> View:
    """The view itself if it is compact, and otherwise a copy."""
    return x if x.is_compact else copied(b, x)
