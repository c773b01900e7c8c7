"""Indexing, searching, sorting and sets."""

# A bool is also an int to a type checker, so the overloads of `where` overlap.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, Literal, NamedTuple, overload

from tenferro_typed.dtypes import Integer, Real, bool_, int64
from tenferro_typed.errors import RankMismatchError
from tenferro_typed.spec import check_rank
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import T

from ._array import Array
from ._base import AnyArray, ArrayBase, Axes, E, N, R, standard
from ._promotion import NUMBERS, converted, innermost, tensor_on, together, with_number


class UniqueAll(NamedTuple, Generic[T]):
    """The result of `unique_all`."""

    values: Array[T]
    indices: Array[int64]
    inverse_indices: Array[int64]
    counts: Array[int64]


class UniqueCounts(NamedTuple, Generic[T]):
    """The result of `unique_counts`."""

    values: Array[T]
    counts: Array[int64]


class UniqueInverse(NamedTuple, Generic[T]):
    """The result of `unique_inverse`."""

    values: Array[T]
    inverse_indices: Array[int64]


class Searching:
    """The functions of a namespace that take or give indices."""

    @standard
    def take(
        self, x: Array[T], indices: ArrayBase[Integer], /, *, axis: int | None = None
    ) -> Array[T]:
        """The slices at `indices` along `axis`, which only a vector may leave out."""
        lead = innermost("take", (x, indices))
        s = lead._session
        y = tensor_on("take", x, s)
        if axis is None and y.ndim != 1:
            raise RankMismatchError(f"take: shape {y.shape} needs an axis")
        return lead._holding(y.take(tensor_on("take", indices, s), axis or 0, s))

    @standard
    def take_along_axis(
        self, x: Array[T], indices: ArrayBase[Integer], /, *, axis: int = -1
    ) -> Array[T]:
        """y[i, j] = x[i, indices[i, j]] for the last axis, and so on. The other axes broadcast."""
        op = "take_along_axis"
        lead = innermost(op, (x, indices))
        s = lead._session
        return lead._holding(
            tensor_on(op, x, s).take_along_axis(tensor_on(op, indices, s), axis, s)
        )

    @standard
    def argmax(
        self, x: ArrayBase[Real | bool_], /, *, axis: int | None = None, keepdims: bool = False
    ) -> Array[int64]:
        """The index of the first NaN or greatest element. `None` gives a row-major flat one."""
        return _extreme_place(TypedTensor.argmax, x, axis, keepdims)

    @standard
    def argmin(
        self, x: ArrayBase[Real | bool_], /, *, axis: int | None = None, keepdims: bool = False
    ) -> Array[int64]:
        """The index of the first NaN or least element. `None` gives a row-major flat one."""
        return _extreme_place(TypedTensor.argmin, x, axis, keepdims)

    @standard
    def count_nonzero(
        self, x: AnyArray, /, *, axis: Axes = None, keepdims: bool = False
    ) -> Array[int64]:
        """How many elements are not zero."""
        return x._holding(x._value.count_nonzero(axis, x._session, keepdims=keepdims))

    @standard
    def nonzero(self, x: AnyArray, /) -> tuple[Array[int64], ...]:
        """For each axis, the indices of the elements that are not zero, in row-major order."""
        y, s = x._value, x._session
        check_rank("nonzero", y.shape, 1)
        return tuple(map(x._holding, y.nonzero(s, order="C").unstack(1, s)))

    @standard
    def searchsorted(
        self,
        x1: ArrayBase[Real],
        x2: ArrayBase[Real] | float,
        /,
        *,
        side: Literal["left", "right"] = "left",
        sorter: ArrayBase[Integer] | None = None,
    ) -> Array[int64]:
        """Where each element of x2 would go in the vector x1, which ascends or `sorter` sorts."""
        ascending: Any = x1
        if sorter is not None:
            ascending = self.take(ascending, sorter)
        lead, (x, y) = together("searchsorted", (ascending, x2))
        return lead._holding(x.searchsorted(y, lead._session, side=side))

    @overload
    def where(self, condition: Array[bool_], x1: Array[T], x2: Array[T] | bool, /) -> Array[T]: ...
    @overload
    def where(self, condition: Array[bool_], x1: Array[N], x2: int, /) -> Array[N]: ...
    @overload
    def where(self, condition: Array[bool_], x1: int, x2: Array[N], /) -> Array[N]: ...
    @overload
    def where(self, condition: Array[bool_], x1: Array[E], x2: float, /) -> Array[E]: ...
    @overload
    def where(self, condition: Array[bool_], x1: float, x2: Array[E], /) -> Array[E]: ...
    @overload
    def where(
        self, condition: Array[bool_], x1: AnyArray | complex, x2: AnyArray | complex, /
    ) -> Array[Any]: ...
    @standard
    def where(self, condition: Any, x1: Any, x2: Any, /) -> Array[Any]:
        """x1 where the condition holds, and x2 elsewhere. All three broadcast."""
        op = "where"
        if isinstance(x1, NUMBERS) and isinstance(x2, NUMBERS):
            x1 = condition._holding(condition._session._scalar(op, x1, with_number(bool_, x1)))
        lead, (x, y) = together(op, (x1, x2))
        if type(condition) is Array and condition._session is lead._session:
            mask, s = condition._value, lead._session
        else:
            branches = lead._holding(x), lead._holding(y)
            lead = innermost(op, (lead, condition))
            s = lead._session
            mask, x, y = (tensor_on(op, z, s) for z in (condition, *branches))
        return lead._holding(converted(mask, bool_, s).where_select(x, y, s))

    @standard
    def argsort(
        self,
        x: ArrayBase[Real],
        /,
        *,
        axis: int = -1,
        descending: bool = False,
        stable: bool = True,
    ) -> Array[int64]:
        """The indices that `sort` takes along the axis. It is always stable."""
        return x._holding(x._value.argsort(axis, x._session, descending=descending))

    @standard
    def sort(
        self, x: Array[R], /, *, axis: int = -1, descending: bool = False, stable: bool = True
    ) -> Array[R]:
        """The elements in order along an axis. NaN ranks highest."""
        return x._holding(x._value.sort(axis, x._session, descending=descending))

    @standard
    def isin(
        self, x1: AnyArray | complex, x2: AnyArray | complex, /, *, invert: bool = False
    ) -> Array[bool_]:
        """Where x1 equals some element of x2, or with `invert` none."""
        lead, (x, y) = together("isin", (x1, x2))
        found = x.isin(y, lead._session)
        return lead._holding(found.logical_not(lead._session) if invert else found)

    @standard
    def unique_values(self, x: Array[T], /) -> Array[T]:
        """The distinct elements, ascending. Each NaN is distinct."""
        return x._holding(x._value.unique(x._session))

    @standard
    def unique_all(self, x: Array[T], /) -> UniqueAll[T]:
        """`unique_values`, with where each first occurs, where x has them, and how often."""
        return UniqueAll(*map(x._holding, x._value.unique_all(x._session, order="C")))

    @standard
    def unique_counts(self, x: Array[T], /) -> UniqueCounts[T]:
        """`unique_values`, with how often each occurs."""
        found = self.unique_all(x)
        return UniqueCounts(found.values, found.counts)

    @standard
    def unique_inverse(self, x: Array[T], /) -> UniqueInverse[T]:
        """`unique_values`, with the indices into them that give x."""
        found = self.unique_all(x)
        return UniqueInverse(found.values, found.inverse_indices)


def _extreme_place(
    find: Callable[..., Tensor], x: AnyArray, axis: int | None, keepdims: bool
) -> Array[int64]:
    y, s = x._value, x._session
    if axis is None and y.ndim > 1:
        # The row-major order of x is the column-major one of its mirror image.
        y = y.transpose(range(y.ndim)[::-1], s)
    return x._holding(find(y, axis, s, keepdims=keepdims))
