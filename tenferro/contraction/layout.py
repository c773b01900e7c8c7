"""Choosing the order of each intermediate's axes."""

from __future__ import annotations

from collections.abc import Sequence

from .notation import Labels
from .tree import Tree, size_of


def axis_orders(tree: Tree, extents: Sequence[int]) -> list[Labels]:
    """The labels of each node, fastest first. Those of extent 1 are left out."""
    orders = [
        tuple(x for x in dict.fromkeys(term) if x is not None and x in own and extents[x] != 1)
        for term, own in zip(tree.network.inputs, tree.labels, strict=False)
    ]
    for node, (a, b) in tree.numbered_steps():
        left, right = orders[a], orders[b]
        if size_of(left, extents) < size_of(right, extents):
            left, right = right, left
        free = [x for x in left if x not in right] + [x for x in right if x not in left]
        orders.append((*free, *[x for x in left if x in right and x in tree.labels[node]]))
    if tree.steps:
        orders[-1] = tuple(x for x in tree.network.kept if extents[x] != 1)
    return orders
