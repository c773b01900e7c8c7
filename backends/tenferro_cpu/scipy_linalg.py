"""Linear algebra through SciPy, a matrix at a time. It also explains a fault in a schedule."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.linalg

from tenferro_kernels.error_messages import (
    NOT_CONVERGED,
    NOT_DEFINITE,
    NOT_FINITE,
    RIGHT_SIDE_NOT_FINITE,
    SINGULAR,
    refusal,
)
from tenferro_typed.backend import Kernel
from tenferro_typed.errors import UnsupportedError
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives import linalg
from tenferro_typed.values import Array

from .lapack import on_threads
from .lapack_limits import UNBLOCKED, WITH_SINGULAR_VECTORS, blas_threads, fits_lapack, qr_workspace
from .memory_check import BLAS_BYTES, check_memory
from .scipy_expm import expm
from .scipy_partial_svd import partial_svd


def _lapack(name: str, a: Array, *arguments: object, **options: object) -> Any:
    """A routine's results. Like SciPy's functions, this raises for a status that is not zero."""
    routine: Any = scipy.linalg.get_lapack_funcs(name, (a,))
    *results, status = routine(a, *arguments, **options)
    if status and name != "getrf":
        raise np.linalg.LinAlgError
    return results


def _svd(a: Any, full: bool = False, vectors: Any = True) -> Any:
    try:
        return scipy.linalg.svd(a, full, vectors, check_finite=False)
    except np.linalg.LinAlgError:
        # QR iteration is slower than divide and conquer, and fails far less.
        return scipy.linalg.svd(a, full, vectors, check_finite=False, lapack_driver="gesvd")


def _partial_svd(a: Array, count: int, whole: Callable[[Array], Any] = _svd, **options: Any) -> Any:
    if (found := partial_svd(a, count, **options)) is not None:
        return found
    u, values, vh = whole(a)
    return u[:, :count].copy("F"), values[:count], vh[:count], scipy.linalg.norm(values[count:])


def _qr(a: Array, full: bool) -> tuple[Array, Array]:
    (m, n), k = a.shape, min(a.shape)
    width = m if full else k
    size = qr_workspace(k, max(n, width))
    packed, scales, _ = _lapack("geqrf", a, lwork=size)
    r = np.triu(packed[:width])
    packed = np.pad(packed, ((0, 0), (0, width - n))) if width > n else packed
    # A wide matrix is copied, so that q does not keep all of it alive.
    return _lapack("orgqr", packed[:, :width], scales, lwork=size, overwrite_a=m >= n)[0], r


def _lu(a: Array) -> tuple[Array, Array, Array]:
    (packed, swaps), (m, k) = _lapack("getrf", a), (len(a), min(a.shape))
    rows = list(range(m))
    for row, other in enumerate(swaps.tolist()):
        rows[row], rows[other] = rows[other], rows[row]
    p, lower = np.zeros((m, m), a.dtype, "F"), np.tril(packed[:, :k])
    p[rows, np.arange(m)] = 1
    np.fill_diagonal(lower, 1)
    return p, lower, np.triu(packed[:k])


def _pivots(a: Array) -> Any:
    packed, swaps = _lapack("getrf", a)
    return np.where(swaps == np.arange(len(a)), packed.diagonal(), -packed.diagonal())


def _hermitian_part(a: Array) -> Any:
    half = a * 0.5
    return np.add(half, half.T.conj(), order="F")


def _eigh(a: Array, fits: bool = True, **options: Any) -> Any:
    # The relatively robust representations of `evr` need little workspace.
    driver: Any = "ev" if len(a) <= UNBLOCKED else "evd" if fits else "evr"
    return scipy.linalg.eigh(
        _hermitian_part(a), overwrite_a=True, check_finite=False, driver=driver, **options
    )


def _triangular_solve(a: Array, b: Array, lower: bool, adjoint: bool, unit_diagonal: bool) -> Any:
    return _lapack("trtrs", a, b, lower=lower, trans=2 * adjoint, unitdiag=unit_diagonal)[0]


# The function of one matrix, and what it means if LAPACK fails in it.
_FUNCTIONS: dict[Primitive, tuple[Callable[..., Any], str]] = {
    linalg.svd: (_svd, NOT_CONVERGED),
    linalg.svdvals: (functools.partial(_svd, vectors=False), NOT_CONVERGED),
    linalg.partial_svd: (_partial_svd, NOT_CONVERGED),
    linalg.qr: (_qr, NOT_CONVERGED),
    linalg.lu: (_lu, NOT_CONVERGED),
    linalg.pivots: (_pivots, NOT_CONVERGED),
    linalg.eigh: (_eigh, NOT_CONVERGED),
    linalg.eigvalsh: (functools.partial(_eigh, eigvals_only=True), NOT_CONVERGED),
    linalg.eig: (functools.partial(scipy.linalg.eig, check_finite=False), NOT_CONVERGED),
    linalg.eigvals: (functools.partial(scipy.linalg.eigvals, check_finite=False), NOT_CONVERGED),
    linalg.cholesky: (lambda a: _lapack("potrf", _hermitian_part(a), lower=1)[0], NOT_DEFINITE),
    linalg.solve: (lambda a, b: _lapack("gesv", a, b)[2], SINGULAR),
    linalg.triangular_solve: (_triangular_solve, SINGULAR),
}


def linalg_kernel(call: Call, threads: int, **options: Any) -> Kernel | None:
    """The kernel for a call, or `None` for a composite that its decomposition serves well.

    `options` go to the function of one matrix, with the call's parameters.
    """
    if call.primitive is not linalg.expm and call.primitive not in _FUNCTIONS:
        return None
    if any(spec.size == 0 for spec in call.operands):
        return functools.partial(_of_nothing, call)
    options.update(call.params)
    if not fits_lapack(call):
        if call.primitive is not linalg.eigh:
            fix = (
                "; `eigh` of aᴴa takes a larger one"
                if call.primitive in WITH_SINGULAR_VECTORS
                else ""
            )
            raise UnsupportedError(
                f"{call.primitive}: a {call.operands[0]} matrix is too large for LAPACK's "
                f"32-bit integers{fix}"
            )
        options["fits"] = False
    check_memory("LAPACK", BLAS_BYTES)
    kernel: Kernel = functools.partial(_each_matrix, call, options)
    if call.primitive is linalg.expm:
        kernel = functools.partial(expm, call)
    limit = blas_threads(call, threads)
    return kernel if limit is None else on_threads(limit, kernel)


def _of_nothing(call: Call, *operands: Array) -> object:
    """The results for empty operands. One that has elements all the same is an identity."""
    results = [np.zeros(spec.shape, spec.dtype.numpy, "F") for spec in call.results]
    for result in results:
        if result.size:
            np.einsum("ii...->i...", result)[...] = 1
    return tuple(results) if call.primitive.multiple_results else results[0]


def _each_matrix(call: Call, options: dict[str, Any], *operands: Array) -> object:
    (function, failure), batch = _FUNCTIONS[call.primitive], call.operands[0].shape[2:]

    def one(entry: int, matrices: Sequence[Array]) -> Any:
        for x, message in zip(matrices, (NOT_FINITE, RIGHT_SIDE_NOT_FINITE), strict=False):
            if not np.isfinite(x).all():
                raise refusal(call, entry, message)
        try:
            found = function(*matrices, **options)
        except np.linalg.LinAlgError:
            raise refusal(call, entry, failure) from None
        return found if call.primitive.multiple_results else [found]

    if batch:
        results = [np.empty(spec.shape, spec.dtype.numpy, "F") for spec in call.results]
        for entry in range(math.prod(batch)):
            index: Any = (..., *np.unravel_index(entry, batch, "F"))
            for result, part in zip(results, one(entry, [x[index] for x in operands]), strict=True):
                result[index] = part
    else:
        pairs = zip(one(0, operands), call.results, strict=True)
        results = [np.asarray(x, spec.dtype.numpy, "F") for x, spec in pairs]
    return tuple(results) if call.primitive.multiple_results else results[0]
