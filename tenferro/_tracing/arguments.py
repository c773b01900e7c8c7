"""The arguments of a traced call, parted into tensors and everything else."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

from tenferro_typed.keys import Key, KeySpec, key_of
from tenferro_typed.node_types import is_array, leaf_key
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.trees import branches

from . import trees


class Argument:
    """One argument. A random key is two of its tensors; numbers and other leaves stay fixed."""

    def __init__(self, op: str, given: object) -> None:
        self.leaves, self.structure = trees.flatten_any(given)
        self.tensors: list[Tensor] = []
        self.key_words: list[int] = []
        """The positions in `tensors` of the words of keys."""
        for position, leaf in enumerate(self.leaves):
            if type(leaf) is TypedTensor:
                self.tensors.append(leaf)
            elif type(leaf) is Key:
                self.key_words += len(self.tensors), len(self.tensors) + 1
                self.tensors += leaf._words
            # Holding an array fixed would give a wrong result without a word.
            elif is_array(leaf):
                raise trees.not_a_leaf(op, leaf, trees.place(self.structure, position))
        self._given = given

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
                key.append(KeySpec(leaf.shape) if type(leaf) is Key else leaf_key(leaf))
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
            if type(leaf) is Key:
                return key_of(next(tensors), next(tensors))
            return next(tensors) if type(leaf) is TypedTensor else leaf

        return trees.unflatten(self.structure, [replaced(leaf) for leaf in self.leaves], session)
