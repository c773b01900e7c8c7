"""The arguments of a traced call, parted into tensors and everything else."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tenferro_typed.tensor import Tensor, TypedTensor

from . import trees


class Argument:
    """One argument. Numbers, strings, keys and other leaves that are not tensors stay fixed."""

    def __init__(self, op: str, given: object) -> None:
        self.leaves, self.structure = trees.flatten_any(given)
        self.tensors: list[Tensor] = []
        for position, leaf in enumerate(self.leaves):
            if type(leaf) is TypedTensor:
                self.tensors.append(leaf)
            # TensorBase an array fixed would give a wrong result without a word.
            elif hasattr(leaf, "__array__") and not isinstance(leaf, np.generic | type):
                raise trees.not_a_leaf(op, leaf, trees.place(self.structure, position))
        self._given = given

    def with_tensors(self, tensors: Iterator[object]) -> Any:
        """The argument, with the next of `tensors` in place of each of its own."""
        if not self.tensors:
            return self._given
        leaves = [next(tensors) if type(leaf) is TypedTensor else leaf for leaf in self.leaves]
        return trees.unflatten(self.structure, leaves)
