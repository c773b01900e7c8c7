"""Where a basis is kept: columns that grow by one in O(n), and their products with a vector.

Weights and overlaps are NumPy arrays, since the small problem is solved on the host.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from tenferro_typed.ops.movement import concatenate
from tenferro_typed.primitives.matrices import adjoint_times, span, times
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor, host_tensor, wrap_storage
from tenferro_typed.tensor_base import HOST
from tenferro_typed.values import Array, quiet

_BLOCK = 8


class Columns(ABC):
    """Up to `capacity` flat vectors V, and one more, w, that is being worked on."""

    def __init__(self, spec: TensorSpec, capacity: int, s: BackendSession) -> None:
        self._spec, self._s = spec, s
        self.count = self._draws = 0

    @abstractmethod
    def load(self, w: Tensor) -> None:
        """Start work on a vector."""

    @abstractmethod
    def length(self) -> float:
        """‖w‖, at any scale."""

    @abstractmethod
    def overlaps(self, first: int) -> Array:
        """Vᴴ w, for the columns from `first` on."""

    @abstractmethod
    def subtract(self, weights: Array) -> None:
        """Take from w a combination of the last columns."""

    @abstractmethod
    def append(self, length: float) -> Tensor:
        """Make w / length the last column, and give it."""

    @abstractmethod
    def combined(self, weights: Array) -> Tensor:
        """A combination of the first columns."""

    @abstractmethod
    def rotate(self, weights: Array) -> None:
        """V ← V weights."""

    def orthogonalize(self, length: float, total: Array | None = None) -> float:
        """Clear w, of that length, of V. Adds the overlaps to `total`, and gives the new length."""
        # A pass that cancels most of w leaves rounding that is large beside what remains.
        for _ in range(3):
            overlaps = self.overlaps(0)
            self.subtract(overlaps)
            if total is not None:
                total += overlaps
            if length_of(overlaps) <= 1e-8 * length:
                return length
            before, length = length, self.length()
            if length > 0.7 * before:
                return length
        return 0.0

    def random_vector(self) -> Tensor:
        """A vector with some weight in every direction. The same calls give the same vectors."""
        self._draws += 1
        # The odd seed keeps it from being a user's start.
        generator = np.random.default_rng((0x6B72796C, self._draws))
        entries = generator.standard_normal(self._spec.size).astype(self._spec.dtype.numpy)
        return self._s.upload(host_tensor(entries, self._spec.dtype))


class DeviceColumns(Columns):
    """Tensors are immutable, so the columns are in blocks, and only the last block is copied."""

    def __init__(self, spec: TensorSpec, capacity: int, s: BackendSession) -> None:
        super().__init__(spec, capacity, s)
        self._blocks: list[Tensor] = []

    def load(self, w: Tensor) -> None:
        self._w = w.reshape((w.size, 1), self._s)

    def length(self) -> float:
        return float(self._s.item(self._w.norm(None, self._s)))

    def overlaps(self, first: int) -> Array:
        s = self._s
        parts = [adjoint_times(block, self._w, s) for block in self._between(first, self.count)]
        return s.download(concatenate(parts, 0, s)).to_numpy()[:, 0]

    def subtract(self, weights: Array) -> None:
        self._w = self._w.sub(self._times(self.count - len(weights), weights[:, None]), self._s)

    def append(self, length: float) -> Tensor:
        s = self._s
        column = self._w.div(length, s)
        if self._blocks and self._blocks[-1].shape[1] < _BLOCK:
            self._blocks[-1] = concatenate((self._blocks[-1], column), 1, s)
        else:
            self._blocks.append(column)
        self.count += 1
        return column.reshape(self._spec.shape, s)

    def combined(self, weights: Array) -> Tensor:
        return self._times(0, weights[:, None]).reshape(self._spec.shape, self._s)

    def rotate(self, weights: Array) -> None:
        self.count = weights.shape[1]
        self._blocks = [self._times(0, weights)] if self.count else []

    def _between(self, first: int, stop: int) -> list[Tensor]:
        found = []
        for block in self._blocks:
            width = block.shape[1]
            if first < width and stop > 0:
                found.append(span(block, 1, max(first, 0), min(stop, width), self._s))
            first, stop = first - width, stop - width
        return found

    def _times(self, first: int, weights: Array) -> Tensor:
        s, dtype = self._s, self._spec.dtype
        factors = s.upload(host_tensor(np.array(weights, dtype.numpy, order="F"), dtype))
        total: Any = None
        row = 0
        for block in self._between(first, first + len(weights)):
            part = times(block, span(factors, 0, row, row + block.shape[1], s), s)
            total, row = part if total is None else total.add(part, s), row + block.shape[1]
        return total  # type: ignore[no-any-return]


class HostColumns(Columns):
    """One array that is written in place. No tensor shares its memory.

    An op would be planned anew for each length and count of columns, which costs more than a short
    solve, and a sweep over a network seldom meets one length twice.
    """

    def __init__(self, spec: TensorSpec, capacity: int, s: BackendSession) -> None:
        super().__init__(spec, capacity, s)
        self._rows = np.empty((capacity, spec.size), spec.dtype.numpy)

    def load(self, w: Tensor) -> None:
        self._w: Array = w._data

    def length(self) -> float:
        return length_of(self._w)

    def overlaps(self, first: int) -> Array:
        return self._rows[first : self.count].dot(self._w.conj()).conj()  # type: ignore[no-any-return]

    def subtract(self, weights: Array) -> None:
        part = weights.dot(self._rows[self.count - len(weights) : self.count])
        self._w = np.subtract(self._w, part, out=part)

    def append(self, length: float) -> Tensor:
        # Dividing takes several times as long, but the reciprocal must be in range.
        column = self._w * (1 / length) if 1e-30 < length < 1e30 else self._w / length
        self._rows[self.count] = column
        self.count += 1
        return wrap_storage(column, self._spec, HOST)

    def combined(self, weights: Array) -> Tensor:
        vector = weights.astype(self._rows.dtype).dot(self._rows[: len(weights)])
        return wrap_storage(vector, self._spec, HOST)

    def rotate(self, weights: Array) -> None:
        rows, self.count = self._rows, weights.shape[1]
        rows[: self.count] = weights.T.astype(rows.dtype) @ rows[: len(weights)]


def length_of(x: Array) -> float:
    """The 2-norm of a host array, even if its squares leave the range of floats."""
    square = float(np.vdot(x, x).real)
    if 1e-25 < square < 1e35:
        return math.sqrt(square)
    sizes = np.abs(x)
    largest = float(sizes.max(initial=0))
    return largest * float(np.linalg.norm(sizes / largest)) if 0 < largest < math.inf else largest


def columns(spec: TensorSpec, capacity: int, s: BackendSession) -> Columns:
    """Room for vectors on the session's device."""
    return (HostColumns if s.device == HOST else DeviceColumns)(spec, capacity, s)


def residual_of(image: Tensor, value: complex, vector: Tensor, s: BackendSession) -> float:
    """‖image - value vector‖."""
    store = columns(vector.spec, 1, s)

    def measure() -> float:
        store.load(vector)
        store.append(1.0)
        store.load(image)
        store.subtract(np.array([value], vector.dtype.numpy))
        return store.length()

    return quiet().run(measure)
