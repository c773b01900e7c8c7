"""Kernels of softmax and the norms: their decompositions, with fewer calls and temporaries."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import compute_dtype
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import normalization as p
from tenferro_typed.values import Array

from .planning import Table, widening
from .reductions import summation


def _total(call: Call) -> Callable[[Array], Array]:
    return summation(call.result.shape, (call.params["axis"],), keepdims=True)


def _softmax(call: Call) -> Kernel:
    axis, total = call.params["axis"], _total(call)
    # With these two floors, a slice of -inf alone is shifted by a number and divided by 1.
    dtype = compute_dtype(call.result.dtype).numpy
    lowest, one = np.nextafter(np.array(-np.inf, dtype), 0), np.ones((), dtype)

    def shifted(x: Array) -> Array:
        top = np.maximum.reduce(x, axis, keepdims=True, initial=lowest)
        result: Array = np.subtract(x, top, order="F")
        return result

    def softmax(x: Array) -> Array:
        y = shifted(x)
        np.exp(y, y)
        y /= np.maximum(total(y), one)
        return y

    def log_softmax(x: Array) -> Array:
        y = shifted(x)
        y -= np.log(np.maximum(total(np.exp(y)), one))
        return y

    return widening(call, softmax if call.primitive is p.softmax else log_softmax)


def _norm(call: Call) -> Kernel:
    shape, axis, total = call.result.shape, call.params["axis"], _total(call)
    count = np.array(shape[axis], compute_dtype(call.result.dtype).numpy)
    along_axis = (-1,) + (1,) * (len(shape) - axis - 1)
    affine_steps = (np.multiply, np.add)[not call.params["weighted"] :]
    centers = call.primitive is p.layer_norm

    def kernel(x: Array, eps: Array, *affine: Array) -> Array:
        if centers:
            x = np.subtract(x, total(x) / count, order="F")
            # What rounding the mean left behind; it matters when the mean dwarfs the spread.
            x -= total(x) / count
        y: Array = np.divide(x, np.sqrt(total(x * x) / count + eps), order="F")
        for step, vector in zip(affine_steps, affine, strict=False):
            step(y, vector.reshape(along_axis), y)
        return y

    return widening(call, kernel)


MAKERS: Table = {
    p.softmax: _softmax,
    p.log_softmax: _softmax,
    p.layer_norm: _norm,
    p.rms_norm: _norm,
}
