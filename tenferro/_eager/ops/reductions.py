"""The methods of `ReductionOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from tenferro_typed.dtypes import Inexact, MadeOf, bool_, int64
from tenferro_typed.spec import Axes
from tenferro_typed.tensor_base import T, U

from ..base import EagerBase, FloatEager, InexactEager, NumberEager, RealEager

if TYPE_CHECKING:
    from ..tensor import EagerTensor


class EagerReductionOps(EagerBase[T]):
    """The methods of `ReductionOps`, for `EagerTensor`."""

    __slots__ = ()

    def reduce_sum(self: NumberEager, axes: Axes, *, keepdims: bool = False) -> NumberEager:
        """The sum, in the dtype of x. Its error grows no faster than that of pairwise summation.

        `axes` is one axis, several, or `None` for all.
        """
        return self._like(self._tensor.reduce_sum(axes, self._tape, keepdims=keepdims))

    def reduce_prod(self: NumberEager, axes: Axes, *, keepdims: bool = False) -> NumberEager:
        """The product, which is 1 for no elements."""
        return self._like(self._tensor.reduce_prod(axes, self._tape, keepdims=keepdims))

    def reduce_max(self: RealEager, axes: Axes, *, keepdims: bool = False) -> RealEager:
        """The greatest element, or NaN if there is one. No elements is an error."""
        return self._like(self._tensor.reduce_max(axes, self._tape, keepdims=keepdims))

    def reduce_min(self: RealEager, axes: Axes, *, keepdims: bool = False) -> RealEager:
        """The least element, or NaN if there is one. No elements is an error."""
        return self._like(self._tensor.reduce_min(axes, self._tape, keepdims=keepdims))

    def reduce_mean(self: InexactEager, axes: Axes, *, keepdims: bool = False) -> InexactEager:
        """The sum over the count, which is NaN for no elements."""
        return self._like(self._tensor.reduce_mean(axes, self._tape, keepdims=keepdims))

    def reduce_sum_squares(self: FloatEager, axes: Axes, *, keepdims: bool = False) -> FloatEager:
        """The sum of x²."""
        return self._like(self._tensor.reduce_sum_squares(axes, self._tape, keepdims=keepdims))

    def logsumexp(self: FloatEager, axes: Axes, *, keepdims: bool = False) -> FloatEager:
        """log(sum(exp(x))), which never overflows."""
        return self._like(self._tensor.logsumexp(axes, self._tape, keepdims=keepdims))

    def reduce_all(
        self: EagerBase[bool_], axes: Axes, *, keepdims: bool = False
    ) -> EagerTensor[bool_]:
        """Whether every element is true."""
        return self._wrap(self._tensor.reduce_all(axes, self._tape, keepdims=keepdims))

    def reduce_any(
        self: EagerBase[bool_], axes: Axes, *, keepdims: bool = False
    ) -> EagerTensor[bool_]:
        """Whether any element is true."""
        return self._wrap(self._tensor.reduce_any(axes, self._tape, keepdims=keepdims))

    def count_nonzero(self, axes: Axes, *, keepdims: bool = False) -> EagerTensor[int64]:
        """How many elements are not zero or false. NaN counts."""
        return self._wrap(self._tensor.count_nonzero(axes, self._tape, keepdims=keepdims))

    @overload
    def reduce_var(
        self: EagerBase[MadeOf[U]], axes: Axes, *, ddof: int = 0, keepdims: bool = False
    ) -> EagerTensor[U]: ...
    @overload
    def reduce_var(
        self: FloatEager, axes: Axes, *, ddof: int = 0, keepdims: bool = False
    ) -> FloatEager: ...
    @overload
    def reduce_var(
        self: EagerBase[Inexact], axes: Axes, *, ddof: int = 0, keepdims: bool = False
    ) -> EagerTensor[Any]: ...
    def reduce_var(self: Any, axes: Axes, *, ddof: int = 0, keepdims: bool = False) -> Any:
        """sum(abs(x - mean)²) / (count - ddof), in the real dtype."""
        result: Any = self._wrap(
            self._tensor.reduce_var(axes, self._tape, ddof=ddof, keepdims=keepdims)
        )
        return result

    @overload
    def reduce_std(
        self: EagerBase[MadeOf[U]], axes: Axes, *, ddof: int = 0, keepdims: bool = False
    ) -> EagerTensor[U]: ...
    @overload
    def reduce_std(
        self: FloatEager, axes: Axes, *, ddof: int = 0, keepdims: bool = False
    ) -> FloatEager: ...
    @overload
    def reduce_std(
        self: EagerBase[Inexact], axes: Axes, *, ddof: int = 0, keepdims: bool = False
    ) -> EagerTensor[Any]: ...
    def reduce_std(self: Any, axes: Axes, *, ddof: int = 0, keepdims: bool = False) -> Any:
        """The square root of `reduce_var`."""
        result: Any = self._wrap(
            self._tensor.reduce_std(axes, self._tape, ddof=ddof, keepdims=keepdims)
        )
        return result

    @overload
    def norm(
        self: EagerBase[MadeOf[U]], axes: Axes, *, ord: float = 2.0, keepdims: bool = False
    ) -> EagerTensor[U]: ...
    @overload
    def norm(
        self: FloatEager, axes: Axes, *, ord: float = 2.0, keepdims: bool = False
    ) -> FloatEager: ...
    @overload
    def norm(
        self: EagerBase[Inexact], axes: Axes, *, ord: float = 2.0, keepdims: bool = False
    ) -> EagerTensor[Any]: ...
    def norm(self: Any, axes: Axes, *, ord: float = 2.0, keepdims: bool = False) -> Any:
        """sum(abs(x)^ord)^(1/ord) over all of `axes` together, without overflow or underflow.

        `ord=0` counts the nonzero elements, and ±inf gives the greatest or least magnitude.
        """
        result: Any = self._wrap(self._tensor.norm(axes, self._tape, ord=ord, keepdims=keepdims))
        return result

    def cumsum(self: NumberEager, axis: int) -> NumberEager:
        """The running sum along an axis.

        y[i] = x[0] + ... + x[i].
        """
        return self._like(self._tensor.cumsum(axis, self._tape))

    def cumprod(self: NumberEager, axis: int) -> NumberEager:
        """The running product along an axis."""
        return self._like(self._tensor.cumprod(axis, self._tape))

    def cov(self: InexactEager, *, ddof: int = 1) -> InexactEager:
        """The covariance matrix, where each row is a variable and each column an observation.

        A vector is one variable, and gives its variance at rank 0.

        y[i, j] = Σₖ d[i, k] conj(d[j, k]) / (n - ddof), where d is x less the mean of each row.
        """
        return self._like(self._tensor.cov(self._tape, ddof=ddof))

    def corrcoef(self: InexactEager) -> InexactEager:
        """Pearson's correlation of the rows, laid out as by `cov`. A constant row gives NaN."""
        return self._like(self._tensor.corrcoef(self._tape))
