"""Activation functions, as composites."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ..dtypes import Floating, Real
from . import elementwise
from .composing import widened
from .elementwise import elementwise_composite

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor


def _decay(x: Tensor, s: BackendSession) -> Tensor:
    """exp(-|x|), which cannot overflow."""
    return s.apply(elementwise.abs, x).neg(s).exp(s)


def _gated(x: Tensor, gate: Tensor, s: BackendSession) -> Tensor:
    """x times a gate that closes as x falls. At -inf this is the limit, not inf times 0."""
    return x.eq(-math.inf, s).where_select(-0.0, x.mul(gate, s), s)


@elementwise_composite(Floating)
@widened
def sigmoid(s: BackendSession, x: Tensor) -> Tensor:
    """1 / (1 + exp(-x))."""
    decay = _decay(x, s)
    return x.gt(0, s).where_select(1, decay, s).div(decay.add(1, s), s)


@elementwise_composite(Floating)
@widened
def silu(s: BackendSession, x: Tensor) -> Tensor:
    """x sigmoid(x)."""
    return _gated(x, x.sigmoid(s), s)


@elementwise_composite(Floating)
@widened
def softplus(s: BackendSession, x: Tensor) -> Tensor:
    """max(x, 0) + log1p(exp(-|x|))."""
    return x.maximum(0, s).add(_decay(x, s).log1p(s), s)


@elementwise_composite(Floating)
@widened
def gelu(s: BackendSession, x: Tensor) -> Tensor:
    """x erfc(-x / sqrt(2)) / 2. The form with 1 + erf cancels in the negative tail."""
    return _gated(x, x.mul(-math.sqrt(0.5), s).erfc(s).mul(0.5, s), s)


@elementwise_composite(Floating)
@widened
def gelu_tanh(s: BackendSession, x: Tensor) -> Tensor:
    """x sigmoid(2u), which equals x (1 + tanh(u)) / 2 without its cancellation."""
    cubic = x.square(s).mul(0.044715, s).add(1, s).mul(x, s)
    return _gated(x, cubic.mul(math.sqrt(8 / math.pi), s).sigmoid(s), s)


@elementwise_composite(Floating)
@widened
def mish(s: BackendSession, x: Tensor) -> Tensor:
    """x tanh(softplus(x))."""
    return _gated(x, x.softplus(s).tanh(s), s)


@elementwise_composite(Floating)
@widened
def hard_swish(s: BackendSession, x: Tensor) -> Tensor:
    """x clamp(x + 3, 0, 6) / 6."""
    return _gated(x, x.add(3, s).clamp(0, 6, s).div(6, s), s)


@elementwise_composite(Real)
def relu(s: BackendSession, x: Tensor) -> Tensor:
    """max(x, 0)."""
    return x.maximum(0, s)


@elementwise_composite(Floating)
def prelu(s: BackendSession, x: Tensor, slope: Tensor) -> Tensor:
    """x above zero, slope x elsewhere."""
    return x.gt(0, s).where_select(x, x.mul(slope, s), s)


@elementwise_composite(Floating)
@widened
def elu(s: BackendSession, x: Tensor, alpha: Tensor) -> Tensor:
    """x above zero, alpha expm1(x) elsewhere."""
    return x.gt(0, s).where_select(x, x.expm1(s).mul(alpha, s), s)
