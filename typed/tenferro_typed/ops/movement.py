"""Ops that cut, pad, join and repeat."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, Literal, Self

from ..dtypes import Integer, Number, int64, require_kind
from ..errors import (
    IntegerOverflowError,
    InvalidArgumentError,
    RankMismatchError,
    ShapeMismatchError,
)
from ..host_buffers import host_memory
from ..primitives import shape as primitives
from ..spec import (
    Axes,
    Shape,
    as_axes,
    as_axis,
    as_int,
    as_ints,
    check_choice,
    check_rank,
    check_same_dtype,
    checked_spec,
    replaced,
)
from ..tensor_base import NumberTensor, T, TensorBase
from .dispatch import apply, check_session, erased, like, named, operand, tensor_argument, unary
from .shape import Order, as_order, flat, reshaped
from .walks import Walk, constant, index_tensor, slices_at

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor, TypedTensor


class MovementOps(TensorBase[T]):
    """The methods of `TypedTensor` that cut, pad and repeat."""

    __slots__ = ()

    def slice(
        self,
        starts: Sequence[int],
        limits: Sequence[int],
        session: BackendSession,
        *,
        strides: Sequence[int] | None = None,
    ) -> Self:
        """The elements `starts[i]:limits[i]:strides[i]` of each axis `i`, all within the shape.

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> x.slice((0, 0), (1, 3), s, strides=(1, 2)).to_list()
        [[1, 3]]
        """
        steps = (1,) * self.ndim if strides is None else as_ints("slice", "strides", strides)
        first, last = as_ints("slice", "starts", starts), as_ints("slice", "limits", limits)
        return unary(primitives.slice, self, session, starts=first, limits=last, strides=steps)

    @named
    def pad(
        self,
        value: Self | complex,
        low: Sequence[int],
        high: Sequence[int],
        session: BackendSession,
        *,
        interior: Sequence[int] | None = None,
    ) -> Self:
        """With `value` put `low` times before, `high` after and `interior` between, per axis.

        A negative `low` or `high` cuts instead.

        Along each axis, y[low + (interior + 1) i] = x[i].

        >>> x = tn.TypedTensor.from_list([1, 2, 3], tn.int64)
        >>> x.pad(0, (2,), (1,), s, interior=(1,)).to_list()
        [0, 0, 1, 0, 2, 0, 3, 0]
        """
        padded = apply(
            primitives.pad,
            session,
            self,
            operand("pad", value, self._spec[1], session),
            low=as_ints("pad", "low", low),
            high=as_ints("pad", "high", high),
            interior=(0,) * self.ndim if interior is None else as_ints("pad", "interior", interior),
        )
        return like(self, padded)

    @named
    def reverse(self, axes: Axes, session: BackendSession) -> Self:
        """With the order of elements reversed along `axes`."""
        flipped = tuple(sorted(as_axes("reverse", axes, self.ndim)))
        return unary(primitives.reverse, self, session, axes=flipped)

    @named
    def tile(self, counts: int | Sequence[int], session: BackendSession) -> Self:
        """The whole tensor laid `counts[i]` times along each axis, with last axes aligned.

        y[i, j] = x[i mod m, j mod n] for an m by n matrix.

        >>> x = tn.TypedTensor.from_list([[1, 2], [3, 4]], tn.int64)
        >>> x.tile((2,), s).to_list()
        [[1, 2, 1, 2], [3, 4, 3, 4]]
        """
        check_session("tile", session)
        repeats = as_ints("tile", "counts", counts)
        if min(repeats, default=0) < 0:
            raise InvalidArgumentError(f"tile: counts {repeats} must not be negative")
        rank = max(self.ndim, len(repeats))
        shape, repeats = (
            ((1,) * rank + extents)[len(extents) :] for extents in (self.shape, repeats)
        )
        pairs = list(zip(shape, repeats, strict=True))
        result = tuple(extent * count for extent, count in pairs)
        return like(self, _tiled("tile", erased(self), pairs, result, session))

    @named
    def repeat(
        self,
        counts: int | Sequence[int] | TensorBase[Integer],
        axis: int | None,
        session: BackendSession,
        *,
        order: Order = "F",
    ) -> Self:
        """Each element repeated in place along `axis`, or flat in `order` for `None`.

        `counts` is one count for all, or one for each element of the axis.

        >>> x = tn.TypedTensor.from_list([[1, 2], [3, 4]], tn.int64)
        >>> x.repeat(2, 1, s).to_list()
        [[1, 1, 2, 2], [3, 3, 4, 4]]
        >>> x.repeat(2, None, s).to_list()
        [1, 1, 3, 3, 2, 2, 4, 4]
        """
        op = "repeat"
        check_session(op, session)
        as_order(op, order)
        x = flat(op, erased(self), order, session) if axis is None else erased(self)
        axis = 0 if axis is None else as_axis(op, axis, x.ndim)
        if isinstance(counts, TensorBase):
            return like(self, _repeated_by_tensor(x, counts, axis, session))
        repeats = as_ints(op, "counts", counts)
        _check_counts(x, (len(repeats),), min(repeats, default=0), axis)
        if len(repeats) != 1:
            checked_spec(op, replaced(x.shape, axis, sum(repeats)), x.dtype)
            each = index_tensor(op, x, repeats, session)
            return like(self, _repeated(x, each, sum(repeats), axis, session))
        pairs = [(math.prod(x.shape[:axis]), repeats[0]), (math.prod(x.shape[axis:]), 1)]
        result = replaced(x.shape, axis, x.shape[axis] * repeats[0])
        return like(self, _tiled(op, x, pairs, result, session))

    @named
    def roll(
        self,
        shifts: int | Sequence[int],
        axes: Axes,
        session: BackendSession,
        *,
        order: Order = "F",
    ) -> Self:
        """Elements moved up by `shifts` along `axes`, wrapping round. `None` rolls it flat.

        Along an axis of extent n, y[(i + shift) mod n] = x[i].

        >>> x = tn.TypedTensor.from_list([10, 20, 30, 40], tn.int64)
        >>> x.roll(1, 0, s).to_list()
        [40, 10, 20, 30]
        """
        op = "roll"
        check_session(op, session)
        as_order(op, order)
        x = flat(op, erased(self), order, session) if axes is None else erased(self)
        rolled = (0,) if axes is None else as_ints(op, "axes", axes)
        steps = as_ints(op, "shifts", shifts)
        if len(steps) not in (1, len(rolled)):
            raise RankMismatchError(f"{op}: shifts {steps} need one entry for each of axes {axes}")
        for given, step in zip(rolled, steps * len(rolled), strict=False):
            axis = as_axis(op, given, x.ndim)
            extent = x.shape[axis]
            cut = -step % max(extent, 1)
            halves = cut_along(x, cut, extent, axis, session), cut_along(x, 0, cut, axis, session)
            x = session.apply(primitives.concatenate, *halves, axis=axis)
        return like(self, reshaped(op, x, self.shape, order if axes is None else "F", session))

    @named
    def diff(self: NumberTensor, axis: int, session: BackendSession, *, n: int = 1) -> NumberTensor:
        """y[i] = x[i + 1] - x[i] along `axis`, taken `n` times. Each shortens the axis by one.

        >>> x = tn.TypedTensor.from_list([1, 4, 9, 16], tn.int64)
        >>> x.diff(0, s, n=2).to_list()
        [2, 2]
        """
        op, x = "diff", erased(self)
        check_session(op, session)
        require_kind(op, x.dtype, Number)
        axis, n = as_axis(op, axis, x.ndim), as_int(op, "n", n)
        if n < 0:
            raise InvalidArgumentError(f"{op}: n must not be negative, got {n}")
        if n >= x.shape[axis]:
            return like(self, cut_along(x, 0, 0, axis, session))
        for extent in range(x.shape[axis], x.shape[axis] - n, -1):
            later = cut_along(x, 1, extent, axis, session)
            x = later.sub(cut_along(x, 0, extent - 1, axis, session), session)
        return like(self, x if n else x.contiguous(session))

    @named
    def split(
        self, parts: int | Sequence[int], axis: int, session: BackendSession
    ) -> tuple[Self, ...]:
        """Pieces along `axis`: an int is a number of equal parts, and a sequence is their sizes.

        >>> x = tn.TypedTensor.from_list([10, 20, 30, 40], tn.int64)
        >>> [part.to_list() for part in x.split((1, 3), 0, s)]
        [[10], [20, 30, 40]]
        """
        op = "split"
        check_session(op, session)
        axis = as_axis(op, axis, self.ndim)
        extent = self.shape[axis]
        if isinstance(parts, Iterable):
            sizes = as_ints(op, "sizes", parts)
            if min(sizes, default=0) < 0 or sum(sizes) != extent:
                raise ShapeMismatchError(
                    f"{op}: sizes {sizes} must be counts that add up to axis {axis} of {self.shape}"
                )
        else:
            count = as_int(op, "parts", parts)
            if count < 1:
                raise InvalidArgumentError(f"{op}: the number of parts must be positive: {count}")
            if extent % count:
                raise ShapeMismatchError(
                    f"{op}: axis {axis} of {self.shape} has no {count} equal parts; give the sizes"
                )
            checked_spec(op, (count,), int64)
            with host_memory(op):
                sizes = (extent // count,) * count
        x, bounds = erased(self), pairwise(accumulate(sizes, initial=0))
        return tuple(like(self, cut_along(x, start, stop, axis, session)) for start, stop in bounds)

    @named
    def unstack(self, axis: int, session: BackendSession) -> tuple[Self, ...]:
        """The slices across `axis`, each without that axis: the inverse of `stack`.

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> [column.to_list() for column in x.unstack(1, s)]
        [[1, 4], [2, 5], [3, 6]]
        """
        check_session("unstack", session)
        x, axis = erased(self), as_axis("unstack", axis, self.ndim)
        slices = (cut_along(x, at, at + 1, axis, session) for at in range(x.shape[axis]))
        return tuple(like(self, piece.squeeze(axis, session)) for piece in slices)


@named
def concatenate(
    tensors: Sequence[TypedTensor[T]], axis: int, session: BackendSession
) -> TypedTensor[T]:
    """The tensors joined along an axis that they have. Their other extents must agree."""
    pieces = _tensor_list("concatenate", tensors)
    axis = as_axis("concatenate", axis, pieces[0].ndim)
    return apply(primitives.concatenate, session, *pieces, axis=axis)


@named
def stack(tensors: Sequence[TypedTensor[T]], axis: int, session: BackendSession) -> TypedTensor[T]:
    """Tensors of one shape joined along a new axis. An `axis` of -1 makes a batch.

    For an `axis` of -1, y[..., n] = tensors[n][...].

    >>> x = tn.TypedTensor.from_list([1, 2], tn.int64)
    >>> tn.stack([x, x.neg(s)], -1, s).to_list()
    [[1, -1], [2, -2]]
    """
    op = "stack"
    pieces = _tensor_list(op, tensors)
    shape, dtype = pieces[0].spec
    axis = as_axis(op, axis, len(shape) + 1)
    for piece in pieces:
        check_same_dtype(op, dtype, piece.dtype)
        if piece.shape != shape:
            raise ShapeMismatchError(f"{op}: shapes {shape} and {piece.shape} differ")
    result = checked_spec(op, (*shape[:axis], len(pieces), *shape[axis:]), dtype)
    layers = [reshaped(op, x, replaced(result.shape, axis, 1), "F", session) for x in pieces]
    return session.apply(primitives.concatenate, *layers, axis=axis)


@named
def meshgrid(
    vectors: Sequence[TypedTensor[T]],
    session: BackendSession,
    *,
    indexing: Literal["xy", "ij"] = "xy",
) -> tuple[TypedTensor[T], ...]:
    """Each vector repeated over the grid that all of them span, as a view.

    With "ij", grids[0][i, j, ...] = vectors[0][i], grids[1][i, j, ...] = vectors[1][j], and so on.
    "xy", the default as in NumPy, swaps the first two axes.

    >>> x = tn.TypedTensor.from_list([1, 2], tn.int64)
    >>> y = tn.TypedTensor.from_list([3, 4, 5], tn.int64)
    >>> [grid.to_list() for grid in tn.meshgrid([x, y], s, indexing="ij")]
    [[[1, 1, 1], [2, 2, 2]], [[3, 4, 5], [3, 4, 5]]]
    """
    op = "meshgrid"
    check_session(op, session)
    check_choice(op, "indexing", indexing, ("xy", "ij"))
    lines = _tensor_list(op, vectors)
    for line in lines:
        check_same_dtype(op, lines[0].dtype, line.dtype)
        check_rank(op, line.shape, 1, 1)
    axes = list(range(len(lines)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = tuple(lines[axis].size for axis in axes)
    pairs = zip(lines, axes, strict=True)
    return tuple(line.broadcast_in_dim(shape, (axis,), session) for line, axis in pairs)


def _tensor_list(op: str, tensors: Any) -> list[Tensor]:
    if isinstance(tensors, TensorBase) or not hasattr(tensors, "__iter__"):
        raise InvalidArgumentError(
            f"{op}: expected a list of tensors, got {type(tensors).__name__}"
        )
    pieces = [tensor_argument(op, x) for x in tensors]
    if not pieces:
        raise InvalidArgumentError(f"{op}: needs at least one tensor")
    return pieces


def cut_along(x: Tensor, start: int, stop: int, axis: int, session: BackendSession) -> Tensor:
    """The elements from `start` up to `stop` along one axis."""
    starts, limits = replaced((0,) * x.ndim, axis, start), replaced(x.shape, axis, stop)
    return unary(primitives.slice, x, session, starts=starts, limits=limits, strides=(1,) * x.ndim)


def _tiled(
    op: str, x: Tensor, pairs: list[tuple[int, int]], result: Shape, session: BackendSession
) -> Tensor:
    """`x` seen with the first extent of each pair, and a repeating axis after each."""
    if checked_spec(op, result, x.dtype).size == 0:
        return constant(op, 0, result, x.dtype, session)
    # Leaving out extents of 1 keeps the rank within the limit.
    axes = [(n, own) for pair in pairs for n, own in zip(pair, (1, 0), strict=True) if n != 1]
    shape = tuple(extent for extent, _ in axes)
    dims = tuple(dim for dim, (_, own) in enumerate(axes) if own)
    kept = x.reshape([shape[dim] for dim in dims], session)
    return kept.broadcast_in_dim(shape, dims, session).reshape(result, session).contiguous(session)


def _check_counts(x: Tensor, shape: Shape, least: int, axis: int) -> None:
    if shape not in ((), (1,), (x.shape[axis],)):
        raise ShapeMismatchError(
            f"repeat: counts of shape {shape} do not fit axis {axis} of shape {x.shape}"
        )
    if least < 0:
        raise InvalidArgumentError(f"repeat: the count {least} is negative")


def _repeated_by_tensor(x: Tensor, counts: Any, axis: int, session: BackendSession) -> Tensor:
    given = index_tensor("repeat", x, counts, session)
    least, most = 0, 0
    if given.size:
        least = int(session.item(given.reduce_min(None, session)).real)
        most = int(session.item(given.reduce_max(None, session)).real)
    _check_counts(x, given.shape, least, axis)
    if most * x.shape[axis] >= 2**63:
        raise IntegerOverflowError(f"repeat: a count of {most} overflows int64 on shape {x.shape}")
    each = given.cast(int64, session).broadcast_to((x.shape[axis],), session)
    return _repeated(x, each, session.item(each.reduce_sum(0, session)), axis, session)


def _repeated(x: Tensor, counts: Tensor, total: int, axis: int, session: BackendSession) -> Tensor:
    # Mark where each run ends; the running total of the marks is the element to read.
    ends = Walk(counts.shape, (counts.cumsum(0, session),), (0,), (None,))
    marks = ends.write("repeat", constant("repeat", 0, (total,), int64, session), 1, "add", session)
    return slices_at("repeat", x, marks.cumsum(0, session), axis, session).read(x, session)
