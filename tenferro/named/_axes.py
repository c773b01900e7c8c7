"""`axes(...)`, where every op along axes starts: constructors, picking, and transforms."""

# Overloads on sets of axes overlap by design: the first that fits leaves the fewest.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Generic, Never, TypeVar, final, overload

from tenferro_typed.dtypes import Floating, Inexact, Number, Scalar
from tenferro_typed.errors import ShapeMismatchError
from tenferro_typed.keys import Key
from tenferro_typed.ops import creation
from tenferro_typed.ops.dispatch import tensor_argument
from tenferro_typed.ops.movement import stack
from tenferro_typed.primitive import Preset
from tenferro_typed.primitives.shape import broadcast_in_dim
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, as_ints
from tenferro_typed.tensor import TypedTensor
from tenferro_typed.tensor_base import T, U

from .. import random
from . import _transforms
from ._along import Along, in_order_of
from ._base import Move, Of, check_same_extents, moved, not_named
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
    Z,
    memoized,
    new_labels,
    only,
    others,
    places,
    show,
)
from ._pair import Pair
from ._tensor import Named, labelled, labels_of

V = TypeVar("V", bound=Scalar)
_Carry = TypeVar("_Carry")
_Number = TypeVar("_Number", bound=Number)
_Inexact = TypeVar("_Inexact", bound=Inexact)
_Float = TypeVar("_Float", bound=Floating)
_new = object.__new__


@overload
def axes() -> Axes[Never]: ...
@overload
def axes(a: Name[A], /) -> Axes[A]: ...
@overload
def axes(a: Name[A], b: Name[B], /) -> Axes[A | B]: ...
@overload
def axes(a: Name[A], b: Name[B], c: Name[C], /) -> Axes[A | B | C]: ...
@overload
def axes(a: Name[A], b: Name[B], c: Name[C], d: Name[D], /) -> Axes[A | B | C | D]: ...
def axes(*names: Any) -> Axes[Any]:
    """Some axes, in order. A checker follows up to four; join longer lists with `+`."""
    try:
        return _axes(*names)
    except TypeError:  # An argument that cannot be hashed.
        return Axes(new_labels("axes", names))


@memoized
def _axes(*names: Any) -> Axes[Any]:
    return Axes(new_labels("axes", names))


@memoized
def _picking(picked: Labels, labels: Labels) -> tuple[tuple[int, ...], Labels]:
    return places("of", picked, labels), others(labels, picked)


@memoized
def _repeating(shape: Shape, new: Labels, extents: Shape) -> Move:
    whole = shape + _shape("broadcast", new, extents)
    return broadcast_in_dim, Preset([("shape", whole), ("dims", tuple(range(len(shape))))])


def _shape(op: str, labels: Labels, extents: int | Sequence[int]) -> Shape:
    shape = as_ints(op, "shape", extents)
    if len(shape) != len(labels):
        raise AxisError(f"{op}: the axes {show(labels)} need one extent each, got shape {shape}")
    return shape


@final
class Axes(Generic[A]):
    """What `axes` gives: the axes `A`, in the order written. A shape follows that order."""

    __slots__ = ("_names",)

    def __init__(self, names: Labels) -> None:
        self._names = names

    @property
    def labels(self) -> Labels:
        """The axes, in order."""
        return self._names

    def __add__(self, more: Axes[B]) -> Axes[A | B]:
        """These axes, and then `more`."""
        return _axes(*self._names, *labels_of("axes", more))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Axes) and self._names == other._names

    def __hash__(self) -> int:
        return hash(self._names)

    def __repr__(self) -> str:
        return f"axes{show(self._names)}"

    def label(self, x: TypedTensor[T]) -> Named[T, A]:
        """A plain tensor under these names. Only the rank can be checked, not the order."""
        _shape("label", self._names, tensor_argument("label", x).shape)
        return labelled(x, self._names)

    def zeros(
        self, shape: int | Sequence[int], dtype: type[U], session: BackendSession
    ) -> Named[U, A]:
        """A tensor of zeros."""
        return self.label(creation.zeros(_shape("zeros", self._names, shape), dtype, session))

    def ones(
        self, shape: int | Sequence[int], dtype: type[U], session: BackendSession
    ) -> Named[U, A]:
        """A tensor of ones."""
        return self.label(creation.ones(_shape("ones", self._names, shape), dtype, session))

    def full(
        self, shape: int | Sequence[int], value: complex, dtype: type[U], session: BackendSession
    ) -> Named[U, A]:
        """A tensor of one value."""
        return self.label(creation.full(_shape("full", self._names, shape), value, dtype, session))

    def eye(self, n: int, dtype: type[U], session: BackendSession) -> Named[U, A]:
        """The identity between two axes of extent n."""
        if len(self._names) != 2:
            raise AxisError(f"eye: takes two axes, got {show(self._names)}")
        return self.label(creation.eye(n, dtype, session))

    def iota(self, n: int, dtype: type[_Number], session: BackendSession) -> Named[_Number, A]:
        """0, 1, ..., n - 1 along one axis."""
        only("iota", self._names)
        return self.label(creation.iota((n,), 0, dtype, session))

    def normal(
        self, key: Key, shape: int | Sequence[int], dtype: type[_Inexact], session: BackendSession
    ) -> Named[_Inexact, A]:
        """The standard draws of `random.normal`."""
        return self.label(random.normal(key, _shape("normal", self._names, shape), dtype, session))

    def uniform(
        self, key: Key, shape: int | Sequence[int], dtype: type[_Float], session: BackendSession
    ) -> Named[_Float, A]:
        """The draws of `random.uniform`, from [0, 1)."""
        extents = _shape("uniform", self._names, shape)
        return self.label(random.uniform(key, extents, dtype, session))

    @overload
    def of(self, x: Named[T, A], /) -> Along[T, A, Never]: ...
    @overload
    def of(self, x: Named[T, A | X], /) -> Along[T, A, X]: ...
    def of(self, x: Named[Any, Any], /) -> Along[Any, Any, Any]:
        """x, with these axes picked for the next op."""
        if type(x) is not Named:
            raise not_named("of", x)
        along: Along[Any, Any, Any] = _new(Along)
        along._tensor = x._tensor
        along._labels = x._labels
        along._picked = self._names
        along._at, along._rest = _picking(self._names, x._labels)
        return along

    @overload
    def between(self, x: Named[T, A], y: Named[T, A], /) -> Pair[T, Never]: ...
    @overload
    def between(self, x: Named[T, A], y: Named[T, A | Y], /) -> Pair[T, Y]: ...
    @overload
    def between(self, x: Named[T, A | X], y: Named[T, A], /) -> Pair[T, X]: ...
    @overload
    def between(self, x: Named[T, A | X], y: Named[T, A | Y], /) -> Pair[T, X | Y]: ...
    def between(self, x: Named[Any, Any], y: Named[Any, Any], /) -> Pair[Any, Any]:
        """x and y, which both have these axes, for `contract`. No axes give the outer product."""
        pair: Pair[Any, Any] = _new(Pair)
        pair._summed = self._names
        pair._x = x
        pair._y = y
        return pair

    def onto(self, x: Named[T, X], /) -> Onto[T, A, X]:
        """x, which lacks these axes, for `broadcast` or `stack`."""
        if type(x) is not Named:
            raise not_named("onto", x)
        onto: Onto[T, A, X] = _new(Onto)
        onto._x = x
        onto._new = new_labels("onto", self._names, x._labels)
        return onto

    @overload
    def vmap(
        self, f: Callable[[Named[T, X], BackendSession], Named[U, Y]]
    ) -> Callable[[Named[T, A | X], BackendSession], Named[U, A | Y]]: ...
    @overload
    def vmap(
        self, f: Callable[[Named[T, X], Named[V, Z], BackendSession], Named[U, Y]]
    ) -> Callable[[Named[T, A | X], Named[V, A | Z], BackendSession], Named[U, A | Y]]: ...
    def vmap(self, f: Callable[..., Any]) -> Callable[..., Any]:
        """`f` on each slice across this one axis, which every argument has and the result gains."""
        return _transforms.vmap(only("vmap", self._names), f)

    @overload
    def scan(
        self,
        body: Callable[[_Carry, Named[T, X], BackendSession], tuple[_Carry, Named[U, Y]]],
        *,
        reverse: bool = False,
    ) -> Callable[[_Carry, Named[T, A | X], BackendSession], tuple[_Carry, Named[U, A | Y]]]: ...
    @overload
    def scan(
        self,
        body: Callable[[_Carry, Named[T, X], BackendSession], tuple[_Carry, None]],
        *,
        reverse: bool = False,
    ) -> Callable[[_Carry, Named[T, A | X], BackendSession], tuple[_Carry, None]]: ...
    def scan(self, body: Callable[..., Any], *, reverse: bool = False) -> Callable[..., Any]:
        """`tenferro.scan` along this one axis, as a function of `(carry, xs, session)`."""
        return _transforms.scan(only("scan", self._names), body, reverse)


@final
class Onto(Generic[T, A, X]):
    """What `Axes.onto` gives: a tensor of the axes `X`, which is about to gain `A`."""

    __slots__ = ("_new", "_x")

    _x: Of[T]
    _new: Labels

    def broadcast(self, shape: int | Sequence[int], session: BackendSession) -> Named[T, A | X]:
        """The tensor repeated along the new axes, whose extents are `shape`."""
        op, x = "broadcast", self._x
        move = _repeating(x._tensor._spec[0], self._new, as_ints(op, "shape", shape))
        return labelled(moved(op, x._tensor, move, session), x._labels + self._new)

    def stack(self, more: Sequence[Named[T, X]], session: BackendSession) -> Named[T, A | X]:
        """The tensor and then `more`, as the slices across the one new axis."""
        only("stack", self._new)
        parts = in_order_of("stack", self._x, more, session)
        try:
            return labelled(stack(parts, -1, session), self._x._labels + self._new)
        except ShapeMismatchError:
            check_same_extents("stack", self._x, *more)
            raise
