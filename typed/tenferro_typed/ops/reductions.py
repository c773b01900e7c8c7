"""Reductions, running totals and statistics."""

# Overloads on dtypes overlap only where a dtype is `Any`, and those give `Tensor`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, overload

from ..dtypes import (
    HALVES,
    Inexact,
    MadeOf,
    bool_,
    float32,
    int64,
    require_kind,
)
from ..errors import InvalidArgumentError
from ..primitives import reductions
from ..primitives.composing import by_parts, spread
from ..primitives.products import DotGeneralConfig
from ..primitives.shape import reshape
from ..spec import Axes, Shape, as_axes, as_flag, as_int, check_rank
from ..tensor_base import (
    AnyTensor,
    FloatTensor,
    InexactTensor,
    NumberTensor,
    RealTensor,
    T,
    TensorBase,
    U,
)
from ..values import as_float
from .dispatch import along, erased, like, named, unary

if TYPE_CHECKING:
    from ..primitive import Primitive
    from ..session import BackendSession
    from ..tensor import Tensor, TypedTensor


def _sorted_axes(op: str, axes: Axes, shape: Shape) -> tuple[int, ...]:
    found = as_axes(op, axes, len(shape))
    return tuple(sorted(found)) if len(found) > 1 else found


def with_kept_axes(
    reduced: AnyTensor, shape: Shape, axes: tuple[int, ...], session: BackendSession
) -> AnyTensor:
    """The result of a reduction of `shape`, with an extent of 1 for each axis that it removed."""
    kept = tuple(1 if axis in axes else extent for axis, extent in enumerate(shape))
    return unary(reshape, reduced, session, shape=kept)


def _reduce(
    primitive: Primitive, x: AnyTensor, axes: Axes, session: BackendSession, keepdims: bool
) -> AnyTensor:
    op, shape = primitive.name, x._spec[0]
    found = _sorted_axes(op, axes, shape)
    if keepdims is False or not as_flag(op, "keepdims", keepdims):
        return unary(primitive, x, session, axes=found)
    return with_kept_axes(unary(primitive, x, session, axes=found), shape, found, session)


def _widened(op: str, x: Tensor, s: BackendSession) -> Tensor:
    """Inexact input in the dtype that it computes in."""
    require_kind(op, x.dtype, Inexact)
    return x.cast(float32, s) if x.dtype in HALVES else x


def _narrowed(result: Tensor, x: Tensor, s: BackendSession) -> Tensor:
    return result.cast(x.dtype, s) if x.dtype in HALVES else result


def _freedom(op: str, count: int, ddof: int) -> int:
    ddof = as_int(op, "ddof", ddof)
    if ddof < 0:
        raise InvalidArgumentError(f"{op}: ddof {ddof} is negative")
    return max(count - ddof, 0)


def _dispersion(
    primitive: Primitive, x: Tensor, axes: Axes, ddof: int, keepdims: bool, s: BackendSession
) -> Tensor:
    """The variance or the standard deviation."""
    op = primitive.name
    count = math.prod(x.shape[axis] for axis in as_axes(op, axes, x.ndim))
    freedom = _freedom(op, count, ddof)
    result = _reduce(primitive, _widened(op, x, s), axes, s, keepdims)
    if freedom != count:
        ratio = count / freedom if freedom else math.inf
        result = result.mul(ratio if primitive is reductions.reduce_var else math.sqrt(ratio), s)
    return _narrowed(result, x, s)


def _p_norm(sizes: Tensor, axes: tuple[int, ...], order: float, s: BackendSession) -> Tensor:
    """The norm of magnitudes, for any order but 2."""
    if order == 0:
        return sizes.sign(s).reduce_sum(axes, s)
    if order == 1 or (order > 0 and sizes.size == 0):
        return sizes.reduce_sum(axes, s)
    extreme = sizes.reduce_max(axes, s) if order > 0 else sizes.reduce_min(axes, s)
    if math.isinf(order):
        return extreme
    # Dividing by the largest term keeps every power between 0 and 1.
    scale = extreme.is_finite(s).logical_and(extreme.gt(0, s), s).where_select(extreme, 1, s)
    powers = sizes.div(spread(scale, sizes.shape, axes, s), s).pow(order, s)
    return powers.reduce_sum(axes, s).pow(1 / order, s).mul(scale, s)


def _deviations(op: str, x: Tensor, s: BackendSession) -> Tensor:
    """Each row less its mean. A vector is one row."""
    check_rank(op, x.shape, 1, 2)
    rows = _widened(op, x, s)
    # The second pass removes what rounding the mean left behind.
    for _ in range(2):
        rows = rows.sub(rows.reduce_mean(-1, s, keepdims=True), s)
    return rows


def _gram(rows: Tensor, s: BackendSession) -> Tensor:
    return rows.dot_general_with_conj(rows, DotGeneralConfig((-1,), (-1,)), False, True, s)


class ReductionOps(TensorBase[T]):
    """The reductions of `TypedTensor`.

    `axes` is an int, a sequence, or `None` for all; `()` reduces nothing. With `keepdims` each
    reduced axis stays, with extent 1.
    """

    __slots__ = ()

    @named
    def reduce_sum(
        self: NumberTensor, axes: Axes, session: BackendSession, *, keepdims: bool = False
    ) -> NumberTensor:
        """The sum, in the dtype of x. Its error grows no faster than that of pairwise summation.

        `axes` is one axis, several, or `None` for all.

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> x.reduce_sum(0, s).to_list(), x.reduce_sum(1, s, keepdims=True).to_list()
        ([5, 7, 9], [[6], [15]])
        """
        return _reduce(reductions.reduce_sum, self, axes, session, keepdims)

    @named
    def reduce_prod(
        self: NumberTensor, axes: Axes, session: BackendSession, *, keepdims: bool = False
    ) -> NumberTensor:
        """The product, which is 1 for no elements."""
        return _reduce(reductions.reduce_prod, self, axes, session, keepdims)

    @named
    def reduce_max(
        self: RealTensor, axes: Axes, session: BackendSession, *, keepdims: bool = False
    ) -> RealTensor:
        """The greatest element, or NaN if there is one. No elements is an error."""
        return _reduce(reductions.reduce_max, self, axes, session, keepdims)

    @named
    def reduce_min(
        self: RealTensor, axes: Axes, session: BackendSession, *, keepdims: bool = False
    ) -> RealTensor:
        """The least element, or NaN if there is one. No elements is an error."""
        return _reduce(reductions.reduce_min, self, axes, session, keepdims)

    @named
    def reduce_mean(
        self: InexactTensor, axes: Axes, session: BackendSession, *, keepdims: bool = False
    ) -> InexactTensor:
        """The sum over the count, which is NaN for no elements."""
        return _reduce(reductions.reduce_mean, self, axes, session, keepdims)

    @named
    def reduce_sum_squares(
        self: FloatTensor, axes: Axes, session: BackendSession, *, keepdims: bool = False
    ) -> FloatTensor:
        """The sum of x²."""
        return _reduce(reductions.reduce_sum_squares, self, axes, session, keepdims)

    @named
    def logsumexp(
        self: FloatTensor, axes: Axes, session: BackendSession, *, keepdims: bool = False
    ) -> FloatTensor:
        """log(sum(exp(x))), which never overflows."""
        return _reduce(reductions.logsumexp, self, axes, session, keepdims)

    @named
    def reduce_all(
        self: TensorBase[bool_], axes: Axes, session: BackendSession, *, keepdims: bool = False
    ) -> TypedTensor[bool_]:
        """Whether every element is true."""
        return _reduce(reductions.reduce_all, erased(self), axes, session, keepdims)

    @named
    def reduce_any(
        self: TensorBase[bool_], axes: Axes, session: BackendSession, *, keepdims: bool = False
    ) -> TypedTensor[bool_]:
        """Whether any element is true."""
        return _reduce(reductions.reduce_any, erased(self), axes, session, keepdims)

    @named
    def count_nonzero(
        self, axes: Axes, session: BackendSession, *, keepdims: bool = False
    ) -> TypedTensor[int64]:
        """How many elements are not zero or false. NaN counts."""
        return _reduce(reductions.count_nonzero, erased(self), axes, session, keepdims)

    @overload
    def reduce_var(
        self: TensorBase[MadeOf[U]],
        axes: Axes,
        session: BackendSession,
        *,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> TypedTensor[U]: ...
    @overload
    def reduce_var(
        self: FloatTensor,
        axes: Axes,
        session: BackendSession,
        *,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> FloatTensor: ...
    @overload
    def reduce_var(
        self: TensorBase[Inexact],
        axes: Axes,
        session: BackendSession,
        *,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> Tensor: ...
    @named
    def reduce_var(
        self: Any, axes: Axes, session: BackendSession, *, ddof: int = 0, keepdims: bool = False
    ) -> Any:
        """sum(abs(x - mean)²) / (count - ddof), in the real dtype.

        >>> x = tn.TypedTensor.from_list([1, 3], tn.float64)
        >>> x.reduce_var(0, s).item(), x.reduce_var(0, s, ddof=1).item()
        (1.0, 2.0)
        """
        return _dispersion(reductions.reduce_var, self, axes, ddof, keepdims, session)

    @overload
    def reduce_std(
        self: TensorBase[MadeOf[U]],
        axes: Axes,
        session: BackendSession,
        *,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> TypedTensor[U]: ...
    @overload
    def reduce_std(
        self: FloatTensor,
        axes: Axes,
        session: BackendSession,
        *,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> FloatTensor: ...
    @overload
    def reduce_std(
        self: TensorBase[Inexact],
        axes: Axes,
        session: BackendSession,
        *,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> Tensor: ...
    @named
    def reduce_std(
        self: Any, axes: Axes, session: BackendSession, *, ddof: int = 0, keepdims: bool = False
    ) -> Any:
        """The square root of `reduce_var`."""
        return _dispersion(reductions.reduce_std, self, axes, ddof, keepdims, session)

    @overload
    def norm(
        self: TensorBase[MadeOf[U]],
        axes: Axes,
        session: BackendSession,
        *,
        ord: float = 2.0,
        keepdims: bool = False,
    ) -> TypedTensor[U]: ...
    @overload
    def norm(
        self: FloatTensor,
        axes: Axes,
        session: BackendSession,
        *,
        ord: float = 2.0,
        keepdims: bool = False,
    ) -> FloatTensor: ...
    @overload
    def norm(
        self: TensorBase[Inexact],
        axes: Axes,
        session: BackendSession,
        *,
        ord: float = 2.0,
        keepdims: bool = False,
    ) -> Tensor: ...
    @named
    def norm(
        self: Any, axes: Axes, session: BackendSession, *, ord: float = 2.0, keepdims: bool = False
    ) -> Any:
        """sum(abs(x)^ord)^(1/ord) over all of `axes` together, without overflow or underflow.

        `ord=0` counts the nonzero elements, and ±inf gives the greatest or least magnitude.

        >>> x = tn.TypedTensor.from_list([[1, 2], [2, 4]], tn.float64)
        >>> x.norm(None, s).item(), x.norm(0, s, ord=1).to_list()
        (5.0, [3.0, 6.0])
        """
        op, order = "norm", as_float("norm", "ord", ord)
        if order == 2:
            return _reduce(reductions.norm, self, axes, session, keepdims)
        if math.isnan(order):
            raise InvalidArgumentError(f"{op}: ord must not be NaN")
        found, keepdims = _sorted_axes(op, axes, self.shape), as_flag(op, "keepdims", keepdims)
        result = _p_norm(_widened(op, self, session).abs(session), found, order, session)
        result = _narrowed(result, self, session)
        return with_kept_axes(result, self.shape, found, session) if keepdims else result

    @named
    def cumsum(self: NumberTensor, axis: int, session: BackendSession) -> NumberTensor:
        """The running sum along an axis.

        y[i] = x[0] + ... + x[i].

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> x.cumsum(1, s).to_list()
        [[1, 3, 6], [4, 9, 15]]
        """
        return along(reductions.cumsum, self, axis, session)

    @named
    def cumprod(self: NumberTensor, axis: int, session: BackendSession) -> NumberTensor:
        """The running product along an axis."""
        return along(reductions.cumprod, self, axis, session)

    @named
    def cov(self: InexactTensor, session: BackendSession, *, ddof: int = 1) -> InexactTensor:
        """The covariance matrix, where each row is a variable and each column an observation.

        A vector is one variable, and gives its variance at rank 0.

        y[i, j] = Σₖ d[i, k] conj(d[j, k]) / (n - ddof), where d is x less the mean of each row.

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [6, 4, 2]], tn.float64)
        >>> x.cov(s).to_list()
        [[1.0, -2.0], [-2.0, 4.0]]
        """
        x, s = erased(self), session
        rows = _deviations("cov", x, s)
        freedom = _freedom("cov", x.shape[-1], ddof)
        return like(self, _narrowed(by_parts(lambda p: p.div(freedom, s), _gram(rows, s), s), x, s))

    @named
    def corrcoef(self: InexactTensor, session: BackendSession) -> InexactTensor:
        """Pearson's correlation of the rows, laid out as by `cov`. A constant row gives NaN."""
        x, s = erased(self), session
        rows = _deviations("corrcoef", x, s)
        lengths = rows.norm(-1, s, keepdims=True)
        gram = _gram(by_parts(lambda part: part.div(lengths, s), rows, s), s)
        return like(self, _narrowed(by_parts(lambda part: part.clamp(-1, 1, s), gram, s), x, s))
