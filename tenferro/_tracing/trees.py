"""Nested arguments: tuples, lists, dicts, named tuples and dataclasses of tensors."""

from __future__ import annotations

import atexit
import dataclasses
import functools
import os
import threading
from collections.abc import Hashable, Iterable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor

if TYPE_CHECKING:
    from optree import PyTreeSpec

Structure: TypeAlias = "PyTreeSpec | None"
"""Where each leaf goes. It is hashable and compares by value; `None` is a lone tensor.

It restores the order of a dict's keys and a dataclass's other attributes, but equality ignores
both, so that a tangent need not share them with its primal. `key_orders` and `attribute_keys`
tell them apart.
"""

# Dataclasses are registered under this name, so that other users of optree do not see them.
_NAMESPACE = "tenferro"
_IN_OPTREE = threading.RLock()
_FIELDS: dict[type, tuple[str, ...]] = {}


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


def flatten(
    op: str, tree: object, nodes: list[Any] | None = None
) -> tuple[list[Tensor], Structure]:
    """The tensors in `tree`, dicts in the order of their sorted keys, and how they are nested.

    `None` is an empty branch. Any other leaf that is not a tensor is refused in the name of `op`.
    """
    leaves, structure = flatten_any(tree, nodes)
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


def flatten_any(
    tree: object, nodes: list[Any] | None = None, *, closed: type | None = None
) -> tuple[list[Any], Structure]:
    """As `flatten`, but a leaf may be anything. Each branch and leaf is added to empty `nodes`.

    Or else the instances of `closed` count as leaves.
    """
    if type(tree) is TypedTensor:
        return [tree], None
    import optree

    # optree asks this whether each node is a leaf, and takes None for no.
    visit: Any = None if nodes is None else nodes.append
    visit = visit if closed is None else lambda node: isinstance(node, closed)
    while True:
        with _IN_OPTREE:
            leaves, structure = optree.tree_flatten(tree, visit, namespace=_NAMESPACE)  # type: ignore[arg-type]
        unopened = [kind for kind in set(map(type, leaves)) if dataclasses.is_dataclass(kind)]
        if not unopened:
            return leaves, structure
        for kind in unopened:
            _register(kind)
        if nodes:
            nodes.clear()


def key_orders(nodes: Sequence[Any]) -> tuple[Hashable, ...]:
    """The keys of each dict among a tree's nodes, in its own order."""
    return tuple([tuple(node) for node in nodes if isinstance(node, dict)])


def attribute_keys(nodes: Sequence[Any]) -> tuple[tuple[str, Hashable], ...]:
    """The name and a key of each attribute that a dataclass among the nodes has beside fields."""
    return tuple(
        [
            (f"{type(node).__name__}.{name}", (position, _attribute_key(value)))
            for position, node in enumerate(nodes)
            if type(node) in _FIELDS
            for name, value in sorted(other_attributes(node).items())
        ]
    )


def leaf_key(leaf: object) -> tuple[object, ...]:
    """Equal for two leaves that are not tensors only if one trace serves both."""
    # 1, 1.0 and True are equal, and so are 0.0 and -0.0, but NaN is not even equal to itself.
    return type(leaf), repr(leaf) if isinstance(leaf, (float, complex, np.generic)) else leaf


def _attribute_key(value: object) -> Hashable:
    """As `leaf_key`, for a value that may be nested, or may not be hashable."""
    if isinstance(value, tuple | list | dict):
        items = value.items() if isinstance(value, dict) else value
        return type(value).__name__, *map(_attribute_key, items)
    if isinstance(value, set):
        return frozenset(value)
    if not isinstance(value, Hashable) or is_array(value) or dataclasses.is_dataclass(value):
        return id(value)
    return leaf_key(value)


def other_attributes(instance: object) -> dict[str, object]:
    """What a dataclass's instance holds beside its fields, and a rebuilt one must hold too.

    What may have been computed from the fields is left out, since it would not follow them: a
    cached property is computed again, and reading a tensor that hides no default is an error.
    """
    kind, found = type(instance), {}
    state = getattr(instance, "__dict__", {})
    for name in state.keys() - _FIELDS[kind]:
        if name.startswith("__") or isinstance(getattr(kind, name, 0), functools.cached_property):
            continue
        if hasattr(kind, name) or not _holds_arrays(state[name]):
            found[name] = state[name]
    return found


def _holds_arrays(value: object) -> bool:
    if isinstance(value, tuple | list | dict):
        return any(map(_holds_arrays, value.values() if isinstance(value, dict) else value))
    return is_array(value) or dataclasses.is_dataclass(type(value))


def is_array(value: object) -> bool:
    """Whether this is a tensor or an array of any library, and not a scalar."""
    return hasattr(value, "__array__") and not isinstance(value, np.generic | type)


unflattening_for: ContextVar[BackendSession | None] = ContextVar("session", default=None)
"""How the session reaches a node that holds one: optree passes a node only its children."""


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
    return (
        "*" if structure is None else repr(structure.unflatten([Placeholder("*")] * len(structure)))
    )


def place(structure: Structure, position: int) -> str:
    """Where a leaf is, such as `" at ['w'][0]"`; nothing for a lone leaf."""
    path = () if structure is None else structure.paths()[position]
    return " at " + "".join(f"[{key!r}]" for key in path) if path else ""


class Placeholder(str):
    """Stands for a leaf in print."""

    __repr__ = str.__str__


def _one_level(tree: Any) -> tuple[list[Any], PyTreeSpec]:
    import optree

    with _IN_OPTREE:
        return optree.tree_flatten(tree, lambda node: node is not tree, namespace=_NAMESPACE)


def _fix(leaf: object) -> str:
    if isinstance(leaf, int | float | complex):
        return "make it a tensor with TypedTensor.scalar, or pass it as an argument of its own"
    if hasattr(leaf, "__array__"):
        return "use TypedTensor.from_numpy"
    return "pass it as an argument of its own"


class _Uncompared:
    """Attributes that a structure carries, and that its equality ignores."""

    def __init__(self, attributes: dict[str, object]) -> None:
        self.attributes = attributes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Uncompared)

    def __hash__(self) -> int:
        return 0


def register(kind: Any, take_apart: Any, put_together: Any) -> None:
    """Make a class a node."""
    import optree

    with _IN_OPTREE:
        optree.register_pytree_node(kind, take_apart, put_together, namespace=_NAMESPACE)


def _register(kind: Any) -> None:
    import optree

    names = _FIELDS[kind] = tuple(field.name for field in dataclasses.fields(kind))

    def take_apart(instance: object) -> tuple[list[Any], _Uncompared, tuple[str, ...]]:
        return (
            [getattr(instance, name) for name in names],
            _Uncompared(other_attributes(instance)),
            names,
        )

    # __init__ is skipped: a __post_init__ that checks or derives fields would also see gradients.
    def put_together(others: Any, children: Iterable[Any]) -> Any:
        instance = object.__new__(kind)
        for name, child in zip(names, children, strict=True):
            object.__setattr__(instance, name, child)
        if others.attributes:
            vars(instance).update(others.attributes)
        return instance

    with _IN_OPTREE:
        if optree.register_pytree_node.get(kind, namespace=_NAMESPACE) is None:
            optree.register_pytree_node(kind, take_apart, put_together, namespace=_NAMESPACE)
