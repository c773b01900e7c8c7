"""A tree as a list of its leaves and a `Structure`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeAlias, TypeVar, final

from .errors import InvalidArgumentError
from .keys import Key
from .node_types import KEY_WORDS, NODE_TYPES, NodeType, SessionBound, is_array
from .tensor import TypedTensor
from .tensor_base import TensorBase

if TYPE_CHECKING:
    from .session import BackendSession


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


class _Layer(Protocol):
    @property
    def _is_recorded(self) -> bool: ...


AnyTree: TypeAlias = (
    TensorBase[Any]
    | _Layer
    | Key
    | _Dataclass
    | tuple[object, ...]
    | Mapping[Any, object]
    | Sequence["AnyTree"]
    | None
)
"""What a type checker can tell from a number or an array. Tuples and dicts may hold anything."""
Tree = TypeVar("Tree", bound=AnyTree)
_Session = TypeVar("_Session", bound="BackendSession")

Branch: TypeAlias = "tuple[NodeType, Any, tuple[Outline, ...]]"
"""A node's type, static part and children."""
Outline: TypeAlias = "Branch | None"
"""A tree with `None` for each leaf. Two are equal only if a function could not tell them apart."""


@final
class Structure:
    """Where each leaf of a tree goes. `tree.flatten` gives one, and `len` counts its leaves.

    Two are equal if their trees are nested alike. That ignores the order of a dict's keys, and the
    attributes of a dataclass that are not fields, though `unflatten` restores both.
    """

    __slots__ = ("_count", "_keys", "_outline")

    def __init__(self, outline: Outline, count: int, keys: NodeType | None) -> None:
        self._outline, self._count, self._keys = outline, count, keys

    def unflatten(self, leaves: Iterable[object]) -> Any:
        """The tree with these leaves."""
        given = list(leaves)
        if len(given) != self._count:
            raise InvalidArgumentError(
                f"tree.unflatten: {_shown(self._outline)} has {self._count} leaves, "
                f"got {len(given)}"
            )
        return given[0] if self._outline is None else _built(self._outline, iter(given))

    def __len__(self) -> int:
        return self._count

    def __eq__(self, other: object) -> bool:
        return type(other) is Structure and (
            self._outline == other._outline or _compared(self._outline) == _compared(other._outline)
        )

    def __hash__(self) -> int:
        return hash(_compared(self._outline))

    def __repr__(self) -> str:
        return _shown(self._outline)


def flatten(
    tree: object, keys: NodeType | None = None, is_leaf: Callable[[Any], object] | None = None
) -> tuple[list[Any], Structure]:
    """The leaves and the structure. A random key is a leaf, unless `keys` is a node type for it."""
    leaves: list[Any] = []
    (outline,) = _outlines((tree,), leaves, keys, is_leaf)
    return leaves, Structure(outline, len(leaves), keys)


def _outlines(
    nodes: Iterable[object],
    leaves: list[Any],
    keys: NodeType | None,
    is_leaf: Callable[[Any], object] | None,
) -> tuple[Outline, ...]:
    outlines: list[Outline] = []
    for node in nodes:
        cls = type(node)
        node_type = None if cls is TypedTensor else keys if cls is Key else NODE_TYPES[cls]
        if node_type is None or (is_leaf is not None and is_leaf(node)):
            leaves.append(node)
            outlines.append(None)
        else:
            children, static = node_type.take_apart(node)
            outlines.append((node_type, static, _outlines(children, leaves, keys, is_leaf)))
    return tuple(outlines)


def _built(branch: Branch, leaves: Iterator[object]) -> Any:
    node_type, static, outlines = branch
    children = []
    for outline in outlines:
        children.append(next(leaves) if outline is None else _built(outline, leaves))
    return node_type.put_together(static, children)


def _compared(outline: Outline) -> Hashable:
    if outline is None:
        return None
    node_type, static, children = outline
    return node_type, node_type.compared(static), *map(_compared, children)


def _shown(outline: Outline) -> str:
    if outline is None:
        return "*"
    node_type, static, children = outline
    return node_type.show(static, list(map(_shown, children)))


def branches(outline: Outline) -> Iterator[Branch]:
    """Each node that is not a leaf, before its children."""
    if outline is not None:
        yield outline
        for child in outline[2]:
            yield from branches(child)


def paths(outline: Outline) -> list[tuple[Any, ...]]:
    """The labels on the way to each leaf."""
    if outline is None:
        return [()]
    node_type, static, children = outline
    labelled = zip(node_type.labels(static, len(children)), children, strict=False)
    return [(label, *path) for label, child in labelled for path in paths(child)]


def at(path: Iterable[object]) -> str:
    """A path in an error's message, such as `" at ['w'][0]"`; nothing for the root."""
    shown = "".join(f"[{label!r}]" for label in path)
    return shown and f" at {shown}"


def is_session_bound(node: object) -> bool:
    """The `is_leaf` that keeps eager tensors whole."""
    return isinstance(node, SessionBound)


def over_trees(move: Callable[[_Session, Any], Any]) -> Callable[[_Session, Tree], Tree]:
    """Let a session's `upload` or `download` of one tensor take a tree, its keys included."""

    @functools.wraps(move)
    def moved(session: _Session, x: Any) -> Any:
        if type(x) is TypedTensor:
            return move(session, x)
        leaves, structure = flatten(x, KEY_WORDS, is_session_bound)
        # `move` refuses any other library's array, and numbers that were meant for a tensor.
        if leaves and not any(map(is_array, leaves)):
            return move(session, x)
        for position, y in enumerate(leaves):
            if isinstance(y, SessionBound):
                session._check_open(move.__name__)
                leaves[position] = y._moved(session if move.__name__ == "upload" else None)
            elif is_array(y):
                leaves[position] = move(session, y)
        return structure.unflatten(leaves)

    return moved
