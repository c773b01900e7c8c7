"""The best order for a few operands, by dynamic programming over their subsets.

    cost(S) = min over S = A + B of cost(A) + cost(B) + terms(A, B), plus 64 size(S)

This is cotengra's "combo" cost. With touched(S) the product of the extents of the labels on S, and
summed(S) that of the labels which nothing else has, not even the output,

    terms(A, B) = touched(S) / (summed(A) summed(B)),    size(S) = touched(S) / summed(S).

So the tables depend on the number of operands alone, and the search is quick enough to repeat for
each new set of extents. A subset is a mask with a bit for each operand.
"""

from __future__ import annotations

import functools

from .notation import Network
from .tree import Path

# Writing an element costs as much as this many terms.
_WRITE_COST = 64


@functools.cache
def _supersets(count: int) -> list[list[int]]:
    subsets = range(1 << count)
    return [[whole for whole in subsets if whole & part == part] for part in subsets]


@functools.cache
def _splits(count: int) -> list[tuple[int, list[tuple[int, int]]]]:
    """Each subset of two or more, after its own subsets, with every way to split it in two."""
    return [
        (whole, [(a, whole - a) for a in range(1, (whole + 1) // 2) if whole & a == a])
        for whole in range(1 << count)
        if whole.bit_count() > 1
    ]


def _extent_products(network: Network) -> tuple[list[int], list[int]]:
    """For each subset, of the labels that no other operand has: all of them, and those summed."""
    count, holders = len(network.inputs), [0] * len(network.extents)
    for number, term in enumerate(network.inputs):
        for label in term:
            if label is not None:
                holders[label] |= 1 << number
    own, summed, supersets = [1] * (1 << count), [1] * (1 << count), _supersets(count)
    for label, extent in enumerate(network.extents):
        for subset in supersets[holders[label]]:
            own[subset] *= extent
        if label not in network.output:
            for subset in supersets[holders[label]]:
                summed[subset] *= extent
    return own, summed


def optimal_path(network: Network) -> Path:
    """The cheapest order for a network with no extent of 0."""
    count = len(network.inputs)
    everything = (1 << count) - 1
    own, summed = _extent_products(network)
    costs, best = [0] * (everything + 1), {}
    for whole, splits in _splits(count):
        touched, least = own[everything] // own[everything - whole], -1
        for a, b in splits:
            cost = costs[a] + costs[b] + touched // (summed[a] * summed[b])
            if cost < least or least < 0:
                least, best[whole] = cost, (a, b)
        costs[whole] = least + _WRITE_COST * touched // summed[whole]
    products = [everything]
    for whole in products:
        products += [part for part in best[whole] if part in best]
    waiting, path = [1 << number for number in range(count)], []
    for whole in sorted(products):
        first, second = sorted(map(waiting.index, best[whole]))
        path.append((first, second))
        del waiting[second], waiting[first]
        waiting.append(whole)
    return tuple(path)
