"""The script of each primitive, for an m by n matrix that is not empty."""

from __future__ import annotations

from collections.abc import Callable

from tenferro_kernels.error_messages import (
    NOT_CONVERGED,
    NOT_DEFINITE,
    NOT_FINITE,
    RIGHT_SIDE_NOT_FINITE,
    SINGULAR,
)
from tenferro_typed.dtypes import real_dtype
from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives import linalg

from .script import IGNORED, INFO, WORK, Argument, Place, Script

# Up to this order LAPACK's drivers choose their plain algorithms, and the choosing is a large part
# of the time.
_UNBLOCKED = 25


def _copy(script: Script, source: Place, target: Place | None = None) -> Place:
    """The one copy that LAPACK overwrites, which is checked as it is made."""
    size = source.stride // script.dtype.itemsize
    target = target or script.scratch(size)
    script.helper("copy_finite", size, source, target, INFO, complaint=NOT_FINITE)
    return target


def _reals(script: Script, size: int) -> list[Place]:
    """The real workspace that only the complex routines take."""
    return [script.scratch(size, real_dtype(script.dtype))] if script.is_complex else []


def _clear_below(script: Script, m: int, n: int, a: Place) -> None:
    zero = script.number(0)
    script.call("laset", "L", m - 1, n, zero, zero, a.after(script.dtype.itemsize), m)


def svd(script: Script, m: int, n: int, full: bool = False, *, careful: bool = False) -> None:
    """Divide and conquer, or if `careful` the slower QR iteration, which fails far less."""
    a, *results = script.arrays
    u, values, vh = results if len(results) == 3 else (IGNORED, results[0], IGNORED)
    job, k = "N" if u is IGNORED else "A" if full else "S", min(m, n)
    shared = (m, n, _copy(script, a), m, values, u, m, vh, n if full else k, WORK)
    if careful:
        script.call(
            "gesvd", job, job, *shared, *_reals(script, 5 * k), INFO, complaint=NOT_CONVERGED
        )
    else:
        size = 7 * k if job == "N" else k * max(5 * k + 7, 2 * max(m, n) + 2 * k + 1)
        spaces = (*_reals(script, size), script.integers(8 * k))
        script.call("gesdd", job, *shared, *spaces, INFO, complaint=NOT_CONVERGED)


def _qr(script: Script, m: int, n: int, full: bool) -> None:
    a, q, r = script.arrays
    k = min(m, n)
    width, scales = m if full else k, script.scratch(k)
    # The reflectors are made in whichever result has room for the whole matrix.
    packed = _copy(script, a, q if m >= n else r)
    blocked = max(n, width) > _UNBLOCKED
    work: Argument = WORK if blocked else script.scratch(_UNBLOCKED)
    script.call("geqrf" if blocked else "geqr2", m, n, packed, m, scales, work, INFO)
    if m >= n:
        script.call("lacpy", "U", k, n, q, m, r, width)
    else:
        script.call("lacpy", "L", m, k, r, m, q, m)
    _clear_below(script, width, k, r)
    expand = ("ung" if script.is_complex else "org") + ("qr" if blocked else "2r")
    script.call(expand, m, width, k, q, m, scales, work, INFO)


def _lu(script: Script, m: int, n: int) -> None:
    a, p, lower, upper = script.arrays
    k, zero = min(m, n), script.number(0)
    swaps = script.integers(k)
    script.call("getrf", m, n, _copy(script, a, lower if m >= n else upper), m, swaps, IGNORED)
    if m >= n:
        script.call("lacpy", "U", k, n, lower, m, upper, k)
    else:
        script.call("lacpy", "L", m, k, upper, m, lower, m)
    _clear_below(script, k, k, upper)
    script.call("laset", "U", m, k, zero, script.number(1), lower, m)
    script.helper("permutation", m, k, swaps, script.integers(m), p)


def _pivots(script: Script, m: int, n: int) -> None:
    a, result = script.arrays
    packed, swaps = _copy(script, a), script.integers(n)
    script.call("getrf", n, n, packed, n, swaps, IGNORED)
    script.helper("signed_diagonal", n, packed, swaps, result)


def _eigh(script: Script, m: int, n: int) -> None:
    a, values, *wanted = script.arrays
    vectors = wanted[0] if wanted else script.scratch(n * n)
    script.helper("lower_hermitian", n, a, vectors, INFO, complaint=NOT_FINITE)
    driver = "heev" if script.is_complex else "syev"
    shared: tuple[Argument, ...] = ("V" if wanted else "N", "L", n, vectors, n, values, WORK)
    if n <= _UNBLOCKED:
        script.call(driver, *shared, *_reals(script, 3 * n), INFO, complaint=NOT_CONVERGED)
        return
    reals, integers = (1 + 5 * n + 2 * n * n, 3 + 5 * n) if wanted else (n, 1)
    spaces: list[Argument] = [*_reals(script, reals), reals] if script.is_complex else []
    script.call(
        driver + "d",
        *shared,
        *(*spaces, script.integers(integers), integers, INFO),
        complaint=NOT_CONVERGED,
    )


def _eig(script: Script, m: int, n: int) -> None:
    a, values, *wanted = script.arrays
    copy, vectors = _copy(script, a), wanted[0] if wanted else IGNORED
    if script.is_complex:
        parts, packed = [values], vectors
    else:
        parts, packed = [script.scratch(n), script.scratch(n)], script.scratch(n * n * len(wanted))
    script.call(
        "geev",
        *("N", "V" if wanted else "N", n, copy, n, *parts, IGNORED, 1, packed, n, WORK),
        *(*_reals(script, 2 * n), INFO),
        complaint=NOT_CONVERGED,
    )
    if not script.is_complex:
        script.helper("unpack_pairs", n, n * len(wanted), *parts, packed, values, vectors)


def _cholesky(script: Script, m: int, n: int) -> None:
    a, factor = script.arrays
    script.helper("lower_hermitian", n, a, factor, INFO, complaint=NOT_FINITE)
    script.call("potrf", "L", n, factor, n, INFO, complaint=NOT_DEFINITE)


def _right_hand_sides(script: Script, n: int) -> tuple[int, Place]:
    _, b, x = script.arrays
    size = b.stride // script.dtype.itemsize
    script.helper("copy_finite", size, b, x, INFO, complaint=RIGHT_SIDE_NOT_FINITE)
    return size // n, x


def _solve(script: Script, m: int, n: int) -> None:
    a, (count, x) = _copy(script, script.arrays[0]), _right_hand_sides(script, n)
    script.call("gesv", n, count, a, n, script.integers(n), x, n, INFO, complaint=SINGULAR)


def _triangular_solve(
    script: Script, m: int, n: int, lower: bool, adjoint: bool, unit_diagonal: bool
) -> None:
    a, (count, x) = _copy(script, script.arrays[0]), _right_hand_sides(script, n)
    form = ("L" if lower else "U", "C" if adjoint else "N", "U" if unit_diagonal else "N")
    script.call("trtrs", *form, n, count, a, n, x, n, INFO, complaint=SINGULAR)


DRIVERS: dict[Primitive, Callable[..., None]] = {
    linalg.svd: svd,
    linalg.svdvals: svd,
    linalg.qr: _qr,
    linalg.lu: _lu,
    linalg.pivots: _pivots,
    linalg.eigh: _eigh,
    linalg.eigvalsh: _eigh,
    linalg.eig: _eig,
    linalg.eigvals: _eig,
    linalg.cholesky: _cholesky,
    linalg.solve: _solve,
    linalg.triangular_solve: _triangular_solve,
}
