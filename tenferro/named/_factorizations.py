"""Factorizations of a named tensor, through `factorize`."""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Unpack, final, overload

from tenferro_typed.dtypes import Floating, Inexact, MadeOf
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import TypedTensor
from tenferro_typed.tensor_base import T, T_co, U

from .. import factorize
from ..factorize._functions import EighOptions, SvdOptions
from ._base import Picked
from ._labels import A, AxisError, B, Labels, X, alphabetical, memoized, permutation, show
from ._tensor import Named, labelled, labels_of

if TYPE_CHECKING:
    from ._axes import Axes


class Svd(NamedTuple, Generic[T, U, A, B, X]):
    """x ≈ u s vh, summed over the bond `B`. `U` is the real dtype."""

    u: Named[T, A | B]
    s: Named[U, B]
    vh: Named[T, B | X]


class TruncatedSvd(NamedTuple, Generic[T, U, A, B, X]):
    """An `Svd`, and the sum of the squares of the values that it dropped."""

    u: Named[T, A | B]
    s: Named[U, B]
    vh: Named[T, B | X]
    discarded: TypedTensor[U]


class Qr(NamedTuple, Generic[T, A, B, X]):
    """x = q r, summed over the bond `B`, where q is an isometry."""

    q: Named[T, A | B]
    r: Named[T, B | X]


class Eigh(NamedTuple, Generic[T, U, A, B]):
    """Eigenpairs along the bond `B`, by descending magnitude."""

    values: Named[U, B]
    vectors: Named[T, A | B]


class TruncatedEigh(NamedTuple, Generic[T, U, A, B]):
    """An `Eigh`, and the sum of the squares of the values that it dropped."""

    values: Named[U, B]
    vectors: Named[T, A | B]
    discarded: TypedTensor[U]


@memoized
def _equation(whole: Labels, left: Labels, right: Labels) -> str:
    # Beyond ASCII there are letters enough for any rank.
    letters = {axis: chr(0x100 + at) for at, axis in enumerate(left + right)}
    return "{}->{},{}".format(*["".join(map(letters.__getitem__, t)) for t in (whole, left, right)])


class _CutOf(Generic[T_co]):
    __slots__ = ("_bond", "_x")

    def __init__(self, x: Picked[T_co], bond: Labels) -> None:
        self._x, self._bond = x, bond

    def _split(self, columns: Labels | None = None) -> tuple[str, Labels, Labels]:
        """The equation for `factorize`, and the labels of the two factors."""
        x = self._x
        # The signs of the factors depend on the order of the columns, so it is not the stored one.
        columns = alphabetical(x._rest) if columns is None else columns
        left, right = x._picked + self._bond, self._bond + columns
        return _equation(x._labels, left, right), left, right

    def _svd(self, session: BackendSession, options: SvdOptions) -> tuple[Any, Any, Any, Any]:
        equation, left, right = self._split()
        u, values, vh, discarded = factorize.svd(equation, self._x._tensor, session, **options)
        return labelled(u, left), labelled(values, self._bond), labelled(vh, right), discarded

    def _eigh(
        self, columns: Axes[Any], session: BackendSession, options: EighOptions
    ) -> tuple[Any, Any, Any]:
        op, x = "eigh", self._x
        paired = labels_of(op, columns)
        permutation(op, x._picked + paired, x._labels)
        extents = dict(zip(x._labels, x._tensor.shape, strict=True))
        rows, across = (tuple([extents[axis] for axis in side]) for side in (x._picked, paired))
        if rows != across or set(paired) != set(x._rest):
            raise AxisError(
                f"{op}: the axes {show(x._picked)} of {rows} must pair off with the others, "
                f"got {show(paired)} of {across}"
            )
        equation, left, _ = self._split(paired)
        values, vectors, discarded = factorize.eigh(equation, x._tensor, session, **options)
        return labelled(values, self._bond), labelled(vectors, left), discarded


@final
class Cut(_CutOf[T], Generic[T, A, B, X]):
    """What `Along.bond` gives: a matrix with the rows `A` and the columns `X`, and a bond `B`."""

    __slots__ = ()

    @overload
    def svd(
        self: _CutOf[MadeOf[U]], session: BackendSession, **options: Unpack[SvdOptions]
    ) -> Svd[T, U, A, B, X]: ...
    @overload
    def svd(
        self: _CutOf[Floating], session: BackendSession, **options: Unpack[SvdOptions]
    ) -> Svd[T, T, A, B, X]: ...
    @overload
    def svd(
        self: _CutOf[Inexact], session: BackendSession, **options: Unpack[SvdOptions]
    ) -> Svd[T, Any, A, B, X]: ...
    def svd(self: _CutOf[Any], session: BackendSession, **options: Unpack[SvdOptions]) -> Any:
        """The singular value decomposition, with the truncation and options of `factorize.svd`."""
        return Svd(*self._svd(session, options)[:3])

    @overload
    def truncated_svd(
        self: _CutOf[MadeOf[U]], session: BackendSession, **options: Unpack[SvdOptions]
    ) -> TruncatedSvd[T, U, A, B, X]: ...
    @overload
    def truncated_svd(
        self: _CutOf[Floating], session: BackendSession, **options: Unpack[SvdOptions]
    ) -> TruncatedSvd[T, T, A, B, X]: ...
    @overload
    def truncated_svd(
        self: _CutOf[Inexact], session: BackendSession, **options: Unpack[SvdOptions]
    ) -> TruncatedSvd[T, Any, A, B, X]: ...
    def truncated_svd(
        self: _CutOf[Any], session: BackendSession, **options: Unpack[SvdOptions]
    ) -> Any:
        """`svd`, and the weight that it discarded."""
        return TruncatedSvd(*self._svd(session, options))

    @overload
    def eigh(
        self: _CutOf[MadeOf[U]],
        columns: Axes[X],
        session: BackendSession,
        **options: Unpack[EighOptions],
    ) -> Eigh[T, U, A, B]: ...
    @overload
    def eigh(
        self: _CutOf[Floating],
        columns: Axes[X],
        session: BackendSession,
        **options: Unpack[EighOptions],
    ) -> Eigh[T, T, A, B]: ...
    @overload
    def eigh(
        self: _CutOf[Inexact],
        columns: Axes[X],
        session: BackendSession,
        **options: Unpack[EighOptions],
    ) -> Eigh[T, Any, A, B]: ...
    def eigh(
        self: _CutOf[Any], columns: Axes[X], session: BackendSession, **options: Unpack[EighOptions]
    ) -> Any:
        """The eigenpairs of a Hermitian operator, with the options of `factorize.eigh`.

        The picked axes pair off with `columns`, in the order written.
        """
        return Eigh(*self._eigh(columns, session, options)[:2])

    @overload
    def truncated_eigh(
        self: _CutOf[MadeOf[U]],
        columns: Axes[X],
        session: BackendSession,
        **options: Unpack[EighOptions],
    ) -> TruncatedEigh[T, U, A, B]: ...
    @overload
    def truncated_eigh(
        self: _CutOf[Floating],
        columns: Axes[X],
        session: BackendSession,
        **options: Unpack[EighOptions],
    ) -> TruncatedEigh[T, T, A, B]: ...
    @overload
    def truncated_eigh(
        self: _CutOf[Inexact],
        columns: Axes[X],
        session: BackendSession,
        **options: Unpack[EighOptions],
    ) -> TruncatedEigh[T, Any, A, B]: ...
    def truncated_eigh(
        self: _CutOf[Any], columns: Axes[X], session: BackendSession, **options: Unpack[EighOptions]
    ) -> Any:
        """`eigh`, and the weight that it discarded."""
        return TruncatedEigh(*self._eigh(columns, session, options))

    def qr(
        self: _CutOf[Inexact], session: BackendSession, *, fix_gauge: bool = False
    ) -> Qr[T, A, B, X]:
        """An isometry on the picked axes, and the rest. Pick the other axes for an LQ."""
        equation, left, right = self._split()
        q, r = factorize.qr(equation, self._x._tensor, session, fix_gauge=fix_gauge)
        return Qr(labelled(q, left), labelled(r, right))
