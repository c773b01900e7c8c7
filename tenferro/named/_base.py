"""What the generated methods stand on: the views of a named tensor that bound their arguments."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, TypeAlias

from tenferro_typed.errors import InvalidArgumentError, TenferroError
from tenferro_typed.ops.dispatch import check_session, rename
from tenferro_typed.primitive import Params, Preset, Primitive
from tenferro_typed.primitives.shape import broadcast_in_dim, transpose
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape
from tenferro_typed.tensor import Tensor
from tenferro_typed.tensor_base import T, T_co, TensorBase

from ._labels import Labels, X_co, check_extents, memoized, only, permutation, places

if TYPE_CHECKING:
    from ._tensor import Named

_new = object.__new__

Move: TypeAlias = tuple[Primitive, Params]
"""A primitive that rearranges one tensor. Each is worked out once for its labels and shape."""


def moved(op: str, x: Tensor, move: Move, session: BackendSession) -> Tensor:
    """`x` after a move."""
    check_session(op, session)
    try:
        return session._unary(move[0], x, move[1])
    except TenferroError as error:
        rename(error, op)
        raise


class Of(Generic[T_co]):
    """A tensor and its labels, covariant in the dtype. It bounds `self`, and never a result."""

    __slots__ = ("_labels", "_tensor")

    _tensor: Tensor
    _labels: Labels
    """In the order of the tensor's axes, which is whatever the last op left."""

    @property
    def _as_ops_see(self) -> Tensor:
        """What `compile` guards, where a function reads this from outside its arguments."""
        return self._tensor

    def _like(self, tensor: Tensor) -> Named[Any, Any]:
        """For a `Named`, another with the same labels."""
        result: Any = _new(type(self))
        result._tensor = tensor
        result._labels = self._labels
        return result  # type: ignore[no-any-return]

    def _operand(self, op: str, given: Any, session: BackendSession) -> Any:
        """A number as it is, or a named tensor laid out to meet this one element by element."""
        if not isinstance(given, Within):
            if isinstance(given, TensorBase):
                raise not_named(op, given)
            return given
        x = given._tensor
        if given._labels == self._labels and x._spec[0] == self._tensor._spec[0]:
            return x
        move = _alignment(op, given._labels, x._spec[0], self._labels, self._tensor._spec[0])
        return x if move is None else moved(op, x, move, session)

    def _in_order(self, op: str, order: Labels, session: BackendSession) -> Tensor:
        """The plain tensor whose axes are `order`."""
        if order == self._labels:
            return self._tensor
        return self._tensor.transpose(permutation(op, order, self._labels), session)


class Within(Of[T], Generic[T, X_co]):
    """A named tensor that has no axis beyond `X_co`."""

    __slots__ = ()


class Picked(Of[T_co]):
    """A named tensor with some of its axes picked."""

    __slots__ = ("_at", "_picked", "_rest")

    _picked: Labels
    _at: tuple[int, ...]
    """Where the picked axes are."""
    _rest: Labels

    def _axis(self, op: str) -> int:
        """Where the picked axis is, for an op that takes one."""
        if len(self._at) != 1:
            only(op, self._picked, "; `fuse` makes one of several")
        return self._at[0]

    def _vector(self, op: str, given: Of[Any] | None) -> Tensor | None:
        """The values of a tensor that has the picked axis alone."""
        if given is None:
            return None
        permutation(op, self._picked, named_argument(op, given)._labels)
        check_same_extents(op, self, given)
        return given._tensor


@memoized
def _alignment(
    op: str, labels: Labels, shape: Shape, target: Labels, extents: Shape
) -> Move | None:
    """The view that takes an operand to the target's axes, unless broadcasting would do."""
    dims = places(op, labels, target)
    check_extents(op, (target, extents), (labels, shape))
    if labels == target[len(target) - len(labels) :]:
        return None
    if len(labels) == len(target):
        return transpose, Preset([("perm", permutation(op, target, labels))])
    return broadcast_in_dim, Preset([("shape", extents), ("dims", dims)])


def check_same_extents(op: str, *tensors: Of[Any]) -> None:
    """Refuse a name that has two extents."""
    check_extents(op, *[(x._labels, x._tensor.shape) for x in tensors])


def not_named(op: str, given: object) -> InvalidArgumentError:
    """The error for an argument that should be a named tensor."""
    return InvalidArgumentError(
        f"{op}: expected a named tensor, got {type(given).__name__}; "
        "axes(...).label(x) names the axes of a TypedTensor"
    )


def named_argument(op: str, given: object) -> Of[Any]:
    """`given`, refused unless it is a named tensor."""
    if not isinstance(given, Within):
        raise not_named(op, given)
    return given
