"""How each kind of node in a tree is taken apart and put together.

A node is its children and a hashable *static* part. Two static parts are equal only if a function
could not tell them apart, so they differ with the order of a dict's keys.
"""

from __future__ import annotations

import dataclasses
import functools
from abc import ABC, abstractmethod
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from types import NoneType
from typing import TYPE_CHECKING, Any, Generic

import numpy as np

from .errors import InvalidArgumentError
from .keys import Key, key_of
from .tensor import Tensor, TypedTensor
from .tensor_base import T_co

if TYPE_CHECKING:
    from .session import BackendSession


class SessionBound(Generic[T_co]):
    """A tensor that is on a session. Only transforms open it: elsewhere it is a leaf of trees."""

    __slots__ = ()

    def _plain(self) -> Tensor:
        """The values, with no history."""
        raise NotImplementedError

    def _moved(self, session: BackendSession | None) -> SessionBound[T_co]:
        """This tensor, history and all, on a session, or for `None` on the host."""
        raise NotImplementedError

    def _restored(self, x: Tensor) -> SessionBound[T_co]:
        """The host tensor `x`, made as this one was, to take its place."""
        raise NotImplementedError


class Fixed:
    """A value in a static part, compared by `key`."""

    __slots__ = ("key", "value")

    def __init__(self, value: Any, key: Hashable) -> None:
        self.value, self.key = value, key

    def __eq__(self, other: object) -> bool:
        return type(other) is Fixed and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class _Text(str):
    __repr__ = str.__str__


class NodeType(ABC):
    """The nodes of one class."""

    def __init__(self, cls: Any) -> None:
        self.cls = cls

    @abstractmethod
    def take_apart(self, node: Any) -> tuple[Iterable[Any], Any]:
        """The children and the static part."""

    @abstractmethod
    def put_together(self, static: Any, children: list[Any]) -> Any:
        """The inverse of `take_apart`."""

    def labels(self, static: Any, count: int) -> Sequence[Any]:
        """What each child is called."""
        return range(count)

    def compared(self, static: Any) -> Hashable:
        """What must be equal in nodes that are nested alike, as a tangent is with its primal."""
        return static  # type: ignore[no-any-return]

    def fixed_values(self, static: Any) -> Iterable[object]:
        """The objects of the user's that a static part holds."""
        return ()

    def show(self, static: Any, children: list[str]) -> str:
        """A node in print."""
        return repr(self.put_together(static, list(map(_Text, children))))

    # Structures compare node types by identity, so a copy must be the same one.

    def __deepcopy__(self, memo: object) -> NodeType:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return _node_type_of, (self.cls,)


def _node_type_of(cls: type) -> NodeType | None:
    return NODE_TYPES[cls]


class _Nothing(NodeType):
    def take_apart(self, node: None) -> tuple[Iterable[Any], None]:
        return (), None

    def put_together(self, static: None, children: list[Any]) -> None:
        return None


class _Sequence(NodeType):
    def take_apart(self, node: Any) -> tuple[Iterable[Any], None]:
        return node, None

    def put_together(self, static: None, children: list[Any]) -> Any:
        return self.cls(children)


class NamedTupleType(_Sequence):
    """A named tuple."""

    def put_together(self, static: None, children: list[Any]) -> Any:
        """The tuple, made without a `__new__` that might check its fields."""
        return tuple.__new__(self.cls, children)

    def labels(self, static: None, count: int) -> Sequence[Any]:
        """The fields."""
        return tuple(self.cls._fields)


class DictType(NodeType):
    """A dict, whose children are in the order of its sorted keys. An `OrderedDict` keeps its own.

    The static part is the keys in that order, the keys as given, and a `default_factory`.
    """

    def take_apart(self, node: Any) -> tuple[Iterable[Any], Any]:
        """The values and the static part."""
        given = tuple(node)
        try:
            keys = given if self.cls is OrderedDict else tuple(sorted(given))
        except TypeError:
            keys = _sorted_by_type(given)
        factory = node.default_factory if self.cls is defaultdict else None
        return map(node.__getitem__, keys), (keys, given, factory)

    def put_together(self, static: Any, children: list[Any]) -> Any:
        """The dict, with its keys as they were given."""
        keys, given, factory = static
        node = self.cls.fromkeys(given)
        node.update(zip(keys, children, strict=True))
        if factory is not None:
            node.default_factory = factory
        return node

    def labels(self, static: Any, count: int) -> Sequence[Any]:
        """The keys."""
        return tuple(static[0])

    def compared(self, static: Any) -> Hashable:
        """All but the order of the keys."""
        return static[0], static[2]


def _sorted_by_type(keys: tuple[Any, ...]) -> tuple[Any, ...]:
    try:
        return tuple(sorted(keys, key=lambda k: (type(k).__module__, type(k).__qualname__, k)))
    except TypeError:
        return keys


class DataclassType(NodeType):
    """A dataclass. The static part is its static fields and its other attributes, by name."""

    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        fields = dataclasses.fields(cls)
        self.fields = {field.name: bool(field.metadata.get("static")) for field in fields}
        """Whether each is static."""
        self._children = tuple(name for name, static in self.fields.items() if not static)
        self._static = tuple(name for name, static in self.fields.items() if static)

    def take_apart(self, node: Any) -> tuple[Iterable[Any], Any]:
        """The fields that are not static, and the static part."""
        static: tuple[tuple[str, Fixed], ...] = ()
        others = static
        if self._static:
            static = tuple(
                (name, _static(f"tree.static: {self.cls.__name__}.{name}", getattr(node, name)))
                for name in self._static
            )
        if not self.fields.keys() >= getattr(node, "__dict__", self.fields).keys():
            # What may have been computed from the fields would not follow them, and is left out.
            others = tuple(
                (name, Fixed(value, _attribute_key(value)))
                for name, value in self.other_attributes(node).items()
                if hasattr(self.cls, name) or not _holds_arrays(value)
            )
        return [getattr(node, name) for name in self._children], (static, others)

    def other_attributes(self, node: Any) -> dict[str, object]:
        """What an instance holds beside its fields and cached properties."""
        state = getattr(node, "__dict__", {})
        return {
            name: state[name]
            for name in sorted(state.keys() - self.fields.keys())
            if not name.startswith("__")
            and not isinstance(getattr(self.cls, name, None), functools.cached_property)
        }

    def put_together(self, static: Any, children: list[Any]) -> Any:
        """The instance."""
        node = self.instance(zip(self._children, children, strict=True))
        for name, fixed in static[0] + static[1]:
            object.__setattr__(node, name, fixed.value)
        return node

    def instance(self, attributes: Iterable[tuple[str, object]]) -> Any:
        """One made without `__init__`, whose checks and derived fields would see gradients too."""
        node = object.__new__(self.cls)
        for name, value in attributes:
            object.__setattr__(node, name, value)
        return node

    def labels(self, static: Any, count: int) -> Sequence[Any]:
        """The fields that are not static."""
        return self._children

    def compared(self, static: Any) -> Hashable:
        """The static fields."""
        return tuple(static[0])

    def fixed_values(self, static: Any) -> Iterable[object]:
        """The static fields and other attributes."""
        return [fixed.value for _, fixed in static[0] + static[1]]

    def show(self, static: Any, children: list[str]) -> str:
        """The class and its fields."""
        shown = dict(zip(self._children, children, strict=True))
        shown |= {name: repr(fixed.value) for name, fixed in static[0]}
        return f"{self.cls.__name__}({', '.join(f'{name}={shown[name]}' for name in self.fields)})"


@dataclasses.dataclass(eq=False)
class RegisteredType(NodeType):
    """A class with the functions that `tree.register` was given."""

    cls: Any
    name: str
    flatten: Callable[[Any], Any]
    unflatten: Callable[[Any, Any], Any]
    to_data: Callable[[Any], object] | None = None
    from_data: Callable[[Any, Any], Any] | None = None

    def take_apart(self, node: Any) -> tuple[Iterable[Any], Any]:
        """What `flatten` gives, checked."""
        parts = self.flatten(node)
        if not (
            isinstance(parts, tuple) and len(parts) == 2 and isinstance(parts[0], tuple | list)
        ):
            raise InvalidArgumentError(
                f"tree.register: flatten for {self.cls.__name__} must give a pair "
                f"(children, static), with the children in a tuple or list, got {parts!r}"
            )
        return parts[0], _static(f"tree.register: the static part of {self.name}", parts[1])

    def put_together(self, static: Fixed, children: list[Any]) -> Any:
        """What `unflatten` gives."""
        return self.unflatten(static.value, children)

    def fixed_values(self, static: Fixed) -> Iterable[object]:
        """The static part."""
        return (static.value,)

    def show(self, static: Fixed, children: list[str]) -> str:
        """The class, its static part in brackets, and its children."""
        shown = "" if static.value is None else repr(static.value)
        shown = shown and f"[{shown}]"
        return f"{self.cls.__name__}{shown}({', '.join(children)})"


class _KeyWords(NodeType):
    def take_apart(self, node: Key) -> tuple[Iterable[Any], None]:
        return node._words, None

    def put_together(self, static: None, children: list[Any]) -> Key:
        return key_of(*children)

    def labels(self, static: None, count: int) -> Sequence[Any]:
        return "low", "high"

    def show(self, static: Any, children: list[str]) -> str:
        return "key"


class _ConstantKey(_KeyWords):
    def take_apart(self, node: Key) -> tuple[Iterable[Any], Any]:
        return (), Fixed(node, None)

    def put_together(self, static: Any, children: list[Any]) -> Any:
        return static.value


KEY_WORDS: NodeType = _KeyWords(Key)
"""A key as a node whose children are its two words."""
CONSTANT_KEY: NodeType = _ConstantKey(Key)
"""A key as a node with no children, which is nested like any other key."""


class _NodeTypes(dict[type, NodeType | None]):
    def __missing__(self, cls: type) -> NodeType | None:
        found: NodeType
        if dataclasses.is_dataclass(cls):
            found = DataclassType(cls)
        elif issubclass(cls, tuple) and hasattr(cls, "_fields"):
            found = NamedTupleType(cls)
        elif issubclass(cls, tuple) and hasattr(cls, "n_sequence_fields"):
            found = _Sequence(cls)  # A named tuple written in C.
        else:
            return None
        return self.setdefault(cls, found)


_BUILT_IN: dict[type, NodeType | None] = {
    **dict.fromkeys((TypedTensor, Key, bool, int, float, complex, str)),
    **{cls: _Sequence(cls) for cls in (tuple, list)},
    **{cls: DictType(cls) for cls in (dict, OrderedDict, defaultdict)},
    NoneType: _Nothing(NoneType),
}
NODE_TYPES = _NodeTypes(_BUILT_IN)
"""Gives the node type of any class, or `None` if its instances are leaves."""
BY_NAME: dict[str, RegisteredType] = {}
"""The registered classes, under the names that files know them by."""


def register(node_type: RegisteredType) -> None:
    """Make a class a node. It takes its name from an earlier class, as when a cell is run again."""
    cls = node_type.cls
    if cls in _BUILT_IN or isinstance(NODE_TYPES[cls], RegisteredType):
        raise InvalidArgumentError(
            f"tree.register: trees already know {cls.__name__}; register a class of your own, once"
        )
    NODE_TYPES[cls] = BY_NAME[node_type.name] = node_type


register(
    RegisteredType(deque, "collections.deque", lambda d: ([*d], d.maxlen), lambda n, d: deque(d, n))
)


def leaf_key(leaf: object) -> tuple[object, ...]:
    """Equal for two values that are not tensors only if one trace serves both."""
    if type(leaf) is tuple:
        return tuple, *map(leaf_key, leaf)
    # 1, 1.0 and True are equal, and so are 0.0 and -0.0, but NaN is not even equal to itself.
    return type(leaf), repr(leaf) if isinstance(leaf, (float, complex, np.generic)) else leaf


def is_array(value: object) -> bool:
    """Whether this is a tensor or an array of any library, and not a scalar."""
    return hasattr(value, "__array__") and not isinstance(value, np.generic | type)


def _static(what: str, value: object) -> Fixed:
    try:
        hash(value)
    except TypeError as error:
        raise InvalidArgumentError(
            f"{what} must be hashable, as a tuple or a frozen dataclass is: {error}"
        ) from None
    return Fixed(value, leaf_key(value))


def _attribute_key(value: object) -> Hashable:
    """As `leaf_key`, for a value that may be nested, or may not be hashable."""
    if isinstance(value, tuple | list | dict):
        items = value.items() if isinstance(value, dict) else value
        return type(value).__name__, *map(_attribute_key, items)
    if isinstance(value, set):
        return frozenset(value)
    if not isinstance(value, Hashable) or type(value) is Key or _holds_arrays(value):
        return id(value)
    return leaf_key(value)


def _holds_arrays(value: object) -> bool:
    if isinstance(value, tuple | list | dict):
        return any(map(_holds_arrays, value.values() if isinstance(value, dict) else value))
    return is_array(value) or isinstance(NODE_TYPES[type(value)], DataclassType | RegisteredType)
