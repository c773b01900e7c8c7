"""The transforms, each planned once for its spec and options."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Literal, TypeAlias

from tenferro_typed import dtypes as _dtypes
from tenferro_typed import spec as _spec
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.ops import dispatch as _dispatch
from tenferro_typed.primitive import Params, Preset, Primitive
from tenferro_typed.primitives import fft as _primitives
from tenferro_typed.primitives import linalg as _linalg
from tenferro_typed.primitives import matrices as _matrices
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._signatures import gives_complex, gives_real
from .._tracing.layers import takes_layers

_Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
_Ints: TypeAlias = Sequence[int] | None


def _fitted(x: Tensor, axis: int, extent: int, session: BackendSession) -> Tensor:
    if extent <= x.shape[axis]:
        return _matrices.span(x, axis, 0, extent, session)
    none = (0,) * x.ndim
    return x.pad(0, none, _spec.replaced(none, axis, extent - x.shape[axis]), session)


@functools.lru_cache(maxsize=1024)
def _plan(
    op: str,
    spec: _spec.TensorSpec,
    counts: _spec.Shape | None,
    given: _spec.Shape | None,
    norm: str,
) -> tuple[Primitive, Params, list[tuple[int, int]]]:
    """The primitive, its parameters, and each axis that first needs another extent."""
    shape = spec.shape
    _linalg.check_precision(op, spec.dtype)
    last = None if counts is None else range(-len(counts), 0)
    axes = _spec.as_axes(op, last if given is None else given, len(shape))
    points = [shape[axis] for axis in axes] if counts is None else list(counts)
    if len(points) != len(axes) or not axes:
        raise InvalidArgumentError(
            f"{op}: needs one or more axes of shape {shape} and a size for each, "
            f"got axes {axes} and sizes {tuple(points)}"
        )
    if op == "irfft" and counts is None:
        points[-1] = 2 * points[-1] - 2
    if min(points) < 1:
        raise InvalidArgumentError(
            f"{op}: axes {axes} of shape {shape} need one point or more, got {tuple(points)}"
        )
    params: Params = (("axes", axes), ("norm", norm))
    if op == "irfft":
        params, points[-1] = (*params, ("length", points[-1])), points[-1] // 2 + 1
    elif op != "rfft":
        op, params = "fft", (*params, ("inverse", op == "ifft"))
    resized = [pair for pair in zip(axes, points, strict=True) if shape[pair[0]] != pair[1]]
    return getattr(_primitives, op), Preset(params), resized


def _transform(
    op: str, x: Tensor, counts: _Ints, axes: _Ints, norm: _Norm, session: BackendSession
) -> Tensor:
    spec = _dispatch.tensor_argument(op, x)._spec
    _dispatch.check_session(op, session)
    if norm is not None:
        _spec.check_choice(op, "norm", norm, _primitives.NORMS)
    primitive, params, resized = _plan(
        op,
        spec,
        None if counts is None else _spec.as_ints(op, "sizes", counts),
        None if axes is None else _spec.as_ints(op, "axes", axes),
        norm or "backward",
    )
    for axis, extent in resized:
        x = _fitted(x, axis, extent, session)
    if op != "rfft" and not issubclass(spec[1], _dtypes.Complex):
        x = x.cast(_linalg.complex_dtype(spec[1]), session)
    return session._unary(primitive, x, params)


@takes_layers
@gives_complex
def fft(
    x: Tensor, session: BackendSession, *, n: int | None = None, axis: int = -1, norm: _Norm = None
) -> Tensor:
    """y[k] = Σ x[j] exp(-2πi j k / n) along an axis.

    >>> x = tn.TypedTensor.from_list([0, 1, 0, 0], tn.complex128)
    >>> y = tn.fft.fft(x, s)
    >>> y.allclose(tn.TypedTensor.from_list([1, -1j, -1, 1j], tn.complex128), s)
    True
    """
    return _transform("fft", x, None if n is None else (n,), (axis,), norm, session)


@takes_layers
@gives_complex
def ifft(
    x: Tensor, session: BackendSession, *, n: int | None = None, axis: int = -1, norm: _Norm = None
) -> Tensor:
    """The inverse of `fft`.

    y[j] = Σ x[k] exp(2πi j k / n) / n.

    >>> x = tn.TypedTensor.from_list([4, 0, 0, 0], tn.complex128)
    >>> tn.fft.ifft(x, s).real(s).to_list()
    [1.0, 1.0, 1.0, 1.0]
    """
    return _transform("ifft", x, None if n is None else (n,), (axis,), norm, session)


@takes_layers
@gives_complex
def rfft(
    x: Tensor, session: BackendSession, *, n: int | None = None, axis: int = -1, norm: _Norm = None
) -> Tensor:
    """The first n // 2 + 1 frequencies of a real tensor's `fft`; the others are conjugates.

    >>> x = tn.zeros((3, 8), tn.float64, s)
    >>> tn.fft.rfft(x, s).shape, tn.fft.rfft(x, s, axis=0).shape
    ((3, 5), (2, 8))
    """
    return _transform("rfft", x, None if n is None else (n,), (axis,), norm, session)


@takes_layers
@gives_real
def irfft(
    x: Tensor, session: BackendSession, *, n: int | None = None, axis: int = -1, norm: _Norm = None
) -> Tensor:
    """The inverse of `rfft`. The result has `n` points, by default an even number.

    An odd length must be given, since m frequencies come from 2m - 2 or 2m - 1 points.

    >>> y = tn.fft.rfft(tn.ones((5,), tn.float64, s), s)
    >>> tn.fft.irfft(y, s).shape, tn.fft.irfft(y, s, n=5).shape
    ((4,), (5,))
    """
    return _transform("irfft", x, None if n is None else (n,), (axis,), norm, session)


def _opposite(op: str, norm: _Norm) -> _Norm:
    """The norm that scales the other direction as `norm` does this one."""
    if norm is not None:
        _spec.check_choice(op, "norm", norm, _primitives.NORMS)
    return norm if norm == "ortho" else "backward" if norm == "forward" else "forward"


@takes_layers
@gives_real
def hfft(
    x: Tensor, session: BackendSession, *, n: int | None = None, axis: int = -1, norm: _Norm = None
) -> Tensor:
    """The real `fft` of a signal with z[n - j] = conj(z[j]), whose first n // 2 + 1 points are x.

    The result has `n` points, by default an even number. It is n `irfft(conj(x))`.
    """
    _linalg.check_precision("hfft", _dispatch.tensor_argument("hfft", x).dtype)
    x, norm = _matrices.conjugate(x, session), _opposite("hfft", norm)
    return _transform("irfft", x, None if n is None else (n,), (axis,), norm, session)


@takes_layers
@gives_complex
def ihfft(
    x: Tensor, session: BackendSession, *, n: int | None = None, axis: int = -1, norm: _Norm = None
) -> Tensor:
    """The inverse of `hfft`: conj(`rfft(x)`) / n, for a real x."""
    counts, norm = None if n is None else (n,), _opposite("ihfft", norm)
    return _transform("rfft", x, counts, (axis,), norm, session).conj(session)


@takes_layers
@gives_complex
def fftn(
    x: Tensor, session: BackendSession, *, s: _Ints = None, axes: _Ints = None, norm: _Norm = None
) -> Tensor:
    """`fft` along each of `axes`: by default all of them, or the last `len(s)`."""
    return _transform("fft", x, s, axes, norm, session)


@takes_layers
@gives_complex
def ifftn(
    x: Tensor, session: BackendSession, *, s: _Ints = None, axes: _Ints = None, norm: _Norm = None
) -> Tensor:
    """The inverse of `fftn`."""
    return _transform("ifft", x, s, axes, norm, session)


@takes_layers
@gives_complex
def rfftn(
    x: Tensor, session: BackendSession, *, s: _Ints = None, axes: _Ints = None, norm: _Norm = None
) -> Tensor:
    """`rfft` along the last of `axes`, and `fft` along the others.

    >>> x = tn.zeros((4, 6, 8), tn.float64, s)
    >>> tn.fft.rfftn(x, s).shape, tn.fft.rfftn(x, s, axes=(1, 0)).shape
    ((4, 6, 5), (3, 6, 8))
    """
    return _transform("rfft", x, s, axes, norm, session)


@takes_layers
@gives_real
def irfftn(
    x: Tensor, session: BackendSession, *, s: _Ints = None, axes: _Ints = None, norm: _Norm = None
) -> Tensor:
    """The inverse of `rfftn`. `s` is the result's size along `axes`."""
    return _transform("irfft", x, s, axes, norm, session)
