"""Activation functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..dtypes import Floating, require_kind
from ..primitives import activations
from ..tensor_base import FloatTensor, RealTensor, T, TensorBase
from ..values import as_float
from .dispatch import binary, named, unary

if TYPE_CHECKING:
    from ..session import BackendSession


class ActivationOps(TensorBase[T]):
    """The activation functions of `TypedTensor`."""

    __slots__ = ()

    def sigmoid(self: FloatTensor, session: BackendSession) -> FloatTensor:
        """1 / (1 + exp(-x)), with full relative accuracy in the negative tail."""
        return unary(activations.sigmoid, self, session)

    def silu(self: FloatTensor, session: BackendSession) -> FloatTensor:
        """x sigmoid(x)."""
        return unary(activations.silu, self, session)

    def softplus(self: FloatTensor, session: BackendSession) -> FloatTensor:
        """log(1 + exp(x)), which never overflows."""
        return unary(activations.softplus, self, session)

    def gelu(self: FloatTensor, session: BackendSession) -> FloatTensor:
        """x Φ(x), where Φ is the normal distribution function."""
        return unary(activations.gelu, self, session)

    def gelu_tanh(self: FloatTensor, session: BackendSession) -> FloatTensor:
        """x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2, the approximation of `gelu` in GPT-2."""
        return unary(activations.gelu_tanh, self, session)

    def mish(self: FloatTensor, session: BackendSession) -> FloatTensor:
        """x tanh(softplus(x))."""
        return unary(activations.mish, self, session)

    def hard_swish(self: FloatTensor, session: BackendSession) -> FloatTensor:
        """x clamp(x + 3, 0, 6) / 6."""
        return unary(activations.hard_swish, self, session)

    def relu(self: RealTensor, session: BackendSession) -> RealTensor:
        """max(x, 0). NaN passes through."""
        return unary(activations.relu, self, session)

    @named
    def leaky_relu(
        self: FloatTensor, session: BackendSession, *, slope: float = 0.01
    ) -> FloatTensor:
        """x above zero, and `slope` x elsewhere."""
        require_kind("leaky_relu", self._spec.dtype, Floating)
        return binary(activations.prelu, self, as_float("leaky_relu", "slope", slope), session)

    def prelu(
        self: FloatTensor, slope: FloatTensor | float, session: BackendSession
    ) -> FloatTensor:
        """`leaky_relu` with a tensor of slopes, which broadcasts against x."""
        require_kind("prelu", self._spec.dtype, Floating)
        return binary(activations.prelu, self, slope, session)

    def elu(self: FloatTensor, session: BackendSession, *, alpha: float = 1.0) -> FloatTensor:
        """x above zero, and `alpha` (exp(x) - 1) elsewhere."""
        require_kind("elu", self._spec.dtype, Floating)
        return binary(activations.elu, self, as_float("elu", "alpha", alpha), session)
