"""A tree as named tensors and one entry of JSON. Stored files fix the meaning of each entry.

`None`, a bool, an int, a finite float and a string are themselves. Any other entry is a list:

    ["tensor", name]                    ["key", low, high]
    ["float", "nan"]                    ["complex", real, imag]
    ["bytes", hex]                      ["numpy", dtype, value]         ["dtype", name]
    ["list", entries]                   ["tuple", entries]
    ["dict", [[key, value], ...]]       ["OrderedDict", [[key, value], ...]]
    ["record", class, {field: entry}]   a named tuple or a dataclass
    ["node", class, static, children]   a registered class
    ["template", description]           a static value that is not data, such as a function
"""

from __future__ import annotations

import enum
import math
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import Any

from tenferro_typed.dtypes import DTYPES
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.keys import Key
from tenferro_typed.node_types import (
    NODE_TYPES,
    DataclassType,
    NamedTupleType,
    RegisteredType,
    SessionBound,
    is_array,
)
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.trees import at

from . import _layout

Path = tuple[object, ...]

DTYPES_BY_NAME = {dtype.__name__: dtype for dtype in DTYPES}
_NUMPY_NAMES = {dtype.numpy.type: name for name, dtype in DTYPES_BY_NAME.items()}
_RESERVED = ("__metadata__", _layout.NAME)
# A zip archive allows a name 65535 bytes.
_MAX_NAME = 4096


class Encoder:
    """Gives entries, and gathers the tensors that they name."""

    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}

    def entry(self, x: Any, path: Path = (), static: bool = False) -> object:
        """The entry for a tree. In a static part, what is not data is left to a template."""
        cls, node_type = type(x), NODE_TYPES[type(x)]

        def entries(children: Iterable[object]) -> list[object]:
            return [self.entry(child, (*path, i), static) for i, child in enumerate(children)]

        if x is None or cls in (bool, int, str) or (cls is float and math.isfinite(x)):
            return x
        if cls is TypedTensor:
            return ["tensor", self._name(x, path)]
        if isinstance(x, SessionBound):
            return self.entry(x._plain(), path)
        if cls is Key:
            low, high = x._words
            return ["key", self.entry(low, (*path, "low")), self.entry(high, (*path, "high"))]
        if cls is float:
            return ["float", repr(x)]
        if cls is complex:
            return ["complex", *entries((x.real, x.imag))]
        if cls is bytes:
            return ["bytes", x.hex()]
        if cls in _NUMPY_NAMES:
            return ["numpy", _NUMPY_NAMES[cls], self.entry(x.item())]
        if isinstance(x, type) and x in DTYPES:
            return ["dtype", x.__name__]
        if cls in (list, tuple):
            return [cls.__name__, entries(x)]
        if isinstance(node_type, RegisteredType):
            children, fixed = node_type.take_apart(x)
            data = fixed.value if node_type.to_data is None else node_type.to_data(fixed.value)
            return [
                "node",
                node_type.name,
                self.entry(data, (*path, "static"), True),
                entries(children),
            ]
        if isinstance(node_type, DataclassType | NamedTupleType):
            # An attribute that is not a field is as fixed as a static one.
            flags = node_type.fields if isinstance(node_type, DataclassType) else None
            fields = {
                name: self.entry(
                    value, (*path, name), static or bool(flags and flags.get(name, True))
                )
                for name, value in fields_of(x).items()
            }
            return ["record", cls.__name__, fields]
        if isinstance(x, Mapping):
            pairs = [
                [
                    self.entry(_plain_text(key), path),
                    self.entry(value, (*path, _plain_text(key)), static),
                ]
                for key, value in x.items()
            ]
            return ["OrderedDict" if cls is OrderedDict else "dict", pairs]
        if static and not is_array(x):
            return ["template", description(x)]
        fix = (
            "use TypedTensor.from_numpy"
            if is_array(x)
            else "use plain data, a tn.tree.static() field or tn.tree.register"
        )
        raise InvalidArgumentError(f"save: cannot store the {cls.__name__}{at(path)}; {fix}")

    def _name(self, x: Tensor, path: Path) -> str:
        """The path with dots, made fit for any format and unlike any other."""
        name = ".".join(map(str, path))[:_MAX_NAME].replace("\0", "\\0")
        name = name.encode(errors="backslashreplace").decode()
        while name in self.tensors or name in _RESERVED:
            name += f"~{len(self.tensors)}"
        self.tensors[name] = x
        return name


def _plain_text(key: object) -> object:
    """A key of any subclass of `str` is a name."""
    return str.__str__(key) if isinstance(key, str) else key


def fields_of(record: Any) -> dict[str, object]:
    """The fields of a named tuple, or the fields and other attributes of a dataclass."""
    node_type = NODE_TYPES[type(record)]
    if isinstance(node_type, DataclassType):
        fields = {name: getattr(record, name) for name in node_type.fields}
        return fields | node_type.other_attributes(record)
    return dict(zip(record._fields, record, strict=True))


def description(value: object) -> str:
    """What a template's value must share with the saved one, and is the same in every process."""
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    return str(getattr(value, "__name__", type(value).__name__))
