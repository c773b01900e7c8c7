"""Kernels of softmax, the norms and their moments: the decompositions, with fewer calls."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import compute_dtype
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import normalization as p
from tenferro_typed.primitives.reductions import scaled_moment
from tenferro_typed.spec import Shape, TensorSpec
from tenferro_typed.values import Array

from .planning import Table, fortran, widening
from .ranges import is_between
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


def _moments(
    spec: TensorSpec, axes: Shape, centers: bool
) -> Callable[..., tuple[Array, Array, Array | None]]:
    """`scaled_moment` with the axes kept. The scale is `None` where no row needs one."""
    total, dtype = summation(spec.shape, axes, keepdims=True), compute_dtype(spec.dtype).numpy
    count, limits = np.array(math.prod(spec.shape[a] for a in axes), dtype), np.finfo(dtype.char)
    # From here up, the squares that underflow do not show in the sum.
    least, widest = float(limits.tiny / limits.eps), limits.maxexp - 8

    def plain(x: Array) -> tuple[Array, Array]:
        if centers:
            x = np.subtract(x, total(x) / count, order="F")
            # What rounding the mean left behind; it matters when the mean dwarfs the spread.
            x -= total(x) / count
        return x, total(x * x) / count

    def moments(x: Array, eps: Array | float = 0.0) -> tuple[Array, Array, Array | None]:
        deviation, moment = plain(x)
        moment += eps
        if is_between(least, moment):
            return deviation, moment, None
        size = np.maximum(np.abs(x).max(axes, keepdims=True), eps**0.5)
        scale = np.ldexp(dtype.type(1), -np.clip(np.frexp(size)[1], -widest, widest))
        deviation, moment = plain(x * scale)
        # A constant row has eps alone for its moment, which shrinking could lose.
        scale = np.where(moment == 0, np.maximum(scale, 1), scale)
        return deviation, moment + eps * scale * scale, scale

    return moments


def _scaled_moment(call: Call) -> Kernel:
    moments = _moments(call.operands[0], call.params["axes"], call.params["centers"])
    shape, dtype = call.results[1]

    def kernel(x: Array, *eps: Array) -> tuple[Array, ...]:
        deviation, moment, scale = moments(x, *eps)
        rows = (moment, np.ones(shape, dtype.numpy, "F") if scale is None else scale)
        return fortran(deviation), *[fortran(row).reshape(shape, order="F") for row in rows]

    return kernel


def _norm(call: Call) -> Kernel:
    axis = call.params["axis"]
    moments = _moments(call.result, (axis,), call.primitive is p.layer_norm)
    along_axis = (-1,) + (1,) * (call.result.ndim - axis - 1)
    affine_steps = (np.multiply, np.add)[not call.params["weighted"] :]

    def kernel(x: Array, eps: Array, *affine: Array) -> Array:
        deviation, moment, _ = moments(x, eps)
        y: Array = np.divide(deviation, np.sqrt(moment), order="F")
        for step, vector in zip(affine_steps, affine, strict=False):
            step(y, vector.reshape(along_axis), y)
        return y

    return widening(call, kernel)


MAKERS: Table = {
    p.softmax: _softmax,
    p.log_softmax: _softmax,
    p.layer_norm: _norm,
    p.rms_norm: _norm,
    scaled_moment: _scaled_moment,
}
