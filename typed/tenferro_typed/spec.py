"""`TensorSpec`, and the checks on shapes, axes and dtypes that ops and rules share."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from operator import index
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .dtypes import DType, bool_
from .errors import (
    AxisOutOfBoundsError,
    DTypeMismatchError,
    DuplicateAxisError,
    IntegerOverflowError,
    InvalidArgumentError,
    RankMismatchError,
    ShapeMismatchError,
)

Shape: TypeAlias = tuple[int, ...]
"""The extent of each axis."""
Axes: TypeAlias = int | Sequence[int] | None

MAX_RANK = 64
_MAX_BYTES = 2**63 - 1


class TensorSpec(NamedTuple):
    """What a shape rule knows of a tensor: its shape and dtype."""

    shape: Shape
    dtype: DType

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


def checked_spec(op: str, shape: Shape, dtype: DType) -> TensorSpec:
    """A spec, refused unless it is within the limits on rank and size."""
    if len(shape) > MAX_RANK:
        raise InvalidArgumentError(f"{op}: rank {len(shape)} is above the limit of {MAX_RANK}")
    if shape and min(shape) < 0:
        raise InvalidArgumentError(f"{op}: shape {shape} has a negative extent")
    # Zero extents are left out because an empty tensor's strides must fit too.
    if math.prod(filter(None, shape)) * dtype.itemsize > _MAX_BYTES:
        raise IntegerOverflowError(f"{op}: the size of a {dtype} tensor {shape} overflows int64")
    return TensorSpec(shape, dtype)


def _index(value: Any) -> int:
    if type(value) is int:
        return value
    if isinstance(value, bool | np.bool_):
        raise TypeError
    return index(value)


def as_int(op: str, what: str, value: Any) -> int:
    """`value` as a plain int. A bool is refused: it is a misplaced flag."""
    try:
        return _index(value)
    except TypeError:
        raise InvalidArgumentError(f"{op}: {what} must be an integer, got {value!r}") from None


def as_ints(op: str, what: str, values: Any) -> tuple[int, ...]:
    """A sequence of integers, or a single one, as a tuple of plain ints."""
    if type(values) is tuple:
        for value in values:
            if type(value) is not int:
                break
        else:
            return values
    try:
        return tuple(map(_index, values))
    except TypeError:
        if isinstance(values, Iterable):
            raise InvalidArgumentError(f"{op}: {what} must be integers, got {values!r}") from None
    return (as_int(op, what, values),)


def as_flag(op: str, what: str, value: object) -> bool:
    """`value` as a plain bool."""
    if value is True or value is False or isinstance(value, np.bool_):
        return bool(value)
    raise InvalidArgumentError(f"{op}: {what} must be True or False, got {value!r}")


def per_axis(op: str, what: str, values: Any, shape: Shape) -> tuple[int, ...]:
    """One integer for each axis of `shape`."""
    found = as_ints(op, what, values)
    if len(found) != len(shape):
        raise RankMismatchError(f"{op}: {what} {found} needs one entry per axis of shape {shape}")
    return found


def as_axis(op: str, axis: Any, rank: int) -> int:
    """An axis counted from the front; a negative one counts from the end."""
    found = axis if type(axis) is int else as_int(op, "axis", axis)
    if not -rank <= found < rank:
        raise AxisOutOfBoundsError(f"{op}: axis {found} is out of bounds for rank {rank}")
    return found % rank


def as_axes(op: str, axes: Any, rank: int) -> tuple[int, ...]:
    """Distinct axes counted from the front, in the order given; `None` is all of them."""
    if axes is None:
        return tuple(range(rank))
    if type(axes) is int:
        return (as_axis(op, axes, rank),)
    given = found = as_ints(op, "axes", axes)
    for axis in given:
        if not 0 <= axis < rank:
            found = tuple(as_axis(op, axis, rank) for axis in given)
            break
    if len(found) > 1 and len(set(found)) != len(found):
        raise DuplicateAxisError(f"{op}: axes {given} name an axis twice (rank {rank})")
    return found


def check_axes(op: str, axes: Sequence[int], rank: int) -> None:
    """Refuse a primitive's axes unless they are distinct and counted from the front."""
    if as_axes(op, axes, rank) != tuple(axes):
        raise AxisOutOfBoundsError(f"{op}: a primitive takes no negative axes, got {axes}")


def check_choice(op: str, what: str, value: object, choices: Sequence[object]) -> None:
    """Refuse an option that is not one of `choices`."""
    if not isinstance(value, (str, int)) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InvalidArgumentError(f"{op}: {what} must be one of {listed}, got {value!r}")


def check_rank(op: str, shape: Shape, least: int, most: int = MAX_RANK) -> None:
    """Refuse a shape whose rank is not between `least` and `most`."""
    if not least <= len(shape) <= most:
        wanted = f"{least}" + {least: "", MAX_RANK: " or more"}.get(most, f" to {most}")
        raise RankMismatchError(f"{op}: needs rank {wanted}, got shape {shape}")


def check_same_dtype(op: str, first: DType, *others: DType) -> None:
    """Refuse operands of different dtypes."""
    for other in others:
        if other is not first:
            raise DTypeMismatchError(f"{op}: dtypes {first} and {other} differ; `cast` one of them")


def check_mask(op: str, dtype: DType) -> None:
    """Refuse a mask that is not bool."""
    if dtype is not bool_:
        raise DTypeMismatchError(f"{op}: the mask must be bool_, got {dtype}; use a comparison")


def broadcast_shapes(op: str, *shapes: Shape) -> Shape:
    """The shape that NumPy's broadcasting gives: last axes are aligned, and 1 stretches."""
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, extent in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = extent
            elif extent not in (1, result[axis]):
                raise ShapeMismatchError(
                    f"{op}: shapes {' and '.join(map(str, shapes))} do not broadcast; "
                    "last axes are aligned, so use `broadcast_in_dim` to align others"
                )
    return tuple(result)


def without(shape: Shape, axes: Sequence[int]) -> Shape:
    """`shape` with `axes` dropped."""
    return tuple(extent for axis, extent in enumerate(shape) if axis not in axes)


def other_axes(rank: int, axes: Sequence[int]) -> tuple[int, ...]:
    """The axes of a rank that are not in `axes`, ascending."""
    return tuple(axis for axis in range(rank) if axis not in axes)


def replaced(shape: Shape, axis: int, *extents: int) -> Shape:
    """`shape` with `extents` in place of one axis."""
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def compact_strides(shape: Shape, unit: int = 1) -> tuple[int, ...]:
    """Column-major strides, where one element measures `unit`."""
    strides = []
    for extent in shape:
        strides.append(unit)
        unit *= extent
    return tuple(strides)
