"""`Named`, and how it is a node of trees."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Never, NoReturn, final

from tenferro_typed.dtypes import Number, bool_
from tenferro_typed.errors import FileFormatError, InvalidArgumentError, TenferroError
from tenferro_typed.kernel_session import session_holding
from tenferro_typed.operators import refuse_operators
from tenferro_typed.ops.dispatch import check_session, refuse_short_calls, rename
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape
from tenferro_typed.tensor import Tensor, TypedTensor, host_tensor
from tenferro_typed.tensor_base import HOST, T, U

from .. import tree
from .._tracing.layers import Layer
from ._base import Of, Within, check_same_extents, named_argument
from ._elementwise import ElementwiseOps
from ._labels import (
    Axis,
    AxisError,
    Labels,
    X,
    alphabetical,
    distinct,
    full_name,
    memoized,
    new_labels,
    permutation,
    places,
    show,
)

if TYPE_CHECKING:
    from ._axes import Axes

_new = object.__new__


@final
class Named(ElementwiseOps[T, X], Layer[T], Generic[T, X]):
    """A tensor of dtype `T` with exactly the axes `X`, a union, in no order. `Never` is rank 0.

    It has the elementwise methods of `TypedTensor`. An operand is a number, or a named tensor that
    has no axis beyond `X`, and the result has the axes `X`.
    """

    __slots__ = ()

    def __init__(self, *arguments: object, **options: object) -> None:
        raise InvalidArgumentError("Named: make one with axes(...).label(x) or axes(...).zeros")

    @property
    def labels(self) -> tuple[type[Axis], ...]:
        """The axes, in alphabetical order."""
        return alphabetical(self._labels)

    @property
    def dtype(self) -> type[T]:
        """The element type."""
        return self._tensor.dtype

    @property
    def device(self) -> str:
        """Where the data is."""
        return self._tensor.device

    def extent(self, axis: type[X]) -> int:
        """The length of one axis."""
        (at,) = places("extent", new_labels("extent", (axis,)), self._labels)
        return self._tensor.shape[at]

    def ordered(self, order: Axes[X], session: BackendSession) -> TypedTensor[T]:
        """The plain tensor, with its axes in this order."""
        check_session("ordered", session)
        return self._in_order("ordered", labels_of("ordered", order), session)

    def scalar(self: Named[U, Never]) -> TypedTensor[U]:
        """The plain tensor of one that has no axes, such as a loss."""
        if self._labels:
            raise AxisError(f"scalar: the tensor has the axes {show(self.labels)}; reduce them")
        return self._tensor

    def where(
        self, mask: Within[bool_, X], other: Within[T, X] | complex, session: BackendSession
    ) -> Named[T, X]:
        """This tensor where `mask` is true, and `other` elsewhere."""
        op = "where"
        chosen = self._operand(op, named_argument(op, mask), session)
        otherwise = self._operand(op, other, session)
        try:
            return self._like(chosen.where_select(self._tensor, otherwise, session))
        except TenferroError as error:
            rename(error, op)
            raise

    def vdot(self: Of[Number], rhs: Named[T, X], session: BackendSession) -> TypedTensor[T]:
        """sum(conj(x) rhs) over every axis, as a plain tensor."""
        check_same_extents("vdot", self, named_argument("vdot", rhs))
        return self._tensor.vdot(rhs._in_order("vdot", self._labels, session), session)

    def __bool__(self) -> NoReturn:
        raise InvalidArgumentError(
            "bool: a named tensor has no truth value; reduce its axes, and read s.item(x.scalar())"
        )

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        raise InvalidArgumentError(
            "asarray: the axes of a named tensor have no order; pass x.ordered(axes(...), s)"
        )

    def __repr__(self) -> str:
        if type(self._tensor) is TypedTensor and self._tensor._owner != HOST:
            extents, _ = _seen_from_outside(self._labels, self._tensor.shape)
            return f"Named[{extents}](..., dtype={self.dtype}, device={self.device!r})"
        (values,), extents = _take_apart(self)
        return f"Named[{extents}](\n{textwrap.indent(repr(values), '  ')})"

    def _run_function(
        self, function: Callable[..., Any], arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> NoReturn:
        raise InvalidArgumentError(
            f"{function.__name__}: takes axes by position, and those of a named tensor have none; "
            "pass x.ordered(axes(...), s), or use the methods of axes(...)"
        )


refuse_short_calls(ElementwiseOps)
refuse_short_calls(Named)
refuse_operators(
    Named,
    "",
    matmul="axes(A).between(x, y).contract(s)",
    getitem="axes(A).of(x).pick(index, s) or axes(A).of(x).slice(start, stop, s)",
    item="s.item(x.scalar())",
)


def labelled(tensor: Tensor, labels: Labels) -> Named[Any, Any]:
    """A named tensor, from labels that are known to fit."""
    result: Named[Any, Any] = _new(Named)
    result._tensor = tensor
    result._labels = labels
    return result


def labels_of(op: str, given: Axes[Any]) -> Labels:
    """The labels of what should be an `Axes`."""
    try:
        return given._names
    except AttributeError:
        raise InvalidArgumentError(f"{op}: expected axes(...), got {given!r}") from None


# Transforms and solvers match leaves by position, so a tree holds the tensor with its axes in
# alphabetical order. That is a view, and no code beyond this package sees the stored order.


class _Extents(tuple[Any, Any]):
    """The static part: labels and their extents, so that a mismatch is reported by name."""

    __slots__ = ()

    def __repr__(self) -> str:
        return ", ".join(f"{axis.__name__}={n}" for axis, n in zip(*self, strict=False))


@memoized
def _seen_from_outside(labels: Labels, shape: Shape) -> tuple[_Extents, tuple[int, ...] | None]:
    """The static part, and the permutation to alphabetical order if one is needed."""
    order = alphabetical(labels)
    if order == labels:
        return _Extents((order, shape)), None
    perm = permutation("tree", order, labels)
    return _Extents((order, tuple([shape[at] for at in perm]))), perm


def _take_apart(x: Named[Any, Any]) -> tuple[tuple[Tensor], _Extents]:
    tensor = x._tensor
    # `tree.map` may have put anything in the tensor's place.
    shape = tensor._spec[0] if type(tensor) is TypedTensor else ()
    static, perm = _seen_from_outside(x._labels, shape)
    if perm is None:
        return (tensor,), static
    if tensor._owner == HOST:
        return (host_tensor(tensor._data.transpose(perm), tensor._spec[1]),), static
    return (tensor.transpose(perm, session_holding("tree.flatten", tensor)),), static


def _put_together(static: _Extents, children: Sequence[Any]) -> Named[Any, Any]:
    (tensor,), labels = children, static[0]
    if type(tensor) is TypedTensor and len(tensor._spec[0]) != len(labels):
        raise AxisError(
            f"Named: the axes {show(labels)} cannot label shape {tensor.shape}; to add or remove "
            "an axis use axes(A).vmap or axes(A).scan, or pass x.ordered(axes(...), s)"
        )
    return labelled(tensor, labels)


def _from_data(names: Any, children: Sequence[Any]) -> Named[Any, Any]:
    # A later class takes the name, as when a cell is run again.
    known = {full_name(axis): axis for axis in Axis.__subclasses__()}
    for name in names:
        if name not in known:
            raise FileFormatError(f"Named: no axis {name!r} is defined; import its module first")
    labels = distinct("Named", tuple([known[name] for name in names]))
    return _put_together(_Extents((labels, ())), children)


tree.register(
    Named,
    _take_apart,
    _put_together,
    name="tenferro.named.Named",
    to_data=lambda static: list(map(full_name, static[0])),
    from_data=_from_data,
)
