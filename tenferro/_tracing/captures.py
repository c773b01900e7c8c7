"""The tensors that a function reads from outside its arguments, and whether they are still there.

Python does not say where a value came from, so the places are found by a search. It starts at the
function and follows closures, defaults, containers, and the globals and attributes that the code
reached so far loads by name. Each link on a way to a tensor becomes a guard.
"""

from __future__ import annotations

import contextlib
import dataclasses
import dis
import functools
import operator
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from types import (
    CellType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    NoneType,
)
from typing import Any, NamedTuple

import numpy as np

from tenferro_typed.backend import Backend
from tenferro_typed.errors import SessionError
from tenferro_typed.keys import Key
from tenferro_typed.node_types import NODE_TYPES, RegisteredType
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import TypedTensor

from .boundary import OUR_PACKAGES

# Their code reads no user's tensor by name, though it may wrap a function that does.
_LIBRARIES = frozenset({*sys.stdlib_module_names, *OUR_PACKAGES, "numpy", "scipy"}) - {"__main__"}
_ATOMS = frozenset({bool, int, float, complex, str, bytes, np.ndarray})
# Code that uses one of these may load any attribute.
_REFLECTION = frozenset({"getattr", "vars", "__dict__", "attrgetter", "__getattribute__"})
# The value of an EagerTensor, and the function behind a compiled one. The rest are our caches.
_OUR_ATTRIBUTES = ("_as_ops_see", "__wrapped__")
_CONSTRUCTORS = frozenset({"__init__", "__post_init__", "__setstate__"})


class Guard(NamedTuple):
    """Holds while `read(holder, key) is value`."""

    read: Callable[[Any, Any], object]
    holder: object
    key: object
    value: object


def broken_guard(guards: Iterable[Guard]) -> Guard | None:
    """The first guard that does not hold, if any."""
    for guard in guards:
        read, holder, key, value = guard
        try:
            if read(holder, key) is not value:
                return guard
        except (AttributeError, LookupError, ValueError):
            return guard
    return None


def guards_of(roots: Iterable[object]) -> list[Guard]:
    """Guards of which one breaks if any tensor that these objects' code could read is replaced."""
    # A name that holds None may be given a tensor, as an optional bias is.
    return _ReferenceSearch(roots).guards((TypedTensor, NoneType))


class Pinned:
    """A function that a transform calls again later, and that must then read the same tensors."""

    def __init__(self, op: str, f: Callable[..., Any], fixed: Iterable[object] = ()) -> None:
        self._op, self._f, self._roots = op, f, (f, *fixed)
        self._guards: list[Guard] | None = None

    def __call__(self, /, *arguments: object, **options: object) -> Any:
        """The function's result, unless a tensor has been replaced since the first call."""
        guards = self._named_guards() if self._guards is None else self._guards
        if self._guards and (broken := broken_guard(guards)):
            raise SessionError(
                f"{self._op}: the function must run again, but it reads a tensor through "
                f"{broken.key!r}, which has been replaced since; pass that tensor as an argument"
            )
        result = self._f(*arguments, **options)
        # What the function replaces itself is its own state, and not its input.
        self._guards = [guard for guard in guards if not broken_guard([guard])]
        return result

    def _named_guards(self) -> list[Guard]:
        """A broken guard is an error here, so only those on what the code all but surely reads."""
        search = _ReferenceSearch(self._roots)
        return [
            guard
            for guard in search.guards((TypedTensor,))
            if guard.read not in (_has_length, _has_keys)
            and (guard.read is not dict.get or guard.key in search.strings)
        ]


def _has_length(sequence: Any, length: int) -> bool:
    return len(sequence) == length


def _has_keys(mapping: Any, keys: tuple[object, ...]) -> bool:
    return tuple(mapping) == keys


def _in_cell(cell: CellType, name: str) -> object:
    return cell.cell_contents


class _Names(NamedTuple):
    variables: set[str]
    attributes: set[str]
    strings: set[str]


@functools.lru_cache(maxsize=1024)
def _loaded_by(code: CodeType) -> _Names:
    """The globals, attributes and string constants that code loads, its inner functions too."""
    names = _Names(set(), set(), {text for text in code.co_consts if isinstance(text, str)})
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            names.variables.add(instruction.argval)
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
            names.attributes.add(instruction.argval)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            for found, more in zip(names, _loaded_by(inner), strict=True):
                found.update(more)
    return names


def _in_library(module: object) -> bool:
    return isinstance(module, str) and module.partition(".")[0] in _LIBRARIES


@functools.cache
def _is_unrelated(name: object) -> bool:
    """Whether a module is installed and does not import us. Its globals would lead everywhere."""
    names = vars(sys.modules[name]) if isinstance(name, str) and name in sys.modules else {}
    if "-packages" not in str(names.get("__file__")):
        return False
    origins = (
        vars(x).get("__name__") if issubclass(type(x), ModuleType) else x.__module__
        for x in list(names.values())
        if issubclass(type(x), ModuleType | FunctionType | type)
    )
    return not any(str(origin).partition(".")[0] in OUR_PACKAGES for origin in origins)


class _ReferenceSearch:
    """Reads dictionaries and slots only, so no property or other code of the user's runs."""

    def __init__(self, roots: Iterable[object]) -> None:
        self.strings: set[str] = set()
        self._attributes = set(_OUR_ATTRIBUTES)
        self._reflects = False
        self._unnamed: defaultdict[str, list[Guard]] = defaultdict(list)
        # By id: each object reached, and the holders and guards that lead to it.
        self._reached: dict[int, object] = {}
        self._links: defaultdict[int, list[tuple[object, Guard | None]]] = defaultdict(list)
        self._waiting: list[object] = []
        self._follow(None, roots)
        while self._waiting:
            self._open(self._waiting.pop())

    def guards(self, kinds: tuple[type, ...]) -> list[Guard]:
        """The guards on every way to an object of these kinds."""
        ends: list[Any] = [x for x in self._reached.values() if type(x) in kinds]
        guards, seen = [], set(map(id, ends))
        while ends:
            if issubclass(type(end := ends.pop()), dict):
                guards.append(Guard(_has_keys, end, tuple(end), True))
            elif issubclass(type(end), list | deque):
                guards.append(Guard(_has_length, end, len(end), True))
            for holder, guard in self._links[id(end)]:
                if guard is not None:
                    guards.append(guard)
                elif end is None:
                    continue
                if holder is not None and id(holder) not in seen:
                    seen.add(id(holder))
                    ends.append(holder)
        return guards

    def _link(self, holder: object, value: object, guard: Guard | None) -> None:
        if type(value) in _ATOMS or (type(value) is TypedTensor and _has_escaped(value)):
            return
        self._links[id(value)].append((holder, guard))
        if id(value) not in self._reached:
            self._reached[id(value)] = value
            self._waiting.append(value)

    def _follow(self, holder: object, values: Iterable[object]) -> None:
        """Links that cannot change."""
        for value in values:
            self._link(holder, value, None)

    def _items(self, holder: object, read: Any, items: Iterable[tuple[object, object]]) -> None:
        for key, value in items:
            if value is not None and type(value) not in _ATOMS:
                self._link(holder, value, Guard(read, holder, key, value))

    def _name(self, names: Iterable[str]) -> None:
        for name in set(names) - self._attributes:
            self._attributes.add(name)
            for guard in self._unnamed.pop(name, ()):
                self._link(guard.holder, guard.value, guard)

    def _open(self, x: Any) -> None:
        kind = type(x)
        if x is None or kind is TypedTensor or issubclass(kind, BackendSession | Backend):
            return
        if kind is FunctionType:
            self._open_function(x)
        elif kind is MethodType:
            self._follow(x, (x.__func__, x.__self__))
        elif issubclass(kind, functools.partial | functools.partialmethod):
            self._follow(x, (x.func, *x.args, *x.keywords.values()))
        elif issubclass(kind, staticmethod | classmethod):
            self._follow(x, (x.__func__,))
        elif issubclass(kind, property):
            self._follow(x, (x.fget,))
        elif issubclass(kind, dict):
            self._items(x, dict.get, list(dict.items(x)))
        elif issubclass(kind, list | deque):
            self._items(x, operator.getitem, enumerate(list(x)))
        elif issubclass(kind, tuple | set | frozenset):
            self._follow(x, x)
        if kind not in (FunctionType, MethodType, dict, list, tuple):
            self._open_attributes(x)

    def _open_function(self, f: FunctionType) -> None:
        self._follow(f, (*(f.__defaults__ or ()), *(f.__kwdefaults__ or {}).values()))
        for name, cell in zip(f.__code__.co_freevars, f.__closure__ or (), strict=True):
            try:
                self._link(f, cell.cell_contents, Guard(_in_cell, cell, name, cell.cell_contents))
            except ValueError:
                continue  # The enclosing function has yet to set it.
        if _in_library(f.__globals__.get("__name__")):
            return
        variables, attributes, strings = _loaded_by(f.__code__)
        self.strings |= strings
        self._name(attributes)
        if _is_unrelated(f.__globals__.get("__name__")):
            return
        for name in variables & f.__globals__.keys():
            value = f.__globals__[name]
            self._link(f, value, Guard(operator.getitem, f.__globals__, name, value))
        if not self._reflects and not _REFLECTION.isdisjoint(variables | attributes):
            self._reflects = True
            for name in list(self._unnamed):
                for guard in self._unnamed.pop(name):
                    self._attribute(guard, name)

    def _open_attributes(self, x: Any) -> None:
        is_class = issubclass(type(x), type)
        if issubclass(type(x), ModuleType) and (
            _in_library(x.__name__) or _is_unrelated(x.__name__)
        ):
            return
        if str(type(x).__module__).partition(".")[0] in OUR_PACKAGES:
            for name in _OUR_ATTRIBUTES:
                with contextlib.suppress(AttributeError):
                    self._attribute(Guard(getattr, x, name, object.__getattribute__(x, name)), name)
            if type(x) is Key:
                self._follow(x, x._words)
            # Those of our nodes that are not eager tensors are immutable.
            elif isinstance(node := NODE_TYPES[type(x)], RegisteredType) and not hasattr(
                x, "_as_ops_see"
            ):
                self._follow(x, node.flatten(x)[0])
            return
        found: dict[str, object] = {}
        for owner in reversed((x if is_class else type(x)).__mro__):
            if not _in_library(owner.__module__):
                # An overridden method may still be called through `super`.
                for name, value in vars(owner).items():
                    if hasattr(type(value), "__get__"):
                        self._attribute(Guard(_declared, x, (owner, name), value), name)
                found.update(vars(owner))
        for name, value in found.items():
            if type(value) is MemberDescriptorType and not is_class:
                # An empty slot is dropped below, with the other descriptors.
                with contextlib.suppress(AttributeError):
                    found[name] = value.__get__(x)
        found = {k: value for k, value in found.items() if not hasattr(type(value), "__get__")}
        if not is_class and type(x).__dictoffset__:
            found |= vars(x)
        if dataclasses.is_dataclass(type(x)):
            # A transform may open it.
            self._name(field.name for field in dataclasses.fields(x))
        for name, value in found.items():
            if isinstance(name, str) and (name == "__wrapped__" or not name.startswith("__")):
                self._attribute(Guard(getattr, x, name, value), name)

    def _attribute(self, guard: Guard, name: str) -> None:
        if name in _CONSTRUCTORS:
            return
        # Syntax calls the special methods without naming them.
        named = name in self._attributes or name.startswith("__")
        if named or (self._reflects and guard.value is not None):
            self._link(guard.holder, guard.value, guard)
        else:
            self._unnamed[name].append(guard)


def _declared(x: object, place: tuple[type, str]) -> object:
    return vars(place[0])[place[1]]


def _has_escaped(x: TypedTensor[Any]) -> bool:
    """Whether a tensor was left behind by a trace that has ended, as in a log."""
    return getattr(x._owner, "ended", False)
