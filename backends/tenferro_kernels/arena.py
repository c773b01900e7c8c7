"""Placing a program's intermediates in one buffer, by their lifetimes."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from typing import NamedTuple

# Finding gaps takes time that is quadratic in the number of buffers.
_MAX_FITTED = 300


class Lifetime(NamedTuple):
    """A buffer's bytes, and the first and last step that touch it."""

    size: int
    first: int
    last: int


def place(lifetimes: Sequence[Lifetime], alignment: int) -> tuple[list[int], int]:
    """An offset for each buffer, such that those alive together do not meet, and the total size.

    The largest go first, and each takes the lowest gap. Any others lie above those, and each takes
    over from a dead buffer of its own size if there is one.
    """
    sizes = [-(-lifetime.size // alignment) * alignment for lifetime in lifetimes]
    order = sorted(range(len(sizes)), key=lambda number: -sizes[number])
    offsets, total = [0] * len(sizes), 0
    placed: list[tuple[int, int, int, int]] = []
    for number in order[:_MAX_FITTED]:
        size, (_, first, last), start = sizes[number], lifetimes[number], 0
        for other in sorted([x for x in placed if x[2] <= last and first <= x[3]]):
            if other[0] - start >= size:
                break
            start = max(start, other[1])
        placed.append((start, start + size, first, last))
        offsets[number], total = start, max(total, start + size)
    # For each size, a heap of the last step and the offset of every place.
    taken: dict[int, list[tuple[int, int]]] = {}
    for number in sorted(order[_MAX_FITTED:], key=lambda number: lifetimes[number].first):
        places, (_, first, last) = taken.setdefault(sizes[number], []), lifetimes[number]
        if places and places[0][0] < first:
            offsets[number] = heapq.heappop(places)[1]
        else:
            offsets[number], total = total, total + sizes[number]
        heapq.heappush(places, (last, offsets[number]))
    return offsets, total
