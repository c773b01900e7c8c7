"""The methods of `ShapeOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from tenferro_typed.dtypes import Scalar
from tenferro_typed.ops.shape import Order
from tenferro_typed.spec import Axes
from tenferro_typed.tensor_base import T, TensorBase

from ..base import EagerBase


class EagerShapeOps(EagerBase[T]):
    """The methods of `ShapeOps`, for `EagerTensor`."""

    __slots__ = ()

    def reshape(self, shape: int | Sequence[int], *, order: Order = "F") -> Self:
        """The same elements in a new shape, of which one extent may be -1.

        Elements keep their column-major order. `order="C"` keeps NumPy's and PyTorch's instead.
        """
        return self._like(self._tensor.reshape(shape, self._tape, order=order))

    def transpose(self, perm: Sequence[int]) -> Self:
        """The tensor whose axis `i` is this one's axis `perm[i]`.

        For (2, 0, 1), y[k, i, j] = x[i, j, k].
        """
        return self._like(self._tensor.transpose(perm, self._tape))

    def broadcast_in_dim(self, shape: int | Sequence[int], dims: Sequence[int]) -> Self:
        """A tensor of `shape` in which axis `i` of this one is axis `dims[i]`; the rest repeat.

        For `dims=(0,)` and a matrix, y[i, j] = x[i].
        """
        return self._like(self._tensor.broadcast_in_dim(shape, dims, self._tape))

    def broadcast_to(self, shape: int | Sequence[int]) -> Self:
        """This tensor repeated to fill `shape`, with last axes aligned as in NumPy.

        For a vector and a matrix, y[i, j] = x[j].
        """
        return self._like(self._tensor.broadcast_to(shape, self._tape))

    def expand_as(self, other: EagerBase[Scalar] | TensorBase[Scalar]) -> Self:
        """`broadcast_to` the shape of `other`."""
        self = self._joined("expand_as", other)
        return self._like(self._tensor.expand_as(self._operand("expand_as", other), self._tape))

    def flatten(self, *, start: int = 0, end: int = -1, order: Order = "F") -> Self:
        """The axes from `start` to `end`, both included, merged into one. By default, all.

        For a matrix of m rows, y[i + m j] = x[i, j].
        """
        return self._like(self._tensor.flatten(self._tape, start=start, end=end, order=order))

    def unflatten(self, axis: int, sizes: Sequence[int], *, order: Order = "F") -> Self:
        """One axis split into several of `sizes`, of which one may be -1. The first is fastest.

        For sizes (m, n), y[i, j] = x[i + m j].
        """
        return self._like(self._tensor.unflatten(axis, sizes, self._tape, order=order))

    def squeeze(self, axes: Axes) -> Self:
        """Without `axes`, which must have extent 1. `None` drops every such axis."""
        return self._like(self._tensor.squeeze(axes, self._tape))

    def unsqueeze(self, axes: int | Sequence[int]) -> Self:
        """With a new axis of extent 1 at each of `axes`, which count in the result."""
        return self._like(self._tensor.unsqueeze(axes, self._tape))

    def moveaxis(self, source: int | Sequence[int], destination: int | Sequence[int]) -> Self:
        """With the axes `source` moved to `destination`. The others keep their order."""
        return self._like(self._tensor.moveaxis(source, destination, self._tape))

    def swapaxes(self, first: int, second: int) -> Self:
        """With two axes exchanged."""
        return self._like(self._tensor.swapaxes(first, second, self._tape))

    def contiguous(self) -> Self:
        """The same values in compact column-major storage. No result depends on this."""
        return self._like(self._tensor.contiguous(self._tape))
