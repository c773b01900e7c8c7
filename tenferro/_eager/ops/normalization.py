"""The methods of `NormalizationOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from typing import TYPE_CHECKING

from tenferro_typed.dtypes import bool_
from tenferro_typed.tensor_base import T

from ..base import EagerBase, FloatEager

if TYPE_CHECKING:
    from ..tensor import EagerTensor


class EagerNormalizationOps(EagerBase[T]):
    """The methods of `NormalizationOps`, for `EagerTensor`."""

    __slots__ = ()

    def softmax(self: FloatEager, axis: int) -> FloatEager:
        """exp(x) / sum(exp(x)). A slice of -inf alone gives zeros; NaN or +inf in it gives NaN.

        The sum runs along `axis`.
        """
        return self._like(self._tensor.softmax(axis, self._tape))

    def log_softmax(self: FloatEager, axis: int) -> FloatEager:
        """x - log(sum(exp(x))). A slice of -inf alone gives -inf."""
        return self._like(self._tensor.log_softmax(axis, self._tape))

    def masked_softmax(self: FloatEager, mask: EagerTensor[bool_], axis: int) -> FloatEager:
        """`softmax` of the entries where `mask`, broadcast to x, is true. The rest are 0."""
        self = self._joined("masked_softmax", mask)
        return self._like(
            self._tensor.masked_softmax(self._operand("masked_softmax", mask), axis, self._tape)
        )

    def masked_log_softmax(self: FloatEager, mask: EagerTensor[bool_], axis: int) -> FloatEager:
        """`log_softmax` of the entries where `mask`, broadcast to x, is true. The rest are -inf."""
        self = self._joined("masked_log_softmax", mask)
        return self._like(
            self._tensor.masked_log_softmax(
                self._operand("masked_log_softmax", mask), axis, self._tape
            )
        )

    def layer_norm(
        self: FloatEager, axis: int, weight: FloatEager | None, bias: FloatEager | None, eps: float
    ) -> FloatEager:
        """(x - mean) / sqrt(variance + eps) * weight + bias, with the biased variance.

        `weight` and `bias` are vectors as long as the axis, or `None`.
        """
        self = self._joined("layer_norm", weight, bias)
        return self._like(
            self._tensor.layer_norm(
                axis,
                self._operand("layer_norm", weight),
                self._operand("layer_norm", bias),
                eps,
                self._tape,
            )
        )

    def rms_norm(
        self: FloatEager, axis: int, weight: FloatEager | None, bias: FloatEager | None, eps: float
    ) -> FloatEager:
        """x / sqrt(mean(x²) + eps) * weight + bias, with the arguments of `layer_norm`."""
        self = self._joined("rms_norm", weight, bias)
        return self._like(
            self._tensor.rms_norm(
                axis,
                self._operand("rms_norm", weight),
                self._operand("rms_norm", bias),
                eps,
                self._tape,
            )
        )
