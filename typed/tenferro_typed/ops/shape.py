"""Ops that rearrange axes and keep every element."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

from ..dtypes import Scalar
from ..errors import InvalidArgumentError, RankMismatchError, ShapeMismatchError
from ..primitives import shape as primitives
from ..spec import (
    Axes,
    Shape,
    as_axes,
    as_axis,
    as_ints,
    check_choice,
    checked_spec,
    other_axes,
    replaced,
    without,
)
from ..tensor_base import T, TensorBase
from .dispatch import check_session, check_stretches, erased, like, named, tensor_argument, unary

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor

Order: TypeAlias = Literal["F", "C"]


class ShapeOps(TensorBase[T]):
    """The methods of `TypedTensor` that rearrange axes."""

    __slots__ = ()

    def reshape(
        self, shape: int | Sequence[int], session: BackendSession, *, order: Order = "F"
    ) -> Self:
        """The same elements in a new shape, of which one extent may be -1.

        Elements keep their column-major order. `order="C"` keeps NumPy's and PyTorch's instead.

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> x.reshape((3, 2), s).to_list()
        [[1, 5], [4, 3], [2, 6]]
        >>> x.reshape((3, 2), s, order="C").to_list()
        [[1, 2], [3, 4], [5, 6]]
        """
        extents = as_ints("reshape", "shape", shape)
        if -1 in extents:
            extents = _completed("reshape", extents, self._spec[0])
        if as_order("reshape", order) == "F":
            return unary(primitives.reshape, self, session, shape=extents)
        primitives.reshape.rule(self._spec, shape=extents)
        return like(self, reshaped("reshape", erased(self), extents, order, session))

    @named
    def transpose(self, perm: Sequence[int], session: BackendSession) -> Self:
        """The tensor whose axis `i` is this one's axis `perm[i]`.

        For (2, 0, 1), y[k, i, j] = x[i, j, k].

        >>> x = tn.zeros((2, 3, 4), tn.float64, s)
        >>> x.transpose((2, 0, 1), s).shape
        (4, 2, 3)
        """
        axes = as_ints("transpose", "perm", perm)
        if axes and min(axes) < 0:
            primitives.check_permutation_length(axes, self.shape)
            axes = as_axes("transpose", axes, self.ndim)
        return unary(primitives.transpose, self, session, perm=axes)

    def broadcast_in_dim(
        self, shape: int | Sequence[int], dims: Sequence[int], session: BackendSession
    ) -> Self:
        """A tensor of `shape` in which axis `i` of this one is axis `dims[i]`; the rest repeat.

        For `dims=(0,)` and a matrix, y[i, j] = x[i].

        >>> x = tn.TypedTensor.from_list([1, 2], tn.int64)
        >>> x.broadcast_in_dim((2, 3), (0,), s).to_list()
        [[1, 1, 1], [2, 2, 2]]
        """
        op = "broadcast_in_dim"
        extents, axes = as_ints(op, "shape", shape), as_ints(op, "dims", dims)
        if axes and min(axes) < 0:
            axes = as_axes(op, axes, len(extents))
        return unary(primitives.broadcast_in_dim, self, session, shape=extents, dims=axes)

    @named
    def broadcast_to(self, shape: int | Sequence[int], session: BackendSession) -> Self:
        """This tensor repeated to fill `shape`, with last axes aligned as in NumPy.

        For a vector and a matrix, y[i, j] = x[j].

        >>> x = tn.TypedTensor.from_list([1, 2], tn.int64)
        >>> x.broadcast_to((3, 2), s).to_list()
        [[1, 2], [1, 2], [1, 2]]
        """
        extents = as_ints("broadcast_to", "shape", shape)
        return like(self, fitted("broadcast_to", "a tensor", erased(self), extents, session))

    @named
    def expand_as(self, other: TensorBase[Scalar], session: BackendSession) -> Self:
        """`broadcast_to` the shape of `other`."""
        shape = tensor_argument("expand_as", other).shape
        return like(self, fitted("expand_as", "a tensor", erased(self), shape, session))

    @named
    def flatten(
        self, session: BackendSession, *, start: int = 0, end: int = -1, order: Order = "F"
    ) -> Self:
        """The axes from `start` to `end`, both included, merged into one. By default, all.

        For a matrix of m rows, y[i + m j] = x[i, j].

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> x.flatten(s).to_list()
        [1, 4, 2, 5, 3, 6]
        """
        shape = self.shape or (1,)
        first, last = as_axis("flatten", start, len(shape)), as_axis("flatten", end, len(shape))
        if first > last:
            raise InvalidArgumentError(f"flatten: start {start} comes after end {end} in {shape}")
        merged = (*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :])
        return like(self, reshaped("flatten", erased(self), merged, order, session))

    @named
    def unflatten(
        self, axis: int, sizes: Sequence[int], session: BackendSession, *, order: Order = "F"
    ) -> Self:
        """One axis split into several of `sizes`, of which one may be -1. The first is fastest.

        For sizes (m, n), y[i, j] = x[i + m j].

        >>> x = tn.TypedTensor.from_list([10, 20, 30, 40], tn.int64)
        >>> x.unflatten(0, (2, 2), s).to_list()
        [[10, 30], [20, 40]]
        """
        op = "unflatten"
        axis, extents = as_axis(op, axis, self.ndim), as_ints(op, "sizes", sizes)
        if -1 in extents:
            extents = _completed(op, extents, (self.shape[axis],))
        shape = checked_spec(op, replaced(self.shape, axis, *extents), self.dtype).shape
        if math.prod(extents) != self.shape[axis]:
            raise ShapeMismatchError(
                f"{op}: sizes {extents} do not multiply to axis {axis} of shape {self.shape}"
            )
        return like(self, reshaped(op, erased(self), shape, order, session))

    @named
    def squeeze(self, axes: Axes, session: BackendSession) -> Self:
        """Without `axes`, which must have extent 1. `None` drops every such axis."""
        shape = self.shape
        dropped = [axis for axis in as_axes("squeeze", axes, len(shape)) if shape[axis] == 1]
        if axes is not None and len(dropped) != len(as_ints("squeeze", "axes", axes)):
            raise ShapeMismatchError(f"squeeze: axes {axes} of shape {shape} must have extent 1")
        return like(self, reshaped("squeeze", erased(self), without(shape, dropped), "F", session))

    @named
    def unsqueeze(self, axes: int | Sequence[int], session: BackendSession) -> Self:
        """With a new axis of extent 1 at each of `axes`, which count in the result.

        >>> x = tn.zeros((2, 3), tn.float64, s)
        >>> x.unsqueeze((0, 3), s).shape
        (1, 2, 3, 1)
        """
        op = "unsqueeze"
        given = as_ints(op, "axes", axes)
        shape = list(self.shape)
        for axis in sorted(as_axes(op, given, self.ndim + len(given))):
            shape.insert(axis, 1)
        spec = checked_spec(op, tuple(shape), self.dtype)
        return like(self, reshaped(op, erased(self), spec.shape, "F", session))

    @named
    def moveaxis(
        self, source: int | Sequence[int], destination: int | Sequence[int], session: BackendSession
    ) -> Self:
        """With the axes `source` moved to `destination`. The others keep their order.

        >>> x = tn.zeros((2, 3, 4), tn.float64, s)
        >>> x.moveaxis(0, -1, s).shape
        (3, 4, 2)
        """
        op = "moveaxis"
        check_session(op, session)
        moved = as_axes(op, as_ints(op, "source", source), self.ndim)
        places = as_axes(op, as_ints(op, "destination", destination), self.ndim)
        if len(moved) != len(places):
            raise RankMismatchError(
                f"{op}: source {source} and destination {destination} differ in length"
            )
        perm = list(other_axes(self.ndim, moved))
        for place, axis in sorted(zip(places, moved, strict=True)):
            perm.insert(place, axis)
        return unary(primitives.transpose, self, session, perm=tuple(perm))

    @named
    def swapaxes(self, first: int, second: int, session: BackendSession) -> Self:
        """With two axes exchanged."""
        check_session("swapaxes", session)
        a, b = as_axis("swapaxes", first, self.ndim), as_axis("swapaxes", second, self.ndim)
        perm = list(range(self.ndim))
        perm[a], perm[b] = b, a
        return unary(primitives.transpose, self, session, perm=tuple(perm))

    def contiguous(self, session: BackendSession) -> Self:
        """The same values in compact column-major storage. No result depends on this."""
        return unary(primitives.contiguous, self, session)


def _completed(op: str, extents: Shape, source: Shape) -> Shape:
    """`extents` with its -1 replaced so that it holds as many elements as `source`."""
    axis = extents.index(-1)
    known = replaced(extents, axis)
    if min(known, default=1) < 1:
        raise InvalidArgumentError(
            f"{op}: cannot work out the -1 in {extents}; the other extents must be positive"
        )
    missing, left_over = divmod(math.prod(source), math.prod(known))
    if left_over:
        raise ShapeMismatchError(
            f"{op}: the {math.prod(source)} elements of {source} do not fill shape {extents}"
        )
    return replaced(extents, axis, missing)


def as_order(op: str, order: Order) -> Order:
    """`order`, refused unless it is "F" or "C"."""
    check_choice(op, "order", order, ("F", "C"))
    return order


def reshaped(op: str, x: Tensor, shape: Shape, order: Order, session: BackendSession) -> Tensor:
    """`x` in a shape that is known to hold it, with elements kept in `order`."""
    check_session(op, session)
    if as_order(op, order) == "F":
        return unary(primitives.reshape, x, session, shape=shape)
    mirrored = unary(primitives.reshape, _mirrored(x, session), session, shape=shape[::-1])
    return _mirrored(mirrored, session)


def _mirrored(x: Tensor, session: BackendSession) -> Tensor:
    return unary(primitives.transpose, x, session, perm=tuple(reversed(range(x.ndim))))


def flat(op: str, x: Tensor, order: Order, session: BackendSession) -> Tensor:
    """The elements of `x` as a vector."""
    return reshaped(op, x, (x.size,), order, session)


def fitted(op: str, what: str, x: Tensor, shape: Shape, session: BackendSession) -> Tensor:
    """`x` broadcast to `shape` with last axes aligned, or an error that calls it `what`."""
    check_session(op, session)
    checked_spec(op, shape, x.dtype)
    check_stretches(op, what, x.shape, shape)
    dims = tuple(range(len(shape) - x.ndim, len(shape)))
    return unary(primitives.broadcast_in_dim, x, session, shape=shape, dims=dims)
