"""Choosing a product's method and blocks.

The method and the blocks of terms fix the order of additions, and depend on shapes and strides
alone. Only the other blocks depend on the threads, so results have the same bits on any number.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from tenferro_kernels.blocking import (
    LEFT,
    PACKED_LEFT_BYTES,
    PACKED_RIGHT_BYTES,
    RESULT,
    RIGHT,
    Blocks,
    Options,
    Product,
    ProductLayout,
    blocks_of,
    extent_of,
    summed_as,
)
from tenferro_kernels.layout import Axis, merged
from tenferro_kernels.llvm.builder import PAGE
from tenferro_kernels.llvm.products.panels import PREFETCH_TERMS, tile_shape
from tenferro_kernels.llvm.target import Target
from tenferro_typed.dtypes import DType

from ...pool import ALIGNMENT
from ..rows import STREAMED_BYTES

# What stays in the first level of cache, and beside other data in the second.
_NEAR_BYTES = 1 << 15
_BLOCK_BYTES = 1 << 19
_TERMS = 256
_LONG_BLOCK = 4096
# Runs through memory that the hardware prefetches at once.
_STREAMS = 8
_SHORT_ROWS = 256
# Whole tiles and whole vectors of every dtype.
_COLUMN_UNIT = 48
_TASK_WORK = 1 << 17
_FAR = 1 << 63
# Axes with steps below this make up the runs in which memory is best read.
_RUN_BYTES = 2048


class Groups(NamedTuple):
    """A product's merged axes. Rows are in the result's order, and are contiguous there."""

    rows: list[Axis]
    columns: list[Axis]
    batch: list[Axis]
    terms: list[Axis]

    def axes(self) -> list[Axis]:
        """Those of every group."""
        return [*self.rows, *self.columns, *self.batch, *self.terms]


class Resources(NamedTuple):
    """What a layout is chosen for."""

    dtype: DType
    target: Target
    threads: int


def by_stride(axes: Sequence[Axis], operand: int) -> list[Axis]:
    """Axes in the order in which they lie in an operand, with those it repeats along last."""
    if len(axes) < 2:
        return list(axes)
    return merged(sorted(axes, key=lambda axis: abs(axis.strides[operand]) or _FAR))


def ordered_terms(terms: Sequence[Axis], larger: int) -> list[Axis]:
    """Summed axes in the order in which they are best walked, given the larger operand."""
    smaller = LEFT + RIGHT - larger
    if len(terms) < 2:
        return list(terms)
    if _reach(terms, smaller) <= _NEAR_BYTES:
        return by_stride(terms, larger)
    # Neither stays in the cache, so a block needs the innermost axes of both.
    return merged(sorted(terms, key=lambda x: min([abs(n) or _FAR for n in x.strides[:RESULT]])))


def work_of(dtype: DType, m: int, n: int, k: int) -> int:
    """The work of one matrix product, as `Builder.header` counts it."""
    return dtype.itemsize * (m * n + m * k + n * k + m * n * k // 8) + 500


def choose(groups: Groups, resources: Resources) -> tuple[Product, ProductLayout]:
    """The nest for a product, and how it walks the axes."""
    m, n, k = extent_of(groups.rows), extent_of(groups.columns), extent_of(groups.terms)
    itemsize, first = resources.dtype.itemsize, groups.terms[0] if groups.terms else None
    along = first is not None and first.strides[:RESULT] == (itemsize, itemsize)
    run = first.extent * itemsize if first is not None and along else 0
    if run >= (128 if min(m, n) == 1 else 64 * min(m, n)) and min(m, n) <= 4 and n <= 4 * m:
        return Product("dots", resources.dtype), _dots(groups, resources, m, n, k)
    if m < 2 or m * n * k <= 32 or (n * k <= 2 and not _long_runs(groups.rows[0], itemsize)):
        return Product("elements", resources.dtype), _elements(groups, resources)
    return Product("panels", resources.dtype), _panels(groups, resources, m, n, k)


def scattered(groups: Groups, resources: Resources) -> list[int]:
    """The large operands that suit the walk so ill that a tiled copy first is quicker.

    A block of one spans many pages, and uses little of each cache line or of each vector. A
    transposed matrix is not among them, since its innermost axis lies within the block.
    """
    axes, found = groups.axes(), []
    large = [operand for operand in (LEFT, RIGHT) if _reach(axes, operand) > _BLOCK_BYTES]
    if not large:
        return []
    # A copy can change the order of additions, so the threads have no say in it.
    nest, layout = choose(groups, resources._replace(threads=1))
    for operand in large if nest.method != "dots" else ():
        own = layout.columns if nest.method == "panels" and operand == RIGHT else layout.rows
        inner = [*own.inner, *layout.terms.inner]
        pages = extent_of([axis for axis in inner if abs(axis.strides[operand]) >= PAGE])
        wasteful = _per_line(inner, operand) <= min(2, _per_line(axes, operand) // 4)
        if pages > _STREAMS and (wasteful or layout.rows.length == 1):
            found.append(operand)
    return found


def _per_line(axes: Sequence[Axis], operand: int) -> int:
    """Roughly how many elements of one cache line some axes reach."""
    steps = [(extent, abs(strides[operand])) for extent, strides in axes]
    return math.prod([min(n, ALIGNMENT // step) for n, step in steps if 0 < step < ALIGNMENT])


def _long_runs(axis: Axis, itemsize: int) -> bool:
    return axis.strides[LEFT] == itemsize and axis.extent * itemsize >= _RUN_BYTES // 2


def _shared_out(
    groups: Groups,
    resources: Resources,
    limits: Sequence[int],
    units: tuple[int, int],
    work: int,
    together: int = 1,
) -> tuple[Blocks, Blocks, Blocks]:
    """Blocks of rows, columns and batch, small enough to keep every thread busy to the end."""
    axes, threads = (groups.rows, groups.columns), resources.threads
    blocks = list(map(blocks_of, axes, limits, units))
    count = extent_of(groups.batch)
    batch = blocks_of(groups.batch, max(min(_TASK_WORK // work, -(-count // threads)), together))
    while work * count > _TASK_WORK:
        tasks = blocks[0].number * blocks[1].number * batch.number
        if -tasks % threads * 12 <= tasks:
            break
        side = int(blocks[0].length < max(blocks[1].length, 2 * units[0]))
        if blocks[side].length < 2 * units[side]:
            break
        blocks[side] = blocks_of(axes[side], blocks[side].length - units[side], units[side])
    return blocks[0], blocks[1], batch


def _dots(groups: Groups, resources: Resources, m: int, n: int, k: int) -> ProductLayout:
    terms = blocks_of(groups.terms[:1], _LONG_BLOCK, 64)
    outer = [*terms.outer, *groups.terms[1:]] if terms.outer else []
    if not outer and len(groups.terms) > 1:
        outer = [groups.terms[0].stepped(1, 0), *groups.terms[1:]]
    terms = terms._replace(number=extent_of(outer), outer=outer)
    groups = groups._replace(rows=by_stride(groups.rows, LEFT))
    limits = max(4 * _BLOCK_BYTES // (terms.length * resources.dtype.itemsize), 16), 64
    work = work_of(resources.dtype, m, n, k)
    return ProductLayout(*_shared_out(groups, resources, limits, (4, 4), work), terms)


def _elements(groups: Groups, resources: Resources) -> ProductLayout:
    """Each task holds the innermost axes of the result and of both operands."""
    axes = by_stride([*groups.rows, *groups.columns, *groups.batch], RESULT)
    far = [n for n in (LEFT, RIGHT) if _reach([*axes, *groups.terms], n) > _NEAR_BYTES]

    def nearest(axis: Axis) -> int:
        return min([abs(axis.strides[n]) or _FAR for n in far], default=_FAR)

    def split(axes: list[Axis], size: int) -> tuple[list[Axis], list[Axis], bool]:
        """The axes that reach `size`, the rest, and whether any of those lies within a run."""
        taken = 0
        while taken < len(axes) and size > 1:
            size //= axes[taken].extent
            taken += 1
        rest = sorted(axes[taken:], key=nearest)
        return axes[:taken], rest, bool(rest) and nearest(rest[0]) < _RUN_BYTES // 4

    limit = _SHORT_ROWS if split(axes, _SHORT_ROWS)[2] else _LONG_BLOCK // 2
    leading, rest, _ = split(axes, limit)
    rows = blocks_of(leading, limit, ALIGNMENT // 4)
    room = 2 * _LONG_BLOCK // rows.length
    following, rest, shared = split(rest, room)
    columns = blocks_of(following, room)
    batch = blocks_of(rest, 8 if shared else 1)
    steps = [abs(stride) for axis in groups.terms[:1] for stride in axis.strides]
    streamed = rows.length >= _SHORT_ROWS // 2 and max(steps, default=0) >= PAGE
    terms = blocks_of(groups.terms, _STREAMS // 2 if streamed else _TERMS)
    return ProductLayout(
        rows, columns, batch, terms, Options(streaming=_streams(groups, resources, rows, terms))
    )


def _streams(groups: Groups, resources: Resources, rows: Blocks, terms: Blocks) -> bool:
    """Whether the result is large, written only once, and aligned at each block of rows.

    A longer sum hides the wait for the result's lines, and is quicker with ordinary stores.
    """
    if terms.number > 1 or terms.length > PREFETCH_TERMS:
        return False
    itemsize = summed_as(resources.dtype).itemsize
    size = extent_of([*groups.rows, *groups.columns, *groups.batch]) * itemsize
    starts = (rows.length | (rows.span if rows.span * itemsize < size else 0)) * itemsize
    return size >= STREAMED_BYTES and starts % ALIGNMENT == 0


def _tiles_stream(groups: Groups, resources: Resources, rows: Blocks, terms: Blocks) -> bool:
    """The same for tiles. Single lines stored past the cache are slow at matching places of
    several pages.
    """
    if not _streams(groups, resources, rows, terms):
        return False
    dtype, columns = resources.dtype, groups.columns
    tall = tile_shape(dtype, resources.target)[0] * summed_as(dtype).itemsize > ALIGNMENT
    return tall or not columns or columns[0].strides[RESULT] % (PAGE // 2) != 0


def _reach(axes: Sequence[Axis], operand: int) -> int:
    """The bytes between an operand's furthest elements along some axes."""
    total = 0
    for extent, strides in axes:
        total += (extent - 1) * abs(strides[operand])
    return total


def _interleaved(groups: Groups, operand: int, row_limit: int) -> tuple[Groups, int]:
    """Groups whose batch opens with the axes that lie within an operand's runs, and their size.

    Rows keep the result's order, so those that a block of rows would miss join the batch.
    """
    rows: list[Axis] = []
    batch, size = list(groups.batch), 1
    for axis in groups.rows:
        missed = operand == LEFT and size >= row_limit and 0 < abs(axis.strides[LEFT]) < _RUN_BYTES
        (batch if missed else rows).append(axis)
        size *= axis.extent
    near = [axis for axis in batch if 0 < abs(axis.strides[operand]) < _RUN_BYTES]
    together = math.prod(min(x.extent, -(-_RUN_BYTES // abs(x.strides[operand]))) for x in near)
    batch = [*by_stride(near, operand), *(axis for axis in batch if axis not in near)]
    return groups._replace(rows=rows, batch=batch), min(together, 32)


def _streamed_terms(groups: Groups) -> int:
    """How many terms of the left operand to follow at once. Each block rereads the result."""
    if groups.terms and abs(groups.terms[0].strides[LEFT]) < PAGE:
        return 4 * _STREAMS
    return _STREAMS if _reach(groups.axes(), LEFT) >= STREAMED_BYTES else 2 * _STREAMS


def _has_short_runs(groups: Groups, tile_rows: int, itemsize: int) -> bool:
    """Whether a large left operand's rows are many runs, each of which is still worth a call."""
    run = groups.rows[0].extent
    return (
        len(groups.rows) > 1
        and tile_rows <= run <= _RUN_BYTES // itemsize
        and run * extent_of(groups.terms) >= 8 * tile_rows
        and _reach(groups.axes(), LEFT) > _BLOCK_BYTES
    )


def _run_by_run(groups: Groups, resources: Resources, n: int) -> ProductLayout:
    """Panels of one run each. A task takes many, in the order in which they lie in memory."""
    run, *others = groups.rows
    groups = groups._replace(rows=[run], batch=by_stride([*others, *groups.batch], LEFT))
    dtype, threads = resources.dtype, resources.threads
    # Each block of terms rereads the results of the whole task.
    fitting = _BLOCK_BYTES // 4 // (run.extent * n * dtype.itemsize)
    batch = blocks_of(groups.batch, min(fitting, extent_of(groups.batch) // (8 * threads)))
    rows, columns = blocks_of(groups.rows, run.extent), blocks_of(groups.columns, n)
    terms = blocks_of(groups.terms, 8 * _STREAMS)
    options = Options(streaming=_tiles_stream(groups, resources, rows, terms))
    return ProductLayout(rows, columns, batch, terms, options)


def _panels(groups: Groups, resources: Resources, m: int, n: int, k: int) -> ProductLayout:
    dtype, rows = resources.dtype, groups.rows
    itemsize = summed_as(dtype).itemsize
    side = resources.target.vector_bytes // itemsize
    tile_rows, tile_columns = tile_shape(dtype, resources.target)
    widens = itemsize != dtype.itemsize
    in_runs = rows[0].strides[LEFT] == dtype.itemsize
    few_columns = n <= 2 * tile_columns
    # Rows that are one run can be read where they lie. So can long runs taken one at a time,
    # unless many columns repay packing them into a taller block.
    long_runs = rows[0].extent >= 4 * tile_rows and n <= 8 * tile_columns
    in_place = in_runs and not widens and (len(rows) == 1 or long_runs)
    if in_runs and not widens and few_columns and _has_short_runs(groups, tile_rows, itemsize):
        return _run_by_run(groups, resources, n)
    # With little reuse, memory is the limit: follow a few long runs through it at a time.
    streamed = in_runs and few_columns and rows[0].extent * itemsize > 1024
    # A short tile reads slowly enough for the last cache to feed it, and larger blocks then mean
    # fewer trips through the right operand and the result.
    roomy = min(m, n, k) >= _TERMS and tile_rows * itemsize <= ALIGNMENT
    most = _streamed_terms(groups) if streamed else _TERMS * (1 + (roomy or itemsize < 8))
    terms = blocks_of(groups.terms, most, side)
    depth = -(-terms.length // side) * side
    # Tiles reread the block, which packing keeps from crowding into a few sets of the cache.
    if in_place and not few_columns and m > tile_rows:
        in_place = _reach(terms.inner, LEFT) <= _NEAR_BYTES or terms.length <= _STREAMS
    budget = PACKED_LEFT_BYTES if roomy else _BLOCK_BYTES
    budget = _NEAR_BYTES if few_columns and not streamed else budget
    row_limit = max(budget // (depth * itemsize) // tile_rows, 1) * tile_rows
    if in_place and streamed:
        # The operand is read once, so only the result's block has to stay in the cache.
        row_limit = max(row_limit, _BLOCK_BYTES // 4 // (n * itemsize) // tile_rows * tile_rows)
    if in_place and len(rows) > 1:
        row_limit = min(row_limit, rows[0].extent)
    if len(groups.columns) > 1 and m * itemsize >= ALIGNMENT // 2:
        groups = groups._replace(columns=by_stride(groups.columns, RIGHT))
    limits, together = [row_limit, 1536], 1
    larger = LEFT if m >= n else RIGHT
    if max(m, n) * k * extent_of(groups.batch) * itemsize > _BLOCK_BYTES and min(m, n) <= 8 * k:
        groups, together = _interleaved(groups, larger, row_limit)
    # The blocks of a batch that share runs must fit in the cache together.
    if together > 1 and min(m, n) <= _TERMS // 2:
        unit = (tile_rows, 8 * tile_columns)[larger]
        fitting = _BLOCK_BYTES // (together * depth * itemsize) // unit
        limits[larger] = min(limits[larger], max(fitting, 2) * unit)
    work = work_of(dtype, extent_of(groups.rows), n, k)
    blocks = _shared_out(groups, resources, limits, (tile_rows, tile_columns), work, together)
    right_run, packed_columns = _right_packing(groups, resources, terms, depth)
    left_run = 0 if in_place else max(side, _STREAMS) if in_runs else depth
    streaming = _tiles_stream(groups, resources, blocks[0], terms)
    return ProductLayout(*blocks, terms, Options(left_run, right_run, packed_columns, streaming))


def _right_packing(
    groups: Groups, resources: Resources, terms: Blocks, depth: int
) -> tuple[int, int]:
    """`right_run` and `packed_columns`. The right operand stays in place unless it must be
    widened, or its terms lie on lines so far apart that they would evict each other.
    """
    dtype, columns = resources.dtype, groups.columns
    itemsize = summed_as(dtype).itemsize
    spread = (
        terms.length > 2 * _STREAMS
        and extent_of(columns) > tile_shape(dtype, resources.target)[1]
        and min([abs(axis.strides[RIGHT]) for axis in terms.inner]) >= ALIGNMENT
        and _reach(terms.inner, RIGHT) > _NEAR_BYTES
    )
    if not spread and itemsize == dtype.itemsize:
        return 0, 0
    across = bool(columns) and columns[0].strides[RIGHT] == dtype.itemsize
    fitting = PACKED_RIGHT_BYTES // 4 // (depth * itemsize * _COLUMN_UNIT)
    run = max(resources.target.vector_bytes // itemsize, _STREAMS) if across else depth
    return run, min(max(fitting, 1), 8) * _COLUMN_UNIT
