# Written by tools/generate.py. Change the op itself, and run that again.
# mypy: disable-error-code="overload-overlap"

from collections.abc import Callable
from typing import Any, Generic, Literal, NamedTuple, overload

from tenferro_typed.dtypes import Inexact, MadeOf, complex64, complex128, float32, float64, int64
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import TensorBase, U

from .._eager.base import EagerBase
from .._eager.tensor import EagerTensor
from .._signatures import E, F
from ._determinants import Slogdet
from ._eigen import Eig, Eigh
from ._lanczos import Lanczos
from ._polar import Polar
from ._svd import Svd
from ._triangular import Lq, Lu, Qr
from ._truncated_eigh import TruncatedEigh
from ._truncated_svd import TruncatedSvd

__all__ = [
    "Eig",
    "Eigh",
    "Lanczos",
    "Lq",
    "Lu",
    "Polar",
    "Qr",
    "Slogdet",
    "Svd",
    "TruncatedEigh",
    "TruncatedSvd",
    "cholesky",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "expm",
    "hermitian_function",
    "inv",
    "lanczos",
    "low_rank",
    "lq",
    "lstsq",
    "lu",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "pinv",
    "polar",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "triangular_solve",
    "truncated_eigh",
    "truncated_svd",
]

class _EagerEig(NamedTuple, Generic[E]):
    values: EagerTensor[E]
    vectors: EagerTensor[E]

class _EagerEigh(NamedTuple, Generic[E, F]):
    values: EagerTensor[F]
    vectors: EagerTensor[E]

class _EagerLanczos(NamedTuple, Generic[E, F]):
    value: EagerTensor[F]
    vector: EagerTensor[E]
    residual: float
    steps: int

class _EagerLq(NamedTuple, Generic[E]):
    l: EagerTensor[E]
    q: EagerTensor[E]

class _EagerLu(NamedTuple, Generic[E]):
    p: EagerTensor[E]
    l: EagerTensor[E]
    u: EagerTensor[E]

class _EagerPolar(NamedTuple, Generic[E]):
    u: EagerTensor[E]
    p: EagerTensor[E]

class _EagerQr(NamedTuple, Generic[E]):
    q: EagerTensor[E]
    r: EagerTensor[E]

class _EagerSlogdet(NamedTuple, Generic[E, F]):
    sign: EagerTensor[E]
    logabsdet: EagerTensor[F]

class _EagerSvd(NamedTuple, Generic[E, F]):
    u: EagerTensor[E]
    s: EagerTensor[F]
    vh: EagerTensor[E]

class _EagerTruncatedEigh(NamedTuple, Generic[E, F]):
    values: EagerTensor[F]
    vectors: EagerTensor[E]
    discarded: EagerTensor[F]

class _EagerTruncatedSvd(NamedTuple, Generic[E, F]):
    u: EagerTensor[E]
    s: EagerTensor[F]
    vh: EagerTensor[E]
    discarded: EagerTensor[F]

@overload
def cholesky(a: TypedTensor[E], session: BackendSession) -> TypedTensor[E]: ...
@overload
def cholesky(a: EagerTensor[E], session: BackendSession = ...) -> EagerTensor[E]: ...
@overload
def det(a: TypedTensor[E], session: BackendSession) -> TypedTensor[E]: ...
@overload
def det(a: EagerTensor[E], session: BackendSession = ...) -> EagerTensor[E]: ...
@overload
def eig(
    a: TensorBase[float32 | complex64], session: BackendSession, *, fix_gauge: bool = False
) -> Eig[complex64]: ...
@overload
def eig(
    a: TensorBase[float64 | complex128], session: BackendSession, *, fix_gauge: bool = False
) -> Eig[complex128]: ...
@overload
def eig(
    a: TensorBase[Inexact], session: BackendSession, *, fix_gauge: bool = False
) -> Eig[Any]: ...
@overload
def eig(
    a: EagerBase[float32 | complex64], session: BackendSession = ..., *, fix_gauge: bool = False
) -> _EagerEig[complex64]: ...
@overload
def eig(
    a: EagerBase[float64 | complex128], session: BackendSession = ..., *, fix_gauge: bool = False
) -> _EagerEig[complex128]: ...
@overload
def eig(
    a: EagerBase[Inexact], session: BackendSession = ..., *, fix_gauge: bool = False
) -> _EagerEig[Any]: ...
@overload
def eigh(
    a: TypedTensor[complex64], session: BackendSession, *, fix_gauge: bool = False
) -> Eigh[complex64, float32]: ...
@overload
def eigh(
    a: TypedTensor[complex128], session: BackendSession, *, fix_gauge: bool = False
) -> Eigh[complex128, float64]: ...
@overload
def eigh(a: TypedTensor[F], session: BackendSession, *, fix_gauge: bool = False) -> Eigh[F, F]: ...
@overload
def eigh(
    a: TypedTensor[E], session: BackendSession, *, fix_gauge: bool = False
) -> Eigh[E, Any]: ...
@overload
def eigh(
    a: EagerTensor[complex64], session: BackendSession = ..., *, fix_gauge: bool = False
) -> _EagerEigh[complex64, float32]: ...
@overload
def eigh(
    a: EagerTensor[complex128], session: BackendSession = ..., *, fix_gauge: bool = False
) -> _EagerEigh[complex128, float64]: ...
@overload
def eigh(
    a: EagerTensor[F], session: BackendSession = ..., *, fix_gauge: bool = False
) -> _EagerEigh[F, F]: ...
@overload
def eigh(
    a: EagerTensor[E], session: BackendSession = ..., *, fix_gauge: bool = False
) -> _EagerEigh[E, Any]: ...
@overload
def eigvals(
    a: TensorBase[float32 | complex64], session: BackendSession
) -> TypedTensor[complex64]: ...
@overload
def eigvals(
    a: TensorBase[float64 | complex128], session: BackendSession
) -> TypedTensor[complex128]: ...
@overload
def eigvals(a: TensorBase[Inexact], session: BackendSession) -> Tensor: ...
@overload
def eigvals(
    a: EagerBase[float32 | complex64], session: BackendSession = ...
) -> EagerTensor[complex64]: ...
@overload
def eigvals(
    a: EagerBase[float64 | complex128], session: BackendSession = ...
) -> EagerTensor[complex128]: ...
@overload
def eigvals(a: EagerBase[Inexact], session: BackendSession = ...) -> EagerTensor[Any]: ...
@overload
def eigvalsh(a: TensorBase[MadeOf[U]], session: BackendSession) -> TypedTensor[U]: ...
@overload
def eigvalsh(a: TypedTensor[F], session: BackendSession) -> TypedTensor[F]: ...
@overload
def eigvalsh(a: TensorBase[Inexact], session: BackendSession) -> Tensor: ...
@overload
def eigvalsh(a: EagerBase[MadeOf[U]], session: BackendSession = ...) -> EagerTensor[U]: ...
@overload
def eigvalsh(a: EagerTensor[F], session: BackendSession = ...) -> EagerTensor[F]: ...
@overload
def eigvalsh(a: EagerBase[Inexact], session: BackendSession = ...) -> EagerTensor[Any]: ...
@overload
def expm(a: TypedTensor[E], session: BackendSession) -> TypedTensor[E]: ...
@overload
def expm(a: EagerTensor[E], session: BackendSession = ...) -> EagerTensor[E]: ...
@overload
def hermitian_function(
    a: TypedTensor[E], f: Callable[[Tensor, BackendSession], Tensor], session: BackendSession
) -> TypedTensor[E]: ...
@overload
def hermitian_function(
    a: EagerTensor[E],
    f: Callable[[EagerTensor[Any], BackendSession], EagerTensor[Any]],
    session: BackendSession = ...,
) -> EagerTensor[E]: ...
@overload
def inv(a: TypedTensor[E], session: BackendSession) -> TypedTensor[E]: ...
@overload
def inv(a: EagerTensor[E], session: BackendSession = ...) -> EagerTensor[E]: ...
@overload
def lanczos(
    operator: Callable[[TypedTensor[complex64], BackendSession], TypedTensor[complex64]],
    start: TypedTensor[complex64],
    session: BackendSession,
    *,
    which: Literal["smallest", "largest"] = "smallest",
    rtol: float | None = None,
    max_steps: int = 1000,
    must_converge: bool = True,
) -> Lanczos[complex64, float32]: ...
@overload
def lanczos(
    operator: Callable[[TypedTensor[complex128], BackendSession], TypedTensor[complex128]],
    start: TypedTensor[complex128],
    session: BackendSession,
    *,
    which: Literal["smallest", "largest"] = "smallest",
    rtol: float | None = None,
    max_steps: int = 1000,
    must_converge: bool = True,
) -> Lanczos[complex128, float64]: ...
@overload
def lanczos(
    operator: Callable[[TypedTensor[F], BackendSession], TypedTensor[F]],
    start: TypedTensor[F],
    session: BackendSession,
    *,
    which: Literal["smallest", "largest"] = "smallest",
    rtol: float | None = None,
    max_steps: int = 1000,
    must_converge: bool = True,
) -> Lanczos[F, F]: ...
@overload
def lanczos(
    operator: Callable[[TypedTensor[E], BackendSession], TypedTensor[E]],
    start: TypedTensor[E],
    session: BackendSession,
    *,
    which: Literal["smallest", "largest"] = "smallest",
    rtol: float | None = None,
    max_steps: int = 1000,
    must_converge: bool = True,
) -> Lanczos[E, Any]: ...
@overload
def lanczos(
    operator: Callable[[EagerTensor[complex64], BackendSession], EagerTensor[complex64]],
    start: EagerTensor[complex64],
    session: BackendSession = ...,
    *,
    which: Literal["smallest", "largest"] = "smallest",
    rtol: float | None = None,
    max_steps: int = 1000,
    must_converge: bool = True,
) -> _EagerLanczos[complex64, float32]: ...
@overload
def lanczos(
    operator: Callable[[EagerTensor[complex128], BackendSession], EagerTensor[complex128]],
    start: EagerTensor[complex128],
    session: BackendSession = ...,
    *,
    which: Literal["smallest", "largest"] = "smallest",
    rtol: float | None = None,
    max_steps: int = 1000,
    must_converge: bool = True,
) -> _EagerLanczos[complex128, float64]: ...
@overload
def lanczos(
    operator: Callable[[EagerTensor[F], BackendSession], EagerTensor[F]],
    start: EagerTensor[F],
    session: BackendSession = ...,
    *,
    which: Literal["smallest", "largest"] = "smallest",
    rtol: float | None = None,
    max_steps: int = 1000,
    must_converge: bool = True,
) -> _EagerLanczos[F, F]: ...
@overload
def lanczos(
    operator: Callable[[EagerTensor[E], BackendSession], EagerTensor[E]],
    start: EagerTensor[E],
    session: BackendSession = ...,
    *,
    which: Literal["smallest", "largest"] = "smallest",
    rtol: float | None = None,
    max_steps: int = 1000,
    must_converge: bool = True,
) -> _EagerLanczos[E, Any]: ...
@overload
def low_rank(
    a: TypedTensor[E],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
) -> TypedTensor[E]: ...
@overload
def low_rank(
    a: EagerTensor[E],
    session: BackendSession = ...,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
) -> EagerTensor[E]: ...
@overload
def lq(
    a: TypedTensor[E], session: BackendSession, *, full: bool = False, fix_gauge: bool = False
) -> Lq[E]: ...
@overload
def lq(
    a: EagerTensor[E], session: BackendSession = ..., *, full: bool = False, fix_gauge: bool = False
) -> _EagerLq[E]: ...
@overload
def lstsq(
    a: TypedTensor[E],
    b: TypedTensor[E],
    session: BackendSession,
    *,
    atol: float | None = None,
    rtol: float | None = None,
) -> TypedTensor[E]: ...
@overload
def lstsq(
    a: EagerTensor[E],
    b: EagerTensor[E],
    session: BackendSession = ...,
    *,
    atol: float | None = None,
    rtol: float | None = None,
) -> EagerTensor[E]: ...
@overload
def lu(a: TypedTensor[E], session: BackendSession) -> Lu[E]: ...
@overload
def lu(a: EagerTensor[E], session: BackendSession = ...) -> _EagerLu[E]: ...
@overload
def matrix_norm(
    a: TensorBase[MadeOf[U]], session: BackendSession, *, ord: float | Literal["fro", "nuc"] = "fro"
) -> TypedTensor[U]: ...
@overload
def matrix_norm(
    a: TypedTensor[F], session: BackendSession, *, ord: float | Literal["fro", "nuc"] = "fro"
) -> TypedTensor[F]: ...
@overload
def matrix_norm(
    a: TensorBase[Inexact], session: BackendSession, *, ord: float | Literal["fro", "nuc"] = "fro"
) -> Tensor: ...
@overload
def matrix_norm(
    a: EagerBase[MadeOf[U]],
    session: BackendSession = ...,
    *,
    ord: float | Literal["fro", "nuc"] = "fro",
) -> EagerTensor[U]: ...
@overload
def matrix_norm(
    a: EagerTensor[F], session: BackendSession = ..., *, ord: float | Literal["fro", "nuc"] = "fro"
) -> EagerTensor[F]: ...
@overload
def matrix_norm(
    a: EagerBase[Inexact],
    session: BackendSession = ...,
    *,
    ord: float | Literal["fro", "nuc"] = "fro",
) -> EagerTensor[Any]: ...
@overload
def matrix_power(a: TypedTensor[E], n: int, session: BackendSession) -> TypedTensor[E]: ...
@overload
def matrix_power(a: EagerTensor[E], n: int, session: BackendSession = ...) -> EagerTensor[E]: ...
@overload
def matrix_rank(
    a: TypedTensor[E],
    session: BackendSession,
    *,
    atol: float | None = None,
    rtol: float | None = None,
) -> TypedTensor[int64]: ...
@overload
def matrix_rank(
    a: EagerTensor[E],
    session: BackendSession = ...,
    *,
    atol: float | None = None,
    rtol: float | None = None,
) -> EagerTensor[int64]: ...
@overload
def pinv(
    a: TypedTensor[E],
    session: BackendSession,
    *,
    atol: float | None = None,
    rtol: float | None = None,
) -> TypedTensor[E]: ...
@overload
def pinv(
    a: EagerTensor[E],
    session: BackendSession = ...,
    *,
    atol: float | None = None,
    rtol: float | None = None,
) -> EagerTensor[E]: ...
@overload
def polar(a: TypedTensor[E], session: BackendSession) -> Polar[E]: ...
@overload
def polar(a: EagerTensor[E], session: BackendSession = ...) -> _EagerPolar[E]: ...
@overload
def qr(
    a: TypedTensor[E], session: BackendSession, *, full: bool = False, fix_gauge: bool = False
) -> Qr[E]: ...
@overload
def qr(
    a: EagerTensor[E], session: BackendSession = ..., *, full: bool = False, fix_gauge: bool = False
) -> _EagerQr[E]: ...
@overload
def slogdet(a: TypedTensor[complex64], session: BackendSession) -> Slogdet[complex64, float32]: ...
@overload
def slogdet(
    a: TypedTensor[complex128], session: BackendSession
) -> Slogdet[complex128, float64]: ...
@overload
def slogdet(a: TypedTensor[F], session: BackendSession) -> Slogdet[F, F]: ...
@overload
def slogdet(a: TypedTensor[E], session: BackendSession) -> Slogdet[E, Any]: ...
@overload
def slogdet(
    a: EagerTensor[complex64], session: BackendSession = ...
) -> _EagerSlogdet[complex64, float32]: ...
@overload
def slogdet(
    a: EagerTensor[complex128], session: BackendSession = ...
) -> _EagerSlogdet[complex128, float64]: ...
@overload
def slogdet(a: EagerTensor[F], session: BackendSession = ...) -> _EagerSlogdet[F, F]: ...
@overload
def slogdet(a: EagerTensor[E], session: BackendSession = ...) -> _EagerSlogdet[E, Any]: ...
@overload
def solve(a: TypedTensor[E], b: TypedTensor[E], session: BackendSession) -> TypedTensor[E]: ...
@overload
def solve(
    a: EagerTensor[E], b: EagerTensor[E], session: BackendSession = ...
) -> EagerTensor[E]: ...
@overload
def svd(
    a: TypedTensor[complex64],
    session: BackendSession,
    *,
    full: bool = False,
    fix_gauge: bool = False,
) -> Svd[complex64, float32]: ...
@overload
def svd(
    a: TypedTensor[complex128],
    session: BackendSession,
    *,
    full: bool = False,
    fix_gauge: bool = False,
) -> Svd[complex128, float64]: ...
@overload
def svd(
    a: TypedTensor[F], session: BackendSession, *, full: bool = False, fix_gauge: bool = False
) -> Svd[F, F]: ...
@overload
def svd(
    a: TypedTensor[E], session: BackendSession, *, full: bool = False, fix_gauge: bool = False
) -> Svd[E, Any]: ...
@overload
def svd(
    a: EagerTensor[complex64],
    session: BackendSession = ...,
    *,
    full: bool = False,
    fix_gauge: bool = False,
) -> _EagerSvd[complex64, float32]: ...
@overload
def svd(
    a: EagerTensor[complex128],
    session: BackendSession = ...,
    *,
    full: bool = False,
    fix_gauge: bool = False,
) -> _EagerSvd[complex128, float64]: ...
@overload
def svd(
    a: EagerTensor[F], session: BackendSession = ..., *, full: bool = False, fix_gauge: bool = False
) -> _EagerSvd[F, F]: ...
@overload
def svd(
    a: EagerTensor[E], session: BackendSession = ..., *, full: bool = False, fix_gauge: bool = False
) -> _EagerSvd[E, Any]: ...
@overload
def svdvals(a: TensorBase[MadeOf[U]], session: BackendSession) -> TypedTensor[U]: ...
@overload
def svdvals(a: TypedTensor[F], session: BackendSession) -> TypedTensor[F]: ...
@overload
def svdvals(a: TensorBase[Inexact], session: BackendSession) -> Tensor: ...
@overload
def svdvals(a: EagerBase[MadeOf[U]], session: BackendSession = ...) -> EagerTensor[U]: ...
@overload
def svdvals(a: EagerTensor[F], session: BackendSession = ...) -> EagerTensor[F]: ...
@overload
def svdvals(a: EagerBase[Inexact], session: BackendSession = ...) -> EagerTensor[Any]: ...
@overload
def triangular_solve(
    a: TypedTensor[E],
    b: TypedTensor[E],
    session: BackendSession,
    *,
    lower: bool = False,
    adjoint: bool = False,
    unit_diagonal: bool = False,
) -> TypedTensor[E]: ...
@overload
def triangular_solve(
    a: EagerTensor[E],
    b: EagerTensor[E],
    session: BackendSession = ...,
    *,
    lower: bool = False,
    adjoint: bool = False,
    unit_diagonal: bool = False,
) -> EagerTensor[E]: ...
@overload
def truncated_eigh(
    a: TypedTensor[complex64],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedEigh[complex64, float32]: ...
@overload
def truncated_eigh(
    a: TypedTensor[complex128],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedEigh[complex128, float64]: ...
@overload
def truncated_eigh(
    a: TypedTensor[F],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedEigh[F, F]: ...
@overload
def truncated_eigh(
    a: TypedTensor[E],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedEigh[E, Any]: ...
@overload
def truncated_eigh(
    a: EagerTensor[complex64],
    session: BackendSession = ...,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> _EagerTruncatedEigh[complex64, float32]: ...
@overload
def truncated_eigh(
    a: EagerTensor[complex128],
    session: BackendSession = ...,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> _EagerTruncatedEigh[complex128, float64]: ...
@overload
def truncated_eigh(
    a: EagerTensor[F],
    session: BackendSession = ...,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> _EagerTruncatedEigh[F, F]: ...
@overload
def truncated_eigh(
    a: EagerTensor[E],
    session: BackendSession = ...,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> _EagerTruncatedEigh[E, Any]: ...
@overload
def truncated_svd(
    a: TypedTensor[complex64],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedSvd[complex64, float32]: ...
@overload
def truncated_svd(
    a: TypedTensor[complex128],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedSvd[complex128, float64]: ...
@overload
def truncated_svd(
    a: TypedTensor[F],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedSvd[F, F]: ...
@overload
def truncated_svd(
    a: TypedTensor[E],
    session: BackendSession,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> TruncatedSvd[E, Any]: ...
@overload
def truncated_svd(
    a: EagerTensor[complex64],
    session: BackendSession = ...,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> _EagerTruncatedSvd[complex64, float32]: ...
@overload
def truncated_svd(
    a: EagerTensor[complex128],
    session: BackendSession = ...,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> _EagerTruncatedSvd[complex128, float64]: ...
@overload
def truncated_svd(
    a: EagerTensor[F],
    session: BackendSession = ...,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> _EagerTruncatedSvd[F, F]: ...
@overload
def truncated_svd(
    a: EagerTensor[E],
    session: BackendSession = ...,
    *,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
    fix_gauge: bool = False,
) -> _EagerTruncatedSvd[E, Any]: ...
