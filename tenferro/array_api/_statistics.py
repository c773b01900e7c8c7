"""Reductions, running sums and products, and differences."""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias, overload

from tenferro_typed import dtypes
from tenferro_typed.dtypes import DTYPES, UNSIGNED, DType, Inexact, bool_, int64, uint64
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.ops import movement
from tenferro_typed.spec import as_axes, as_axis, replaced
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.values import as_finite

from ._array import Array
from ._base import AnyArray, ArrayBase, Axes, E, F, N, R, standard
from ._promotion import converted, together

Signed: TypeAlias = dtypes.int8 | dtypes.int16 | dtypes.int32 | int64
Unsigned: TypeAlias = dtypes.uint8 | dtypes.uint16 | dtypes.uint32 | uint64

_WIDE: dict[DType, DType] = {
    dtype: dtype if issubclass(dtype, Inexact) else uint64 if dtype in UNSIGNED else int64
    for dtype in DTYPES
}


class Statistics:
    """The reductions of a namespace. An `axis` of `None` is every axis."""

    @overload
    def sum(
        self, x: Array[E], /, *, axis: Axes = None, dtype: None = None, keepdims: bool = False
    ) -> Array[E]: ...
    @overload
    def sum(
        self,
        x: ArrayBase[Signed | bool_],
        /,
        *,
        axis: Axes = None,
        dtype: None = None,
        keepdims: bool = False,
    ) -> Array[int64]: ...
    @overload
    def sum(
        self,
        x: ArrayBase[Unsigned],
        /,
        *,
        axis: Axes = None,
        dtype: None = None,
        keepdims: bool = False,
    ) -> Array[uint64]: ...
    @overload
    def sum(
        self, x: AnyArray, /, *, axis: Axes = None, dtype: type[N], keepdims: bool = False
    ) -> Array[N]: ...
    @overload
    def sum(
        self, x: AnyArray, /, *, axis: Axes = None, dtype: None = None, keepdims: bool = False
    ) -> Array[Any]: ...
    @standard
    def sum(
        self, x: AnyArray, /, *, axis: Axes = None, dtype: Any = None, keepdims: bool = False
    ) -> Array[Any]:
        """The sum. Integers and bools widen to 64 bits, unless `dtype` is given."""
        return x._holding(widened(x, dtype).reduce_sum(axis, x._session, keepdims=keepdims))

    @overload
    def prod(
        self, x: Array[E], /, *, axis: Axes = None, dtype: None = None, keepdims: bool = False
    ) -> Array[E]: ...
    @overload
    def prod(
        self,
        x: ArrayBase[Signed | bool_],
        /,
        *,
        axis: Axes = None,
        dtype: None = None,
        keepdims: bool = False,
    ) -> Array[int64]: ...
    @overload
    def prod(
        self,
        x: ArrayBase[Unsigned],
        /,
        *,
        axis: Axes = None,
        dtype: None = None,
        keepdims: bool = False,
    ) -> Array[uint64]: ...
    @overload
    def prod(
        self, x: AnyArray, /, *, axis: Axes = None, dtype: type[N], keepdims: bool = False
    ) -> Array[N]: ...
    @overload
    def prod(
        self, x: AnyArray, /, *, axis: Axes = None, dtype: None = None, keepdims: bool = False
    ) -> Array[Any]: ...
    @standard
    def prod(
        self, x: AnyArray, /, *, axis: Axes = None, dtype: Any = None, keepdims: bool = False
    ) -> Array[Any]:
        """The product. Integers and bools widen to 64 bits, unless `dtype` is given."""
        return x._holding(widened(x, dtype).reduce_prod(axis, x._session, keepdims=keepdims))

    @overload
    def cumulative_sum(
        self,
        x: Array[E],
        /,
        *,
        axis: int | None = None,
        dtype: None = None,
        include_initial: bool = False,
    ) -> Array[E]: ...
    @overload
    def cumulative_sum(
        self,
        x: ArrayBase[Signed | bool_],
        /,
        *,
        axis: int | None = None,
        dtype: None = None,
        include_initial: bool = False,
    ) -> Array[int64]: ...
    @overload
    def cumulative_sum(
        self,
        x: ArrayBase[Unsigned],
        /,
        *,
        axis: int | None = None,
        dtype: None = None,
        include_initial: bool = False,
    ) -> Array[uint64]: ...
    @overload
    def cumulative_sum(
        self,
        x: AnyArray,
        /,
        *,
        axis: int | None = None,
        dtype: type[N],
        include_initial: bool = False,
    ) -> Array[N]: ...
    @overload
    def cumulative_sum(
        self,
        x: AnyArray,
        /,
        *,
        axis: int | None = None,
        dtype: None = None,
        include_initial: bool = False,
    ) -> Array[Any]: ...
    @standard
    def cumulative_sum(
        self,
        x: AnyArray,
        /,
        *,
        axis: int | None = None,
        dtype: Any = None,
        include_initial: bool = False,
    ) -> Array[Any]:
        """The running sum along an axis, which with `include_initial` begins with 0."""
        return _running(TypedTensor.cumsum, x, axis, dtype, 0 if include_initial else None)

    @overload
    def cumulative_prod(
        self,
        x: Array[E],
        /,
        *,
        axis: int | None = None,
        dtype: None = None,
        include_initial: bool = False,
    ) -> Array[E]: ...
    @overload
    def cumulative_prod(
        self,
        x: ArrayBase[Signed | bool_],
        /,
        *,
        axis: int | None = None,
        dtype: None = None,
        include_initial: bool = False,
    ) -> Array[int64]: ...
    @overload
    def cumulative_prod(
        self,
        x: ArrayBase[Unsigned],
        /,
        *,
        axis: int | None = None,
        dtype: None = None,
        include_initial: bool = False,
    ) -> Array[uint64]: ...
    @overload
    def cumulative_prod(
        self,
        x: AnyArray,
        /,
        *,
        axis: int | None = None,
        dtype: type[N],
        include_initial: bool = False,
    ) -> Array[N]: ...
    @overload
    def cumulative_prod(
        self,
        x: AnyArray,
        /,
        *,
        axis: int | None = None,
        dtype: None = None,
        include_initial: bool = False,
    ) -> Array[Any]: ...
    @standard
    def cumulative_prod(
        self,
        x: AnyArray,
        /,
        *,
        axis: int | None = None,
        dtype: Any = None,
        include_initial: bool = False,
    ) -> Array[Any]:
        """The running product along an axis, which with `include_initial` begins with 1."""
        return _running(TypedTensor.cumprod, x, axis, dtype, 1 if include_initial else None)

    @standard
    def max(self, x: Array[R], /, *, axis: Axes = None, keepdims: bool = False) -> Array[R]:
        """The greatest element, or NaN if there is one."""
        return x._holding(x._value.reduce_max(axis, x._session, keepdims=keepdims))

    @standard
    def min(self, x: Array[R], /, *, axis: Axes = None, keepdims: bool = False) -> Array[R]:
        """The least element, or NaN if there is one."""
        return x._holding(x._value.reduce_min(axis, x._session, keepdims=keepdims))

    @standard
    def mean(self, x: Array[E], /, *, axis: Axes = None, keepdims: bool = False) -> Array[E]:
        """The sum over the count, which is NaN for no elements."""
        return x._holding(x._value.reduce_mean(axis, x._session, keepdims=keepdims))

    @standard
    def all(self, x: AnyArray, /, *, axis: Axes = None, keepdims: bool = False) -> Array[bool_]:
        """Whether no element is zero."""
        s = x._session
        return x._holding(converted(x._value, bool_, s).reduce_all(axis, s, keepdims=keepdims))

    @standard
    def any(self, x: AnyArray, /, *, axis: Axes = None, keepdims: bool = False) -> Array[bool_]:
        """Whether some element is not zero."""
        s = x._session
        return x._holding(converted(x._value, bool_, s).reduce_any(axis, s, keepdims=keepdims))

    @standard
    def var(
        self, x: Array[F], /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
    ) -> Array[F]:
        """The sum of (x - mean)², over the count less `correction`."""
        return _dispersion(TypedTensor.reduce_var, 1, x, axis, correction, keepdims)

    @standard
    def std(
        self, x: Array[F], /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
    ) -> Array[F]:
        """The square root of `var`."""
        return _dispersion(TypedTensor.reduce_std, 0.5, x, axis, correction, keepdims)

    @standard
    def diff(
        self,
        x: Array[N],
        /,
        *,
        axis: int = -1,
        n: int = 1,
        prepend: Array[N] | None = None,
        append: Array[N] | None = None,
    ) -> Array[N]:
        """The difference of neighbours along an axis, taken `n` times, after joining the ends."""
        lead, parts = together("diff", [y for y in (prepend, x, append) if y is not None])
        s = lead._session
        whole = parts[0] if len(parts) == 1 else movement.concatenate(parts, axis, s)
        return lead._holding(whole.diff(axis, s, n=n))


def widened(x: AnyArray, dtype: DType | None) -> Tensor:
    """x in the dtype that a sum or a product of it has."""
    y = x._value
    return converted(y, dtype or _WIDE[y._spec[1]], x._session)


def _running(
    scan: Callable[..., Tensor],
    x: AnyArray,
    axis: int | None,
    dtype: DType | None,
    initial: int | None,
) -> Array[Any]:
    y, s = widened(x, dtype), x._session
    if axis is None:
        if y.ndim > 1:
            raise InvalidArgumentError(f"cumulative_sum: shape {y.shape} needs an axis")
        y, axis = y if y.shape else y.reshape(1, s), 0
    y = scan(y, axis, s)
    if initial is not None:
        none = (0,) * y.ndim
        y = y.pad(initial, replaced(none, as_axis("cumulative_sum", axis, y.ndim), 1), none, s)
    return x._holding(y)


def _dispersion(
    reduce: Callable[..., Tensor],
    power: float,
    x: AnyArray,
    axis: Axes,
    correction: float,
    keepdims: bool,
) -> Array[Any]:
    y, s = x._value, x._session
    if correction == 0:
        return x._holding(reduce(y, axis, s, keepdims=keepdims))
    correction = as_finite("var", "correction", correction)
    count = math.prod(y.shape[each] for each in as_axes("var", axis, y.ndim))
    if 0 < correction < count and correction.is_integer():
        return x._holding(reduce(y, axis, s, ddof=int(correction), keepdims=keepdims))
    factor = (count / (count - correction)) ** power if count > correction else math.nan
    return x._holding(reduce(y, axis, s, keepdims=keepdims).mul(factor, s))
