"""Placing a program's intermediates in one buffer, by their lifetimes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Lifetime(NamedTuple):
    """A buffer's bytes, and the first and last step that touch it."""

    size: int
    first: int
    last: int


def place(lifetimes: Sequence[Lifetime], alignment: int) -> tuple[list[int], int]:
    """An offset for each buffer, such that those alive together do not meet, and the total size.

    The largest goes first, and each takes the lowest gap. The time is quadratic in their number.
    """
    offsets, total = [0] * len(lifetimes), 0
    placed: list[tuple[int, int, int, int]] = []
    for number in sorted(range(len(lifetimes)), key=lambda number: -lifetimes[number].size):
        size, first, last = lifetimes[number]
        size, start = -(-size // alignment) * alignment, 0
        for other in sorted([x for x in placed if x[2] <= last and first <= x[3]]):
            if other[0] - start >= size:
                break
            start = max(start, other[1])
        placed.append((start, start + size, first, last))
        offsets[number], total = start, max(total, start + size)
    return offsets, total
