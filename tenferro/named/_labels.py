"""Axes as classes, and the checks on tuples of them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, Protocol, Self, TypeAlias, TypeVar, cast

from tenferro_typed.errors import InvalidArgumentError

A = TypeVar("A", bound="Axis")
B = TypeVar("B", bound="Axis")
C = TypeVar("C", bound="Axis")
D = TypeVar("D", bound="Axis")
X = TypeVar("X", bound="Axis")
Y = TypeVar("Y", bound="Axis")
Z = TypeVar("Z", bound="Axis")
X_co = TypeVar("X_co", bound="Axis", covariant=True)
_Function = TypeVar("_Function", bound=Callable[..., object])


class AxisError(InvalidArgumentError):
    """A named axis is absent or repeated, or has two extents."""


class _Exactly(Generic[A]):
    """Invariant in A, as `type[A]` is not."""


class Axis:
    """Subclass this once for each axis, as in `class Batch(Axis): ...`."""

    def __init_subclass__(cls) -> None:
        if cls.__bases__ != (Axis,):
            raise TypeError(
                f"{cls.__name__}: an axis derives from Axis alone, since a union of axes would "
                "absorb a subclass"
            )

    @classmethod
    def _exactly(cls) -> _Exactly[Self]:
        return _Exactly()


class Name(Protocol[A]):
    """The class A itself. A checker would widen `type[A]` to a union."""

    def _exactly(self) -> _Exactly[A]: ...


Labels: TypeAlias = tuple[type[Axis], ...]


def memoized(function: _Function) -> _Function:
    """Remember what a function of labels gives: working it out would outweigh a small op."""
    return cast("_Function", functools.lru_cache(maxsize=1024)(function))


def full_name(axis: type[Axis]) -> str:
    """What a file calls an axis."""
    return f"{axis.__module__}.{axis.__qualname__}"


@memoized
def alphabetical(labels: Labels) -> Labels:
    """The one order in which axes are seen from outside."""
    return tuple(sorted(labels, key=lambda axis: (axis.__name__, full_name(axis))))


def show(labels: Iterable[type[Axis]]) -> str:
    """Axes in an error's message."""
    return f"({', '.join(axis.__name__ for axis in labels)})"


def new_labels(op: str, names: tuple[object, ...], kept: Labels = ()) -> Labels:
    """Subclasses of `Axis` that differ from each other, and from those that a tensor keeps."""
    try:
        return _checked(op, names, kept)
    except TypeError:  # A name that cannot be hashed, and so is no axis.
        raise _not_an_axis(op, names) from None


@memoized
def _checked(op: str, names: tuple[Any, ...], kept: Labels) -> Labels:
    for name in names:
        if not (isinstance(name, type) and issubclass(name, Axis)) or name is Axis:
            raise _not_an_axis(op, name)
    distinct(op, names + kept)
    return names


def _not_an_axis(op: str, given: object) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"{op}: expected an axis, declared as in `class Batch(Axis): ...`, got {given!r}"
    )


@memoized
def distinct(op: str, labels: Labels) -> Labels:
    """`labels`, refused if one repeats, or was declared twice, as when a cell is run again."""
    seen: dict[str, type[Axis]] = {}
    for axis in labels:
        if (name := full_name(axis)) in seen:
            fix = "give one of them another name"
            if seen[name] is not axis:
                fix = f"{name} was declared twice, so label the older tensor again or {fix}"
            raise AxisError(
                f"{op}: axis {axis.__name__} would be twice in {show(alphabetical(labels))}; {fix}"
            )
        seen[name] = axis
    return labels


def only(op: str, labels: Labels, advice: str = "") -> type[Axis]:
    """The axis of an op that takes one."""
    if len(labels) != 1:
        raise AxisError(f"{op}: takes one axis, got {show(labels)}{advice}")
    return labels[0]


def others(labels: Labels, excluded: Labels) -> Labels:
    """`labels` without those that are `excluded`."""
    return tuple([axis for axis in labels if axis not in excluded])


def places(op: str, wanted: Labels, labels: Labels) -> tuple[int, ...]:
    """Where each of `wanted` is among a tensor's `labels`."""
    for axis in others(wanted, labels):
        namesake = any(axis.__name__ == other.__name__ for other in labels)
        raise AxisError(
            f"{op}: axis {axis.__name__} is not among the tensor's axes "
            f"{show(alphabetical(labels))}{'; two classes have that name' * namesake}"
        )
    return tuple(map(labels.index, wanted))


@memoized
def permutation(op: str, wanted: Labels, labels: Labels) -> tuple[int, ...]:
    """`places`, where `wanted` must be all of `labels`."""
    found = places(op, wanted, labels)
    for axis in others(alphabetical(labels), wanted):
        raise AxisError(f"{op}: the tensor has axis {axis.__name__}, which {show(wanted)} lacks")
    return found


def check_extents(op: str, *tensors: tuple[Labels, Sequence[int]]) -> None:
    """Refuse a name that has two extents among tensors, each given by its labels and shape."""
    extents: dict[type[Axis], int] = {}
    for labels, shape in tensors:
        for axis, extent in zip(labels, shape, strict=True):
            if extents.setdefault(axis, extent) != extent:
                raise AxisError(
                    f"{op}: axis {axis.__name__} has extent {extents[axis]} in one tensor and "
                    f"{extent} in another; only an absent axis is broadcast"
                )
