"""The routines of cuSOLVER and cuBLAS that factor and solve stacks `[m, n, *batch]`, not empty.

Each leaves its operands as they were. Those that can fail give the `info` of each matrix, which is
positive where it failed; all but `getrf` wait for it. None of them is a Jacobi method.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from cupy import cuda

from tenferro_kernels.cuda.pivoting import ADDRESSES
from tenferro_kernels.cuda.source import THREADS
from tenferro_typed.dtypes import (
    Complex,
    DType,
    complex64,
    complex128,
    float32,
    float64,
    int32,
    real_dtype,
)
from tenferro_typed.errors import BackendError, UnsupportedError
from tenferro_typed.primitives.linalg import complex_dtype
from tenferro_typed.primitives.matrices import span
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array

from . import blas
from .device import Queue
from .launching import launcher
from .recipe_session import RecipeSession, address

_PREFIXES: dict[DType, str] = {float32: "s", float64: "d", complex64: "c", complex128: "z"}
# cublasFillMode_t and cublasSideMode_t
_LOWER, _UPPER, _LEFT = 0, 1, 0
# Batched routines give each matrix few threads, so they need a batch that grows with the order.
_ORDER_PER_MATRIX = 16
# CUSOLVER_STATUS_INVALID_VALUE, with which a query answers when its 32-bit counts overflow.
_INVALID_VALUE = 3

GESVD_MAX_EXTENT = 18_900
"""Past this `gesvd` is reported to give wrong values with no error. It sizes for m by m always."""


def too_large(s: RecipeSession) -> UnsupportedError:
    """The error for a call that is past one of cuSOLVER's limits."""
    return UnsupportedError(
        f"{s.call.primitive}: {s.call.operands[0].shape} is too large for cuSOLVER, which counts "
        "in 32 bits; use CpuBackend, or tenferro.krylov for a few values or one solution"
    )


def checked_info(s: RecipeSession, info: Array) -> Array:
    """Statuses, none of which blames an argument."""
    if (info < 0).any():
        raise BackendError(f"{s.call.primitive}: cuSOLVER or cuBLAS refused argument {-info.min()}")
    return info


@functools.cache
def _handles(queue: Queue) -> tuple[int, int]:
    """cuSOLVER's handle, and the default options of its 64-bit routines."""
    handle = queue.device.set_up("cuSOLVER", lambda: cuda.cusolver.create())
    return handle, cuda.cusolver.createParams()


def _typed(library: object, name: str, dtype: DType) -> Callable[..., Any]:
    routine: Callable[..., Any] = getattr(library, _PREFIXES[dtype] + name)
    return routine


class _Batch:
    """Calls on the matrices of one stack, on the session's stream."""

    def __init__(self, s: RecipeSession, a: Tensor) -> None:
        stacks = [x for x in (*s.call.operands, *s.call.results) if x.ndim == a.ndim]
        if any(math.prod(x.shape[:2]) > blas.MAX_EXTENT for x in stacks):
            raise too_large(s)
        self._s, self._dtype, self._count = s, a.dtype, math.prod(a.shape[2:])
        self.at_once = self._count > 1 and a.shape[0] == a.shape[1]
        self.at_once &= a.shape[0] <= _ORDER_PER_MATRIX * self._count <= blas.MAX_EXTENT
        self.statuses = s.blank(a.shape[2:], int32, zeroed=True)
        self._held: list[object] = []

    def each(self, x: Tensor | None) -> list[int]:
        """The address of each matrix's share of a compact tensor."""
        if x is None:
            return [0] * self._count
        nbytes = x.size * x.dtype.itemsize
        return list(range(address(x), address(x) + nbytes, nbytes // self._count))

    def entries(self, *stacks: Tensor | None) -> Iterator[tuple[int, ...]]:
        """For each matrix, `each` of the stacks, and then the address of its `info`."""
        return zip(*map(self.each, (*stacks, self.statuses)), strict=True)

    def table(self, x: Tensor) -> int:
        """The address of `each(x)` in device memory, as batched routines take it."""
        queue, count = self._s.queue, self._count
        self._held.append(table := queue.empty(8 * count))
        words = count, address(x), x.nbytes // count
        launcher(queue, ADDRESSES, words, -(-count // THREADS))(table.pointer)
        return table.pointer

    def _asked(self, name: str, *arguments: int) -> Any:
        try:
            return self.call(f"{name}_bufferSize", *arguments)
        except RuntimeError as error:
            if getattr(error, "status", None) != _INVALID_VALUE:
                raise
            raise too_large(self._s) from error

    def workspace(self, name: str, *arguments: int) -> tuple[int, int]:
        """The address and the length of the workspace that a routine asks for."""
        if (length := self._asked(name, *arguments)) < 0:
            raise too_large(self._s)
        self._held.append(work := self._s.blank((max(length, 1),), self._dtype))
        return address(work), length

    def workspaces(self, name: str, *arguments: int) -> tuple[int, int, int, int]:
        """For a 64-bit routine, the address and bytes of a workspace on the GPU and on the host."""
        on_device, on_host = self._asked(name, *arguments)
        self._held += (work := self._s.queue.empty(on_device), host := np.empty(on_host, np.uint8))
        return work.pointer, on_device, host.ctypes.data, on_host

    def call(self, name: str, *arguments: int) -> Any:
        """Call cuSOLVER. A name gets its dtype's letter, unless it has the x of 64 bits."""
        queue = self._s.queue
        handle, options = _handles(queue)
        if name.startswith("x"):
            return queue.call_library(getattr(cuda.cusolver, name), handle, options, *arguments)
        return queue.call_library(_typed(cuda.cusolver, name, self._dtype), handle, *arguments)

    def call_blas(self, name: str, *arguments: int) -> None:
        """Call cuBLAS."""
        queue, routine = self._s.queue, _typed(cuda.cublas, name, self._dtype)
        queue.call_library(routine, blas.handle_of(queue), *arguments)

    @property
    def info_address(self) -> int:
        """Where a batched routine writes."""
        return address(self.statuses)

    def info(self) -> Array:
        """Wait, and give each matrix's status."""
        return checked_info(self._s, self._s.read(self.statuses))


def gesvd(s: RecipeSession, a: Tensor, job: str) -> tuple[list[Tensor], Array]:
    """u, values and vh by QR iteration, for m >= n. `job` is LAPACK's: "N" gives values alone."""
    (m, n, *rest), batch, a = a.shape, _Batch(s, a), s.copy(a)
    values, u, vh = s.blank((n, *rest), real_dtype(a.dtype)), None, None
    if job != "N":
        u, vh = (
            s.blank((*sides, *rest), a.dtype) for sides in ((m, m if job == "A" else n), (n, n))
        )
    work, jobs = batch.workspace("gesvd", m, n), (ord(job), ord(job))
    for a_at, values_at, u_at, vh_at, info in batch.entries(a, values, u, vh):
        batch.call("gesvd", *jobs, m, n, a_at, m, values_at, u_at, m, vh_at, n, *work, 0, info)
    return [x for x in (u, values, vh) if x is not None], batch.info()


def syevd(s: RecipeSession, a: Tensor, with_vectors: bool) -> tuple[list[Tensor], Array]:
    """Values, and perhaps vectors, of the lower triangle, by divide and conquer."""
    n, batch, a = a.shape[0], _Batch(s, a), s.copy(a)
    values = s.blank(a.shape[1:], real_dtype(a.dtype))
    kind, real, work = blas.DATA_TYPES[a.dtype], blas.DATA_TYPES[values.dtype], None
    for a_at, values_at, info in batch.entries(a, values):
        arguments = (int(with_vectors), _LOWER, n, kind, a_at, n, real, values_at, kind)
        work = work or batch.workspaces("xsyevd", *arguments)
        batch.call("xsyevd", *arguments, *work, info)
    return [values, a][: 1 + with_vectors], batch.info()


def geev(s: RecipeSession, a: Tensor, with_vectors: bool) -> tuple[list[Tensor], Array]:
    """Complex values, and perhaps right vectors, which a real matrix has packed as in LAPACK."""
    n, batch, a = a.shape[0], _Batch(s, a), s.copy(a)
    values, vectors = s.blank(a.shape[1:], complex_dtype(a.dtype)), s.blank(a.shape, a.dtype)
    kind, joined, work = blas.DATA_TYPES[a.dtype], blas.DATA_TYPES[values.dtype], None
    for a_at, values_at, vectors_at, info in batch.entries(a, values, vectors):
        side = kind, vectors_at, n
        arguments = (0, int(with_vectors), n, kind, a_at, n, joined, values_at, *side, *side, kind)
        work = work or batch.workspaces("xgeev", *arguments)
        batch.call("xgeev", *arguments, *work, info)
    return [values, vectors][: 1 + with_vectors], batch.info()


def geqrf(s: RecipeSession, a: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """The first `width` columns of q, and a matrix whose upper triangle is r."""
    (m, n, *rest), batch, a = a.shape, _Batch(s, a), s.copy(a)
    k, expand = min(m, n), "ungqr" if issubclass(a.dtype, Complex) else "orgqr"
    scales, work = s.blank((k, *rest), a.dtype), batch.workspace("geqrf", m, n, address(a), m)
    for a_at, scales_at, info in batch.entries(a, scales):
        batch.call("geqrf", m, n, a_at, m, scales_at, *work, info)
    batch.info()
    q = s.copy(span(a, 1, 0, k, s), (m, width, *rest))
    work = batch.workspace(expand, m, width, k, address(q), m, address(scales))
    for q_at, scales_at, info in batch.entries(q, scales):
        batch.call(expand, m, width, k, q_at, m, scales_at, *work, info)
    batch.info()
    return q, a


def getrf(s: RecipeSession, a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """l and u in one matrix, and the row, counted from 1, that each row was swapped with."""
    (m, n, *rest), batch, a = a.shape, _Batch(s, a), s.copy(a)
    swaps = s.blank((min(m, n), *rest), int32)
    if batch.at_once:
        results = address(swaps), batch.info_address
        batch.call_blas("getrfBatched", n, batch.table(a), n, *results, math.prod(rest))
    else:
        work, _ = batch.workspace("getrf", m, n, address(a), m)
        for a_at, swaps_at, info in batch.entries(a, swaps):
            batch.call("getrf", m, n, a_at, m, work, swaps_at, info)
    return a, swaps, batch.statuses


def potrf(s: RecipeSession, a: Tensor) -> tuple[Tensor, Array]:
    """A matrix whose lower triangle is the Cholesky factor of a's."""
    (n, _, *rest), batch, a = a.shape, _Batch(s, a), s.copy(a)
    if batch.at_once:
        count = math.prod(rest)
        batch.call("potrfBatched", _LOWER, n, batch.table(a), n, batch.info_address, count)
    else:
        work = batch.workspace("potrf", _LOWER, n, address(a), n)
        for a_at, info in batch.entries(a):
            batch.call("potrf", _LOWER, n, a_at, n, *work, info)
    return a, batch.info()


def trsm(
    s: RecipeSession, a: Tensor, b: Tensor, lower: bool, adjoint: bool, unit_diagonal: bool
) -> Tensor:
    """The solution for a triangle of a, whose diagonal this does not check."""
    (n, columns, *rest), batch, a, x = b.shape, _Batch(s, a), a.contiguous(s), s.copy(b)
    dtype: DType = a.dtype
    one, operation = blas.factors(dtype)[0].ctypes.data, blas.ADJOINT if adjoint else blas.PLAIN
    form = _LEFT, _LOWER if lower else _UPPER, operation, int(unit_diagonal), n, columns, one
    if batch.at_once:
        batch.call_blas("trsmBatched", *form, batch.table(a), n, batch.table(x), n, math.prod(rest))
    else:
        for a_at, x_at, _ in batch.entries(a, x):
            batch.call_blas("trsm", *form, a_at, n, x_at, n)
    return x
