"""From shapes and strides to the few merged axes that a nest walks."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from .nests import Access

Field = TypeVar("Field")
"""A word of a plan's header: an `int` to the planner that writes it, a value to the printer."""

MAX_BLOCK = 1024
"""The most rows that a task takes side by side."""

# Lanes laid along a shorter axis than this stand mostly idle.
_SHORT = 8


class Axis(NamedTuple):
    """An extent, and each operand's step along it in bytes."""

    extent: int
    strides: tuple[int, ...]

    def stepped(self, extent: int, step: int) -> Axis:
        """An axis of `extent` steps, each `step` of this one's."""
        return Axis(extent, tuple([stride * step for stride in self.strides]))


def axes_of(shape: Sequence[int], strides: Sequence[Sequence[int]]) -> list[Axis]:
    """The axes of a domain, given each operand's strides over it."""
    return list(map(Axis, shape, zip(*strides, strict=True)))


def merged(axes: Iterable[Axis]) -> list[Axis]:
    """The same walk with axes of extent 1 dropped, and neighbours joined where strides allow."""
    found: list[Axis] = []
    for axis in axes:
        extent, strides = axis
        if extent == 1:
            continue
        if found:
            inner, steps = found[-1]
            if strides[0] == steps[0] * inner and strides == tuple([n * inner for n in steps]):
                found[-1] = Axis(inner * extent, steps)
                continue
        found.append(axis)
    return found


def access_along(axis: Axis, itemsizes: Sequence[int]) -> tuple[Access, ...]:
    """How each operand is reached by lanes laid along an axis."""
    return tuple(
        Access.NEXT if stride == itemsize else Access.STRIDED if stride else Access.SAME
        for stride, itemsize in zip(axis.strides, itemsizes, strict=True)
    )


def lane_cost(axis: Axis, itemsizes: Sequence[int]) -> float:
    """A rough cost per element of laying lanes along an axis, to compare axes by."""
    gathers = access_along(axis, itemsizes).count(Access.STRIDED)
    return (1 + 3 * gathers) * max(1, 2 * _SHORT / axis.extent)


class RowsHeader(NamedTuple, Generic[Field]):
    """The first words of a row kernel's plan.

    Then come each operand's stride along the row, and along the lanes; the body's arguments; and
    the extent and strides of each axis that numbers the tasks.
    """

    row_length: Field
    segment_length: Field
    width: Field
    """The extent of the axis that lanes lie along."""
    block: Field
    axes: Field
    streaming: Field


class RowLayout(NamedTuple):
    """A domain as a row axis and the axes that number the rows."""

    row: Axis
    outer: tuple[Axis, ...]
    beside: Axis | None = None
    """The axis that lanes lie along when they go across rows. It is not among `outer`."""
    block: int = 1
    """How many of those rows a task takes."""
    segment: int = 0
    """How much of a row a task takes, or 0 for all of it."""
    segment_strides: tuple[int, ...] | None = None
    """Each operand's step from one segment to the next, where that is not along the row."""

    def task_axes(self) -> list[Axis]:
        """The axes that number the tasks. The last one numbers the segments."""
        axes = list(self.outer) or [self.row.stepped(1, 0)]
        if self.beside is not None:
            blocks = self.beside.stepped(-(-self.beside.extent // self.block), self.block)
            axes = [blocks, *self.outer]
        count = -(-self.row.extent // self.segment) if self.segment else 1
        segments = self.row.stepped(count, self.segment)
        return [*axes, Axis(count, self.segment_strides or segments.strides)]

    @property
    def tasks(self) -> int:
        """The number of tasks."""
        return math.prod(axis.extent for axis in self.task_axes())

    def words(self, arguments: Sequence[int], streaming: bool) -> list[int]:
        """The plan that a row kernel reads. If `streaming`, it stores past the cache."""
        axes, lanes = self.task_axes(), self.beside or self.row
        length = self.row.extent
        header = RowsHeader(
            length, self.segment or length, lanes.extent, self.block, len(axes), int(streaming)
        )
        listed = (word for axis in axes for word in (axis.extent, *axis.strides))
        return [*header, *self.row.strides, *lanes.strides, *arguments, *listed]
