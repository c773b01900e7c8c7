"""The reductions, scans, sorts and normalizations of `Along`."""

# Written by tools/generate.py. Change the op itself, and run that again.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from typing import Any, Generic, overload

from tenferro_typed.dtypes import Floating, Inexact, MadeOf, Number, Real, Scalar, bool_, int64
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor_base import T, U

from ._base import Picked, Within
from ._labels import A, X
from ._tensor import Named, labelled


class AlongOps(Picked[T], Generic[T, A, X]):
    """The reductions, scans, sorts and normalizations of `Along`."""

    __slots__ = ()

    def reverse(self: Picked[Scalar], session: BackendSession) -> Named[T, A | X]:
        """`TypedTensor.reverse` along the picked axes."""
        return labelled(self._tensor.reverse(self._at, session), self._labels)

    def softmax(self: Picked[Floating], session: BackendSession) -> Named[T, A | X]:
        """`TypedTensor.softmax` along the picked axes."""
        return labelled(self._tensor.softmax(self._axis("softmax"), session), self._labels)

    def log_softmax(self: Picked[Floating], session: BackendSession) -> Named[T, A | X]:
        """`TypedTensor.log_softmax` along the picked axes."""
        return labelled(self._tensor.log_softmax(self._axis("log_softmax"), session), self._labels)

    def masked_softmax(
        self: Picked[Floating], mask: Within[bool_, A | X], session: BackendSession
    ) -> Named[T, A | X]:
        """`TypedTensor.masked_softmax` along the picked axes."""
        return labelled(
            self._tensor.masked_softmax(
                self._operand("masked_softmax", mask, session),
                self._axis("masked_softmax"),
                session,
            ),
            self._labels,
        )

    def masked_log_softmax(
        self: Picked[Floating], mask: Within[bool_, A | X], session: BackendSession
    ) -> Named[T, A | X]:
        """`TypedTensor.masked_log_softmax` along the picked axes."""
        return labelled(
            self._tensor.masked_log_softmax(
                self._operand("masked_log_softmax", mask, session),
                self._axis("masked_log_softmax"),
                session,
            ),
            self._labels,
        )

    def layer_norm(
        self: Picked[Floating],
        weight: Named[T, A] | None,
        bias: Named[T, A] | None,
        eps: float,
        session: BackendSession,
    ) -> Named[T, A | X]:
        """`TypedTensor.layer_norm` along the picked axes."""
        return labelled(
            self._tensor.layer_norm(
                self._axis("layer_norm"),
                self._vector("layer_norm", weight),
                self._vector("layer_norm", bias),
                eps,
                session,
            ),
            self._labels,
        )

    def rms_norm(
        self: Picked[Floating],
        weight: Named[T, A] | None,
        bias: Named[T, A] | None,
        eps: float,
        session: BackendSession,
    ) -> Named[T, A | X]:
        """`TypedTensor.rms_norm` along the picked axes."""
        return labelled(
            self._tensor.rms_norm(
                self._axis("rms_norm"),
                self._vector("rms_norm", weight),
                self._vector("rms_norm", bias),
                eps,
                session,
            ),
            self._labels,
        )

    def argmax(self: Picked[Real | bool_], session: BackendSession) -> Named[int64, X]:
        """`TypedTensor.argmax` along the picked axes."""
        return labelled(self._tensor.argmax(self._axis("argmax"), session), self._rest)

    def argmin(self: Picked[Real | bool_], session: BackendSession) -> Named[int64, X]:
        """`TypedTensor.argmin` along the picked axes."""
        return labelled(self._tensor.argmin(self._axis("argmin"), session), self._rest)

    def sort(
        self: Picked[Real | bool_], session: BackendSession, *, descending: bool = False
    ) -> Named[T, A | X]:
        """`TypedTensor.sort` along the picked axes."""
        return labelled(
            self._tensor.sort(self._axis("sort"), session, descending=descending), self._labels
        )

    def argsort(
        self: Picked[Real | bool_], session: BackendSession, *, descending: bool = False
    ) -> Named[int64, A | X]:
        """`TypedTensor.argsort` along the picked axes."""
        return labelled(
            self._tensor.argsort(self._axis("argsort"), session, descending=descending),
            self._labels,
        )

    def sum(self: Picked[Number], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.reduce_sum` along the picked axes."""
        return labelled(self._tensor.reduce_sum(self._at, session), self._rest)

    def prod(self: Picked[Number], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.reduce_prod` along the picked axes."""
        return labelled(self._tensor.reduce_prod(self._at, session), self._rest)

    def max(self: Picked[Real], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.reduce_max` along the picked axes."""
        return labelled(self._tensor.reduce_max(self._at, session), self._rest)

    def min(self: Picked[Real], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.reduce_min` along the picked axes."""
        return labelled(self._tensor.reduce_min(self._at, session), self._rest)

    def mean(self: Picked[Inexact], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.reduce_mean` along the picked axes."""
        return labelled(self._tensor.reduce_mean(self._at, session), self._rest)

    def sum_squares(self: Picked[Floating], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.reduce_sum_squares` along the picked axes."""
        return labelled(self._tensor.reduce_sum_squares(self._at, session), self._rest)

    def logsumexp(self: Picked[Floating], session: BackendSession) -> Named[T, X]:
        """`TypedTensor.logsumexp` along the picked axes."""
        return labelled(self._tensor.logsumexp(self._at, session), self._rest)

    def all(self: Picked[bool_], session: BackendSession) -> Named[bool_, X]:
        """`TypedTensor.reduce_all` along the picked axes."""
        return labelled(self._tensor.reduce_all(self._at, session), self._rest)

    def any(self: Picked[bool_], session: BackendSession) -> Named[bool_, X]:
        """`TypedTensor.reduce_any` along the picked axes."""
        return labelled(self._tensor.reduce_any(self._at, session), self._rest)

    def count_nonzero(self: Picked[Scalar], session: BackendSession) -> Named[int64, X]:
        """`TypedTensor.count_nonzero` along the picked axes."""
        return labelled(self._tensor.count_nonzero(self._at, session), self._rest)

    @overload
    def var(self: Picked[MadeOf[U]], session: BackendSession, *, ddof: int = 0) -> Named[U, X]: ...
    @overload
    def var(self: Picked[Floating], session: BackendSession, *, ddof: int = 0) -> Named[T, X]: ...
    @overload
    def var(self: Picked[Inexact], session: BackendSession, *, ddof: int = 0) -> Named[Any, X]: ...
    def var(self: Picked[Any], session: BackendSession, *, ddof: int = 0) -> Any:
        """`TypedTensor.reduce_var` along the picked axes."""
        return labelled(self._tensor.reduce_var(self._at, session, ddof=ddof), self._rest)

    @overload
    def std(self: Picked[MadeOf[U]], session: BackendSession, *, ddof: int = 0) -> Named[U, X]: ...
    @overload
    def std(self: Picked[Floating], session: BackendSession, *, ddof: int = 0) -> Named[T, X]: ...
    @overload
    def std(self: Picked[Inexact], session: BackendSession, *, ddof: int = 0) -> Named[Any, X]: ...
    def std(self: Picked[Any], session: BackendSession, *, ddof: int = 0) -> Any:
        """`TypedTensor.reduce_std` along the picked axes."""
        return labelled(self._tensor.reduce_std(self._at, session, ddof=ddof), self._rest)

    @overload
    def norm(
        self: Picked[MadeOf[U]], session: BackendSession, *, ord: float = 2.0
    ) -> Named[U, X]: ...
    @overload
    def norm(
        self: Picked[Floating], session: BackendSession, *, ord: float = 2.0
    ) -> Named[T, X]: ...
    @overload
    def norm(
        self: Picked[Inexact], session: BackendSession, *, ord: float = 2.0
    ) -> Named[Any, X]: ...
    def norm(self: Picked[Any], session: BackendSession, *, ord: float = 2.0) -> Any:
        """`TypedTensor.norm` along the picked axes."""
        return labelled(self._tensor.norm(self._at, session, ord=ord), self._rest)

    def cumsum(self: Picked[Number], session: BackendSession) -> Named[T, A | X]:
        """`TypedTensor.cumsum` along the picked axes."""
        return labelled(self._tensor.cumsum(self._axis("cumsum"), session), self._labels)

    def cumprod(self: Picked[Number], session: BackendSession) -> Named[T, A | X]:
        """`TypedTensor.cumprod` along the picked axes."""
        return labelled(self._tensor.cumprod(self._axis("cumprod"), session), self._labels)
