"""Choosing a product's method and blocks.

The method and the blocks of terms fix the order of additions, and depend on shapes and strides
alone. Only the other blocks depend on the threads, so results have the same bits on any number.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tenferro_kernels.blocking import (
    LEFT,
    MAX_LENGTH,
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
from tenferro_kernels.llvm.products.panels import tile_shape
from tenferro_typed.dtypes import DType

from ...pool import ALIGNMENT
from ..schedule import STREAMED_BYTES

# What stays in the first level of cache, and beside other data in the second.
_NEAR_BYTES = 1 << 15
_BLOCK_BYTES = 1 << 19
_TERMS = 256
# Runs through memory that the hardware prefetches at once.
_STREAMS = 8
_TASK_WORK = 1 << 17


class Groups(NamedTuple):
    """A product's merged axes. Rows are in the result's order, and are contiguous there."""

    rows: list[Axis]
    columns: list[Axis]
    batch: list[Axis]
    terms: list[Axis]


class Target(NamedTuple):
    """What a layout is chosen for."""

    dtype: DType
    vector_bytes: int
    threads: int


def by_stride(axes: Sequence[Axis], operand: int) -> list[Axis]:
    """Axes in the order in which they lie in an operand, with those it repeats along last."""
    if len(axes) < 2:
        return list(axes)
    return merged(sorted(axes, key=lambda axis: abs(axis.strides[operand]) or 1 << 63))


def work_of(dtype: DType, m: int, n: int, k: int) -> int:
    """The work of one matrix product, as `Machine.launcher` counts it."""
    return dtype.itemsize * (m * n + m * k + n * k + m * n * k // 8) + 500


def choose(groups: Groups, target: Target) -> tuple[Product, ProductLayout]:
    """The nest for a product, and how it walks the axes."""
    m, n, k = extent_of(groups.rows), extent_of(groups.columns), extent_of(groups.terms)
    itemsize, first = target.dtype.itemsize, groups.terms[0] if groups.terms else None
    along = first is not None and first.strides[:RESULT] == (itemsize, itemsize)
    run = first.extent * itemsize if first is not None and along else 0
    if run >= (128 if min(m, n) == 1 else 64 * min(m, n)) and min(m, n) <= 4 and n <= 4 * m:
        return Product("dots", target.dtype), _dots(groups, target, m, n, k)
    if m < 2 or (m * n * k <= 48 and m * n <= 16):
        return Product("scalars", target.dtype), _scalars(groups, k)
    return Product("panels", target.dtype), _panels(groups, target, m, n, k)


def _shared_out(
    groups: Groups, target: Target, limits: tuple[int, int], units: tuple[int, int], work: int
) -> tuple[Blocks, Blocks, Blocks]:
    """Blocks of rows, columns and batch, small enough to keep every thread busy to the end."""
    axes, threads = (groups.rows, groups.columns), target.threads
    blocks = [blocks_of(*arguments) for arguments in zip(axes, limits, units, strict=True)]
    count = extent_of(groups.batch)
    batch = blocks_of(groups.batch, min(max(_TASK_WORK // work, 1), -(-count // threads)))
    while work * count > _TASK_WORK:
        tasks = blocks[0].number * blocks[1].number * batch.number
        if -tasks % threads * 12 <= tasks:
            break
        side = int(blocks[0].length < max(blocks[1].length, 2 * units[0]))
        if blocks[side].length < 2 * units[side]:
            break
        blocks[side] = blocks_of(axes[side], blocks[side].length - units[side], units[side])
    return blocks[0], blocks[1], batch


def _dots(groups: Groups, target: Target, m: int, n: int, k: int) -> ProductLayout:
    terms = blocks_of(groups.terms[:1], MAX_LENGTH, 64)
    outer = [*terms.outer, *groups.terms[1:]] if terms.outer else []
    if not outer and len(groups.terms) > 1:
        outer = [groups.terms[0].times(1, 0), *groups.terms[1:]]
    terms = terms._replace(number=extent_of(outer), outer=outer)
    groups = groups._replace(rows=by_stride(groups.rows, LEFT))
    limits = max(4 * _BLOCK_BYTES // (terms.length * target.dtype.itemsize), 16), 64
    work = work_of(target.dtype, m, n, k)
    return ProductLayout(*_shared_out(groups, target, limits, (4, 4), work), terms)


def _scalars(groups: Groups, k: int) -> ProductLayout:
    """Each block holds the innermost axes of the result and of both operands."""
    rest = [*groups.rows, *groups.columns, *groups.batch]
    found = []
    for operand, limit in ((RESULT, 256), (LEFT, 32), (RIGHT, 16)):
        rest, size, taken = by_stride(rest, operand), 1, 0
        while taken < len(rest) and (2 * size <= limit or operand == RIGHT):
            size *= rest[taken].extent
            taken += 1
        found.append(blocks_of(rest[:taken], limit))
        rest = rest[taken:]
    return ProductLayout(found[0], found[1], found[2], blocks_of(groups.terms, _TERMS))


def _reach(axes: Sequence[Axis], operand: int) -> int:
    """The bytes between an operand's furthest elements along some axes."""
    return sum([(axis.extent - 1) * abs(axis.strides[operand]) for axis in axes])


def _panels(groups: Groups, target: Target, m: int, n: int, k: int) -> ProductLayout:
    dtype, rows = target.dtype, groups.rows
    itemsize = summed_as(dtype).itemsize
    side = target.vector_bytes // itemsize
    tile_rows, tile_columns = tile_shape(dtype, target.vector_bytes)
    widens = itemsize != dtype.itemsize
    in_runs = rows[0].strides[LEFT] == dtype.itemsize
    # Rows that are one run can be read where they lie, and so can long runs taken one at a time.
    in_place = in_runs and not widens and (len(rows) == 1 or rows[0].extent >= 4 * tile_rows)
    few_columns = n <= 2 * tile_columns
    streamed = in_runs and few_columns and rows[0].extent * itemsize > 1024
    terms = blocks_of(
        groups.terms, 2 * _STREAMS if streamed else _TERMS * (1 + (itemsize < 8)), side
    )
    depth = -(-terms.length // side) * side
    if in_place and not few_columns and m > tile_rows:
        in_place = _reach(terms.inner, LEFT) <= _NEAR_BYTES or terms.length <= _STREAMS
    budget = _NEAR_BYTES if few_columns and not streamed else _BLOCK_BYTES
    row_limit = max(budget // (depth * itemsize) // tile_rows, 1) * tile_rows
    if in_place and len(rows) > 1:
        row_limit = min(row_limit, rows[0].extent)
    if m * itemsize >= ALIGNMENT:
        groups = groups._replace(columns=by_stride(groups.columns, RIGHT))
    work = work_of(dtype, m, n, k)
    blocks = _shared_out(groups, target, (row_limit, 1536), (tile_rows, tile_columns), work)

    across = bool(groups.columns) and groups.columns[0].strides[RIGHT] == dtype.itemsize
    scattered = terms.length > 2 * _STREAMS and (
        min([abs(axis.strides[RIGHT]) for axis in terms.inner]) >= ALIGNMENT
        and _reach(terms.inner, RIGHT) > _NEAR_BYTES
    )
    pack_right = widens or (scattered and n > tile_columns)
    packed_columns = min(max(PACKED_RIGHT_BYTES // 4 // (depth * itemsize) // 48, 1), 8) * 48
    size = m * n * extent_of(groups.batch) * itemsize
    aligned = (m * itemsize | blocks[0].length * itemsize | blocks[0].span * itemsize) % ALIGNMENT
    options = Options(
        left_run=0 if in_place else max(side, _STREAMS) if in_runs else depth,
        right_run=0 if not pack_right else max(side, _STREAMS) if across else depth,
        packed_columns=packed_columns,
        streaming=size >= STREAMED_BYTES and terms.number == 1 and aligned == 0,
    )
    return ProductLayout(*blocks, terms, options)
