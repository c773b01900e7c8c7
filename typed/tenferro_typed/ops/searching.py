"""Looking values up, and finding the distinct ones."""

from __future__ import annotations

from typing import TYPE_CHECKING, Generic, Literal, NamedTuple, Self, TypeVar

from ..dtypes import Complex, bool_, int64
from ..primitives import searching
from ..primitives.composing import parts
from ..primitives.ordering import gather_along
from ..primitives.shape import concatenate
from ..spec import check_choice
from ..tensor_base import OrderedTensor, T, TensorBase
from .dispatch import apply, check_session, erased, like, named, operand
from .masking import true_places
from .movement import cut_along
from .shape import Order, flat, reshaped
from .walks import Walk, constant

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor, TypedTensor

_Values = TypeVar("_Values")


class Unique(NamedTuple, Generic[_Values]):
    """The result of `unique_all`."""

    values: _Values
    """The distinct elements, as `unique` gives them."""
    indices: TypedTensor[int64]
    """The flat position at which each first occurs."""
    inverse_indices: TypedTensor[int64]
    """For each element of x, and in its shape, the position of that value in `values`."""
    counts: TypedTensor[int64]
    """How often each occurs."""


def _ascending(vector: Tensor, s: BackendSession) -> Tensor:
    """`argsort`, with complex numbers in order of the real part and then of the imaginary."""
    *major, minor = parts(vector.stop_gradient(s), s)
    order = minor.argsort(0, s)
    if not major:
        return order
    return gather_along(order, gather_along(major[0], order, 0, s).argsort(0, s), 0, s)


def _opens_run(op: str, ordered: Tensor, s: BackendSession) -> Tensor:
    """Where an element differs from the one before it, or is the first."""
    size = ordered.size
    first = constant(op, True, (min(size, 1),), bool_, s)
    later, earlier = (
        cut_along(ordered, at, size - first.size + at, 0, s) for at in (first.size, 0)
    )
    return s.apply(concatenate, first, later.ne(earlier, s), axis=0)


class SearchOps(TensorBase[T]):
    """The methods of `TypedTensor` that look values up, or treat a tensor as a set."""

    __slots__ = ()

    @named
    def searchsorted(
        self: OrderedTensor,
        values: OrderedTensor | float,
        session: BackendSession,
        *,
        side: Literal["left", "right"] = "left",
    ) -> TypedTensor[int64]:
        """For each v of `values`, the i with x[i - 1] < v ≤ x[i], in an ascending vector x.

        "right" gives x[i - 1] ≤ v < x[i]. NaN ranks highest, as in `sort`. x is not checked.

        >>> x = tn.TypedTensor.from_list([10, 20, 30, 40], tn.int64)
        >>> v = tn.TypedTensor.from_list([20, 25], tn.int64)
        >>> x.searchsorted(v, s).to_list(), x.searchsorted(v, s, side="right").to_list()
        ([1, 2], [2, 2])
        """
        op = "searchsorted"
        check_choice(op, "side", side, ("left", "right"))
        sought = operand(op, values, self._spec[1], session)
        return apply(searching.searchsorted, session, self, sought, side=side)

    @named
    def isin(self, members: Self | complex, session: BackendSession) -> TypedTensor[bool_]:
        """Where x equals some element of `members`, which has any shape. NaN equals nothing."""
        check_session("isin", session)
        listed = flat("isin", operand("isin", members, self._spec[1], session), "F", session)
        return apply(searching.isin, session, self, listed)

    @named
    def unique(self, session: BackendSession) -> Self:
        """A vector of the distinct elements, ascending. Its size depends on values.

        Each NaN is distinct, and the two zeros are one. Complex numbers ascend by real part, and
        then by imaginary part.
        """
        op, s = "unique", session
        check_session(op, s)
        x = flat(op, erased(self), "F", s)
        is_complex = issubclass(x.dtype, Complex)
        ordered = gather_along(x, _ascending(x, s), 0, s) if is_complex else x.sort(0, s)
        return like(self, ordered.masked_select(_opens_run(op, ordered, s), s))

    @named
    def unique_all(self, session: BackendSession, *, order: Order = "F") -> Unique[Self]:
        """`unique`, with where and how often each value occurs: x = values[inverse_indices].

        `indices` count through x in `order`.

        >>> x = tn.TypedTensor.from_list([7, 3, 7], tn.int64)
        >>> [part.to_list() for part in x.unique_all(s)]
        [[3, 7], [1, 0], [1, 0, 1], [1, 2]]
        """
        op, s = "unique_all", session
        check_session(op, s)
        x = flat(op, erased(self), order, s)
        ascending = _ascending(x, s)
        opens = _opens_run(op, gather_along(x.stop_gradient(s), ascending, 0, s), s)
        starts = true_places(op, opens, "F", s)
        indices = gather_along(ascending, starts, 0, s)
        runs = opens.cast(int64, s).cumsum(0, s).sub(1, s)
        inverse = Walk(x.shape, (ascending,), (0,), (None,)).write(op, runs, runs, "set", s)
        return Unique(
            like(self, gather_along(x, indices, 0, s)),
            indices,
            reshaped(op, inverse, self.shape, order, s).contiguous(s),
            starts.pad(x.size, (0,), (1,), s).diff(0, s),
        )
