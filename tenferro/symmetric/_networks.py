"""Reading an equation for symmetric tensors, and the order of its products."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.errors import InvalidArgumentError, RankMismatchError, ShapeMismatchError

from .._contraction.notation import Equation, Labels, Network, network_of, written_ranks
from .._contraction.search import found_path
from .._contraction.tree import Path, tree_of
from ._layouts import Space


class Graph(NamedTuple):
    """Tensors whose labels are each on two legs, or on one leg and the output."""

    inputs: tuple[Labels, ...]
    output: Labels
    steps: tuple[tuple[int, int], ...]
    """The two nodes that each product takes. The operands are the first nodes."""


_EXACT = 16
_orders: BoundedCache[Hashable, tuple[tuple[int, int], ...]] = BoundedCache(1024)


def graph_of(op: str, equation: Equation, spaces: Sequence[Space], path: Path | None) -> Graph:
    """Read a hashable equation, and check it against the operands' legs."""
    for number, space in enumerate(spaces):
        if space.group != spaces[0].group:
            raise InvalidArgumentError(
                f"{op}: operand 0 is of the group {spaces[0].group}, but operand {number} of "
                f"{space.group}"
            )
    # A diagonal tensor may be written with one label, as the vector that a dense program has.
    ranks = [len(space.legs) for space in spaces]
    if any(space.is_diagonal for space in spaces):
        for number, rank in enumerate(written_ranks(op, equation)[: len(ranks)]):
            ranks[number] = 1 if rank == 1 and spaces[number].is_diagonal else ranks[number]
    # The legs are compared below, so the notation is shown none of their sizes.
    try:
        network = network_of(op, equation, [(2,) * rank for rank in ranks], stretches=False)
    except RankMismatchError:
        # The same error, with the true shape in it.
        network_of(op, equation, [x.shape[:n] for x, n in zip(spaces, ranks, strict=True)], False)
        raise
    inputs = [[label for label in term if label is not None] for term in network.inputs]
    names, output = list(network.names), list(network.output)
    for number, space in enumerate(spaces):
        if len(inputs[number]) < len(space.legs):
            _put_on_bond(op, number, inputs, names, spaces)
    extents = _checked_extents(op, inputs, output, names, spaces)
    key = tuple(map(tuple, inputs)), tuple(output), extents, path
    if (steps := _orders.get(key)) is None:
        network = Network(*key[:3], tuple(names))
        steps = _orders.put(key, tree_of(op, network, path or found_path(network)).steps)
    return Graph(key[0], key[1], steps)


def _put_on_bond(
    op: str,
    number: int,
    inputs: list[list[int]],
    names: list[str],
    spaces: Sequence[Space],
) -> None:
    """Give a diagonal operand of one label a second, and cut that label's bond with it."""
    (label,), new = inputs[number], len(names)
    names.append(names[label])
    for term, space in zip(inputs, spaces, strict=True):
        for axis, leg in enumerate(space.legs if len(term) == len(space.legs) else ()):
            if term[axis] == label:
                term[axis] = new
                inputs[number] = [new, label] if leg.is_dual else [label, new]
                return
    raise InvalidArgumentError(
        f"{op}: operand {number} is diagonal and has the one label {names[label]!r}, which must be "
        "on a leg of another operand; or give it two labels, or use its `data`"
    )


def _checked_extents(
    op: str,
    inputs: Sequence[Sequence[int]],
    output: Sequence[int],
    names: Sequence[str],
    spaces: Sequence[Space],
) -> tuple[int, ...]:
    """Each label's extent. A long one is rounded up, so that one order serves many sizes."""
    holders: list[list[tuple[int, int]]] = [[] for _ in names]
    for number, term in enumerate(inputs):
        for axis, label in enumerate(term):
            holders[label].append((number, axis))
    extents = []
    for label, places in enumerate(holders):
        if len(places) + output.count(label) != 2:
            raise InvalidArgumentError(
                f"{op}: label {names[label]!r} is on {len(places)} legs of the operands and "
                f"{output.count(label)} of the output; among symmetric tensors a label joins two "
                "legs, or names one leg of the output"
            )
        leg, *others = (spaces[number].legs[axis] for number, axis in places)
        if others and others[0] != leg.dual:
            (a, i), (b, j) = places
            raise ShapeMismatchError(
                f"{op}: label {names[label]!r} must join a leg to its dual, but leg {i} of operand "
                f"{a} is {leg!r}, and leg {j} of operand {b} is {others[0]!r}"
            )
        extents.append(max(leg.size, 2) if leg.size <= _EXACT else 1 << (leg.size - 1).bit_length())
    return tuple(extents)
