"""`LentTensor`: the state of an eager tensor whose data a caller may still write to."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.values import Array

from .recording import EagerTape


class LentTensor:
    """Stands in for a tensor. While the lent array lives, each use of it takes a copy.

    So no result, view or saved operand sees a later write.
    """

    def __init__(self, x: Tensor, tape: EagerTape) -> None:
        self._spec = x._spec
        self._tape, self._node = tape, tape.node(x)
        self._array: Array = tape.plain(x).to_numpy()
        self._lent: weakref.ref[Array] | None = None

    def lend(self) -> Array:
        """The flat, writable array."""
        lent = None if self._lent is None else self._lent()
        if lent is None:
            if self._lent is not None:
                # Tensors made since the last array died share this memory.
                self._array = self._array.copy("F")
            # Behind a memoryview NumPy makes this array the base of its views, which keep it alive.
            memory = self._array.ravel("F").view(np.uint8).data
            lent = np.frombuffer(memory, self._array.dtype)
            self._lent = weakref.ref(lent)
        return lent

    @property
    def is_writable(self) -> bool:
        """Whether the lent array still lives."""
        return self._lent is not None and self._lent() is not None

    def current(self) -> Tensor:
        """A tensor of the values as they are now."""
        values = TypedTensor.from_numpy(self._array, copy=self.is_writable)
        return self._tape.linked(values, self._node)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.current(), name)
