"""The `fft` extension."""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, overload

from tenferro_typed.dtypes import MadeOf, complex64, complex128, float32, float64
from tenferro_typed.tensor import Tensor
from tenferro_typed.tensor_base import T, U

from .. import fft
from ._array import Array, wrap
from ._base import AnyArray, ArrayBase, F, Z, standard
from ._creation import Bound, Device

Norm: TypeAlias = Literal["backward", "ortho", "forward"]


def _transformed(function: Callable[..., Tensor], x: AnyArray, **options: object) -> Array[Any]:
    return x._holding(function(x._value, x._session, **options))


class Fft(Bound):
    """`xp.fft`."""

    @overload
    def fft(
        self, x: Array[Z], /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
    ) -> Array[Z]: ...
    @overload
    def fft(
        self, x: Array[float32], /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
    ) -> Array[complex64]: ...
    @overload
    def fft(
        self, x: Array[float64], /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
    ) -> Array[complex128]: ...
    @standard
    def fft(
        self, x: Any, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
    ) -> Array[Any]:
        """y[k] = Σ x[j] exp(-2πi j k / n) along an axis."""
        return _transformed(fft.fft, x, n=n, axis=axis, norm=norm)

    @overload
    def ifft(
        self, x: Array[Z], /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
    ) -> Array[Z]: ...
    @overload
    def ifft(
        self, x: Array[float32], /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
    ) -> Array[complex64]: ...
    @overload
    def ifft(
        self, x: Array[float64], /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
    ) -> Array[complex128]: ...
    @standard
    def ifft(
        self, x: Any, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
    ) -> Array[Any]:
        """The inverse of `fft`."""
        return _transformed(fft.ifft, x, n=n, axis=axis, norm=norm)

    @overload
    def fftn(
        self,
        x: Array[Z],
        /,
        *,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: Norm = "backward",
    ) -> Array[Z]: ...
    @overload
    def fftn(
        self,
        x: Array[float32],
        /,
        *,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: Norm = "backward",
    ) -> Array[complex64]: ...
    @overload
    def fftn(
        self,
        x: Array[float64],
        /,
        *,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: Norm = "backward",
    ) -> Array[complex128]: ...
    @standard
    def fftn(
        self,
        x: Any,
        /,
        *,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: Norm = "backward",
    ) -> Array[Any]:
        """`fft` along each of `axes`, by default all."""
        return _transformed(fft.fftn, x, s=s, axes=axes, norm=norm)

    @overload
    def ifftn(
        self,
        x: Array[Z],
        /,
        *,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: Norm = "backward",
    ) -> Array[Z]: ...
    @overload
    def ifftn(
        self,
        x: Array[float32],
        /,
        *,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: Norm = "backward",
    ) -> Array[complex64]: ...
    @overload
    def ifftn(
        self,
        x: Array[float64],
        /,
        *,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: Norm = "backward",
    ) -> Array[complex128]: ...
    @standard
    def ifftn(
        self,
        x: Any,
        /,
        *,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: Norm = "backward",
    ) -> Array[Any]:
        """The inverse of `fftn`."""
        return _transformed(fft.ifftn, x, s=s, axes=axes, norm=norm)

    @overload
    def rfft(
        self, x: Array[float32], /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
    ) -> Array[complex64]: ...
    @overload
    def rfft(
        self, x: Array[float64], /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
    ) -> Array[complex128]: ...
    @standard
    def rfft(
        self, x: Any, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
    ) -> Array[Any]:
        """The first n // 2 + 1 frequencies of a real array's `fft`."""
        return _transformed(fft.rfft, x, n=n, axis=axis, norm=norm)

    @standard
    def irfft(
        self,
        x: ArrayBase[MadeOf[U]],
        /,
        *,
        n: int | None = None,
        axis: int = -1,
        norm: Norm = "backward",
    ) -> Array[U]:
        """The inverse of `rfft`, with `n` points."""
        return _transformed(fft.irfft, x, n=n, axis=axis, norm=norm)

    @overload
    def rfftn(
        self,
        x: Array[float32],
        /,
        *,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: Norm = "backward",
    ) -> Array[complex64]: ...
    @overload
    def rfftn(
        self,
        x: Array[float64],
        /,
        *,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: Norm = "backward",
    ) -> Array[complex128]: ...
    @standard
    def rfftn(
        self,
        x: Any,
        /,
        *,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: Norm = "backward",
    ) -> Array[Any]:
        """`rfft` along the last of `axes`, and `fft` along the others."""
        return _transformed(fft.rfftn, x, s=s, axes=axes, norm=norm)

    @standard
    def irfftn(
        self,
        x: ArrayBase[MadeOf[U]],
        /,
        *,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: Norm = "backward",
    ) -> Array[U]:
        """The inverse of `rfftn`."""
        return _transformed(fft.irfftn, x, s=s, axes=axes, norm=norm)

    @standard
    def hfft(
        self,
        x: ArrayBase[MadeOf[U]],
        /,
        *,
        n: int | None = None,
        axis: int = -1,
        norm: Norm = "backward",
    ) -> Array[U]:
        """The real `fft` of a Hermitian signal, of which x is the first half."""
        return _transformed(fft.hfft, x, n=n, axis=axis, norm=norm)

    @overload
    def ihfft(
        self, x: Array[float32], /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
    ) -> Array[complex64]: ...
    @overload
    def ihfft(
        self, x: Array[float64], /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
    ) -> Array[complex128]: ...
    @standard
    def ihfft(
        self, x: Any, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
    ) -> Array[Any]:
        """The inverse of `hfft`."""
        return _transformed(fft.ihfft, x, n=n, axis=axis, norm=norm)

    @overload
    def fftfreq(
        self, n: int, /, *, d: float = 1.0, dtype: None = None, device: Device = None
    ) -> Array[float64]: ...
    @overload
    def fftfreq(
        self, n: int, /, *, d: float = 1.0, dtype: type[F], device: Device = None
    ) -> Array[F]: ...
    @standard
    def fftfreq(
        self, n: int, /, *, d: float = 1.0, dtype: Any = None, device: Device = None
    ) -> Array[Any]:
        """The frequencies of `fft` for n points that lie `d` apart."""
        s = self._on(device)
        return wrap(fft.fftfreq(n, dtype or float64, s, d=d), s)

    @overload
    def rfftfreq(
        self, n: int, /, *, d: float = 1.0, dtype: None = None, device: Device = None
    ) -> Array[float64]: ...
    @overload
    def rfftfreq(
        self, n: int, /, *, d: float = 1.0, dtype: type[F], device: Device = None
    ) -> Array[F]: ...
    @standard
    def rfftfreq(
        self, n: int, /, *, d: float = 1.0, dtype: Any = None, device: Device = None
    ) -> Array[Any]:
        """The frequencies of `rfft` for n points that lie `d` apart."""
        s = self._on(device)
        return wrap(fft.rfftfreq(n, dtype or float64, s, d=d), s)

    @standard
    def fftshift(self, x: Array[T], /, *, axes: int | Sequence[int] | None = None) -> Array[T]:
        """With frequency 0 moved to the middle of `axes`, by default of all."""
        return _transformed(fft.fftshift, x, axes=axes)

    @standard
    def ifftshift(self, x: Array[T], /, *, axes: int | Sequence[int] | None = None) -> Array[T]:
        """The inverse of `fftshift`."""
        return _transformed(fft.ifftshift, x, axes=axes)
