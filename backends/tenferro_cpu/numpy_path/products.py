"""The kernel of `dot_general`.

A column-major A B is the row-major Bᵀ Aᵀ, so NumPy is handed both operands with their axes
reversed, and its result reversed is ours. It turns a transposed view into a BLAS flag.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from operator import attrgetter, methodcaller

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import Complex, Integer
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import products as p
from tenferro_typed.spec import Shape
from tenferro_typed.values import Array

from ..memory_check import BLAS_BYTES, check_memory
from .planning import Table, widening

# Up to this many multiplications, the cost of the call outweighs that of the product.
_SMALL = 32**3


def _as_matrices(
    shape: Shape, rows: Shape, columns: Shape, batch: Shape
) -> Callable[[Array], Array]:
    """Arrange an operand as `[*batch, columns, rows]`, as a view where its strides allow."""
    order = (*rows, *columns, *batch)[::-1]
    stack = [shape[axis] for axis in reversed(batch) if shape[axis] > 1]
    target = (*stack, *(math.prod(shape[axis] for axis in axes) for axes in (columns, rows)))
    if target != tuple(shape[axis] for axis in order):
        return lambda x: x.transpose(order).reshape(target)
    return attrgetter("T") if order == (1, 0) else methodcaller("transpose", order)


def _integer_matmul(x: Array, y: Array) -> Array:
    """NumPy's integer loop is slow, so use BLAS where every partial sum is exact in float64."""
    x_size, y_size = (max(int(v.max()), -int(v.min())) for v in (x, y))
    product: Array
    if x_size * y_size * x.shape[-1] > 2**53:
        product = np.matmul(x, y, order="C")
    else:
        product = np.matmul(x.astype(np.float64), y.astype(np.float64), order="C").astype(np.int64)
    return np.asarray(product, x.dtype)


def _conjugating(kernel: Kernel, lhs_conj: bool, rhs_conj: bool) -> Kernel:
    if lhs_conj and rhs_conj:
        return lambda x, y: np.conjugate(product := kernel(x, y), product)
    if lhs_conj:
        return lambda x, y: kernel(np.conjugate(x, out=...), y)
    return (lambda x, y: kernel(x, np.conjugate(y, out=...))) if rhs_conj else kernel


def _dot_general(call: Call) -> Kernel:
    (lhs, rhs), (shape, dtype), config = call.operands, call.result, call.params["config"]
    if lhs.size == 0:
        return lambda x, y: np.zeros(shape, dtype.numpy, "F")
    lhs_free, rhs_free = p.free_axes(config, lhs.ndim, rhs.ndim)
    # The pairs may be summed in any order; the larger operand's own is likeliest to spare a copy.
    pairs = sorted(zip(*config[:2], strict=True), key=lambda pair: pair[rhs.size > lhs.size])
    lhs_summed, rhs_summed = (tuple(pair[side] for pair in pairs) for side in (0, 1))
    left = _as_matrices(lhs.shape, lhs_free, lhs_summed, config.lhs_batch_dims)
    right = _as_matrices(rhs.shape, rhs_summed, rhs_free, config.rhs_batch_dims)
    small = call.result.size * math.prod(lhs.shape[axis] for axis in lhs_summed) <= _SMALL
    if not small:
        check_memory("BLAS", BLAS_BYTES)
    matrices = lhs.ndim == rhs.ndim == len(shape) == 2 and len(pairs) == 1

    def with_dot(x: Array, y: Array) -> Array:
        product: Array = right(y).dot(left(x))
        return product.T

    def with_matmul(x: Array, y: Array) -> Array:
        product: Array = np.matmul(right(y), left(x), order="C")
        return product.T.reshape(shape, order="F")

    def with_integers(x: Array, y: Array) -> Array:
        return _integer_matmul(right(y), left(x)).T.reshape(shape, order="F")

    kernel: Kernel = with_matmul
    # `dot` is the cheaper call, but it scales by a 1 by 1 operand in a way that drops NaN.
    if small and matrices and min(lhs.size, rhs.size) > 1:
        kernel = (lambda x, y: y.T.dot(x.T).T) if pairs == [(1, 0)] else with_dot
    elif issubclass(dtype, Integer) and not small:
        kernel = with_integers
    if issubclass(dtype, Complex):
        return _conjugating(kernel, *call.params["conj"])
    return widening(call, kernel)


MAKERS: Table = {p.dot_general: _dot_general}
