# Written by tools/generate.py. Change the op itself, and run that again.
# mypy: disable-error-code="overload-overlap"

from typing import Any, Generic, NamedTuple, Unpack, overload

from tenferro_typed.dtypes import complex64, complex128, float32, float64
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import TypedTensor

from .._eager.tensor import EagerTensor
from .._signatures import E, F
from ..linalg import (
    Polar,
    Qr,
    TruncatedEigh,
    TruncatedSvd,
    _EagerPolar,
    _EagerQr,
    _EagerTruncatedEigh,
    _EagerTruncatedSvd,
)
from ..symmetric import Leg, SymmetricTensor
from ._functions import EighOptions, SvdOptions
from ._notation import Equation

__all__ = ["eigh", "expm", "polar", "qr", "svd"]

class _SymmetricPolar(NamedTuple, Generic[E]):
    u: SymmetricTensor[E]
    p: SymmetricTensor[E]

class _SymmetricQr(NamedTuple, Generic[E]):
    q: SymmetricTensor[E]
    r: SymmetricTensor[E]

class _SymmetricTruncatedEigh(NamedTuple, Generic[E, F]):
    values: SymmetricTensor[F]
    vectors: SymmetricTensor[E]
    discarded: TypedTensor[F]

class _SymmetricTruncatedSvd(NamedTuple, Generic[E, F]):
    u: SymmetricTensor[E]
    s: SymmetricTensor[F]
    vh: SymmetricTensor[E]
    discarded: TypedTensor[F]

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
@overload
def eigh(
    equation: Equation,
    a: EagerTensor[complex64],
    session: BackendSession = ...,
    **options: Unpack[EighOptions],
) -> _EagerTruncatedEigh[complex64, float32]: ...
@overload
def eigh(
    equation: Equation,
    a: EagerTensor[complex128],
    session: BackendSession = ...,
    **options: Unpack[EighOptions],
) -> _EagerTruncatedEigh[complex128, float64]: ...
@overload
def eigh(
    equation: Equation,
    a: EagerTensor[F],
    session: BackendSession = ...,
    **options: Unpack[EighOptions],
) -> _EagerTruncatedEigh[F, F]: ...
@overload
def eigh(
    equation: Equation,
    a: EagerTensor[E],
    session: BackendSession = ...,
    **options: Unpack[EighOptions],
) -> _EagerTruncatedEigh[E, Any]: ...
@overload
def eigh(
    equation: Equation,
    a: SymmetricTensor[complex64],
    session: BackendSession,
    *,
    bond: Leg | None = None,
    **options: Unpack[EighOptions],
) -> _SymmetricTruncatedEigh[complex64, float32]: ...
@overload
def eigh(
    equation: Equation,
    a: SymmetricTensor[complex128],
    session: BackendSession,
    *,
    bond: Leg | None = None,
    **options: Unpack[EighOptions],
) -> _SymmetricTruncatedEigh[complex128, float64]: ...
@overload
def eigh(
    equation: Equation,
    a: SymmetricTensor[F],
    session: BackendSession,
    *,
    bond: Leg | None = None,
    **options: Unpack[EighOptions],
) -> _SymmetricTruncatedEigh[F, F]: ...
@overload
def eigh(
    equation: Equation,
    a: SymmetricTensor[E],
    session: BackendSession,
    *,
    bond: Leg | None = None,
    **options: Unpack[EighOptions],
) -> _SymmetricTruncatedEigh[E, Any]: ...
@overload
def expm(equation: Equation, a: TypedTensor[E], session: BackendSession) -> TypedTensor[E]: ...
@overload
def expm(
    equation: Equation, a: EagerTensor[E], session: BackendSession = ...
) -> EagerTensor[E]: ...
@overload
def expm(
    equation: Equation, a: SymmetricTensor[E], session: BackendSession
) -> SymmetricTensor[E]: ...
@overload
def polar(equation: Equation, a: TypedTensor[E], session: BackendSession) -> Polar[E]: ...
@overload
def polar(
    equation: Equation, a: EagerTensor[E], session: BackendSession = ...
) -> _EagerPolar[E]: ...
@overload
def polar(
    equation: Equation, a: SymmetricTensor[E], session: BackendSession
) -> _SymmetricPolar[E]: ...
@overload
def qr(
    equation: Equation, a: TypedTensor[E], session: BackendSession, *, fix_gauge: bool = False
) -> Qr[E]: ...
@overload
def qr(
    equation: Equation, a: EagerTensor[E], session: BackendSession = ..., *, fix_gauge: bool = False
) -> _EagerQr[E]: ...
@overload
def qr(
    equation: Equation, a: SymmetricTensor[E], session: BackendSession, *, fix_gauge: bool = False
) -> _SymmetricQr[E]: ...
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
@overload
def svd(
    equation: Equation,
    a: EagerTensor[complex64],
    session: BackendSession = ...,
    **options: Unpack[SvdOptions],
) -> _EagerTruncatedSvd[complex64, float32]: ...
@overload
def svd(
    equation: Equation,
    a: EagerTensor[complex128],
    session: BackendSession = ...,
    **options: Unpack[SvdOptions],
) -> _EagerTruncatedSvd[complex128, float64]: ...
@overload
def svd(
    equation: Equation,
    a: EagerTensor[F],
    session: BackendSession = ...,
    **options: Unpack[SvdOptions],
) -> _EagerTruncatedSvd[F, F]: ...
@overload
def svd(
    equation: Equation,
    a: EagerTensor[E],
    session: BackendSession = ...,
    **options: Unpack[SvdOptions],
) -> _EagerTruncatedSvd[E, Any]: ...
@overload
def svd(
    equation: Equation,
    a: SymmetricTensor[complex64],
    session: BackendSession,
    *,
    bond: Leg | None = None,
    **options: Unpack[SvdOptions],
) -> _SymmetricTruncatedSvd[complex64, float32]: ...
@overload
def svd(
    equation: Equation,
    a: SymmetricTensor[complex128],
    session: BackendSession,
    *,
    bond: Leg | None = None,
    **options: Unpack[SvdOptions],
) -> _SymmetricTruncatedSvd[complex128, float64]: ...
@overload
def svd(
    equation: Equation,
    a: SymmetricTensor[F],
    session: BackendSession,
    *,
    bond: Leg | None = None,
    **options: Unpack[SvdOptions],
) -> _SymmetricTruncatedSvd[F, F]: ...
@overload
def svd(
    equation: Equation,
    a: SymmetricTensor[E],
    session: BackendSession,
    *,
    bond: Leg | None = None,
    **options: Unpack[SvdOptions],
) -> _SymmetricTruncatedSvd[E, Any]: ...
