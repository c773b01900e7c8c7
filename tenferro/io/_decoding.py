"""The tree that an entry stands for. A file can choose only among classes that we are shown."""

from __future__ import annotations

import importlib
from collections import OrderedDict, defaultdict
from collections.abc import Mapping
from typing import Any

from tenferro_typed.dtypes import uint64
from tenferro_typed.errors import DTypeMismatchError, InvalidArgumentError
from tenferro_typed.keys import Key, key_of
from tenferro_typed.node_types import (
    BY_NAME,
    NODE_TYPES,
    DataclassType,
    NamedTupleType,
    RegisteredType,
    SessionBound,
)
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.trees import at

from ._encoding import DTYPES_BY_NAME, Path, description, fields_of

# Our own nodes, whose modules are imported on first use.
_REGISTERED_BY = {"tenferro.SymmetricTensor": "tenferro.symmetric"}


class Decoder:
    """Reads entries beside a template, `like`, in which `None` stands for anything."""

    def __init__(self, source: str, tensors: Mapping[str, Tensor]) -> None:
        self._source, self._tensors = source, tensors
        self.unread = set(tensors)

    def value(self, entry: Any, like: Any = None, path: Path = ()) -> Any:
        """The tree. A damaged entry is a `ValueError`, or whatever its parts raise."""
        match entry:
            case None | bool() | int() | float() | str():
                return self._plain(entry, like, path)
            case ["float", str(text)]:
                return self._plain(float(text), like, path)
            case ["complex", real, imag]:
                return self._plain(complex(self.value(real), self.value(imag)), like, path)
            case ["bytes", str(text)]:
                return self._plain(bytes.fromhex(text), like, path)
            case ["numpy", name, item] if name in DTYPES_BY_NAME:
                return self._plain(DTYPES_BY_NAME[name].numpy.type(self.value(item)), like, path)
            case ["dtype", name] if name in DTYPES_BY_NAME:
                return self._plain(DTYPES_BY_NAME[name], like, path)
            case ["tensor", str(name)] if name in self.unread:
                return self._tensor(name, like, path)
            case ["key", ["tensor", _] as low, ["tensor", _] as high]:
                self._expect(like is None or type(like) is Key, "a key", like, path)
                low, high = self.value(low), self.value(high)
                if low.dtype is uint64 and low.spec == high.spec:
                    return key_of(low, high)
            case ["list" | "tuple" as kind, list(entries)]:
                cls = list if kind == "list" else tuple
                fits = type(like) is cls and (cls is list or len(like) == len(entries))
                self._expect(like is None or fits, f"a {kind} of {len(entries)}", like, path)
                return cls(self._values(entries, like, path))
            case ["dict" | "OrderedDict" as kind, list(pairs)]:
                return self._dict(kind, {self.value(k): v for k, v in pairs}, like, path)
            case ["record", str(name), dict(fields)]:
                return self._record(name, fields, like, path)
            case ["node", str(name), static, list(children)]:
                return self._node(name, static, children, like, path)
            case ["template", str(text)]:
                self._expect(like is not None and description(like) == text, text, like, path)
                return like
        raise ValueError(f"its layout is damaged{at(path)}: {entry!r:.80}")

    def _expect(self, fits: bool, held: str, like: object, path: Path) -> None:
        if not fits:
            fix = (
                "pass `like`, a tree that has one there"
                if like is None
                else f"`like` has {description(like)} there"
            )
            raise InvalidArgumentError(f"load: {self._source} holds {held}{at(path)}; {fix}")

    def _plain(self, value: object, like: object, path: Path) -> object:
        is_plain = type(like) not in (TypedTensor, Key) and NODE_TYPES[type(like)] is None
        self._expect(value is None or like is None or is_plain, f"{value!r:.40}", like, path)
        return value

    def _tensor(self, name: str, like: Any, path: Path) -> object:
        fits = like is None or isinstance(like, TypedTensor | SessionBound)
        self._expect(fits, "a tensor", like, path)
        self.unread.remove(name)
        x = self._tensors[name]
        if like is not None and like.dtype is not x.dtype:
            raise DTypeMismatchError(
                f"load: {self._source} holds {x.dtype}{at(path)}, but `like` has {like.dtype}; "
                "load that dtype, and `cast` it"
            )
        return like._restored(x) if isinstance(like, SessionBound) else x

    def _values(self, entries: list[Any], like: Any, path: Path) -> list[Any]:
        """The template's last element stands for any that follow it."""
        likes = list(like or [None])
        return [
            self.value(entry, likes[min(i, len(likes) - 1)], (*path, i))
            for i, entry in enumerate(entries)
        ]

    def _dict(self, kind: str, entries: dict[Any, Any], like: Any, path: Path) -> Any:
        self._expect(like is None or isinstance(like, Mapping), "a dict", like, path)
        for key in entries.keys() ^ like.keys() if like else ():
            has, lacks = (self._source, "`like`") if key in entries else ("`like`", self._source)
            raise InvalidArgumentError(
                f"load: {has} has the key {key!r}{at(path)}, but {lacks} lacks it"
            )
        items = {
            k: self.value(v, like[k] if like else None, (*path, k)) for k, v in entries.items()
        }
        if isinstance(like, defaultdict):
            return defaultdict(like.default_factory, items)
        return OrderedDict(items) if kind == "OrderedDict" or type(like) is OrderedDict else items

    def _record(self, name: str, entries: dict[str, Any], like: Any, path: Path) -> Any:
        node_type = NODE_TYPES[type(like)]
        fits = isinstance(node_type, DataclassType | NamedTupleType) and type(like).__name__ == name
        self._expect(fits, f"a {name}", like, path)
        likes = fields_of(like)
        needed = node_type.fields if isinstance(node_type, DataclassType) else likes
        # Only an instance of a dataclass can hold more than its fields.
        extra = [key for key in entries if key not in needed]
        takes_extra = hasattr(like, "__dict__") and isinstance(node_type, DataclassType)
        wrong = [key for key in extra if not takes_extra or key.startswith("__")]
        for field in [*(key for key in needed if key not in entries), *wrong]:
            raise InvalidArgumentError(
                f"load: the {name}{at(path)} in {self._source} and that in `like` differ in the "
                f"field {field!r}"
            )
        fields = {k: self.value(entry, likes.get(k), (*path, k)) for k, entry in entries.items()}
        if isinstance(node_type, DataclassType):
            return node_type.instance(fields.items())
        return tuple.__new__(type(like), [fields[key] for key in needed])

    def _node(self, name: str, static: Any, children: list[Any], like: Any, path: Path) -> Any:
        if name in _REGISTERED_BY:
            importlib.import_module(_REGISTERED_BY[name])
        node_type = BY_NAME.get(name) if like is None else NODE_TYPES[type(like)]
        if node_type is None and like is None:
            raise InvalidArgumentError(
                f"load: {self._source} holds a {name}{at(path)}, which is not registered; "
                "import the module that registers it, or pass `like`"
            )
        # A class keeps its last name when its module moves.
        fits = isinstance(node_type, RegisteredType) and (
            node_type.name.rpartition(".")[2] == name.rpartition(".")[2]
        )
        self._expect(fits, f"a {name}", like, path)
        assert isinstance(node_type, RegisteredType)
        likes = like_data = None
        if like is not None:
            likes, like_data = node_type.flatten(like)
            like_data = like_data if node_type.to_data is None else node_type.to_data(like_data)
        # A static part may have any length, so the template serves only where it is needed.
        data = self.value(static, like_data if _names_code(static) else None, (*path, "static"))
        return (node_type.from_data or node_type.unflatten)(
            data, self._values(children, likes, path)
        )


def _names_code(entry: object) -> bool:
    return isinstance(entry, list) and (
        entry[:1] in (["template"], ["record"]) or any(map(_names_code, entry))
    )
