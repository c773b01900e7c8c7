"""Choosing the order of each intermediate's axes.

A product is quickest when its result opens with a long run of axes that one operand alone has, and
has in the same order: those are the rows of a matrix product, read and written in place. What
suits one step may not suit the next, so each large step keeps a few orders, each with the cost of
getting there, and the root settles them all. Operands are taken to be compact.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from .notation import Labels
from .tree import Tree, size_of

# Steps with fewer multiplications than this take the plainest order.
_SMALL = 1 << 13
# The elements in a vector or a cache line, and in a run that is long enough for full speed.
_LINE, _LONG = 8, 128
# Costs, in units of one multiplication at full speed: of moving an element in sequence, through a
# transposition, by a gather, and from a cache line of its own.
_STREAM, _TRANSPOSE, _GATHER, _SCATTERED = 8, 16, 24, 48


class _Choice(NamedTuple):
    cost: float
    order: Labels
    sources: tuple[_Choice, ...] = ()


def axis_orders(tree: Tree, extents: Sequence[int]) -> list[Labels]:
    """The labels of each node, fastest first. Those of extent 1 are left out."""
    given = [
        tuple(x for x in dict.fromkeys(term) if x is not None and x in own and extents[x] != 1)
        for term, own in zip(tree.network.inputs, tree.labels, strict=False)
    ]
    wishes = _wishes(tree, extents, given)
    choices = [[_Choice(0, order)] for order in given]
    for node, (a, b) in tree.numbered_steps():
        choices.append(_choices(choices[a], choices[b], wishes[node], extents, node == tree.root))
    chosen = {tree.root: choices[-1][0]}
    for node, pair in reversed(tree.numbered_steps()):
        chosen.update(zip(pair, chosen[node].sources, strict=True))
    return [chosen[node].order for node in range(len(choices))]


def _wishes(tree: Tree, extents: Sequence[int], given: Sequence[Labels]) -> dict[int, Labels]:
    """For each node, its labels with those first that later steps leave alone the longest."""
    wishes = {tree.root: tuple(x for x in tree.network.kept if extents[x] != 1)}
    for node, (a, b) in reversed(tree.numbered_steps()):
        shared, wish = tree.labels[a] & tree.labels[b], wishes[node]
        order = given[min(a, b)] if min(a, b) < len(given) else sorted(shared)
        summed = [x for x in order if x in shared and x not in wish and extents[x] != 1]
        batch = [x for x in wish if x in shared]
        for child in (a, b):
            free = [x for x in wish if x in tree.labels[child] and x not in shared]
            wishes[child] = (*free, *summed, *batch)
    return wishes


def _choices(
    first: list[_Choice], second: list[_Choice], wish: Labels, extents: Sequence[int], root: bool
) -> list[_Choice]:
    """The cheapest way to each kind of order for a product, cheapest first."""
    a, b = first[0], second[0]
    swapped = size_of(a.order, extents) < size_of(b.order, extents)
    if size_of({*a.order, *b.order}, extents) < _SMALL:
        larger, smaller = (b, a) if swapped else (a, b)
        order = wish if root else next(_candidates(larger.order, smaller.order, wish, extents))
        return [_Choice(a.cost + b.cost, order, (a, b))]
    last_copy = _GATHER * size_of(wish, extents) * root
    best: dict[int, _Choice] = {}
    for a in first if not swapped else first[:2]:
        for b in second if swapped else second[:2]:
            x, y, costs = a.order, b.order, dict[Labels, float]()
            orders = (wish, *_candidates(x, y, wish, extents), *_candidates(y, x, wish, extents))
            for kind, order in enumerate(orders):
                if order not in costs:
                    costs[order] = _cost(x, y, order, extents) + last_copy * (order != wish)
                cost = a.cost + b.cost + costs[order]
                if kind not in best or cost < best[kind].cost:
                    best[kind] = _Choice(cost, order, (a, b))
    distinct: dict[Labels, _Choice] = {}
    for choice in sorted(best.values(), key=lambda choice: choice.cost):
        distinct.setdefault(choice.order, choice)
    return list(distinct.values())


def _candidates(
    left: Labels, right: Labels, wish: Labels, extents: Sequence[int]
) -> Iterator[Labels]:
    """Orders for a product that open with axes of `left`, and go on as `wish` does."""
    kept = [x for x in left if x in wish]
    own = [x for x in kept if x not in right]
    count, size = 0, 1
    while count < len(own) and size < _LONG:
        count, size = count + 1, size * extents[own[count]]
    for opening in (own, own[:count], [x for x in wish if x in own], kept):
        yield tuple(dict.fromkeys((*opening, *wish)))


def _run(order: Labels, among: Container[int], extents: Sequence[int]) -> int:
    """The elements along the first axes of `order`, as far as they are among some labels."""
    size = 1
    for label in order:
        if label not in among:
            break
        size *= extents[label]
    return size


def _in_step(a: Labels, b: Labels, extents: Sequence[int]) -> int:
    """The elements along the first axes that two orders have in common."""
    return _run(a, [x for x, y in zip(a, b, strict=False) if x == y], extents)


def _cost(left: Labels, right: Labels, result: Labels, extents: Sequence[int]) -> float:
    """A rough cost of a product, to compare layouts by."""
    if result and result[0] not in left:
        left, right = right, left
    own, summed = {*left} - {*right}, {*left} - {*result}
    columns = {*right} - {*left}
    work, rows = size_of({*left, *right}, extents), _run(result, own, extents)
    sizes = [size_of(order, extents) for order in (left, right, result)]
    if rows == 1 or size_of(columns | summed, extents) <= 2:
        # Element by element: each operand is read in step with the result, or is one value.
        cost: float = _STREAM * sizes[2]
        for order, size in zip((left, right), sizes, strict=False):
            run = max(_in_step(order, result, extents), _run(result, {*result} - {*order}, extents))
            near = _run(order, {*result[:4], *summed}, extents) >= min(_LINE, size)
            cost += work * (2 + 8 * min(_LINE / run, 1)) + size * (_STREAM if near else _SCATTERED)
        return cost
    in_step = min(_in_step(left, result, extents), rows)
    if in_step >= _LINE or in_step == rows:
        reading = _STREAM + 4 * _TRANSPOSE / max(in_step, 4)
    elif _run(left, summed, extents) >= _LINE:
        reading = _TRANSPOSE
    else:
        reading = _GATHER if _run(left, own | summed, extents) >= _LINE else _SCATTERED
    near = _run(right, columns | summed, extents) >= min(_LINE, sizes[1])
    rereading = size_of(own, extents) / min(rows, _LONG)
    return (
        work * (-(-rows // _LINE) * _LINE + 2) / rows
        + sizes[0] * reading
        + sizes[1] * ((_STREAM if near else _SCATTERED) + 4 * rereading)
        + sizes[2] * (_STREAM + 8 * _TRANSPOSE / max(rows, 4))
    )
