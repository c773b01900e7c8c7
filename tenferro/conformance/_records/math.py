"""Records of transcendental functions and rounding."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Complex, Floating, Inexact, Real
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Record, Sample, Tolerance, given
from .elementwise import TRANSCENDENTAL, binary, pairs, unary
from .error_function import erf, erfc

_POSITIVE = (0.125, 6.0)
_INSIDE_ONE = (-0.875, 0.875)


def wide_values(d: Draw) -> Iterator[Sample]:
    """The awkward values, then both signs at sizes from 2^-20 to 2^12, where ranges are reduced."""
    yield given(d.specials())
    if d.holds(Floating):
        sizes = np.exp2(d.rng.uniform(-20, 12, d.shape))
        yield given(d.array(np.where(d.mask(), sizes, -sizes)))


def _saturating(d: Draw) -> Iterator[Sample]:
    yield from wide_values(d)
    if d.holds(Complex):
        yield given(d.specials(0, [800 + 1j, -800 + 1j, 1 + 800j, 1 - 800j]))


def _halfway(d: Draw) -> Iterator[Sample]:
    yield from wide_values(d)
    if d.holds(Floating):
        yield given(d.specials(0, [0.5 - 2.0**-25, 0.5 - 2.0**-54, 1.5, -1.5, 3.5, 1023.5, -0.25]))


def _expm1(x: Array) -> Any:
    if x.dtype.kind != "c":
        return np.expm1(x)
    real = np.expm1(x.real) * np.cos(x.imag) - 2 * np.sin(x.imag / 2) ** 2
    return real + 1j * np.exp(x.real) * np.sin(x.imag)


def _log1p(x: Array) -> Any:
    if x.dtype.kind != "c":
        return np.log1p(x)
    # NumPy's complex log1p is log(1 + x), which loses a small x.
    near = np.log1p(x.real * (2 + x.real) + x.imag**2) / 2 + 1j * np.angle(1 + x)
    return np.where(np.abs(x) < 0.5, near, np.log(1 + x))


def _logaddexp_scale(x: Array, y: Any) -> Any:
    """The maximum and the correction can cancel, and the correction inherits the gap's error."""
    gap = np.nan_to_num(np.abs(x - y))
    return np.abs(np.maximum(x, y)) + np.exp(-gap) * (1 + gap)


def _nextafter(x: Array, y: Any) -> Any:
    """NumPy gives x for equal operands of float16, and so the wrong one of two zeros."""
    goal = np.asarray(y, x.dtype)
    return np.where(x == goal, goal, np.nextafter(x, goal))


def _off_the_cut(d: Draw) -> Iterator[Sample]:
    height = d.tensor(None, 0.25, 3)
    return pairs(d, np.where(d.mask(), height, -height))


def _function(
    name: str, reference: Callable[..., Any], domain: tuple[float, float] = (-3, 3)
) -> Record:
    return unary(name, Inexact, reference, TRANSCENDENTAL, domain=domain, edges=wide_values)


RECORDS = [
    _function("exp", np.exp),
    _function("expm1", _expm1),
    _function("log", np.log, _POSITIVE),
    _function("log2", np.log2, _POSITIVE),
    _function("log10", np.log10, _POSITIVE),
    _function("log1p", _log1p, (-0.875, 3)),
    _function("sqrt", np.sqrt, _POSITIVE),
    _function("rsqrt", lambda x: 1 / np.sqrt(x), _POSITIVE),
    _function("sin", np.sin),
    _function("cos", np.cos),
    unary("tan", Inexact, np.tan, TRANSCENDENTAL, domain=(-1.25, 1.25), edges=_saturating),
    _function("asin", np.arcsin, _INSIDE_ONE),
    _function("acos", np.arccos, _INSIDE_ONE),
    _function("atan", np.arctan, _INSIDE_ONE),
    _function("sinh", np.sinh),
    _function("cosh", np.cosh),
    unary("tanh", Inexact, np.tanh, TRANSCENDENTAL, domain=(-1.25, 1.25), edges=_saturating),
    _function("asinh", np.arcsinh, _INSIDE_ONE),
    _function("acosh", np.arccosh, (1.125, 6)),
    _function("atanh", np.arctanh, _INSIDE_ONE),
    unary("erf", Floating, erf, TRANSCENDENTAL, edges=wide_values),
    unary("erfc", Floating, erfc, TRANSCENDENTAL, edges=wide_values),
    binary("atan2", Floating, np.arctan2, TRANSCENDENTAL, samples=_off_the_cut),
    binary("logaddexp", Floating, np.logaddexp, Tolerance(4, 0, _logaddexp_scale, False)),
    binary("hypot", Floating, np.hypot, Tolerance(2)),
    binary("copysign", Floating, np.copysign),
    binary("nextafter", Floating, _nextafter),
    unary("signbit", Floating, np.signbit, differentiable=()),
    unary("floor", Real, np.floor, edges=_halfway),
    unary("ceil", Real, np.ceil, edges=_halfway),
    unary("round", Real, np.round, edges=_halfway),
    unary("trunc", Real, np.trunc, edges=_halfway),
]
