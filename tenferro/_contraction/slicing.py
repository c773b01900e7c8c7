"""What a contraction costs, and which labels to cut so that it fits in memory.

A label that is cut has a width below its extent. One slice takes a stretch of that width along
each such label. Nodes that no cut reaches are the same in every slice, and are computed once.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tenferro_typed.spec import Shape

from .tree import Tree, size_of

MAX_SLICES = 1 << 32
# Starting a step takes as long as about this many multiplications, and moving an element this many.
_STEP_COST, _ELEMENT_COST = 10**5, 16


class Slicing(NamedTuple):
    """Widths for a tree's labels, and what they lead to."""

    widths: Shape
    pieces: dict[int, int]
    """How many stretches each label that is cut has."""
    varying: Sequence[bool]
    """For each node, whether it differs between slices."""

    @property
    def slices(self) -> int:
        """The number of slices."""
        return math.prod(self.pieces.values())


def _sizes(tree: Tree, widths: Shape) -> list[int]:
    """The elements of each node. An operand's are counted before anything is summed out."""
    terms = [{x for x in term if x is not None} for term in tree.network.inputs]
    return [size_of(labels, widths) for labels in (*terms, *tree.labels[len(terms) :])]


def unsliced(tree: Tree) -> Slicing:
    """The one slice that is the whole."""
    return Slicing(tree.network.extents, {}, [False] * len(tree.labels))


def slicing_of(tree: Tree, widths: Shape) -> Slicing:
    """The slices that these widths give."""
    pairs = enumerate(zip(tree.network.extents, widths, strict=True))
    pieces = {label: -(-extent // width) for label, (extent, width) in pairs if width < extent}
    varying = [not pieces.keys().isdisjoint(term) for term in tree.network.inputs]
    for a, b in tree.steps:
        varying.append(varying[a] or varying[b])
    return Slicing(widths, pieces, varying)


def peak_elements(tree: Tree, slicing: Slicing) -> int:
    """The most elements held at once, the result's included and the operands' not.

    Each step has room for a rearranged copy of its operands and result, as BLAS may need.
    """
    widths, pieces, varying = slicing
    network, sizes = tree.network, _sizes(tree, widths)
    count, result = len(network.inputs), size_of(network.kept, network.extents)
    # An operand is read in place, unless it has a diagonal to take or labels to sum out.
    extra = [
        size * (len(term) - term.count(None) > len(labels))
        for term, labels, size in zip(network.inputs, tree.labels, sizes, strict=False)
    ]
    # A routine sets aside its outputs first: the nodes that all slices share, and then the root.
    mixed = (pair for node, pair in tree.numbered_steps() if varying[node])
    outputs = {x for pair in mixed for x in pair if x >= count and not varying[x]}
    live = shared = sum([sizes[x] for x in outputs])
    outputs.add(tree.root)
    peak = 0
    for each_slice in (False, True):
        if each_slice:
            # The root, two partial sums of it, and the blocks of the result that are finished.
            live += sizes[-1] * (1 if pieces.keys() <= {*network.kept} else 3)
            live += result * (not pieces.keys().isdisjoint(network.kept))
        for node, pair in tree.numbered_steps():
            if (varying[node] or not pieces) == each_slice:
                live += sizes[node] * (node not in outputs)
                copies = sum([sizes[x] + (extra[x] if x < count else 0) for x in (*pair, node)])
                peak = max(peak, live + copies)
                live -= sum([sizes[x] for x in pair if x >= count and x not in outputs])
    if not tree.steps:
        peak = live + extra[0]
    whole = size_of(network.output, network.extents)
    return max(peak, shared + 2 * result + whole * (whole > result))


def multiplications(tree: Tree, slicing: Slicing) -> list[int]:
    """Those of each step, over all slices."""
    extents, labels, (_, pieces, varying) = tree.network.extents, tree.labels, slicing
    found = []
    for node, (a, b) in tree.numbered_steps():
        involved = labels[a] | labels[b]
        repeats = [n for x, n in pieces.items() if x not in involved] if varying[node] else ()
        found.append(math.prod(repeats, start=size_of(involved, extents)))
    return found


def finer_slicings(tree: Tree) -> Iterator[Slicing]:
    """No slicing at all, and then one more label halved each time."""
    widths = tree.network.extents
    while (slicing := slicing_of(tree, widths)).slices <= MAX_SLICES:
        yield slicing
        label = None if 0 in widths else _best_cut(tree, widths)
        if label is None:
            return
        widths = (*widths[:label], -(-widths[label] // 2), *widths[label + 1 :])


def _best_cut(tree: Tree, widths: Shape) -> int | None:
    """The label that shrinks the largest tensors most, for the least work done twice."""
    sizes, count = _sizes(tree, widths), len(tree.network.inputs)
    relief, saved, total = defaultdict[int, int](int), defaultdict[int, int](int), 1
    for labels, size in zip((*tree.network.inputs, *tree.labels[count:]), sizes, strict=True):
        for label in labels:
            if label is not None and widths[label] > 1:
                relief[label] += size * size
    for node, (a, b) in tree.numbered_steps():
        labels = tree.labels[a] | tree.labels[b]
        work = size_of(labels, widths)
        total += work + _STEP_COST
        for label in labels:
            saved[label] += work
        for x in (a, b, node):
            total += _ELEMENT_COST * sizes[x]
            for label in tree.labels[x]:
                saved[label] += _ELEMENT_COST * sizes[x]
    most = max(relief.values(), default=0)
    return max(
        sorted(relief), key=lambda x: relief[x] / most / (1.1 - saved[x] / total), default=None
    )
