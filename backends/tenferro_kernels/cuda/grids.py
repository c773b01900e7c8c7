"""Spreading rows over blocks and threads.

The choices depend on shapes and strides alone, so that sums have the same bits on every GPU.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..layout import Axis, access_along, merged
from ..nests import Access
from .source import THREADS, axes_words, divisor_words

WARP = 32
FULL_GRID = 1024
"""About as many blocks as the largest GPUs run at once."""

# Memory is read in sectors of this many bytes, so any longer stride costs the same.
_SECTOR = 32
# The elements that repay a thread's cost of finding its row, and of merging its folds.
_SHARE = 16
# The bytes of the widest access, and the most elements that a thread takes from one.
_PACK_BYTES, _MAX_WIDTH = 16, 8
# Counts and offsets below this can be added in pairs, or overshot by a block, in 32 bits.
_NARROW = 1 << 30


class Walk(NamedTuple):
    """What a kernel may assume of its launch. The default assumes nothing, and serves any."""

    width: int = 1
    """How many neighbouring elements a thread takes."""
    access: tuple[Access, ...] = ()
    """If the width is more than 1, each operand's. `NEXT` moves those elements in one access."""
    narrow: bool = False
    """Whether counts and offsets fit 32 bits."""

    def aligned(self, pointers: Sequence[int], itemsizes: Sequence[int]) -> Walk:
        """The walk at these addresses. The width stays, and with it the order of any sum."""
        operands = zip(self.access, pointers, itemsizes, strict=False)
        access = (
            Access.STRIDED if kind is Access.NEXT and pointer % (self.width * size) else kind
            for kind, pointer, size in operands
        )
        return Walk(self.width, tuple(access), self.narrow)


class Grid(NamedTuple):
    """Rows, and how the threads of `rows.print_rows` share them."""

    row: Axis
    others: Sequence[Axis]
    lanes: int
    across: bool
    """Whether neighbouring threads hold neighbouring rows, rather than neighbours in a row."""
    segment: int

    @property
    def rows(self) -> int:
        """The number of rows."""
        return math.prod(axis.extent for axis in self.others)

    @property
    def groups(self) -> int:
        """The blocks that it takes to hold every row."""
        return -(-self.rows * self.lanes // THREADS)

    @property
    def segments(self) -> int:
        """The pieces that each row is cut into."""
        return -(-self.row.extent // self.segment)

    def walk(self, itemsizes: Sequence[int]) -> Walk:
        """What to specialise a kernel to. A launch too small to fill the GPU gains nothing."""
        if self.rows * self.row.extent < 4 * FULL_GRID * THREADS:
            return Walk()
        axes = self.row, *self.others
        reaches = (sum(abs(a.strides[n]) * a.extent for a in axes) for n in range(len(itemsizes)))
        narrow = max(self.rows, self.row.extent, *reaches) < _NARROW
        share = power_of_two(self.segment // self.lanes + 1) // 2
        width = min(_PACK_BYTES // max(itemsizes), _MAX_WIDTH, share)
        access = list(access_along(self.row, itemsizes))
        if self.across or width < 2 or Access.STRIDED in access:
            return Walk(narrow=narrow)
        for n, size in enumerate(itemsizes):
            if access[n] is Access.NEXT and any(a.strides[n] % (width * size) for a in self.others):
                access[n] = Access.STRIDED
        # Unless every row of some operand is aligned, neighbours only spread a warp's accesses.
        return Walk(width, tuple(access), narrow) if Access.NEXT in access else Walk(narrow=narrow)

    def words(self, level: int, pieces: int) -> tuple[list[int], list[int]]:
        """The plan of a launch of `pieces` blocks a group, less its arguments; and the far axes."""
        lanes, slots = self.lanes, THREADS // self.lanes
        shifts = (slots.bit_length() - 1, 0) if self.across else (0, lanes.bit_length() - 1)
        sizes = level, self.row.extent, self.segment, self.segments, self.rows
        near, far = axes_words(self.others, len(self.row.strides))
        threads = lanes, shifts[0], slots, shifts[1]
        return [*sizes, *threads, *divisor_words(pieces), *self.row.strides, *near], far


def power_of_two(count: float) -> int:
    """The least power of two that is `count` or more."""
    return 1 << max(math.ceil(count) - 1, 0).bit_length()


def _cost(axis: Axis) -> int:
    return sum(min(abs(stride), _SECTOR) for stride in axis.strides)


def _lanes_across(rows: int) -> int:
    return max(THREADS // power_of_two(rows), 1)


def map_grid(axes: Sequence[Axis], operands: int) -> Grid:
    """The grid of a body with no folds, for axes listed with the result's fastest first."""
    first, *rest = merged(axes) or [Axis(1, (0,) * operands)]
    size = math.prod(axis.extent for axis in axes)
    share = min(power_of_two(size / (FULL_GRID * THREADS)), _SHARE)
    if not rest or first.extent >= WARP * min(share, 4):
        lanes = min(max(power_of_two(first.extent / share), WARP), THREADS) if rest else THREADS
        return Grid(first, rest, lanes, False, lanes * share)
    *others, last = first, *rest
    lanes = _lanes_across(size // last.extent)
    return Grid(last, others, lanes, True, lanes * share)


def row_grid(row: Axis, others: Sequence[Axis]) -> Grid:
    """The grid of a body that folds along `row`."""
    others, length = merged(others), max(row.extent, 1)
    rows = math.prod(axis.extent for axis in others)
    across = bool(others) and _cost(others[0]) < _cost(row)
    lanes = power_of_two(length / _SHARE)
    if across:
        lanes = max(min(lanes, THREADS // WARP), _lanes_across(rows))
    else:
        # A warp reads along one row, and more than a warp where rows are too few to go round.
        filling = max(power_of_two(FULL_GRID * WARP / rows), WARP)
        lanes = min(max(lanes, filling), power_of_two(length), THREADS)
    grid = Grid(row, others, lanes, across, length)
    # Every block merges all the partial results of its rows, hence the square root.
    segments = min(FULL_GRID // grid.groups, length // (lanes * _SHARE), math.isqrt(length))
    return grid if segments < 2 else grid._replace(segment=-(-length // segments // WARP) * WARP)
