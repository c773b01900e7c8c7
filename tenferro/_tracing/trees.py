"""The trees that transforms take, as lists of tensors, and the errors for those that do not fit."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextvars import ContextVar
from types import NoneType
from typing import Any, TypeAlias

from tenferro_typed import trees
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.node_types import (
    CONSTANT_KEY,
    KEY_WORDS,
    NODE_TYPES,
    DataclassType,
    DictType,
    NodeType,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor

Structure: TypeAlias = trees.Structure | None
"""Where each leaf goes; `None` is a lone tensor. `outline` tells equal ones apart."""


def flatten(
    op: str, tree: object, keys: NodeType | None = KEY_WORDS
) -> tuple[list[Tensor], Structure]:
    """The tensors in `tree`, dicts in the order of their sorted keys, and how they are nested.

    `None` is an empty branch, and a random key is its two words. Any other leaf that is not a
    tensor is refused in the name of `op`.
    """
    if type(tree) is TypedTensor:
        return [tree], None
    leaves, structure = trees.flatten(tree, keys)
    for position, leaf in enumerate(leaves):
        if type(leaf) is not TypedTensor:
            raise not_a_leaf(op, leaf, place(structure, position))
    return leaves, structure


def flatten_values(op: str, tree: object) -> tuple[list[Tensor], Structure]:
    """As `flatten`, for arithmetic on a tree: the structure carries each random key unchanged."""
    return flatten(op, tree, CONSTANT_KEY)


def not_a_leaf(op: str, leaf: object, where: str) -> InvalidArgumentError:
    """The error for something that stands where a tensor should."""
    return InvalidArgumentError(
        f"{op}: expected a tensor, or a tuple, list, dict or dataclass of tensors, but "
        f"found {type(leaf).__name__}{where}; {_fix(leaf)}"
    )


def flatten_any(
    tree: object, is_leaf: Callable[[Any], object] | None = None
) -> tuple[list[Any], Structure]:
    """As `flatten`, but a leaf may be anything, and a key is one."""
    return ([tree], None) if type(tree) is TypedTensor else trees.flatten(tree, None, is_leaf)


unflattening_for: ContextVar[BackendSession | None] = ContextVar("session", default=None)
"""How the session reaches a node that holds one: a registered class is given only its children."""


def unflatten(
    structure: Structure, leaves: Iterable[object], session: BackendSession | None = None
) -> Any:
    """The inverse of `flatten`. Eager tensors go on `session`, or else where they were."""
    if structure is None:
        (leaf,) = leaves
        return leaf
    token = unflattening_for.set(session)
    try:
        return structure.unflatten(leaves)
    finally:
        unflattening_for.reset(token)


def flatten_like(op: str, what: str, tree: object, structure: Structure) -> list[Tensor]:
    """The tensors in `tree`, which is refused unless it is nested as `structure` is."""
    leaves, found = flatten(op, tree, KEY_WORDS if structure is None else structure._keys)
    if found != structure:
        raise InvalidArgumentError(
            f"{op}: {what} must be nested as {describe(structure)}, got {describe(found)}"
        )
    return leaves


def outline(structure: Structure) -> trees.Outline:
    """Equal for two structures only if the orders of their keys, and their attributes, are too."""
    return None if structure is None else structure._outline


def attribute_keys(structure: Structure) -> tuple[tuple[str, Hashable], ...]:
    """The name and a key of each attribute that a dataclass in a tree has beside its fields."""
    return tuple(
        (f"{node_type.cls.__name__}.{name}", (position, fixed))
        for position, (node_type, static, _) in enumerate(trees.branches(outline(structure)))
        if isinstance(node_type, DataclassType)
        for name, fixed in static[1]
    )


def per_leaf(op: str, what: str, prefix: object, structure: Structure) -> list[Any]:
    """One entry of `prefix` for each leaf of a tree. An entry serves a whole branch."""

    def spread(entry: object, branch: trees.Outline) -> list[Any]:
        if entry is None or NODE_TYPES[type(entry)] is None:
            return [entry] * len(trees.paths(branch))
        if branch is None or (entries := _per_child(entry, branch)) is None:
            raise InvalidArgumentError(
                f"{op}: {what} {prefix!r} does not fit the nesting {describe(structure)}"
            )
        return [found for pair in zip(entries, branch[2], strict=True) for found in spread(*pair)]

    return spread(prefix, outline(structure))


def _per_child(prefix: Any, branch: trees.Branch) -> Sequence[Any] | None:
    node_type, static, children = branch
    if isinstance(node_type, DictType):
        keys = node_type.labels(static, len(children))
        fits = isinstance(prefix, dict) and prefix.keys() == set(keys)
        return [prefix[key] for key in keys] if fits else None
    entries: list[Any]
    # A type checker refuses axes in the fields of a class, so a plain tuple may stand for it.
    if type(prefix) is tuple and node_type.cls not in (list, NoneType):
        entries = list(prefix)
    elif type(prefix) is node_type.cls:
        entries = list(node_type.take_apart(prefix)[0])
    else:
        return None
    return entries if len(entries) == len(children) else None


def describe(structure: Structure) -> str:
    """A structure in print, with `*` for each leaf."""
    return "*" if structure is None else repr(structure)


def place(structure: Structure, position: int) -> str:
    """Where a leaf is, such as `" at ['w'][0]"`; nothing for a lone leaf."""
    return trees.at(trees.paths(outline(structure))[position])


def _fix(leaf: object) -> str:
    if hasattr(leaf, "__array__") and not isinstance(leaf, float | complex):
        return "use TypedTensor.from_numpy"
    fixed = "pass it as an argument of its own, or put it in a tn.tree.static() field"
    if isinstance(leaf, int | float | complex):
        return f"make it a tensor with TypedTensor.scalar, {fixed}"
    return f"{fixed}; tn.tree.register opens a class that holds tensors"
