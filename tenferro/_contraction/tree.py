"""`Tree`: the order of a contraction, and the labels of every tensor on the way."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.spec import as_ints

from .notation import Network

Path: TypeAlias = Sequence[Sequence[int]]
"""Positions in a list of tensors. Each step removes some, and appends their product."""


class Tree(NamedTuple):
    """Nodes are numbered: first the operands, then the result of each step."""

    network: Network
    steps: tuple[tuple[int, int], ...]
    labels: tuple[frozenset[int], ...]
    """Those of each node that another node or the output has too."""

    @property
    def root(self) -> int:
        """The node that holds the result."""
        return len(self.labels) - 1

    def numbered_steps(self) -> list[tuple[int, tuple[int, int]]]:
        """Each step's own node, and the two that it multiplies."""
        return list(enumerate(self.steps, len(self.network.inputs)))

    def path(self) -> list[tuple[int, int]]:
        """The steps as pairs of positions."""
        waiting, path = list(range(len(self.network.inputs))), []
        for node, (a, b) in self.numbered_steps():
            first, second = sorted((waiting.index(a), waiting.index(b)))
            path.append((first, second))
            del waiting[second], waiting[first]
            waiting.append(node)
        return path


def size_of(labels: Iterable[int], extents: Sequence[int]) -> int:
    """The elements of a tensor with these labels."""
    return math.prod([extents[label] for label in labels])


def hashable_path(op: str, path: Any) -> Path | None:
    """A path that can key a cache."""
    if path is None:
        return None
    if isinstance(path, str) or not isinstance(path, Iterable):
        raise InvalidArgumentError(
            f"{op}: path must be None or a list of pairs such as [(1, 2), (0, 1)], got {path!r}"
        )
    steps = tuple(path)
    # A long path is checked on every call, so the usual kind takes no Python for each step.
    if {*map(type, steps)} == {tuple} and {*map(type, itertools.chain(*steps))} == {int}:
        return steps
    return tuple([as_ints(op, "the positions in a path", step) for step in steps])


_followed: BoundedCache[Hashable, Tree] = BoundedCache(1024)


def tree_of(op: str, network: Network, path: Path) -> Tree:
    """Follow a hashable path. A step of more than two tensors takes them from left to right."""
    key = network.inputs, network.output, path
    known = _followed.get(key) or _followed.put(key, _follow(op, network, path))
    return Tree(network, known.steps, known.labels)


def _follow(op: str, network: Network, path: Path) -> Tree:
    count = len(network.inputs)
    waiting, steps = list(range(count)), list[tuple[int, int]]()
    for number, places in enumerate(path):
        if not places or len({p for p in places if 0 <= p < len(waiting)}) < len(places):
            raise InvalidArgumentError(
                f"{op}: step {number} of the path is {tuple(places)}, but needs distinct positions "
                f"among the {len(waiting)} tensors that are left"
            )
        node, *others = [waiting[place] for place in places]
        for place in sorted(places, reverse=True):
            del waiting[place]
        for other in others:
            steps.append((node, other))
            node = count + len(steps) - 1
        waiting.append(node)
    if len(waiting) > 1:
        raise InvalidArgumentError(
            f"{op}: the path leaves {len(waiting)} tensors; {count} operands need {count - 1} pairs"
        )
    return Tree(network, tuple(steps), _labels(network, steps))


def _labels(network: Network, steps: Sequence[tuple[int, int]]) -> tuple[frozenset[int], ...]:
    terms = [{label for label in term if label is not None} for term in network.inputs]
    holders = Counter(label for term in (*terms, network.kept) for label in term)
    labels = [frozenset([label for label in term if holders[label] > 1]) for term in terms]
    for a, b in steps:
        shared = labels[a] & labels[b]
        for label in shared:
            holders[label] -= 1
        labels.append((labels[a] | labels[b]) - {x for x in shared if holders[x] == 1})
    return tuple(labels)
