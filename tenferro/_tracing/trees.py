"""Nested arguments: tuples, lists, dicts, named tuples and dataclasses of tensors."""

from __future__ import annotations

import atexit
import dataclasses
import os
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import EAGER_FIX, is_eager

if TYPE_CHECKING:
    from optree import PyTreeSpec

Structure: TypeAlias = "PyTreeSpec | None"
"""Where each leaf goes. It is hashable and compares by value; `None` is a lone tensor."""

# Dataclasses are registered under this name, so that other users of optree do not see them.
_NAMESPACE = "tenferro"
_IN_OPTREE = threading.RLock()


class _Exit:
    """Keeps daemon threads out of optree once Python starts to end them.

    optree lets go of the GIL as it flattens, and a thread that ends there aborts the process.
    """

    begun = False

    def begin(self) -> None:
        self.begun = True

    # atexit drops its handlers after the last has run, and any of those may still join a thread.
    def __del__(self) -> None:
        if self.begun:
            _IN_OPTREE.acquire()


atexit.register(_Exit().begin)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_IN_OPTREE.acquire,
        after_in_parent=_IN_OPTREE.release,
        after_in_child=_IN_OPTREE.release,
    )


def flatten(op: str, tree: object) -> tuple[list[Tensor], Structure]:
    """The tensors in `tree`, dicts in the order of their sorted keys, and how they are nested.

    `None` is an empty branch. Any other leaf that is not a tensor is refused in the name of `op`.
    """
    leaves, structure = flatten_any(tree)
    for position, leaf in enumerate(leaves):
        if type(leaf) is not TypedTensor:
            raise not_a_leaf(op, leaf, place(structure, position))
    return leaves, structure


def not_a_leaf(op: str, leaf: object, where: str) -> InvalidArgumentError:
    """The error for something that stands where a tensor should."""
    return InvalidArgumentError(
        f"{op}: expected a tensor, or a tuple, list, dict or dataclass of tensors, but "
        f"found {type(leaf).__name__}{where}; {_fix(leaf)}"
    )


def flatten_any(tree: object) -> tuple[list[Any], Structure]:
    """As `flatten`, but a leaf may be anything."""
    if type(tree) is TypedTensor:
        return [tree], None
    import optree

    while True:
        with _IN_OPTREE:
            leaves, structure = optree.tree_flatten(tree, namespace=_NAMESPACE)  # type: ignore[arg-type, var-annotated]
        unopened = [kind for kind in set(map(type, leaves)) if dataclasses.is_dataclass(kind)]
        if not unopened:
            return leaves, structure
        for kind in unopened:
            _register(kind)


def unflatten(structure: Structure, leaves: Iterable[object]) -> Any:
    """The inverse of `flatten`."""
    if structure is None:
        (leaf,) = leaves
        return leaf
    return structure.unflatten(leaves)


def flatten_like(op: str, what: str, tree: object, structure: Structure) -> list[Tensor]:
    """The tensors in `tree`, which is refused unless it is nested as `structure` is."""
    leaves, found = flatten(op, tree)
    if found != structure:
        raise InvalidArgumentError(
            f"{op}: {what} must be nested as {describe(structure)}, got {describe(found)}"
        )
    return leaves


def per_leaf(op: str, what: str, prefix: object, tree: object) -> list[Any]:
    """One entry of `prefix` for each leaf of `tree`. An entry serves a whole branch."""
    leaves, nesting = flatten_any(tree)
    if prefix is None or isinstance(prefix, int):
        return [prefix] * len(leaves)
    entries, outline = _one_level(prefix)
    if outline.is_leaf():
        return [prefix] * len(leaves)
    # A type checker refuses axes in the fields of a class, so a plain tuple may stand for it.
    if type(prefix) is tuple and (isinstance(tree, tuple) or dataclasses.is_dataclass(tree)):
        tree = tuple(_one_level(tree)[0])
    try:
        branches = outline.flatten_up_to(tree)  # type: ignore[arg-type, var-annotated]
    except ValueError:
        raise InvalidArgumentError(
            f"{op}: {what} {prefix!r} does not fit the nesting {describe(nesting)}"
        ) from None
    pairs = zip(entries, branches, strict=True)
    return [found for entry, branch in pairs for found in per_leaf(op, what, entry, branch)]


def describe(structure: Structure) -> str:
    """A structure in print, with `*` for each leaf."""
    return "*" if structure is None else repr(structure.unflatten([_Star()] * len(structure)))


def place(structure: Structure, position: int) -> str:
    """Where a leaf is, such as `" at ['w'][0]"`; nothing for a lone leaf."""
    path = () if structure is None else structure.paths()[position]
    return " at " + "".join(f"[{key!r}]" for key in path) if path else ""


class _Star:
    def __repr__(self) -> str:
        return "*"


def _one_level(tree: Any) -> tuple[list[Any], PyTreeSpec]:
    import optree

    with _IN_OPTREE:
        return optree.tree_flatten(tree, lambda node: node is not tree, namespace=_NAMESPACE)


def _fix(leaf: object) -> str:
    if is_eager(leaf):
        return f"use {EAGER_FIX}"
    if isinstance(leaf, int | float | complex):
        return "make it a tensor with TypedTensor.scalar, or pass it as an argument of its own"
    if hasattr(leaf, "__array__"):
        return "use TypedTensor.from_numpy"
    return "pass it as an argument of its own"


def _register(kind: Any) -> None:
    import optree

    names = tuple(field.name for field in dataclasses.fields(kind))

    def take_apart(instance: object) -> tuple[list[Any], None, tuple[str, ...]]:
        return [getattr(instance, name) for name in names], None, names

    # __init__ is skipped: a __post_init__ that checks or derives fields would also see gradients.
    def put_together(_: object, children: Iterable[Any]) -> Any:
        instance = object.__new__(kind)
        for name, child in zip(names, children, strict=True):
            object.__setattr__(instance, name, child)
        return instance

    with _IN_OPTREE:
        if optree.register_pytree_node.get(kind, namespace=_NAMESPACE) is None:
            optree.register_pytree_node(kind, take_apart, put_together, namespace=_NAMESPACE)
