"""`Key`: two words that name a stream of random numbers."""

from __future__ import annotations

from typing import NamedTuple, final

import numpy as np

from .dtypes import uint64
from .errors import InvalidArgumentError, SessionError
from .spec import Shape, as_int
from .tensor import Tensor, host_tensor
from .tensor_base import HOST, Trace

WORD = 2**64


@final
class Key:
    """The name of one stream of random numbers, from `key`, `split` or `fold_in`.

    It is immutable, and the transforms take it as data, as they do a tensor.
    """

    __slots__ = ("_words",)

    _words: tuple[Tensor, Tensor]
    """The low word and the high one. A batch of keys has tensors of its shape."""

    def __init__(self, seed: int) -> None:
        bits = as_int("random.key", "the seed", seed)
        if not 0 <= bits < WORD**2:
            raise InvalidArgumentError("random.key: the seed must be from 0 to 2**128 - 1")
        self._words = word(bits), word(bits // WORD)

    @property
    def shape(self) -> Shape:
        """`()` for one key, and otherwise the shape of a batch of keys."""
        return self._words[0].shape

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Key) and self._value() == other._value())

    def __hash__(self) -> int:
        return hash(self._value())

    def __repr__(self) -> str:
        owner = self._words[0]._owner
        if owner == HOST and not self.shape:
            return f"key({self._value()})"
        return f"<{KeySpec(self.shape)}, {'traced' if isinstance(owner, Trace) else 'on ' + owner}>"

    def __reduce__(self) -> tuple[object, ...]:
        return (key_of, self._words) if self.shape else (Key, (self._value(),))

    def __copy__(self) -> Key:
        return self

    def __deepcopy__(self, memo: object) -> Key:
        return self

    def _value(self) -> object:
        """The seed, or for a batch its shape and bytes."""
        low, high = self._words
        if isinstance(low._owner, Trace):
            raise SessionError(
                "random.Key: a traced key has no value to compare, hash or pickle; "
                "do that outside the loop or transform"
            )
        if low._owner != HOST:
            raise SessionError(
                f"random.Key: this key is on {low._owner}; move it with s.download(key) "
                "to compare, hash or pickle it"
            )
        if low.shape:
            return low.shape, low.to_bytes(), high.to_bytes()
        return int(low._data) + int(high._data) * WORD


class KeySpec(NamedTuple):
    """What a trace knows of a key."""

    shape: Shape

    def __repr__(self) -> str:
        return f"keys of shape {self.shape}" if self.shape else "a key"


def word(value: int) -> Tensor:
    """An integer modulo 2⁶⁴, as a host tensor."""
    return host_tensor(np.array(value % WORD, np.uint64), uint64)


def key_of(low: Tensor, high: Tensor) -> Key:
    """The key, or batch of keys, with these words. Stored pickles name this function."""
    key = object.__new__(Key)
    key._words = low, high
    return key
