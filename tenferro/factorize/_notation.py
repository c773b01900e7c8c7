"""From an equation such as `"aijb->aic,cjb"` to a `Split` of a tensor's axes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.errors import InvalidArgumentError, RankMismatchError

_Term: TypeAlias = Sequence[int | str]
Equation: TypeAlias = str | tuple[_Term, tuple[_Term, _Term]]
"""Subscripts, or a pair: the tensor's labels, and those of its two factors."""

_FORM = "'aib->aic,cb' or ((0, 1, 2), ((0, 1, 3), (3, 2)))"


class Split(NamedTuple):
    """A tensor as a matrix, and where its two factors hold the bond."""

    rows: tuple[int, ...]
    """The tensor's axes that go to the first factor, in that factor's order."""
    columns: tuple[int, ...]
    left: tuple[int, ...]
    """The permutation that takes `[*rows, bond]` to the first factor."""
    right: tuple[int, ...]
    """The permutation that takes `[bond, *columns]` to the second."""
    labels: tuple[int | str, ...]
    """The label of each of the tensor's axes, for messages."""


_splits: BoundedCache[Hashable, Split] = BoundedCache(1024)


def _terms(op: str, equation: Any) -> tuple[tuple[int | str, ...], ...]:
    """The labels of the tensor, and of each factor."""
    try:
        if isinstance(equation, str):
            whole, factors = "".join(equation.split()).split("->")
            left, right = factors.split(",")
            well_formed = not set(whole + left + right) & set(".,->")
        else:
            whole, (left, right) = equation
            well_formed = all(isinstance(x, int | str) for x in (*whole, *left, *right))
    except (TypeError, ValueError):
        well_formed = False
    if not well_formed:
        raise InvalidArgumentError(
            f"{op}: the equation must label each leg of the tensor and of two factors, as in "
            f"{_FORM}; got {equation!r:.80}"
        )
    return tuple(whole), tuple(left), tuple(right)


def _read(op: str, equation: Equation, needs_bond: bool) -> Split:
    whole, left, right = terms = _terms(op, equation)
    for term, what in zip(terms, ("tensor", "first factor", "second factor"), strict=True):
        if repeated := [x for x in term if term.count(x) > 1]:
            raise InvalidArgumentError(
                f"{op}: label {repeated[0]!r} is on two legs of the {what}; give each its own"
            )
    for label in whole:
        if (label in left) == (label in right):
            where = "both factors; use vmap for a batch" if label in left else "neither factor"
            raise InvalidArgumentError(
                f"{op}: each leg goes to one factor, but label {label!r} is in {where}"
            )
    new = [[x for x in term if x not in whole] for term in (left, right)]
    if new[0] != new[1] or len(new[0]) not in ((1,) if needs_bond else (0, 1)):
        raise InvalidArgumentError(
            f"{op}: the factors must share one new label, the bond, as c in 'aib->aic,cb'; "
            f"their new labels are {new[0]} and {new[1]}"
        )
    rows, columns = ([x for x in term if x in whole] for term in (left, right))
    return Split(
        tuple(map(whole.index, rows)),
        tuple(map(whole.index, columns)),
        tuple(map((rows + new[0]).index, left)),
        tuple(map((new[0] + columns).index, right)),
        whole,
    )


def split_of(op: str, equation: Equation, shape: Sequence[int], needs_bond: bool = True) -> Split:
    """Read an equation, and check it against the rank of its tensor."""
    key = equation if isinstance(equation, str) else _terms(op, equation), needs_bond
    split = _splits.get(key) or _splits.put(key, _read(op, equation, needs_bond))
    if len(split.labels) != len(shape):
        raise RankMismatchError(
            f"{op}: the tensor has shape {tuple(shape)}, but {len(split.labels)} labels: "
            f"{list(split.labels)}"
        )
    return split
