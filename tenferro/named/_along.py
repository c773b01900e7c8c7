"""A tensor with some axes picked, and the ops along them that `TypedTensor` spells otherwise."""

# Overloads on the number of axes overlap only where an axis is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Generic, Never, TypeVar, final, overload

from tenferro_typed.dtypes import Integer, Number
from tenferro_typed.errors import IndexOutOfBoundsError, InvalidArgumentError, ShapeMismatchError
from tenferro_typed.ops.dispatch import named
from tenferro_typed.ops.movement import concatenate
from tenferro_typed.primitive import Preset
from tenferro_typed.primitives import shape as moves
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, as_int, as_ints, replaced, without
from tenferro_typed.tensor import Tensor
from tenferro_typed.tensor_base import T

from ._base import Move, Of, Picked, moved, named_argument
from ._factorizations import Cut
from ._labels import (
    A,
    AxisError,
    B,
    C,
    D,
    Labels,
    Name,
    X,
    Y,
    check_extents,
    distinct,
    memoized,
    new_labels,
    only,
    others,
    places,
    show,
)
from ._reductions import AlongOps
from ._tensor import Named, labelled

_Integer = TypeVar("_Integer", bound=Integer)


@final
class Along(AlongOps[T, A, X], Generic[T, A, X]):
    """What `Axes.of` gives: a tensor whose axes are the picked `A` and the others, `X`.

    It has the reductions, scans, sorts and normalizations of `TypedTensor`, less their axes and the
    prefix `reduce_`. Those that take one axis there take one here.
    """

    __slots__ = ()

    @named
    def pick(self, index: int | Named[_Integer, Never], session: BackendSession) -> Named[T, X]:
        """The slice at one index of the picked axis. A negative index counts from the end."""
        op, x, at = "pick", self._tensor, self._axis("pick")
        if isinstance(index, Named):
            if index._labels:
                raise AxisError(
                    f"{op}: takes one index, got the axes {show(index.labels)}; "
                    "use .at(indices).take(s)"
                )
            return labelled(x.take(index._tensor, at, session), self._rest)
        index, extent = as_int(op, "index", index), x.shape[at]
        if not -extent <= index < extent:
            raise IndexOutOfBoundsError(
                f"{op}: index {index} is outside axis {self._picked[0].__name__}, "
                f"of extent {extent}"
            )
        row = moved(op, x, _slicing(x._spec[0], at, index, index + 1 or None, 1), session)
        return labelled(row.reshape(without(x._spec[0], self._at), session), self._rest)

    def slice(
        self, start: int | None, stop: int | None, session: BackendSession, *, step: int = 1
    ) -> Named[T, A | X]:
        """`start:stop:step` of the picked axis, read as Python reads it, with a positive step."""
        op, x = "slice", self._tensor
        start = None if start is None else as_int(op, "start", start)
        stop = None if stop is None else as_int(op, "stop", stop)
        move = _slicing(x._spec[0], self._axis(op), start, stop, as_int(op, "step", step))
        return labelled(moved(op, x, move, session), self._labels)

    def unstack(self, session: BackendSession) -> tuple[Named[T, X], ...]:
        """Every slice across the picked axis."""
        rows = self._tensor.unstack(self._axis("unstack"), session)
        return tuple([labelled(row, self._rest) for row in rows])

    def concatenate(
        self, more: Sequence[Named[T, A | X]], session: BackendSession
    ) -> Named[T, A | X]:
        """This tensor and then `more`, end to end along the picked axis."""
        op, at = "concatenate", self._axis("concatenate")
        parts = in_order_of(op, self, more, session)
        try:
            return labelled(concatenate(parts, at, session), self._labels)
        except ShapeMismatchError:
            check_extents(op, *[(self._rest, without(x.shape, self._at)) for x in parts])
            raise

    def trace(self: Picked[Number], session: BackendSession) -> Named[T, X]:
        """The sum of the elements that have one index on both of two picked axes."""
        extents = [self._tensor.shape[at] for at in self._at]
        if len(extents) != 2 or extents[0] != extents[1]:
            raise AxisError(
                f"trace: takes two axes of one extent, got {show(self._picked)} of {tuple(extents)}"
            )
        matrices = self._in_order("trace", self._picked + self._rest, session)
        return labelled(matrices.trace(session), self._rest)

    def at(self, indices: Named[_Integer, Y]) -> Indexed[T, X | Y]:
        """These places on the picked axis, for `take`."""
        return Indexed(self, named_argument("at", indices))

    @overload
    def to(self, a: Name[B], /) -> Replacing[T, B | X]: ...
    @overload
    def to(self, a: Name[B], b: Name[C], /) -> Replacing[T, B | C | X]: ...
    @overload
    def to(self, a: Name[B], b: Name[C], c: Name[D], /) -> Replacing[T, B | C | D | X]: ...
    @overload
    def to(
        self, a: Name[B], b: Name[C], c: Name[D], d: Name[Y], /
    ) -> Replacing[T, B | C | D | Y | X]: ...
    def to(self, *new: Any) -> Replacing[Any, Any]:
        """The axes that take the place of the picked ones, for `rename`, `fuse` or `split`."""
        return Replacing(self, new_labels("to", new, self._rest))

    def bond(self, new: Name[B]) -> Cut[T, A, B, X]:
        """Name the axis that a factorization puts between the picked axes and the others."""
        return Cut(self, new_labels("bond", (new,), self._labels))


@memoized
def _slicing(shape: Shape, at: int, start: int | None, stop: int | None, step: int) -> Move:
    if step < 1:
        raise InvalidArgumentError(f"slice: step {step} must be positive; see `reverse`")
    first, last, _ = slice(start, stop).indices(shape[at])
    starts, strides = replaced((0,) * len(shape), at, first), replaced((1,) * len(shape), at, step)
    limits = replaced(shape, at, max(first, last))
    return moves.slice, Preset([("starts", starts), ("limits", limits), ("strides", strides)])


def in_order_of(
    op: str, first: Of[Any], more: Sequence[Of[Any]], session: BackendSession
) -> list[Tensor]:
    """The plain tensors of several that have the same axes, in the order of the first."""
    if not isinstance(more, (list, Sequence)):
        raise InvalidArgumentError(
            f"{op}: expected a list of named tensors, got {type(more).__name__}"
        )
    rest = [named_argument(op, x)._in_order(op, first._labels, session) for x in more]
    return [first._tensor, *rest]


@final
class Replacing(Generic[T, X]):
    """What `Along.to` gives: a tensor that is about to have the axes `X`."""

    __slots__ = ("_new", "_x")

    def __init__(self, x: Picked[T], new: Labels) -> None:
        self._x, self._new = x, new

    def rename(self) -> Named[T, X]:
        """Give each picked axis the new name at its place. Nothing is computed."""
        x = self._x
        return labelled(x._tensor, _renamed(x._labels, x._picked, self._new))

    def fuse(self, session: BackendSession) -> Named[T, X]:
        """Merge the picked axes into the one new axis. The first picked varies fastest."""
        op, x = "fuse", self._x
        order, move, labels = _fusing(x._labels, x._tensor._spec[0], x._picked, self._new)
        return labelled(moved(op, x._in_order(op, order, session), move, session), labels)

    def split(self, sizes: Sequence[int], session: BackendSession) -> Named[T, X]:
        """The inverse of `fuse`: the one picked axis as new axes of `sizes`. One may be -1."""
        op, x = "split", self._x
        at, sizes = x._axis(op), as_ints(op, "sizes", sizes)
        move, labels = _splitting(x._labels, x._tensor._spec[0], at, self._new, sizes)
        return labelled(moved(op, x._tensor, move, session), labels)


@memoized
def _fusing(labels: Labels, shape: Shape, old: Labels, new: Labels) -> tuple[Labels, Move, Labels]:
    """The order that brings the parts together, the move that merges them, and its labels."""
    only("fuse", new, " in `to`; see `split` and `rename`")
    parts, rest = places("fuse", old, labels), others(labels, old)
    # The fused axis stays where the first of its parts was, which often saves a copy.
    at, kept = min(parts, default=0), without(shape, parts)
    fused = (*kept[:at], math.prod(shape[part] for part in parts), *kept[at:])
    move = moves.reshape, Preset([("shape", fused)])
    return rest[:at] + old + rest[at:], move, rest[:at] + new + rest[at:]


@memoized
def _splitting(
    labels: Labels, shape: Shape, at: int, new: Labels, sizes: Shape
) -> tuple[Move, Labels]:
    missing = shape[at] // max(math.prod(n for n in sizes if n != -1), 1)
    parts = replaced(sizes, sizes.index(-1), missing) if -1 in sizes else sizes
    if len(parts) != len(new) or min(parts, default=0) < 0 or math.prod(parts) != shape[at]:
        raise AxisError(
            f"split: axis {labels[at].__name__}, of extent {shape[at]}, does not split into "
            f"{show(new)} of {sizes}"
        )
    move = moves.reshape, Preset([("shape", replaced(shape, at, *parts))])
    return move, labels[:at] + new + labels[at + 1 :]


@memoized
def _renamed(labels: Labels, old: Labels, new: Labels) -> Labels:
    if len(new) != len(old):
        raise AxisError(
            f"rename: {show(old)} and {show(new)} differ in length; see `fuse` and `split`"
        )
    names = dict(zip(old, new, strict=True))
    return tuple([names.get(axis, axis) for axis in labels])


@final
class Indexed(Generic[T, X]):
    """What `Along.at` gives: places in a tensor, which have the axes `X`."""

    __slots__ = ("_indices", "_x")

    def __init__(self, x: Picked[T], indices: Of[Any]) -> None:
        self._x, self._indices = x, indices

    @named
    def take(self, session: BackendSession) -> Named[T, X]:
        """The elements at the indices, whose axes replace the picked one.

        Any other axis that both have is a batch, as when each example picks its own class.
        """
        op, x, indices = "take", self._x, self._indices
        at, rest = x._axis(op), x._rest
        new = others(indices._labels, rest)
        labels = distinct(op, rest[:at] + new + rest[at:])
        if new == indices._labels:
            return labelled(x._tensor.take(indices._tensor, at, session), labels)
        extents = without(x._tensor.shape, x._at)
        check_extents(op, (rest, extents), (indices._labels, indices._tensor.shape))
        sizes = tuple([indices._tensor.shape[i] for i in places(op, new, indices._labels)])
        shape = (*extents[:at], *sizes, *extents[at:])
        # The indices need x's rank: the new axes as one, and 1 for an axis that they lack.
        present = tuple([axis for axis in labels if axis in indices._labels])
        kept = [n if axis in present else 1 for axis, n in zip(rest, extents, strict=True)]
        lanes = (*kept[:at], math.prod(sizes), *kept[at:])
        flat = indices._in_order(op, present, session).reshape(lanes, session)
        return labelled(
            x._tensor.take_along_axis(flat, at, session).reshape(shape, session), labels
        )
