"""Where each block lies in the flat vector, and the `Space` of a tensor.

The vector holds one column-major matrix for each coupled sector. Within a block the first leg of
each side is the fastest.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.errors import IntegerOverflowError, InvalidArgumentError
from tenferro_typed.primitives.blocks import Integers
from tenferro_typed.spec import as_int

from ._groups import Factor, Group
from ._legs import Leg
from ._patterns import Blocks, Tuples, pattern_of


class _Extents(NamedTuple):
    """One side of the matrices."""

    lengths: Integers
    """Of each coupled sector."""
    offsets: Integers
    """Of each tuple, within its sector."""
    strides: list[Integers | None]
    """Of each leg in each tuple, or `None` for 1."""


def _extents(legs: Sequence[Leg], tuples: Tuples) -> _Extents:
    strides: list[Integers | None] = []
    sizes: Integers | None = None
    for leg, digits in zip(legs, tuples.digits, strict=True):
        strides.append(sizes)
        if leg._largest > 1:
            sizes = leg._sizes[digits] if sizes is None else sizes * leg._sizes[digits]
    if sizes is None:
        offsets = np.arange(len(tuples.sectors))
        return _Extents(tuples.counts, offsets - tuples.starts[tuples.sectors], strides)
    offsets = sizes.cumsum() - sizes
    lengths = np.add.reduceat(sizes, tuples.starts) if len(sizes) else sizes
    return _Extents(lengths, offsets - offsets[tuples.starts][tuples.sectors], strides)


class Layout:
    """A tensor of charge `total`, with its legs split into rows and columns."""

    __slots__ = (
        *("_column_offsets", "_heights", "columns", "group", "legs", "offsets", "pattern"),
        *("rows", "size", "split", "total"),
    )

    def __init__(
        self, group: Group, rows: Sequence[Leg], columns: Sequence[Leg], total: int
    ) -> None:
        self.group, self.legs, self.split, self.total = group, (*rows, *columns), len(rows), total
        charges = tuple([leg._charges for leg in self.legs])
        self.pattern = pattern = pattern_of(
            group, charges[: len(rows)], charges[len(rows) :], total
        )
        self.rows, self.columns = _extents(rows, pattern.rows), _extents(columns, pattern.columns)
        sizes = self.rows.lengths * self.columns.lengths
        ends = sizes.cumsum()
        self.offsets = ends - sizes
        """Of each coupled sector's matrix."""
        self.size = int(ends[-1]) if len(ends) else 0
        self._heights = self.rows.lengths[pattern.columns.sectors]
        self._column_offsets = (
            self.offsets[pattern.columns.sectors] + self.columns.offsets * self._heights
        )

    @property
    def shapes(self) -> tuple[tuple[int, int], ...]:
        """Those of the matrices."""
        return tuple(zip(self.rows.lengths.tolist(), self.columns.lengths.tolist(), strict=True))

    def offsets_of(self, blocks: Blocks) -> Integers:
        """Where blocks begin."""
        within: Integers = self._column_offsets[blocks.columns]
        return self.rows.offsets[blocks.rows] + within

    def strides_of(self, blocks: Blocks, axis: int) -> Integers:
        """An axis's stride in each of some blocks."""
        if axis < self.split:
            strides = self.rows.strides[axis]
            return np.ones(len(blocks.rows), np.int64) if strides is None else strides[blocks.rows]
        strides = self.columns.strides[axis - self.split]
        return (self._heights if strides is None else self._heights * strides)[blocks.columns]


_layouts: BoundedCache[Hashable, Layout] = BoundedCache(4096)


def layout_of(group: Group, rows: Sequence[Leg], columns: Sequence[Leg], total: int) -> Layout:
    """The layout, made once while it stays in use, so that the tables of it are found again."""
    key = len(rows), total, *rows, *columns, None if rows or columns else group
    if (layout := _layouts.get(key)) is None:
        layout = Layout(group, rows, columns, total)
        _layouts.put(key, layout, layout.pattern.nbytes)
    return layout


def standard_split(rank: int) -> int:
    """How many legs are rows in a `SymmetricTensor`. Files and pickles depend on it."""
    return (rank + 1) // 2


class Space:
    """The structure of a symmetric tensor. A diagonal one holds each value once."""

    __slots__ = (
        "_hash",
        "charge",
        "group",
        "is_diagonal",
        "key",
        "layout",
        "legs",
        "shape",
        "size",
    )

    def __init__(
        self, group: Group, legs: tuple[Leg, ...], charge: tuple[int, ...], is_diagonal: bool
    ) -> None:
        self.key = self.group, self.legs, self.charge, self.is_diagonal = (
            group,
            legs,
            charge,
            is_diagonal,
        )
        self._hash, split = hash(self.key), standard_split(len(legs))
        self.shape = tuple([leg._size for leg in legs])
        self.layout = layout_of(group, legs[:split], legs[split:], group._code(charge))
        self.size = self.shape[0] if is_diagonal else self.layout.size

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and self.key == other.key

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return f"{self.legs} of charge {self.group._public(self.charge)}"

    def as_data(self) -> dict[str, object]:
        """The space as plain data, for files and pickles."""
        legs = [[list(map(list, x._key[1])), list(x._key[2]), x.is_dual] for x in self.legs]
        group = list(map(list, self.group._factors))
        return {
            "group": group,
            "legs": legs,
            "charge": [*self.charge],
            "diagonal": self.is_diagonal,
        }


_spaces: BoundedCache[Hashable, Space] = BoundedCache(4096)


def space_of(
    group: Group, legs: tuple[Leg, ...], charge: tuple[int, ...], is_diagonal: bool = False
) -> Space:
    """The space of legs that are known to be of the group."""
    key = group, legs, charge, is_diagonal
    if (space := _spaces.get(key)) is None:
        space = Space(*key)
        _spaces.put(key, space, space.layout.pattern.nbytes)
    return space


def checked_space(op: str, legs: Any, charge: object, group: Group | None) -> Space:
    """The space of a user's legs and charge."""
    if not isinstance(legs, Sequence) or not all(isinstance(leg, Leg) for leg in legs):
        raise InvalidArgumentError(f"{op}: expected a sequence of legs, got {legs!r:.200}")
    if group is None and not legs:
        raise InvalidArgumentError(f"{op}: a tensor with no legs needs the keyword `group`")
    group = legs[0].group if group is None else group
    if not isinstance(group, Group):
        raise InvalidArgumentError(f"{op}: group must be one such as U1, got {group!r}")
    for axis, leg in enumerate(legs):
        if leg.group != group:
            raise InvalidArgumentError(
                f"{op}: leg {axis} is of the group {leg.group}, but the tensor is of {group}"
            )
    parts = (0,) * len(group._factors) if charge is None else group._checked(op, charge)
    space = space_of(group, tuple(legs), parts)
    # The layout's own integers would have wrapped.
    if np.prod(space.shape, dtype=float) >= 2**62:
        blocks = space.layout.pattern.blocks
        extents = [leg._sizes[d] for leg, d in zip(legs, blocks.digits, strict=True)]
        if np.prod(extents, 0, float).sum() >= 2**62:
            raise IntegerOverflowError(f"{op}: shape {space.shape} has too many allowed entries")
    return space


def space_from_data(op: str, data: Any) -> Space:
    """The inverse of `Space.as_data`, with the checks that a user's legs get."""
    group = Group(tuple([Factor(as_int(op, "n", n), bool(odd)) for n, odd in data["group"]]))
    legs = []
    for charges, sizes, is_dual in data["legs"]:
        leg = Leg(group, dict(zip(map(tuple, charges), sizes, strict=True)))
        legs.append(leg.dual if is_dual else leg)
    space = checked_space(op, legs, data["charge"], group)
    if data["diagonal"] and legs:
        space = diagonal_space(legs[0].dual if legs[0].is_dual else legs[0])
    # Whatever was merged, reduced or left out on the way would give the entries another meaning.
    if space.as_data() != data:
        raise InvalidArgumentError(
            f"{op}: the legs of a SymmetricTensor are damaged: {data!s:.200}"
        )
    return space


def diagonal_space(leg: Leg) -> Space:
    """That of a diagonal tensor with a plain leg and its dual."""
    return space_of(leg.group, (leg, leg.dual), (0,) * len(leg.group._factors), True)
