"""Stacks of matrix products, on cuBLAS."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
from cupy import cuda

from tenferro_typed.dtypes import (
    DType,
    bfloat16,
    complex64,
    complex128,
    compute_dtype,
    float16,
    float32,
    float64,
    real_dtype,
)

from .device import Queue
from .launching import Launch

MAX_EXTENT = 2**31 - 1
"""cuBLAS takes extents and leading dimensions as C ints."""

# cublasOperation_t
PLAIN, TRANSPOSED, ADJOINT = 0, 1, 2
# cudaDataType
DATA_TYPES: dict[DType, int] = {
    float32: 0,
    float64: 1,
    float16: 2,
    complex64: 4,
    complex128: 5,
    bfloat16: 14,
}
# CUBLAS_COMPUTE_32F and CUBLAS_COMPUTE_64F, which never use TF32.
_COMPUTE_32F, _COMPUTE_64F = 68, 70
_DEFAULT_ALGORITHM = -1
# CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION: a split sum of halves stays in float32.
_FULL_PRECISION_SUMS = 16


class Matrices(NamedTuple):
    """How cuBLAS reads an operand. Steps are in elements."""

    operation: int
    leading: int
    batch_step: int


@functools.cache
def handle_of(queue: Queue) -> int:
    """The queue's own cuBLAS handle, which reads alpha and beta from the host."""
    handle = queue.device.set_up("cuBLAS", lambda: cuda.cublas.create())
    cuda.cublas.setMathMode(handle, _FULL_PRECISION_SUMS)
    return handle


def multiplier(
    queue: Queue, dtype: DType, sizes: tuple[int, int, int, int], a: Matrices, b: Matrices
) -> Launch:
    """Takes the addresses of A, B and a compact C = A B, for `sizes` of m, n, k and a batch."""
    handle, cublas, kind = handle_of(queue), cuda.cublas, DATA_TYPES[dtype]
    call = queue.call_library
    m, n, k, batch = sizes
    head = handle, a.operation, b.operation, m, n, k
    how = _COMPUTE_64F if real_dtype(dtype) is float64 else _COMPUTE_32F, _DEFAULT_ALGORITHM
    one, zero = (factor.ctypes.data for factor in factors(compute_dtype(dtype)))

    def single(x: int, y: int, z: int) -> None:
        left, right = (x, kind, a.leading), (y, kind, b.leading)
        call(cublas.gemmEx, *head, one, *left, *right, zero, z, kind, m, *how)

    def batched(x: int, y: int, z: int) -> None:
        left, right = (x, kind, a.leading, a.batch_step), (y, kind, b.leading, b.batch_step)
        result = z, kind, m, m * n
        call(cublas.gemmStridedBatchedEx, *head, one, *left, *right, zero, *result, batch, *how)

    return single if batch == 1 else batched


@functools.cache
def factors(dtype: DType) -> tuple[np.ndarray, np.ndarray]:
    """Alpha and beta. cuBLAS takes their addresses, which the cache keeps valid."""
    return np.ones(1, dtype.numpy), np.zeros(1, dtype.numpy)
