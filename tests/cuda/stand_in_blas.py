"""A stand-in for `cupy.cuda.cublas`, which refuses what cuBLAS's documentation refuses."""

import ctypes

import ml_dtypes
import numpy as np
import scipy.linalg

from .stand_in import current_stream, device_bytes, integers, runtime
from .stand_in_solver import factor_lu, matrix, pointers, spoil_small_pivots, typed

# For each cudaDataType: its dtype, that of alpha and beta, and the compute type with no TF32.
_TYPES = {
    0: (np.float32, np.float32, 68),
    1: (np.float64, np.float64, 70),
    2: (np.float16, np.float32, 68),
    4: (np.complex64, np.complex64, 68),
    5: (np.complex128, np.complex128, 70),
    14: (ml_dtypes.bfloat16, np.float32, 68),
}
_handles = []
calls = []


def create():
    _handles.append({"device": runtime.getDevice()})
    return len(_handles)


def setMathMode(handle, mode):
    _handles[handle - 1]["mode"] = mode


def _stack(pointer, dtype, operation, shape, leading, step, writes=False):
    """`[batch, rows, columns]` as the product sees it."""
    (batch, rows, columns), itemsize = shape, np.dtype(dtype).itemsize
    rows, columns = (columns, rows) if operation else (rows, columns)
    assert operation in (0, 1, 2) and leading >= rows and step >= 0 and pointer % itemsize == 0
    span = (batch - 1) * step + (columns - 1) * leading + rows
    memory = device_bytes(current_stream(), pointer, span * itemsize, writes)
    strides = step * itemsize, itemsize, leading * itemsize
    stored = np.ndarray((batch, rows, columns), dtype, memory, 0, strides)
    return stored if not operation else stored.mT.conj() if operation == 2 else stored.mT


def gemmStridedBatchedEx(
    handle, transa, transb, m, n, k, alpha, A, Atype, lda, strideA, B, Btype, ldb, strideB,
    beta, C, Ctype, ldc, strideC, batchCount, computeType, algo,
):  # fmt: skip
    integers(m, n, k, lda, ldb, ldc, batchCount, bits=32)
    integers(alpha, A, strideA, B, strideB, beta, C, strideC)
    assert _handles[handle - 1] == {"device": runtime.getDevice(), "mode": 16}
    dtype, work, compute = _TYPES[Atype]
    assert Atype == Btype == Ctype and (computeType, algo) == (compute, -1)
    assert batchCount == 1 or strideC >= ldc * n, "the results overlap"
    scale, kept = (np.frombuffer(ctypes.string_at(at, work().nbytes), work) for at in (alpha, beta))
    assert (scale, kept) == (1, 0)
    a = _stack(A, dtype, transa, (batchCount, m, k), lda, strideA).astype(work)
    b = _stack(B, dtype, transb, (batchCount, k, n), ldb, strideB).astype(work)
    _stack(C, dtype, 0, (batchCount, m, n), ldc, strideC, writes=True)[...] = a @ b
    calls.append((transa, transb, m, n, k, batchCount))


def gemmEx(
    handle, transa, transb, m, n, k, alpha, A, Atype, lda, B, Btype, ldb, beta, C, Ctype, ldc,
    computeType, algo,
):  # fmt: skip
    operands = A, Atype, lda, 0, B, Btype, ldb, 0, beta, C, Ctype, ldc, 0
    gemmStridedBatchedEx(handle, transa, transb, m, n, k, alpha, *operands, 1, computeType, algo)


def _check_handle(handle):
    assert _handles[handle - 1]["device"] == runtime.getDevice()


routine = typed(globals(), _check_handle)


@routine
def _getrfBatched(dtype, handle, n, Aarray, lda, PivotArray, infoArray, batchSize):
    for entry, A in enumerate(pointers(Aarray, batchSize)):
        factor_lu(dtype, n, n, A, lda, PivotArray + 4 * n * entry, infoArray + 4 * entry)


@routine
def _trsm(dtype, handle, side, uplo, trans, diag, m, n, alpha, Aarray, lda, Barray, ldb):
    assert side == 0 and uplo in (0, 1) and trans in (0, 1, 2) and diag in (0, 1)
    scale = np.frombuffer(ctypes.string_at(alpha, dtype().nbytes), dtype)[0]
    a, b = matrix(Aarray, dtype, m, m, lda, writes=False), matrix(Barray, dtype, m, n, ldb)
    solve = scipy.linalg.get_blas_funcs("trsm", dtype=dtype)
    b[...] = solve(scale, a, b, lower=not uplo, trans_a=trans, diag=diag)
    if not diag:
        spoil_small_pivots(a, b)


@routine
def _trsmBatched(
    dtype, handle, side, uplo, trans, diag, m, n, alpha, Aarray, lda, Barray, ldb, batchCount
):
    for A, B in zip(pointers(Aarray, batchCount), pointers(Barray, batchCount), strict=True):
        _trsm(dtype, handle, side, uplo, trans, diag, m, n, alpha, A, lda, B, ldb)
