"""A tensor with some axes picked, and the ops along them that `TypedTensor` spells otherwise."""

# Overloads on the number of axes overlap only where an axis is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from typing import Any, Generic, Never, TypeVar, final, overload

from tenferro_typed.dtypes import Integer, Number
from tenferro_typed.errors import IndexOutOfBoundsError, InvalidArgumentError
from tenferro_typed.ops.dispatch import named
from tenferro_typed.ops.movement import concatenate, cut_along
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import as_int, as_ints, replaced, without
from tenferro_typed.tensor import Tensor
from tenferro_typed.tensor_base import T

from ._base import Of, Picked, named_argument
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
    as_labels,
    check_extents,
    distinct,
    memoized,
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
            return labelled(x.take(index.scalar(), at, session), self._rest)
        index, extent = as_int(op, "index", index), x.shape[at]
        if not -extent <= index < extent:
            raise IndexOutOfBoundsError(
                f"{op}: index {index} is outside axis {self._picked[0].__name__}, "
                f"of extent {extent}"
            )
        row = cut_along(x, index % extent, index % extent + 1, at, session)
        return labelled(row.reshape(without(x.shape, self._at), session), self._rest)

    def slice(
        self, start: int | None, stop: int | None, session: BackendSession, *, step: int = 1
    ) -> Named[T, A | X]:
        """`start:stop:step` of the picked axis, read as Python reads it, with a positive step."""
        op, x, at = "slice", self._tensor, self._axis("slice")
        if as_int(op, "step", step) < 1:
            raise InvalidArgumentError(f"{op}: step {step} must be positive; see `reverse`")
        bounds = [
            None if bound is None else as_int(op, "a bound", bound) for bound in (start, stop)
        ]
        first, last, _ = builtins.slice(*bounds).indices(x.shape[at])
        starts, limits = replaced((0,) * x.ndim, at, first), replaced(x.shape, at, max(first, last))
        steps = replaced((1,) * x.ndim, at, step)
        return labelled(x.slice(starts, limits, session, strides=steps), self._labels)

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
        check_extents(op, *[(self._rest, without(x.shape, self._at)) for x in parts])
        return labelled(concatenate(parts, at, session), self._labels)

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
        return Replacing(self, _new_axes("to", new, self._rest))

    def bond(self, new: Name[B]) -> Cut[T, A, B, X]:
        """Name the axis that a factorization puts between the picked axes and the others."""
        return Cut(self, _new_axes("bond", (new,), self._labels))


def _new_axes(op: str, names: tuple[object, ...], kept: Labels) -> Labels:
    new = as_labels(op, names)
    distinct(op, new + kept)
    return new


def in_order_of(
    op: str, first: Of[Any], more: Sequence[Of[Any]], session: BackendSession
) -> list[Tensor]:
    """The plain tensors of several that have the same axes, in the order of the first."""
    if not isinstance(more, Sequence):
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

    @named
    def fuse(self, session: BackendSession) -> Named[T, X]:
        """Merge the picked axes into the one new axis. The first picked varies fastest."""
        x, count = self._x, len(self._x._picked)
        only("fuse", self._new)
        # The fused axis stays where the first of its parts was, which often saves a copy.
        at = min(x._at, default=0)
        before, after = x._rest[:at], x._rest[at:]
        parts = x._in_order("fuse", before + x._picked + after, session)
        shape = parts.shape
        fused = (*shape[:at], math.prod(shape[at : at + count]), *shape[at + count :])
        return labelled(parts.reshape(fused, session), before + self._new + after)

    @named
    def split(self, sizes: Sequence[int], session: BackendSession) -> Named[T, X]:
        """The inverse of `fuse`: the one picked axis as new axes of `sizes`. One may be -1."""
        op, x = "split", self._x
        at, sizes = x._axis(op), as_ints(op, "sizes", sizes)
        extent, known = x._tensor.shape[at], math.prod(n for n in sizes if n != -1)
        fits = known and extent % known == 0 if -1 in sizes else known == extent
        if len(sizes) != len(self._new) or not fits:
            raise AxisError(
                f"{op}: axis {x._picked[0].__name__}, of extent {extent}, does not split into "
                f"{show(self._new)} of {sizes}"
            )
        labels = x._rest[:at] + self._new + x._rest[at:]
        return labelled(x._tensor.unflatten(at, sizes, session), labels)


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
        labels = rest[:at] + new + rest[at:]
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
