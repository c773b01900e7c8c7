"""Kernels of reductions and running totals."""

from __future__ import annotations

import functools
import itertools
import math
import sys
from collections.abc import Callable

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import HALVES, Complex, Integer, complex128, float64
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import reductions as p
from tenferro_typed.spec import Shape, other_axes
from tenferro_typed.values import Array

from .exact import product_error, sum_error
from .planning import Maker, Table, around, by_kind, decomposed, double_dtype, fortran, widening
from .ranges import balanced, is_between, scaled

# As many terms as NumPy's own pairwise sum adds one after another.
_RUN = 16
# No row is long enough for its sum to overflow once it is scaled by 2 to this power.
_SHRINK = -64


def _sum_middle(x: Array) -> Array:
    """Sum a column-major array of three axes along the second."""
    before, length, after = x.shape
    # NumPy is pairwise only along the contiguous axis. Along another, fold in rounds.
    while before > 1 and length > _RUN:
        length, left_over = divmod(length, _RUN)
        runs = x[:, left_over:].reshape((before, length, _RUN, after), order="F")
        folded = np.add.reduce(runs, 2)
        if left_over:
            folded[:, 0] += np.add.reduce(x[:, :left_over], 1)
        x = folded
    total: Array = np.add.reduce(x, 1)
    return total


def summation(shape: Shape, axes: Shape, keepdims: bool = False) -> Callable[[Array], Array]:
    """A pairwise sum of floats or complex numbers, whose bits do not depend on strides."""
    count = math.prod(shape[axis] for axis in axes)
    leading = count == math.prod(shape[: max(axes, default=0) + 1])
    if count <= _RUN or leading or 0 in shape:
        add: Callable[..., Array] = np.add.reduce
        return lambda x: fortran(add(fortran(x), axes, keepdims=keepdims))

    steps, before, after = [], 1, math.prod(shape)
    for summed, run in itertools.groupby(range(len(shape)), axes.__contains__):
        length = math.prod(shape[axis] for axis in run)
        after //= length
        if summed:
            steps.append((before, length, after))
        else:
            before *= length
    kept = [1 if a in axes else n for a, n in enumerate(shape) if keepdims or a not in axes]

    def total(x: Array) -> Array:
        for step in steps:
            x = _sum_middle(fortran(x).reshape(step, order="F"))
        return fortran(x.reshape(kept, order="F"))

    return total


def _plain(ufunc: np.ufunc) -> Maker:
    def make(call: Call) -> Kernel:
        axes = call.params["axes"]
        return widening(call, lambda x: fortran(ufunc.reduce(fortran(x), axes, x.dtype)))

    return make


def _sum(call: Call) -> Kernel:
    return widening(call, summation(call.operands[0].shape, call.params["axes"]))


def _mean(call: Call) -> Kernel:
    total = summation(call.operands[0].shape, call.params["axes"])
    count = float(call.operands[0].size // call.result.size)

    def plain(x: Array) -> Array:
        mean = total(x)
        # Complex division would turn an infinite part into NaN.
        for part in (mean.real, mean.imag) if mean.dtype.kind == "c" else (mean,):
            part /= count
        return mean

    def kernel(x: Array) -> Array:
        mean = plain(x)
        finite = np.isfinite(mean)
        if np.count_nonzero(finite) != mean.size:
            np.copyto(mean, scaled(plain(scaled(x, _SHRINK)), -_SHRINK), where=~finite)
        return mean

    def of_everything(x: Array) -> Array:
        # A NumPy scalar is divided and tested in a fraction of the time of an array.
        mean = total(x)[()] / count
        return np.array(mean) if math.isfinite(mean) else kernel(x)

    shape, dtype = call.result
    return widening(call, kernel if shape or issubclass(dtype, Complex) else of_everything)


def _product(call: Call) -> Kernel:
    (operand,), axes = call.operands, call.params["axes"]
    order = (*other_axes(operand.ndim, axes), *axes)

    def kernel(x: Array) -> Array:
        try:
            with np.errstate(over="raise", under="raise"):
                return fortran(np.multiply.reduce(fortran(x), axes))
        except FloatingPointError:
            rows = x.transpose(order).reshape((call.result.size, -1), order="F")
            factors, exponents = balanced(rows)
            products = scaled(np.multiply.reduce(factors, 1), exponents[:, -1])
            return products.reshape(call.result.shape, order="F")

    return widening(call, kernel)


def _norm(call: Call) -> Kernel | None:
    (operand,), axes = call.operands, call.params["axes"]
    if operand.dtype in HALVES or operand.size == 0:
        return None
    total, limits = summation(operand.shape, axes), np.finfo(operand.dtype.numpy.char)
    # From here up, the squares that underflow do not show in the sum.
    least = float(limits.tiny / limits.eps)

    def kernel(x: Array) -> Array:
        squares = total(x * x)
        if is_between(least, squares):
            return fortran(np.sqrt(squares))
        power = np.frexp(np.abs(x).max(axes, keepdims=True))[1]
        return fortran(np.ldexp(np.sqrt(total(np.ldexp(x, -power) ** 2)), power.squeeze(axes)))

    return kernel


def _extreme(ufunc: np.ufunc, is_negative: np.ufunc) -> Maker:
    """`is_negative` reduces the sign bits of a slice whose extreme is zero to that zero's own."""

    def make(call: Call) -> Kernel:
        axes = call.params["axes"]

        def kernel(x: Array) -> Array:
            result = fortran(ufunc.reduce(x, axes))
            if np.count_nonzero(result) != result.size:
                zeros = np.where(is_negative.reduce(np.signbit(x), axes), -0.0, 0.0)
                np.copyto(result, zeros, where=result == 0)
            return result

        return widening(call, kernel)

    return by_kind(_plain(ufunc), floats=make)


def _compensated_sums(x: Array) -> Array:
    sums = np.add.accumulate(x, 1)
    lost = np.add.accumulate(sum_error(sums[:, :-1], x[:, 1:], sums[:, 1:]), 1)
    return _corrected(sums, lost)


def _compensated_products(x: Array) -> Array:
    products = np.multiply.accumulate(x, 1)
    later = products[:, 1:]
    drift = product_error(products[:, :-1], x[:, 1:], later) / later
    # The error of a product is itself exact only well inside the range.
    drift[~(np.abs(drift) <= 2.0**-53)] = 0
    return _corrected(products, later * np.add.accumulate(drift, 1))


def _corrected(totals: Array, lost: Array) -> Array:
    later = totals[:, 1:]
    np.add(later, lost, out=later, where=np.isfinite(lost) & (lost != 0))
    return totals


def _running_products(accumulate: Kernel, x: Array) -> Array:
    products: Array = accumulate(x)
    if is_between(sys.float_info.min, np.abs(products)):
        return products
    factors, exponents = balanced(x)
    return scaled(accumulate(factors), exponents)


def _running(ufunc: np.ufunc, compensated: dict[type, Kernel]) -> Maker:
    def make(call: Call) -> Kernel:
        shape, dtype = call.result
        folded = around(shape, call.params["axis"])
        work = (dtype if issubclass(dtype, Integer) else double_dtype(dtype)).numpy
        accumulate = compensated.get(dtype, lambda x: ufunc.accumulate(x, 1, work))
        if ufunc is np.multiply and not issubclass(dtype, Integer):
            accumulate = functools.partial(_running_products, accumulate)

        def kernel(x: Array) -> Array:
            totals = accumulate(np.asarray(x, work).reshape(folded, order="F"))
            return np.asarray(totals, dtype.numpy, "F").reshape(shape, order="F")

        return kernel

    return make


MAKERS: Table = {
    p.reduce_sum: by_kind(_plain(np.add), floats=_sum, complexes=_sum),
    p.reduce_prod: by_kind(_plain(np.multiply), floats=_product, complexes=_product),
    p.reduce_max: _extreme(np.maximum, np.logical_and),
    p.reduce_min: _extreme(np.minimum, np.logical_or),
    p.reduce_all: _plain(np.logical_and),
    p.reduce_any: _plain(np.logical_or),
    p.reduce_mean: _mean,
    p.norm: by_kind(decomposed, floats=_norm),
    p.cumsum: _running(np.add, {float64: _compensated_sums, complex128: _compensated_sums}),
    p.cumprod: _running(np.multiply, {float64: _compensated_products}),
}
