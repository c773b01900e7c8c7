"""The calls of each primitive, for an m by n matrix that is not empty."""

from __future__ import annotations

from collections.abc import Callable

from tenferro_typed.dtypes import real_dtype
from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives import linalg

from ...lapack_limits import UNBLOCKED, qr_workspace
from ..schedule import View
from .calls import WORK, Argument, Calls


def _copy(calls: Calls, source: View, target: View | None = None) -> View:
    """The one copy that LAPACK overwrites, which is checked as it is made."""
    size = source.spec.size
    target = target or calls.scratch(size)
    calls.helper("copy_finite", size, source, target, calls.info)
    return target


def _reals(calls: Calls, size: int) -> list[View]:
    """The real workspace that only the complex routines take."""
    return [calls.scratch(size, real_dtype(calls.dtype))] if calls.is_complex else []


def _clear_below(calls: Calls, m: int, n: int, a: View) -> None:
    zero = calls.number(0)
    calls.call("laset", "L", m - 1, n, zero, zero, a._replace(offset=calls.dtype.itemsize), m)


def _svd(calls: Calls, m: int, n: int, full: bool = False) -> None:
    a, *results = calls.arrays
    u, values, vh = results if len(results) == 3 else (calls.ignored, results[0], calls.ignored)
    job, k = "N" if len(results) == 1 else "A" if full else "S", min(m, n)
    matrices = (m, n, _copy(calls, a), m, values, u, m, vh, n if full else k)
    size = 7 * k if job == "N" else k * max(5 * k + 7, 2 * max(m, n) + 2 * k + 1)
    spaces: tuple[Argument, ...] = (WORK, *_reals(calls, size), calls.integers(8 * k))
    calls.call("gesdd", job, *matrices, *spaces, calls.info)


def _qr(calls: Calls, m: int, n: int, full: bool) -> None:
    a, q, r = calls.arrays
    k = min(m, n)
    width, scales = m if full else k, calls.scratch(k)
    # The reflectors are made in whichever result has room for the whole matrix.
    packed = _copy(calls, a, q if m >= n else r)
    blocked = max(n, width) > UNBLOCKED
    size = qr_workspace(k, max(n, width))
    work: list[Argument] = [calls.scratch(size), size] if blocked else [calls.scratch(size)]
    calls.call("geqrf" if blocked else "geqr2", m, n, packed, m, scales, *work, calls.info)
    if m >= n:
        calls.call("lacpy", "U", k, n, q, m, r, width)
    else:
        calls.call("lacpy", "L", m, k, r, m, q, m)
    _clear_below(calls, width, k, r)
    expand = ("ung" if calls.is_complex else "org") + ("qr" if blocked else "2r")
    calls.call(expand, m, width, k, q, m, scales, *work, calls.info)


def _lu(calls: Calls, m: int, n: int) -> None:
    a, p, lower, upper = calls.arrays
    k, zero = min(m, n), calls.number(0)
    swaps = calls.integers(k)
    calls.call("getrf", m, n, _copy(calls, a, lower if m >= n else upper), m, swaps, calls.ignored)
    if m >= n:
        calls.call("lacpy", "U", k, n, lower, m, upper, k)
    else:
        calls.call("lacpy", "L", m, k, upper, m, lower, m)
    _clear_below(calls, k, k, upper)
    calls.call("laset", "U", m, k, zero, calls.number(1), lower, m)
    calls.helper("permutation", m, k, swaps, calls.integers(m), p)


def _pivots(calls: Calls, m: int, n: int) -> None:
    a, result = calls.arrays
    packed, swaps = _copy(calls, a), calls.integers(n)
    calls.call("getrf", n, n, packed, n, swaps, calls.ignored)
    calls.helper("signed_diagonal", n, packed, swaps, result)


def _eigh(calls: Calls, m: int, n: int) -> None:
    a, values, *wanted = calls.arrays
    vectors = wanted[0] if wanted else calls.scratch(n * n)
    calls.helper("lower_hermitian", n, a, vectors, calls.info)
    driver = "heev" if calls.is_complex else "syev"
    shared: tuple[Argument, ...] = ("V" if wanted else "N", "L", n, vectors, n, values, WORK)
    if n <= UNBLOCKED:
        calls.call(driver, *shared, *_reals(calls, 3 * n), calls.info)
        return
    reals, integers = (1 + 5 * n + 2 * n * n, 3 + 5 * n) if wanted else (n, 1)
    spaces: list[Argument] = [*_reals(calls, reals), reals] if calls.is_complex else []
    calls.call(
        driver + "d",
        *shared,
        *(*spaces, calls.integers(integers), integers, calls.info),
    )


def _eig(calls: Calls, m: int, n: int) -> None:
    a, values, *wanted = calls.arrays
    copy, vectors = _copy(calls, a), wanted[0] if wanted else calls.ignored
    if calls.is_complex:
        parts, packed = [values], vectors
    else:
        parts, packed = [calls.scratch(n), calls.scratch(n)], calls.scratch(n * n * len(wanted) + 1)
    calls.call(
        "geev",
        *("N", "V" if wanted else "N", n, copy, n, *parts, calls.ignored, 1, packed, n, WORK),
        *(*_reals(calls, 2 * n), calls.info),
    )
    if not calls.is_complex:
        calls.helper("unpack_pairs", n, n * len(wanted), *parts, packed, values, vectors)


def _cholesky(calls: Calls, m: int, n: int) -> None:
    a, factor = calls.arrays
    calls.helper("lower_hermitian", n, a, factor, calls.info)
    calls.call("potrf", "L", n, factor, n, calls.info)


def _right_hand_sides(calls: Calls, n: int) -> tuple[int, View]:
    _, b, x = calls.arrays
    size = b.spec.size
    calls.helper("copy_finite", size, b, x, calls.info)
    return size // n, x


def _solve(calls: Calls, m: int, n: int) -> None:
    a, (count, x) = _copy(calls, calls.arrays[0]), _right_hand_sides(calls, n)
    calls.call("gesv", n, count, a, n, calls.integers(n), x, n, calls.info)


def _triangular_solve(
    calls: Calls, m: int, n: int, lower: bool, adjoint: bool, unit_diagonal: bool
) -> None:
    a, (count, x) = _copy(calls, calls.arrays[0]), _right_hand_sides(calls, n)
    form = ("L" if lower else "U", "C" if adjoint else "N", "U" if unit_diagonal else "N")
    calls.call("trtrs", *form, n, count, a, n, x, n, calls.info)


DRIVERS: dict[Primitive, Callable[..., None]] = {
    linalg.svd: _svd,
    linalg.svdvals: _svd,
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
