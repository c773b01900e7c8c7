"""Records of complex numbers and their parts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Inexact, Number, float32, float64
from tenferro_typed.errors import DTypeMismatchError, RankMismatchError
from tenferro_typed.ops import complex_parts
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Record, Sample, Tolerance, given, no_samples, refused
from .elementwise import binary, unary


def _from_parts(re: Array, im: Any) -> Array:
    # re + 1j * im would turn an infinite part into NaN.
    shape = np.shape(re + im)
    result = np.empty(shape, np.result_type(re, np.complex64))
    result.real, result.imag = re, im
    return result


def _polar(magnitude: Array, phase: Any) -> Any:
    return magnitude * np.exp(1j * np.asarray(phase, magnitude.dtype))


def _matrices(d: Draw) -> Iterator[Sample]:
    x = d.tensor()
    yield given(x if x.ndim > 1 else x.reshape(1, x.size))


def _real_operands(d: Draw) -> Iterator[Sample]:
    x, real = d.tensor(), np.array(d.tensor(None, 0.5, 3).real)
    yield given(x, real)
    yield given(x, 1.5)
    if d.ndim > 1:
        yield given(x[..., :1], real[0])


def _by_real(name: str, ufunc: np.ufunc) -> Record:
    def reference(x: Array, given: Any) -> Any:
        real = np.asarray(given, x.real.dtype)
        if x.dtype.kind != "c":
            return ufunc(x, real)
        return _from_parts(ufunc(x.real, real), ufunc(x.imag, real))

    return Record(
        name,
        Inexact,
        reference,
        _real_operands,
        edges=lambda d: [given(d.specials(0), np.array(d.specials(1).real))],
        errors=lambda d: [refused(DTypeMismatchError, d.tensor(), np.ones(d.shape, np.complex64))],
        differentiable=(0, 1),
    )


RECORDS = [
    Record(
        "adjoint",
        Number,
        lambda x: np.swapaxes(np.conj(x) if x.dtype.kind == "c" else x, 0, 1),
        _matrices,
        errors=lambda d: [refused(RankMismatchError, d.tensor((3,)))],
        differentiable=(0,),
    ),
    _by_real("mul_real", np.multiply),
    _by_real("div_real", np.divide),
    unary("conj", Number, lambda x: np.conj(x) if x.dtype.kind == "c" else x),
    unary("real", Number, np.real),
    unary("imag", Number, np.imag),
    unary("angle", Inexact, np.angle, Tolerance(4, 4)),
    binary("complex", (float32, float64), _from_parts)._replace(function=complex_parts.complex),
    binary("polar", (float32, float64), _polar, Tolerance(8), edges=no_samples)._replace(
        function=complex_parts.polar
    ),
]
