"""Records of arithmetic."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import SIGNED, Complex, Floating, Inexact, Integer, Number, Real
from tenferro_typed.errors import (
    DTypeMismatchError,
    IntegerOverflowError,
    InvalidArgumentError,
    NumericalError,
    ShapeMismatchError,
)
from tenferro_typed.primitives import math as composites
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import EXACT_BUT_FOR_ZEROS, Record, Sample, Tolerance, given, refused
from .elementwise import NONFINITE, binary, other_dtype, pairs, special_pairs, special_values, unary

_ROUNDED_ONCE = Tolerance(0, 4)


def _sum_edges(d: Draw) -> Iterator[Sample]:
    yield from special_pairs(d)
    if d.holds(Integer):
        yield refused(InvalidArgumentError, d.tensor(), 2.5)
        yield refused(IntegerOverflowError, d.tensor(), 2**64)


def _nonzero(x: Array) -> Array:
    return np.where(x == 0, np.ones_like(x), x)


def _quotients(d: Draw) -> Iterator[Sample]:
    divisor = d.tensor(None, 0.5, 3)
    if d.holds(Integer):
        # Shifted so that the quotients have every size.
        divisor = _nonzero(divisor >> d.integers(0, 8 * d.dtype.itemsize - 1, None, d.dtype))
    else:
        divisor = np.where(d.mask(), divisor, -divisor)
    return pairs(d, d.tensor(), divisor)


def _quotient_edges(d: Draw) -> Iterator[Sample]:
    if d.holds(Floating):
        yield from special_pairs(d)
        yield given(d.specials(0, [1, -1, 6]), d.specials(1, [0.1, -0.1, 0.3]))
    else:
        yield given(d.specials(0), _nonzero(d.specials(1)))
    if d.holds(Complex):
        # The squared modulus of these overflows or vanishes in complex64.
        yield given(d.specials(0, [3e20 + 4e20j, 1]), d.specials(1, [4e20 - 3e20j, 1e20j]))
        yield given(d.specials(0, [3e-25 + 4e-25j, 1]), d.specials(1, [4e-25 - 3e-25j, 1e-25j]))
    if d.holds(Integer):
        yield refused(
            NumericalError, d.tensor(), d.sprinkled(0, into=_nonzero(d.tensor()), count=1)
        )
        yield refused(NumericalError, d.tensor(), 0)


def _div(x: Array, y: Any) -> Any:
    return (x - np.fmod(x, y)) // y if x.dtype.kind in "iu" else x / y


def _powers(d: Draw) -> Iterator[Sample]:
    if d.holds(Integer):
        return pairs(d, d.tensor(), d.integers(0, 70, None, d.dtype))
    return pairs(d, d.tensor(None, 0.25, 3), d.tensor())


def _power_edges(d: Draw) -> Iterator[Sample]:
    if d.holds(Floating):
        yield from special_pairs(d)
    elif d.holds(Complex):
        yield given(d.specials(0), d.specials(1, [0, 1, 2, 3, 0.5]))
        yield given(d.specials(0, NONFINITE), d.specials(1, [0.5, -0.5, 0.5]))
    else:
        yield given(d.specials(0), d.specials(1, [0, 1, 2, 7, 127]))
    if d.dtype in SIGNED:
        exponents = d.sprinkled(-1, into=d.integers(0, 5, None, d.dtype), count=1)
        yield refused(NumericalError, d.tensor(), exponents)


def _power_scale(x: Array, y: Any) -> Any:
    # A complex power is exp(y log x), which magnifies the rounding of that product.
    growth = np.abs(y * np.log(_nonzero(x))) if x.dtype.kind == "c" else 0
    return np.abs(x**y) * (1 + growth)


def _modulus_edges(d: Draw) -> Iterator[Sample]:
    yield from special_values(d)
    if d.holds(Complex):
        large = float(np.finfo(d.tensor(()).dtype).max) ** 0.75
        yield given(d.specials(0, [(3 + 4j) * large, (3 - 4j) / large, 3e20 + 4e20j]))


def _sign(x: Array) -> Array:
    return np.where(x == 0, x, np.sign(x))


def _bounded(d: Draw) -> Iterator[Sample]:
    x, ends = d.tensor(), (d.tensor(), d.tensor())
    yield given(x, np.asarray(np.minimum(*ends)), np.asarray(np.maximum(*ends)))
    yield given(x, 1, 2)
    yield given(x, None, d.tensor(d.shape[1:]))
    yield given(x, d.tensor(()), None)


def _special_triples(d: Draw) -> Iterator[Sample]:
    yield given(d.specials(0), d.specials(1), d.specials(2))


def _unequal_triples(d: Draw) -> Iterator[Sample]:
    yield refused(ShapeMismatchError, d.tensor((2, 3)), d.tensor((2,)), d.tensor(()))
    yield refused(DTypeMismatchError, d.tensor(), d.tensor(), other_dtype(d))


def _clamp(x: Array, lower: Any, upper: Any) -> Any:
    raised = x if lower is None else np.maximum(x, lower)
    return raised if upper is None else np.minimum(raised, upper)


def _triples(d: Draw) -> Iterator[Sample]:
    yield given(d.tensor(), d.tensor(), d.tensor())
    yield given(d.tensor(), d.number(), d.tensor(d.shape[1:]))


def _fma_edges(d: Draw) -> Iterator[Sample]:
    # No product overflows, since there a fused and a plain one differ and both are allowed.
    values = [0, 1, -2.5, math.inf, -math.inf, math.nan] if d.holds(Floating) else None
    yield given(*(d.specials(operand, values) for operand in range(3)))


def _absorbing_mul(x: Array, y: Array) -> Array:
    return np.where((x == 0) | (y == 0), np.zeros_like(x), x * y)


def _real_factor_edges(d: Draw) -> Iterator[Sample]:
    yield given(d.specials(), 0.5)
    yield refused(InvalidArgumentError, d.tensor(), math.nan)
    if d.dtype in SIGNED:
        yield given(d.specials(), -2.5)
    if d.holds(Integer):
        yield refused(InvalidArgumentError, d.tensor(), 1e30)


def _scale_real(x: Array, factor: float) -> Array:
    if x.dtype.kind in "iu":
        return x * int(math.copysign(math.floor(abs(factor) + 0.5), factor))
    return x * factor


RECORDS = [
    binary("add", Number, np.add, edges=_sum_edges),
    binary("sub", Number, np.subtract, edges=_sum_edges),
    binary("mul", Number, np.multiply, _ROUNDED_ONCE, edges=_sum_edges),
    binary("div", Number, _div, _ROUNDED_ONCE, samples=_quotients, edges=_quotient_edges),
    binary("rem", Real, np.fmod, samples=_quotients, edges=_quotient_edges),
    binary("floor_div", Real, np.floor_divide, samples=_quotients, edges=_quotient_edges),
    binary("mod", Real, np.mod, samples=_quotients, edges=_quotient_edges),
    binary(
        "pow", Number, np.power, Tolerance(4, 8, _power_scale), samples=_powers, edges=_power_edges
    ),
    binary("maximum", Real, np.maximum, EXACT_BUT_FOR_ZEROS),
    binary("minimum", Real, np.minimum, EXACT_BUT_FOR_ZEROS),
    unary("neg", Number, np.negative),
    unary("abs", Number, np.abs, _ROUNDED_ONCE, edges=_modulus_edges),
    unary("sign", Number, _sign, _ROUNDED_ONCE, edges=_modulus_edges),
    unary("square", Number, np.square, _ROUNDED_ONCE),
    unary("reciprocal", Inexact, lambda x: 1 / x, _ROUNDED_ONCE, domain=(0.25, 3)),
    Record(
        "clamp",
        Real,
        _clamp,
        _bounded,
        EXACT_BUT_FOR_ZEROS,
        _special_triples,
        _unequal_triples,
        differentiable=(0, 1, 2),
    ),
    Record(
        "fma",
        Number,
        lambda x, y, z: x * y + z,
        _triples,
        Tolerance(1, 4, lambda x, y, z: np.abs(x * y) + np.abs(z), signed_zeros=False),
        _fma_edges,
        _unequal_triples,
        differentiable=(0, 1, 2),
    ),
    # Derivative rules apply this primitive; no op does.
    Record(
        "absorbing_mul",
        Inexact,
        _absorbing_mul,
        lambda d: [given(d.tensor(), d.tensor())],
        _ROUNDED_ONCE._replace(signed_zeros=False),
        special_pairs,
        differentiable=(0, 1),
        function=lambda x, y, session: session.apply(composites.absorbing_mul, x, y),
    ),
    Record(
        "scale_real",
        Number,
        _scale_real,
        lambda d: [given(d.tensor(), 2.6)],
        Tolerance(2, 2),
        _real_factor_edges,
        differentiable=(0,),
    ),
    Record(
        "scale_complex",
        Complex,
        np.multiply,
        lambda d: [given(d.tensor(), 0.3 - 1.7j)],
        _ROUNDED_ONCE,
        differentiable=(0,),
    ),
]
