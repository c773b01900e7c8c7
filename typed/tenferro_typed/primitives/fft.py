"""Discrete Fourier transforms over one or more `axes`, with NumPy's meaning of `norm`.

The real transforms keep n // 2 + 1 frequencies of the last of `axes`.
"""

from __future__ import annotations

from ..dtypes import Complex, Floating, real_dtype, require_kind
from ..errors import InvalidArgumentError, ShapeMismatchError
from ..primitive import Primitive
from ..spec import Shape, TensorSpec, check_axes, check_choice, checked_spec, replaced
from .linalg import check_precision, complex_dtype

NORMS = ("backward", "ortho", "forward")


def _check(op: str, x: TensorSpec, axes: Shape, norm: str) -> None:
    check_precision(op, x.dtype)
    check_axes(op, axes, x.ndim)
    check_choice(op, "norm", norm, NORMS)
    if not axes or not all(x.shape[axis] for axis in axes):
        raise InvalidArgumentError(f"{op}: axes {axes} of shape {x.shape} hold no points")


def _fft_rule(x: TensorSpec, *, axes: Shape, inverse: bool, norm: str) -> TensorSpec:
    _check("fft", x, axes, norm)
    require_kind("fft", x.dtype, Complex)
    return x


def _rfft_rule(x: TensorSpec, *, axes: Shape, norm: str) -> TensorSpec:
    _check("rfft", x, axes, norm)
    require_kind("rfft", x.dtype, Floating)
    shape = replaced(x.shape, axes[-1], x.shape[axes[-1]] // 2 + 1)
    return checked_spec("rfft", shape, complex_dtype(x.dtype))


def _irfft_rule(x: TensorSpec, *, axes: Shape, length: int, norm: str) -> TensorSpec:
    _check("irfft", x, axes, norm)
    require_kind("irfft", x.dtype, Complex)
    if length < 1 or length // 2 + 1 != x.shape[axes[-1]]:
        raise ShapeMismatchError(
            f"irfft: axis {axes[-1]} of {x.shape} does not hold the frequencies of {length} points"
        )
    return checked_spec("irfft", replaced(x.shape, axes[-1], length), real_dtype(x.dtype))


fft = Primitive("fft", _fft_rule)
rfft = Primitive("rfft", _rfft_rule)
irfft = Primitive("irfft", _irfft_rule)
"""Along the last of `axes`, it ignores the imaginary parts of frequencies 0 and `length` / 2."""
