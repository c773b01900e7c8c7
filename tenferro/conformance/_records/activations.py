"""Records of activation functions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Floating, Real
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import EXACT_BUT_FOR_ZEROS, Record, Sample, Tolerance, given
from .elementwise import unary
from .error_function import erfc, pi_like
from .math import wide_values

_CLOSE = Tolerance(4, signed_zeros=False)


def _sigmoid(x: Array) -> Any:
    decay = np.exp(-np.abs(x))
    return np.where(x > 0, 1, decay) / (1 + decay)


def _softplus(x: Array) -> Any:
    return np.logaddexp(x, 0)


def _tanh_argument(x: Array) -> Any:
    return np.sqrt(8 / pi_like(x)) * (x + x**3 * 44715 / 10**6)


def _gated(name: str, gate: Callable[[Array], Any], steepness: Callable[[Array], Any]) -> Record:
    """x gate(x). Below zero, rounding the gate's argument is magnified by `steepness(|x|)`."""

    def reference(x: Array) -> Array:
        return np.where(np.isneginf(x), 0, x * gate(x))

    def scale(x: Array) -> Any:
        size = np.clip(-x, 0, 1000)
        # A subnormal gate has fewer bits. Samples in float32 or less arrive here as float64.
        least_gate = np.finfo(np.float32 if x.dtype == np.float64 else np.float64).smallest_normal
        return np.abs(reference(x)) * (1 + steepness(size)) + size * least_gate

    return unary(name, Floating, reference, Tolerance(6, 0, scale, False), edges=wide_values)


def _slopes(d: Draw) -> Iterator[Sample]:
    yield given(d.tensor(), d.tensor())
    yield given(d.tensor(), d.tensor(d.shape[1:]))


def _leaky(x: Array, slope: Any = 0.01) -> Array:
    return np.where(x > 0, x, x * slope)


def _elu(x: Array, alpha: float = 1.0) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(x))


RECORDS = [
    unary("relu", Real, lambda x: np.maximum(x, 0), EXACT_BUT_FOR_ZEROS),
    unary("sigmoid", Floating, _sigmoid, _CLOSE, edges=wide_values),
    unary("softplus", Floating, _softplus, _CLOSE, edges=wide_values),
    _gated("silu", _sigmoid, lambda size: size),
    _gated("gelu", lambda x: erfc(-x * np.sqrt(x.dtype.type(0.5))) / 2, np.square),
    _gated("gelu_tanh", lambda x: _sigmoid(_tanh_argument(x)), _tanh_argument),
    _gated("mish", lambda x: np.tanh(_softplus(x)), lambda size: size),
    _gated("hard_swish", lambda x: np.clip(x + 3, 0, 6) / 6, np.zeros_like),
    Record(
        "leaky_relu",
        Floating,
        _leaky,
        lambda d: [given(d.tensor()), given(d.tensor(), slope=0.25)],
        _CLOSE,
        wide_values,
        differentiable=(0,),
    ),
    Record(
        "prelu",
        Floating,
        _leaky,
        _slopes,
        EXACT_BUT_FOR_ZEROS,
        lambda d: [given(d.specials(0), d.specials(1))],
        differentiable=(0, 1),
    ),
    Record(
        "elu",
        Floating,
        _elu,
        lambda d: [given(d.tensor()), given(d.tensor(), alpha=1.5)],
        Tolerance(5, signed_zeros=False),
        wide_values,
        differentiable=(0,),
    ),
]
