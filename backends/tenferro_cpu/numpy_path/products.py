"""The kernels of `dot_general` and `paired_product`.

A column-major A B is the row-major Bᵀ Aᵀ, so NumPy is handed both operands with their axes
reversed, and its result reversed is ours. It turns a transposed view into a BLAS flag.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import Complex, Integer
from tenferro_typed.primitive import Call, call_of
from tenferro_typed.primitives import products as p
from tenferro_typed.spec import Shape
from tenferro_typed.values import Array

from ..memory_check import BLAS_BYTES, check_memory
from .planning import Table, widening

# Up to this many multiplications, the cost of the call outweighs that of the product.
_SMALL = 32**3


def _as_matrices(shape: Shape, rows: Shape, columns: Shape, batch: Shape) -> tuple[Shape, Shape]:
    """The permutation and then the shape that make an operand `[*batch, columns, rows]`."""
    stack = [shape[axis] for axis in reversed(batch) if shape[axis] > 1]
    sides = [math.prod([shape[axis] for axis in axes]) for axes in (columns, rows)]
    return (*rows, *columns, *batch)[::-1], (*stack, *sides)


def _matmul(x: Array, y: Array) -> Array:
    product: Array = np.matmul(x, y, order="C")
    return product


def _of_matrices(multiply: Callable[[Array, Array], Array], left: int, right: int) -> Kernel:
    """The kernel for two matrices that are summed over these axes, which need no reshaping."""
    return lambda x, y: multiply(y if right else y.T, x.T if left else x).T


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
    left_order, left = _as_matrices(lhs.shape, lhs_free, lhs_summed, config.lhs_batch_dims)
    right_order, right = _as_matrices(rhs.shape, rhs_summed, rhs_free, config.rhs_batch_dims)
    small = call.result.size * math.prod(lhs.shape[axis] for axis in lhs_summed) <= _SMALL
    if not small:
        check_memory("BLAS", BLAS_BYTES)
    multiply: Callable[[Array, Array], Array] = _matmul
    # `dot` is the cheaper call, but it scales by a 1 by 1 operand in a way that drops NaN.
    if small and len(left) == 2 and min(lhs.size, rhs.size) > 1:
        multiply = np.ndarray.dot
    elif issubclass(dtype, Integer) and not small:
        multiply = _integer_matmul
    backward = shape[::-1]

    def rearranging(x: Array, y: Array) -> Array:
        x, y = x.transpose(left_order).reshape(left), y.transpose(right_order).reshape(right)
        return multiply(y, x).reshape(backward).T

    kernel: Kernel = rearranging
    if lhs.ndim == rhs.ndim == len(shape) == 2 and len(pairs) == 1:
        kernel = _of_matrices(multiply, *pairs[0])
    if issubclass(dtype, Complex):
        return _conjugating(kernel, *call.params["conj"])
    return widening(call, kernel)


def _paired_product(call: Call) -> Kernel | None:
    """The decomposition's `dot_general` and view, with no program to record and replay."""
    left, right, result = labels = call.params["labels"]
    if len({*left, *right}) == len(result):
        return None
    swapped, params, order = p.as_dot_general(labels)
    operands = call.operands[::-1] if swapped else call.operands
    product = _dot_general(call_of(p.dot_general, *operands, **dict(params)))
    perm = tuple(map(order.index, result))
    if swapped:
        return lambda x, y: product(y, x).transpose(perm)
    return lambda x, y: product(x, y).transpose(perm)


MAKERS: Table = {p.dot_general: _dot_general, p.paired_product: _paired_product}
