"""The arguments of a traced call, parted into tensors and everything else."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor

from . import trees


class Argument:
    """One argument. Numbers, strings, keys and other leaves that are not tensors stay fixed."""

    def __init__(self, op: str, given: object) -> None:
        self.nodes: list[Any] = []
        self.leaves, self.structure = trees.flatten_any(given, self.nodes)
        self.tensors: list[Tensor] = []
        for position, leaf in enumerate(self.leaves):
            if type(leaf) is TypedTensor:
                self.tensors.append(leaf)
            # TensorBase an array fixed would give a wrong result without a word.
            elif trees.is_array(leaf):
                raise trees.not_a_leaf(op, leaf, trees.place(self.structure, position))
        self._given = given

    @property
    def is_leaf(self) -> bool:
        """Whether the argument is not a container."""
        return len(self.nodes) <= len(self.leaves)

    def key(self) -> Hashable:
        """Equal for two arguments only if one trace serves both. Hashing fails if a leaf's does."""
        key: list[object] = [self.structure]
        for leaf in self.leaves:
            key.append(leaf._spec if type(leaf) is TypedTensor else trees.leaf_key(leaf))
        if not self.is_leaf:
            key += trees.key_orders(self.nodes), trees.attribute_keys(self.nodes)
        return tuple(key)

    def fixed_parts(self) -> list[object]:
        """What a function is given besides tensors: the other leaves, classes and attributes."""
        parts = [leaf for leaf in self.leaves if type(leaf) is not TypedTensor]
        for node in self.nodes:
            if type(node) in trees._FIELDS:
                parts += trees.other_attributes(node).values()
        return [*parts, *set(map(type, self.nodes))]

    def with_tensors(self, tensors: Iterator[object], session: BackendSession) -> Any:
        """The argument, with the next of `tensors` in place of each of its own."""
        if not self.tensors:
            return self._given
        leaves = [next(tensors) if type(leaf) is TypedTensor else leaf for leaf in self.leaves]
        return trees.unflatten(self.structure, leaves, session)
