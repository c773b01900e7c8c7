"""The arguments of a traced call, parted into tensors and everything else."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

from tenferro_typed.errors import SessionError
from tenferro_typed.keys import Key, KeySpec, key_of
from tenferro_typed.node_types import is_array, leaf_key
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import HOST
from tenferro_typed.trees import branches

from . import trees

_R = TypeVar("_R")


def fixing_keys_if_needed(trace: Callable[[bool], _R], arguments: object) -> tuple[bool, _R]:
    """`fixes_keys` and `trace(fixes_keys)`: keys are data, unless their values are needed."""
    try:
        return False, trace(False)
    except SessionError:
        if not any(map(_can_be_fixed, trees.flatten_any(arguments)[0])):
            raise
    return True, trace(True)


def _can_be_fixed(leaf: object) -> bool:
    return type(leaf) is Key and leaf._words[0]._owner == HOST and not leaf.shape


class Argument:
    """One argument. A random key is two of its tensors; numbers and other leaves stay fixed.

    With `fixes_keys`, so does each single key on the host.
    """

    def __init__(self, op: str, given: object, fixes_keys: bool = False) -> None:
        self._fixes_keys = fixes_keys
        self.leaves, self.structure = trees.flatten_any(given)
        self.tensors: list[Tensor] = []
        self.key_words: list[int] = []
        """The positions in `tensors` of the words of keys."""
        for position, leaf in enumerate(self.leaves):
            if type(leaf) is TypedTensor:
                self.tensors.append(leaf)
            elif self.is_data_key(leaf):
                self.key_words += len(self.tensors), len(self.tensors) + 1
                self.tensors += leaf._words
            # Holding an array fixed would give a wrong result without a word.
            elif is_array(leaf):
                raise trees.not_a_leaf(op, leaf, trees.place(self.structure, position))
        self._given = given

    def is_data_key(self, leaf: object) -> bool:
        """Whether a leaf is a random key whose words are among the tensors."""
        return type(leaf) is Key and not (self._fixes_keys and _can_be_fixed(leaf))

    @property
    def is_leaf(self) -> bool:
        """Whether the argument is neither a container nor a key."""
        return trees.outline(self.structure) is None and not self.key_words

    def operands(self, session: BackendSession) -> list[Tensor]:
        """The tensors for a session to compute on. A key on the host serves on any device."""
        if not self.key_words:
            return self.tensors
        operands = self.tensors.copy()
        for position in self.key_words:
            operands[position] = session.upload(operands[position])
        return operands

    def key(self) -> Hashable:
        """Equal for two arguments only if one trace serves both. Hashing fails if a leaf's does."""
        key: list[object] = [trees.outline(self.structure)]
        for leaf in self.leaves:
            if type(leaf) is TypedTensor:
                key.append(leaf._spec)
            else:
                key.append(KeySpec(leaf.shape) if self.is_data_key(leaf) else leaf_key(leaf))
        return tuple(key)

    def fixed_parts(self) -> list[object]:
        """What a function is given besides data: the other leaves, classes and static parts."""
        parts = [leaf for leaf in self.leaves if type(leaf) not in (TypedTensor, Key)]
        for node_type, static, _ in branches(trees.outline(self.structure)):
            parts += node_type.cls, *node_type.fixed_values(static)
        return [*parts, *set(map(type, self.leaves))]

    def with_tensors(self, tensors: Iterator[Any], session: BackendSession) -> Any:
        """The argument, with the next of `tensors` in place of each of its own."""
        if not self.tensors:
            return self._given

        def replaced(leaf: object) -> object:
            if self.is_data_key(leaf):
                return key_of(next(tensors), next(tensors))
            return next(tensors) if type(leaf) is TypedTensor else leaf

        return trees.unflatten(self.structure, [replaced(leaf) for leaf in self.leaves], session)
