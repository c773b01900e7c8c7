"""Softmax, and the norms of neural networks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..dtypes import Floating, bool_, compute_dtype, require_kind
from ..primitives import normalization
from ..spec import as_axis, check_mask
from ..tensor_base import FloatTensor, T, TensorBase
from ..values import as_finite
from .dispatch import (
    along,
    check_session,
    check_stretches,
    erased,
    like,
    named,
    operand,
    stretched,
    tensor_argument,
)

if TYPE_CHECKING:
    from ..primitive import Primitive
    from ..session import BackendSession
    from ..tensor import TypedTensor


def _masked(
    primitive: Primitive,
    x: FloatTensor,
    mask: TypedTensor[bool_],
    axis: int,
    session: BackendSession,
) -> FloatTensor:
    op = primitive.name
    check_session(op, session)
    require_kind(op, x._spec[1], Floating)
    check_mask(op, tensor_argument(op, mask).dtype)
    if mask.shape != x.shape:
        check_stretches(op, "the mask", mask.shape, x.shape)
    axis = as_axis(op, axis, x.ndim)
    return like(
        x, session.apply(primitive, erased(x), stretched(mask, x.shape, session), axis=axis)
    )


def _normalized(
    primitive: Primitive,
    x: FloatTensor,
    axis: int,
    weight: FloatTensor | None,
    bias: FloatTensor | None,
    eps: float,
    session: BackendSession,
) -> FloatTensor:
    op = primitive.name
    shape, dtype = x._spec
    require_kind(op, dtype, Floating)
    axis = as_axis(op, axis, len(shape))
    epsilon = operand(op, as_finite(op, "eps", eps, 0), compute_dtype(dtype), session)
    affine = [tensor_argument(op, vector) for vector in (weight, bias) if vector is not None]
    weighted = weight is not None
    return like(
        x, session.apply(primitive, erased(x), epsilon, *affine, axis=axis, weighted=weighted)
    )


class NormalizationOps(TensorBase[T]):
    """The ops of `TypedTensor` that normalize each slice along one axis."""

    __slots__ = ()

    @named
    def softmax(self: FloatTensor, axis: int, session: BackendSession) -> FloatTensor:
        """exp(x) / sum(exp(x)). A slice of -inf alone gives zeros; NaN or +inf in it gives NaN.

        The sum runs along `axis`.

        >>> x = tn.TypedTensor.from_list([[0, 5], [0, 5], [0, 5], [0, 5]], tn.float64)
        >>> x.softmax(0, s).to_list()
        [[0.25, 0.25], [0.25, 0.25], [0.25, 0.25], [0.25, 0.25]]
        """
        return along(normalization.softmax, self, axis, session)

    @named
    def log_softmax(self: FloatTensor, axis: int, session: BackendSession) -> FloatTensor:
        """x - log(sum(exp(x))). A slice of -inf alone gives -inf."""
        return along(normalization.log_softmax, self, axis, session)

    @named
    def masked_softmax(
        self: FloatTensor, mask: TypedTensor[bool_], axis: int, session: BackendSession
    ) -> FloatTensor:
        """`softmax` of the entries where `mask`, broadcast to x, is true. The rest are 0.

        >>> x = tn.TypedTensor.from_list([1, 9, 1], tn.float64)
        >>> x.masked_softmax(x.lt(5, s), 0, s).to_list()
        [0.5, 0.0, 0.5]
        """
        return _masked(normalization.masked_softmax, self, mask, axis, session)

    @named
    def masked_log_softmax(
        self: FloatTensor, mask: TypedTensor[bool_], axis: int, session: BackendSession
    ) -> FloatTensor:
        """`log_softmax` of the entries where `mask`, broadcast to x, is true. The rest are -inf."""
        return _masked(normalization.masked_log_softmax, self, mask, axis, session)

    @named
    def layer_norm(
        self: FloatTensor,
        axis: int,
        weight: FloatTensor | None,
        bias: FloatTensor | None,
        eps: float,
        session: BackendSession,
    ) -> FloatTensor:
        """(x - mean) / sqrt(variance + eps) * weight + bias, with the biased variance.

        `weight` and `bias` are vectors as long as the axis, or `None`.

        >>> x = tn.TypedTensor.from_list([[1, 0], [3, 8]], tn.float64)
        >>> x.layer_norm(0, None, None, 0.0, s).to_list()
        [[-1.0, -1.0], [1.0, 1.0]]
        """
        return _normalized(normalization.layer_norm, self, axis, weight, bias, eps, session)

    @named
    def rms_norm(
        self: FloatTensor,
        axis: int,
        weight: FloatTensor | None,
        bias: FloatTensor | None,
        eps: float,
        session: BackendSession,
    ) -> FloatTensor:
        """x / sqrt(mean(x²) + eps) * weight + bias, with the arguments of `layer_norm`."""
        return _normalized(normalization.rms_norm, self, axis, weight, bias, eps, session)
