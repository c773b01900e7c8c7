"""Tables for `block_copy`: to another layout, a trace, a dense tensor, and fused legs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.primitives.blocks import CopyTable, Integers, StridedBlocks, block_copy
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import compact_strides
from tenferro_typed.tensor import Tensor

from ._layouts import Layout, Space, layout_of
from ._legs import Leg, made_leg
from ._patterns import Blocks, Grading, Pattern, signs

SHORT = 4
"""A leg whose sectors are all shorter than this is a poor one to walk fastest."""


class Places(NamedTuple):
    """One side of a copy. `strides` gives those of an axis."""

    size: int
    offsets: Integers
    strides: Callable[[int], Integers]
    is_tiled: bool = True


def copied(x: Tensor, table: CopyTable | None, s: BackendSession) -> Tensor:
    """`block_copy`, or the vector itself for no table."""
    return x if table is None else s._unary(block_copy, x, (("table", table),))


def _table(
    legs: Sequence[Leg],
    digits: Sequence[Integers],
    source: Places,
    target: Places,
    coefficients: NDArray[np.float64] | None = None,
) -> CopyTable:
    """The table of blocks that pick these sectors of the legs."""
    axes = [axis for axis, leg in enumerate(legs) if leg._largest >= SHORT]
    axes += [axis for axis, leg in enumerate(legs) if 1 < leg._largest < SHORT]
    ones = [np.ones(len(source.offsets), np.int64)] if not axes else None
    extents = np.array(ones or [legs[axis]._sizes[digits[axis]] for axis in axes])
    sides = (
        StridedBlocks(size, offsets, np.array(ones or list(map(strides, axes))), is_tiled)
        for size, offsets, strides, is_tiled in (source, target)
    )
    return CopyTable(extents, coefficients, *sides, _trusted=True)


def _in_layout(layout: Layout, blocks: Blocks, axes: Sequence[int] | None = None) -> Places:
    """Blocks that fill a layout. `axes` gives its axis for each of the copy's."""
    return Places(
        layout.size,
        layout.offsets_of(blocks),
        lambda axis: layout.strides_of(blocks, axis if axes is None else axes[axis]),
    )


_matches: BoundedCache[Hashable, tuple[Blocks, NDArray[np.float64] | None]] = BoundedCache(4096)


def _matched(
    source: Pattern, target: Pattern, axes: tuple[int, ...], grading: Grading
) -> tuple[Blocks, NDArray[np.float64] | None]:
    """The source's block for each of the target's, and its sign."""
    key = source, target, axes, grading
    if (found := _matches.get(key)) is None:
        wanted = target.blocks
        digits = [wanted.digits[axes.index(axis)] for axis in range(len(axes))]
        blocks = source.find(digits, len(wanted.rows))
        found = blocks, signs(source.legs, digits, grading)
        _matches.put(key, found, source.nbytes + target.nbytes)
    return found


_rearrangements: BoundedCache[Hashable, tuple[CopyTable | None]] = BoundedCache(4096)


def rearrangement(
    source: Layout, target: Layout, axes: tuple[int, ...], grading: Grading, negated: bool = False
) -> CopyTable | None:
    """The copy to a layout whose legs are the source's `axes`, unless it would change nothing."""
    key = source, target, axes, grading, negated
    if (found := _rearrangements.get(key)) is None:
        found = (_rearrangement(*key),)
        _rearrangements.put(key, found, source.pattern.nbytes + target.pattern.nbytes)
    return found[0]


def _rearrangement(
    source: Layout, target: Layout, axes: tuple[int, ...], grading: Grading, negated: bool
) -> CopyTable | None:
    stays = source.split == target.split and axes == tuple(range(len(axes))) and not negated
    if stays and not source.group.is_fermionic:
        return None
    blocks, coefficients = _matched(source.pattern, target.pattern, axes, grading)
    if stays and coefficients is None:
        return None
    if negated:
        coefficients = -(np.ones(len(blocks.rows)) if coefficients is None else coefficients)
    wanted = target.pattern.blocks
    sides = _in_layout(source, blocks, axes), _in_layout(target, wanted)
    return _table(target.legs, wanted.digits, *sides, coefficients)


def trace(
    source: Layout, target: Layout, axes: tuple[int, ...], pairs: Sequence[tuple[int, int]]
) -> CopyTable:
    """The sum over pairs of dual axes, into a layout of the other `axes`."""
    every = source.pattern.blocks
    kept = np.all([every.digits[a] == every.digits[b] for a, b in pairs], 0)
    blocks = Blocks(every.rows[kept], every.columns[kept], [d[kept] for d in every.digits])
    found = target.pattern.find([blocks.digits[axis] for axis in axes], len(blocks.rows))
    walked = [*((axis,) for axis in axes), *pairs]
    twisted = tuple([a for a, _ in pairs if not source.legs[a].is_dual])
    grading = Grading(tuple([axis for group in walked for axis in group]), twisted)

    def read(axis: int) -> Integers:
        strides: Integers = np.sum([source.strides_of(blocks, x) for x in walked[axis]], 0)
        return strides

    def written(axis: int) -> Integers:
        return target.strides_of(found, axis) if axis < len(axes) else np.zeros_like(found.rows)

    return _table(
        [source.legs[first] for first, *_ in walked],
        [blocks.digits[first] for first, *_ in walked],
        Places(source.size, source.offsets_of(blocks), read, False),
        Places(target.size, target.offsets_of(found), written, False),
        signs(source.pattern.legs, blocks.digits, grading),
    )


def _starts(leg: Leg) -> Integers:
    ends: Integers = leg._sizes.cumsum()
    return ends - leg._sizes


def to_dense(space: Space) -> CopyTable:
    """The copy into a dense tensor's elements, in column-major order."""
    blocks, (*strides, size) = space.layout.pattern.blocks, compact_strides((*space.shape, 1))
    offsets = np.zeros_like(blocks.rows)
    for leg, digits, stride in zip(space.legs, blocks.digits, strides, strict=True):
        offsets += _starts(leg)[digits] * stride
    dense = Places(size, offsets, lambda a: np.full_like(offsets, strides[a]), size == space.size)
    return _table(space.legs, blocks.digits, _in_layout(space.layout, blocks), dense)


def to_blocks(space: Space) -> CopyTable:
    """The copy into compact blocks that lie end to end, in the pattern's order."""
    blocks = space.layout.pattern.blocks
    strides = [np.ones_like(blocks.rows)]
    for leg, digits in zip(space.legs, blocks.digits, strict=True):
        strides.append(strides[-1] * leg._sizes[digits])
    packed = Places(space.size, strides[-1].cumsum() - strides[-1], strides.__getitem__)
    return _table(space.legs, blocks.digits, _in_layout(space.layout, blocks), packed)


def from_diagonal(space: Space) -> CopyTable:
    """The copy of a diagonal tensor's values into full blocks."""
    layout, blocks, leg = space.layout, space.layout.pattern.blocks, space.legs[0]
    values = Places(leg.size, _starts(leg)[blocks.digits[0]], lambda _: np.ones_like(blocks.rows))
    steps = layout.strides_of(blocks, 0) + layout.strides_of(blocks, 1)
    full = Places(layout.size, layout.offsets_of(blocks), lambda _: steps, layout.size == leg.size)
    return _table([leg], blocks.digits, values, full)


def fused_leg(legs: Sequence[Leg]) -> Leg:
    """One leg for several, which points as the first does. Its charges ascend."""
    group, sign, sizes = legs[0].group, -1 if legs[0].is_dual else 1, {0: 1}
    group._check_reach("fuse", sum([leg._charges.reach for leg in legs]))
    for leg in legs:
        before, sizes = sizes, {}
        for code, size in zip(leg._charges.codes.tolist(), leg._key[2], strict=True):
            for other, count in before.items():
                total = group._reduced(other + sign * code)
                sizes[total] = sizes.get(total, 0) + size * count
    codes = sorted(sizes)
    return made_leg(group, list(map(group._parts, codes)), [sizes[c] for c in codes], sign < 0)


def fusion(source: Space, target: Space, first: int, count: int) -> CopyTable:
    """The copy that makes one leg of `count` neighbours. Its transpose splits that leg.

    Where the new leg is dual it gets the signs of joining the old ones, so that joining two fused
    legs is joining their parts.
    """
    group, stop, blocks = source.group, first + count, source.layout.pattern.blocks
    legs, whole = source.legs[first:stop], target.legs[first]
    # As the rows of a matrix with a column for each charge, the legs' tuples get their offsets.
    columns = made_leg(group, whole._key[1], [1] * len(whole._sizes), not whole.is_dual)
    inner = layout_of(group, legs, [columns], 0)
    rows = inner.pattern.rows.find(blocks.digits[first:stop], len(blocks.rows))
    sectors = inner.pattern.columns.digits[0][inner.pattern.rows.sectors[rows]]
    digits = [*blocks.digits[:first], sectors, *blocks.digits[stop:]]
    found = target.layout.pattern.find(digits, len(rows))
    step = target.layout.strides_of(found, first)

    def strides(axis: int) -> Integers:
        if first <= axis < stop:
            return step * inner.strides_of(Blocks(rows, rows, ()), axis - first)
        return target.layout.strides_of(found, axis if axis < first else axis - count + 1)

    offsets = target.layout.offsets_of(found) + inner.rows.offsets[rows] * step
    grading = Grading(())
    if whole.is_dual:
        axes = range(first, stop)
        grading = Grading(tuple(axes[::-1]), tuple(a for a in axes if not source.legs[a].is_dual))
    return _table(
        source.legs,
        blocks.digits,
        _in_layout(source.layout, blocks),
        Places(target.size, offsets, strides),
        signs(source.layout.pattern.legs, blocks.digits, grading),
    )
