"""Where a basis is kept: columns that grow by one in O(n), and their products with a vector.

Weights and overlaps are NumPy arrays, since the small problem is solved on the host. Methods are
called through `serially`.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from tenferro_typed.builtin_backend import BuiltinBackend
from tenferro_typed.ops.movement import concatenate
from tenferro_typed.primitives.matrices import adjoint_times, span, times
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor, host_tensor, wrap_storage
from tenferro_typed.tensor_base import HOST
from tenferro_typed.values import Array
from tenferro_typed.wrapping import WrappingSession

from .small import length_of, routine, serially

_BLOCK = 8
_LARGE = 1 << 20
"""The elements from which a product is worth planning, to run on the backend's threads."""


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
    def overlaps(self, first: int, stop: int) -> Array:
        """Vᴴ w, for a range of the columns."""

    @abstractmethod
    def subtract(self, first: int, weights: Array) -> None:
        """Take from w a combination of the columns from `first` on."""

    @abstractmethod
    def append(self, length: float) -> Tensor:
        """Make w / length the last column, and give it."""

    @abstractmethod
    def combined(self, weights: Array) -> Tensor:
        """A combination of the first columns."""

    @abstractmethod
    def rotate(self, weights: Array) -> None:
        """V ← V weights."""

    def remove(self, first: int, stop: int) -> Array:
        """Take from w its parts along a range of the columns, and give the overlaps."""
        overlaps = self.overlaps(first, stop)
        self.subtract(first, overlaps)
        return overlaps

    def orthogonalize(self, length: float, total: Array | None = None) -> float:
        """Clear w, of that length, of V. Adds the overlaps to `total`, and gives the new length."""
        # A pass that cancels most of w leaves rounding that is large beside what remains.
        for _ in range(3):
            overlaps = self.remove(0, self.count)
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
        entries = (generator.random(self._spec.size) - 0.5).astype(self._spec.dtype.numpy)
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

    def overlaps(self, first: int, stop: int) -> Array:
        s = self._s
        parts = [adjoint_times(self._w, block, s) for block in self._between(first, stop)]
        return s.download(concatenate(parts, 1, s)).to_numpy().conj()[0]  # type: ignore[no-any-return]

    def subtract(self, first: int, weights: Array) -> None:
        self._w = self._w.sub(self._times(first, weights[:, None]), self._s)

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
    """One array that is written in place. No tensor that leaves here shares its memory.

    An op is planned anew for each length and count of columns, which costs more than a short solve,
    and a sweep over a network seldom meets one length twice. So only a large product is an op.
    """

    def __init__(self, spec: TensorSpec, capacity: int, s: BackendSession) -> None:
        super().__init__(spec, capacity, s)
        self._array = np.empty((spec.size, capacity), spec.dtype.numpy, "F")
        self._gemv = routine("gemv", self._array.dtype.char)
        self._real = spec.dtype.numpy.type(0).real.dtype
        self._dot, self._norm = (routine(name, self._real.char) for name in ("dot", "nrm2"))
        # A pass over one or two columns is bound by memory, and gains most from working in place.
        self._many = max(_LARGE // max(spec.size, 1), 3)

    def load(self, w: Tensor) -> None:
        self._w: Array = np.array(w._data)

    def length(self) -> float:
        parts = self._w.view(self._real)
        if not parts.size:
            return 0.0
        # The square is quicker, where it is in range and its sum loses no digits that matter.
        if parts.itemsize == 8 and 1e-250 < (square := self._dot(parts, parts)) < math.inf:
            return math.sqrt(square)
        return float(self._norm(parts))

    def overlaps(self, first: int, stop: int) -> Array:
        block = self._array[:, first:stop]
        if stop - first >= self._many:
            # A backend may copy the operand that it conjugates.
            return self._by_op(adjoint_times, self._w[:, None], block).conj()[0]  # type: ignore[no-any-return]
        # The last argument asks for the adjoint. Keywords would double the cost of a short call.
        return self._gemv(1, block, self._w, 0, None, 0, 1, 0, 1, 2)  # type: ignore[no-any-return]

    def subtract(self, first: int, weights: Array) -> None:
        block = self._array[:, first : first + len(weights)]
        if len(weights) >= self._many:
            self._w -= self._by_op(times, block, weights[:, None])[:, 0]
        else:
            self._w = self._gemv(-1, block, weights, 1, self._w, 0, 1, 0, 1, 0, True)

    def append(self, length: float) -> Tensor:
        w = self._w
        # Dividing takes several times as long, but the reciprocal must be in range.
        if 1e-30 < length < 1e30:
            w *= 1 / length
        else:
            w.view(self._real)[...] /= length
        self._array[:, self.count] = w
        self.count += 1
        del self._w
        return wrap_storage(w, self._spec, HOST)

    def combined(self, weights: Array) -> Tensor:
        return wrap_storage(self._times(weights[:, None])[:, 0], self._spec, HOST)

    def rotate(self, weights: Array) -> None:
        self.count = weights.shape[1]
        if self.count:
            self._array[:, : self.count] = self._times(weights)

    def _times(self, weights: Array) -> Array:
        block = self._array[:, : len(weights)]
        weights = np.array(weights, block.dtype, order="F")
        if len(weights) >= self._many:
            return self._by_op(times, block, weights)
        if weights.shape[1] == 1:
            return self._gemv(1, block, weights[:, 0])[:, None]  # type: ignore[no-any-return]
        return routine("gemm", block.dtype.char)(1, block, weights)  # type: ignore[no-any-return]

    def _by_op(self, product: Callable[..., Tensor], *arrays: Array) -> Array:
        s = self._s
        result = product(*(host_tensor(x, self._spec.dtype) for x in arrays), s)
        return s.download(result)._data  # type: ignore[no-any-return]


def columns(spec: TensorSpec, capacity: int, s: BackendSession) -> Columns:
    """Room for vectors. BLAS stands in for our own kernels on the host, and for no one else's."""
    base = s
    while isinstance(base, WrappingSession):
        base = base.inner
    backend = getattr(base, "_backend", None)
    is_ours = isinstance(backend, BuiltinBackend) and not backend._is_extended()
    return (HostColumns if is_ours and s.device == HOST else DeviceColumns)(spec, capacity, s)


def residual_of(image: Tensor, value: complex, vector: Tensor, s: BackendSession) -> float:
    """‖image - value vector‖."""
    store = columns(vector.spec, 1, s)

    def measure() -> float:
        store.load(vector)
        store.append(1.0)
        store.load(image)
        store.subtract(0, np.array([value], vector.dtype.numpy))
        return store.length()

    return serially(measure)
