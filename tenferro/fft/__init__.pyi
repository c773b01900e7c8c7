# Written by tools/generate.py. Change the op itself, and run that again.
# mypy: disable-error-code="overload-overlap"

from typing import Any, overload

from tenferro_typed.dtypes import Inexact, MadeOf, complex64, complex128, float32, float64
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Axes
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import TensorBase, U

from .._eager.base import EagerBase
from .._eager.tensor import EagerTensor
from .._signatures import F
from ._functions import _Ints, _Norm

__all__ = [
    "fft",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]

@overload
def fft(
    x: TensorBase[float32 | complex64],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> TypedTensor[complex64]: ...
@overload
def fft(
    x: TensorBase[float64 | complex128],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> TypedTensor[complex128]: ...
@overload
def fft(
    x: TensorBase[Inexact],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> Tensor: ...
@overload
def fft(
    x: EagerBase[float32 | complex64],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[complex64]: ...
@overload
def fft(
    x: EagerBase[float64 | complex128],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[complex128]: ...
@overload
def fft(
    x: EagerBase[Inexact],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[Any]: ...
def fftfreq(
    n: int, dtype: type[F], session: BackendSession, *, d: float = 1.0
) -> TypedTensor[F]: ...
@overload
def fftn(
    x: TensorBase[float32 | complex64],
    session: BackendSession,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> TypedTensor[complex64]: ...
@overload
def fftn(
    x: TensorBase[float64 | complex128],
    session: BackendSession,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> TypedTensor[complex128]: ...
@overload
def fftn(
    x: TensorBase[Inexact],
    session: BackendSession,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> Tensor: ...
@overload
def fftn(
    x: EagerBase[float32 | complex64],
    session: BackendSession = ...,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> EagerTensor[complex64]: ...
@overload
def fftn(
    x: EagerBase[float64 | complex128],
    session: BackendSession = ...,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> EagerTensor[complex128]: ...
@overload
def fftn(
    x: EagerBase[Inexact],
    session: BackendSession = ...,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> EagerTensor[Any]: ...
@overload
def fftshift(
    x: TypedTensor[U], session: BackendSession, *, axes: Axes = None
) -> TypedTensor[U]: ...
@overload
def fftshift(
    x: EagerTensor[U], session: BackendSession = ..., *, axes: Axes = None
) -> EagerTensor[U]: ...
@overload
def hfft(
    x: TensorBase[MadeOf[U]],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> TypedTensor[U]: ...
@overload
def hfft(
    x: TypedTensor[F],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> TypedTensor[F]: ...
@overload
def hfft(
    x: TensorBase[Inexact],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> Tensor: ...
@overload
def hfft(
    x: EagerBase[MadeOf[U]],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[U]: ...
@overload
def hfft(
    x: EagerTensor[F],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[F]: ...
@overload
def hfft(
    x: EagerBase[Inexact],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[Any]: ...
@overload
def ifft(
    x: TensorBase[float32 | complex64],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> TypedTensor[complex64]: ...
@overload
def ifft(
    x: TensorBase[float64 | complex128],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> TypedTensor[complex128]: ...
@overload
def ifft(
    x: TensorBase[Inexact],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> Tensor: ...
@overload
def ifft(
    x: EagerBase[float32 | complex64],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[complex64]: ...
@overload
def ifft(
    x: EagerBase[float64 | complex128],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[complex128]: ...
@overload
def ifft(
    x: EagerBase[Inexact],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[Any]: ...
@overload
def ifftn(
    x: TensorBase[float32 | complex64],
    session: BackendSession,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> TypedTensor[complex64]: ...
@overload
def ifftn(
    x: TensorBase[float64 | complex128],
    session: BackendSession,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> TypedTensor[complex128]: ...
@overload
def ifftn(
    x: TensorBase[Inexact],
    session: BackendSession,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> Tensor: ...
@overload
def ifftn(
    x: EagerBase[float32 | complex64],
    session: BackendSession = ...,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> EagerTensor[complex64]: ...
@overload
def ifftn(
    x: EagerBase[float64 | complex128],
    session: BackendSession = ...,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> EagerTensor[complex128]: ...
@overload
def ifftn(
    x: EagerBase[Inexact],
    session: BackendSession = ...,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> EagerTensor[Any]: ...
@overload
def ifftshift(
    x: TypedTensor[U], session: BackendSession, *, axes: Axes = None
) -> TypedTensor[U]: ...
@overload
def ifftshift(
    x: EagerTensor[U], session: BackendSession = ..., *, axes: Axes = None
) -> EagerTensor[U]: ...
@overload
def ihfft(
    x: TensorBase[float32 | complex64],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> TypedTensor[complex64]: ...
@overload
def ihfft(
    x: TensorBase[float64 | complex128],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> TypedTensor[complex128]: ...
@overload
def ihfft(
    x: TensorBase[Inexact],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> Tensor: ...
@overload
def ihfft(
    x: EagerBase[float32 | complex64],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[complex64]: ...
@overload
def ihfft(
    x: EagerBase[float64 | complex128],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[complex128]: ...
@overload
def ihfft(
    x: EagerBase[Inexact],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[Any]: ...
@overload
def irfft(
    x: TensorBase[MadeOf[U]],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> TypedTensor[U]: ...
@overload
def irfft(
    x: TypedTensor[F],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> TypedTensor[F]: ...
@overload
def irfft(
    x: TensorBase[Inexact],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> Tensor: ...
@overload
def irfft(
    x: EagerBase[MadeOf[U]],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[U]: ...
@overload
def irfft(
    x: EagerTensor[F],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[F]: ...
@overload
def irfft(
    x: EagerBase[Inexact],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[Any]: ...
@overload
def irfftn(
    x: TensorBase[MadeOf[U]],
    session: BackendSession,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> TypedTensor[U]: ...
@overload
def irfftn(
    x: TypedTensor[F],
    session: BackendSession,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> TypedTensor[F]: ...
@overload
def irfftn(
    x: TensorBase[Inexact],
    session: BackendSession,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> Tensor: ...
@overload
def irfftn(
    x: EagerBase[MadeOf[U]],
    session: BackendSession = ...,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> EagerTensor[U]: ...
@overload
def irfftn(
    x: EagerTensor[F],
    session: BackendSession = ...,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> EagerTensor[F]: ...
@overload
def irfftn(
    x: EagerBase[Inexact],
    session: BackendSession = ...,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> EagerTensor[Any]: ...
@overload
def rfft(
    x: TensorBase[float32 | complex64],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> TypedTensor[complex64]: ...
@overload
def rfft(
    x: TensorBase[float64 | complex128],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> TypedTensor[complex128]: ...
@overload
def rfft(
    x: TensorBase[Inexact],
    session: BackendSession,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> Tensor: ...
@overload
def rfft(
    x: EagerBase[float32 | complex64],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[complex64]: ...
@overload
def rfft(
    x: EagerBase[float64 | complex128],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[complex128]: ...
@overload
def rfft(
    x: EagerBase[Inexact],
    session: BackendSession = ...,
    *,
    n: int | None = None,
    axis: int = -1,
    norm: _Norm = None,
) -> EagerTensor[Any]: ...
def rfftfreq(
    n: int, dtype: type[F], session: BackendSession, *, d: float = 1.0
) -> TypedTensor[F]: ...
@overload
def rfftn(
    x: TensorBase[float32 | complex64],
    session: BackendSession,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> TypedTensor[complex64]: ...
@overload
def rfftn(
    x: TensorBase[float64 | complex128],
    session: BackendSession,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> TypedTensor[complex128]: ...
@overload
def rfftn(
    x: TensorBase[Inexact],
    session: BackendSession,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> Tensor: ...
@overload
def rfftn(
    x: EagerBase[float32 | complex64],
    session: BackendSession = ...,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> EagerTensor[complex64]: ...
@overload
def rfftn(
    x: EagerBase[float64 | complex128],
    session: BackendSession = ...,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> EagerTensor[complex128]: ...
@overload
def rfftn(
    x: EagerBase[Inexact],
    session: BackendSession = ...,
    *,
    s: _Ints = None,
    axes: _Ints = None,
    norm: _Norm = None,
) -> EagerTensor[Any]: ...
