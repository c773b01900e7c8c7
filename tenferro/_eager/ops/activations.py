"""The methods of `ActivationOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from tenferro_typed.tensor_base import T

from ..base import EagerBase, FloatEager, RealEager


class EagerActivationOps(EagerBase[T]):
    """The methods of `ActivationOps`, for `EagerTensor`."""

    __slots__ = ()

    def sigmoid(self: FloatEager) -> FloatEager:
        """1 / (1 + exp(-x)), with full relative accuracy in the negative tail."""
        return self._like(self._tensor.sigmoid(self._tape))

    def silu(self: FloatEager) -> FloatEager:
        """x sigmoid(x)."""
        return self._like(self._tensor.silu(self._tape))

    def softplus(self: FloatEager) -> FloatEager:
        """log(1 + exp(x)), which never overflows."""
        return self._like(self._tensor.softplus(self._tape))

    def gelu(self: FloatEager) -> FloatEager:
        """x Φ(x), where Φ is the normal distribution function."""
        return self._like(self._tensor.gelu(self._tape))

    def gelu_tanh(self: FloatEager) -> FloatEager:
        """x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2, the approximation of `gelu` in GPT-2."""
        return self._like(self._tensor.gelu_tanh(self._tape))

    def mish(self: FloatEager) -> FloatEager:
        """x tanh(softplus(x))."""
        return self._like(self._tensor.mish(self._tape))

    def hard_swish(self: FloatEager) -> FloatEager:
        """x clamp(x + 3, 0, 6) / 6."""
        return self._like(self._tensor.hard_swish(self._tape))

    def relu(self: RealEager) -> RealEager:
        """max(x, 0). NaN passes through."""
        return self._like(self._tensor.relu(self._tape))

    def leaky_relu(self: FloatEager, *, slope: float = 0.01) -> FloatEager:
        """x above zero, and `slope` x elsewhere."""
        return self._like(self._tensor.leaky_relu(self._tape, slope=slope))

    def prelu(self: FloatEager, slope: FloatEager | float) -> FloatEager:
        """`leaky_relu` with a tensor of slopes, which broadcasts against x."""
        self = self._joined("prelu", slope)
        return self._like(self._tensor.prelu(self._operand("prelu", slope), self._tape))

    def elu(self: FloatEager, *, alpha: float = 1.0) -> FloatEager:
        """x above zero, and `alpha` (exp(x) - 1) elsewhere."""
        return self._like(self._tensor.elu(self._tape, alpha=alpha))
