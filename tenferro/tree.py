"""Trees: the nestings of tensors that every transform takes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from ._tracing import trees

__all__ = ["register"]

_Node = TypeVar("_Node")
_Static = TypeVar("_Static", bound=Hashable)


def register(
    cls: type[_Node],
    flatten: Callable[[_Node], tuple[Iterable[object], _Static]],
    unflatten: Callable[[_Static, Sequence[Any]], _Node],
) -> None:
    """Make the instances of a class nodes of trees.

    `flatten(node)` gives `(children, static)`, and `unflatten(static, children)` gives the node
    back. `static` must be hashable: two nodes are nested alike only if theirs are equal.
    """
    trees.register(cls, flatten, unflatten)
