"""Which blocks are allowed, and their order. This depends on charges and not on sizes.

A tensor's legs are split into rows and columns. A *tuple* picks a sector of each leg of one side,
and a block is a pair of tuples. The row tuples of one fused charge, with the column tuples that
complete it, make a *coupled sector*: a full matrix of blocks. A group with fusion multiplicities
would have a tuple for each fusion tree, and matrices of coefficients in place of `signs`.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.errors import UnsupportedError
from tenferro_typed.primitives.blocks import Integers

from ._groups import Group
from ._legs import Charges

Side: TypeAlias = tuple[Charges, ...]

# Up to this many tuples are listed whole, allowed or not, which is quicker than to prune them.
_FEW_TUPLES = 1 << 16


def _reachable(group: Group, legs: Sequence[Charges], start: Integers, sign: int) -> Integers:
    for leg in legs:
        start = np.unique(group._reduced(np.add.outer(start, sign * leg.codes)))
    return start


def _fused(group: Group, legs: Side, others: Side, total: int) -> tuple[Integers | None, Integers]:
    """The numbers of the tuples that might be allowed, or `None` for all, and their charges."""
    codes = np.zeros(1, np.int64)
    if math.prod([len(leg.codes) for leg in legs]) <= _FEW_TUPLES:
        for leg in legs:
            codes = (leg.codes[:, None] + codes).ravel()
        return None, group._reduced(codes)
    numbers, radix = codes, 1
    for place, leg in enumerate(legs):
        wanted = _reachable(group, (*legs[place + 1 :], *others), np.array([total]), -1)
        codes = group._reduced(leg.codes[:, None] + codes).ravel()
        numbers = (np.arange(len(leg.codes))[:, None] * radix + numbers).ravel()
        kept = np.isin(codes, wanted)
        numbers, codes, radix = numbers[kept], codes[kept], radix * len(leg.codes)
    return numbers, codes


class Tuples:
    """One side's allowed tuples, by coupled sector and then with the first leg fastest."""

    __slots__ = ("_numbers", "_places", "counts", "digits", "radices", "sectors", "starts")

    def __init__(
        self, legs: Side, numbers: Integers | None, sectors: Integers, allowed: Integers, count: int
    ) -> None:
        lengths = [len(leg.codes) for leg in legs]
        self.radices = list(itertools.accumulate(lengths, operator.mul, initial=1))
        sectors = sectors[allowed]
        # NumPy's stable sort of narrow integers takes linear time.
        order = sectors.astype(np.min_scalar_type(count)).argsort(kind="stable")
        self.sectors, chosen = sectors[order], allowed[order]
        self.counts = np.bincount(sectors, minlength=count)
        self.starts = self.counts.cumsum() - self.counts
        self._numbers = numbers
        self._places = np.empty(self.radices[-1] if numbers is None else len(numbers), np.int32)
        self._places[chosen] = np.arange(len(chosen), dtype=np.int32)
        self.digits: Sequence[Integers] = ()
        """For each leg, the sector that each tuple picks."""
        if legs:
            picked = chosen if numbers is None else numbers[chosen]
            self.digits = np.unravel_index(picked, [n or 1 for n in lengths], "F")

    def find(self, digits: Sequence[Integers], count: int) -> Integers:
        """The places of `count` allowed tuples."""
        numbers = digits[0] if digits else np.zeros(count, np.int64)
        for digit, radix in zip(digits[1:], self.radices[1:], strict=False):
            numbers = numbers + digit * radix
        if self._numbers is not None:
            numbers = self._numbers.searchsorted(numbers)
        return self._places[numbers].astype(np.int64)


class Blocks(NamedTuple):
    """Some blocks: the row and column tuple of each, and for each leg the sector that it picks."""

    rows: Integers
    columns: Integers
    digits: Sequence[Integers]


class Pattern:
    """The allowed blocks of a tensor of charge `total`."""

    __slots__ = ("_blocks", "charges", "columns", "legs", "nbytes", "rows")

    def __init__(self, group: Group, rows: Side, columns: Side, total: int) -> None:
        self.legs = (*rows, *columns)
        reach = max(map(abs, group._parts(total))) + sum([leg.reach for leg in self.legs])
        group._check_reach("symmetric", reach)
        if max(math.prod([len(leg.codes) for leg in side]) for side in (rows, columns)) >> 62:
            raise UnsupportedError(f"symmetric: {len(self.legs)} legs have too many sectors")
        row_numbers, row_codes = _fused(group, rows, columns, total)
        column_numbers, column_codes = _fused(group, columns, rows, total)
        keys = [row_codes, group._reduced(total - column_codes)]
        # Sectors ascend as the first leg sees them, so that conjugation moves no data.
        if flipped := bool(rows) and rows[0].is_dual:
            keys = [group._reduced(-key) for key in keys]
        few, many = sorted(keys, key=len)
        shared = np.array(sorted(set(few.tolist())), np.int64)
        shared = shared[np.bincount(_found(shared, many)[0], minlength=len(shared) + 1)[:-1] > 0]
        self.rows, self.columns = (
            Tuples(legs, numbers, *_allowed(shared, key), len(shared))
            for legs, numbers, key in zip(
                (rows, columns), (row_numbers, column_numbers), keys, strict=True
            )
        )
        self.charges: Integers = group._reduced(-shared) if flipped else shared
        """The fused charge of each coupled sector's rows."""
        self._blocks: Blocks | None = None
        self.nbytes = 8 * (len(self.legs) + 2) * int(self.rows.counts @ self.columns.counts)
        """About what its list of blocks takes, and so anything else that has a row for each."""

    @property
    def blocks(self) -> Blocks:
        """Every allowed block, in the order of memory."""
        if self._blocks is None:
            sectors = self.columns.sectors
            heights = self.rows.counts[sectors]
            columns = np.arange(len(heights)).repeat(heights)
            shifts = self.rows.starts[sectors] + heights - heights.cumsum()
            rows = np.arange(len(columns)) + shifts[columns]
            digits = [d[rows] for d in self.rows.digits] + [d[columns] for d in self.columns.digits]
            self._blocks = Blocks(rows, columns, digits)
        return self._blocks

    def find(self, digits: Sequence[Integers], count: int) -> Blocks:
        """The `count` allowed blocks that pick these sectors."""
        split = len(self.rows.digits)
        return Blocks(
            self.rows.find(digits[:split], count), self.columns.find(digits[split:], count), digits
        )


def _found(ascending: Integers, keys: Integers) -> tuple[Integers, NDArray[np.bool_]]:
    """Each key's position, which is past the end for an absent one, and which are present."""
    places = ascending.searchsorted(keys)
    present = ascending.take(places, mode="clip") == keys if len(ascending) else places < 0
    return np.where(present, places, len(ascending)), present


def _allowed(ascending: Integers, keys: Integers) -> tuple[Integers, Integers]:
    places, present = _found(ascending, keys)
    return places, present.nonzero()[0]


_patterns: BoundedCache[Hashable, Pattern] = BoundedCache(4096)


def pattern_of(group: Group, rows: Side, columns: Side, total: int) -> Pattern:
    """The pattern, made once while it stays in use."""
    key = rows, columns, total, None if rows or columns else group
    if (pattern := _patterns.get(key)) is None:
        pattern = Pattern(group, rows, columns, total)
        _patterns.put(key, pattern, pattern.nbytes)
    return pattern


class Grading(NamedTuple):
    """What is done to a tensor's axes that gives signs to fermions."""

    order: tuple[int, ...]
    """The axes in their new order. Each odd pair that crosses gives -1."""
    twisted: tuple[int, ...] = ()
    """Each of these that is odd gives -1."""


def signs(
    legs: Sequence[Charges], digits: Sequence[Integers], grading: Grading
) -> NDArray[np.float64] | None:
    """The sign of each block, or `None` if all are 1."""
    if not legs or not legs[0].group.is_fermionic:
        return None
    odd = [leg.parities[digit] for leg, digit in zip(legs, digits, strict=True)]
    flips = np.zeros_like(odd[0])
    for place, axis in enumerate(grading.order):
        for earlier in grading.order[:place]:
            if earlier > axis:
                flips ^= odd[earlier] & odd[axis]
    for axis in grading.twisted:
        flips ^= odd[axis]
    return 1.0 - 2.0 * flips if flips.any() else None
