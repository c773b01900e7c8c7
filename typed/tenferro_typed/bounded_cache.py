"""`BoundedCache`: a dictionary that evicts at random when it is full.

A sweep along a tensor network visits its shapes in a cycle. Once the cycle is longer than the
cache, evicting the oldest entry misses every time, while a random choice keeps most of the hits.
"""

from __future__ import annotations

import contextlib
import random
from typing import TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

# A generator of our own leaves the stream of a user's `random.seed` alone.
_choose = random.Random(0).randrange
_SMALL_BYTES = 1 << 13


class BoundedCache(dict[_Key, _Value]):
    """Read with `get`, at the speed of a `dict`, and add with `put`. Threads may share one."""

    __slots__ = ("_capacity", "_keys")

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._keys: dict[int, list[_Key]] = {}

    def put(self, key: _Key, value: _Value, nbytes: int = 0) -> _Value:
        """Store a value under a key that `get` did not find, and give it back.

        An entry that keeps many bytes alive takes its place among those of about its size, and
        each doubling of the size halves their number.
        """
        self[key] = value
        doublings = (nbytes // _SMALL_BYTES).bit_length()
        keys = self._keys.setdefault(doublings, [])
        keys.append(key)
        # Each step is one operation on a list, so threads with no GIL lose no key between them.
        if len(keys) > (room := self._capacity >> doublings or 1):
            with contextlib.suppress(IndexError):
                self.pop(keys.pop(_choose(room)), None)
        return value

    def clear(self) -> None:
        """Forget every entry."""
        self._keys = {}
        super().clear()
