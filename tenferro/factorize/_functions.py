"""The public functions, which check their arguments and hand the work on."""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from typing import Any, TypedDict, Unpack, overload

from tenferro_typed.dtypes import complex64, complex128, float32, float64
from tenferro_typed.ops.dispatch import check_session, named, tensor_argument
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import as_flag
from tenferro_typed.tensor import Tensor, TypedTensor

from .._signatures import E, F
from .._tracing.layers import takes_layers
from ..linalg import Polar, Qr, TruncatedEigh, TruncatedSvd
from ..linalg._truncation import truncation
from . import _dense
from ._dense import Absorb
from ._notation import Equation, Split, split_of


class EighOptions(TypedDict, total=False):
    """The keywords of `eigh`, which each of its overloads would repeat."""

    max_rank: int | None
    atol: float | None
    rtol: float | None
    max_discarded: float | None
    keep_degenerate: bool
    fix_gauge: bool


class SvdOptions(EighOptions, total=False):
    """The keywords of `svd`."""

    absorb: Absorb


def _checked_split(
    op: str, equation: Equation, a: Tensor, session: BackendSession, needs_bond: bool = True
) -> Split:
    check_session(op, session)
    return split_of(op, equation, tensor_argument(op, a).shape, needs_bond)


@overload
def svd(
    equation: Equation,
    a: TypedTensor[complex64],
    session: BackendSession,
    **options: Unpack[SvdOptions],
) -> TruncatedSvd[complex64, float32]: ...
@overload
def svd(
    equation: Equation,
    a: TypedTensor[complex128],
    session: BackendSession,
    **options: Unpack[SvdOptions],
) -> TruncatedSvd[complex128, float64]: ...
@overload
def svd(
    equation: Equation, a: TypedTensor[F], session: BackendSession, **options: Unpack[SvdOptions]
) -> TruncatedSvd[F, F]: ...
@overload
def svd(
    equation: Equation, a: TypedTensor[E], session: BackendSession, **options: Unpack[SvdOptions]
) -> TruncatedSvd[E, Any]: ...
@takes_layers
@named
def svd(
    equation: Equation,
    a: Tensor,
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
    absorb: Absorb = None,
) -> TruncatedSvd[Any, Any]:
    """a ≈ u s vh, as in `svd("aijb->aic,cjb", a, session)`, and the weight that was discarded.

    The options are `linalg.truncated_svd`'s. `absorb` multiplies the values into the `"left"` or
    the `"right"` factor, or their square roots into `"both"`; they are returned all the same.

    A symmetric tensor may be given `bond` in place of a truncation: the `Leg` to keep, which
    `compile` and `vmap` need.

    Below, theta[a, i, j, b] ≈ Σ u[a, i, c] values[c] vh[c, j, b].

    >>> theta = tn.zeros((5, 2, 2, 6), tn.float64, s)
    >>> u, values, vh, _ = tn.factorize.svd("aijb->aic,cjb", theta, s, max_rank=4)
    >>> u.shape, values.shape, vh.shape
    ((5, 2, 4), (4,), (4, 2, 6))
    """
    op = "svd"
    split = _checked_split(op, equation, a, session)
    rule = truncation(op, max_rank, atol, rtol, max_discarded, keep_degenerate)
    return _dense.svd(
        split, a, rule, _dense.absorption(absorb), as_flag(op, "fix_gauge", fix_gauge), session
    )


@overload
def eigh(
    equation: Equation,
    a: TypedTensor[complex64],
    session: BackendSession,
    **options: Unpack[EighOptions],
) -> TruncatedEigh[complex64, float32]: ...
@overload
def eigh(
    equation: Equation,
    a: TypedTensor[complex128],
    session: BackendSession,
    **options: Unpack[EighOptions],
) -> TruncatedEigh[complex128, float64]: ...
@overload
def eigh(
    equation: Equation, a: TypedTensor[F], session: BackendSession, **options: Unpack[EighOptions]
) -> TruncatedEigh[F, F]: ...
@overload
def eigh(
    equation: Equation, a: TypedTensor[E], session: BackendSession, **options: Unpack[EighOptions]
) -> TruncatedEigh[E, Any]: ...
@takes_layers
@named
def eigh(
    equation: Equation,
    a: Tensor,
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedEigh[Any, Any]:
    """The eigenpairs of a Hermitian operator, as in `eigh("abAB->abc,cAB", a, session)`.

    The legs of the two factors pair off in the order written. `vectors` is the first factor, and
    the second is its conjugate. Values descend in magnitude, as in `linalg.truncated_eigh`, whose
    options these are. A symmetric tensor also takes `svd`'s `bond`.

    Below, rho[a, b, A, B] ≈ Σ vectors[a, b, c] values[c] conj(vectors[A, B, c]).

    >>> rho = tn.zeros((2, 3, 2, 3), tn.float64, s)
    >>> values, vectors, _ = tn.factorize.eigh("abAB->abc,cAB", rho, s, max_rank=4)
    >>> values.shape, vectors.shape
    ((4,), (2, 3, 4))
    """
    op = "eigh"
    split = _checked_split(op, equation, a, session)
    rule = truncation(op, max_rank, atol, rtol, max_discarded, keep_degenerate)
    return _dense.eigh(split, a, rule, as_flag(op, "fix_gauge", fix_gauge), session)


@takes_layers
@named
def qr(
    equation: Equation, a: TypedTensor[E], session: BackendSession, *, fix_gauge: bool = False
) -> Qr[E]:
    """a = q r, as in `qr("aib->aic,cb", a, session)`, where the first factor is the isometry.

    So `"aib->cib,ac"` is an LQ decomposition. `fix_gauge` is `linalg.qr`'s.

    Below, site[a, i, b] = Σ q[c, i, b] r[a, c].

    >>> site = tn.zeros((9, 2, 3), tn.float64, s)
    >>> [part.shape for part in tn.factorize.qr("aib->cib,ac", site, s)]
    [(6, 2, 3), (9, 6)]
    """
    op = "qr"
    split = _checked_split(op, equation, a, session)
    return _dense.qr(split, a, as_flag(op, "fix_gauge", fix_gauge), session)


@takes_layers
@named
def polar(equation: Equation, a: TypedTensor[E], session: BackendSession) -> Polar[E]:
    """a = u p, as in `polar("aib->aic,cb", a, session)`, where u is the isometry nearest to a.

    The bond is the second factor's other legs, fused, and p is positive semidefinite.
    """
    op = "polar"
    return _dense.polar(_checked_split(op, equation, a, session), a, session)


@takes_layers
@named
def expm(equation: Equation, a: TypedTensor[E], session: BackendSession) -> TypedTensor[E]:
    """The exponential of an operator, as in `expm("abAB->ab,AB", a, session)`, with a's legs.

    The equation is `eigh`'s, and the bond may be left out.
    """
    op = "expm"
    split = _checked_split(op, equation, a, session, needs_bond=False)
    return _dense.expm(split, a, session)
