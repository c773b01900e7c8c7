"""Fourier transforms are linear. The adjoint of one is its inverse, scaled the other way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenferro_typed.primitives.fft import fft, irfft, rfft
from tenferro_typed.primitives.matrices import scaled
from tenferro_typed.primitives.shape import iota
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, replaced
from tenferro_typed.tensor import Tensor

from .._registering import register_transpose
from .._rule import Active, Tangents

_OPPOSITE = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _fft(
    s: BackendSession,
    ct: Tensor,
    operands: Sequence[Any],
    wanted: Active,
    *,
    axes: Shape,
    inverse: bool,
    norm: str,
) -> Tangents:
    return [s.apply(fft, ct, axes=axes, inverse=not inverse, norm=_OPPOSITE[norm])]


def _weighted(x: Tensor, axis: int, length: int, weight: float, s: BackendSession) -> Tensor:
    """x with a weight on each frequency that also stands for its conjugate."""
    frequency = s.apply(iota, length=x.shape[axis])
    paired = frequency.mul(2, s).rem(length, s).ne(0, s)
    weights = paired.where_select(s._scalar("rfft", weight, x.dtype), 1, s)
    return scaled(x, weights.reshape(replaced((1,) * x.ndim, axis, x.shape[axis]), s), s)


def _rfft(
    s: BackendSession, ct: Tensor, operands: Sequence[Any], _: Active, *, axes: Shape, norm: str
) -> Tangents:
    length = operands[0].shape[axes[-1]]
    halved = _weighted(ct, axes[-1], length, 0.5, s)
    return [s.apply(irfft, halved, axes=axes, length=length, norm=_OPPOSITE[norm])]


def _irfft(
    s: BackendSession,
    ct: Tensor,
    operands: Sequence[Any],
    wanted: Active,
    *,
    axes: Shape,
    length: int,
    norm: str,
) -> Tangents:
    return [_weighted(s.apply(rfft, ct, axes=axes, norm=_OPPOSITE[norm]), axes[-1], length, 2, s)]


register_transpose(fft, _fft)
register_transpose(rfft, _rfft)
register_transpose(irfft, _irfft)
