"""A stand-in for `cupy.cuda.cusolver` on SciPy's LAPACK, which refuses what cuSOLVER refuses.

It also refuses what cuSOLVER leaves undefined, such as inf, NaN and entries whose squares overflow,
and leaves junk wherever cuSOLVER may. It has no Jacobi routine.
"""

import collections
import functools

import numpy as np
import scipy.linalg

from .stand_in import State, current_stream, device_bytes, integers, runtime

LETTERS = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
_TYPES = {0: np.float32, 1: np.float64, 4: np.complex64, 5: np.complex128}
_handles = []
calls = collections.Counter()
failures = {}
"""For a routine's name and the number of a call of it, the `info` that it reports instead."""
MAX_COUNT = 2**31 - 1
"""Even the 64-bit routines count their workspaces in a C int."""


class CUSOLVERError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"CUSOLVER_STATUS {status}")
        self.status = status


def _check_count(count):
    if count > MAX_COUNT:
        raise CUSOLVERError(3)


def create():
    _handles.append(runtime.getDevice())
    return len(_handles)


def createParams():
    return 7


def check_own_handle(handle):
    assert _handles[handle - 1] == runtime.getDevice()


def typed(namespace, check_handle=check_own_handle, letters="sdcz", name=None):
    """Define a routine for each dtype. While kernels are only collected, it does nothing."""

    def define(function):
        own = name or function.__name__.lstrip("_")

        def checked(dtype, handle, *arguments):
            integers(*arguments)
            check_handle(handle)
            if State.collected is None or own.endswith("bufferSize"):
                calls[own] += 1
                return function(dtype, handle, *arguments)
            return None

        for letter in letters:
            routine = functools.partial(checked, LETTERS.get(letter))
            routine.__wrapped__ = functools.partial(function, None)
            namespace[letter + own] = routine
        return function

    return define


def matrix(pointer, dtype, m, n=1, leading=None, *, writes=True):
    leading, itemsize = m if leading is None else leading, np.dtype(dtype).itemsize
    integers(m, n, leading, bits=32)
    assert m > 0 and n > 0 and leading >= m and pointer % itemsize == 0
    memory = device_bytes(current_stream(), pointer, ((n - 1) * leading + m) * itemsize, writes)
    return np.ndarray((m, n), dtype, memory, 0, (itemsize, leading * itemsize))


def pointers(table, count):
    return matrix(table, np.int64, count, writes=False)[:, 0].tolist()


def lapack(name, dtype):
    return scipy.linalg.get_lapack_funcs(name, dtype=dtype)


def report(name, pointer, info, *results):
    info = failures.pop((name, calls[name]), info)
    matrix(pointer, np.int32, 1)[...] = info
    for result in results * bool(info):
        result[...] = np.nan


def _operand(pointer, dtype, m, n, leading, *, squared=True):
    a = matrix(pointer, dtype, m, n, leading)
    assert np.isfinite(a).all(), "cuSOLVER was given inf or NaN"
    if squared and a.any():
        assert np.finfo(dtype).tiny < abs(a).max() ** 2 < np.inf, "squares leave the range"
    return a


def _real(dtype):
    return np.finfo(dtype).dtype


def _use_workspace(pointer, dtype, length, asked):
    assert length >= asked, "the workspace is too small"
    matrix(pointer, dtype, asked)[...] = np.nan


def _use_workspaces(n, on_device, device_size, on_host, host_size):
    assert device_size >= 24 * n and host_size >= n and on_host
    matrix(on_device, np.uint8, device_size)[...] = 0xA5


routine = typed(globals())
generic = typed(globals(), letters="x")


@routine
def _gesvd_bufferSize(dtype, handle, m, n):
    _check_count(m * m)
    return 3 * m + n


@routine
def _gesvd(
    dtype, handle, jobu, jobvt, m, n, A, lda, S, U, ldu, VT, ldvt, Work, lwork, rwork, devInfo
):
    assert m >= n, "gesvd takes no wide matrix"
    assert jobu == jobvt and chr(jobu) in "ASN" and ldu >= m and ldvt >= n
    _use_workspace(Work, dtype, lwork, 3 * m + n)
    a, job, values = _operand(A, dtype, m, n, lda), chr(jobu), matrix(S, _real(dtype), n)
    u, values[:, 0], vh, info = lapack("gesvd", dtype)(a, job != "N", job == "A")
    if job != "N":
        matrix(U, dtype, *u.shape, ldu)[...], matrix(VT, dtype, n, n, ldvt)[...] = u, vh
    a[...] = np.nan
    report("gesvd", devInfo, info, values)


@generic
def _syevd_bufferSize(
    _, handle, params, jobz, uplo, n, dataTypeA, A, lda, dataTypeW, W, computeType
):
    _check_count(3 * n * n)
    return 24 * n, n


@generic
def _syevd(
    _, handle, params, jobz, uplo, n, dataTypeA, A, lda, dataTypeW, W, computeType,
    bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost, info,
):  # fmt: skip
    dtype = _TYPES[dataTypeA]
    assert (params, computeType, _TYPES[dataTypeW]) == (7, dataTypeA, _real(dtype))
    assert jobz in (0, 1) and uplo in (0, 1)
    _use_workspaces(
        n, bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost
    )
    a, values = _operand(A, dtype, n, n, lda), matrix(W, _real(dtype), n)
    name = "heevd" if a.dtype.kind == "c" else "syevd"
    values[:, 0], vectors, status = lapack(name, dtype)(a, compute_v=jobz, lower=not uplo)
    a[...] = vectors if jobz else np.nan
    report("syevd", info, status, values, a)


@generic
def _geev_bufferSize(
    _, handle, params, jobvl, jobvr, n, dataTypeA, A, lda, dataTypeW, W, dataTypeVL, VL, ldvl,
    dataTypeVR, VR, ldvr, computeType,
):  # fmt: skip
    return 24 * n, n


@generic
def _geev(
    _, handle, params, jobvl, jobvr, n, dataTypeA, A, lda, dataTypeW, W, dataTypeVL, VL, ldvl,
    dataTypeVR, VR, ldvr, computeType, bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost,
    workspaceInBytesOnHost, info,
):  # fmt: skip
    dtype, joined = _TYPES[dataTypeA], _TYPES[dataTypeW]
    assert (params, jobvl, joined) == (7, 0, np.result_type(dtype, np.complex64)) and ldvl > 0
    assert dataTypeA == dataTypeVL == dataTypeVR == computeType and jobvr in (0, 1)
    _use_workspaces(
        n, bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost
    )
    a, values = _operand(A, dtype, n, n, lda), matrix(W, joined, n)
    *parts, _, vectors, status = lapack("geev", dtype)(a, compute_vl=0, compute_vr=jobvr)
    values[:, 0] = parts[0] if len(parts) == 1 else parts[0] + 1j * parts[1]
    if jobvr:
        matrix(VR, dtype, n, n, ldvr)[...] = vectors
    a[...] = np.nan
    report("geev", info, status, values)


@routine
def _geqrf_bufferSize(dtype, handle, m, n, A, lda):
    return m + 5 * n


@routine
def _geqrf(dtype, handle, m, n, A, lda, tau, work, lwork, devInfo):
    _use_workspace(work, dtype, lwork, m + 5 * n)
    a = _operand(A, dtype, m, n, lda)
    a[...], matrix(tau, dtype, min(m, n))[:, 0], _, info = lapack("geqrf", dtype)(a)
    report("geqrf", devInfo, info)


def _expand_size(dtype, handle, m, n, k, A, lda, tau):
    return 7 * n + k


def _expand(dtype, handle, m, n, k, A, lda, tau, work, lwork, devInfo):
    assert m >= n >= k
    _use_workspace(work, dtype, lwork, 7 * n + k)
    a = matrix(A, dtype, m, n, lda)
    a[...], _, info = lapack("orgqr", dtype)(a, matrix(tau, dtype, k, writes=False)[:, 0])
    report("orgqr", devInfo, info)


for _letters, _name in (("sd", "orgqr"), ("cz", "ungqr")):
    typed(globals(), letters=_letters, name=_name)(_expand)
    typed(globals(), letters=_letters, name=f"{_name}_bufferSize")(_expand_size)


def spoil_small_pivots(a, result):
    """The libraries multiply by a pivot's reciprocal, which overflows for a subnormal."""
    sizes = np.maximum(abs(a.diagonal().real), abs(a.diagonal().imag))
    if (small := np.flatnonzero((sizes > 0) & (sizes < np.finfo(a.dtype).tiny))).size:
        result[small[0] + (result is a) :] = np.nan


def factor_lu(dtype, m, n, A, lda, swaps, info):
    a = _operand(A, dtype, m, n, lda, squared=False)
    a[...], rows, status = lapack("getrf", dtype)(a)
    spoil_small_pivots(a, a)
    matrix(swaps, np.int32, min(m, n))[:, 0] = rows + 1
    report("getrf", info, status)


@routine
def _getrf_bufferSize(dtype, handle, m, n, A, lda):
    return 2 * m + n


@routine
def _getrf(dtype, handle, m, n, A, lda, work, devIpiv, devInfo):
    _use_workspace(work, dtype, 2 * m + n, 2 * m + n)
    factor_lu(dtype, m, n, A, lda, devIpiv, devInfo)


def _factor_cholesky(dtype, uplo, n, A, lda, info):
    assert uplo == 0
    a = _operand(A, dtype, n, n, lda, squared=False)
    a[...], status = lapack("potrf", dtype)(a, lower=True)
    a[np.triu_indices(n, 1)] = np.nan
    report("potrf", info, status)


@routine
def _potrf_bufferSize(dtype, handle, uplo, n, A, lda):
    return n


@routine
def _potrf(dtype, handle, uplo, n, A, lda, work, lwork, devInfo):
    _use_workspace(work, dtype, lwork, n)
    _factor_cholesky(dtype, uplo, n, A, lda, devInfo)


@routine
def _potrfBatched(dtype, handle, uplo, n, Aarray, lda, infoArray, batchSize):
    for entry, A in enumerate(pointers(Aarray, batchSize)):
        _factor_cholesky(dtype, uplo, n, A, lda, infoArray + 4 * entry)
