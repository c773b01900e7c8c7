"""Writes to a slice reach the arrays that it was cut from.

The standard leaves that open, but scikit-learn counts on it. Tensors never change, so a slice
remembers where it came from, and a write is repeated there.
"""

from __future__ import annotations

import weakref
from operator import index, is_
from types import EllipsisType, NoneType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._eager import subscripts
from ._base import ArrayBase
from ._promotion import tensor_on

# The entries of a subscript, or for a reshape the new shape as a list.
_Cut: TypeAlias = tuple[Any, ...] | list[int]
if TYPE_CHECKING:
    # The whole is held weakly, since nobody can see a write to one that is gone.
    Origin: TypeAlias = tuple[weakref.ref[ArrayBase[Any]], _Cut, "Origin | None"]
_VIEWING = (slice, NoneType, EllipsisType, np.integer)


def note_slice(part: ArrayBase[Any], whole: ArrayBase[Any], key: tuple[Any, ...]) -> None:
    """Remember that `part` is `whole[key]`, if NumPy would have given a view."""
    if part.shape and all(type(entry) is int or isinstance(entry, _VIEWING) for entry in key):
        part._origin = weakref.ref(whole), tuple(map(_frozen, key)), whole._origin


def note_reshape(part: ArrayBase[Any], whole: ArrayBase[Any]) -> None:
    """Remember that `part` is `whole` in another shape."""
    part._origin = weakref.ref(whole), list(part.shape), whole._origin


def _frozen(entry: Any) -> Any:
    """With ints for bounds that are arrays, which may be written to later."""
    bounds = (entry.start, entry.stop, entry.step) if type(entry) is slice else ()
    if not any(isinstance(x, ArrayBase) for x in bounds):
        return entry
    return slice(*(x if x is None else index(x) for x in bounds))


def caught_up(part: ArrayBase[Any]) -> list[tuple[ArrayBase[Any], _Cut]]:
    """The wholes around an array, innermost first, with each part cut afresh from its whole."""
    links: list[tuple[Any, _Cut]] = []
    origin = part._origin
    while origin is not None:
        reference, cut, origin = origin
        links.append((reference(), cut))
    while links and links[-1][0] is None:
        links.pop()
    for at in reversed(range(len(links))):
        whole, cut = links[at]
        x, s = whole._value, whole._session
        x = x.reshape(cut, s, order="C") if isinstance(cut, list) else subscripts.read(x, cut, s)
        inner = links[at - 1][0] if at else part
        if inner is None:
            links[at - 1] = whole._holding(x), links[at - 1][1]
        else:
            inner._value, inner._session = x, s
    return links


def pass_on(part: ArrayBase[Any], wholes: list[tuple[ArrayBase[Any], _Cut]]) -> None:
    """Write a part's new value into the wholes that `caught_up` gave."""
    x, s = part._value, part._session
    for whole, cut in wholes:
        if isinstance(cut, list):
            x = x.reshape(whole.shape, s, order="C")
        else:
            x = subscripts.written(tensor_on("x[...] = values", whole, s), cut, x, s)
        whole._value, whole._session = x, s
    if wholes:
        part._passed_to = wholes[0][0]._value


def is_in_place(part: object, whole: ArrayBase[Any], key: tuple[Any, ...]) -> bool:
    """Whether `whole[key] = part` would change nothing, as at the end of `x[i] += 1`."""
    if not isinstance(part, ArrayBase) or part._origin is None:
        return False
    reference, cut, _ = part._origin
    if reference() is not whole or getattr(part, "_passed_to", None) is not whole._value:
        return False
    return type(cut) is tuple and len(cut) == len(key) and all(map(is_, cut, key))
