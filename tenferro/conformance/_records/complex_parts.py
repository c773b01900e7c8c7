"""Records of complex numbers and their parts."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenferro_typed.dtypes import Inexact, Number, float32, float64
from tenferro_typed.ops import complex_parts
from tenferro_typed.values import Array

from .._record import Tolerance, no_samples
from .elementwise import binary, unary


def _from_parts(re: Array, im: Any) -> Array:
    # re + 1j * im would turn an infinite part into NaN.
    shape = np.shape(re + im)
    result = np.empty(shape, np.result_type(re, np.complex64))
    result.real, result.imag = re, im
    return result


def _polar(magnitude: Array, phase: Any) -> Any:
    return magnitude * np.exp(1j * np.asarray(phase, magnitude.dtype))


RECORDS = [
    unary("conj", Number, lambda x: np.conj(x) if x.dtype.kind == "c" else x),
    unary("real", Number, np.real),
    unary("imag", Number, np.imag),
    unary("angle", Inexact, np.angle, Tolerance(4, 4)),
    binary("complex", (float32, float64), _from_parts)._replace(function=complex_parts.complex),
    binary("polar", (float32, float64), _polar, Tolerance(8), edges=no_samples)._replace(
        function=complex_parts.polar
    ),
]
