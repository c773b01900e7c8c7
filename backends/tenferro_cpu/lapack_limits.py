"""Which calls are LAPACK's, their threads, and workspaces that 32-bit integers can count.

LAPACK works out its own workspace in those integers, and past their range its answer wraps to any
number. So it is asked only once a bound computed here is known to fit.
"""

from __future__ import annotations

import math

from tenferro_typed.dtypes import Complex
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.blocks import FACTORIZATIONS, block_qr

from .libraries import LINEAR_ALGEBRA

MAX_INTEGER = 2**31 - 1
UNBLOCKED = 25
"""Up to this order LAPACK chooses its plain algorithms, and the choosing is much of the time."""

WITH_SINGULAR_VECTORS = (linalg.svd, linalg.partial_svd)

# No routine's block of columns is wider.
_BLOCK = 64
# BLAS starts no threads of its own for arrays with fewer elements than this.
_UNTHREADED = 1000
# The m n min(m, n) from which BLAS's threads repay their spinning afterwards, beside ours.
_THREADED_VOLUME = 400**3

_GENERATED = frozenset(
    (
        *(linalg.svd, linalg.svdvals, linalg.eigh, linalg.eigvalsh, linalg.qr, linalg.lu),
        *(linalg.pivots, linalg.cholesky, linalg.solve, linalg.triangular_solve),
    )
)
# Generated code pads columns to whole cache lines, which would be most of a thinner matrix.
_LEAST_GENERATED_ORDER = 8
# So many matrices that are small both ways repay its compiling all the same.
_MANY, _SMALL_SIDE = 64, 32
# It passes over the matrix more often than LAPACK, but for QR, so that must fit in the cache.
_MOST_GENERATED_BYTES = 1 << 25


def volume_of(call: Call) -> int:
    """A measure of one matrix's flops. A right-hand side costs three times a column."""
    m, n = call.operands[0].shape[:2]
    return m * n * min(m, n) + 3 * m * n * call.operands[-1].shape[1] * (len(call.operands) - 1)


def blas_threads(call: Call, threads: int, workers: float = math.inf) -> int | None:
    """The limit for BLAS, if it needs one. A batch that keeps `workers` busy is theirs to share."""
    batch = call.operands[0].shape[2:]
    is_small = max(spec.size for spec in (*call.operands, *call.results)) < _UNTHREADED
    # OpenBLAS's trtrs wakes its threads at any size.
    if is_small and not batch and call.primitive is not linalg.triangular_solve:
        return None
    return 1 if volume_of(call) < _THREADED_VOLUME or math.prod(batch) >= 4 * workers else threads


def is_generated(call: Call) -> bool:
    """Whether a call is a factorization that generated code does sooner than LAPACK."""
    if call.primitive in FACTORIZATIONS:
        order = max(map(min, call.params["shapes"]), default=0)
    elif call.primitive in _GENERATED:
        m, n, *batch = call.operands[0].shape
        order = min(m, n)
        # Copying a triangle is as much work as solving for a few columns.
        sides = call.operands[1].shape[:2] if call.primitive is linalg.triangular_solve else (m, n)
        are_many = math.prod(batch) >= _MANY and max(sides) <= _SMALL_SIDE
        if min(sides) < _LEAST_GENERATED_ORDER and not are_many:
            return False
    else:
        return False
    size = order * order * call.operands[0].dtype.itemsize
    return size <= _MOST_GENERATED_BYTES or call.primitive in (linalg.qr, block_qr)


def is_threaded(call: Call, threads: int) -> bool:
    """Whether a call is linear algebra that is left to BLAS's threads rather than to ours."""
    if call.primitive not in LINEAR_ALGEBRA or is_generated(call):
        return False
    return (blas_threads(call, threads, threads) or 1) > 1


def qr_workspace(reflectors: int, columns: int) -> int:
    """Enough for `geqrf` and `orgqr`, which take narrower blocks if they are given less."""
    return min(columns * (1 if reflectors <= UNBLOCKED else _BLOCK), MAX_INTEGER)


def fits_lapack(call: Call) -> bool:
    """Whether every extent fits, and the workspace of divide and conquer where that is used."""
    (m, n, *_), dtype = call.operands[0]
    k, longer = min(m, n), max(m, n)
    size = max(longer, call.operands[-1].shape[1])
    if call.primitive is linalg.eigh:
        size = 2 * n * n + _BLOCK * n
    elif call.primitive in (*WITH_SINGULAR_VECTORS, linalg.svdvals):
        # gesdd opens with a QR factorisation if one side is about twice the other.
        is_complex = issubclass(dtype, Complex)
        is_long = longer >= (17 * k // 9 if is_complex else 11 * k // 6)
        blocks = _BLOCK * (2 * k if is_long and not call.params.get("full") else m + n)
        squares = 5 * k * k if is_complex else (3 + is_long) * k * k
        if is_complex and not is_long:
            squares = max(squares, 2 * k * (longer + k))
        size = max(size, blocks + squares * (call.primitive in WITH_SINGULAR_VECTORS))
    return size <= MAX_INTEGER
